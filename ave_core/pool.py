"""One pool's fold: apply an event, then fire the timers that the clock has passed."""

from collections.abc import Callable, Mapping, Sequence
from itertools import chain
from typing import Any

from ave_core.cohorts import fold as cohorts
from ave_core.errors import Refused
from ave_core.events.base import Input, Output
from ave_core.events.cohorts import events as cohort_events
from ave_core.events.parsing import Refusal
from ave_core.history import History
from ave_core.lifecycle import (
    accounts,
    arrivals,
    control,
    early,
    opening,
    owed,
    review,
    rulings,
    standstill,
    truth,
    units,
    verdicts,
    windows,
)
from ave_core.lifecycle import state as stored
from ave_core.lifecycle.context import Context
from ave_core.lifecycle.observer import Trace
from ave_core.report import report
from ave_core.timers import lag_of

ENGINE_VERSION = "0.2.1"
"""Changes with any release that would decide a recorded input differently."""


def _on_cohort_event(ctx: Context, event: Any) -> None:
    cohorts.apply(ctx.state.cohorts, event, ctx.emit)


_HANDLERS: dict[str, Callable[[Context, Any], None]] = {
    "PolicyUpdate": control.on_policy,
    "Worker": control.on_worker,
    "Verifier": control.on_verifier,
    "Tick": lambda ctx, event: None,
    "WorkUnit": opening.on_work_unit,
    "Cancel": opening.on_cancel,
    "Candidate": arrivals.on_candidate,
    "AttemptEnded": arrivals.on_attempt_ended,
    "VerificationResult": verdicts.on_result,
    "HumanDecision": rulings.on_human_decision,
    "Outcome": truth.on_outcome,
    "Probe": truth.on_probe,
    "GateAudit": truth.on_gate_audit,
    **{model.__name__: _on_cohort_event for model in cohort_events.INPUTS},
}

# A timer's key is one of these letters and then its subject.
_TIMERS: dict[str, Callable[[Context, str], None]] = {
    "u": units.on_timer,
    "c": review.on_timer,
    "h": early.on_timer,
    "q": control.on_quarantine_end,
}


class Pool:
    """One fleet with its own evidence, prices and total order of inputs."""

    def __init__(self, name: str, seed: int, history: History) -> None:
        self.context = Context(stored.PoolState(name, seed), history)

    @classmethod
    def restore(cls, data: bytes, history: History) -> "Pool":
        pool = cls.__new__(cls)
        pool.context = Context(stored.load(data), history)
        return pool

    def snapshot(self) -> bytes:
        return stored.dump(self.context.state)

    def report(self) -> dict[str, Any]:
        return report(self.context)

    def inbox(self, limit: int | None = None) -> dict[str, Any]:
        """What people owe, the most urgent first, with at most `limit` entries of each kind."""
        return owed.inbox(self.context.state, self.context.model, limit)

    def statement(self) -> dict[str, Any]:
        """The running totals behind the bill."""
        return accounts.statement(self.context.state)

    def listings(self, limit: int) -> dict[str, Any]:
        """The units that wait, the held events, and the defects that escaped."""
        return standstill.listings(self.context, limit)

    @property
    def name(self) -> str:
        return self.context.state.name

    @property
    def offset(self) -> int:
        """That of the next input."""
        return self.context.state.offset

    @property
    def now_s(self) -> float | None:
        """The clock as an epoch time; None until the pool has been told a time."""
        state = self.context.state
        return None if state.origin_s is None else state.origin_s + state.now_s

    def resume_at(self, epoch_s: float) -> None:
        """Makes the clock read this time with no time having passed, so open work keeps the time that it had left."""
        state = self.context.state
        state.origin_s = epoch_s - state.now_s

    @property
    def in_use(self) -> bool:
        """A pool with no open work, and none but retired members, does not count toward the limit of pools."""
        state = self.context.state
        members = chain(state.workers.values(), state.verifiers.values())
        return bool(state.units or state.held or state.cohorts.generations) or any(each.available for each in members)

    @property
    def trace(self) -> list[dict[str, Any]] | None:
        """Set it to a list, and each routing, danger and review step appends its working."""
        observer = self.context.observer
        return observer.workings if isinstance(observer, Trace) else None

    @trace.setter
    def trace(self, steps: list[dict[str, Any]] | None) -> None:
        self.context.observer = None if steps is None else Trace(steps)

    @property
    def next_timer_s(self) -> float | None:
        """The epoch time at which a tick would next do something. A clock that was never set needs one now."""
        ctx, state = self.context, self.context.state
        due_s = ctx.timers.next_s()
        if not windows.is_quiet(ctx):
            window_end_s = state.window_start_s + ctx.policy.window_s
            due_s = window_end_s if due_s is None else min(due_s, window_end_s)
        # The margin keeps a tick at that very time from falling short by rounding.
        return None if due_s is None else (state.origin_s or 0.0) + due_s + 1e-3

    def step(
        self,
        items: Sequence[Input | Refusal],
        *,
        now_s: float | None = None,
        received_s: float | None = None,
        source: str | None = None,
        evaluator_plans: Mapping[str, Sequence[str]] | None = None,
    ) -> list[Output]:
        """Folds one journal input, which stands for `items`.

        A live runtime passes its watermark as `now_s`, and the clock follows that. Otherwise it follows the
        events' `at`, except one that is later than `received_s`.
        """
        ctx, state = self.context, self.context.state
        outputs = ctx.outputs = []
        if evaluator_plans is not None or ctx.evaluator_plans:
            ctx.evaluator_plans = evaluator_plans or {}
        for item in items:
            if isinstance(item, Refusal):
                early.dead_letter(ctx, item, source)
                continue
            clock = state.origin_s, state.now_s
            self._move_clock(item, now_s, received_s)
            if self._apply(item, source):
                self._settle()
            else:
                state.origin_s, state.now_s = clock
        state.offset += 1
        return outputs

    def _move_clock(self, event: Input, now_s: float | None, received_s: float | None) -> None:
        state = self.context.state
        self.context.lag_s = lag_of(now_s, received_s)
        if event.at is not None:
            at_s = event.at.timestamp()
            if received_s is not None and at_s > received_s:
                self.context.count("dated_in_the_future")
            elif now_s is None:
                now_s = at_s
        if now_s is not None:
            if state.origin_s is None:
                state.origin_s = now_s
            if now_s - state.origin_s > state.now_s:
                state.now_s = now_s - state.origin_s

    def _apply(self, event: Input, source: str | None) -> bool:
        ctx = self.context
        ctx.source = source
        try:
            _HANDLERS[event.type](ctx, event)
        except Refused as refusal:
            early.refuse(ctx, event, refusal, source)
            return False
        return True

    def _settle(self) -> None:
        """Follows up on the event until nothing is left to do at this time."""
        ctx, state = self.context, self.context.state
        while True:
            if ctx.released:
                self._apply(*ctx.released.popleft())
            elif state.now_s - state.window_start_s >= ctx.policy.window_s:
                windows.close_windows(ctx)
            elif (key := ctx.timers.pop(state.now_s)) is not None:
                _TIMERS[key[0]](ctx, key[1:])
            elif ctx.freed_verifiers:
                review.wake(ctx, ctx.freed_verifiers.popitem()[0])
            elif ctx.may_route:
                ctx.may_route = False
                if state.backlog.size:
                    units.drain(ctx)
            else:
                return
