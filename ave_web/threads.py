"""The server's own threads. A Kafka worker needs the event loop's default ones, and queries must not use them up."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

Result = TypeVar("Result")


class Threads:
    def __init__(self, count: int, name: str) -> None:
        self._executor = ThreadPoolExecutor(count, name)

    def run(self, work: Callable[..., Result], *given: Any) -> asyncio.Future[Result]:
        return asyncio.get_running_loop().run_in_executor(self._executor, work, *given)

    def close(self) -> None:
        """Waits for the work under way, so that the journal can then be closed."""
        self._executor.shutdown(cancel_futures=True)
