"""How much of a recorded history AVE would have decided with no person, at each of several escape targets."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from ave_adapters.tables.matrices import Verdicts
from ave_sim.recorded.backtest import Trial, budget_policy, in_memory, split
from ave_sim.recorded.loop import Attempt, Loop
from ave_sim.recorded.settings import Settings, Split
from ave_sim.recorded.verdicts import VerdictRecord

_ENOUGH_ITEMS = 3000
MOST_ITEMS = 10_000
"""Of the history and of the scored items each. More would take minutes a target, and change the shares little."""


@dataclass(frozen=True)
class Targets:
    escape: tuple[float, ...]
    false_reject: float
    confidence: float
    budgeted: bool = False
    """Whether the backtest's budget binds these runs too."""


@dataclass(frozen=True)
class TargetRun:
    target: float
    items: int
    unseen: int
    """Items that were decided, and neither escalated nor audited."""
    escalated: int
    audited: int
    accepted: int
    escapes: int
    rejected: int
    false_rejects: int
    cost: float


def orders(items: int, most: int) -> int:
    """A long history needs few orders of arrival to give a steady mean."""
    return min(most, math.ceil(_ENOUGH_ITEMS / items))


def play_target(
    matrix: Verdicts,
    settings: Settings,
    targets: Targets,
    task: tuple[float, Trial],
    progress: Callable[[int], None] = lambda items: None,
) -> TargetRun:
    """One run in memory, in which a person answers every escalation and audit with the recorded truth."""
    target, trial = task
    whole = split(matrix, trial)
    rows = Split(whole.history[-MOST_ITEMS:], whole.scored[:MOST_ITEMS])
    record = VerdictRecord(matrix, settings, rows)
    policy = {"preset": settings.preset, "seed": trial.seed, "confidence": targets.confidence}
    policy |= {"escape_target": target, "false_reject_target": targets.false_reject}
    if targets.budgeted:
        policy |= budget_policy(matrix, settings, record.resource, len(rows.scored))
    loop = Loop(record, in_memory(), trial.pool, answers_escalations=True)
    loop.play(policy, rows.scored.tolist(), progress)
    attempts = list(loop.attempts.values())
    accepted, rejected = _decided_alone(attempts, "accept"), _decided_alone(attempts, "reject")
    return TargetRun(
        target=target,
        items=len(rows.scored),
        unseen=sum(not attempt.audited for attempt in accepted + rejected),
        escalated=sum(attempt.escalated for attempt in attempts),
        audited=sum(attempt.audited for attempt in attempts),
        accepted=len(accepted),
        escapes=sum(not attempt.good for attempt in accepted),
        rejected=len(rejected),
        false_rejects=sum(attempt.good for attempt in rejected),
        cost=record.spent(attempts),
    )


def _decided_alone(attempts: Sequence[Attempt], action: str) -> list[Attempt]:
    return [attempt for attempt in attempts if attempt.action == action and not attempt.escalated]


def report_targets(targets: Targets, history: float, runs: Sequence[TargetRun]) -> dict[str, Any]:
    return {
        "history": history,
        "scored_items": runs[0].items,
        "orders": len(runs) // len(targets.escape),
        "false_reject_target": targets.false_reject,
        "confidence": targets.confidence,
        "rows": [_row([run for run in runs if run.target == target]) for target in targets.escape],
    }


def _row(runs: Sequence[TargetRun]) -> dict[str, Any]:
    accepted, rejected = sum(run.accepted for run in runs), sum(run.rejected for run in runs)
    return {
        "escape_target": runs[0].target,
        "alone": fmean(run.unseen / run.items for run in runs),
        "escalated": fmean(run.escalated / run.items for run in runs),
        "audited": fmean(run.audited / run.items for run in runs),
        "accepted": fmean(run.accepted / run.items for run in runs),
        "rejected": fmean(run.rejected / run.items for run in runs),
        "escape_rate": sum(run.escapes for run in runs) / accepted if accepted else None,
        "false_reject_rate": sum(run.false_rejects for run in runs) / rejected if rejected else None,
        "cost": fmean(run.cost / run.items for run in runs),
    }
