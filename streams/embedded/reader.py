"""The `JournalReader` of a data directory."""

import logging
import os
from collections.abc import Iterator
from pathlib import Path

import msgspec

from streams.embedded import keys
from streams.embedded.store import ReadOnlyStore, Store
from streams.journal import Damaged, Frame, Manifest, Record

log = logging.getLogger(__name__)

_LAST_OFFSET = 2**63


class RocksReader:
    """Given a path, it sees the journal as it was when opened. A runtime's own `reader` sees each new commit."""

    def __init__(self, source: str | os.PathLike[str] | Store) -> None:
        self._store = source if isinstance(source, Store) else ReadOnlyStore(Path(source))

    def pools(self) -> list[str]:
        return sorted(key[1:].decode(errors="replace") for key, _ in self._store.scan(keys.POOL))

    def end(self, pool: str) -> int:
        stored = self._store.get(keys.end(pool))
        if stored is None and self._store.get(keys.at(keys.RECORD, pool, 0)) is None:
            return 0
        if stored is None or stored != keys.checked(pool, end := int.from_bytes(stored[:8])):
            raise Damaged(f"pool {pool!r}: the note of where its journal ends is damaged")
        return end

    def records(self, pool: str, offset: int = 0) -> Iterator[Record]:
        start = keys.at(keys.RECORD, pool, min(offset, _LAST_OFFSET))
        for _, sealed in self._store.scan(keys.prefix(keys.RECORD, pool), start, back=True):
            if (record := Record.decode(sealed)).end > offset:
                yield record

    def entries(self, pool: str, offset: int = 0) -> Iterator[tuple[Frame, Record]]:
        for record in self.records(pool, offset):
            if (sealed := self._store.get(keys.at(keys.FRAME, pool, record.offset))) is None:
                raise Damaged(f"the frame at offset {record.offset} is missing")
            yield Frame.decode(sealed), record

    def turns(self) -> Iterator[tuple[str, int]]:
        """Each stretch of one pool's inputs in the order applied: the pool, and the offset at which it ends."""
        for _, stored in self._store.scan(keys.TURNS):
            try:
                yield from msgspec.msgpack.decode(stored, type=list[tuple[str, int]])
            except (msgspec.DecodeError, UnicodeDecodeError):
                log.warning("a note of the order among pools is damaged; each pool's own order is unaffected")

    def manifests(self, pool: str) -> list[Manifest]:
        return list(_readable(pool, self._store.scan(keys.prefix(keys.MANIFEST, pool))))

    def manifests_back(self, pool: str, offset: int | None = None) -> Iterator[Manifest]:
        last = keys.manifest(pool, _LAST_OFFSET if offset is None else min(offset, _LAST_OFFSET), marker=True)
        return _readable(pool, self._store.scan_back(keys.prefix(keys.MANIFEST, pool), last))

    def chunks(self, manifest: Manifest) -> list[bytes]:
        chunks = []
        for index in range(manifest.chunks):
            if (chunk := self._store.get(keys.chunk(manifest, index))) is None:
                raise Damaged(f"the checkpoint at offset {manifest.offset} lacks a chunk")
            chunks.append(chunk)
        return chunks

    def close(self) -> None:
        if isinstance(self._store, ReadOnlyStore):
            self._store.close()


def _readable(pool: str, items: Iterator[tuple[bytes, bytes]]) -> Iterator[Manifest]:
    for _, sealed in items:
        try:
            yield Manifest.decode(sealed)
        except Damaged as error:
            log.warning("pool %r: %s; ignoring that checkpoint", pool, error)
