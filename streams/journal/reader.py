"""How a stored journal is read, and how a fold is rebuilt from it."""

import logging
from collections import deque
from collections.abc import Iterator, Sequence
from typing import Protocol

import ave_core
from streams.journal.checkpoints import Checkpoint, Manifest
from streams.journal.fold import Fold
from streams.journal.frames import Frame
from streams.journal.records import Record
from streams.journal.sealing import Damaged
from streams.journal.takeover import retrace

log = logging.getLogger(__name__)


class JournalReader(Protocol):
    """Reads what has been committed, and never writes. A writer may be running.

    `tests/streams/journal/contract.py` holds the tests that every reader passes. A pool that the journal does not
    hold reads as empty. A store that cannot be reached raises `AveError`; unreadable items raise `Damaged`.
    """

    def pools(self) -> list[str]:
        """The pools that have a record, sorted."""

    def end(self, pool: str) -> int:
        """The `end` of the pool's last record."""

    def records(self, pool: str, offset: int = 0) -> Iterator[Record]:
        """The pool's records in order, from the one that covers `offset`. It ends at the last; it never waits."""

    def entries(self, pool: str, offset: int = 0) -> Iterator[tuple[Frame, Record]]:
        """The same records, each with its frame. Frames that have no record are left out."""

    def manifests(self, pool: str) -> Sequence[Manifest]:
        """The pool's readable manifests, oldest first."""

    def manifests_back(self, pool: str, offset: int | None = None) -> Iterator[Manifest]:
        """Those that are not after `offset`, newest first. Finding the first must not take longer as they grow."""

    def chunks(self, manifest: Manifest) -> list[bytes]:
        """The chunks of a checkpoint."""

    def close(self) -> None: ...


def nearest_fold(reader: JournalReader, pool: str, offset: int | None = None) -> Fold:
    """The fold at the last sound checkpoint that is not after `offset`, or else a new one."""
    for manifest in reader.manifests_back(pool, offset):
        try:
            return Fold.restore(Checkpoint(manifest, reader.chunks(manifest)))
        except Damaged as error:
            log.warning("pool %r: %s; using an earlier one", pool, error)
    return Fold(pool)


def recover(reader: JournalReader, pool: str) -> Fold:
    """The fold after the pool's last record. It refuses to go on from a state that disagrees with the record.

    Where another engine version was stopped after its last checkpoint, the fold follows what that one published.
    """
    fold = nearest_fold(reader, pool)
    if fold.left_behind is None:
        # Its checkpoint does not say, so the frame before it must.
        last, _ = next(reader.entries(pool, fold.offset - 1), (None, None))
        fold.left_behind = last is not None and not last.watermarks_s and fold.trails_the_wall
    for frame, recorded in reader.entries(pool, fold.offset):
        where = f"pool {pool!r}, offset {fold.offset}"
        if fault := chain_fault(fold, frame, recorded):
            raise Damaged(f"{where}: {fault}; restore the journal from a backup")
        if recorded.engine != ave_core.ENGINE_VERSION:
            deque(retrace(fold, frame, recorded), maxlen=0)
            fold.adopt(recorded)
            continue
        again = fold.redo(frame, recorded)
        if again is None or (again.outputs, again.writes) != (recorded.outputs, recorded.writes):
            raise Damaged(f"{where}: the recorded decisions differ from the recomputed ones; ave-replay shows where")
    if fold.offset != (end := reader.end(pool)):
        raise Damaged(f"pool {pool!r}: the state is at offset {fold.offset}, but the records end at {end}")
    return fold


class ChainEnd(Protocol):
    """Where the records so far end, as a `Fold` has it."""

    @property
    def offset(self) -> int: ...

    @property
    def link(self) -> bytes: ...


def chain_fault(end: ChainEnd, frame: Frame, record: Record) -> str | None:
    """Why this frame and record are not the ones that follow the last, if they are not."""
    if not record.intact:
        return "the decision record does not match its hash"
    if record.offset != end.offset:
        return f"the next decision record starts at offset {record.offset}"
    if record.previous != end.link:
        return "the decision record is not chained to the one before it"
    if record.frame_digest != frame.digest:
        return "the inputs are not those that the decision record was made from"
    return None
