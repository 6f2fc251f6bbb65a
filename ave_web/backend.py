"""What the server needs of a runtime."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol, TypeVar

from ave_core import Pool
from ave_web.threads import Threads
from streams.codecs import Decoder
from streams.journal import JournalReader

Result = TypeVar("Result")
Report = dict[str, Any]
Explain = Callable[[JournalReader, str, str | None], dict[str, Any]]
"""The story of an id, in a pool or in any."""
State = Callable[[JournalReader, str, int | None], Report]
"""A pool's report before an offset."""


class Event(NamedTuple):
    """A checked input."""

    source: str
    pool: str
    text: bytes
    topic: str
    confined: bool
    """A foreign document whose topic the fold must know: to limit what it may do, or to keep its refusal secret."""


class Applied(NamedTuple):
    offset: int
    outputs: list[bytes]


@dataclass(slots=True)
class Status:
    healthy: bool = True
    ready: bool = True
    input_lag: int = 0
    """Messages on the input topics that are not yet in the journal."""
    journal_lag: dict[int, int] = field(default_factory=dict)
    """Frames not yet folded, by partition."""
    sequencer: bool = True


class Backend(Protocol):
    """`write`, `tick` and `look` block. Writes for different pools may run at once, and beside `tick`."""

    name: str
    decoder: Decoder
    inline_bytes: int
    """A `write` of less than this runs on the event loop, because handing it to a thread would cost more."""

    @property
    def reader(self) -> JournalReader: ...

    def write(self, requests: Sequence[Sequence[Event]]) -> Sequence[list[Applied] | None]:
        """Makes the events durable, each request's in order. None stands for a request that is decided later."""

    def tick(self) -> bool:
        """Moves the clock if that is this server's job and a timer is due. Says whether it wrote anything."""

    def look(self, pool: str, read: Callable[[Pool], Result]) -> Result | None:
        """What `read` makes of the pool now, or None to have it recomputed from the last checkpoint."""

    def is_large(self, pool: str) -> bool:
        """Whether even a small write to the pool may take long. It never blocks."""

    def folds(self, pool: str) -> bool:
        """Whether this process is the one that folds the pool now, and so the one to act on its advice."""

    async def own_reports(self, threads: Threads) -> list[Report]:
        """Of the pools that this process folds, so that each pool's metrics come from one place."""

    def status(self) -> Status: ...
