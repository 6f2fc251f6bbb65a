"""Brings a pool through inputs that another engine version decided, to the state that its published advice implies.

No old engine is kept, and a published decision is a fact. So the inputs are applied by this engine, which learns from
them as usual, while who was assigned, who was asked, what was recommended and what was audited come from the record.
"""

from collections.abc import Container, Iterator, Sequence
from contextlib import contextmanager

from ave_core.lifecycle import review, units
from ave_core.lifecycle.context import Context
from ave_core.lifecycle.precedent import Fields, Precedent
from ave_core.pool import Pool
from ave_core.timers import Timers


class _HeldBack(Timers):
    """Ends no work that the record left open. Such a timer fires after the takeover, when its advice is published."""

    def __init__(self, timers: Timers, advised: Container[str]) -> None:
        self._timers, self._advised = timers, advised
        self._held: dict[str, float] = {}

    def set(self, key: str, due_s: float) -> None:
        self._held.pop(key, None)
        self._timers.set(key, due_s)

    def clear(self, key: str) -> None:
        self._held.pop(key, None)
        self._timers.clear(key)

    def next_s(self) -> float | None:
        return self._timers.next_s()

    def pop(self, now_s: float) -> str | None:
        while (key := self._timers.pop(now_s)) is not None and key[0] in "uc" and key not in self._advised:
            self._held[key] = now_s
        return key

    def give_back(self) -> None:
        for key, due_s in self._held.items():
            self._timers.set(key, due_s)


@contextmanager
def following(pool: Pool, outputs: Sequence[Fields]) -> Iterator[None]:
    """Step the pool once inside this, with the input that caused `outputs`. What it then puts out is not advice."""
    ctx = pool.context
    ctx.precedent = precedent = Precedent(outputs, ctx.state.workers, ctx.state.verifiers)
    timers = ctx.timers
    ctx.timers = held_back = _HeldBack(timers, precedent.timers)
    try:
        yield
        _follow_the_rest(ctx, precedent)
    finally:
        ctx.precedent, ctx.timers = None, timers
    held_back.give_back()


def _follow_the_rest(ctx: Context, precedent: Precedent) -> None:
    """Acts on advice that came at a moment when this engine saw nothing to decide."""
    state = ctx.state
    for name, advice in precedent.withdrawals.items():
        if name in state.cases:
            review.withdraw(ctx, state.cases[name], advice["basis"], advice["reasons"][0])
    for name, steps in list(precedent.steps.items()):
        for _ in range(len(steps)):
            if name in state.cases:
                review.review(ctx, state.cases[name])
    for name, assignments in list(precedent.assignments.items()):
        if assignments and name in state.units:
            units.advance(ctx, state.units[name])
