"""Tells a webhook when something needs a person. The message is `{"text": ...}`, which Slack and its kin accept."""

import asyncio
import logging
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from html import escape
from time import monotonic
from urllib.parse import urlencode, urlsplit

import aiohttp
from aiohttp import web

from ave_core.errors import AveError
from ave_core.text import printable
from ave_web.api import Api
from ave_web.backend import Backend, Report
from ave_web.desk import Desk
from ave_web.threads import Threads
from ave_web.views.concerns import Concern, concerns

log = logging.getLogger(__name__)

WEBHOOK, QUIET, PUBLIC_URL = "AVE_ALERT_WEBHOOK_URL", "AVE_ALERT_QUIET_S", "AVE_PUBLIC_URL"
LOOK_S = 10.0
_QUIET_S = 900.0
_TIMEOUT_S = 10.0
_PASSING = frozenset({"held", "debt"})
"""These come and go in a healthy pool, so they are shown on the page and sent to nobody."""


@dataclass(frozen=True, slots=True)
class Webhook:
    url: str = field(repr=False)
    """A secret: whoever has it can post to the channel."""
    quiet_s: float = _QUIET_S
    page: str | None = None

    @classmethod
    def from_environment(cls, environment: Mapping[str, str]) -> "Webhook | None":
        if WEBHOOK not in environment:
            return None
        quiet = environment.get(QUIET, str(_QUIET_S)).strip()
        if not quiet.replace(".", "", 1).isdecimal():
            raise AveError(f"{QUIET} should be a number of seconds, such as 900")
        page = _address(environment, PUBLIC_URL) if environment.get(PUBLIC_URL) else None
        return cls(_address(environment, WEBHOOK), float(quiet), page)


def _address(environment: Mapping[str, str], variable: str) -> str:
    url = environment[variable].strip()
    with suppress(ValueError):
        if (parts := urlsplit(url)).scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return url
    raise AveError(f"{variable} should be an address that starts with https:// or http://")


@asynccontextmanager
async def alerting(webhook: Webhook, api: Api, backend: Backend) -> AsyncIterator[list[web.RouteDef]]:
    """With its first argument bound, an extension of the server. It adds no route."""
    task = asyncio.create_task(Alerts(webhook, backend, api.desk, api.threads).run())
    try:
        yield []
    finally:
        task.cancel()
        await asyncio.wait([task])


@dataclass(slots=True)
class _Told:
    mark: int
    at_s: float
    stands: bool = True


class Alerts:
    """Each process speaks for the pools that it folds, so several Kafka workers do not repeat each other."""

    def __init__(self, webhook: Webhook, backend: Backend, desk: Desk, threads: Threads) -> None:
        self._webhook, self._backend, self._desk, self._threads = webhook, backend, desk, threads
        self._told: dict[str | None, dict[str, _Told]] = {}
        self._failure: str | None = None

    async def run(self) -> None:
        """Until it is cancelled. A message that was not delivered is tried again at the next look."""
        async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(_TIMEOUT_S), trust_env=True) as session:
            while True:
                try:
                    await self._look(session)
                    self._failure = None
                except AveError as error:
                    if self._failure != (failure := str(error)):
                        log.warning("alerts are held up: %s", failure)
                    self._failure = failure
                except Exception:
                    log.exception("internal error while looking for alerts")
                await asyncio.sleep(min(LOOK_S, max(self._webhook.quiet_s, 0.1)))

    async def _look(self, session: aiohttp.ClientSession) -> None:
        await self._tell(session, None, self._desk.own_concerns(self._desk.refusals.all()))
        for report in await self._backend.own_reports(self._threads):
            found = await self._threads.run(self._concerns, report)
            await self._tell(session, report["pool"], found + self._desk.github_concerns(report["pool"]))

    def _concerns(self, report: Report) -> list[Concern]:
        return [each for each in concerns(*self._desk.completed(report)) if each.kind not in _PASSING]

    async def _tell(self, session: aiohttp.ClientSession, pool: str | None, standing: list[Concern]) -> None:
        """A concern is news when it begins or grows, and each kind is sent at most once in the quiet time."""
        told, now_s = self._told.setdefault(pool, {}), monotonic()
        for kind in told.keys() - {concern.kind for concern in standing}:
            told[kind].stands = False

        def is_news(concern: Concern) -> bool:
            last = told.get(concern.kind)
            return not last or (
                now_s - last.at_s >= self._webhook.quiet_s and (concern.mark > last.mark or not last.stands)
            )

        if news := list(filter(is_news, standing)):
            await self._post(session, message(pool, news, self._webhook.page))
            told.update({concern.kind: _Told(concern.mark, now_s) for concern in news})

    async def _post(self, session: aiohttp.ClientSession, body: dict[str, object]) -> None:
        # The client's own errors quote the address, which must stay out of the log.
        try:
            async with session.post(self._webhook.url, json=body, allow_redirects=False) as response:
                status = response.status
        except (aiohttp.ClientError, TimeoutError) as error:
            raise AveError(f"{WEBHOOK} could not be reached ({type(error).__name__})") from None
        if status >= 300:
            raise AveError(f"{WEBHOOK} answered {status}")


def message(pool: str | None, news: list[Concern], page: str | None) -> dict[str, object]:
    lines = ["AVE needs a person" + ("" if pool is None else f" in pool {_inert(pool)}")]
    lines += [f"• {_inert(concern.text)}" for concern in news]
    if page:
        place = {"pool": pool, "view": news[0].view}
        lines.append(escape(f"{page}?{urlencode({key: value for key, value in place.items() if value})}", quote=False))
    return {"text": "\n".join(lines), "mrkdwn": False, "unfurl_links": False}


def _inert(text: str) -> str:
    """Ids come from users. Slack reads `<...>` as a link or a mention, and Mattermost reads `@name` as one."""
    return escape(printable(text), quote=False).replace("@", "@\u200b")
