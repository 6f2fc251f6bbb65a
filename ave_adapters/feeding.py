"""Feeds files or a live stream to a runtime in batches. Each function yields commits, which are durable."""

import hashlib
import itertools
import logging
import math
import os
import queue
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

import msgspec

from ave_adapters.dates import LEAP_S, PoolDates, survey
from ave_adapters.files.inputs import Inputs
from ave_core.errors import AveError
from streams.embedded.batch import FRAME_BYTES
from streams.embedded.commit import Commit
from streams.embedded.runtime import Runtime
from streams.journal import Timeline
from streams.journal.frames import FRAME_INPUTS

log = logging.getLogger(__name__)

Item = tuple[str, bytes]

_STARTS_WORK = {"work-units"}
_NO_WORK = {"control", None}
"""Topics of inputs that begin no wait: the fleet and the policy, and what cannot be read."""

_POLL_S = 0.2
SETTLE_S = 1.0
"""A stream has been caught up with once this long has passed since the start, a full batch or a stall."""
MOST_BEHIND_S = 300.0
"""A stream that never lets up still gets a tick this often, or its budgets would never be renewed."""


class Bookmark(msgspec.Struct):
    """How far a list of files has been applied."""

    inputs: int
    digest: str
    finished: bool
    commit: int


class _Progress:
    """Counts and hashes inputs, so that a rerun can tell whether they are the same ones."""

    def __init__(self) -> None:
        self.inputs = 0
        self.hash = hashlib.sha256()

    def add(self, item: Item) -> None:
        self.inputs += 1
        self.hash.update(item[1] + b"\n")


def feed_files(
    runtime: Runtime,
    paths: Sequence[Path],
    *,
    again: bool = False,
    undated_is_now: bool = False,
    stopped: Callable[[], bool] = bool,
) -> Iterator[Commit]:
    """Applies files, less the inputs that an earlier run of the same list of files has already applied.

    That run counts if it was cut short, or if nothing else has been applied since, and only while the files still
    begin with the inputs that it read. So a crashed run resumes and a log that has grown goes on, while a policy
    file that is run again after another one takes effect again.

    On the events' clock, a date that looks mistyped raises `AveError` before anything is applied. With
    `undated_is_now`, work that comes with no date at all follows the wall clock.
    """
    if not all(path.is_file() or path.is_dir() for path in paths):
        yield from feed_stream(runtime, Inputs(paths), stopped)
        return
    key = hashlib.sha256(b"\0".join(os.fsencode(path.resolve()) for path in paths)).digest()
    inputs = Inputs(paths)
    items, progress = _resume(runtime, inputs, None if again else runtime.bookmark(key))
    pools = survey(inputs, progress.inputs) if runtime.clock == "events" else {}
    live = {name for name, held in pools.items() if undated_is_now and _happens_now(held, runtime.timeline(name))}
    # Answers in the files were given in time, as far as anyone knows, so they come before any timeout.
    queued = runtime.clock == "live" or any(pools[name].topics - _STARTS_WORK - _NO_WORK for name in live)
    _warn_of_old_dates(runtime, pools)

    def submit(batch: list[Item], finished: bool) -> Commit:
        mark = Bookmark(progress.inputs, progress.hash.hexdigest(), finished, runtime.commits + bool(batch))
        return runtime.submit(batch, bookmark=(key, msgspec.json.encode(mark)), queued=queued, live_pools=live)

    while not stopped():
        batch: list[Item] = []
        size_bytes = 0
        try:
            while len(batch) < FRAME_INPUTS and size_bytes < FRAME_BYTES and (item := next(items, None)):
                batch.append(item)
                progress.add(item)
                size_bytes += len(item[1])
        except (AveError, OSError):
            # What came before the fault is applied, so the run goes on from here once the file is mended.
            yield submit(batch, False)
            raise
        yield submit(batch, item is None)
        if item is None:
            if queued and (ticks := runtime.tick(live)):
                yield ticks
                yield submit([], True)  # The bookmark counts the ticks as part of this run.
            return


def _happens_now(held: PoolDates, timeline: Timeline) -> bool:
    """A pool in the past stays there for undated answers, since the rest of its log may follow them."""
    if held.dated or timeline is Timeline.UNSET:
        return False
    return bool(held.topics & _STARTS_WORK if timeline is Timeline.PAST else held.topics - _NO_WORK)


def _warn_of_old_dates(runtime: Runtime, pools: Mapping[str, PoolDates]) -> None:
    for name, held in pools.items():
        if math.isfinite(held.latest_s) and runtime.timeline(name) is Timeline.PRESENT:
            clock_s = runtime.look(name, lambda pool: pool.now_s or 0.0)
            if held.latest_s < clock_s - LEAP_S:
                log.warning("pool %r: its clock is already past these dates, so they will not move it", name)


def _resume(runtime: Runtime, inputs: Inputs, stored: bytes | None) -> tuple[Iterator[Item], _Progress]:
    mark = None if stored is None else msgspec.json.decode(stored, type=Bookmark)
    if mark and mark.inputs and not (mark.finished and mark.commit != runtime.commits):
        items, progress = iter(inputs), _Progress()
        for item in itertools.islice(items, mark.inputs):
            progress.add(item)
        if progress.hash.hexdigest() == mark.digest:
            log.warning(
                "skipping the first %d inputs, which an earlier run applied (--again repeats them)", mark.inputs
            )
            return items, progress
        if not mark.finished:
            log.warning("the files have changed since their run was cut short, so they are applied from the start")
    return iter(inputs), _Progress()


def feed_stream(runtime: Runtime, items: Iterable[Item], stopped: Callable[[], bool] = bool) -> Iterator[Commit]:
    """Applies inputs as they come, as many at once as are waiting, and ticks once it has caught up."""
    waiting: queue.Queue[Item | BaseException | None] = queue.Queue(FRAME_INPUTS)

    def pump() -> None:
        try:
            for item in items:
                waiting.put(item)
        except BaseException as error:
            waiting.put(error)
        else:
            waiting.put(None)

    threading.Thread(target=pump, name="input", daemon=True).start()
    # A pipe does not say how long its lines have waited, and results among them must come before a tick.
    wait_s = _POLL_S
    behind_at = ticked_at = looked_at = time.monotonic()
    while True:
        stopping = stopped()
        batch, end = _take(waiting, 0.0 if stopping else wait_s)
        if batch:
            yield runtime.submit(batch, queued=True)
        if end is not None and not isinstance(end, queue.Empty | queue.Full):
            raise end
        if end is None:
            yield runtime.tick()
        if end is None or stopping:
            return
        moment = time.monotonic()
        if isinstance(end, queue.Full) or moment - looked_at > SETTLE_S:
            behind_at = moment
        looked_at, due_s = moment, None
        if moment - behind_at >= SETTLE_S or moment - ticked_at >= MOST_BEHIND_S:
            ticked_at = moment
            yield runtime.tick()
            due_s = runtime.seconds_to_tick()
        wait_s = _POLL_S if due_s is None else min(_POLL_S, due_s)


def _take(
    waiting: "queue.Queue[Item | BaseException | None]", wait_s: float
) -> tuple[list[Item], BaseException | None]:
    """A batch, and what ended it: `Empty`, `Full`, the reader's own error, or None for the end of the input."""
    batch: list[Item] = []
    size_bytes = 0
    try:
        item = waiting.get(timeout=wait_s)
        while isinstance(item, tuple):
            batch.append(item)
            size_bytes += len(item[1])
            if len(batch) >= FRAME_INPUTS or size_bytes >= FRAME_BYTES:
                return batch, queue.Full()
            item = waiting.get_nowait()
    except queue.Empty as empty:
        return batch, empty
    return batch, item
