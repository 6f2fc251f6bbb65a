"""The backend over a data directory."""

import itertools
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

from ave_core import Pool
from ave_web.backend import Applied, Event, Report, Status
from ave_web.threads import Threads
from streams.codecs import Decoder
from streams.embedded import Runtime

T = TypeVar("T")

RESEND_S = 5.0
"""After a start, senders get this long to deliver what they held before a timeout that is overdue fires."""


class EmbeddedBackend:
    name = "embedded"
    inline_bytes = 4 * 1024  # rocksdict holds the interpreter while it syncs, so a thread would free nothing

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self.reader = runtime.reader
        self.decoder = Decoder()
        self._writable = True
        self._reports: dict[str, Report] = {}
        self._resend_until = time.monotonic() + RESEND_S
        self._aside = ThreadPoolExecutor(1, "large-tick")
        self._large_tick: Future[bool] | None = None

    def write(self, requests: Sequence[Sequence[Event]]) -> list[list[Applied]]:
        """One commit, and so one fsync, serves all the requests, unless confined documents divide it."""
        applied: list[Applied] = []
        with self._watched():
            for channel, run in itertools.groupby(itertools.chain(*requests), lambda e: e.confined and e.topic):
                inputs = [(event.source, event.text) for event in run]
                commit = self._runtime.submit(inputs, channel or None, queued=time.monotonic() < self._resend_until)
                applied += itertools.starmap(Applied, commit.by_input())
            # Whoever misses the answer can read the outputs from the journal.
            self._runtime.delivered()
        rest = iter(applied)
        return [list(itertools.islice(rest, len(request))) for request in requests]

    def is_large(self, pool: str) -> bool:
        return self._runtime.is_large(pool)

    def tick(self) -> bool:
        """Large pools are ticked on a thread aside, and a later call tells of that."""
        wrote = False
        if self._large_tick is not None and self._large_tick.done():
            finished, self._large_tick = self._large_tick, None
            wrote = finished.result()
        if self._runtime.seconds_to_tick() != 0.0:
            self._resend_until = 0.0
        elif time.monotonic() >= self._resend_until:
            wrote |= self._tick(lambda pool: not self.is_large(pool))
            self._large_tick = self._large_tick or self._aside.submit(self._tick, self.is_large)
        return wrote

    def _tick(self, only: Callable[[str], bool]) -> bool:
        with self._watched():
            commit = self._runtime.tick(only=only)
            self._runtime.delivered()
        return bool(commit)

    @contextmanager
    def _watched(self) -> Iterator[None]:
        try:
            yield
        except Exception:
            self._writable = False
            raise
        self._writable = True

    def folds(self, pool: str) -> bool:
        return True

    def look(self, pool: str, read: Callable[[Pool], T]) -> T:
        return self._runtime.look(pool, read)

    async def own_reports(self, threads: Threads) -> list[Report]:
        return await threads.run(self._all_reports)

    def _all_reports(self) -> list[Report]:
        for pool in self.reader.pools():
            if pool not in self._reports or self._reports[pool]["offset"] != self.reader.end(pool):
                self._reports[pool] = self._runtime.report(pool)
        return list(self._reports.values())

    def status(self) -> Status:
        # Readiness stays on: only another write can show that the disk is usable again.
        return Status(healthy=self._writable)
