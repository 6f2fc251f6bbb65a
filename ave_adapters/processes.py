"""Spreads independent work over processes."""

import gc
import os
import signal
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Executor
from contextlib import contextmanager
from typing import TypeVar

from ave_core.errors import AveError

START_METHOD = "spawn"
"""RocksDB and librdkafka run threads, which a forked child would lack."""

Task = TypeVar("Task")
Result = TypeVar("Result")


def cores() -> int:
    """Those that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def process_pool(jobs: int, prepare: Callable[[], object]) -> Iterator[Executor]:
    """`prepare` runs once in each process. Leaving the block drops the tasks that have not begun."""
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing import get_context

    processes = ProcessPoolExecutor(jobs, get_context(START_METHOD), _start, (prepare, gc.get_threshold()))
    try:
        yield processes
    except BrokenExecutor:
        raise AveError("a process was killed, perhaps for lack of memory; try --jobs 1") from None
    finally:
        processes.shutdown(cancel_futures=True)


def in_parallel(run: Callable[[Task], Result], tasks: Iterable[Task], jobs: int) -> Generator[Result, None, None]:
    """The results, in the order of the tasks."""
    with process_pool(jobs, _end_at_once_on_interrupt) as processes:
        yield from processes.map(run, tasks)


def _start(prepare: Callable[[], object], gc_threshold: tuple[int, int, int]) -> None:
    gc.set_threshold(*gc_threshold)
    prepare()


def _end_at_once_on_interrupt() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
