"""Sends a batch of inputs to a worker and waits for everything that it decided, as a closed loop must.

The output topics cannot tell when a batch has been answered in full, because an input may cause no output. The
decision records can, so this reads those, and needs an operator's access.
"""

import time
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from confluent_kafka import Message, TopicPartition

from ave_core.errors import AveError
from streams.client import Client
from streams.journal import Record
from streams.kafka import connections, topics
from streams.kafka.reader import KafkaReader, sealed_items
from streams.settings import Settings

PATIENCE = 6
"""How many of the settings' `timeout_s` to wait for a worker, which may be starting or taking over."""


class Lockstep:
    """For one new pool after another, with no other writer."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._reader = KafkaReader(settings)
        self._client = Client(settings)
        self._source = connections.consumer(settings, settings.topic("reader"), {"fetch.wait.max.ms": 100})
        self._pool: str | None = None
        self._records: Iterator[Record] = iter(())
        self._sent = 0

    def exchange(self, batch: Sequence[Mapping[str, Any]]) -> list[bytes]:
        """The outputs, as JSON and in order, of events that all name the same pool."""
        pool = batch[0]["pool"]
        if is_new := pool != self._pool:
            self._follow(pool)
        self._client.publish_in_order(batch)
        self._sent += len(batch)
        outputs: list[bytes] = []
        for record in self._records:
            outputs += record.outputs
            if record.end >= self._sent:
                break
        if is_new and next(self._reader.entries(pool))[0].watermarks_s:
            raise AveError("the worker follows the live clock; start one with `ave worker --clock events`")
        if record.end > self._sent:
            raise AveError(f"something else has written to the pool {pool!r}")
        return outputs

    def _follow(self, pool: str) -> None:
        log = self._reader.log
        partition = topics.partition_of(pool, log.partitions)
        end = log.end(topics.DECISIONS, partition)
        self._source.assign([TopicPartition(self._settings.topic(topics.DECISIONS), partition, end)])
        self._records = map(Record.decode, sealed_items(self._messages(pool), pool))
        self._pool, self._sent = pool, 0

    def _messages(self, pool: str) -> Iterator[Message]:
        patience_s, key = PATIENCE * self._settings.timeout_s, pool.encode()
        deadline = time.monotonic() + patience_s
        while time.monotonic() < deadline:
            message = self._source.poll(0.2)
            if message is not None and message.error() is None and message.key() == key:
                yield message
                deadline = time.monotonic() + patience_s
        raise AveError(
            f"no decision came for {patience_s:g} s; is `ave worker --clock events` running"
            f" with the prefix {self._settings.prefix!r}?"
        )

    def close(self) -> None:
        self._source.close()
        self._reader.close()
