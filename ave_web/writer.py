"""The one task that writes. Requests that arrive during a write share the next one."""

import asyncio
import logging
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import closing
from typing import NamedTuple

from ave_core.errors import AveError
from ave_web.backend import Applied, Backend, Event
from ave_web.problems import Problem
from ave_web.threads import Threads

log = logging.getLogger(__name__)

WAITING_EVENTS = 200_000
WAITING_BYTES = 256 * 1024 * 1024
_GROUP_EVENTS = 5_000
_TICK_S = 0.25
_RETRY_S = 5.0


class _Request(NamedTuple):
    events: Sequence[Event]
    size_bytes: int
    answer: asyncio.Future[list[Applied] | None]


class Writer:
    def __init__(self, backend: Backend, written: Callable[[], None]) -> None:
        self._backend, self._written = backend, written
        self._queue: deque[_Request] = deque()
        self._arrived = asyncio.Event()
        self._stopping = False
        self._tick_due = self._tick_failed = False
        self._waiting_bytes = 0
        self.waiting = 0
        """Events that have been checked and are not yet durable."""

    async def write(self, events: Sequence[Event]) -> list[Applied] | None:
        """Returns once the events are durable."""
        size_bytes = sum([len(event.text) for event in events])
        if self._stopping:
            raise Problem(503, None, "the server is stopping; nothing was taken")
        if self.waiting + len(events) > WAITING_EVENTS or self._waiting_bytes + size_bytes > WAITING_BYTES:
            raise Problem(503, None, "too many events are waiting to be written; nothing was taken, so send them again")
        answer = asyncio.get_running_loop().create_future()
        self._queue.append(_Request(events, size_bytes, answer))
        self._arrived.set()
        self.waiting += len(events)
        self._waiting_bytes += size_bytes
        try:
            return await answer
        finally:
            self.waiting -= len(events)
            self._waiting_bytes -= size_bytes

    def stop(self) -> None:
        """`run` returns once what is queued has been written."""
        self._stopping = True
        self._arrived.set()

    async def run(self) -> None:
        # Its own thread, so that slow queries cannot hold a write back.
        with closing(Threads(1, "http-writer")) as thread:
            call_later = asyncio.get_running_loop().call_later
            alarm = call_later(_TICK_S, self._ring)
            while self._queue or not self._stopping:
                if self._queue:
                    await self._write_group(thread)
                elif not self._tick_due:
                    self._arrived.clear()
                    await self._arrived.wait()
                if self._tick_due:
                    self._tick_due = False
                    if await thread.run(self._tick):
                        self._written()
                    alarm = call_later(_RETRY_S if self._tick_failed else _TICK_S, self._ring)
            alarm.cancel()

    def _ring(self) -> None:
        self._tick_due = True
        self._arrived.set()

    async def _write_group(self, thread: Threads) -> None:
        group, count = [], 0
        while self._queue and count < _GROUP_EVENTS:
            group.append(self._queue.popleft())
            count += len(group[-1].events)
        requests = [request.events for request in group]
        try:
            if sum([request.size_bytes for request in group]) < self._backend.inline_bytes:
                results = self._backend.write(requests)
            else:
                results = await thread.run(self._backend.write, requests)
        except Exception as error:
            for request in group:
                if not request.answer.done():
                    request.answer.set_exception(error)
            return
        for request, result in zip(group, results, strict=True):
            if not request.answer.done():
                request.answer.set_result(result)
        self._written()

    def _tick(self) -> bool:
        try:
            wrote = self._backend.tick()
        except Exception as error:
            if not self._tick_failed:
                log.error("cannot move the clock: %s", error, exc_info=not isinstance(error, AveError))
            self._tick_failed = True
            return False
        self._tick_failed = False
        return wrote
