"""Reads every partition of the input topics and merges them by the time at which the broker appended them.

A message is released only when nothing older can still be waiting in any partition. Its append time is then the
live clock, which therefore never passes the slowest lagging input: a backlog expires no work whose result is in it.
Nor does it pass a message that waits, unreadable, behind another producer's open transaction.
"""

import logging
import time
from bisect import bisect_right
from collections import Counter
from dataclasses import dataclass, field
from itertools import accumulate
from operator import itemgetter
from typing import Any

from confluent_kafka import OFFSET_BEGINNING, KafkaError, Message, TopicPartition

from ave_core.errors import AveError
from streams.codecs import framing
from streams.journal import Stream
from streams.kafka import connections, topics
from streams.kafka.members import Members
from streams.settings import Settings

log = logging.getLogger(__name__)

Item = tuple[int, int, int, bytes | None]
"""Append time in milliseconds, the lane's number, the offset, the value. They sort into the order of the journal."""

TAKE_MESSAGES = 5_000
HELD_MESSAGES = 50_000
HELD_BYTES = 32 * 1024 * 1024
RELEASE_BYTES = 2 * 1024 * 1024
"""About the most in one batch, and so the most that a change of sequencer repeats when writes are slow."""
_IDLE_LOOK_S = 1.0
_WAITING_LOOK_S = 0.1


class TopicsChanged(Exception):
    """An input topic was created, deleted or given more partitions."""


@dataclass(slots=True)
class Lane:
    """One partition of one input topic."""

    number: int
    topic: str
    topic_id: str
    partition: int
    stream: Stream
    own: str | None = None
    """If it is a member's own topic, its name without the prefix."""
    held: list[Item] = field(default_factory=list)
    held_bytes: int = 0
    read_to: int = 0
    end: int = 0
    """The offset up to which the lane must be read before the others may pass it."""
    time_ms: int = 0
    """Of the last message read."""
    paused: bool = False

    @property
    def released_to(self) -> int:
        return self.held[0][2] if self.held else self.read_to


class Inputs:
    """Starts at the group's committed offsets. After an exception make a new one, which sees the cluster afresh."""

    def __init__(self, settings: Settings, members: Members) -> None:
        self._settings, self._admin, self._members = settings, connections.connect(settings), members
        channels = members.roster.channels
        self._found = topics.find(self._admin, settings, channels)
        self.lanes: list[Lane] = []
        for name in filter(self._found.__contains__, channels):
            topic_id, own = self._found[name].id, None if name in topics.INPUTS else name
            for partition in range(self._found[name].partitions):
                stream = Stream(f"{topic_id}/{partition}", channels[name])
                self.lanes.append(Lane(len(self.lanes), settings.topic(name), topic_id, partition, stream, own))
        self._by_place: dict[Any, Lane] = {(lane.topic, lane.partition): lane for lane in self.lanes}
        options = {"enable.partition.eof": True, "fetch.wait.max.ms": 100, "queued.min.messages": 4 * TAKE_MESSAGES}
        self._consumer = connections.consumer(settings, settings.topic("sequencer"), options)
        self._looked_at = 0.0
        self._released = False
        self._blocked: dict[int, tuple[int, float]] = {}
        """For each lane that is behind, by number: where it stands, and since when."""
        try:
            self._resume()
        except BaseException:
            self.close()
            raise

    def _resume(self) -> None:
        connections.introduce(self._consumer, {lane.topic for lane in self.lanes}, self._settings.timeout_s)
        places = [TopicPartition(lane.topic, lane.partition) for lane in self.lanes]
        for place in self._consumer.committed(places, self._settings.timeout_s) if places else ():
            lane = self._by_place[place.topic, place.partition]
            # An offset that was committed for an earlier topic of this name means nothing.
            if place.offset > 0 and place.metadata in (None, "", lane.topic_id):
                lane.read_to = place.offset
        self._consumer.assign([_place(lane, lane.read_to or OFFSET_BEGINNING) for lane in self.lanes])

    @property
    def lag(self) -> int:
        return sum(max(0, lane.end - lane.released_to) for lane in self.lanes)

    def next_batch(self, timeout_s: float) -> list[Item]:
        """The messages whose turn has come, in order. Raises `TopicsChanged` rather than mislabel one."""
        more_is_due = self._released and any(lane.held for lane in self.lanes)
        messages = connections.take(self._consumer, TAKE_MESSAGES, 0 if more_is_due else timeout_s)
        look_s = _WAITING_LOOK_S if any(lane.held for lane in self.lanes) else _IDLE_LOOK_S
        if self._hold(messages) or time.monotonic() - self._looked_at > look_s:
            self._look()
        horizon_ms = min((lane.time_ms for lane in self.lanes if lane.read_to < lane.end), default=2**63)
        batch: list[Item] = []
        for lane in self.lanes:
            batch += lane.held[: bisect_right(lane.held, (horizon_ms, len(self.lanes)))]
        batch.sort()
        if sum(lane.held_bytes for lane in self.lanes) > RELEASE_BYTES:
            sizes = accumulate(len(item[3] or b"") for item in batch)
            del batch[next((count for count, size in enumerate(sizes, 1) if size > RELEASE_BYTES), len(batch)) :]
        for number, count in Counter(map(itemgetter(1), batch)).items():
            lane = self.lanes[number]
            lane.held_bytes -= lane.held_bytes * count // len(lane.held)
            del lane.held[:count]
        for lane in self.lanes:
            self._throttle(lane)
        self._released = bool(batch)
        return batch

    def _hold(self, messages: list[Message]) -> bool:
        """Returns whether any was an event."""
        lanes, now_ms, any_event = self._by_place, int(time.time() * 1000), False
        for message in messages:
            if message.error() is not None:
                self._on_error(message)
                continue
            lane, value = lanes[message.topic(), message.partition()], message.value()
            if headers := message.headers():
                value = framing.with_header_id(value, headers)
            offset: int = message.offset()  # type: ignore[assignment]
            time_ms = message.timestamp()[1]
            if time_ms > lane.time_ms:
                lane.time_ms = time_ms if time_ms < now_ms else max(now_ms, lane.time_ms)
            if offset < lane.read_to:
                self._rewound(lane)
            lane.held.append((lane.time_ms, lane.number, offset, value))
            lane.held_bytes += len(message)
            lane.read_to = offset + 1
            any_event = True
        return any_event

    def _rewound(self, lane: Lane) -> None:
        self._look()
        raise AveError(
            f"{lane.topic}[{lane.partition}] went back from offset {lane.read_to}, so Kafka has lost inputs that it had"
            " acknowledged, and new ones would be taken for repeats. Delete the topic and create it again"
        )

    def _on_error(self, message: Message) -> None:
        error = message.error()
        assert error is not None
        if error.code() == KafkaError._PARTITION_EOF:
            # Transaction markers, and messages that retention took, have offsets too.
            lane = self._by_place[message.topic(), message.partition()]
            lane.read_to = max(lane.read_to, message.offset() or 0)
        elif error.code() == KafkaError.TOPIC_AUTHORIZATION_FAILED:
            raise AveError(f"this Kafka user may not read {message.topic()}")
        elif error.fatal():
            raise connections.Unavailable(error.str())
        else:
            log.debug("reading the inputs: %s", error.str())

    def _look(self) -> None:
        """Asked after a read, the topic ids prove where it came from and the ends cover all that is older."""
        timeout_s = self._settings.timeout_s
        ends = connections.ask_ends(self._admin, map(_place, self.lanes), timeout_s, committed=False)
        if topics.find(self._admin, self._settings, self._members.roster.channels) != self._found:
            raise TopicsChanged
        for place, answer in ends.items():
            self._by_place[place.topic, place.partition].end = answer.result().offset
        self._looked_at = time.monotonic()
        self._heed_transactions()

    def _heed_transactions(self) -> None:
        """Looks into the lanes that have not moved since the last look, which an open transaction may be blocking.

        The first message that one hides is its own, and is not published until it commits: it keeps nobody waiting.
        Any further message may be someone else's.
        """
        before, self._blocked = self._blocked, {}
        stuck = []
        for lane in self.lanes:
            if lane.read_to < lane.end and not lane.paused:
                offset, since = before.get(lane.number, (-1, 0.0))
                self._blocked[lane.number] = (lane.read_to, since if offset == lane.read_to else self._looked_at)
                if offset == lane.read_to:
                    stuck.append(_place(lane))
        for place, answer in connections.ask_ends(self._admin, stuck, self._settings.timeout_s).items():
            lane = self._by_place[place.topic, place.partition]
            if answer.result().offset != lane.read_to:
                continue
            if lane.end == lane.read_to + 1:
                lane.end = lane.read_to
            elif self._looked_at - self._blocked[lane.number][1] > self._settings.timeout_s:
                self._blocked[lane.number] = (lane.read_to, self._looked_at)
                where = f"{lane.topic}[{lane.partition}] at offset {lane.read_to}"
                log.warning("a producer has left a transaction open on %s; later inputs wait until it ends", where)

    def _throttle(self, lane: Lane) -> None:
        load = max(len(lane.held) / HELD_MESSAGES, lane.held_bytes / HELD_BYTES)
        if load >= 1 and not lane.paused:
            self._consumer.pause([_place(lane)])
            lane.paused = True
        elif load < 0.5 and lane.paused:
            self._consumer.resume([_place(lane)])
            lane.paused = False

    def commit(self, wait: bool = False) -> None:
        """Call it only when everything released is in the journal."""
        places = [
            TopicPartition(lane.topic, lane.partition, lane.released_to, lane.topic_id)
            for lane in self.lanes
            if lane.released_to
        ]
        if places:
            self._consumer.commit(offsets=places, asynchronous=not wait)  # type: ignore[call-overload]

    def close(self) -> None:
        self._consumer.close()


def _place(lane: Lane, offset: int = OFFSET_BEGINNING) -> TopicPartition:
    return TopicPartition(lane.topic, lane.partition, offset)
