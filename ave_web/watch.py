"""Tells followers when a pool's journal has grown. All the followers of a pool share one look at it."""

import asyncio
from contextlib import suppress

from ave_core.errors import AveError
from ave_web.threads import Threads
from streams.journal import JournalReader

_POLL_S = 0.1
"""Writes by this server are seen at once. Those of other workers are seen by polling."""


class Watch:
    def __init__(self, reader: JournalReader, threads: Threads) -> None:
        self._reader, self._threads = reader, threads
        self._waiters: dict[str, dict[asyncio.Future[None], int]] = {}
        self._poked = asyncio.Event()
        self.stopping = False

    def poke(self) -> None:
        if self._waiters:
            self._poked.set()

    def stop(self) -> None:
        self.stopping = True
        self._poked.set()
        for waiters in self._waiters.values():
            _wake(waiters, None)

    async def until_past(self, pool: str, offset: int, timeout_s: float) -> None:
        """Returns when the pool has an input at `offset`, the time is up, or the server stops."""
        if self.stopping:
            return
        grown: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._poked.set()  # The journal may have grown since the caller looked.
        waiters = self._waiters.setdefault(pool, {})
        waiters[grown] = offset
        try:
            await asyncio.wait([grown], timeout=timeout_s)
        finally:
            del waiters[grown]
            if not waiters:
                del self._waiters[pool]

    async def run(self) -> None:
        while not self.stopping:
            with suppress(TimeoutError):
                async with asyncio.timeout(_POLL_S if self._waiters else None):
                    await self._poked.wait()
            self._poked.clear()
            if self._waiters and not self.stopping:
                for pool, end in (await self._threads.run(self._ends, list(self._waiters))).items():
                    _wake(self._waiters.get(pool, {}), end)

    def _ends(self, pools: list[str]) -> dict[str, int]:
        """It leaves out a pool that cannot be read, whose followers meet the error when their time is up."""
        ends = {}
        for pool in pools:
            with suppress(AveError):
                ends[pool] = self._reader.end(pool)
        return ends


def _wake(waiters: dict[asyncio.Future[None], int], end: int | None) -> None:
    for grown, offset in waiters.items():
        if (end is None or end > offset) and not grown.done():
            grown.set_result(None)
