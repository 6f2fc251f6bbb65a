"""Publishes what one partition's folds decided, in transactions that a successor fences."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from confluent_kafka import KafkaError, KafkaException, Message, Producer

from streams.codecs import Encoder
from streams.journal import Checkpoint, Record
from streams.journal.oversize import stand_in
from streams.journal.pieces import split
from streams.kafka import connections, safeguards, topics
from streams.kafka.connections import Unavailable
from streams.kafka.index import Index
from streams.kafka.key_index import KeyList
from streams.kafka.log import Log
from streams.kafka.saves import Save

log = logging.getLogger(__name__)

TRANSACTION_TIMEOUTS_S = (900, 300, 60, 10)
"""The longest that the cluster allows is taken, since a large checkpoint is slow under a quota.

That keeps no consumer waiting for a worker that died: its successor ends its transaction.
"""
_FRAMING_BYTES = 4096
"""Room in a message for its key and for Kafka's own fields."""


class Batch(NamedTuple):
    records: Sequence[Record]
    checkpoints: Sequence[Checkpoint] = ()
    """Of every pool that has changed since the last save, or of none."""
    resume: int | None = None
    """Makes it a save: the journal offset before which every frame has been folded."""


class Publisher:
    """After any exception it is spent: what was in flight may or may not be committed, and recovery finds out."""

    def __init__(self, source: Log, partition: int, encoder: Encoder | None = None) -> None:
        self.partition = partition
        self.decisions_end = 0
        """The offset after the last record in the decisions topic."""
        self.unsaved_keys = KeyList()
        """What the records since the last save wrote to the history."""
        self._saved_to = 0
        self._latest_manifests: dict[str, int] = {}
        self._chunk_starts: dict[str, int] = {}
        self._settings, self._encoder, self._members = source.settings, encoder, source.members
        self._limits = safeguards.message_limits(source, topics.OUTPUTS)
        self._topics = {name: self._settings.topic(name) for name in topics.OUTPUTS}
        self._failure: str | None = None
        self._producer = self._new_producer(TRANSACTION_TIMEOUTS_S[0])

    def _new_producer(self, timeout_s: int) -> Producer:
        options = {
            "transactional.id": self._settings.topic(f"publisher-{self.partition}"),
            "transaction.timeout.ms": timeout_s * 1000,
            "batch.size": min(connections.BATCH_BYTES, *(limit * 9 // 10 for limit in self._limits.values())),
            "linger.ms": 5,
            "retry.backoff.ms": 2,
        }
        return connections.producer(self._settings, options)

    def fence(self) -> None:
        """Settles the predecessor's last transaction and bars it from another. Read the decisions only after this."""
        with connections.explained(f"cannot take over partition {self.partition}"):
            for shorter_s in (*TRANSACTION_TIMEOUTS_S[1:], None):
                names = map(self._settings.topic, (*topics.OUTPUTS, *topics.KEPT))
                connections.introduce(self._producer, names, self._settings.timeout_s)
                try:
                    return self._producer.init_transactions(self._settings.timeout_s)
                except KafkaException as error:
                    if shorter_s is None or connections.cause(error).code() != KafkaError.INVALID_TRANSACTION_TIMEOUT:
                        raise
                    self._producer = self._new_producer(shorter_s)

    def continue_from(self, index: Index) -> None:
        self.decisions_end, self._saved_to = index.decisions_end, index.saved_to
        self._latest_manifests = dict(index.latest)
        for items in index.tail.values():
            for item in items:
                self.unsaved_keys.add(Record.decode(item.sealed), item.offset)

    def send(self, batch: Batch) -> None:
        """Begins a transaction, and queues the outputs, the decision records and the checkpoints' chunks."""
        with self._explained():
            self._producer.begin_transaction()
            self._send_outputs(batch.records)
            self._send_records(batch.records)
            if batch.checkpoints:
                self._send_chunks(batch.checkpoints)

    def collect(self) -> int:
        """Takes in the broker's answers so far, without waiting, and returns how many are still to come."""
        with self._explained():
            self._producer.poll(0)
        return len(self._producer)

    def commit(self, batch: Batch) -> None:
        """Adds the manifests to what `send` began, and publishes all or none."""
        with self._explained():
            if batch.resume is not None:
                self._send_manifests(batch.checkpoints, batch.resume)
            self._commit()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            with connections.explained(f"cannot publish partition {self.partition}"):
                yield
        except Unavailable as error:
            if "Fatal error" in str(error):
                raise Unavailable(f"its transaction was fenced, or timed out ({error})") from error
            raise

    def _send_outputs(self, records: Sequence[Record]) -> None:
        roster = self._members.roster
        for record in records:
            key = record.pool.encode()
            for name, text in zip(record.topics, record.outputs, strict=True):
                topic, value = self._message(name, text)
                try:
                    self._producer.produce(topic, value, key)
                except BufferError:
                    connections.send(self._producer, topic, value, key)
                for own, part in roster.copies(record.pool, text) if roster.has_readers else ():
                    connections.send(self._producer, self._settings.topic(own), self._message(name, part)[1], key)

    def _message(self, name: str, text: bytes) -> tuple[str, bytes]:
        """An output's topic and value, or those of its stand-in if the topic would not take it."""
        value, limit_bytes = self._encoded(name, text), self._limits[name] - _FRAMING_BYTES
        if len(value) > limit_bytes:
            log.warning("an output of %d bytes is too large for %s: a stand-in says so", len(value), self._topics[name])
            # Avro can be a little longer than JSON, so the stand-in must leave room for that too.
            name, text = stand_in(name, text, limit_bytes - max(0, len(value) - len(text)))
            value = self._encoded(name, text)
        return self._topics[name], value

    def _encoded(self, name: str, text: bytes) -> bytes:
        return text if self._encoder is None else self._encoder.encode(text, self._topics[name])

    def _send_records(self, records: Sequence[Record]) -> None:
        for record in records:
            pieces = split(record.encode())
            self._store(topics.DECISIONS, record.pool, pieces, partial(self._on_record, record, len(pieces)))

    def _on_record(self, record: Record, pieces: int, offset: int) -> None:
        self.unsaved_keys.add(record, offset)
        self.decisions_end = max(self.decisions_end, offset + pieces)

    def _send_chunks(self, checkpoints: Sequence[Checkpoint]) -> None:
        self._chunk_starts = {}
        for manifest, chunks in checkpoints:
            self._store(
                topics.CHECKPOINTS, manifest.pool, chunks, partial(self._chunk_starts.__setitem__, manifest.pool)
            )

    def _send_manifests(self, checkpoints: Sequence[Checkpoint], resume: int) -> None:
        self._drain()  # The manifests state offsets, which are known only once the broker has answered.
        start, stop, keys = self._saved_to, self.decisions_end, self.unsaved_keys
        save = Save(start, stop, resume, self._latest_manifests, bytes(keys.hashes), bytes(keys.offsets))
        self._store(topics.MANIFESTS, None, split(save.encode()))
        for manifest, _ in checkpoints:
            located = replace(
                manifest, locator={"chunks": self._chunk_starts[manifest.pool], "from": start, "to": stop}
            )
            note_offset = partial(self._latest_manifests.__setitem__, manifest.pool)
            self._store(topics.MANIFESTS, manifest.pool, split(located.encode()), note_offset)
        self._saved_to, self.unsaved_keys = stop, KeyList()

    def _commit(self) -> None:
        self._drain()
        self._producer.commit_transaction(connections.STALLED_S)

    def _drain(self) -> None:
        try:
            connections.drain(self._producer, f"the transaction of partition {self.partition}")
        except SystemError:
            self._failure = "the Kafka client has failed"  # It has lost its own exception, as when it is fenced.
        if self._failure:
            # The client knows the cause behind the messages that it has dropped, and raises it here.
            self._producer.abort_transaction(self._settings.timeout_s)
            raise Unavailable(f"cannot publish partition {self.partition}: {self._failure}")

    def _store(
        self, name: str, pool: str | None, pieces: Sequence[bytes], on_stored: Callable[[int], None] | None = None
    ) -> None:
        """Queues one item's messages, which get consecutive offsets. `on_stored` is later given the first."""

        def delivered(error: KafkaError | None, message: Message) -> None:
            offset = message.offset()
            if error is not None or offset is None or offset < 0:
                self._failure = self._failure or (error.str() if error else "the broker gave no offset")
            elif on_stored is not None:
                on_stored(offset)

        topic, key = self._settings.topic(name), None if pool is None else pool.encode()
        for number, piece in enumerate(pieces):
            options: dict[str, Any] = {} if number else {"on_delivery": delivered}
            connections.send(self._producer, topic, piece, key, partition=self.partition, **options)

    def close(self) -> None:
        """Drops whatever is unsent. The successor's `fence` aborts an open transaction."""
        with suppress(KafkaException, SystemError):
            self._producer.purge(blocking=False)
            self._producer.poll(0)
