"""Puts the guards, the API and the page together, and listens."""

import asyncio
import errno
import logging
import os
import ssl
import time
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from aiohttp import web
from aiohttp.http import HttpProcessingError
from aiohttp.typedefs import Handler

from ave_core.errors import AveError
from ave_core.events.base import Model
from ave_web import intake, openapi, queries
from ave_web.access import Access, check_origin
from ave_web.api import Api
from ave_web.backend import Backend, Explain, State
from ave_web.problems import Problem, json_response
from ave_web.routes import ROUTES, Route
from streams.identity import Caller

log = logging.getLogger(__name__)

_STATIC = Path(__file__).parent / "static"
_MEDIA = {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
_SHUTDOWN_S = 5.0
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none';"
        " form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
    "Server": "AVE",
}


Extension = Callable[[Api, Backend], AbstractAsyncContextManager[Iterable[web.RouteDef]]]
"""Runs while the server can write, and gives further routes. No token is asked for: they check their own callers."""


@dataclass(frozen=True, slots=True)
class Listener:
    host: str
    port: int
    tls: ssl.SSLContext | None = None
    or_any_port: bool = False
    """Take a free port if this one is in use."""


def _without_request_text(record: logging.LogRecord) -> bool:
    """aiohttp quotes the line of a request that it cannot parse, which may be the one that holds the token."""
    if record.exc_info and isinstance(record.exc_info[1], HttpProcessingError):
        record.msg, record.args, record.exc_info = "refused a request that is not valid HTTP", (), None
    return True


log.addFilter(_without_request_text)


@asynccontextmanager
async def listening(
    backend: Backend,
    listener: Listener,
    access: Access,
    explain: Explain,
    state: State,
    extensions: Iterable[Extension] = (),
) -> AsyncIterator[str]:
    """Serves until the block is left, and gives its URL. Posts that were under way are then finished and answered."""
    api = Api(backend, access, explain, state)
    writing, watching = asyncio.create_task(api.writer.run()), asyncio.create_task(api.watch.run())
    runner = None
    try:
        async with AsyncExitStack() as running:
            extra = [route for each in extensions for route in await running.enter_async_context(each(api, backend))]
            app = _application(api, access, extra)
            runner = web.AppRunner(app, access_log=None, logger=log, shutdown_timeout=_SHUTDOWN_S)
            await runner.setup()
            await _bind(runner, listener)
            host = f"[{listener.host}]" if ":" in listener.host else listener.host
            yield f"{'https' if listener.tls else 'http'}://{host}:{runner.addresses[0][1]}/"
    finally:
        api.watch.stop()
        api.writer.stop()
        await writing
        if runner is not None:
            await runner.cleanup()
        await watching
        api.threads.close()


async def _bind(runner: web.AppRunner, listener: Listener) -> None:
    for port in (listener.port, 0):
        try:
            return await web.TCPSite(runner, listener.host, port, ssl_context=listener.tls, backlog=1024).start()
        except OSError as error:
            if not (port and listener.or_any_port and error.errno == errno.EADDRINUSE):
                cause = os.strerror(error.errno) if error.errno in errno.errorcode and error.errno else error
                raise AveError(
                    f"cannot listen on {listener.host} port {port}: {cause}; see --host and --port"
                ) from None


def _application(api: Api, access: Access, extra: Iterable[web.RouteDef]) -> web.Application:
    @web.middleware
    async def answered(request: web.Request, handler: Handler) -> web.StreamResponse:
        began = time.perf_counter()
        response = await _or_problem(request, handler)
        resource = request.match_info.route.resource
        api.meter.answered(resource.canonical if resource else "unknown", response.status, time.perf_counter() - began)
        return response

    async def add_headers(_: web.Request, response: web.StreamResponse) -> None:
        response.headers.update(_HEADERS)

    async def description(_: web.Request) -> web.Response:
        return json_response(await api.threads.run(openapi.document))

    app = web.Application(middlewares=[answered], client_max_size=intake.BODY_BYTES + 1)
    app.on_response_prepare.append(add_headers)
    for route in ROUTES:
        if route.needs != "signature":
            app.router.add_route(route.method, route.path, _guarded(api, access, route))
    app.add_routes(extra)
    # The page and the description hold no data, so they need no token: the page asks for one.
    app.router.add_get("/openapi.json", description)
    for file in _STATIC.iterdir():
        if file.suffix in _MEDIA:
            app.router.add_get("/" if file.name == "index.html" else f"/static/{file.name}", _sender(file))
    return app


async def _or_problem(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except Problem as problem:
        return problem.response()
    except web.HTTPMethodNotAllowed as error:
        response = Problem(405, "method", f"should be {' or '.join(sorted(error.allowed_methods))}").response()
        response.headers["Allow"] = error.headers["Allow"]
        return response
    except web.HTTPNotFound:
        return Problem(404, "path", "no such route; /openapi.json lists them").response()
    except AveError as error:
        log.warning("%s", error)
        return Problem(503, None, str(error)).response()
    except Exception:
        log.exception("internal error in %s %r", request.method, request.path)
        return Problem(500, None, "internal error; the server's log has the details").response()


def _guarded(api: Api, access: Access, route: Route) -> Handler:
    handle = getattr(api, route.handler)

    async def guarded(request: web.Request) -> web.StreamResponse:
        check_origin(request)
        if route.needs == "nothing":
            return await handle()
        caller = access.caller_of(request)
        if route.needs == "evidence" and not caller.sees_evidence:
            cause = f"{caller.described} may not read evidence, which shows the probes; an operator or a viewer may"
            raise Problem(403, "Authorization", cause)
        if route.needs == "advice" and "Recommendation" not in caller.output_types:
            raise Problem(403, "Authorization", f"{caller.described} may not read recommendations")
        return await handle(request, caller, _within_pools(caller, queries.parse(route.query, request)))

    return guarded


def _within_pools(caller: Caller, query: Model) -> Model:
    """A query that names no pool would search them all, so it is held to the caller's."""
    if caller.pools is None or not hasattr(query, "pool"):
        return query
    if query.pool is None:
        if len(caller.pools) > 1:
            raise Problem(400, "pool", f"is required, since {caller.described} may use only some pools")
        return query.model_copy(update={"pool": min(caller.pools)})
    if not caller.may_use(query.pool):
        raise Problem(403, "pool", caller.outside(query.pool))
    return query


def _sender(file: Path) -> Handler:
    body = file.read_bytes()

    async def send(_: web.Request) -> web.Response:
        return web.Response(body=body, content_type=_MEDIA[file.suffix], charset="utf-8")

    return send
