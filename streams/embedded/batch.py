"""One batch of inputs on its way through the folds: held to the limit of pools, framed by pool, and given a time."""

from collections.abc import Container
from dataclasses import dataclass
from typing import NamedTuple

from ave_core.events.base import RESERVED_POOL
from streams.embedded.commit import Commit
from streams.embedded.pools import Pools
from streams.journal import Frame, Record, Stream

FRAME_BYTES = 1024 * 1024


class Arrival(NamedTuple):
    source: str
    pool: str
    text: bytes
    refusal: str | None = None


@dataclass(frozen=True, slots=True)
class Batch:
    """The caller has claimed every pool that it names. `Runtime` and its `submit` explain the settings."""

    pools: Pools
    received_s: float
    live_pools: Container[str]
    seed: int | None
    models: bool
    stream: Stream | None = None
    queued: bool = False

    def fold(self, inputs: list[Arrival]) -> Commit:
        return Commit(self._records(inputs), [each.pool for each in inputs])

    def fold_within_limit(self, inputs: list[Arrival]) -> Commit:
        """What would pass the limit of pools goes to the reserved pool, as a refusal."""
        records: list[Record] = []
        order: list[str] = []
        waiting: list[Arrival] = []
        refusal = None
        for each in inputs:
            if refusal is None and self.pools.limit.would_pass({each.pool}):
                records += self._records(waiting)  # Some of their pools may turn out to be empty.
                waiting = []
            if refusal := self.pools.limit.admit(each.pool):
                each = each._replace(pool=RESERVED_POOL, refusal=refusal)
            waiting.append(each)
            order.append(each.pool)
        return Commit(records + self._records(waiting), order)

    def _records(self, inputs: list[Arrival]) -> list[Record]:
        records = [self.pools.open(frame.pool).apply(frame, self.models) for frame in self._frames(inputs)]
        for name in {record.pool for record in records}:
            self.pools.note(name)
        return records

    def _frames(self, inputs: list[Arrival]) -> list[Frame]:
        clocks_s: dict[str, float | None] = {}
        frames: dict[str, Frame] = {}
        for source, pool, text, refusal in inputs:
            if pool not in frames:
                frames[pool], clocks_s[pool] = Frame(pool, self.received_s), self._clock_s(pool)
                if self.seed is not None:
                    frames[pool].seed = self.seed
            frames[pool].add(text, source, clocks_s[pool], refusal, self.stream)
        return [part for frame in frames.values() for part in frame.cut(FRAME_BYTES)]

    def _clock_s(self, pool: str) -> float | None:
        """The time that a pool's next inputs carry, or None where it follows their `at`."""
        if pool not in self.live_pools:
            return None
        if self.queued:
            fold = self.pools.open(pool).fold
            if fold.pool is not None and (timer_s := fold.next_timer_s) is not None and timer_s <= self.received_s:
                return fold.pool.now_s or self.received_s
        return self.received_s
