"""Moves a fold through records that another engine version made, following their advice and not making its own."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping

from ave_core.events.base import Input
from ave_core.events.control import Tick
from ave_core.events.parsing import Refusal, parse_event
from ave_core.lifecycle.precedent import Fields
from ave_core.retrace import following
from streams.journal.fold import Fold, Step
from streams.journal.frames import Frame
from streams.journal.records import Record
from streams.journal.sealing import Damaged
from streams.journal.subjects import SUBJECT_KEYS, fields_of

_GAVE_UP_WAITING = "did not arrive"
"""In the dead letter of an earlier input that was held, which says nothing of the input that is being applied."""
_LEFT_AS_IT_WAS = re.compile("^a repeat of an earlier | after the candidate was (accepted|rejected|withdrawn)$")
"""The reasons given for a repeat and for a late verdict."""


def retrace(fold: Fold, frame: Frame, record: Record) -> Iterator[Step]:
    """Applies the frame one input at a time. The steps' outputs are not advice: the record's are."""
    published: defaultdict[int, list[Fields]] = defaultdict(list)
    for offset, text in zip(record.output_offsets, record.outputs, strict=True):
        published[offset].append(fields_of(text))
    pool, _ = fold.started(frame)
    steps = fold.steps(frame, record.reads.get, instead=_without_effect(frame, record, published))
    for offset in range(record.offset, record.end):
        with following(pool, published[offset]):
            step = next(steps, None)
        if step is None:
            raise Damaged(f"pool {fold.name!r}, offset {offset}: the record covers other inputs than its frame holds")
        named = (fields_of(frame.texts[step.place]), *published[offset])
        fold.index(name for fields in named for key in SUBJECT_KEYS if isinstance(name := fields.get(key), str))
        yield step
    next(steps, None)


def _without_effect(
    frame: Frame, record: Record, published: Mapping[int, list[Fields]]
) -> dict[int, list[Input | Refusal]]:
    """What stands for each input that changed no open work then. This engine might act on it, and nobody would hear."""
    texts = [frame.texts[place] for place in record.applied(frame)]
    instead: dict[int, list[Input | Refusal]] = {}
    for offset, (answer, *others) in published.items():
        if answer["type"] == "DeadLetter" and not others and _GAVE_UP_WAITING not in answer["reason"]:
            instead[offset] = [Refusal(answer["reason"], b"")]
        elif answer["type"] == "EvidenceStateDelta" and _LEFT_AS_IT_WAS.search(answer["reasons"][0]):
            event = parse_event(texts[offset - record.offset])
            revised = any(output.get("candidate_id") == answer["subject"] for output in others)
            if isinstance(event, Input) and not revised:
                instead[offset] = [Tick(pool=event.pool, at=event.at)]
    return instead
