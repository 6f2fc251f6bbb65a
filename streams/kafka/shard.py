"""Runs one journal partition: recovers it, feeds it frames, and commits while it folds on."""

import asyncio
import logging
import time
from collections.abc import Callable, Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, TypeVar

from confluent_kafka import Message

from streams.codecs import Encoder, RegistryUnavailable
from streams.journal import Damaged
from streams.kafka.connections import Unavailable
from streams.kafka.history import CacheDamaged, HistoryCache
from streams.kafka.log import Log
from streams.kafka.partition import Aside, Partition
from streams.kafka.publisher import Batch, Publisher
from streams.kafka.topics import DECISIONS, JOURNAL

log = logging.getLogger(__name__)
Result = TypeVar("Result")

RETRY_S = 1.5
"""Longer than a heartbeat, so that a worker that was fenced learns of the rebalance before it fences back."""
LOOK_S = 1.0
"""How often a quiet partition looks for frames that Faust did not deliver."""
_FIRST_LOOK_S = 0.02
"""Faust delivers nothing for up to a second after a rebalance, so the looks start closer together."""
_ASIDE_WAIT_S = 0.2
"""How long a heavy frame may keep the other pools waiting."""
_GAP_FRAMES = 64
_WAITING_FRAMES = 64
_FEW_OUTPUTS = 200
_COLLECT_S = 1.0
_MARKERS_S = 0.003
"""The broker ends a transaction after it has answered. If the next begins too soon, librdkafka waits 20 ms."""


class Shard:
    """The folds run on the event loop. Whatever waits for Kafka runs on the shard's own thread.

    Faust's position is not trusted: it can skip or repeat a frame after a rebalance. A frame is taken only if
    it is the next one, and any that were missed are read directly.
    """

    def __init__(self, source: Log, number: int, folder: Path, encoder: Encoder | None = None) -> None:
        self.number = number
        self.partition: Partition | None = None
        """None while it recovers."""
        self.journal_end = 0
        self.folded_at: dict[str, float] = {}
        """When each pool last had a frame, on the monotonic clock."""
        self._source, self._encoder = source, encoder
        self._folder = folder / f"{source.found[DECISIONS].id.replace('/', '_')}-{number}"
        self._thread = ThreadPoolExecutor(1, f"ave-partition-{number}")
        self._wake = asyncio.Event()
        self._active = asyncio.Event()
        self._active.set()
        self._saved = asyncio.Event()
        self._ended = False
        self._look_s = _FIRST_LOOK_S
        self._failure: Exception | None = None
        self._gap: Generator[Message, None, None] | None = None
        self._waiting: dict[int, bytes | None] = {}
        self._held: list[Publisher | HistoryCache] = []

    @property
    def lag(self) -> int:
        """Frames not yet folded."""
        return max(0, self.journal_end - self.partition.position) if self.partition else 0

    def offer(self, position: int, value: bytes | None) -> None:
        """Never blocks. A frame that cannot be folded now waits, or is dropped and read again later."""
        self.journal_end = max(self.journal_end, position + 1)
        if not self._fold(position, value) and (self.partition is None or position >= self.partition.position):
            self._waiting[position] = value
            if len(self._waiting) > _WAITING_FRAMES:
                del self._waiting[next(iter(self._waiting))]
        self._wake.set()

    def _fold(self, position: int, value: bytes | None) -> bool:
        partition = self.partition
        if partition is None or self._failure is not None or not self._active.is_set():
            return False
        if partition.full or partition.held_up:
            return False
        try:
            pool = partition.apply(position, value, set_aside=True)
        except Exception as error:
            # Faust would log it and go on with the next frame.
            self._failure = error
            return False
        if pool is not None:
            self.folded_at[pool] = time.monotonic()
            self._waiting.pop(position, None)
        return pool is not None

    async def pause(self) -> None:
        """Commits what is folded, with checkpoints, and rests. A successor then has nothing to recompute."""
        if self._active.is_set():
            self._active.clear()
            self._saved.clear()
        self._wake.set()
        if self.partition is not None:
            await self._saved.wait()

    def resume(self) -> None:
        self._look_s = _FIRST_LOOK_S
        self._active.set()

    async def run(self) -> None:
        """Until it is cancelled. It raises only what no retry can mend."""
        afresh = False
        try:
            while True:
                await self._active.wait()
                try:
                    self.partition = await self._blocking(self._recover, afresh)
                    afresh = False
                    log.info("partition %d: folding from frame %d", self.number, self.partition.position)
                    await self._serve(self.partition)
                except CacheDamaged as error:
                    if afresh:
                        raise
                    afresh = True
                    log.warning("rebuilding a local store from Kafka: %s", error)
                except (Unavailable, RegistryUnavailable) as error:
                    log.warning("partition %d will recover: %s", self.number, error)
                self.partition, self._failure = None, None
                self._saved.set()
                await self._blocking(self._release)
                await asyncio.sleep(RETRY_S)
        finally:
            self.partition, self._ended = None, True
            self._saved.set()
            released = self._blocking(self._release)
            self._thread.shutdown(wait=False)
            await released

    def _recover(self, afresh: bool) -> Partition:
        history = HistoryCache.open(self._folder, afresh)
        self._held.append(history)
        publisher = Publisher(self._source, self.number, self._encoder)
        self._held.append(publisher)
        partition = Partition(self._source, publisher, history, self._check_wanted)
        self.journal_end = self._source.end(JOURNAL, self.number)
        return partition

    def _check_wanted(self) -> None:
        if self._ended:
            raise Unavailable(f"partition {self.number} has moved to another worker")

    def _release(self) -> None:
        self._close_gap()
        while self._held:
            self._held.pop().close()

    async def _serve(self, partition: Partition) -> None:
        while True:
            self._wake.clear()
            if self._failure is not None:
                raise self._failure
            if partition.aside is not None and partition.aside.wants_attention:
                await self._attend(partition, partition.aside)
            elif not self._active.is_set() and partition.aside is not None:
                partition.aside.holds_up = True
            elif not self._active.is_set():
                await self._commit(partition, partition.seal(save=True))
                self._saved.set()
                await self._active.wait()
            elif partition.position in self._waiting and not partition.full:
                self._fold(partition.position, self._waiting[partition.position])
                await asyncio.sleep(0)
            elif partition.has_work:
                await self._commit(partition, partition.seal())
            elif self.lag:
                await self._fill_gap(partition)
            elif partition.history.behind:
                await self._blocking(partition.history.fill)
            else:
                await self._rest()

    async def _attend(self, partition: Partition, aside: Aside) -> None:
        """Waits briefly for the frame that is aside. If it is slow, the other pools go on without it."""
        done = asyncio.wrap_future(aside.record)
        done.add_done_callback(lambda _: done.exception())  # `rejoin` raises it.
        done.add_done_callback(lambda _: self._wake.set())
        await asyncio.wait([done], timeout=_ASIDE_WAIT_S)
        if aside.record.done():
            partition.rejoin()
            self.folded_at[aside.fold.name] = time.monotonic()
            return  # Every frame of a large pool comes this way, so they must share transactions like any others.
        aside.holds_up = False
        if partition.has_work:
            await self._commit(partition, partition.seal())

    async def _commit(self, partition: Partition, batch: Batch) -> None:
        """The broker's answers to a large batch are collected here, between frames.

        confluent-kafka takes the GIL for each message's answer. Doing that on another thread, while a fold runs,
        costs a tenth of the worker's time.
        """
        if large := sum(len(record.outputs) for record in batch.records) > _FEW_OUTPUTS:
            await self._blocking(partition.publisher.send, batch)
            deadline = time.monotonic() + _COLLECT_S
            while partition.publisher.collect() and time.monotonic() < deadline:
                await asyncio.sleep(0.001)
        await self._blocking(partition.commit, batch, large)
        if partition.history.behind and self._active.is_set():
            await self._blocking(partition.history.fill)
        await asyncio.sleep(_MARKERS_S)

    async def _fill_gap(self, partition: Partition) -> None:
        """Reads up to the frames that are waiting, which brings the partition back in step with Faust."""
        while self.lag and partition.position not in self._waiting and self._failure is None and self._active.is_set():
            messages = await self._blocking(self._read_gap, partition.position, self.journal_end)
            for message in messages:
                if partition.aside is not None and partition.aside.wants_attention:
                    await self._attend(partition, partition.aside)
                if partition.full and self._failure is None:
                    await self._commit(partition, partition.seal())
                self._fold(message.offset() or 0, message.value())
                await asyncio.sleep(0)
            if len(messages) < _GAP_FRAMES:
                return

    def _read_gap(self, start: int, stop: int) -> list[Message]:
        """Goes on with the last scan while that still leads to `start`."""
        messages = list(islice(self._gap, _GAP_FRAMES)) if self._gap else []
        if not messages or not (messages[0].offset() or 0) <= start <= (messages[-1].offset() or 0):
            self._close_gap()
            self._gap = self._source.scan(JOURNAL, self.number, start, stop)
            messages = list(islice(self._gap, _GAP_FRAMES))
            if not messages or messages[0].offset() != start:
                raise Damaged(f"partition {self.number} of the journal has no frame at offset {start}")
        return messages

    def _close_gap(self) -> None:
        if self._gap is not None:
            self._gap.close()
            self._gap = None

    async def _rest(self) -> None:
        if self._gap is not None:
            await self._blocking(self._close_gap)
        with suppress(TimeoutError):
            async with asyncio.timeout(self._look_s):
                await self._wake.wait()
                return
        end = await self._blocking(self._source.end, JOURNAL, self.number)
        self.journal_end = max(self.journal_end, end)
        self._look_s = _FIRST_LOOK_S if self.lag else min(LOOK_S, 1.25 * self._look_s)

    def _blocking(self, call: Callable[..., Result], *arguments: Any) -> "asyncio.Future[Result]":
        return asyncio.get_running_loop().run_in_executor(self._thread, call, *arguments)
