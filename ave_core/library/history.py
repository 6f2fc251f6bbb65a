"""Items whose truth is known, as `GateAudit` events: from a data frame, a dict of columns or a list of rows."""

import hashlib
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import msgspec

from ave_core import limits
from ave_core.errors import AveError
from ave_core.library.answers import answer_of, feature_of, verdict_of

EVENT_BYTES = limits.EVENT_BYTES // 2
"""A larger audit is fed in parts of about this size."""

Json = dict[str, Any]
Columns = Mapping[str, Sequence[Any]]


def audit_events(items: Iterable[Json]) -> Iterator[Json]:
    """Each event is named after its content, so that a repeat counts once.

    Items go in the order of their hashes: every part of a sorted file is then a fair sample of it.
    """
    ordered = sorted(items, key=lambda item: hashlib.sha256(item["item_id"].encode()).digest())
    part: list[Json] = []
    size = 0
    for count, item in enumerate(ordered, 1):
        part.append(item)
        size += len(msgspec.json.encode(item))
        if size >= EVENT_BYTES or len(part) == limits.GATE_AUDIT_ITEMS or count == len(ordered):
            digest = hashlib.sha256(msgspec.json.encode(part, order="sorted")).hexdigest()
            yield {"type": "GateAudit", "audit_id": f"audit-{digest[:24]}", "items": part}
            part, size = [], 0


def columns_of(history: Any) -> Columns:
    """pandas and Polars both have `columns` and `to_list`, so neither is imported."""
    if hasattr(history, "columns") and hasattr(history, "__getitem__"):
        names = list(history.columns)
        if len(set(names)) < len(names):
            raise AveError("the history has two columns of one name")
        return {str(name): history[name].to_list() for name in names}
    if isinstance(history, Mapping):
        columns = {str(name): list(values) for name, values in history.items()}
        if len(set(map(len, columns.values()))) > 1:
            raise AveError("the history's columns differ in length")
        return columns
    rows = list(history) if isinstance(history, Iterable) else [history]
    if not all(isinstance(row, Mapping) for row in rows):
        raise AveError("the history should be a pandas or Polars frame, a dict of columns or a list of dicts")
    return {str(name): [row.get(name) for row in rows] for name in dict.fromkeys(key for row in rows for key in row)}


def votes_in_digits(column: Sequence[Any]) -> bool:
    """Whether a column holds verdicts alone, so that its ones and zeros are verdicts too."""
    with suppress(ValueError):
        return bool(set(map(verdict_of, set(map(str, column)))) - {None})
    return False


def audit_items(
    columns: Columns,
    checks: Collection[str],
    voters: Collection[str],
    truth: str,
    features: Sequence[str],
    task_class: str,
) -> Iterator[Json]:
    """The rows that have a truth. `task_class` is that of a row which names none."""
    listing = f"its columns are {', '.join(map(repr, columns))}"
    if absent := [name for name in (truth, *features) if name not in columns]:
        raise AveError(f"the history has no column {absent[0]!r}; {listing}")
    if not (present := [name for name in checks if name in columns]):
        raise AveError(f"the history has no column named after a check; {listing}")

    def read(row: int, name: str) -> Any:
        try:
            cell = columns[name][row]
            return verdict_of(cell) if name == truth else answer_of(cell, votes_in_digits=name in voters)
        except ValueError as error:
            raise AveError(f"the history's row {row}, column {name!r}: {error}") from None

    for row in range(len(columns[truth])):
        if (good := read(row, truth)) is None:
            continue
        answers = {name: read(row, name) for name in present}
        named_class = columns["task_class"][row] if "task_class" in columns else None
        yield {
            "item_id": str(row),
            "good": good,
            "task_class": task_class if feature_of(named_class) in (None, "") else str(named_class),
            "verdicts": {name: answer["verdict"] for name, answer in answers.items() if "verdict" in answer},
            "scores": {name: answer["score"] for name, answer in answers.items() if "score" in answer},
            "features": {name: feature_of(columns[name][row]) for name in features},
        }
