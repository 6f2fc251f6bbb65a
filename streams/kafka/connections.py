"""Makes librdkafka clients from the settings, and turns their failures into messages that name the cause."""

import logging
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from confluent_kafka import Consumer, IsolationLevel, KafkaError, KafkaException, Message, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, OffsetSpec  # type: ignore[attr-defined]

from ave_core import limits
from ave_core.errors import AveError
from streams.kafka.errors import Unavailable as Unavailable
from streams.settings import Settings

log = logging.getLogger(__name__)

MESSAGE_BYTES = limits.EVENT_BYTES + 1024 * 1024
"""The largest event, with room for its frame."""
BATCH_BYTES = 900_000
STALLED_S = 120
"""How long a write may go with no acknowledgement at all. A quota can hold a connection for many seconds."""
_LASTING = (
    KafkaError.MSG_SIZE_TOO_LARGE,
    KafkaError._INVALID_ARG,
    KafkaError.TOPIC_AUTHORIZATION_FAILED,
    KafkaError.GROUP_AUTHORIZATION_FAILED,
    KafkaError.CLUSTER_AUTHORIZATION_FAILED,
    KafkaError.TRANSACTIONAL_ID_AUTHORIZATION_FAILED,
)
_HOPELESS = {KafkaError._AUTHENTICATION: "refused the login", KafkaError._SSL: "could not be trusted over TLS"}
_COMMON = {
    "client.id": "ave",
    "log_level": 0,
    "reconnect.backoff.max.ms": 1000,
    "retry.backoff.ms": 10,
    "retry.backoff.max.ms": 500,
    "socket.nagle.disable": True,
    "socket.keepalive.enable": True,
    "enable.metrics.push": False,
    "allow.auto.create.topics": False,
}


def _note(error: KafkaError) -> None:
    log.log(logging.ERROR if error.code() in _HOPELESS else logging.DEBUG, "Kafka: %s", error.str())


def _config(settings: Settings, *extras: Mapping[str, Any] | None) -> dict[str, Any]:
    config: dict[str, Any] = {**_COMMON, "error_cb": _note, **settings.client_config()}
    if settings.uses_tokens:
        from streams.kafka.oauth import tokens

        tokens(settings).current()  # A failure is explained here; inside the client it would be a mere timeout.
        config["oauth_cb"] = tokens(settings).for_librdkafka
    for extra in extras:
        config |= extra or {}
    return config


def producer(settings: Settings, extra: Mapping[str, Any] | None = None) -> Producer:
    """An idempotent producer, whose messages are acknowledged by every in-sync replica."""
    usual = {
        "enable.idempotence": True,
        "partitioner": "murmur2_random",
        "compression.type": "lz4",
        "message.max.bytes": MESSAGE_BYTES,
        "batch.size": BATCH_BYTES,
        # Or it would print as FATAL what the caller handles and explains, such as being fenced.
        "log.queue": True,
        # Under a quota, a message at the back of a longer queue would time out before its turn.
        "queue.buffering.max.kbytes": 32 * 1024,
    }
    return Producer(_config(settings, usual, extra))


def consumer(settings: Settings, group: str, extra: Mapping[str, Any] | None = None) -> Consumer:
    """A consumer of committed messages that commits no offset unasked."""
    usual = {
        "group.id": group,
        "isolation.level": "read_committed",
        "enable.auto.commit": False,
        "auto.offset.reset": "earliest",
        "fetch.queue.backoff.ms": 10,
        "fetch.error.backoff.ms": 100,
        "queued.max.messages.kbytes": 16 * 1024,
    }
    return Consumer(_config(settings, usual, extra))


def connect(settings: Settings) -> AdminClient:
    """An admin client that has reached a broker. A refused login or certificate fails at once."""
    errors: list[KafkaError] = []

    def keep(error: KafkaError) -> None:
        if error.code() != KafkaError._ALL_BROKERS_DOWN:
            errors[:] = [error]

    with explained("the Kafka settings cannot be used"):
        # Its requests go to one broker. If that dies, only a refresh names another, by default in five minutes.
        admin = AdminClient(_config(settings, {"error_cb": keep, "topic.metadata.refresh.interval.ms": 2000}))
    deadline = time.monotonic() + settings.timeout_s
    wait_s = 0.25
    while True:
        try:
            admin.list_topics(timeout=wait_s)
            return admin
        except KafkaException:
            admin.poll(0)
        if errors and (what := _HOPELESS.get(errors[0].code())):
            raise AveError(f"Kafka at {settings.brokers} {what}: {errors[0].str()}")
        if (left_s := deadline - time.monotonic()) <= 0:
            cause = errors[0].str() if errors else "no answer"
            raise Unavailable(f"cannot reach Kafka at {settings.brokers} over {settings.protocol}: {cause}")
        wait_s = min(2 * wait_s, max(left_s, 0.1))


def introduce(client: Producer | Consumer, topics: Iterable[str], timeout_s: float) -> None:
    """Looks up topics that the client is about to use. It would otherwise wait up to a second to do so itself."""
    for topic in topics:
        client.list_topics(topic, timeout_s)


def bounds(source: Consumer, place: TopicPartition, timeout_s: float) -> tuple[int, int]:
    """A partition's first offset and its end. A new topic, or one whose broker has just started, needs a moment."""
    deadline = time.monotonic() + timeout_s
    while True:
        try:
            return source.get_watermark_offsets(place, timeout_s)
        except KafkaException as error:
            if cause(error).code() in _LASTING or time.monotonic() > deadline:
                raise
        time.sleep(0.05)


def ask_ends(
    admin: AdminClient, places: Iterable[TopicPartition], timeout_s: float, committed: bool = True
) -> dict[TopicPartition, Any]:
    """A future for the end of each partition, all from one request."""
    latest = OffsetSpec.latest()  # type: ignore[no-untyped-call]
    level = IsolationLevel.READ_COMMITTED if committed else IsolationLevel.READ_UNCOMMITTED
    wanted = dict.fromkeys(places, latest)
    return admin.list_offsets(wanted, isolation_level=level, request_timeout=timeout_s) if wanted else {}


def take(source: Consumer, most: int, timeout_s: float) -> list[Message]:
    """Whatever has arrived, waiting only for the first message; `consume` alone would wait for a full batch."""
    first = source.poll(timeout_s)
    return [] if first is None else [first, *source.consume(most - 1, 0)]


def send(sink: Producer, topic: str, value: bytes, key: bytes | None, **options: Any) -> None:
    """Queues a message, waiting while the producer's queue is full."""
    while True:
        try:
            return sink.produce(topic, value, key, **options)
        except BufferError:
            sink.poll(0.05)


def drain(sink: Producer, what: str, wanted: Callable[[], bool] = lambda: True) -> None:
    """Waits until the broker has answered for every queued message, however slowly, for as long as it is `wanted`.

    To give up on a slow write and start again only writes the same bytes twice.
    """
    waiting, progress_at = len(sink), time.monotonic()
    while left := sink.flush(1.0):
        if left < waiting:
            waiting, progress_at = left, time.monotonic()
        if not wanted() or time.monotonic() - progress_at > STALLED_S:
            raise Unavailable(f"Kafka has not acknowledged {what}")


def cause(error: KafkaException) -> KafkaError:
    reason: KafkaError = error.args[0]
    return reason


@contextmanager
def explained(doing: str) -> Iterator[None]:
    try:
        yield
    except KafkaException as error:
        kind = AveError if cause(error).code() in _LASTING else Unavailable
        raise kind(f"{doing}: {cause(error).str()}") from error
    except SystemError as error:
        # confluent-kafka loses the exception when a producer is fenced during `flush`, with delivery reports queued.
        raise Unavailable(f"{doing}: the Kafka client has failed") from error
