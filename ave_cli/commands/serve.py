"""Take events over HTTP into a durable local journal, and serve the advice, the evidence and the dashboard.

A post is answered only once it is on disk. /openapi.json describes the API.
"""

import argparse
from pathlib import Path

from ave_cli import github_serving, serving


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--data-dir", type=Path, required=True, metavar="DIR", help="where the journal is kept")
    add("--clock", choices=("live", "events"), default="live", help="the wall clock (the default), or each `at`")
    serving.add_arguments(parser)
    github_serving.add_arguments(parser)


def run(args: argparse.Namespace) -> int:
    import asyncio
    import logging
    import signal

    from ave_web.embedded import EmbeddedBackend
    from streams.embedded import Runtime

    logging.basicConfig(format="ave serve: %(message)s")
    where = serving.listener(args)

    async def serve(runtime: Runtime) -> None:
        loop, stopping = asyncio.get_running_loop(), asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            try:
                loop.add_signal_handler(number, stopping.set)
            except NotImplementedError:  # Windows
                signal.signal(number, lambda *_: loop.call_soon_threadsafe(stopping.set))
        async with serving.serving(EmbeddedBackend(runtime), where, args):
            await stopping.wait()

    with Runtime(args.data_dir, args.clock, models=False) as runtime:
        asyncio.run(serve(runtime))
    return 0
