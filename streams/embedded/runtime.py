"""The runtime that needs no broker: submit inputs, and get their outputs once they are durable."""

import logging
import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal, Self, TypeVar

import msgspec

from ave_core import Pool, limits
from ave_core.errors import AveError
from ave_core.events.base import RESERVED_POOL
from streams.codecs import Decoder
from streams.embedded import keys
from streams.embedded.commit import Commit
from streams.embedded.history import StoredHistory
from streams.embedded.reader import RocksReader
from streams.embedded.store import Head, LastCommit, WritableStore
from streams.journal import Fold, Frame, Record, Stream, recover, tick
from streams.journal.fold import CHECKPOINT_INPUTS

log = logging.getLogger(__name__)

T = TypeVar("T")
Clock = Literal["live", "events"]

FRAME_INPUTS = 1_000
FRAME_BYTES = 1024 * 1024


class Runtime:
    """The one writer of a data directory. Its methods block, and any thread may call them.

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
        self._lock = threading.RLock()
        self._state: Literal["open", "failed", "closed"] = "open"
        self._changes: dict[bytes, bytes | None] = {}
        self._folds: dict[str, tuple[Fold, StoredHistory]] = {}
        self._store = WritableStore(Path(data_dir))
        self.reader = RocksReader(self._store)
        self._load()

    def _load(self) -> None:
        self._names = set(self.reader.pools())
        self._moved = set(self._names)
        self._next_s: dict[str, float] = {}
        self._head = Head(self._store.last_commit().number, self._store.head().delivered)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def commits(self) -> int:
        """How many batches the directory has ever taken."""
        return self._head.committed

    def submit(
        self,
        inputs: Iterable[tuple[str, bytes]],
        channel: str | None = None,
        bookmark: tuple[bytes, bytes] | None = None,
        *,
        queued: bool = False,
    ) -> Commit:
        """Applies `(source, raw event)` pairs, all or none, and returns once they and their outputs are durable.

        `channel` is the topic that the sender is confined to; None is an operator. `bookmark` is a key and a
        value to store with the batch. `queued` says that more inputs may have waited behind these: the live clock
        then stops short of a timer that is due, until the caller has caught up and calls `tick`.
        """
        decoded = [(source, *self._decoder.decode(raw)) for source, raw in inputs]
        with self._attempt():
            if bookmark is not None:
                self._changes[keys.BOOKMARK + bookmark[0]] = bookmark[1]
            return self._commit(decoded, None if channel is None else Stream("", channel), queued)

    def tick(self) -> Commit:
        """Journals a tick in each pool whose timer is due."""
        with self._attempt():
            now_s = self._wall()
            due = sorted(name for name, timer_s in self._timers_s().items() if timer_s <= now_s)
            return self._commit([("clock", name, tick(name), None) for name in due], None)

    def seconds_to_tick(self) -> float | None:
        """How long until `tick` has something to do; None if only new input can give it any."""
        with self._attempt():
            timers_s = self._timers_s().values()
            return max(0.0, min(timers_s) - self._wall()) if timers_s else None

    def pools(self) -> list[str]:
        with self._attempt():
            return sorted(self._names)

    def report(self, pool: str) -> dict[str, Any]:
        """A pool's evidence now."""
        return self.look(pool, Pool.report)

    def look(self, pool: str, read: Callable[[Pool], T]) -> T:
        """What `read` makes of the pool now. It runs between commits, and must change nothing."""
        with self._attempt():
            state = self._fold(pool)[0].pool if pool in self._names else None
            if state is not None:
                return read(state)
        raise AveError(f"the journal has no pool {pool!r}")

    def waiting(self) -> list[str]:
        """Says which documents, in the pools that this runtime has used, still wait for another."""
        with self._attempt():
            return [line for fold, _ in self._folds.values() if fold.adapter for line in fold.adapter.waiting()]

    def bookmark(self, key: bytes) -> bytes | None:
        with self._attempt():
            return self._store.get(keys.BOOKMARK + key)

    def delivered(self) -> None:
        """Notes that the outputs of every commit so far have been handed over."""
        with self._attempt():
            self._head = self._head._replace(delivered=self._head.committed)
            self._store.note(self._head)

    def undelivered(self) -> Commit:
        """The last commit, if `delivered` was not called after it."""
        with self._attempt():
            last = self._store.last_commit()
            places = last.records if self._head.delivered < last.number else []
            return Commit(next(self.reader.records(pool, offset)) for pool, offset in places)

    def close(self) -> None:
        """Checkpoints each pool, so that the next start, or a new release, has nothing to refold."""
        with self._lock:
            if self._state == "closed":
                return
            try:
                if self._state == "open":
                    self._load_unsaved()
                for fold, history in self._folds.values():
                    if fold.unsaved:
                        self._checkpoint(fold, history)
                self._write()
            finally:
                self._state = "closed"
                self._store.close()

    def _load_unsaved(self) -> None:
        """Loads the pools that a crash left past their last checkpoint, and that nothing has used since."""
        for name in sorted(self._names - self._folds.keys()):
            if self._store.get(keys.manifest(name, self.reader.end(name))) is None:
                try:
                    self._fold(name)
                except AveError as error:
                    log.warning("%s", error)

    @contextmanager
    def _attempt(self) -> Iterator[None]:
        with self._lock:
            if self._state == "closed":
                raise AveError("the runtime is closed")
            try:
                if self._state == "failed":
                    self._store.reopen()
                    self._load()
                    self._state = "open"
                yield
            except BaseException:
                self._state = "failed"
                self._folds.clear()
                self._changes.clear()
                raise

    def _timers_s(self) -> dict[str, float]:
        """The next timer of each pool that has one."""
        while self._moved and self.clock == "live":
            name = self._moved.pop()
            self._next_s.pop(name, None)
            if (timer_s := self._fold(name)[0].next_timer_s) is not None:
                self._next_s[name] = timer_s
        return self._next_s

    def _fold(self, name: str) -> tuple[Fold, StoredHistory]:
        if name not in self._folds:
            fold = recover(self.reader, name)
            fold.checkpoint_inputs = self._checkpoint_inputs
            self._folds[name] = fold, StoredHistory(self._store, name, self._changes)
        return self._folds[name]

    def _commit(
        self, decoded: list[tuple[str, str, bytes, str | None]], stream: Stream | None, queued: bool = False
    ) -> Commit:
        frames, order = self._frames(decoded, stream, queued)
        records = [self._apply(frame) for frame in frames]
        commit = Commit(records, order)
        if records:
            last = LastCommit(self._head.committed + 1, [(record.pool, record.offset) for record in records])
            self._changes[keys.LAST_COMMIT] = msgspec.json.encode(last)
            self._changes[keys.TURNS + last.number.to_bytes(8)] = commit.encode_turns()
        self._write()
        if records:
            self._head = self._head._replace(committed=last.number)
            self._store.note(self._head)
        return commit

    def _frames(
        self, decoded: list[tuple[str, str, bytes, str | None]], stream: Stream | None, queued: bool
    ) -> tuple[list[Frame], list[str]]:
        """The frames, and the pool of each input in turn."""
        received_s = self._wall()
        clocks_s: dict[str, float | None] = {}
        frames: list[Frame] = []
        filling: dict[str, Frame] = {}
        order = []
        for source, pool, text, refusal in decoded:
            if pool not in self._names:
                if pool != RESERVED_POOL and len(self._names) - (RESERVED_POOL in self._names) >= limits.POOLS:
                    pool, refusal = RESERVED_POOL, f"pool: a new one would pass the limit of {limits.POOLS} pools"
                self._names.add(pool)
            frame = filling.get(pool)
            if frame is None or len(frame.texts) >= FRAME_INPUTS or frame.size_bytes >= FRAME_BYTES:
                frame = Frame(pool, received_s) if self._seed is None else Frame(pool, received_s, self._seed)
                filling[pool] = frame
                frames.append(frame)
                clocks_s[pool] = self._clock_s(pool, received_s, queued)
            frame.add(text, source, clocks_s[pool], refusal, stream)
            order.append(pool)
        return frames, order

    def _clock_s(self, pool: str, wall_s: float, queued: bool) -> float | None:
        """The time that a pool's next inputs carry, or None where it follows their `at`."""
        if self.clock != "live":
            return None
        fold = self._fold(pool)[0]
        if queued and fold.pool is not None and (timer_s := fold.next_timer_s) is not None and timer_s <= wall_s:
            return fold.pool.now_s or wall_s
        return wall_s

    def _apply(self, frame: Frame) -> Record:
        fold, history = self._fold(frame.pool)
        if fold.needs_marker:
            self._checkpoint(fold, history)
        self._moved.add(frame.pool)
        record = fold.apply(frame, history, fold.offset, models=self._models)
        assert record is not None, "only inputs with a stream id are ever dropped"
        self._changes[keys.at(keys.FRAME, record.pool, record.offset)] = frame.encode()
        self._changes[keys.at(keys.RECORD, record.pool, record.offset)] = record.encode()
        self._changes[keys.end(record.pool)] = keys.checked(record.pool, record.end)
        if fold.checkpoint_due:
            self._checkpoint(fold, history)
        return record

    def _checkpoint(self, fold: Fold, history: StoredHistory) -> None:
        manifest, chunks = fold.checkpoint()
        self._changes.update({keys.chunk(manifest, index): chunk for index, chunk in enumerate(chunks)})
        self._changes[keys.manifest(manifest.pool, manifest.offset, manifest.marker)] = manifest.encode()
        history.sweep()

    def _write(self) -> None:
        if self._changes:
            self._store.write(self._changes)
            self._changes.clear()
