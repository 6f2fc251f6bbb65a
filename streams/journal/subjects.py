"""The work units and candidates that an event names. Checkpoints index them, so that a story is found quickly."""

from collections.abc import Iterable
from typing import Any

from pydantic_core import from_json

from ave_core.events.base import Input, Output
from ave_core.events.parsing import Refusal

SUBJECT_KEYS = ("work_unit_id", "candidate_id")


def fields_of(text: bytes) -> dict[str, Any]:
    """The fields of an input, valid or not. Whatever is not a JSON object has none."""
    try:
        fields = from_json(text, allow_inf_nan=False)
    except ValueError:
        return {}
    return fields if isinstance(fields, dict) else {}


def note_subjects(subjects: set[str | None], events: Iterable[Input | Refusal | Output]) -> None:
    """Adds what the events name, and None, which is quicker to add than to test for."""
    for event in events:
        if type(event) is Refusal:
            fields = {key: value for key, value in fields_of(event.raw).items() if isinstance(value, str)}
        else:
            fields = event.__dict__
        subjects.add(fields.get("work_unit_id"))
        subjects.add(fields.get("candidate_id"))
