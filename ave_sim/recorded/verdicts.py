"""A backtest on recorded verdicts: the world that the engine sees, the scoring, and the fixed rules beside it."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from ave_adapters.tables.matrices import ACCEPT, UNSPECIFIED, Member, Verdicts
from ave_sim.gate_audit.gate import audit_events
from ave_sim.gate_audit.measures import Flags, accepts_needed
from ave_sim.gate_audit.panels import Panel, losses, search
from ave_sim.recorded.loop import Attempt, Event, work_unit
from ave_sim.recorded.settings import Rival, Rows, Score, Settings, Split

_ANYONE = Member("unnamed author", "unnamed authors")
_NO_CHECK = Member("no check", "no check")


def with_a_verifier(matrix: Verdicts) -> Verdicts:
    """AVE accepts nothing unchecked, so a table of features alone gets a verifier that passed every item."""
    if matrix.members:
        return matrix
    shape = len(matrix.items), 1
    cells, scores = np.full(shape, ACCEPT, dtype=np.int8), np.full(shape, math.nan)
    checked = replace(matrix, members=[_NO_CHECK], cells=cells, scores=scores, row_costs=None)
    return checked.noting("the table has no verifiers, so AVE judges each item by its features alone")


class VerdictRecord:
    resource = "review"

    def __init__(self, matrix: Verdicts, settings: Settings, split: Split) -> None:
        self._matrix, self._settings, self._split = matrix, settings, split
        self._columns = {member.name: index for index, member in enumerate(matrix.members)}
        self._good = matrix.good[split.scored]
        self._votes = matrix.votes[split.scored]

    def opening(self) -> list[Event]:
        """Each author has a capability of its own, which sends an item to the worker that really made it."""
        history = self._split.history
        matrix = replace(self._matrix, task_classes=[name or UNSPECIFIED for name in self._matrix.task_classes])
        authors = sorted({self._author(row) for row in self._split.scored.tolist()}, key=lambda author: author.name)
        known = np.concatenate([history, np.flatnonzero(matrix.probe)]) if history.size else history
        return [
            *({"type": "Worker", "worker_id": a.name, "family": a.family, "capabilities": [a.name]} for a in authors),
            *(
                {"type": "Verifier", "verifier_id": member.name, "family": member.family, "cost": cost}
                for member, cost in zip(matrix.members, (matrix.costs / matrix.unit_cost).tolist(), strict=True)
            ),
            *audit_events(matrix, known),
        ]

    def _author(self, row: int) -> Member:
        return (self._settings.authors and self._matrix.authors[row]) or _ANYONE

    def unit(self, row: int) -> Event:
        return work_unit(self._matrix, row, risk=self._settings.risk, required_capabilities=[self._author(row).name])

    def is_good(self, row: int, worker: str) -> bool:
        return bool(self._matrix.good[row])

    def result(self, row: int, worker: str, verifier: str) -> Event:
        return self._matrix.result(row, self._columns[verifier]) or {"verdict": "error"}

    def spent(self, attempts: Sequence[Attempt]) -> float:
        return math.fsum(self._matrix.cost_of(one.row, self._columns[name]) for one in attempts for name in one.asked)

    def used(self, attempts: Sequence[Attempt]) -> list[str]:
        return [name for attempt in attempts for name in attempt.asked]

    def score(self, attempts: Sequence[Attempt]) -> Score:
        """Whatever was not accepted counts as rejected: escalated and undecided items too."""
        accepted = np.isin(self._split.scored, [attempt.row for attempt in attempts if attempt.action == "accept"])
        return self._score(accepted, self.spent(attempts) / len(accepted), len(self.used(attempts)) / len(accepted))

    def _score(self, accepted: Flags, cost: float, calls: float) -> Score:
        return self._tally((accepted & ~self._good).sum(), (~accepted & self._good).sum(), cost, calls)

    def _tally(self, escapes: float, false_rejects: float, cost: float, calls: float) -> Score:
        count = len(self._good)
        return {
            "error": float((escapes + false_rejects) / count),
            "loss": float((self._settings.escape_cost * escapes + false_rejects) / count),
            "escapes": float(escapes),
            "false_rejects": float(false_rejects),
            "cost": float(cost),
            "calls": float(calls),
        }

    def rivals(self) -> dict[str, Rival]:
        settings, count = self._settings, len(self._matrix.members)
        found = {f"majority of all {count}": Rival(self._fixed(self._panel(range(count))).score)}
        if settings.panel:
            found["your panel"] = self._fixed(self._panel(settings.panel, settings.accepts_needed))
        if self._mean_pair:
            found["two families, both must accept"] = Rival(self._mean_pair)
        for rows, basis in ((self._split.history, "on the history"), (self._split.scored, "in hindsight")):
            if rows.size:
                for name, panel in self._best(rows).items():
                    found[f"{name} {basis}"] = self._fixed(panel, hindsight=rows is self._split.scored)
        return found

    def _panel(self, members: Sequence[int], needed: int | None = None) -> Panel:
        cost = float(self._matrix.costs[list(members)].sum())
        return Panel(tuple(members), needed or accepts_needed(0.5, len(members)), cost)

    def _fixed(self, panel: Panel, *, hindsight: bool = False) -> Rival:
        names = ", ".join(self._matrix.members[index].name for index in panel.members)
        rule = f"{panel.needed} of {names}" if len(panel.members) > 1 else names
        return Rival(self._score(panel.accepts(self._votes), panel.cost, len(panel.members)), rule, hindsight)

    def _best(self, rows: Rows) -> dict[str, Panel]:
        votes, good, costs = self._matrix.votes[rows], self._matrix.good[rows], self._matrix.costs
        escape_cost, budget = self._settings.escape_cost, self._settings.budget
        alone = losses(votes == ACCEPT, good[:, None], escape_cost).sum(axis=0)
        best = {"best single": self._panel([int(np.lexsort((costs, alone))[0])])}
        if panel := search(votes, good, costs, escape_cost, budget).within(budget):
            best["best panel in budget"] = panel
        return best

    @cached_property
    def _mean_pair(self) -> Score | None:
        """The mean over every pair from two families: what a team gets that picks one without measuring."""
        families, costs = np.array([member.family for member in self._matrix.members]), self._matrix.costs
        pairs = families[:, None] != families
        if not pairs.any():
            return None
        accepts = (self._votes == ACCEPT).astype(float)
        on_good, on_bad = ((part.T @ part)[pairs].mean() for part in (accepts[self._good], accepts[~self._good]))
        return self._tally(on_bad, self._good.sum() - on_good, (costs[:, None] + costs)[pairs].mean(), 2)
