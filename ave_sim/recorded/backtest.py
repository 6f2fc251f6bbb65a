"""Plays a recorded matrix once for each seed, and averages the runs."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

import numpy as np

from ave_adapters.tables.layout import Layout
from ave_adapters.tables.matrices import ACCEPT, MISSING, Outcomes, Verdicts
from ave_adapters.tables.reading import read_matrix
from ave_core import Engine
from ave_core.errors import AveError
from ave_core.events.base import Output
from ave_core.events.outputs import RouteDecision
from ave_sim.calibration import Calibration, average, calibrate
from ave_sim.recorded.loop import ARRIVALS, Event, Exchange, Loop
from ave_sim.recorded.outcomes import OutcomeRecord, best_worker
from ave_sim.recorded.settings import Rival, Rows, Score, Settings, Split
from ave_sim.recorded.verdicts import VerdictRecord, with_a_verifier

OVERSPENT = 1.02


@dataclass(frozen=True)
class Trial:
    seed: int
    history: float
    """The share of the items that is known beforehand; 0 for a cold start."""
    pool: str = "backtest"


@dataclass(frozen=True)
class Run:
    trial: Trial
    items: int
    events: int
    score: Score
    rivals: dict[str, Rival]
    calibration: Calibration
    used: Counter[str]


def in_memory() -> Exchange:
    engine = Engine()
    return lambda batch: [_fields(output) for event in batch for output in engine.handle(event)]


def _fields(output: Output) -> Event:
    """The only nested part that the loop reads is a route's assignments, so no other is copied."""
    return output.model_dump() if isinstance(output, RouteDecision) else vars(output)


def read_playable(path: Path, layout: Layout | None = None) -> Verdicts | Outcomes:
    matrix = read_matrix(path, layout or Layout())
    return with_a_verifier(matrix.known()) if isinstance(matrix, Verdicts) else matrix


def default_budget(matrix: Verdicts | Outcomes) -> float:
    """Two checks of mean cost, or half of what the worker that solves the most costs."""
    if isinstance(matrix, Verdicts):
        return 2 * matrix.unit_cost
    costs = matrix.costs
    return max(float(costs[best_worker(matrix.cells == ACCEPT, costs)] / 2), float(costs.min())) or matrix.unit_cost


def playable(matrix: Verdicts | Outcomes) -> Rows:
    """Probes are no sample of real work, so they are not scored."""
    return np.flatnonzero(~matrix.probe) if isinstance(matrix, Verdicts) else np.arange(len(matrix.items))


def split(matrix: Verdicts | Outcomes, trial: Trial) -> Split:
    rows = playable(matrix) if matrix.ordered else np.random.default_rng(trial.seed).permutation(playable(matrix))
    if not rows.size:
        raise AveError("every item is a probe, so there is nothing to play")
    known = int(trial.history * len(rows))
    return Split(rows[:known], rows[known:])


def budget_policy(matrix: Verdicts | Outcomes, settings: Settings, resource: str, items: int) -> Event:
    capacity = settings.budget / matrix.unit_cost * items / math.ceil(items / ARRIVALS)
    return {"target_utilization": 1.0, f"{resource}_capacity": capacity}


def play(
    matrix: Verdicts | Outcomes,
    settings: Settings,
    trial: Trial,
    exchange: Exchange | None = None,
    progress: Callable[[int], None] = lambda items: None,
) -> Run:
    """One run, against a new pool: by default in memory."""
    rows = split(matrix, trial)
    record = (
        VerdictRecord(matrix, settings, rows) if isinstance(matrix, Verdicts) else OutcomeRecord(matrix, settings, rows)
    )
    count = len(rows.scored)
    policy: Event = {
        "preset": settings.preset,
        "seed": trial.seed,
        "escape_cost": settings.escape_cost,
        "audit_rate": settings.audit_rate,
        **budget_policy(matrix, settings, record.resource, count),
    }
    loop = Loop(record, exchange or in_memory(), trial.pool)
    loop.play(policy, rows.scored.tolist(), progress)
    attempts = list(loop.attempts.values())
    judged = [attempt for attempt in attempts if attempt.action]
    score = record.score(attempts) | {
        "escalated": sum(attempt.action == "escalate" for attempt in judged),
        "undecided": count - len({attempt.row for attempt in judged}),
        "audits": sum(attempt.audited for attempt in judged),
        "stages": fmean([attempt.stages for attempt in judged] or [0]),
    }
    calibration = calibrate(
        [attempt.p_defect for attempt in judged],
        [not attempt.good for attempt in judged],
        [attempt.action == "accept" for attempt in judged],
    )
    return Run(trial, count, loop.events, score, record.rivals(), calibration, Counter(record.used(attempts)))


def report(matrix: Verdicts | Outcomes, settings: Settings, runs: Sequence[Run]) -> dict[str, Any]:
    """The result as JSON: a block for each start, cold or warm."""
    verdicts = isinstance(matrix, Verdicts)
    notes = list(matrix.notes)
    if missing := int((~matrix.answered if isinstance(matrix, Verdicts) else matrix.cells == MISSING).sum()):
        meaning = "the verifier answers `error` and is still paid" if verdicts else "they count as unsolved"
        notes.append(f"{missing} of {matrix.cells.size} cells are empty: {meaning}")
    histories = sorted({run.trial.history for run in runs})
    return {
        "schema": "ave-backtest-v1",
        "kind": "verdicts" if verdicts else "outcomes",
        "items": len(playable(matrix)),
        "ordered": matrix.ordered,
        "members": len(matrix.members),
        "settings": asdict(settings) | {"panel": [matrix.members[index].name for index in settings.panel]},
        "starts": [_start([run for run in runs if run.trial.history == share], settings) for share in histories],
        "notes": notes,
    }


def _start(runs: Sequence[Run], settings: Settings) -> dict[str, Any]:
    first, ours = runs[0], _mean([run.score for run in runs])
    used = sum((run.used for run in runs), Counter[str]())
    policies = [{"policy": "AVE", "hindsight": False, "members": "", **ours}]
    for name, rival in first.rivals.items():
        if all(name in run.rivals for run in runs):
            results = [run.rivals[name] for run in runs]
            usual = Counter(result.members for result in results).most_common(1)[0][0]
            mean = _mean([result.score for result in results])
            policies.append({"policy": name, "hindsight": rival.hindsight, "members": usual, **mean})
    return {
        "start": "warm" if first.trial.history else "cold",
        "history": first.trial.history,
        "scored_items": first.items,
        "over_budget": ours["cost"] > OVERSPENT * settings.budget,
        "policies": policies,
        "calibration": average([run.calibration for run in runs]).to_json(),
        "uses_per_item": {name: count / (first.items * len(runs)) for name, count in used.most_common()},
        "runs": [{"seed": run.trial.seed, "pool": run.trial.pool, "events": run.events, **run.score} for run in runs],
    }


def _mean(scores: Sequence[Score]) -> dict[str, Any]:
    columns = {name: [score[name] for score in scores] for name in scores[0]}
    spread = {name: stdev(values) if len(values) > 1 else None for name, values in columns.items()}
    return {name: fmean(values) for name, values in columns.items()} | {"standard_deviation": spread}
