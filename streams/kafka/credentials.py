"""The credentials of a deployment on Kafka: a compacted topic, keyed by id, that every worker follows."""

import logging
import time

import msgspec
from confluent_kafka import OFFSET_BEGINNING, KafkaError, Message, TopicPartition

from ave_core.errors import AveError
from streams.identity.credentials import Credential, decode
from streams.kafka import connections, grants, topics
from streams.kafka.connections import Unavailable
from streams.kafka.topics import CREDENTIALS
from streams.settings import Settings

log = logging.getLogger(__name__)


class CredentialsTopic:
    """The first `add` creates the topic. With `hidden_ok`, a user who may not see it finds no credential."""

    def __init__(self, settings: Settings, hidden_ok: bool = False) -> None:
        self.settings, self.admin = settings, connections.connect(settings)
        self._topic, self._hidden_ok = settings.topic(CREDENTIALS), hidden_ok
        options = {"enable.partition.eof": True, "fetch.wait.max.ms": 200}
        self._consumer = connections.consumer(settings, settings.topic("reader"), options)
        self._topic_id: str | None = None
        self._read_to = 0
        self._latest: dict[bytes | None, Credential] = {}

    def credentials(self) -> list[Credential]:
        return [credential for credential in self.read() if not credential.revoked]

    def read(self) -> list[Credential]:
        """Catches up with the topic. A revoked credential is there for as long as its own topics may be."""
        with connections.explained(f"cannot read {self._topic}"):
            found = topics.find(self.admin, self.settings, [CREDENTIALS], self._hidden_ok).get(CREDENTIALS)
            if (found and found.id) != self._topic_id:
                self._start_over(found)
            if found:
                end = connections.bounds(self._consumer, TopicPartition(self._topic, 0), self.settings.timeout_s)[1]
                self._read_until(end)
        return list(self._latest.values())

    def _start_over(self, found: topics.Found | None) -> None:
        self._consumer.unassign()
        if found:
            connections.introduce(self._consumer, [self._topic], self.settings.timeout_s)
            self._consumer.assign([TopicPartition(self._topic, 0, OFFSET_BEGINNING)])
        self._topic_id, self._read_to, self._latest = found.id if found else None, 0, {}

    def _read_until(self, end: int) -> None:
        deadline = time.monotonic() + self.settings.timeout_s
        while self._read_to < end:
            if time.monotonic() > deadline:
                raise Unavailable(f"Kafka did not deliver {self._topic} in time")
            for message in connections.take(self._consumer, 1000, 0.1):
                error, offset = message.error(), message.offset() or 0
                if error is None:
                    self._apply(message)
                    self._read_to = offset + 1
                elif error.code() == KafkaError._PARTITION_EOF:
                    self._read_to = offset
                elif error.code() == KafkaError.TOPIC_AUTHORIZATION_FAILED:
                    raise AveError(f"this Kafka user may not read {self._topic}")

    def _apply(self, message: Message) -> None:
        """A record that cannot be read grants nothing."""
        self._latest.pop(message.key(), None)
        if value := message.value():
            try:
                self._latest[message.key()] = decode(value, f"{self._topic}@{message.offset()}")
            except AveError as error:
                log.warning("%s", error)

    def add(self, credential: Credential) -> list[str]:
        topics.ensure(self.admin, self.settings, [CREDENTIALS])
        if credential.kafka_user:
            grants.check_visible(self.admin, self.settings, credential)
        self._write(credential.id, credential)
        return grants.grant(self.admin, self.settings, credential) if credential.kafka_user else []

    def revoke(self, credential: Credential) -> list[str]:
        if not credential.kafka_user:
            self._write(credential.id, None)
            return []
        # What the member has already written to its topic must still be read, to become dead letters.
        self._write(credential.id, msgspec.structs.replace(credential, revoked=True))
        return grants.withdraw(self.admin, self.settings, credential)

    def _write(self, key: str, credential: Credential | None) -> None:
        errors: list[KafkaError | None] = []
        producer = connections.producer(self.settings, {"on_delivery": lambda error, _: errors.append(error)})
        with connections.explained(f"cannot write {self._topic}"):
            connections.introduce(producer, [self._topic], self.settings.timeout_s)
            producer.produce(self._topic, msgspec.json.encode(credential) if credential else None, key.encode(), 0)
            producer.flush(self.settings.timeout_s)
        if not errors or errors[0]:
            raise AveError(f"cannot write {self._topic}: {errors[0].str() if errors and errors[0] else 'no answer'}")

    def close(self) -> None:
        self._consumer.close()
