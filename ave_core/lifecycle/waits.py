"""A change to how long something may take reaches the work that is already waiting."""

from typing import Any

from ave_core.lifecycle import review, units
from ave_core.lifecycle.context import Context

_TIMED_BY = {"early_hold_s": "h", "quarantine_s": "q"}
"""The setting behind each kind of timer that keeps no start of its own."""


def policy_changed(ctx: Context, old: dict[str, Any]) -> None:
    """`old` holds the settings that have changed, as they were."""
    if "max_wait_s" in old:
        for unit in list(ctx.state.units.values()):
            units.store(ctx, unit)
        for case in ctx.state.cases.values():
            review.set_timer(ctx, case)
    for setting, kind in _TIMED_BY.items():
        if setting in old:
            extra_s = getattr(ctx.policy, setting) - old[setting]
            for key, due_s in list(ctx.state.timers.items()):
                if key.startswith(kind):
                    ctx.timers.set(key, due_s + extra_s)


def attempts_extended(ctx: Context, worker_id: str, extra_s: float) -> None:
    for unit in list(ctx.state.units.values()):
        if (attempt := unit.running.get(worker_id)) is not None:
            attempt.expires_s += extra_s
            units.store(ctx, unit)


def checks_extended(ctx: Context, verifier_id: str, extra_s: float) -> None:
    for case in ctx.state.cases.values() if extra_s else ():
        vote = case.votes.get(verifier_id)
        if vote is not None and vote.due_s is not None:
            vote.due_s += extra_s
            review.set_timer(ctx, case)
