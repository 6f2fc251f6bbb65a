"""The `JournalReader` over Kafka. `streams.kafka.saves` describes the index that it follows."""

from collections import deque
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing

from confluent_kafka import Message

from streams.journal import Damaged, Frame, Manifest, Record
from streams.kafka.index import SEEK_MESSAGES, Index
from streams.kafka.log import Log
from streams.kafka.saves import joined
from streams.kafka.topics import CHECKPOINTS, DECISIONS, JOURNAL, partition_of
from streams.settings import Settings


def sealed_items(messages: Iterable[Message], pool: str) -> Iterator[bytes]:
    """The stored items of one pool."""
    key = pool.encode()
    return (item.sealed for item in joined(message for message in messages if message.key() == key))


class KafkaReader:
    """Any number of threads may share one, and each call sees what has been committed by then."""

    def __init__(self, settings: Settings | Log) -> None:
        self.log = settings if isinstance(settings, Log) else Log(settings)
        self._indexes: dict[int, Index] = {}

    def index(self, partition: int) -> Index:
        return self._indexes.setdefault(partition, Index(self.log, partition))

    def _index_of(self, pool: str) -> Index:
        return self.index(partition_of(pool, self.log.partitions))

    def pools(self) -> list[str]:
        """A pool's first record is committed with a checkpoint, so the manifests name them all."""
        names: set[str] = set()
        for index in map(self.index, range(self.log.partitions)):
            with index.lock:
                index.refresh(tail=False)
                names |= index.pools
        return sorted(names)

    def empty_pools(self) -> Iterator[str]:
        """Those whose latest manifest says that they hold nothing."""
        for index in map(self.index, range(self.log.partitions)):
            with index.lock:
                index.refresh(tail=False)
                latest = [manifest for pool in list(index.latest) for manifest in index.recent(pool)[-1:]]
            yield from (manifest.pool for manifest in latest if not manifest.in_use)

    def manifests(self, pool: str) -> Sequence[Manifest]:
        index = self._index_of(pool)
        with index.lock:
            index.refresh(tail=False)
            return index.every(pool)

    def manifests_back(self, pool: str, offset: int | None = None) -> Iterator[Manifest]:
        """The latest are at hand. Only a caller that goes on past them makes it read the whole index."""
        index = self._index_of(pool)
        with index.lock:
            index.refresh(tail=False)
            recent = index.recent(pool)
        yield from (each for each in reversed(recent) if offset is None or each.offset <= offset)
        with index.lock:
            every = index.every(pool)
        earlier = every[: every.index(recent[0])] if recent else every
        yield from (each for each in reversed(earlier) if offset is None or each.offset <= offset)

    def chunks(self, manifest: Manifest) -> list[bytes]:
        start = manifest.locator["chunks"]
        scan = self.log.scan(CHECKPOINTS, self._index_of(manifest.pool).partition, start, start + manifest.chunks)
        return [message.value() or b"" for message in scan]

    def end(self, pool: str) -> int:
        saved = next((manifest.offset for manifest in self.manifests_back(pool)), 0)
        return max((Record.decode(sealed).end for sealed in deque(self._sealed(pool, saved), 1)), default=saved)

    def _sealed(self, pool: str, offset: int) -> Generator[bytes, None, None]:
        index = self._index_of(pool)
        with index.lock:
            index.refresh()
            ranges, tail = index.ranges(pool, offset), list(index.tail.get(pool, ()))
        for start, stop in ranges:
            with closing(self.log.scan(DECISIONS, index.partition, start, stop)) as scan:
                yield from sealed_items(scan, pool)
        yield from (item.sealed for item in tail)

    def records(self, pool: str, offset: int = 0) -> Iterator[Record]:
        with closing(self._sealed(pool, offset)) as stored:
            yield from (record for record in map(Record.decode, stored) if record.end > offset)

    def entries(self, pool: str, offset: int = 0) -> Iterator[tuple[Frame, Record]]:
        partition = self._index_of(pool).partition
        scan = self.log.scan(JOURNAL, partition, 0, 0)
        at = end = 0
        try:
            for record in self.records(pool, offset):
                if not at <= record.position < min(end, at + SEEK_MESSAGES):
                    scan.close()
                    at, end = record.position, self.log.end(JOURNAL, partition)
                    scan = self.log.scan(JOURNAL, partition, at, end)
                message = next((found for found in scan if (found.offset() or 0) >= record.position), None)
                if message is None or message.offset() != record.position:
                    raise Damaged(f"pool {pool!r}: the journal has lost the inputs at offset {record.offset}")
                at = record.position + 1
                yield Frame.decode(message.value() or b""), record
        finally:
            scan.close()

    def close(self) -> None:
        self.log.close()
