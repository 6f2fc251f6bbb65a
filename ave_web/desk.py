"""The routes for people: the inbox, the bill, the charts, and what needs attention."""

import time
from collections.abc import Awaitable, Callable
from functools import lru_cache, partial
from typing import Any, TypeVar

from aiohttp import web

from ave_adapters.plain_text import plural
from ave_core import Pool
from ave_core.errors import AveError
from ave_web import queries
from ave_web.backend import Backend, Report
from ave_web.problems import Problem, json_response
from ave_web.refusals import Refusals
from ave_web.threads import Threads
from ave_web.views.concerns import RECENT_S, Concern, concerns, of_github
from ave_web.views.running import signs_in
from ave_web.views.series import Series, Stretch
from replay import inbox
from replay.report import as_html
from replay.report.bill import Period, Statement, bill, statement_when
from replay.report.periods import present
from replay.state import pool_at
from streams.identity import Caller

LISTED = 100
_POOLS_KEPT = 32
_LAG_MESSAGES = 1_000

Result = TypeVar("Result")
Answer = dict[str, Any]


class Desk:
    """`refold` runs work in a thread, and only so much at once. `github` gives that adapter's status, if it runs."""

    def __init__(
        self,
        backend: Backend,
        threads: Threads,
        refold: Callable[..., Awaitable[Any]],
        github: Callable[[], Answer | None],
    ) -> None:
        self._github = github
        self._backend, self._reader, self._threads, self._refold = backend, backend.reader, threads, refold
        self.refusals = Refusals()
        # What is cached by a pool's `end` is of the present. The rest is of the past, which does not change.
        self._now = lru_cache(_POOLS_KEPT)(self._read_now)
        self._when = lru_cache(_POOLS_KEPT)(partial(statement_when, backend.reader))
        self._earlier_audits = lru_cache(_POOLS_KEPT)(partial(inbox.earlier_audits, backend.reader))
        self._series = lru_cache(_POOLS_KEPT)(partial(Series, backend.reader))
        self._journal = lru_cache(_POOLS_KEPT)(lambda pool: f"{pool} {next(self._reader.records(pool)).received_s}")

    def _look(self, pool: str, read: Callable[[Pool], Answer]) -> Answer:
        if not (end := self._reader.end(pool)):
            raise Problem(404, "pool", f"the journal has no pool {pool!r}")
        return self._now(pool, end, read)

    def _read_now(self, pool: str, end: int, read: Callable[[Pool], Answer]) -> Answer:
        if (answer := self._backend.look(pool, read)) is not None:
            return answer | {"notes": []}
        found, notes = pool_at(self._reader, pool, end)
        return read(found) | {"notes": notes}

    async def inbox(self, _: web.Request, __: Caller, query: queries.InboxQuery) -> web.Response:
        return json_response(await self._threads.run(self._inbox, query.pool, query.limit))

    def _inbox(self, pool: str, limit: int | None) -> Answer:
        owed = self._look(pool, _inbox_reader(limit))
        return inbox.completed(self._reader, pool, owed, self._earlier_audits(pool, owed["opened_offset"]), limit)

    async def report(self, _: web.Request, __: Caller, query: queries.ReportQuery) -> web.Response:
        found = await self._refold(lambda: bill(*self._period(query), query.person_cost))
        if query.format == "json":
            return json_response(found)
        saved = {"Content-Disposition": 'attachment; filename="ave-report.html"'}
        return web.Response(text=await self._threads.run(as_html, found), content_type="text/html", headers=saved)

    def _period(self, query: queries.PeriodQuery) -> tuple[Period, Statement | None, Statement]:
        latest = self._look(query.pool, Pool.statement)
        now_s = present(self._reader, query.pool, latest["time_s"])
        try:
            period = Period(query.pool, latest, now_s, query.since, query.until)
        except AveError as error:
            raise Problem(400, *str(error).split(": ", 1)) from None
        return period, *period.statements(partial(self._when, query.pool))

    async def series(self, _: web.Request, __: Caller, query: queries.SeriesQuery) -> web.Response:
        stretch = await self._refold(self._stretch, query)
        return json_response(await self._threads.run(self._series(query.pool).read, stretch, query.points))

    def _stretch(self, query: queries.SeriesQuery) -> Stretch:
        if query.span_s is not None and query.since is not None:
            raise Problem(400, "span_s", "cannot be given with since")
        period, opening, closing = self._period(query)
        last = None
        if query.latest and period.to_s is not None and period.to_s <= period.now_s:
            last = signs_in(closing) | {"time_s": period.to_s}
        elif query.latest and (period.from_s is None or period.from_s <= period.now_s):
            last = self._look(query.pool, _overview)["report"] | {"time_s": period.now_s}
        return Stretch(period.from_s, period.to_s, query.span_s, opening and signs_in(opening), last)

    async def attention(self, _: web.Request, caller: Caller, query: queries.OfPool) -> web.Response:
        answer = await self._threads.run(self._attention, query.pool)
        pools = await self._threads.run(self._reader.pools)
        refused = self.refusals.of(query.pool, caller, pools)
        found = [*self.own_concerns(refused), *self.github_concerns(query.pool), *answer["concerns"]]
        listed = {"refusals": {"total": len(refused), "entries": refused}}
        return json_response(answer | listed | {"concerns": [each._asdict() for each in found]})

    def _attention(self, pool: str) -> Answer:
        seen = self._look(pool, _overview)
        report, now_s = self.completed(seen["report"])
        counts = {kind: report["owed"][kind]["count"] for kind in inbox.KINDS}
        ages_s = [now_s - since_s for kind in inbox.KINDS if (since_s := report["owed"][kind]["oldest_s"]) is not None]
        return {
            "pool": pool,
            "offset": report["offset"],
            "journal": self._journal(pool),
            "now_s": now_s,
            "concerns": concerns(report, now_s),
            "owed": counts | {"total": sum(counts.values()), "oldest_age_s": max(ages_s, default=None)},
            **{
                name: listing | {"entries": [inbox.aged(entry, now_s) for entry in listing["entries"]]}
                for name, listing in seen["listings"].items()
            },
        }

    def completed(self, report: Report) -> tuple[Report, float]:
        """A report with the audits that an earlier release left owed, and the time now for its pool. It blocks."""
        pool, owed = report["pool"], report["owed"]
        now_s = present(self._reader, pool, report["time_s"])
        if not self._earlier_audits(pool, owed["opened_offset"]):
            return report, now_s
        whole = self._inbox(pool, 1)
        oldest_s = whole["audits"][0]["since_s"] if whole["audits"] else None
        audits = owed["audits"] | {"count": whole["totals"]["audits"], "oldest_s": oldest_s}
        return report | {"owed": owed | {"audits": audits}}, now_s

    def github_concerns(self, pool: str) -> list[Concern]:
        status = self._github()
        return list(of_github(status)) if status and status["pool"] == pool else []

    def own_concerns(self, refused: list[Answer]) -> list[Concern]:
        """Those about this server, and not about a pool. `refused` is the newest first."""
        status, found = self._backend.status(), []
        if not status.healthy:
            found.append(Concern("failing", "bad", "The server is failing; see its log", None))
        if (behind := status.input_lag + sum(status.journal_lag.values())) > _LAG_MESSAGES:
            found.append(Concern("lag", "warn", f"Decisions lag {behind:,} messages behind the input", None))
        if recent := [each for each in refused if time.time() - each["received_s"] < RECENT_S]:
            text = f"{plural(len(recent), 'refused post')}, the latest from {recent[0]['sender']}"
            found.append(Concern("refusals", "warn", text, "refused", int(recent[0]["received_s"] * 1000)))
        return found


def _overview(pool: Pool) -> Answer:
    return {"report": pool.report(), "listings": pool.listings(LISTED)}


@lru_cache(maxsize=16)
def _inbox_reader(limit: int | None) -> Callable[[Pool], Answer]:
    """The same function for the same limit, so that its answers can be cached."""
    return lambda pool: pool.inbox(limit)
