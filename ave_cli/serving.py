"""The HTTP options that `serve`, `worker` and `demo` share, and the server with the replay package plugged in."""

import argparse
import os
import shlex
import sys
from collections.abc import AsyncIterator, Iterator
from contextlib import ExitStack, asynccontextmanager, contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from ave_cli import github_serving
from ave_cli.numbers import between
from ave_core.errors import AveError

if TYPE_CHECKING:
    import ssl

    from ave_web.access import Issued
    from ave_web.backend import Backend
    from ave_web.server import Extension, Listener
    from streams.embedded import Runtime
    from streams.kafka.worker import Service, Worker

DEFAULT_PORT = 8642


def add_arguments(parser: argparse.ArgumentParser, optional: bool = False) -> None:
    """`optional` adds `--no-http`."""
    about = (
        "Every caller needs a token. The first start makes the owner's, unless AVE_HTTP_TOKEN sets it; see `ave token`."
    )
    add = parser.add_argument_group("HTTP", about).add_argument
    add("--host", default="127.0.0.1", metavar="ADDRESS", help="where to listen (default: 127.0.0.1)")
    add("--port", type=between(0, 65535), metavar="N", help=f"0 takes any free port (default: {DEFAULT_PORT})")
    add("--http-cert", type=Path, metavar="FILE", help="serve HTTPS with this PEM certificate chain")
    add("--http-key", type=Path, metavar="FILE", help="its key, if that is in another file")
    if optional:
        add("--no-http", action="store_true", help="serve no dashboard, API or metrics")


def listener(args: argparse.Namespace, or_any_port: bool = False) -> "Listener":
    """Checks the options and tokens. With `or_any_port`, the default port gives way if it is in use."""
    from ave_web.access import configured_tokens
    from ave_web.server import Listener

    configured_tokens(os.environ)
    github_serving.setup_of(args)
    port = DEFAULT_PORT if args.port is None else args.port
    return Listener(args.host.strip("[]"), port, _tls(args), or_any_port and args.port is None)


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


def extensions(args: argparse.Namespace) -> "list[Extension]":
    from ave_web.alerts import Webhook, alerting

    webhook = Webhook.from_environment(os.environ)
    return [github_serving.extension(args), *([partial(alerting, webhook)] if webhook else [])]


@asynccontextmanager
async def serving(
    backend: "Backend", where: "Listener", args: argparse.Namespace, issued: "Issued | None" = None
) -> AsyncIterator[str]:
    """`issued` finds credentials that are kept elsewhere than in the data directory."""
    from tempfile import TemporaryDirectory

    from ave_cli import remote
    from ave_web.access import Access, configured_tokens
    from ave_web.server import listening
    from replay.explain import explain
    from replay.state import state
    from streams.identity.folder import AccessFolder

    with ExitStack() as stack:
        data_dir = args.data_dir or Path(stack.enter_context(TemporaryDirectory(prefix="ave-access-")))
        folder = AccessFolder(data_dir)
        folder.create()
        access = Access(configured_tokens(os.environ), folder, issued or folder.find)
        async with listening(backend, where, access, explain, state, extensions(args)) as url:
            # Only now, so that a start that fails does not use up the one that shows the link.
            is_new = access.keeps_owner_token and folder.make_owner_token()
            address = remote.Address(url, args.http_cert and str(args.http_cert.resolve()), access.keeps_owner_token)
            lines = [f"Dashboard and API at {url}"]
            if access.keeps_owner_token and (is_new or sys.stderr.isatty()):
                lines.append(f"Sign in as the owner: {remote.link(address.local_url, folder.owner_token())}")
            elif access.keeps_owner_token:  # Standard error is probably a log.
                lines.append(f"For a link that signs you in: ave token link --data-dir {shlex.quote(str(data_dir))}")
            with remote.announced(folder, address):
                print("\n".join([*lines, *_warnings(where)]), file=sys.stderr, flush=True)
                yield url


def _warnings(where: "Listener") -> Iterator[str]:
    from ave_web.access import SHARED_ROLES
    from streams.tls import is_loopback

    if not (where.tls or is_loopback(where.host)):
        yield "Tokens cross the network unencrypted: use --http-cert, or a proxy with TLS."
    for variable, role in SHARED_ROLES.items():
        if role.is_member and variable in os.environ:
            yield f"Whoever holds {variable} can post as any {role.name}: `ave token issue` gives each its own."


def worker_services(args: argparse.Namespace) -> "list[Service]":
    """For `Worker.run`. Several workers on one machine each find a port."""
    if args.no_http:
        if args.fleet:
            raise AveError("--fleet takes webhooks over HTTP, so it cannot go with --no-http")
        return []
    where = listener(args, or_any_port=True)

    @asynccontextmanager
    async def service(worker: "Worker") -> AsyncIterator[str]:
        from ave_web.kafka import KafkaBackend

        async with serving(KafkaBackend(worker), where, args, worker.members.find) as url:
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
            async with serving(EmbeddedBackend(runtime), where, args) as url:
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
