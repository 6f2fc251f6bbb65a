"""Moves a fold through records that another engine version made, following their advice and not making its own."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from ave_core.events.parsing import Refusal
from ave_core.lifecycle.precedent import Fields
from ave_core.retrace import following
from streams.journal.fold import Fold, Step
from streams.journal.frames import Frame
from streams.journal.records import Record
from streams.journal.sealing import Damaged
from streams.journal.subjects import SUBJECT_KEYS, fields_of

_GAVE_UP_WAITING = "did not arrive"
"""In the dead letter of an earlier input that was held, which says nothing of the input that is being applied."""
_COUNTED_ONCE = "a repeat of an earlier"


def retrace(fold: Fold, frame: Frame, record: Record) -> Iterator[Step]:
    """Applies the frame one input at a time. The steps' outputs are not advice: the record's are."""
    published: defaultdict[int, list[Fields]] = defaultdict(list)
    for offset, text in zip(record.output_offsets, record.outputs, strict=True):
        published[offset].append(fields_of(text))
    pool, _ = fold.started(frame)
    steps = fold.steps(frame, record.reads.get, instead=_without_effect(published))
    for offset in range(record.offset, record.end):
        with following(pool, published[offset]):
            step = next(steps, None)
        if step is None:
            raise Damaged(f"pool {fold.name!r}, offset {offset}: the record covers other inputs than its frame holds")
        named = (fields_of(frame.texts[step.place]), *published[offset])
        fold.index(name for fields in named for key in SUBJECT_KEYS if isinstance(name := fields.get(key), str))
        yield step
    next(steps, None)


def _without_effect(published: Mapping[int, list[Fields]]) -> dict[int, list[Refusal]]:
    """The inputs that were answered as refused or as repeats. This engine might act on them, and must not now."""
    instead: dict[int, list[Refusal]] = {}
    for offset, (answer, *others) in published.items():
        if others:
            continue
        if answer["type"] == "DeadLetter" and _GAVE_UP_WAITING not in answer["reason"]:
            instead[offset] = [Refusal(answer["reason"], b"")]
        elif answer.get("kind") == "note" and answer["reasons"][0].startswith(_COUNTED_ONCE):
            instead[offset] = []
    return instead
