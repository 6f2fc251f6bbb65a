"""Turns IDKMesh documents into events, inside the fold, so that replay repeats it exactly.

    adapter = Adapter(pool, history, snapshot=None)
    items = adapter.translate(parse_event(raw), channel=None, source="unit.json", now_s=None)
    pool.step(items, evaluator_plans=adapter.evaluator_plans)

Call `translate` for every input, ticks included, and step the pool before the next call. AVE's own events pass
through. The adapter reads the pool but never changes it, and it has no clock or generator of its own.
It is part of the fold, so a change to what a document becomes needs a new `ENGINE_VERSION`.
"""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import msgspec

from ave_adapters.idkmesh.kinds import kind_of_text
from ave_adapters.idkmesh.memory import Manifest, Memory, load_state
from ave_adapters.idkmesh.waiting import WaitingRoom
from ave_core import limits
from ave_core.events.base import Input
from ave_core.events.control import Verifier
from ave_core.events.parsing import Refusal
from ave_core.events.work import Outcome
from ave_core.history import History

if TYPE_CHECKING:
    from ave_adapters.idkmesh.intake import Intake
    from ave_core import Pool


class Adapter:
    """One pool's adapter. `history` is the pool's own, and `snapshot` comes from an earlier `snapshot()`."""

    def __init__(self, pool: "Pool", history: History, snapshot: bytes | None = None) -> None:
        self._state = load_state(snapshot)
        self._memory = Memory(pool, history, self._state)
        self._room = WaitingRoom(self._state.held)

    def translate(
        self,
        item: Input | Refusal,
        *,
        channel: str | None = None,
        source: str | None = None,
        now_s: float | None = None,
        received_s: float | None = None,
    ) -> list[Input | Refusal]:
        """The items that one input stands for. A document reaches here as the refusal of `parse_event`.

        `channel` is the topic that the input came by, without its prefix; None and `control` are operators'.
        `now_s` and `received_s` are the live watermark, if any, and the wall time that the pool will be given.
        """
        if not self._state.active and type(item) is not Refusal:
            return [item]
        self._memory.set_clock(now_s, received_s)
        expired: list[Input | Refusal] = [self._intake.expire(held) for held in self._room.expired(self._memory.now_s)]
        if not isinstance(item, Refusal):
            self._observe(item)
        elif len(item.raw) <= limits.EVENT_BYTES and (kind := kind_of_text(item.raw)):
            self._state.active = True
            return expired + self._intake.take(kind, item.raw, channel, source)
        return [*expired, item]

    @property
    def evaluator_plans(self) -> Mapping[str, Sequence[str]] | None:
        """The plans that bind to each unit, by the unit's id in the engine."""
        return self._state.plans or None

    @property
    def next_timer_s(self) -> float | None:
        """The epoch time at which a waiting document's time is up."""
        due_s = self._room.next_s
        # The margin keeps a tick at that very time from falling short by rounding.
        return None if due_s is None else (self._memory.engine.origin_s or 0.0) + due_s + 1e-3

    def waiting(self) -> list[str]:
        """One sentence for each document that still waits for another."""
        return [f"{held.label} (from {held.source}) waits for {held.parent}" for held in self._state.held.values()]

    def snapshot(self) -> bytes:
        return msgspec.msgpack.encode(self._state)

    def _observe(self, event: Input) -> None:
        if isinstance(event, Verifier):
            if event.validators is not None:
                self._state.inferred.pop(event.verifier_id, None)
            elif event.available is not None and event.verifier_id in self._state.inferred:
                self._state.inferred[event.verifier_id] = True
        elif isinstance(event, Outcome) and (manifest := self._memory.get(Manifest, event.candidate_id)):
            manifest.good.pop(event.source, None)
            if not event.retracted:
                manifest.good[event.source] = event.good
            self._memory.put(manifest.id, manifest)

    @cached_property
    def _intake(self) -> "Intake":
        """Built on first use, since most pools never see a document."""
        from ave_adapters.idkmesh.intake import Intake

        return Intake(self._memory, self._room)
