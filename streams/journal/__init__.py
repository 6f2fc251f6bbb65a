"""The journal: what is stored, the one fold over it, and how it is read back. It knows no store.

A pool's journal is a run of `Frame`s of raw inputs. `Fold.apply` turns each frame into a `Record` of the outputs,
hash-chained to the one before, and `Fold.checkpoint` saves the state between frames. A runtime works in this order:

1. `fold = recover(reader, pool)`, which refolds from the newest sound checkpoint to the last record.
   Where another engine version wrote those records, it follows their advice: see `streams.journal.takeover`.
2. If `fold.needs_marker`, store `fold.checkpoint()` before anything else: the engine's version has changed.
3. For each frame, `record = fold.apply(frame, history)`. Make the frame and the record durable, and only then
   let `record.outputs` be seen. If that fails, drop the fold and start again from 1.
4. When `fold.checkpoint_due`, and on a clean stop if `fold.unsaved`, store `fold.checkpoint()`: its chunks first and
   its manifest last, or all in one transaction.

`streams.journal.pieces` cuts anything stored into messages of a bounded size.
"""

from streams.journal.checkpoints import Checkpoint, Manifest
from streams.journal.fold import Fold
from streams.journal.frames import Frame, Stream, tick
from streams.journal.reader import JournalReader, nearest_fold, recover
from streams.journal.records import Record, Write
from streams.journal.sealing import Damaged
from streams.journal.timeline import Timeline

__all__ = [
    "Checkpoint",
    "Damaged",
    "Fold",
    "Frame",
    "JournalReader",
    "Manifest",
    "Record",
    "Stream",
    "Timeline",
    "Write",
    "nearest_fold",
    "recover",
    "tick",
]
