"""The runtime that needs no broker: submit inputs, and get their outputs once they are durable."""

import logging
import os
import threading
import time
from collections.abc import Callable, Container, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal, Self, TypeVar

import msgspec

from ave_core import Pool
from ave_core.errors import AveError
from ave_core.events.base import RESERVED_POOL
from streams.codecs import Decoder
from streams.embedded import keys
from streams.embedded.batch import Arrival, Batch
from streams.embedded.claims import Claims
from streams.embedded.commit import Commit
from streams.embedded.pools import Changes, Pools
from streams.embedded.reader import RocksReader
from streams.embedded.store import Head, LastCommit, WritableStore
from streams.journal import Stream, Timeline, tick
from streams.journal.fold import CHECKPOINT_INPUTS

log = logging.getLogger(__name__)

T = TypeVar("T")
Clock = Literal["live", "events"]


class Runtime:
    """The one writer of a data directory. Its methods block, and any thread may call them.

    Calls that concern different pools run side by side, and take turns only to write.

    A commit goes in this order:

    1. Decode the inputs and frame them by pool.
    2. Fold each frame in memory.
    3. Write the frames, records, history and any checkpoint that is due in one synced RocksDB batch.
    4. Note the commit in the `head` file, and return its outputs.

    A crash before step 3 ends loses only inputs that nobody was told about. One after it loses nothing. If a step
    raises, the state in memory is dropped and the next call starts from the store.

    With the `live` clock, time is the wall's and the caller should call `tick` when `seconds_to_tick` have passed.
    With `events`, it follows the events' `at`. `seed` replaces the secret one that a new pool would draw. A caller
    that needs only JSON saves time by turning the records' `models` off.
    """

    def __init__(
        self,
        data_dir: str | os.PathLike[str],
        clock: Clock = "live",
        *,
        seed: int | None = None,
        models: bool = True,
        decoder: Decoder | None = None,
        wall: Callable[[], float] = time.time,
        checkpoint_inputs: int = CHECKPOINT_INPUTS,
    ) -> None:
        self.clock = clock
        self._seed = seed
        self._models = models
        self._decoder = decoder or Decoder()
        self._wall = wall
        self._checkpoint_inputs = checkpoint_inputs
        self._claims = Claims()
        self._writing = threading.Lock()
        self._state: Literal["open", "failed", "closed"] = "open"
        self._store = WritableStore(Path(data_dir))
        self.reader = RocksReader(self._store)
        self._load()

    def _load(self) -> None:
        self._pools = Pools(self._store, self._checkpoint_inputs)
        self._head = Head(self._store.last_commit().number, self._store.head().delivered)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def commits(self) -> int:
        """How many batches the directory has ever taken."""
        return self._head.committed

    def is_large(self, pool: str) -> bool:
        """Whether the pool has enough open work to make any input slow. It never blocks."""
        return pool in self._pools.large

    def submit(
        self,
        inputs: Iterable[tuple[str, bytes]],
        channel: str | None = None,
        bookmark: tuple[bytes, bytes] | None = None,
        *,
        queued: bool = False,
        live_pools: Container[str] = (),
    ) -> Commit:
        """Applies `(source, raw event)` pairs, all or none, and returns once they and their outputs are durable.

        `channel` is the topic that the sender is confined to; None is an operator. `bookmark` is a key and a
        value to store with the batch. `queued` says that more inputs may have waited behind these: the live clock
        then stops short of a timer that is due, until the caller has caught up and calls `tick`. `live_pools` follow
        the wall clock for this batch, whatever the runtime's own clock is.
        """
        decoded = [Arrival(source, *self._decoder.decode(raw)) for source, raw in inputs]
        names = {each.pool for each in decoded}
        if crowded := self._pools.limit.would_pass(names):
            self._see_all()
            names.add(RESERVED_POOL)
        with self._claimed(names), self._all_or_none():
            stream = None if channel is None else Stream("", channel)
            batch = self._batch(names if self.clock == "live" else live_pools, stream, queued)
            commit = batch.fold_within_limit(decoded) if crowded else batch.fold(decoded)
            return self._write(commit, {} if bookmark is None else {keys.BOOKMARK + bookmark[0]: bookmark[1]})

    def tick(self, live_pools: Container[str] = (), *, only: Callable[[str], bool] = bool) -> Commit:
        """Journals a tick in each pool whose timer is due. One that is busy waits for the next call."""
        now_s = self._wall()
        due = [name for name, timer_s in self._timers_s(live_pools).items() if timer_s <= now_s and only(name)]
        with self._claimed(due, wait=False) as free, self._all_or_none():
            ticks = [Arrival("clock", name, tick(name)) for name in sorted(free)]
            return self._write(self._batch(free).fold(ticks), {})

    def seconds_to_tick(self) -> float | None:
        """How long until `tick` has something to do; None if only new input can give it any."""
        timers_s = self._timers_s().values()
        return max(0.0, min(timers_s) - self._wall()) if timers_s else None

    def pools(self) -> list[str]:
        with self._claimed():
            return sorted(self._pools.names)

    def report(self, pool: str) -> dict[str, Any]:
        """A pool's evidence now."""
        return self.look(pool, Pool.report)

    def look(self, pool: str, read: Callable[[Pool], T]) -> T:
        """What `read` makes of the pool now. It runs between the pool's commits, and must change nothing."""
        with self._claimed([pool]):
            if pool not in self._pools.names or (state := self._pools.open(pool).fold.pool) is None:
                raise AveError(f"the journal has no pool {pool!r}")
            return read(state)

    def timeline(self, pool: str) -> Timeline:
        """What time a pool is living in."""
        with self._claimed([pool]):
            return self._pools.open(pool).fold.timeline if pool in self._pools.names else Timeline.UNSET

    def waiting(self) -> list[str]:
        """Says which documents, in the pools that this runtime has used, still wait for another."""
        with self._claims:
            folds = [each.fold for each in self._pools.opened.values()]
            return [line for fold in folds if fold.adapter for line in fold.adapter.waiting()]

    def bookmark(self, key: bytes) -> bytes | None:
        with self._claimed():
            return self._store.get(keys.BOOKMARK + key)

    def delivered(self) -> None:
        """Notes that the outputs of every commit so far have been handed over."""
        with self._claimed(), self._writing:
            self._head = self._head._replace(delivered=self._head.committed)
            self._store.note(self._head)

    def undelivered(self) -> Commit:
        """The last commit, if `delivered` was not called after it."""
        with self._claimed(), self._writing:
            last = self._store.last_commit()
            places = last.records if self._head.delivered < last.number else []
            return Commit(next(self.reader.records(pool, offset)) for pool, offset in places)

    def close(self) -> None:
        """Checkpoints each pool, so that the next start, or a new release, has nothing to refold."""
        with self._claims:
            if self._state == "closed":
                return
            try:
                if self._state == "open" and (changes := self._pools.checkpoint_all()):
                    self._store.write(changes)
            finally:
                self._state = "closed"
                self._store.close()

    @contextmanager
    def _claimed(self, names: Iterable[str] = (), *, wait: bool = True) -> Iterator[set[str]]:
        """Holds the pools, after starting again from the store if a commit has failed."""
        while True:
            held = self._claims.take(names, wait=wait)
            if self._state == "open":
                break
            self._claims.release(held)
            self._start_again()
        try:
            yield held
        finally:
            self._pools.rest(held)
            self._claims.release(held)

    def _start_again(self) -> None:
        with self._claims:
            if self._state == "closed":
                raise AveError("the runtime is closed")
            if self._state == "failed":
                self._store.reopen()
                self._load()
                self._state = "open"

    @contextmanager
    def _all_or_none(self) -> Iterator[None]:
        try:
            yield
        except BaseException:
            self._state = "failed"
            raise

    def _see_all(self) -> None:
        """Learns the timer and the use of each stored pool that nothing has opened yet."""
        with self._claimed():
            unseen = sorted(self._pools.unseen)
        for name in unseen:
            with self._claimed([name], wait=False) as free:
                if free:
                    self._pools.note(name)
                    if self.clock == "live" and self._pools.open(name).fold.timeline is Timeline.PAST:
                        log.warning("pool %r stands at the last date of its log until it gets live input", name)

    def _timers_s(self, live_pools: Container[str] = ()) -> dict[str, float]:
        """The next timer of each pool that follows the wall clock and has one."""
        if self.clock != "live":
            return {name: timer_s for name, timer_s in self._pools.timers_s.copy().items() if name in live_pools}
        self._see_all()
        return self._pools.timers_s.copy()

    def _batch(self, live_pools: Container[str], stream: Stream | None = None, queued: bool = False) -> Batch:
        return Batch(self._pools, self._wall(), live_pools, self._seed, self._models, stream, queued)

    def _write(self, commit: Commit, changes: Changes) -> Commit:
        names = {record.pool for record in commit}
        for name in names:
            changes |= self._pools.open(name).take_changes()
        with self._writing:
            number = self._head.committed + 1
            if commit:
                last = LastCommit(number, [(record.pool, record.offset) for record in commit])
                changes[keys.LAST_COMMIT] = msgspec.json.encode(last)
                changes[keys.TURNS + number.to_bytes(8)] = commit.encode_turns()
            if changes:
                self._store.write(changes)
            if commit:
                self._pools.names |= names
                self._head = self._head._replace(committed=number)
                self._store.note(self._head)
        return commit
