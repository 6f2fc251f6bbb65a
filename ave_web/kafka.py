"""The backend inside a Kafka worker. It posts to the input topics and reads the journal, as any client would."""

import asyncio
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache

from ave_core import Pool
from ave_core.errors import AveError
from ave_web.backend import Event, Report, Result, Status
from ave_web.threads import Threads
from ave_web.views.follower import Follower
from streams.client import Client
from streams.codecs import Decoder
from streams.kafka.reader import KafkaReader
from streams.kafka.topics import CONTROL
from streams.kafka.worker import Worker

_LISTING_S = 2.0
_POOLS_FOLLOWED = 8


class KafkaBackend:
    name = "kafka"
    inline_bytes = 0

    def __init__(self, worker: Worker) -> None:
        self._worker = worker
        self._client: Client | None = None
        self._writing = threading.Lock()
        self.reader = KafkaReader(worker.log)
        self.decoder = Decoder(worker.settings.registry_config(), worker.settings.schema_dirs)
        self._follower = lru_cache(_POOLS_FOLLOWED)(lambda pool: Follower(self.reader, pool))
        self._listing: asyncio.Future[None] | None = None
        self._pools: list[str] = []
        self._reports: dict[str, Report] = {}

    def write(self, requests: Sequence[Sequence[Event]]) -> list[None]:
        # One write at a time, since a flush reports every failure to whoever calls it first.
        with self._writing:
            client = self._client = self._client or Client(self._worker.settings)
            for events in requests:
                # Kafka orders one topic only, and the control topic takes every type.
                in_order = any(event.topic == CONTROL for event in events)
                for event in events:
                    client.send(CONTROL if in_order and not event.confined else event.topic, event.text, event.pool)
            client.flush()
        return [None] * len(requests)

    def tick(self) -> bool:
        return False

    def look(self, pool: str, read: Callable[[Pool], Result]) -> Result | None:
        """A worker's own fold may be ahead of what is committed, so the journal answers."""
        return self._follower(pool).look(read)

    def is_large(self, pool: str) -> bool:
        return False

    def folds(self, pool: str) -> bool:
        return self._worker.status().ready and self._worker.fold(pool) is not None

    async def own_reports(self, threads: Threads) -> list[Report]:
        # The lag matters most while Kafka is away, so a scrape makes do with the pools that are already known.
        if self._listing is None or self._listing.done():
            self._listing = threads.run(self._list_pools)
        await asyncio.wait([self._listing], timeout=_LISTING_S)
        reports = {}
        for name in self._pools:
            if (fold := self._worker.fold(name)) and fold.pool:
                known = self._reports.get(name)
                reports[name] = known if known and known["offset"] == fold.offset else fold.pool.report()
                await asyncio.sleep(0)
        self._reports = reports
        return list(reports.values())

    def _list_pools(self) -> None:
        with suppress(AveError):
            self._pools = self.reader.pools()

    def status(self) -> Status:
        now = self._worker.status()
        return Status(now.healthy, now.ready, now.input_lag, now.journal_lag, now.sequencer)
