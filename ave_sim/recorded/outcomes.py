"""A backtest on recorded outcomes: the world that the engine sees, the scoring, and the fixed rules beside it."""

import math
from collections.abc import Sequence

import numpy as np

from ave_adapters.tables.matrices import ACCEPT, Outcomes
from ave_sim.gate_audit.measures import Flags, Floats
from ave_sim.gate_audit.panels import ROUNDING, most_promising
from ave_sim.recorded.loop import Attempt, Event, work_unit
from ave_sim.recorded.settings import Rival, Rows, Score, Settings, Split

CHECK = "recorded outcome"
"""The one verifier, which is exact. Its name is also its family."""
BEAM_CELLS = 2_000_000


class OutcomeRecord:
    resource = "compute"

    def __init__(self, matrix: Outcomes, settings: Settings, split: Split) -> None:
        self._matrix, self._settings, self._split = matrix, settings, split
        self._columns = {member.name: index for index, member in enumerate(matrix.members)}
        self._solved = matrix.cells == ACCEPT

    def opening(self) -> list[Event]:
        unit_cost, skills = self._matrix.unit_cost, self._skills()
        workers = [
            {"type": "Worker", "worker_id": member.name, "family": member.family, "cost": member.cost / unit_cost}
            | ({"skills": {name: rates[index] for name, rates in skills.items()}} if skills else {})
            for index, member in enumerate(self._matrix.members)
        ]
        return [{"type": "Verifier", "verifier_id": CHECK, "family": CHECK, "kind": "test"}, *workers]

    def _skills(self) -> dict[str, list[float]]:
        """The history reaches the engine as each worker's declared fit: its rate in each class, smoothed."""
        history = self._split.history
        if not history.size:
            return {}
        solved, classes = self._solved[history], np.array([self._matrix.task_class(row) for row in history])
        overall = (solved.sum(axis=0) + 1) / (len(solved) + 2)
        names = sorted({self._matrix.task_class(row) for row in range(len(self._solved))})
        parts = {name: solved[classes == name] for name in names}
        return {name: ((part.sum(axis=0) + 2 * overall) / (len(part) + 2)).tolist() for name, part in parts.items()}

    def unit(self, row: int) -> Event:
        return work_unit(self._matrix, row, risk=self._settings.risk, max_attempts=self._settings.attempts)

    def is_good(self, row: int, worker: str) -> bool:
        return bool(self._solved[row, self._columns[worker]])

    def result(self, row: int, worker: str, verifier: str) -> Event:
        return {"verdict": "accept" if self.is_good(row, worker) else "reject"}

    def used(self, attempts: Sequence[Attempt]) -> list[str]:
        return [attempt.worker for attempt in attempts]

    def score(self, attempts: Sequence[Attempt]) -> Score:
        """A task is solved when a good candidate is accepted."""
        count = len(self._split.scored)
        solved = {attempt.row for attempt in attempts if attempt.good and attempt.action == "accept"}
        cost = math.fsum(self._matrix.cost_of(attempt.row, self._columns[attempt.worker]) for attempt in attempts)
        return {"solved": len(solved) / count, "cost": cost / count, "attempts": len(attempts) / count}

    def rivals(self) -> dict[str, Rival]:
        found = {"cheapest worker": self._in_turn([int(self._matrix.costs.argmin())])}
        if self._settings.panel:
            found["your order"] = self._in_turn(self._settings.panel)
        for rows, basis in ((self._split.history, "on the history"), (self._split.scored, "in hindsight")):
            if rows.size:
                for name, order in self._best(rows).items():
                    found[f"{name} {basis}"] = self._in_turn(order, hindsight=rows is self._split.scored)
        return found

    def _best(self, rows: Rows) -> dict[str, tuple[int, ...]]:
        solved, costs = self._solved[rows], self._matrix.costs
        best: dict[str, tuple[int, ...]] = {"best worker": (best_worker(solved, costs),)}
        if order := best_order(solved, costs, self._settings.attempts, self._settings.budget):
            best["best order in budget"] = order
        return best

    def _in_turn(self, order: Sequence[int], *, hindsight: bool = False) -> Rival:
        """Tries the workers one after another until one solves the task."""
        failed = ~np.logical_or.accumulate(self._solved[self._split.scored][:, list(order)], axis=1)
        reached = np.concatenate([[1.0], failed.mean(axis=0)])
        cost = float(reached[:-1] @ self._matrix.costs[list(order)])
        score = {"solved": float(1 - reached[-1]), "cost": cost, "attempts": float(reached[:-1].sum())}
        return Rival(score, " > ".join(self._matrix.members[index].name for index in order), hindsight)


def best_worker(solved: Flags, costs: Floats) -> int:
    return int(np.lexsort((costs, -solved.sum(axis=0)))[0])


def best_order(solved: Flags, costs: Floats, attempts: int, budget: float) -> tuple[int, ...]:
    """The order of workers that solves the most within a mean cost. A beam search; empty if none is affordable."""
    tasks, count = solved.shape
    fails = (~solved).astype(np.float32)
    orders: list[tuple[int, ...]] = [()]
    unsolved, spent = np.ones((1, tasks), dtype=np.float32), np.zeros(1)
    best: tuple[float, float, tuple[int, ...]] = (np.inf, 0.0, ())
    for _ in range(min(attempts, count)):
        left = (unsolved @ fails).astype(float).ravel()
        spend = (spent[:, None] + unsolved.mean(axis=1, dtype=float)[:, None] * costs).ravel()
        allowed = np.flatnonzero(spend <= budget * ROUNDING)
        if not allowed.size:
            break
        kept = allowed[most_promising(spend[allowed], left[allowed])][: max(16, BEAM_CELLS // max(tasks, count))]
        orders = [(*orders[index // count], index % count) for index in kept.tolist()]
        unsolved, spent = unsolved[kept // count] * fails.T[kept % count], spend[kept]
        if (left[kept[0]], spent[0]) < best[:2]:
            best = (left[kept[0]], spent[0], orders[0])
    return best[2]
