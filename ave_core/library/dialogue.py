"""The exchange of events with one pool, on behalf of callers who think in items and labels."""

import threading
from collections import OrderedDict
from collections.abc import Iterable, Mapping
from enum import IntEnum
from typing import Any

import msgspec

from ave_core.errors import AveError
from ave_core.events.base import DEFAULT_POOL
from ave_core.events.outputs import DeadLetter, Recommendation, VerificationPlan
from ave_core.events.parsing import Refusal, parse_event
from ave_core.history import MemoryHistory
from ave_core.pool import Pool

FILE_FORMAT = 1
REMEMBERED_ITEMS = 100_000
ITEM_S = 60.0
"""The pool's clock moves this far with each item, so a gate that lies idle forgets nothing, and runs repeat exactly."""
PATIENCE_S = REMEMBERED_ITEMS * ITEM_S

Event = Mapping[str, Any]
Advice = VerificationPlan | Recommendation


class Asked(IntEnum):
    """What the engine wanted of a person for an item."""

    NOTHING = 0
    AUDIT = 1
    DECISION = 2


class Book(msgspec.Struct):
    """What is remembered beside the pool."""

    count: int = 0
    checks: list[str] = []
    voters: set[str] = set()
    """The checks whose 0 and 1 are verdicts."""
    workers: set[str] = set()
    owed: dict[str, None] = {}


class _Header(msgspec.Struct):
    ave_gate: int


class _Saved(_Header):
    book: Book
    items: dict[str, Asked]
    pool: bytes
    records: list[tuple[float, str, bytes]]


class _History(MemoryHistory):
    def records(self) -> list[tuple[float, str, bytes]]:
        return sorted(self._records.values())


class Dialogue:
    """Safe to use from several threads, and for several items at once."""

    def __init__(self, seed: int) -> None:
        self.book, self._items, self._history = Book(), OrderedDict[str, Asked](), _History()
        self._pool = Pool(DEFAULT_POOL, seed, self._history)
        self._lock = threading.RLock()
        self._advice: dict[str, list[Advice]] = {}
        """For each item that is being decided."""

    def send(self, events: Iterable[Event]) -> None:
        """Applies none of the events if one is malformed."""
        parsed = [parse_event(event) for event in events]
        if refusals := [event.reason for event in parsed if isinstance(event, Refusal)]:
            raise AveError(refusals[0])
        with self._lock:
            for event in parsed:
                for output in self._pool.step([event], now_s=self.book.count * ITEM_S):
                    if isinstance(output, DeadLetter):
                        raise AveError(output.reason)
                    if isinstance(output, Advice) and output.candidate_id in self._advice:
                        self._advice[output.candidate_id].append(output)

    def open(self, name: str | None, worker: str, unit: Event) -> str:
        """Submits an item, and returns its id."""
        with self._lock:
            if name in self._items:
                raise AveError(f"id: {name!r} names an earlier item")
            name = self._unused_name() if name is None else name
            # The unit is the library's own affair, so its id is never one that a caller has used.
            ids = {"work_unit_id": f"unit-{self.book.count}"}
            events: list[Event] = [
                {"type": "WorkUnit", **ids, "required_capabilities": [worker], **unit},
                {"type": "Candidate", **ids, "candidate_id": name, "worker_id": worker},
            ]
            if worker not in self.book.workers:
                events.insert(0, _registration(worker))
            self.book.count += 1
            self._advice[name] = []
            try:
                self.send(events)
            except AveError:
                del self._advice[name]
                raise
            self.book.workers.add(worker)
            self._items[name] = Asked.NOTHING
            if len(self._items) > REMEMBERED_ITEMS:
                self.book.owed.pop(self._items.popitem(last=False)[0], None)
            return name

    def _unused_name(self) -> str:
        name = f"item-{self.book.count + 1}"
        while name in self._items:
            name += "+"
        return name

    def advice(self, name: str) -> list[Advice]:
        """What the engine has said of an open item since this was last asked."""
        with self._lock:
            advice, self._advice[name] = self._advice[name], []
            return advice

    def close(self, name: str, last: Advice | None) -> None:
        """An item whose caller was interrupted is withdrawn."""
        with self._lock:
            del self._advice[name]
            if isinstance(last, VerificationPlan):
                self.send([{"type": "Cancel", "work_unit_id": last.work_unit_id}])
            elif last is not None and (last.action == "escalate" or last.audit):
                self._items[name] = Asked.DECISION if last.action == "escalate" else Asked.AUDIT
                self.book.owed[name] = None

    def label(self, name: str, good: bool) -> None:
        with self._lock:
            if name not in self._items or name in self._advice:
                raise AveError(f"{name!r} is not among the last {REMEMBERED_ITEMS:,} items that this gate decided")
            outcome = {"type": "Outcome", "candidate_id": name, "good": good, "source": "audit"}
            decision = {"type": "HumanDecision", "candidate_id": name, "action": "accept" if good else "reject"}
            try:
                self.send([decision if self._items[name] is Asked.DECISION else outcome])
            except AveError:
                # Nobody may accept an item whose required check gave no answer, but the label is still evidence.
                self.send([outcome])
            self.book.owed.pop(name, None)

    def owed(self) -> list[str]:
        with self._lock:
            return list(self.book.owed)

    def report(self) -> dict[str, Any]:
        with self._lock:
            return self._pool.report()

    def dump(self) -> bytes:
        with self._lock:
            saved = _Saved(FILE_FORMAT, self.book, dict(self._items), self._pool.snapshot(), self._history.records())
            return msgspec.msgpack.encode(saved)

    @classmethod
    def restore(cls, data: bytes) -> "Dialogue":
        try:
            if (found := msgspec.msgpack.decode(data, type=_Header).ave_gate) != FILE_FORMAT:
                raise AveError(f"it has format {found}, and this release reads {FILE_FORMAT}")
            saved = msgspec.msgpack.decode(data, type=_Saved)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            raise AveError(f"it is not a saved gate, or it is damaged: {error}") from None
        dialogue = cls(seed=0)
        for expires_s, key, value in saved.records:
            dialogue._history.put(key, value, 0.0, expires_s)
        dialogue.book, dialogue._items = saved.book, OrderedDict(saved.items)
        dialogue._pool = Pool.restore(saved.pool, dialogue._history)
        return dialogue


def _registration(worker: str) -> Event:
    """Each author has a capability of its own, which sends an item to the worker that really made it."""
    return {"type": "Worker", "worker_id": worker, "family": f"author {worker}", "capabilities": [worker]}
