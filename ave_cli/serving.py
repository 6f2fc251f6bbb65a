"""The HTTP options that `serve`, `worker` and `demo` share, and the server with the replay package plugged in."""

import argparse
import os
import sys
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from ave_cli.numbers import between
from ave_core.errors import AveError

if TYPE_CHECKING:
    import ssl

    from ave_web.backend import Backend
    from ave_web.server import Listener
    from streams.embedded import Runtime
    from streams.kafka.worker import Service, Worker

DEFAULT_PORT = 8642


def add_arguments(parser: argparse.ArgumentParser, optional: bool = False) -> None:
    """`optional` adds `--no-http`."""
    about = "Any address but loopback needs a token in AVE_HTTP_TOKEN. docs/dashboard.md has the other roles' tokens."
    add = parser.add_argument_group("HTTP", about).add_argument
    add("--host", default="127.0.0.1", metavar="ADDRESS", help="where to listen (default: 127.0.0.1)")
    add("--port", type=between(0, 65535), metavar="N", help=f"0 takes any free port (default: {DEFAULT_PORT})")
    add("--http-cert", type=Path, metavar="FILE", help="serve HTTPS with this PEM certificate chain")
    add("--http-key", type=Path, metavar="FILE", help="its key, if that is in another file")
    if optional:
        add("--no-http", action="store_true", help="serve no dashboard, API or metrics")


def listener(args: argparse.Namespace, or_any_port: bool = False) -> "Listener":
    """Checks the options and tokens. With `or_any_port`, the default port gives way if it is in use."""
    from ave_web.access import Access
    from ave_web.server import Listener

    port = DEFAULT_PORT if args.port is None else args.port
    return Listener(args.host.strip("[]"), port, Access(os.environ), _tls(args), or_any_port and args.port is None)


def _tls(args: argparse.Namespace) -> "ssl.SSLContext | None":
    import ssl

    if args.http_cert is None:
        if args.http_key is not None:
            raise AveError("--http-key needs --http-cert")
        return None
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(args.http_cert, args.http_key, password="")
    except OSError as error:
        raise AveError(f"--http-cert and --http-key should be a PEM chain and its unencrypted key: {error}") from None
    return context


@asynccontextmanager
async def serving(backend: "Backend", where: "Listener") -> AsyncIterator[str]:
    from ave_web.access import is_loopback
    from ave_web.server import listening
    from replay.explain import explain
    from replay.state import state

    async with listening(backend, where, explain, state) as url:
        print(f"Dashboard and API at {url}", file=sys.stderr, flush=True)
        if not (where.tls or is_loopback(where.host)):
            print("Tokens cross the network unencrypted: use --http-cert, or a proxy with TLS.", file=sys.stderr)
        yield url


def worker_services(args: argparse.Namespace) -> "list[Service]":
    """For `Worker.run`. Several workers on one machine each find a port."""
    if args.no_http:
        return []
    where = listener(args, or_any_port=True)

    @asynccontextmanager
    async def service(worker: "Worker") -> AsyncIterator[str]:
        from ave_web.kafka import KafkaBackend

        async with serving(KafkaBackend(worker), where) as url:
            yield url

    return [service]


@contextmanager
def in_background(runtime: "Runtime", args: argparse.Namespace) -> Iterator[str]:
    """Serves a runtime from another thread while the caller goes on using it. Gives the URL."""
    import asyncio
    import threading
    from concurrent.futures import Future

    from ave_web.embedded import EmbeddedBackend

    where = listener(args, or_any_port=True)
    started: Future[str] = Future()
    finished: Future[None] = Future()

    async def serve() -> None:
        try:
            async with serving(EmbeddedBackend(runtime), where) as url:
                started.set_result(url)
                await asyncio.wrap_future(finished)
        except Exception as error:
            if started.done():
                raise
            started.set_exception(error)

    thread = threading.Thread(target=lambda: asyncio.run(serve()), name="http", daemon=True)
    thread.start()
    try:
        yield started.result()
    finally:
        finished.set_result(None)
        thread.join()
