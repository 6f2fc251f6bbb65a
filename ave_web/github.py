"""Takes GitHub's webhooks, and runs the GitHub adapter beside the server."""

import asyncio
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from aiohttp import web

from ave_core.errors import AveError
from ave_web import intake
from ave_web.api import Api
from ave_web.backend import Backend, Event
from ave_web.problems import Problem, json_response
from streams.journal.fold import CONTROL

if TYPE_CHECKING:
    from ave_adapters.github.service import Service
    from ave_adapters.github.setup import Setup

log = logging.getLogger(__name__)

SIGNATURE = "X-Hub-Signature-256"
_PATIENCE_S = 0.7
"""GitHub gives up on a slow answer and never sends the delivery again, so a slow write goes on behind the answer."""
_INLINE_BYTES = 256 * 1024

Result = TypeVar("Result")


class _Host:
    def __init__(self, api: Api, backend: Backend, pool: str, source: str) -> None:
        self._api, self._backend, self._pool, self._source = api, backend, pool, source
        self.reader = backend.reader

    def leads(self) -> bool:
        return self._backend.folds(self._pool)

    async def write(self, texts: list[bytes]) -> None:
        try:
            await self._api.writer.write([Event(self._source, self._pool, text, CONTROL, False) for text in texts])
        except Problem as problem:
            raise AveError(str(problem)) from None

    async def until_past(self, offset: int, timeout_s: float) -> None:
        await self._api.watch.until_past(self._pool, offset, timeout_s)

    def in_thread(self, work: Callable[..., Result], *given: Any) -> Awaitable[Result]:
        return self._api.threads.run(work, *given)


class _Webhooks:
    def __init__(self, api: Api, secret: str | None) -> None:
        self._api, self._secret = api, secret
        self.adapter: tuple[Setup, Service] | None = None

    async def receive(self, request: web.Request) -> web.Response:
        if self._secret is None:
            raise Problem(404, "path", "takes no webhooks until the server has AVE_GITHUB_WEBHOOK_SECRET and --fleet")
        if SIGNATURE not in request.headers:
            raise Problem(401, SIGNATURE, "is required; give the webhook a secret")
        given = (request, await intake.body_of(request), self._secret)
        quick = len(given[1]) < _INLINE_BYTES
        event, data = _verified(*given) if quick else await self._api.threads.run(_verified, *given)
        if self.adapter is None:
            return json_response({"ignored": "this server was started without --fleet"}, 202)
        from ave_adapters.github.webhooks import read_delivery

        setup, service = self.adapter
        try:
            delivery = read_delivery(setup.roster.config, event, data)
        except AveError as error:
            raise Problem(400, "body", str(error)) from None
        if delivery.ignored:
            return json_response({"ignored": delivery.ignored}, 202)
        writing = asyncio.ensure_future(service.hear(delivery))
        await asyncio.wait([writing], timeout=_PATIENCE_S)
        if writing.done():
            writing.result()
        else:
            writing.add_done_callback(_log_loss)
        return json_response({"taken": len(delivery.facts)}, 202)


def _log_loss(writing: "asyncio.Future[None]") -> None:
    if not writing.cancelled() and (error := writing.exception()):
        log.warning("GitHub: a delivery was not journaled, and is left to the next sweep: %s", error)


def _verified(request: web.Request, body: bytes, secret: str) -> tuple[str, Any]:
    """The event's name and its payload. Nothing is parsed before the signature is checked."""
    from gidgethub import BadRequest, ValidationFailure, sansio

    signature = request.headers[SIGNATURE]
    wrong = Problem(401, SIGNATURE, "does not match; the webhook's secret should be AVE_GITHUB_WEBHOOK_SECRET")
    if not (signature.isascii() and signature.startswith("sha256=")):
        raise wrong
    headers = {
        "x-hub-signature-256": signature,
        "x-github-event": request.headers.get("X-GitHub-Event", ""),
        "x-github-delivery": "",
        "content-type": request.content_type,
    }
    try:
        event = sansio.Event.from_http(headers, body, secret=secret)
    except ValidationFailure:
        raise wrong from None
    except (BadRequest, RecursionError):
        raise Problem(400, "body", "should be JSON, sent as application/json or as a form's `payload`") from None
    if not event.event:
        raise Problem(400, "X-GitHub-Event", "is required")
    return event.event, event.data


@asynccontextmanager
async def extension(
    setup: "Setup | None", secret: str | None, folder: Path, api: Api, backend: Backend
) -> AsyncIterator[list[web.RouteDef]]:
    """With no `setup`, deliveries are verified and then ignored."""
    webhooks = _Webhooks(api, secret)
    routes = [web.post("/v1/github", webhooks.receive)]
    if setup is None:
        yield routes
        return
    from ave_adapters.github.journal import SOURCE
    from ave_adapters.github.service import Service

    host = _Host(api, backend, setup.fleet.pool, SOURCE)
    service = Service(setup.fleet, setup.roster, setup.credentials, host, folder)
    webhooks.adapter, api.github_status = (setup, service), service.status
    running = asyncio.create_task(service.run())
    try:
        yield routes
    finally:
        running.cancel()
        with suppress(asyncio.CancelledError):
            await running
