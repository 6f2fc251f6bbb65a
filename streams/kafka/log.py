"""Reads ranges of AVE's own topics by offset. It joins no group and writes nothing."""

import time
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from functools import cached_property

from confluent_kafka import Consumer, KafkaError, Message, TopicPartition

from ave_core.errors import AveError
from streams.journal import Damaged
from streams.kafka import connections, topics
from streams.kafka.connections import Unavailable
from streams.kafka.members import Members
from streams.settings import Settings

PARTITIONS_HEADER = "ave-partitions"
"""On every frame: how many partitions the pools are spread over."""

_OPTIONS = {
    "enable.partition.eof": True,
    "auto.offset.reset": "error",
    "fetch.wait.max.ms": 5,
    "queued.max.messages.kbytes": 4096,
    "check.crcs": True,
}


class Log:
    """Any number of threads may share one."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.admin = connections.connect(settings)
        with connections.explained("cannot look up the journal"):
            self.found = topics.find(self.admin, settings, topics.KEPT)
        if missing := [settings.topic(name) for name in topics.KEPT if name not in self.found]:
            raise AveError(f"Kafka at {settings.brokers} holds no journal: {', '.join(missing)} not found")
        self._idle: list[Consumer] = []

    @cached_property
    def members(self) -> Members:
        """For a worker, which also keeps them current."""
        return Members(self.settings)

    @cached_property
    def partitions(self) -> int:
        """The number that the journal began with. Partitions added later stay empty, so that no pool moves."""
        count = min(found.partitions for found in self.found.values())
        for partition in range(count):
            with closing(self.scan(topics.JOURNAL, partition, 0, min(1, self.end(topics.JOURNAL, partition)))) as scan:
                for message in scan:
                    return int(dict(message.headers() or ()).get(PARTITIONS_HEADER) or count)
        return count

    def end(self, name: str, partition: int) -> int:
        """The offset before which everything is settled. Raises `Damaged` if the start has been deleted."""
        topic = self.settings.topic(name)
        with self._consumer() as source, connections.explained(f"cannot read {topic}"):
            first, end = connections.bounds(source, TopicPartition(topic, partition), self.settings.timeout_s)
        if first > 0:
            raise Damaged(f"{topic}[{partition}] has lost its messages before offset {first}; restore it from a backup")
        return end

    def settled(self, name: str, partition: int) -> bool:
        """Whether no open transaction hides later messages, which may be committed, from `end` and `scan`."""
        place = TopicPartition(self.settings.topic(name), partition)
        # A new client, because one never learns from this request that a leader has changed.
        admin = connections.connect(self.settings)
        with connections.explained(f"cannot read {place.topic}"):
            (answer,) = connections.ask_ends(admin, [place], self.settings.timeout_s, committed=False).values()
            return bool(answer.result().offset <= self.end(name, partition))

    def scan(self, name: str, partition: int, start: int, stop: int) -> Generator[Message, None, None]:
        """The committed messages from `start` up to, not including, `stop`."""
        if start >= stop:
            return
        topic = self.settings.topic(name)
        with self._consumer() as source:
            connections.introduce(source, [topic], self.settings.timeout_s)
            source.assign([TopicPartition(topic, partition, start)])
            try:
                yield from self._until(source, stop, f"{topic}[{partition}]")
            finally:
                source.unassign()

    def _until(self, source: Consumer, stop: int, where: str) -> Iterator[Message]:
        deadline = time.monotonic() + self.settings.timeout_s
        while time.monotonic() < deadline:
            for message in connections.take(source, 64, 0.5):
                error, offset = message.error(), message.offset() or 0
                if error is None:
                    if offset < stop:
                        yield message
                    if offset + 1 >= stop:
                        return
                    deadline = time.monotonic() + self.settings.timeout_s
                elif error.code() == KafkaError._PARTITION_EOF:
                    if offset >= stop:
                        return
                elif error.code() in (KafkaError._AUTO_OFFSET_RESET, KafkaError._BAD_MSG):
                    raise Damaged(f"{where} has lost messages; restore it from a backup ({error.str()})")
                elif error.code() == KafkaError.TOPIC_AUTHORIZATION_FAILED:
                    raise AveError(f"this Kafka user may not read {where}")
        raise Unavailable(f"Kafka did not deliver {where} up to offset {stop} in time")

    @contextmanager
    def _consumer(self) -> Iterator[Consumer]:
        try:
            source = self._idle.pop()
        except IndexError:
            source = connections.consumer(self.settings, self.settings.topic("reader"), _OPTIONS)
        sound = True
        try:
            with connections.explained("cannot read the journal"):
                yield source
        except Unavailable:
            sound = False  # What it knows of the cluster may be stale.
            source.close()
            raise
        finally:
            if sound:
                self._idle.append(source)

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()
