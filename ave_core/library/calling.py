"""Runs users' functions side by side, each within its time. One that raises or hangs gives an exception back."""

import asyncio
import contextvars
import inspect
import threading
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import Future
from dataclasses import KW_ONLY, dataclass
from typing import Any, Generic, TypeVar

from ave_core.events.control import VerifierKind

Item = TypeVar("Item")


@dataclass(frozen=True)
class Check(Generic[Item]):
    """A verifier: a plain or async function of the item, and what one call of it costs.

    It returns a boolean, a word such as "pass", a score on any scale, or a dict of `verdict`, `score` and `cost`.
    """

    function: Callable[[Item], object]
    cost: float = 1.0
    _: KW_ONLY
    family: str = "unknown"
    """Checks of one family, such as two prompts to one model, are expected to make the same mistakes."""
    kind: VerifierKind = "model"
    required: bool = False
    """It is asked about every item, and nothing is accepted unless it passes."""
    timeout_s: float | None = 300.0
    """With None it may take any time, and a plain function runs in the caller's own thread."""


async def run_all(checks: Sequence[Check[Item]], item: Item) -> list[object]:
    """What each check returned, or the exception that stands for it."""
    return await asyncio.gather(*(_within_time(check, _call(check, item)) for check in checks))


def run_all_now(checks: Sequence[Check[Item]], item: Item) -> list[object]:
    """The same for a caller who is not async, whether or not its thread has a running loop, as a notebook's does."""
    loop = _background.loop()
    timed = {
        index: asyncio.run_coroutine_threadsafe(_within_time(check, _call(check, item)), loop)
        for index, check in enumerate(checks)
        if check.timeout_s is not None
    }
    try:
        untimed = {index: _call_here(check, item, loop) for index, check in enumerate(checks) if index not in timed}
        return [
            _result(timed[index], check) if index in timed else untimed[index] for index, check in enumerate(checks)
        ]
    finally:
        for future in timed.values():
            future.cancel()


def _result(future: Future[object], check: Check[Any]) -> object:
    """An async function that blocks the loop would stop the loop's own timer too."""
    try:
        return future.result(2 * (check.timeout_s or 0))
    except TimeoutError:
        _background.abandon()
        return _timed_out(check)


def _call_here(check: Check[Item], item: Item, loop: asyncio.AbstractEventLoop) -> object:
    try:
        value = check.function(item)
    except Exception as error:
        return error
    if inspect.isawaitable(value):
        return asyncio.run_coroutine_threadsafe(_within_time(check, value), loop).result()
    return value


async def _call(check: Check[Item], item: Item) -> object:
    if check.timeout_s is None or inspect.iscoroutinefunction(check.function):
        value = check.function(item)
    else:
        value = await asyncio.wrap_future(_in_a_thread(check.function, item))
    return await value if inspect.isawaitable(value) else value


async def _within_time(check: Check[Any], call: Awaitable[object]) -> object:
    """Unlike `asyncio.wait_for`, this does not wait for a function that ignores its cancellation."""
    task = asyncio.ensure_future(_caught(call))
    try:
        done, _ = await asyncio.wait([task], timeout=check.timeout_s)
    finally:
        task.cancel()
    if not done:
        return _timed_out(check)
    return RuntimeError("it was cancelled") if task.cancelled() else task.result()


async def _caught(call: Awaitable[object]) -> object:
    try:
        return await call
    except SystemExit as stop:  # as a test runner's `main` does; it would end the event loop
        return RuntimeError(f"it called exit({stop.code!r})")
    except Exception as error:
        return error


def _timed_out(check: Check[Any]) -> TimeoutError:
    return TimeoutError(f"no answer within {check.timeout_s:g} s")


def _in_a_thread(function: Callable[[Item], object], item: Item) -> Future[object]:
    """A thread of its own, and a daemon: one that hangs must neither fill a pool nor keep the program from ending."""
    future = Future[object]()
    future.set_running_or_notify_cancel()

    def call() -> None:
        try:
            future.set_result(function(item))
        except BaseException as error:
            future.set_result(error if isinstance(error, Exception) else RuntimeError(f"it raised {error!r}"))

    threading.Thread(target=contextvars.copy_context().run, args=[call], name="ave check", daemon=True).start()
    return future


class _Background:
    """One loop for all calls, since an async client belongs to the loop on which it first ran."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._running: tuple[asyncio.AbstractEventLoop, threading.Thread] | None = None

    def loop(self) -> asyncio.AbstractEventLoop:
        with self._lock:
            if self._running is None or not self._running[1].is_alive():  # a fork leaves threads behind
                loop = asyncio.new_event_loop()
                self._running = loop, threading.Thread(target=loop.run_forever, name="ave checks", daemon=True)
                self._running[1].start()
            return self._running[0]

    def abandon(self) -> None:
        self._running = None


_background = _Background()
