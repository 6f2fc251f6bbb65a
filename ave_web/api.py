"""The routes' handlers. Whatever reads the journal runs in a thread, off the event loop."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress
from functools import lru_cache, partial
from typing import Any, TypeVar

import msgspec
from aiohttp import web

from ave_core import ENGINE_VERSION, Pool
from ave_core.errors import AveError
from ave_core.events.catalog import OUTPUTS
from ave_web import intake, metrics, queries
from ave_web.access import Access
from ave_web.backend import Backend, Explain, State
from ave_web.desk import Desk
from ave_web.problems import Problem, json_response
from ave_web.threads import Threads
from ave_web.views import decisions, scanning
from ave_web.watch import Watch
from ave_web.writer import Writer
from streams.identity import Caller
from streams.identity.reading import view

EVENT_STREAM = "text/event-stream"

_HEARTBEAT_S = 15.0
_POOLS_KEPT = 32
_READERS = 8
_REFOLDS = 2
"""Explanations and past states take the interpreter from the fold, so only so many run at once."""

Result = TypeVar("Result")


class Api:
    def __init__(self, backend: Backend, access: Access, explain: Explain, state: State) -> None:
        self._backend, self._reader, self._access = backend, backend.reader, access
        self._explain, self._state = explain, state
        self.threads = Threads(_READERS, "http-reader")
        self.watch = Watch(backend.reader, self.threads)
        self.writer = Writer(backend, self.watch.poke)
        self._intake = intake.Intake(backend, self.threads)
        self.meter = metrics.Metrics()
        self.github_status: Callable[[], dict[str, Any]] | None = None
        self._refolds = asyncio.Semaphore(_REFOLDS)
        self.desk = desk = Desk(backend, self.threads, self._refold, self._github_now)
        self.inbox, self.report, self.series, self.attention = desk.inbox, desk.report, desk.series, desk.attention
        self._latest = lru_cache(_POOLS_KEPT // 4)(self._report_now)

    async def post_events(self, request: web.Request, caller: Caller, _: queries.Nothing) -> web.Response:
        try:
            events = await self._intake.events(request, caller)
        except Problem as problem:
            self.desk.refusals.note(problem, caller, request.remote)
            self.meter.refused.inc()
            raise
        self._access.caller_of(request)  # A slow upload must not outlast a revocation.
        applied = await self.writer.write(events)
        if applied is None:
            self._intake.taken(events)
        self.meter.events.inc(len(events))
        status, answer = intake.receipt(events, applied, caller)
        return json_response(answer, status)

    async def outputs(self, request: web.Request, caller: Caller, query: queries.OutputsQuery) -> web.StreamResponse:
        types = caller.output_types if query.type is None else frozenset(query.type.split(","))
        if hidden := sorted(types - caller.output_types):
            raise Problem(403, "type", f"{caller.described} may not read the {OUTPUTS[hidden[0]].topic} topic")
        start = await self.threads.run(self._reader.end, query.pool) if query.start == "end" else query.start
        page_from = partial(self._page, request, caller, query, types)
        if EVENT_STREAM in request.headers.get("Accept", ""):
            return await self._stream(request, query.pool, page_from, _resumed(request, start))
        deadline = time.monotonic() + query.wait_s
        page = await page_from(start)
        while not page.outputs and not self.watch.stopping and (left_s := deadline - time.monotonic()) > 0:
            if not page.more:
                await self.watch.until_past(query.pool, page.next, left_s)
            page = await page_from(page.next)
        outputs = [msgspec.Raw(text) for _, text in page.outputs]
        return json_response({"outputs": outputs, "next": page.next, "more": page.more})

    async def _page(
        self, request: web.Request, caller: Caller, query: queries.OutputsQuery, types: Collection[str], start: int
    ) -> scanning.Page:
        shown = partial(view, caller) if caller.is_bound else None
        page = await self.threads.run(scanning.page, self._reader, query.pool, start, types, query.limit, shown)
        self._access.caller_of(request)  # A revocation also ends a stream or a wait that is under way.
        return page

    async def _stream(
        self, request: web.Request, pool: str, page_from: Callable[[int], Awaitable[scanning.Page]], start: int
    ) -> web.StreamResponse:
        page = await page_from(start)
        response = web.StreamResponse(headers={"Content-Type": EVENT_STREAM, "X-Accel-Buffering": "no"})
        await response.prepare(request)
        # After an error the stream just ends. The client comes back, and is then told the cause.
        with suppress(ConnectionError, AveError, Problem):
            while not self.watch.stopping:
                await response.write(_as_events(page))
                if not page.more:
                    await self.watch.until_past(pool, page.next, _HEARTBEAT_S)
                page = await page_from(page.next)
        return response

    async def pools(self, _: web.Request, caller: Caller, __: queries.Nothing) -> web.Response:
        names = list(filter(caller.may_use, await self.threads.run(self._reader.pools)))
        status = self._backend.status()
        lag = {"input": status.input_lag + self.writer.waiting, "journal": sum(status.journal_lag.values())}
        about = {"runtime": self._backend.name, "engine": ENGINE_VERSION, "healthy": status.healthy}
        rights = {"sees_evidence": caller.sees_evidence, "may_answer": caller.may_post("HumanDecision")}
        who = {"role": caller.role.name, "name": caller.name, **rights}
        return json_response({"pools": names, **about, "ready": status.ready, "lag": lag, **who})

    async def state(self, _: web.Request, __: Caller, query: queries.StateQuery) -> web.Response:
        end = await self._end(query.pool)
        if query.offset is None:
            return json_response(await self._refold(self._latest, query.pool, end))
        if query.offset > end:
            raise Problem(400, "offset", f"should be from 0 to {end}")
        return json_response(await self._refold(self._state, self._reader, query.pool, query.offset))

    def _report_now(self, pool: str, end: int) -> msgspec.Raw:
        report = self._backend.look(pool, Pool.report) or self._state(self._reader, pool, end)
        return msgspec.Raw(msgspec.json.encode({"notes": []} | report))

    async def explain(self, _: web.Request, __: Caller, query: queries.ExplainQuery) -> web.Response:
        if query.pool is not None:
            await self._end(query.pool)
        try:
            return json_response(await self._refold(self._explain, self._reader, query.id, query.pool))
        except AveError as error:
            if type(error) is not AveError:
                raise  # The journal is damaged or out of reach, which is not the request's fault.
            status, field = (400, "pool") if " is in several pools; " in str(error) else (404, "id")
            raise Problem(status, field, str(error)) from None

    async def decisions(self, _: web.Request, __: Caller, query: queries.DecisionsQuery) -> web.Response:
        end = await self._end(query.pool)
        stop = end if query.before is None else min(query.before, end)
        given = (query.pool, query.kind, query.q, query.start, stop, query.limit)
        return json_response(await self.threads.run(decisions.search, self._reader, *given))

    async def metrics(self, _: web.Request, caller: Caller, __: queries.Nothing) -> web.Response:
        reports = [each for each in await self._backend.own_reports(self.threads) if caller.may_use(each["pool"])]
        timed = await self.threads.run(lambda: list(map(self.desk.completed, reports)))
        body = await self.threads.run(self.meter.render, self._backend.status(), self.writer.waiting, timed)
        return web.Response(body=body, headers={"Content-Type": metrics.CONTENT_TYPE})

    async def github(self, _: web.Request, caller: Caller, __: queries.Nothing) -> web.Response:
        status = self._github_now()
        return json_response(status if status and caller.may_use(status["pool"]) else {"configured": False})

    def _github_now(self) -> dict[str, Any] | None:
        return self.github_status() if self.github_status else None

    async def health(self, *_: Any) -> web.Response:
        healthy = self._backend.status().healthy
        return json_response({"healthy": healthy}, 200 if healthy else 503)

    async def readiness(self, *_: Any) -> web.Response:
        ready = self._backend.status().ready and not self.watch.stopping
        return json_response({"ready": ready}, 200 if ready else 503)

    async def _end(self, pool: str) -> int:
        if end := await self.threads.run(self._reader.end, pool):
            return end
        raise Problem(404, "pool", f"the journal has no pool {pool!r}")

    async def _refold(self, work: Callable[..., Result], *given: Any) -> Result:
        async with self._refolds:
            return await self.threads.run(work, *given)


def _resumed(request: web.Request, start: int) -> int:
    if (last := request.headers.get("Last-Event-ID")) is None:
        return start
    if not (last.isascii() and last.isdecimal() and len(last) < 19):
        raise Problem(400, "Last-Event-ID", "should be an id that this stream sent")
    return int(last)


def _as_events(page: scanning.Page) -> bytes:
    """An id is the offset to resume from, so it moves past an input only with that input's last output."""
    parts = []
    for index, (offset, text) in enumerate(page.outputs, 1):
        last = index == len(page.outputs) or page.outputs[index][0] > offset
        parts.append(b"id: %d\ndata: %b\n\n" % (offset + last, text))
    return b"".join(parts) or b"id: %d\n\n" % page.next
