"""The pools of a data directory: which exist, which count toward the limit, and the folds that are in memory."""

import logging
from dataclasses import dataclass

from ave_core import limits
from ave_core.errors import AveError
from ave_core.events.base import RESERVED_POOL
from ave_core.pool_limit import PoolLimit
from streams.embedded import keys
from streams.embedded.history import StoredHistory
from streams.embedded.reader import RocksReader
from streams.embedded.store import Store
from streams.journal import Fold, Frame, Record, recover

log = logging.getLogger(__name__)

Changes = dict[bytes, bytes | None]


@dataclass(slots=True)
class OpenPool:
    """A fold, with what it has changed since its last commit. One thread uses it at a time."""

    fold: Fold
    history: StoredHistory
    changes: Changes

    def apply(self, frame: Frame, models: bool) -> Record:
        if self.fold.needs_marker:
            self.checkpoint()
        record = self.fold.apply(frame, self.history, self.fold.offset, models=models)
        assert record is not None, "only inputs with a stream id are ever dropped"
        self.changes[keys.at(keys.FRAME, record.pool, record.offset)] = frame.encode()
        self.changes[keys.at(keys.RECORD, record.pool, record.offset)] = record.encode()
        self.changes[keys.end(record.pool)] = keys.checked(record.pool, record.end)
        if self.fold.checkpoint_due:
            self.checkpoint()
        return record

    def checkpoint(self) -> None:
        manifest, chunks = self.fold.checkpoint()
        self.changes.update({keys.chunk(manifest, index): chunk for index, chunk in enumerate(chunks)})
        self.changes[keys.manifest(manifest.pool, manifest.offset, manifest.marker)] = manifest.encode()
        self.history.sweep()

    def take_changes(self) -> Changes:
        taken = self.changes.copy()
        self.changes.clear()
        return taken


class Pools:
    """A pool is opened when it is first needed. Only the thread that has claimed a pool may open or note it."""

    def __init__(self, store: Store, checkpoint_inputs: int) -> None:
        self._store, self._reader = store, RocksReader(store)
        self._checkpoint_inputs = checkpoint_inputs
        self.names = set(self._reader.pools())
        self.opened: dict[str, OpenPool] = {}
        self.unseen = self.names - {RESERVED_POOL}
        """Stored pools whose timers and use are not yet known. Until then they count as in use."""
        self.timers_s: dict[str, float] = {}
        """The next timer of each pool that has one."""
        self.large: set[str] = set()
        self.limit = PoolLimit(self.unseen)

    def open(self, name: str) -> OpenPool:
        if name not in self.opened:
            fold = recover(self._reader, name)
            fold.checkpoint_inputs = self._checkpoint_inputs
            changes: Changes = {}
            self.opened[name] = OpenPool(fold, StoredHistory(self._store, name, changes), changes)
        return self.opened[name]

    def note(self, name: str) -> None:
        """Takes in a pool's timer and use as they are now."""
        if name == RESERVED_POOL:
            return
        fold = self.open(name).fold
        self.unseen.discard(name)
        for members, belongs in ((self.limit.admitted, fold.in_use), (self.large, fold.large)):
            if belongs:
                members.add(name)
            else:
                members.discard(name)
        if (timer_s := fold.next_timer_s) is None:
            self.timers_s.pop(name, None)
        else:
            self.timers_s[name] = timer_s

    def rest(self, names: set[str]) -> None:
        """Nothing limits the number of empty pools, so once there are many they leave memory after each use."""
        if len(self.opened) > limits.POOLS:
            for name in names - self.limit.admitted:
                self.opened.pop(name, None)

    def checkpoint_all(self) -> Changes:
        """Saves each pool that is past its last checkpoint, even one that a crash left so and nothing has opened."""
        changes: Changes = {}
        for name in sorted(self.names):
            end = self._reader.end(name) if name not in self.opened else None
            if end is not None and any(self._store.get(keys.manifest(name, end, marker)) for marker in (False, True)):
                continue
            try:
                pool = self.open(name)
            except AveError as error:
                log.warning("%s", error)
                continue
            if pool.fold.unsaved:
                pool.checkpoint()
            changes |= pool.take_changes()
            self.rest({name})
        return changes
