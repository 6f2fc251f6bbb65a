"""Gives every input its place: reads the input topics and writes each pool's inputs, in frames, to the journal.

One worker is elected to do this, but safety does not rest on that. Every sequencer starts at offsets before
which everything is in the journal and writes on without a gap, and the fold drops a position that it has seen. So
a restart, or a frozen sequencer that wakes beside its successor, only adds frames that change nothing.
"""

import logging
import math
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition

from ave_core.errors import AveError
from ave_core.exact import clip
from streams.codecs import Decoder
from streams.journal import Frame
from streams.journal.frames import FRAME_INPUTS
from streams.kafka import connections, topics
from streams.kafka.connections import Unavailable
from streams.kafka.framer import Framer
from streams.kafka.inputs import Inputs, TopicsChanged
from streams.kafka.log import PARTITIONS_HEADER, Log
from streams.kafka.reader import KafkaReader

log = logging.getLogger(__name__)

COMMIT_S = 0.5
PACE_S = 0.01
"""The least time between reads. A frame costs far more than an input does, so a trickle is gathered."""
MOST_PACE_S = 0.15
BUSY_SHARE = 0.85
"""A trickle over many pools makes many frames. It is gathered for longer, up to the most, until the worker takes only
this share of a core."""
SESSION_S = 6
FINISH_S = 8
"""How long a sequencer that is told to stop waits for its last frames."""
UNCOMMITTED_BYTES = 1024 * 1024


class JournalWriter:
    """One term's producer. Any failed delivery is fatal to it, so that no frame is ever written past a lost one."""

    def __init__(self, source: Log, wanted: Callable[[], bool] = lambda: True) -> None:
        """It waits for a slow broker for as long as it is `wanted`."""
        self._wanted = wanted
        self._topic, self._partitions = source.settings.topic(topics.JOURNAL), source.partitions
        self._headers = [(PARTITIONS_HEADER, b"%d" % self._partitions)]
        self._failure: KafkaError | None = None
        self._started: set[int] = set()
        options = {"enable.gapless.guarantee": True, "message.timeout.ms": 0, "linger.ms": 0}
        options |= {"delivery.report.only.error": True}
        self._producer = connections.producer(source.settings, options | {"on_delivery": self._failed})
        connections.introduce(self._producer, [self._topic], source.settings.timeout_s)

    def _failed(self, error: KafkaError, _: Message) -> None:
        self._failure = self._failure or error

    def write(self, frame: Frame) -> None:
        partition = topics.partition_of(frame.pool, self._partitions)
        key = frame.pool.encode()
        connections.send(self._producer, self._topic, frame.encode(), key, partition=partition, headers=self._headers)
        if partition not in self._started:
            # A broker that has not yet seen this producer would accept its second batch ahead of its first.
            self.flush()
            self._started.add(partition)

    def flush(self) -> None:
        connections.drain(self._producer, f"the frames in {self._topic}", self._wanted)
        if self._failure:
            raise KafkaException(self._failure)

    def close(self) -> None:
        with suppress(KafkaException):
            self._producer.purge(blocking=False)


class Pace:
    """The time from one read to the next: the least that keeps this process within `BUSY_SHARE`."""

    def __init__(self) -> None:
        self._cpu_s, self._usual_s = time.process_time(), 0.0

    def next_s(self) -> float:
        before_s, self._cpu_s = self._cpu_s, time.process_time()
        self._usual_s += (min(self._cpu_s - before_s, MOST_PACE_S) - self._usual_s) / 4
        return clip(self._usual_s / BUSY_SHARE, PACE_S, MOST_PACE_S)


class Sequencer:
    """`run` blocks until `stop`; it works only while this worker holds the election."""

    def __init__(self, source: Log, live: bool, message_bytes: int) -> None:
        self.leading = False
        self.lag = 0
        """Input messages that are not yet in the journal."""
        self._source, self._settings = source, source.settings
        decoder = Decoder(self._settings.registry_config(), self._settings.schema_dirs)
        self._reader = KafkaReader(source)
        self._framer = Framer(decoder, live, message_bytes, self._wait_for_registry, self._reader.empty_pools)
        self._stopping = threading.Event()
        self._stopped_at = math.inf

    def stop(self) -> None:
        self._stopped_at = time.monotonic()
        self._stopping.set()

    def run(self) -> None:
        timing = {"session.timeout.ms": SESSION_S * 1000, "heartbeat.interval.ms": 500}
        with closing(connections.consumer(self._settings, self._settings.topic("election"), timing)) as self._election:
            self._election.subscribe([self._settings.topic(topics.JOURNAL)], on_assign=self._on_election)
            while not self._stopping.is_set():
                try:
                    with connections.explained("the sequencer cannot go on"):
                        if self._in_office(0.2):
                            self._lead()
                except TopicsChanged:
                    log.warning("the input topics have changed; reading them afresh")
                except Unavailable as error:
                    log.warning("%s; trying again", error)
                    self._stopping.wait(0.5)

    def _on_election(self, election: Consumer, places: list[TopicPartition]) -> None:
        """The group shares out the journal's partitions without reading them. Whoever gets the first one leads."""
        self.leading = any(place.partition == 0 for place in places)
        election.assign([])

    def _in_office(self, timeout_s: float = 0) -> bool:
        message = self._election.poll(timeout_s)
        if message is not None and (error := message.error()) and error.code() == KafkaError.GROUP_AUTHORIZATION_FAILED:
            raise AveError(f"this Kafka user may not join the group {self._settings.topic('election')}")
        return self.leading and not self._stopping.is_set()

    def _may_finish(self) -> bool:
        """Whether to go on waiting for a write. One that is abandoned is repeated by the next sequencer."""
        self._in_office()
        return self.leading and time.monotonic() < self._stopped_at + FINISH_S

    def _lead(self) -> None:
        self._framer.know(self._reader.pools())
        with (
            closing(Inputs(self._settings, self._source.members)) as inputs,
            closing(JournalWriter(self._source, self._may_finish)) as writer,
        ):
            log.info("this worker is the sequencer")
            committed_at, uncommitted_bytes, pace = time.monotonic(), 0, Pace()
            while self._in_office():
                began = time.monotonic()
                batch = inputs.next_batch(0.1)
                frames = list(self._framer.frames(batch, inputs.lanes, self._source.members.roster))
                for frame in frames:
                    writer.write(frame)
                    uncommitted_bytes += len(frame.encode())
                self.lag = inputs.lag
                # Kafka forgets offsets that are not committed for a week.
                overdue = began - committed_at > (COMMIT_S if uncommitted_bytes else 60)
                if overdue or uncommitted_bytes > UNCOMMITTED_BYTES:
                    self._commit(writer, inputs)
                    committed_at, uncommitted_bytes = began, 0
                pace_s = pace.next_s()
                if self.lag < FRAME_INPUTS:
                    time.sleep(max(0.0, began + pace_s - time.monotonic()))
            self._commit(writer, inputs)
        self.lag = 0

    def _commit(self, writer: JournalWriter, inputs: Inputs) -> None:
        writer.flush()
        inputs.commit()

    def _wait_for_registry(self, error: Exception) -> None:
        if not self._in_office(1.0):
            raise Unavailable(str(error))
        log.warning("%s; inputs wait until it answers", error)
