"""Moves a fold along a stored journal, from the nearest checkpoint and never across an engine's marker."""

from bisect import bisect_right
from collections.abc import Container, Iterator

import ave_core
from ave_core.errors import AveError
from streams.codecs import encode_output
from streams.journal import Checkpoint, Damaged, Fold, Frame, JournalReader, Manifest, Record, nearest_fold
from streams.journal.fold import Step
from streams.journal.reader import chain_fault
from streams.journal.takeover import retrace


class Diverged(AveError):
    """The engine does not repeat a recorded decision, so the state that it reaches is not the one that was."""

    def __init__(self, offset: int) -> None:
        super().__init__(f"the decision recorded at offset {offset} is not the recomputed one; run ave-replay")


def choose_pools(reader: JournalReader, pool: str | None) -> list[str]:
    """The named pool, which must exist, or else all."""
    pools = reader.pools()
    if pool is not None and pool not in pools:
        shown = ", ".join(map(repr, pools[:20])) or "none"
        raise AveError(f"the journal has no pool {pool!r}; it has {shown}")
    return pools if pool is None else [pool]


def walk(
    reader: JournalReader, pool: str, offset: int, fold: Fold | None = None
) -> Iterator[tuple[Fold, Frame, Record]]:
    """Each frame from `fold`, or the checkpoint before `offset`, with the fold for it. The caller applies it."""
    fold = fold or nearest_fold(reader, pool, offset)
    for frame, record in reader.entries(pool, fold.offset):
        if record.engine != fold.engine and (marker := marker_before(reader, record)):
            fold = Fold.restore(Checkpoint(marker, reader.chunks(marker)))
        fold.read_only()
        yield fold, frame, record


def marker_before(reader: JournalReader, record: Record) -> Manifest | None:
    """The checkpoint at which the record's engine took over, if this is its first record."""
    for each in reader.manifests_back(record.pool, record.offset):
        if each.offset < record.offset:
            break
        if each.marker and (each.engine, each.link) == (record.engine, record.previous):
            return each
    return None


def walk_steps(
    reader: JournalReader, pool: str, offset: int, fold: Fold | None = None, traced: Container[int] = ()
) -> Iterator[tuple[Fold, Step]]:
    """The same one input at a time, each just applied and found to give the recorded outputs.

    After an offset in `traced`, `fold.pool.trace` holds that input's working. Where another engine version decided,
    the state follows its advice, and a step's own outputs and working mean nothing.
    """
    for at, frame, record in walk(reader, pool, offset, fold):
        if fault := chain_fault(at, frame, record):
            raise Damaged(f"pool {pool!r}, offset {at.offset}: {fault}")
        own = record.engine == ave_core.ENGINE_VERSION
        for step in _confirmed(at, frame, record, traced) if own else retrace(at, frame, record):
            yield at, step
        at.adopt(record)


def _confirmed(fold: Fold, frame: Frame, record: Record, traced: Container[int]) -> Iterator[Step]:
    checked = 0
    for step in fold.steps(frame, record.reads.get, traced):
        start, checked = checked, bisect_right(record.output_offsets, step.offset, checked)
        if [encode_output(each) for each in step.outputs] != record.outputs[start:checked]:
            raise Diverged(step.offset)
        yield step


def engine_at(reader: JournalReader, pool: str, offset: int) -> str:
    """The version that decided this input, or else this one."""
    return next((record.engine for record in reader.records(pool, offset)), ave_core.ENGINE_VERSION)


def offset_at(reader: JournalReader, pool: str, time_s: float) -> int:
    """The first offset at which the pool's time has reached `time_s`, or the journal's end."""
    start = 0
    for manifest in reader.manifests(pool):
        if manifest.time_s >= time_s:
            break
        start = manifest.offset
    for fold, frame, record in walk(reader, pool, start):
        own = record.engine == ave_core.ENGINE_VERSION
        for step in fold.steps(frame, record.reads.get) if own else retrace(fold, frame, record):
            if fold.time_s >= time_s:
                return step.offset
        fold.adopt(record)
    return reader.end(pool)
