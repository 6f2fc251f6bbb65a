"""A read-only copy of a pool's state, so that a page which asks every second has each input refolded only once."""

import threading
from collections.abc import Callable
from typing import TypeVar

from ave_core import Pool
from ave_core.errors import AveError
from streams.journal import Fold, JournalReader, recover
from streams.journal.fold import CHECKPOINT_INPUTS
from streams.journal.reader import chain_fault

Result = TypeVar("Result")


class Follower:
    def __init__(self, reader: JournalReader, pool: str) -> None:
        self._reader, self._pool = reader, pool
        self._lock = threading.Lock()
        self._fold: Fold | None = None

    def look(self, read: Callable[[Pool], Result]) -> Result | None:
        """As of the last record. None if the engine cannot get there, which a full recomputation will explain."""
        with self._lock:
            fold, self._fold = self._fold, None
            try:
                if fold is None or not self._catch_up(fold):
                    fold = recover(self._reader, self._pool)
                    fold.read_only()
            except AveError:
                return None
            self._fold = fold
            return None if fold.pool is None else read(fold.pool)

    def _catch_up(self, fold: Fold) -> bool:
        """False where a checkpoint is the shorter way, or the record is not what this fold makes of the inputs."""
        if self._reader.end(self._pool) - fold.offset > CHECKPOINT_INPUTS:
            return False
        for frame, record in self._reader.entries(self._pool, fold.offset):
            if record.engine != fold.engine or chain_fault(fold, frame, record):
                return False
            again = fold.redo(frame, record)
            if again is None or again.outputs != record.outputs:
                return False
        return True
