"""The one task that writes. Requests that arrive during a write share the next one.

A large request may be slow to decide, as a hard cohort is, and so may any request to a pool with much open work.
Such a one is written on a thread aside, while other pools go on.
"""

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
from streams.journal.frames import HEAVY_BYTES

log = logging.getLogger(__name__)

WAITING_EVENTS = 200_000
WAITING_BYTES = 256 * 1024 * 1024
_GROUP_EVENTS = 5_000
_HEAVY_THREADS = 8
_TICK_S = 0.25
_RETRY_S = 5.0


class _Request(NamedTuple):
    events: Sequence[Event]
    size_bytes: int
    pools: frozenset[str]
    heavy: bool
    answer: asyncio.Future[list[Applied] | None]

    def may_join(self, other: "_Request") -> bool:
        """A heavy request shares a write only with those that would wait for its pools anyway."""
        return self.pools == other.pools if other.heavy else not self.heavy


class Writer:
    def __init__(self, backend: Backend, written: Callable[[], None]) -> None:
        self._backend, self._written = backend, written
        self._queue: deque[_Request] = deque()
        self._aside: dict[asyncio.Task[None], frozenset[str]] = {}
        """The heavy writes under way, and their pools."""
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
        pools = frozenset([event.pool for event in events])
        heavy = size_bytes > HEAVY_BYTES or any(map(self._backend.is_large, pools))
        self._queue.append(_Request(events, size_bytes, pools, heavy, answer))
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
        # Its own threads, so that slow queries cannot hold a write back.
        with closing(Threads(1, "http-writer")) as thread, closing(Threads(_HEAVY_THREADS, "http-heavy")) as spare:
            call_later = asyncio.get_running_loop().call_later
            alarm = call_later(_TICK_S, self._ring)
            while self._queue or self._aside or not self._stopping:
                if group := self._next_group():
                    if group[0].heavy:
                        self._set_aside(group, spare)
                    else:
                        await self._write_group(group, thread)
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

    def _next_group(self) -> list[_Request]:
        """Requests that can share a write now. None overtakes an earlier one to any of its pools."""
        held_up = set().union(*self._aside.values())
        group: list[_Request] = []
        passed_over: list[_Request] = []
        count = 0
        while self._queue and count < _GROUP_EVENTS:
            request = self._queue.popleft()
            if held_up.isdisjoint(request.pools) and (not group or request.may_join(group[0])):
                group.append(request)
                count += len(request.events)
            else:
                held_up |= request.pools
                passed_over.append(request)
        self._queue.extendleft(reversed(passed_over))
        return group

    def _set_aside(self, group: list[_Request], threads: Threads) -> None:
        def finished(task: "asyncio.Task[None]") -> None:
            del self._aside[task]
            self._arrived.set()

        task = asyncio.create_task(self._write_group(group, threads))
        self._aside[task] = group[0].pools
        task.add_done_callback(finished)

    async def _write_group(self, group: list[_Request], thread: Threads) -> None:
        requests = [request.events for request in group]
        try:
            if not group[0].heavy and sum([request.size_bytes for request in group]) < self._backend.inline_bytes:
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
