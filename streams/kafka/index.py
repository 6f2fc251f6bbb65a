"""What one partition holds. It reads and keeps the present, and goes to the past only when it is asked about it."""

import logging
import threading
from collections import deque
from collections.abc import Sequence
from contextlib import closing

from streams.journal import Damaged, Manifest
from streams.kafka import saves
from streams.kafka.log import Log
from streams.kafka.saves import Save, Stored
from streams.kafka.topics import DECISIONS, MANIFESTS

log = logging.getLogger(__name__)

SEEK_MESSAGES = 500
"""Past this many of other pools' messages, seeking is quicker than reading on."""
_RECENT_MANIFESTS = 4


class Index:
    """Brought up to date by `refresh`. Hold `lock` to share it between threads."""

    def __init__(self, source: Log, partition: int) -> None:
        self._log, self.partition = source, partition
        self.lock = threading.Lock()
        self.latest: dict[str, int] = {}
        """The offset of each pool's latest manifest."""
        self.resume: int | None = None
        """That of the last `Save`, if there is one."""
        self.saved_to = 0
        self.tail: dict[str, list[Stored]] = {}
        """Each pool's records since the last save, which are few."""
        self.decisions_end = 0
        self.manifests_end = 0
        self._recent: dict[str, deque[Manifest]] = {}
        self._unreadable: set[str] = set()
        """Pools with an unreadable manifest, whose records must be searched for."""
        self._listed: dict[str, list[Manifest]] = {}
        self._listed_to = 0

    @property
    def pools(self) -> set[str]:
        return {*self.latest, *self.tail}

    def refresh(self, tail: bool = True) -> None:
        saved_before = self.saved_to
        self._read_saves()
        if self.saved_to != saved_before:
            kept = {pool: [item for item in held if item.offset >= self.saved_to] for pool, held in self.tail.items()}
            self.tail = {pool: held for pool, held in kept.items() if held}
        if tail:
            start = max(self.decisions_end, self.saved_to)
            end = max(start, self._log.end(DECISIONS, self.partition))
            for item in list(saves.joined(self._log.scan(DECISIONS, self.partition, start, end))):
                self.tail.setdefault(item.pool, []).append(item)
            self.decisions_end = end

    def _read_saves(self) -> None:
        end = self._log.end(MANIFESTS, self.partition)
        start = self.manifests_end or saves.reach_back(self._log, self.partition, end)
        for item in saves.read(self._log, self.partition, start, end):
            if isinstance(item, Save):
                self.latest = item.manifests | self.latest
                self.resume, self.saved_to = item.resume, max(self.saved_to, item.stop)
            elif item.offset > self.latest.get(item.pool, -1):
                self._note(item)
        self.manifests_end = end

    def _note(self, item: Stored) -> None:
        self.latest[item.pool] = item.offset
        recent = self._recent.setdefault(item.pool, deque(maxlen=_RECENT_MANIFESTS))
        if manifest := self._decoded(item):
            recent.append(manifest)
            self.saved_to = max(self.saved_to, manifest.locator["to"])

    def _decoded(self, item: Stored) -> Manifest | None:
        try:
            return Manifest.decode(item.sealed)
        except Damaged as error:
            log.warning("pool %r: %s", item.pool, error)
            self._unreadable.add(item.pool)
            return None

    def recent(self, pool: str) -> Sequence[Manifest]:
        """The pool's last readable manifest or few, oldest first."""
        if pool in self.latest and pool not in self._recent:
            with closing(saves.read(self._log, self.partition, self.latest[pool], self.manifests_end)) as items:
                item = next(items, None)
            if not isinstance(item, Stored) or item.pool != pool:
                raise Damaged(f"pool {pool!r}: its latest manifest is missing; restore the journal from a backup")
            self._note(item)
        return list(self._recent.get(pool, ()))

    def every(self, pool: str) -> Sequence[Manifest]:
        """All the pool's readable manifests, oldest first. The first call reads the whole topic."""
        if pool not in self.latest:
            return []
        items = saves.read(self._log, self.partition, self._listed_to, self.manifests_end)
        for item in items:
            if isinstance(item, Stored):
                if manifest := self._decoded(item):
                    self._listed.setdefault(item.pool, []).append(manifest)
                self._listed_to = item.offset + 1
        self._listed_to = self.manifests_end
        return list(self._listed.get(pool, ()))

    def ranges(self, pool: str, offset: int) -> list[tuple[int, int]]:
        """Where in the decisions topic, before the tail, the pool's records from `offset` on are."""
        manifests = self.recent(pool)
        if not manifests or manifests[0].offset > offset:
            manifests = self.every(pool)
        if pool in self._unreadable:
            return [(max((m.locator["to"] for m in manifests if m.offset <= offset), default=0), self.saved_to)]
        ranges: list[tuple[int, int]] = []
        for manifest in manifests:
            if manifest.offset > offset:
                start, stop = manifest.locator["from"], manifest.locator["to"]
                if ranges and start - ranges[-1][1] <= SEEK_MESSAGES:
                    start = ranges.pop()[0]
                ranges.append((start, stop))
        return ranges
