"""One node: the sequencer when it is elected, the folds of its share of the journal, and any further services."""

import asyncio
import gc
import itertools
import logging
import math
import shutil
import signal
import time
from collections.abc import Callable, Coroutine, Iterable, Iterator
from contextlib import AbstractAsyncContextManager, AsyncExitStack, contextmanager, suppress
from operator import itemgetter
from pathlib import Path
from typing import Any, NamedTuple

import filelock

from ave_core.errors import AveError
from streams.codecs import Encoder, OutputFormat
from streams.journal import Fold
from streams.kafka import connections, safeguards, topics
from streams.kafka.app import FoldApp
from streams.kafka.log import Log
from streams.kafka.sequencer import Sequencer
from streams.kafka.shard import Shard
from streams.kafka.ticks import Ticks
from streams.settings import Settings

log = logging.getLogger(__name__)

HANDOVER_S = 3.0
"""How long a rebalance waits for checkpoints. Without them the successor recomputes a little."""
STOP_S = 10.0
TABLE_S = 2.0
"""The least time between two versions of a pool's rows."""
_TABLE_SHARE = 0.03
_BEAT_S = 0.1

Service = Callable[["Worker"], AbstractAsyncContextManager[Any]]
"""Entered on the worker's event loop before it joins its groups, and left when it stops."""


class Status(NamedTuple):
    healthy: bool
    ready: bool
    """It has joined its group and recovered every partition that it was given."""
    sequencer: bool
    input_lag: int
    """Input messages not yet journaled. Only the sequencer knows; the others say 0."""
    journal_lag: dict[int, int]
    """Frames not yet folded, for each of this worker's partitions."""


class Worker:
    """Making one checks the cluster and creates missing topics. `live` is False to follow the events' own `at`."""

    def __init__(self, settings: Settings, data_dir: Path, live: bool = True, output: OutputFormat = "json") -> None:
        self.settings = settings
        self._data_dir, self._live = data_dir.absolute(), live
        self._encoder = None if output == "json" else Encoder(output, settings.registry_config())
        found = topics.ensure(connections.connect(settings), settings)
        self.log = Log(settings)
        self.members = self.log.members
        safeguards.check(self.log, found)
        message_bytes = safeguards.message_limits(self.log, [topics.JOURNAL])[topics.JOURNAL]
        self._sequencer = Sequencer(self.log, live, message_bytes)
        self._shards: dict[int, tuple[Shard, asyncio.Task[None]]] = {}
        self._leaving: dict[int, asyncio.Task[None]] = {}
        self._shown: dict[str, tuple[int, float]] = {}
        """The offset in each pool's rows, and when they were written."""
        self._show_at = 0.0
        self._joined = False
        self._stopping = asyncio.Event()
        self._failure: BaseException | None = None

    def status(self) -> Status:
        shards = [shard for shard, _ in self._shards.values()]
        healthy = self._failure is None
        ready = healthy and self._joined and not self._stopping.is_set() and all(shard.partition for shard in shards)
        lags = {shard.number: shard.lag for shard in shards}
        return Status(healthy, ready, self._sequencer.leading, self._sequencer.lag, lags)

    def fold(self, pool: str) -> Fold | None:
        """The pool's state, if this worker has it. Read it on the event loop; it may be ahead of the last commit."""
        shard, _ = self._shards.get(topics.partition_of(pool, self.log.partitions), (None, None))
        return shard.partition.folds.get(pool) if shard and shard.partition else None

    def stop(self) -> None:
        self._stopping.set()

    async def run(self, services: Iterable[Service] = ()) -> None:
        """Until `stop`, SIGINT or SIGTERM. It raises whatever no retry can mend, and the process should then end."""
        loop = asyncio.get_running_loop()
        for number in (signal.SIGINT, signal.SIGTERM):
            loop.add_signal_handler(number, self.stop)
        async with AsyncExitStack() as stack:
            self._folder = stack.enter_context(_own_folder(self._data_dir))
            for service in services:
                await stack.enter_async_context(service(self))
            # Faust syncs neither a table nor its changelog offset, so after a crash only the changelog is believed.
            shutil.rmtree(self._folder / "tables", ignore_errors=True)
            self.app = FoldApp(self.settings, self.log.partitions, self._folder / "tables", self._on_frame)
            self.app.faust.on_partitions_revoked.connect(self._on_revoked)
            self.app.faust.on_partitions_assigned.connect(self._on_assigned)  # type: ignore[arg-type]
            # Faust runs a full collection for each table at each rebalance; keep the libraries out of it.
            gc.freeze()
            sequencing = self._watched(asyncio.to_thread(self._sequencer.run))
            chores = [self._watched(work) for work in (self._run_faust(), self._keep_house(), self.members.follow())]
            await self._stopping.wait()
            self._sequencer.stop()
            if self._failure is None:
                await self._pause(STOP_S)
            for task in (*chores, *(task for _, task in self._shards.values())):
                task.cancel()
            leaving = [sequencing, asyncio.ensure_future(self.app.faust.stop()), *(t for _, t in self._shards.values())]
            await asyncio.wait(leaving, timeout=STOP_S if self._failure is None else HANDOVER_S)
        if self._failure is not None:
            raise self._failure

    def _watched(self, work: Coroutine[Any, Any, None]) -> "asyncio.Task[None]":
        def ended(task: "asyncio.Task[None]") -> None:
            if not task.cancelled() and (error := task.exception()) and not self._stopping.is_set():
                self._failure = error
                self.stop()

        task = asyncio.create_task(work)
        task.add_done_callback(ended)
        return task

    async def _run_faust(self) -> None:
        app = self.app.faust
        try:
            await app.start()
            while not (app.crashed or app.should_stop):
                await asyncio.sleep(5 * _BEAT_S)
        except Exception as error:
            raise AveError(f"Faust could not start: {error!r}") from error
        raise AveError(f"Faust stopped: {app.crash_reason!r}")

    def _on_frame(self, partition: int, position: int, value: bytes | None) -> None:
        if partition in self._shards:
            self._shards[partition][0].offer(position, value)

    async def _pause(self, timeout_s: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout_s):
                await asyncio.gather(*(shard.pause() for shard, _ in self._shards.values()))

    async def _on_revoked(self, *_: Any, **__: Any) -> None:
        """Faust revokes everything at each rebalance. The folds are kept, since most partitions come back."""
        self._joined = False
        await self._pause(HANDOVER_S)

    async def _on_assigned(self, _: Any, assigned: Any, /, **__: Any) -> None:
        if self._stopping.is_set():
            return
        self.app.shorten_fetches()
        mine = {place.partition for place in assigned if place.topic == self.app.journal_topic}
        for number in self._shards.keys() - mine:
            self._leaving[number] = self._shards.pop(number)[1]
            self._leaving[number].cancel()
        for shard, _task in self._shards.values():
            shard.resume()
        for number in mine - self._shards.keys():
            shard = Shard(self.log, number, self._folder / "history", self._encoder)
            self._shards[number] = (shard, self._watched(self._run_shard(shard, self._leaving.pop(number, None))))
        self._joined = True
        log.info("assigned the journal's partitions %s", sorted(mine))

    async def _run_shard(self, shard: Shard, predecessor: "asyncio.Task[None] | None") -> None:
        try:
            if predecessor is not None:
                await asyncio.wait([predecessor])  # It still has the local store open.
        except asyncio.CancelledError:
            self._leaving[shard.number] = predecessor or self._leaving[shard.number]
            raise
        await shard.run()

    async def _keep_house(self) -> None:
        ticks = Ticks(self.settings) if self._live else None
        was_ready = False
        while True:
            await asyncio.sleep(_BEAT_S)
            ready = self.status().ready and not self.app.faust.rebalancing
            if ready and not was_ready:
                log.info("worker ready")
            was_ready = ready
            shards = [shard for shard, _ in self._shards.values()]
            if ticks is not None:
                for shard in shards:
                    ticks.request_due(shard)
            if time.monotonic() >= self._show_at:
                self._show(shards)

    def _show(self, shards: list[Shard]) -> None:
        """Brings the stalest pool's rows up to date. For any number of pools, it takes a small share of the time."""
        began = time.monotonic()
        stale = []
        for shard in shards:
            for fold in shard.partition.folds.values() if shard.partition else ():
                offset, shown_at = self._shown.get(fold.name, (0, -math.inf))
                if offset != fold.offset and began >= shown_at + TABLE_S:
                    stale.append((shown_at, shard.number, fold))
        if stale:
            _, partition, fold = min(stale, key=itemgetter(0))
            cpu_s = time.thread_time()
            if self.app.show(partition, fold):
                self._shown[fold.name] = (fold.offset, began)
                self._show_at = began + (time.thread_time() - cpu_s) / _TABLE_SHARE


@contextmanager
def _own_folder(data_dir: Path) -> Iterator[Path]:
    """The first numbered folder that no other worker holds. All that it stores can be rebuilt from Kafka."""
    for number in itertools.count():
        folder = data_dir / f"worker-{number}"
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        try:
            held = filelock.FileLock(folder / "lock", timeout=0, thread_local=False).acquire()
        except filelock.Timeout:
            continue
        with held:
            yield folder
        return
