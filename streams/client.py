"""A small typed client for producers and consumers on Kafka.

with Client("localhost:9092") as client:
    client.publish(WorkUnit(work_unit_id="w1", task_class="code"))
    for decision in client.outputs(RouteDecision):
        ...
"""

import time
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any, Self, TypeVar, cast

import msgspec
from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, Message, Producer, TopicPartition

from ave_core.errors import AveError
from ave_core.events.base import Input, Output
from ave_core.events.catalog import INPUTS, OUTPUTS
from ave_core.events.parsing import Refusal, parse_event, raw_bytes
from streams.codecs import Decoder
from streams.kafka import connections, topics
from streams.kafka.topics import FROM_MEMBER, TO_MEMBER
from streams.settings import Settings, load

Wanted = TypeVar("Wanted", bound=Output)


class _Typed(msgspec.Struct):
    type: str


class Client:
    """`settings` may be just the brokers; the rest then comes from $AVE_CONFIG and $AVE_KAFKA_*.

    With the setting `member`, it writes and reads that member's own two topics, and no others.
    """

    def __init__(self, settings: Settings | str | None = None) -> None:
        self.settings = settings if isinstance(settings, Settings) else load(brokers=settings)
        self._admin = connections.connect(self.settings)
        self._known: set[str] = set()
        self._failures: list[str] = []
        self._control_in_flight = False

    def publish(self, event: Input | Mapping[str, Any]) -> None:
        """Checks an event and queues it for its topic. `flush`, or leaving the `with` block, makes it durable."""
        parsed = event if isinstance(event, Input) else parse_event(event)
        if isinstance(parsed, Refusal):
            raise AveError(parsed.reason)
        self.send(parsed.topic, raw_bytes(parsed), parsed.pool)

    def publish_in_order(self, events: Iterable[Input | Mapping[str, Any] | bytes]) -> None:
        """Publishes events to be applied in exactly this order, and flushes. It needs an operator's access.

        Kafka orders one topic only, so they all go to the control topic, which takes every type.
        """
        for event in events:
            raw = raw_bytes(event)
            self.send(topics.CONTROL, raw, self._decoder.decode(raw).pool)
        self.flush()

    def send(self, topic: str, raw: bytes, pool: str) -> None:
        """Queues bytes, unchecked, for an input topic named without its prefix."""
        if member := self.settings.member:
            topic = FROM_MEMBER + member
        if is_new := topic not in self._known:
            self._known.update(self._own(topic) if member else topics.ensure(self._admin, self.settings, [topic]))
        if self._control_in_flight and topic != topics.CONTROL:
            self.flush()  # Work must not overtake the workers and the policy that it relies on.
        self._control_in_flight = topic == topics.CONTROL
        with connections.explained(f"cannot publish to {self.settings.topic(topic)}"):
            connections.send(self._producer, self.settings.topic(topic), raw, pool.encode())
            if is_new:
                connections.introduce(self._producer, [self.settings.topic(topic)], self.settings.timeout_s)

    def flush(self) -> None:
        """Waits until Kafka holds everything queued. Raises `AveError` if it refused any."""
        if self._known:
            with connections.explained("cannot publish"):
                while self._producer.flush(0.5):
                    pass
        self._control_in_flight = False
        if self._failures:
            failures, self._failures = self._failures, []
            raise AveError(f"{len(failures)} events were not published; the first: {failures[0]}")

    def outputs(self, *kinds: type[Wanted], **options: Any) -> Iterator[Wanted]:
        """Committed outputs of these types, or of all, as models. It takes the options of `batches`."""
        for batch in self.batches([kind.__name__ for kind in kinds], **options):
            for text in batch:
                if model := OUTPUTS.get(msgspec.json.decode(text, type=_Typed).type):
                    yield cast(Wanted, model.model_validate_json(text))

    def batches(
        self,
        types: Iterable[str] = (),
        *,
        pool: str | None = None,
        group: str | None = None,
        new: bool = False,
        follow: bool = True,
        idle_s: float | None = None,
        until: Callable[[], bool] = lambda: False,
    ) -> Generator[list[bytes], None, None]:
        """Committed outputs as JSON, in the batches in which they arrive; in order within a pool and a type.

        It starts at the oldest, or with `new` at the next. Members of a `group` share the pools and resume after
        the last batch that was fully handled. It ends at the present if not `follow`, after `idle_s` of quiet, or
        once `until()` is true, which is how another thread stops it.
        """
        self.flush()
        if group and not follow:
            raise AveError("a group has no fixed end: follow it, or give it an idle time")
        types = list(types)
        source = self._subscribe(self._output_topics(types), group, new, follow)
        key = None if pool is None else pool.encode()
        unfinished = {(part.topic, part.partition) for part in source.assignment()}
        heard_s = time.monotonic()
        try:
            while (follow or unfinished) and not until() and (idle_s is None or time.monotonic() - heard_s < idle_s):
                messages = connections.take(source, 1000, 0.1)
                values = [m.value() for m in messages if _is_data(m, unfinished, group) and key in (None, m.key())]
                outputs = [self._decoder.decode_output(value) for value in values if value]
                if types and self.settings.member:  # One topic holds all of its types.
                    outputs = [text for text in outputs if msgspec.json.decode(text, type=_Typed).type in types]
                if outputs:
                    yield outputs
                if values and group:
                    source.commit(asynchronous=True)
                if messages:
                    heard_s = time.monotonic()
                elif not follow and time.monotonic() - heard_s > self.settings.timeout_s:
                    raise AveError(f"Kafka at {self.settings.brokers} stopped answering")
        finally:
            source.close()

    def _output_topics(self, types: list[str]) -> dict[str, topics.Found]:
        if unknown := [name for name in types if name not in OUTPUTS]:
            hint = "an input" if unknown[0] in INPUTS else "not a type of output"
            raise AveError(f"{unknown[0]} is {hint}; the outputs are {', '.join(OUTPUTS)}")
        if member := self.settings.member:
            return self._own(TO_MEMBER + member)
        if not types:
            with connections.explained("cannot look up the output topics"):
                if visible := topics.find(self._admin, self.settings, topics.OUTPUTS, hidden_ok=True):
                    return visible
        return topics.ensure(self._admin, self.settings, {OUTPUTS[name].topic for name in types} or topics.OUTPUTS)

    def _own(self, topic: str) -> dict[str, topics.Found]:
        """A member's topic is never created here, since no worker would know of one with a mistyped id."""
        with connections.explained(f"cannot look up {self.settings.topic(topic)}"):
            if found := topics.find(self._admin, self.settings, [topic]):
                return found
        raise AveError(f"there is no topic {self.settings.topic(topic)}; `ave token list` has the members' ids")

    def _subscribe(self, found: Mapping[str, topics.Found], group: str | None, new: bool, follow: bool) -> Consumer:
        options = {
            "enable.partition.eof": True,
            "auto.offset.reset": "latest" if new and group else "earliest",
            # Partitions join a fetch, and their ends become known, only when the one before comes back.
            "fetch.wait.max.ms": 100 if follow else 20,
        }
        source = connections.consumer(self.settings, group or self.settings.topic("reader"), options)
        counts = {self.settings.topic(name): topic.partitions for name, topic in found.items()}
        if group:
            source.subscribe(list(counts))
            return source
        parts = [TopicPartition(topic, n, OFFSET_BEGINNING) for topic, count in counts.items() for n in range(count)]
        with connections.explained("cannot find the end of the output topics"):
            connections.introduce(source, counts, self.settings.timeout_s)
            for part in parts if new else ():
                part.offset = connections.bounds(source, part, self.settings.timeout_s)[1]
        source.assign(parts)
        return source

    @cached_property
    def _decoder(self) -> Decoder:
        return Decoder(self.settings.registry_config(), self.settings.schema_dirs)

    @cached_property
    def _producer(self) -> Producer:
        def failed(error: KafkaError, message: Message) -> None:
            self._failures.append(f"{message.topic()}: {error.str()}")

        options = {"linger.ms": 2, "message.timeout.ms": 60_000, "delivery.report.only.error": True}
        return connections.producer(self.settings, options | {"on_delivery": failed})

    def close(self) -> None:
        self.flush()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _is_data(message: Message, unfinished: set[Any], group: str | None) -> bool:
    error = message.error()
    if error is None:
        return True
    if error.code() == KafkaError._PARTITION_EOF:
        unfinished.discard((message.topic(), message.partition()))
    elif error.fatal() or error.code() == KafkaError.TOPIC_AUTHORIZATION_FAILED:
        raise AveError(f"cannot read {message.topic() or 'the outputs'}: {error.str()}")
    elif error.code() == KafkaError.GROUP_AUTHORIZATION_FAILED and group:
        raise AveError(f"cannot join the group {group}: {error.str()}")
    return False
