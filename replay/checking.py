"""Checks a pool's records one after another: this engine's by recomputing them, and every one against the chain."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import msgspec

import ave_core
from replay.differences import Difference, compare
from replay.walking import marker_before
from streams.journal import Checkpoint, Fold, Frame, JournalReader, Manifest, Record, nearest_fold
from streams.journal.reader import chain_fault


class Checked(NamedTuple):
    recorded: Record
    again: Record | None
    """What this engine makes of the inputs. None where another version made the record, or it cannot be redone."""
    difference: Difference | None


class _Place(NamedTuple):
    """The end of the chain so far."""

    offset: int
    link: bytes
    engine: str | None
    """None before the first record."""


class Checker:
    def __init__(self, reader: JournalReader, pool: str) -> None:
        self._reader, self._pool = reader, pool
        self._manifests: defaultdict[int, list[Manifest]] = defaultdict(list)
        for manifest in reader.manifests(pool):
            self._manifests[manifest.offset].append(manifest)

    def records(self, offset: int) -> Iterator[Checked]:
        """From the checkpoint before `offset`. Stop at the first difference.

        Only the record after it can show that another engine's record was rewritten, so each waits for that one.
        """
        waiting = None
        for checked in self._one_by_one(offset):
            if waiting is not None:
                yield self._vouched_for(waiting, checked.recorded)
            waiting = checked if checked.again is None and checked.difference is None else None
            if waiting is None:
                yield checked
        if waiting is not None:
            yield waiting

    def _vouched_for(self, checked: Checked, following: Record) -> Checked:
        record = checked.recorded
        if following.intact and following.offset == record.end and following.previous != record.link:
            fault = "the decision record is not the one that the next record was chained to"
            return checked._replace(difference=Difference(self._pool, record.offset, None, fault))
        return checked

    def _one_by_one(self, offset: int) -> Iterator[Checked]:
        fold = nearest_fold(self._reader, self._pool, offset)
        place = _Place(fold.offset, fold.link, fold.engine if fold.offset else None)
        for frame, record in self._reader.entries(self._pool, fold.offset):
            fault = chain_fault(place, frame, record)
            recomputable = record.engine == ave_core.ENGINE_VERSION and record.offset == place.offset
            if place.engine not in (None, record.engine):
                if (marker := marker_before(self._reader, record)) is None:
                    fault = fault or f"no marker shows that engine {record.engine} took over from {place.engine} here"
                    recomputable = False
                elif recomputable:
                    fold = Fold.restore(Checkpoint(marker, self._reader.chunks(marker)))
            again, difference = self._recompute(fold, frame, record, fault) if recomputable else (None, None)
            if difference is None and (fault := fault or self._checkpoint_fault(record)):
                difference = Difference(self._pool, place.offset, None, fault)
            yield Checked(record, again, difference)
            place = _Place(record.end, record.link, record.engine)

    def _checkpoint_fault(self, record: Record) -> str | None:
        for manifest in self._manifests.get(record.end, ()):
            if manifest.link != record.link or not (manifest.marker or manifest.engine == record.engine):
                return "the decision record is not the one that the next checkpoint was taken after"
        return None

    def _recompute(
        self, fold: Fold, frame: Frame, record: Record, fault: str | None
    ) -> tuple[Record | None, Difference | None]:
        fold.read_only()
        try:
            again = fold.redo(frame, record)
        except msgspec.DecodeError:
            detail = fault or "the record's history cannot be read"
            return None, Difference(self._pool, record.offset, "history", detail)
        if (difference := compare(record, again)) is None:
            return again, None
        detail = f"{difference.detail} ({fault})" if fault else difference.detail
        return again, replace(difference, pool=self._pool, detail=detail)
