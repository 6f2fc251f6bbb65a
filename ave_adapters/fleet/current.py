"""A pool's state as a fleet file is compared with it."""

from collections.abc import Iterator, Mapping
from contextlib import closing
from typing import TYPE_CHECKING

from ave_core import Pool
from ave_core.errors import AveError
from ave_core.events.control import Member, PolicyUpdate
from ave_core.events.parsing import parse_event
from ave_core.history import MemoryHistory
from ave_core.lifecycle.state import PoolState
from streams.codecs import Decoder
from streams.journal import JournalReader, recover

if TYPE_CHECKING:
    from streams.kafka.topics import Found
    from streams.settings import Settings


def journaled(reader: JournalReader | None, name: str) -> tuple[Pool, Mapping[str, int]]:
    """A scratch copy of the pool, and the last position that it has applied of each input stream."""
    fold = recover(reader, name) if reader is not None and name in reader.pools() else None
    if fold is None or fold.pool is None:
        return Pool(name, 0, MemoryHistory()), {}
    return Pool.restore(fold.pool.snapshot(), MemoryHistory()), fold.cursors


def on_kafka(settings: "Settings", name: str) -> PoolState:
    """The state once a worker has caught up, so that a file can be applied while none is running."""
    from streams.kafka import connections, topics
    from streams.kafka.reader import KafkaReader

    with connections.explained("cannot look up AVE's topics"):
        found = topics.find(connections.connect(settings), settings, (topics.CONTROL, topics.JOURNAL))
    if topics.JOURNAL in found:
        with closing(KafkaReader(settings)) as reader:
            pool, cursors = journaled(reader, name)
    else:
        pool, cursors = journaled(None, name)
    if topics.CONTROL in found:
        decoder = Decoder(settings.registry_config(), settings.schema_dirs)
        for raw in _unapplied(settings, found[topics.CONTROL], cursors):
            decoded = decoder.decode(raw)
            if decoded.pool == name and isinstance(event := parse_event(decoded.text), Member | PolicyUpdate):
                pool.step([event])
    return pool.context.state


def _unapplied(settings: "Settings", control: "Found", cursors: Mapping[str, int]) -> Iterator[bytes | None]:
    from confluent_kafka import KafkaError, TopicPartition

    from streams.kafka import connections, topics

    topic = settings.topic(topics.CONTROL)
    unread = set(range(control.partitions))
    options = {"enable.partition.eof": True, "auto.offset.reset": "earliest"}
    with closing(connections.consumer(settings, settings.topic("reader"), options)) as source:
        source.assign([TopicPartition(topic, n, cursors.get(f"{control.id}/{n}", -1) + 1) for n in unread])
        while unread:
            message = source.poll(settings.timeout_s)
            if message is None:
                raise AveError(f"Kafka at {settings.brokers} did not deliver {topic} in time")
            if (error := message.error()) is None:
                yield message.value()
            elif error.code() == KafkaError._PARTITION_EOF:
                unread.discard(message.partition() or 0)
            elif error.code() != KafkaError.GROUP_AUTHORIZATION_FAILED:  # It joins no group, and so needs none.
                raise AveError(f"cannot read {topic}: {error.str()}")
