"""The manifests topic, which indexes a partition so that a worker can start without reading its past.

The pools of a partition are saved together: one transaction checkpoints every pool that has changed since the last
save. It writes a `Save`, with no key, and then each pool's manifest, keyed by the pool. A manifest's locator holds:

- `chunks`: where its chunks start in the checkpoints topic;
- `from` and `to`: the offsets in the decisions topic between which lie the pool's records since its previous manifest.

A journal that release 0.1 began has manifests alone up to its upgrade.
"""

import logging
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from typing import NamedTuple

from confluent_kafka import Message

from streams.journal import Damaged
from streams.journal.pieces import Joiner
from streams.journal.sealing import Format, struct
from streams.kafka.log import Log
from streams.kafka.topics import MANIFESTS

log = logging.getLogger(__name__)

SAVE = Format(
    b"V",
    "save",
    struct(
        "Save",
        start="long",
        stop="long",
        resume="long",
        manifests={"type": "map", "values": "long"},
        key_hashes="bytes",
        key_offsets="bytes",
    ),
)
_FIRST_WINDOW = 16


class Save(NamedTuple):
    start: int
    stop: int
    """The records since the last save lie from `start` up to here in the decisions topic."""
    resume: int
    """Every frame before this offset in the journal has been folded."""
    manifests: dict[str, int]
    """The offset of each pool's latest manifest before this save."""
    key_hashes: bytes
    key_offsets: bytes
    """What those records wrote to the history, and where each of them is: see `streams.kafka.key_index`."""

    def encode(self) -> bytes:
        return SAVE.seal(self._asdict())


class Stored(NamedTuple):
    pool: str
    """Empty for a message with no key."""
    sealed: bytes
    offset: int
    """Of its first piece."""


def joined(messages: Iterable[Message]) -> Iterator[Stored]:
    joiner = Joiner()
    for message in messages:
        if (value := message.value()) and (item := joiner.feed(value, message.offset() or 0)):
            yield Stored((message.key() or b"").decode(errors="replace"), *item)


def read(source: Log, partition: int, start: int, stop: int) -> Generator[Save | Stored, None, None]:
    """The saves and the undecoded manifests in a range. A damaged save costs only time, so it is passed over."""
    with closing(source.scan(MANIFESTS, partition, start, stop)) as scan:
        for item in joined(scan):
            if item.pool:
                yield item
                continue
            try:
                yield Save(**SAVE.open(item.sealed))
            except Damaged as error:
                log.warning("%s[%d] at offset %d: %s", source.settings.topic(MANIFESTS), partition, item.offset, error)


def reach_back(source: Log, partition: int, end: int, far_enough: Callable[[Save], bool] = lambda _: True) -> int:
    """A late offset from which the first save that is read is `far_enough` back, or else 0."""
    window = _FIRST_WINDOW
    while window < end:
        with closing(read(source, partition, end - window, end)) as items:
            first = next((item for item in items if isinstance(item, Save)), None)
        if first is not None and far_enough(first):
            return end - window
        window *= 4
    return 0
