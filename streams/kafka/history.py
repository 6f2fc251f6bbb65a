"""The settled work of one partition's pools, on local disk. It is a cache of the writes in the decision records.

The store always holds the writes of the records up to some offset. A worker whose store is far behind, or empty,
serves at once all the same: it finds what it lacks through the key index, and fills the store in between its commits.
"""

import logging
import shutil
from collections.abc import Callable
from contextlib import closing
from functools import lru_cache
from pathlib import Path

from ave_core.errors import AveError
from streams.embedded.history import StoredHistory
from streams.embedded.store import WritableStore
from streams.journal import Damaged, Record
from streams.kafka import saves
from streams.kafka.index import Index
from streams.kafka.key_index import KeyIndex, KeyList
from streams.kafka.log import Log
from streams.kafka.topics import DECISIONS

log = logging.getLogger(__name__)

FILL_INPUTS = 8_000
"""How much one step of filling reads. It is more than a batch holds, so that the store gains on the folds."""
_APPLIED_TO = b"\xffapplied-to"
_AHEAD = b"\xfe"
"""In front of a key that was written while the store was behind."""
_RECORDS_KEPT = 32

Changes = dict[bytes, bytes | None]


class CacheDamaged(Damaged):
    """The local store is unreadable, and is to be rebuilt from Kafka."""


class HistoryCache(WritableStore):
    """Only committed writes reach the disk. The folds also see the transaction in flight, and the one being filled."""

    def __init__(self, directory: Path) -> None:
        self._filling: Changes = {}
        self._in_flight: Changes = {}
        self._pools: dict[str, StoredHistory] = {}
        self._lacking: KeyIndex | None = None
        """While the store is behind: the keys of the records that it lacked at the takeover."""
        self._applied_to = self._committed_to = 0
        self._writes_at = lru_cache(_RECORDS_KEPT)(self._read_writes)
        super().__init__(directory)
        # What a power cut takes is read from Kafka again.
        self._synced.sync = False

    @classmethod
    def open(cls, directory: Path, afresh: bool = False) -> "HistoryCache":
        if not afresh:
            try:
                return cls(directory)
            except AveError as error:
                log.warning("rebuilding a local store from Kafka: %s", error)
        shutil.rmtree(directory, ignore_errors=True)
        return cls(directory)

    @property
    def behind(self) -> bool:
        return self._applied_to < self._committed_to

    def of(self, pool: str) -> StoredHistory:
        if pool not in self._pools:
            self._pools[pool] = StoredHistory(self, pool, self._filling)
        return self._pools[pool]

    def copy_of(self, pool: str) -> StoredHistory:
        """For another thread. What is put in it goes no further."""
        return StoredHistory(self, pool, self._filling.copy())

    def get(self, key: bytes) -> bytes | None:
        in_flight, lacking = self._in_flight, self._lacking  # The committing thread replaces both.
        if key in in_flight:
            return in_flight[key]
        if lacking is not None:
            if (value := super().get(_AHEAD + key)) is not None:
                return value
            for offset in lacking.offsets(key):
                if (value := self._writes_at(offset).get(key)) is not None:
                    return value
        return super().get(key)

    def seal(self) -> None:
        """The writes so far belong to the transaction that starts now."""
        if self.behind:
            self._pools.clear()  # No sweep: what looks expired in the store may have been written again since.
        for history in self._pools.values():
            history.sweep()
        self._in_flight = self._filling.copy()
        self._filling.clear()

    def committed(self, decisions_end: int) -> None:
        if self.behind:
            self.write({_AHEAD + key: value for key, value in self._in_flight.items()})
        else:
            self._apply(self._in_flight, decisions_end)
        self._in_flight, self._committed_to = {}, decisions_end

    def take_over(self, source: Log, index: Index, unsaved: KeyList, check: Callable[[], None]) -> None:
        """Makes all that has been committed readable. `unsaved` has the keys of the records in the index's tail."""
        self._source, self._partition = source, index.partition
        self._applied_to, self._committed_to = int(self.get(_APPLIED_TO) or 0), index.decisions_end
        if self._applied_to > self._committed_to:
            raise Damaged(f"Kafka has lost decisions that {self.directory} saw committed; restore it from a backup")
        with self._errors():
            self._db.delete_range(_AHEAD, _APPLIED_TO)
        self.fill()
        if not self.behind:
            return
        lacking, unlisted_to = self._listed_keys(index, check)
        lacking.extend(unsaved.hashes, unsaved.offsets)
        lacking.finish()
        while self._applied_to < unlisted_to:
            check()
            self.fill()
        self._lacking = lacking if self.behind else None

    def _listed_keys(self, index: Index, check: Callable[[], None]) -> tuple[KeyIndex, int]:
        """The keys that the store lacks, and the offset after the last record that no save lists."""
        source, partition, end, applied_to = self._source, self._partition, index.manifests_end, self._applied_to
        lacking, listed_to, unlisted_to = KeyIndex(self.directory), applied_to, 0
        start = saves.reach_back(source, partition, end, lambda save: save.start <= applied_to)
        for save in saves.read(source, partition, start, end):
            check()
            if isinstance(save, saves.Save) and save.stop > applied_to:
                if save.start > listed_to:
                    lacking, unlisted_to = KeyIndex(self.directory), save.start
                lacking.extend(save.key_hashes, save.key_offsets)
                listed_to = save.stop
        if listed_to < index.saved_to:
            return KeyIndex(self.directory), index.saved_to
        return lacking, unlisted_to

    def fill(self) -> None:
        """Applies the next records that the store lacks. Call it between commits, on their thread."""
        changes: Changes = {}
        pools: dict[str, StoredHistory] = {}
        inputs, reached = 0, self._committed_to
        with closing(self._source.scan(DECISIONS, self._partition, self._applied_to, reached)) as scan:
            for item in saves.joined(scan):
                if inputs >= FILL_INPUTS:
                    reached = item.offset
                    break
                record = _sound(item)
                inputs += record.end - record.offset
                history = pools.setdefault(item.pool, StoredHistory(self, item.pool, changes))
                for write in record.writes:
                    history.put(*write)
        for history in pools.values():
            history.sweep()
        self._apply(changes, reached)
        if self._lacking is not None and not self.behind:
            self._lacking = None
            self._writes_at.cache_clear()
            log.info("partition %d: the local store has caught up", self._partition)

    def _apply(self, changes: Changes, decisions_end: int) -> None:
        self.write(changes | {_APPLIED_TO: b"%d" % decisions_end})
        self._applied_to = decisions_end

    def _read_writes(self, offset: int) -> Changes:
        with closing(self._source.scan(DECISIONS, self._partition, offset, self._committed_to)) as scan:
            item = next(saves.joined(scan), None)
        if item is None or item.offset != offset:
            raise Damaged(f"partition {self._partition} has lost the decision record at offset {offset}")
        changes: Changes = {}
        history = StoredHistory(self, item.pool, changes)
        for write in _sound(item).writes:
            history.put(*write)
        return changes

    def _explained(self, error: Exception) -> Exception:
        explained = super()._explained(error)
        return CacheDamaged(f"{self.directory}: {error}") if isinstance(explained, Damaged) else explained


def _sound(item: saves.Stored) -> Record:
    record = Record.decode(item.sealed)
    if not record.intact:
        raise Damaged(f"pool {item.pool!r}, offset {record.offset}: the decision record does not match its hash")
    return record
