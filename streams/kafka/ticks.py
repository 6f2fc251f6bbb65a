"""Moves the clock of a quiet pool.

A tick is published to the control topic like any other input. It thus queues behind every result that was
published before it, and a pool with no timer running adds nothing to its journal.
"""

import time
from contextlib import suppress

from confluent_kafka import KafkaException

from ave_core.events.base import RESERVED_POOL
from streams.journal import tick
from streams.kafka import connections, topics
from streams.kafka.shard import Shard
from streams.settings import Settings

QUIET_S = 0.2
ANSWERED_S = 0.5
UNANSWERED_S = 5.0


class Ticks:
    def __init__(self, settings: Settings) -> None:
        self._topic = settings.topic(topics.CONTROL)
        self._producer = connections.producer(settings, {"linger.ms": 0, "message.timeout.ms": 5000})
        self._asked_at: dict[str, float] = {}

    def request_due(self, shard: Shard) -> None:
        if shard.partition is None or shard.lag:
            return
        now_s, moment = time.time(), time.monotonic()
        for pool, fold in shard.partition.folds.items():
            folded_at, asked_at = shard.folded_at.get(pool, 0.0), self._asked_at.get(pool, -UNANSWERED_S)
            if moment - folded_at < QUIET_S or moment - asked_at < (
                ANSWERED_S if folded_at > asked_at else UNANSWERED_S
            ):
                continue
            if pool != RESERVED_POOL and (timer_s := fold.next_timer_s) is not None and timer_s <= now_s:
                self._asked_at[pool] = moment
                # One that is lost is asked for again.
                with suppress(BufferError, KafkaException):
                    self._producer.produce(self._topic, tick(pool), pool)
        self._producer.poll(0)
