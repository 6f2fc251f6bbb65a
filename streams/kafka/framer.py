"""Sorts a batch of input messages into each pool's frames, and refuses what is past a limit."""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from ave_core.events.base import RESERVED_POOL
from ave_core.events.parsing import RAW_BYTES
from ave_core.pool_limit import PoolLimit
from streams.codecs import Decoded, Decoder, RegistryUnavailable
from streams.codecs.decoder import plain_pool
from streams.journal import Frame
from streams.journal.frames import encodable
from streams.kafka.inputs import Item, Lane
from streams.kafka.members import NOBODY, Roster

FRAME_BYTES = 256 * 1024
_SPARE_BYTES = 64 * 1024
_RECOUNT_S = 1.0

Row = tuple[int, int, int, bytes]
"""An `Item` whose value is decoded."""
Refusals = dict[tuple[int, int], str]
"""By the lane's number and the offset."""


class Framer:
    """`wait_for_registry` is called with each outage, and returns to have the input tried again, or raises.

    `empty_pools` names the pools that hold nothing, which do not count against the limit.
    """

    def __init__(
        self,
        decoder: Decoder,
        live: bool,
        message_bytes: int,
        wait_for_registry: Callable[[Exception], None],
        empty_pools: Callable[[], Iterable[str]] = tuple,
    ) -> None:
        self._decoder, self._live, self._wait_for_registry = decoder, live, wait_for_registry
        self._empty_pools, self._recounted_at = empty_pools, -math.inf
        self._event_bytes = message_bytes - FRAME_BYTES - _SPARE_BYTES
        self._limit = PoolLimit()

    def know(self, pools: Iterable[str]) -> None:
        """Counts pools that are already in the journal against the limit."""
        self._limit.admitted.update(pools)

    def frames(self, batch: list[Item], lanes: list[Lane], roster: Roster = NOBODY) -> Iterator[Frame]:
        received_s = time.time()
        by_pool, refusals = self._sorted(batch, lanes, roster)
        for pool, rows in by_pool.items():
            yield from self._frame(pool, received_s, rows, lanes, refusals).cut(FRAME_BYTES)

    def _sorted(self, batch: list[Item], lanes: list[Lane], roster: Roster) -> tuple[dict[str, list[Row]], Refusals]:
        by_pool: dict[Any, list[Any]] = defaultdict(list)
        refusals, known = {}, self._limit.admitted
        for item in batch:
            own = lanes[item[1]].own
            if own or (pool := item[3] and plain_pool(item[3])) not in known:
                decoded = self._decoded(item[3])
                pool, text, refusal = self._within_limits(*(roster.admit(own, decoded, known) if own else decoded))
                item = (*item[:3], text)
                if refusal is not None:
                    refusals[item[1:3]] = refusal
            by_pool[pool].append(item)
        return by_pool, refusals

    def _frame(self, pool: str, received_s: float, rows: list[Row], lanes: list[Lane], refusals: Refusals) -> Frame:
        times_ms, numbers, offsets, texts = zip(*rows, strict=True)
        indexes = {number: index for index, number in enumerate(dict.fromkeys(numbers))}
        places = {number: f"{lanes[number].topic}[{lanes[number].partition}]@" for number in indexes}
        reasons = [refusals.get(row[1:3]) for row in rows] if refusals else []
        return Frame(
            pool,
            received_s,
            texts=list(texts),
            sources=[f"{places[number]}{offset}" for number, offset in zip(numbers, offsets, strict=True)],
            watermarks_s=[time_ms / 1000 for time_ms in times_ms] if self._live else [],
            streams=[lanes[number].stream for number in indexes],
            stream_indexes=[indexes[number] for number in numbers],
            positions=list(offsets),
            refusals={index: encodable(reason) for index, reason in enumerate(reasons) if reason is not None},
        )

    def _within_limits(self, pool: str, text: bytes, refusal: str | None) -> Decoded:
        if crowded := self._limit.admit(pool, self._recounted):
            pool, refusal = RESERVED_POOL, crowded
        if len(text) > self._event_bytes:
            text = text[: RAW_BYTES + 1]
            refusal = refusal or (
                f"the event is larger than the {self._event_bytes} bytes that the journal's max.message.bytes allows"
            )
        return Decoded(pool, text, refusal)

    def _recounted(self) -> Iterable[str]:
        """The empty pools. Finding them reads the log, so it is done at most once a second."""
        if time.monotonic() - self._recounted_at <= _RECOUNT_S:
            return ()
        empty, self._recounted_at = list(self._empty_pools()), time.monotonic()
        return empty

    def _decoded(self, value: bytes | None) -> Decoded:
        """An outage holds every input back, since none may overtake this one."""
        while True:
            try:
                return self._decoder.decode(value)
            except RegistryUnavailable as error:
                self._wait_for_registry(error)
