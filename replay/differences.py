"""Names the first offset and field at which a recomputed record departs from the stored one."""

import json
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

from streams.journal import Record

_SHOWN_CHARS = 200


@dataclass(frozen=True, slots=True)
class Difference:
    pool: str
    offset: int
    field: str | None
    """Such as `RouteDecision.assignments[0].worker_id`; None where the fault is in no one field."""
    detail: str

    def __str__(self) -> str:
        where = f"pool {self.pool!r} differs at offset {self.offset}" + (f", field {self.field}" if self.field else "")
        return f"{where}: {self.detail}"


def compare(recorded: Record, again: Record | None) -> Difference | None:
    """The first difference in what was decided. The hash chain is checked apart from this."""
    if again is None or again.end - again.offset != recorded.end - recorded.offset:
        return Difference(recorded.pool, recorded.offset, None, "the record covers other inputs than its frame holds")
    if again.outputs != recorded.outputs or again.output_offsets != recorded.output_offsets:
        pairs = zip_longest(*(zip(each.output_offsets, each.outputs, strict=True) for each in (recorded, again)))
        old, new = next(pair for pair in pairs if pair[0] != pair[1])
        offset = min(side[0] for side in (old, new) if side)
        old, new = (side[1] if side and side[0] == offset else None for side in (old, new))
        return Difference(recorded.pool, offset, *_in_output(old, new))
    if again.writes != recorded.writes:
        detail = "this frame's outputs agree, but not what it kept of settled work"
        return Difference(recorded.pool, recorded.offset, "history", detail)
    return None


def _in_output(recorded: bytes | None, again: bytes | None) -> tuple[str | None, str]:
    try:
        old, new = (None if text is None else json.loads(text) for text in (recorded, again))
    except (ValueError, RecursionError):
        return None, "the recorded output is not JSON"
    kind = next((side.get("type") for side in (new, old) if isinstance(side, dict)), None)
    name = kind if isinstance(kind, str) and kind.isidentifier() else "output"
    if old is None or new is None:
        return name, "recorded, but not recomputed" if new is None else "recomputed, but not recorded"
    found = _in_value(name, old, new)
    return found or (name, "the same values are written differently")


def _in_value(path: str, old: Any, new: Any) -> tuple[str, str] | None:
    children: list[tuple[str, Any, Any]]
    if isinstance(old, dict) and isinstance(new, dict):
        children = [(f"{path}.{json.dumps(key)[1:-1]}", old.get(key, ...), new.get(key, ...)) for key in new | old]
    elif isinstance(old, list) and isinstance(new, list):
        children = [(f"{path}[{index}]", *pair) for index, pair in enumerate(zip_longest(old, new, fillvalue=...))]
    else:
        return None if old == new else (path, f"recorded {_show(old)}, recomputed {_show(new)}")
    return next(filter(None, (_in_value(*child) for child in children)), None)


def _show(value: Any) -> str:
    return "nothing" if value is ... else json.dumps(value)[:_SHOWN_CHARS]
