"""Recomputes a range of one pool's outputs and compares them with the record."""

from collections.abc import Callable
from dataclasses import dataclass, field

import ave_core
from replay.checking import Checker
from replay.differences import Difference
from replay.walking import offset_at
from streams.journal import Damaged, JournalReader, Record


@dataclass(frozen=True, slots=True)
class Span:
    """The inputs to replay. Both offsets are included; `since_s` is, and `until_s` is not."""

    from_offset: int = 0
    to_offset: int | None = None
    since_s: float | None = None
    until_s: float | None = None

    def offsets(self, reader: JournalReader, pool: str) -> range:
        start, stop = self.from_offset, reader.end(pool)
        if self.to_offset is not None:
            stop = min(stop, self.to_offset + 1)
        if self.since_s is not None:
            start = max(start, offset_at(reader, pool, self.since_s))
        if self.until_s is not None:
            stop = min(stop, offset_at(reader, pool, self.until_s))
        return range(start, max(start, stop))


@dataclass(slots=True)
class Stretch:
    """Inputs in a row that one engine version decided, and in which nothing was found wrong."""

    engine: str
    offsets: range
    outputs: int = 0

    @property
    def recomputed(self) -> bool:
        """Otherwise it was checked against the hash chain alone."""
        return self.engine == ave_core.ENGINE_VERSION


@dataclass(slots=True)
class Verdict:
    pool: str
    offsets: range
    stretches: list[Stretch] = field(default_factory=list)
    emitted: int = 0
    difference: Difference | None = None
    link: bytes = b""
    """The hash of the last record that was checked. Whoever keeps it can later tell that no record was rewritten."""

    @property
    def inputs(self) -> int:
        return sum(len(stretch.offsets) for stretch in self.stretches)

    @property
    def outputs(self) -> int:
        return sum(stretch.outputs for stretch in self.stretches)

    def add(self, engine: str, offsets: range, outputs: int) -> None:
        if not self.stretches or self.stretches[-1].engine != engine:
            self.stretches.append(Stretch(engine, offsets))
        last = self.stretches[-1]
        last.offsets = range(last.offsets.start, offsets.stop)
        last.outputs += outputs


def verify(
    reader: JournalReader,
    pool: str,
    offsets: range | None = None,
    emit: Callable[[list[bytes]], int] | None = None,
    advance: Callable[[int], object] | None = None,
) -> Verdict:
    """Replays `offsets`, by default all, and stops at the first difference.

    `emit` gets the outputs up to that difference, and says how many it kept. They are the recomputed ones or, where
    another engine version decided, the recorded ones. `advance` gets the number of inputs in each step. A frame is
    checked whole, and so are those between the checkpoint and the range, since the range rests on them.
    """
    offsets = range(reader.end(pool)) if offsets is None else offsets
    verdict = Verdict(pool, offsets)
    reached = offsets.start
    if not offsets:
        return verdict
    try:
        for recorded, again, difference in Checker(reader, pool).records(offsets.start):
            verdict.difference = difference
            stop = min(offsets.stop, recorded.end if difference is None else difference.offset)
            if stop > reached:
                outputs = _between(again or recorded, reached, stop)
                verdict.add(recorded.engine, range(reached, stop), len(outputs))
                if emit is not None:
                    verdict.emitted += emit(outputs)
                if advance is not None:
                    advance(stop - reached)
                reached = stop
            if difference is not None:
                return verdict
            verdict.link = recorded.link
            if reached >= offsets.stop:
                return verdict
        raise Damaged("the decision records end here, before the journal does")
    except Damaged as error:
        verdict.difference = Difference(pool, reached, None, str(error))
        return verdict


def _between(record: Record, start: int, stop: int) -> list[bytes]:
    if start <= record.offset and record.end <= stop:
        return record.outputs
    return [text for at, text in zip(record.output_offsets, record.outputs, strict=True) if start <= at < stop]
