"""Does the same work on each of several pools, in processes side by side where that pays."""

import atexit
from collections.abc import Callable, Generator, Mapping
from concurrent.futures import wait
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, TypeVar

from ave_adapters.processes import START_METHOD, cores, process_pool
from ave_core.errors import AveError
from streams.journal import JournalReader

PARALLEL_INPUTS = 8_000
"""With less than this beside the largest pool, starting processes costs more than it saves."""
_PROGRESS_S = 0.2

Result = TypeVar("Result")
Advance = Callable[[int], object]
Work = Callable[[JournalReader, str, range, Advance], Result]
"""Takes a reader, a pool and its offsets, and tells the last argument of each number of inputs that it has done."""


@dataclass(frozen=True)
class Selection:
    """Offsets in some of a journal's pools."""

    reader: JournalReader
    reopen: Callable[[], JournalReader]
    """It is pickled, and gives another process a reader of its own."""
    ranges: Mapping[str, range]
    jobs: int | None = None
    """The most pools at once. By default one for each core, if there is enough to do."""

    @property
    def inputs(self) -> int:
        return sum(map(len, self.ranges.values()))

    @property
    def processes(self) -> int:
        """1 means this one alone."""
        if self.jobs is None and self.inputs - max(map(len, self.ranges.values()), default=0) < PARALLEL_INPUTS:
            return 1
        return max(1, min(self.jobs or cores(), len(self.ranges)))

    def map(self, work: Work[Result], advance: Advance) -> Generator[Result, None, None]:
        """Each pool's result, in the order of `ranges`. For other processes, the work and its result are pickled."""
        if self.processes > 1:
            return self._side_by_side(work, advance)
        return (work(self.reader, pool, offsets, advance) for pool, offsets in self.ranges.items())

    def _side_by_side(self, work: Work[Result], advance: Advance) -> Generator[Result, None, None]:
        import multiprocessing

        context = multiprocessing.get_context(START_METHOD)
        child, shown = _Child(self.reopen, work, context.Value("q", 0), context.Event()), 0
        with process_pool(self.processes, partial(_adopt, child)) as processes:
            try:
                largest_first = sorted(self.ranges.items(), key=lambda item: -len(item[1]))
                tasks = {pool: processes.submit(_do, pool, offsets) for pool, offsets in largest_first}
                for pool in self.ranges:
                    while True:
                        finished, done = wait([tasks[pool]], _PROGRESS_S).done, child.done.value
                        advance(done - shown)
                        shown = done
                        if finished:
                            break
                    yield tasks[pool].result()
            finally:
                child.stopped.set()


@dataclass
class _Child:
    """What a process keeps from one pool to the next."""

    reopen: Callable[[], JournalReader]
    work: Work[Any]
    done: Any
    """A count of inputs that all the processes share."""
    stopped: Any

    @cached_property
    def reader(self) -> JournalReader:
        reader = self.reopen()
        atexit.register(reader.close)
        return reader

    def advance(self, inputs: int) -> None:
        if self.stopped.is_set():
            raise AveError("the replay was stopped")
        with self.done.get_lock():
            self.done.value += inputs


_child: _Child


def _adopt(child: _Child) -> None:
    global _child
    _child = child


def _do(pool: str, offsets: range) -> Any:
    return _child.work(_child.reader, pool, offsets, _child.advance)
