"""Reads a pool's recorded outputs forwards or backwards."""

import time
from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple

from streams.journal import Damaged, JournalReader, Record

BUDGET_S = 0.25
"""About how long one request may scan."""
PAGE_BYTES = 8 * 1024 * 1024

_FIRST_STRETCH = 256
_LONGEST_STRETCH = 8_192

Placed = tuple[int, bytes]
"""An output's offset and JSON."""


class Page(NamedTuple):
    outputs: list[Placed]
    next: int
    """Every input before this offset has been covered."""
    more: bool


def prefixes(types: Collection[str]) -> tuple[bytes, ...]:
    """An output's `type` is its first field."""
    return tuple(b'{"type":"%b"' % name.encode() for name in types)


def _sound(reader: JournalReader, pool: str, offset: int) -> Iterator[Record]:
    for record in reader.records(pool, offset):
        if not record.intact:
            raise Damaged(
                f"pool {pool!r}: the record at offset {record.offset} does not match its hash; run ave-replay"
            )
        yield record


def page(
    reader: JournalReader,
    pool: str,
    start: int,
    types: Collection[str],
    limit: int,
    shown: Callable[[bytes], bytes | None] | None = None,
) -> Page:
    """The outputs from `start`. One input's outputs are never divided, so a page may pass the limit a little.

    `shown` gives the part of an output that the reader may see, if any.
    """
    wanted, deadline = prefixes(types), time.monotonic() + BUDGET_S
    outputs: list[Placed] = []
    reached, size_bytes = start, 0
    for record in _sound(reader, pool, start):
        if reached > start and time.monotonic() > deadline:
            return Page(outputs, reached, True)
        for offset, whole in zip(record.output_offsets, record.outputs, strict=True):
            if offset >= start and whole.startswith(wanted) and (text := shown(whole) if shown else whole):
                if (len(outputs) >= limit or size_bytes >= PAGE_BYTES) and offset > outputs[-1][0]:
                    return Page(outputs, offset, True)
                outputs.append((offset, text))
                size_bytes += len(text)
        reached = record.end
    return Page(outputs, reached, False)


def between(reader: JournalReader, pool: str, start: int, stop: int) -> Iterator[Record]:
    """The records that cover the offsets from `start` up to `stop`. The first and last may reach beyond them."""
    for record in _sound(reader, pool, start):
        yield record
        if record.end >= stop:
            return


def stretches_back(start: int, stop: int) -> Iterator[tuple[int, int]]:
    """Growing pieces of a range, newest first, for as long as one request's time lasts."""
    deadline, length = time.monotonic() + BUDGET_S, _FIRST_STRETCH
    while stop > start:
        low = max(start, stop - length)
        yield low, stop
        if time.monotonic() > deadline:
            return
        stop, length = low, min(2 * length, _LONGEST_STRETCH)
