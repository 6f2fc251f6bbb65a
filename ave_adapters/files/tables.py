"""Events from a table: a header of field names, then one event a row. An empty cell is an omitted field."""

import difflib
import json
import logging
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ave_adapters.files.fields import event_type, field_types
from ave_adapters.files.lines import Record
from ave_adapters.tables import numbers
from ave_core.errors import AveError
from ave_core.events.catalog import INPUTS

if TYPE_CHECKING:
    from ave_adapters.tables.table import Table

log = logging.getLogger(__name__)

_PROSE_HEADINGS = re.compile(r"(^|_)(notes?|comments?|remarks?|description|title|summary|explanation|reason(ing)?)$")
_PROSE_WORDS = 4


def read_table(path: Path) -> Iterator[Record]:
    from ave_adapters.tables import formats  # which reads its text with this package

    table = formats.read_table(path, ["type"])
    if not table.columns:
        return
    headings = _headings(table)
    kinds = [event_type(cell.strip()) for cell in table.columns[headings["type"]]]
    fields = {field for kind in set(kinds) for field in field_types(kind)}
    for name, heading in list(headings.items()):
        if fields and _is_prose(name, table.columns[heading], fields):
            log.warning("%s: the column %r is prose, and was left out", path, heading)
            del headings[name]
    local = table.delimiter == ";"
    marks = {name: numbers.decimal_marks(set(table.columns[at]), local) for name, at in headings.items()}
    for row, kind in enumerate(kinds):
        cells = {name: cell for name, heading in headings.items() if (cell := table.columns[heading][row].strip())}
        try:
            event = _event(cells | {"type": kind} if kind else cells, marks)
        except (ValueError, RecursionError) as error:
            raise AveError(f"{path}: {table.place(row)}: {error}") from None
        if event:
            yield f"{path}:{table.lines[row]}", json.dumps(event).encode()


def _headings(table: "Table") -> dict[str, str]:
    """The table's heading for each field. Titles may stand above them, but never events."""
    names = [_field(heading) for heading in table.columns if heading]
    if "type" not in names or any(cell.strip() in INPUTS for row in table.titles for cell in row):
        raise AveError(f"{table.path}: needs a header row of field names, with `type` among them")
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise AveError(f"{table.path}: the column {repeated[0]!r} appears twice")
    return {_field(heading): heading for heading in table.columns if heading}


def _field(heading: str) -> str:
    """`Work unit ID` is `work_unit_id`. What follows a dot is the user's own key, and stays as typed."""
    field, dot, key = heading.partition(".")
    return re.sub(r"[\s-]+", "_", field.lower()) + dot + key


def _is_prose(name: str, cells: Sequence[str], fields: set[str]) -> bool:
    """A misspelt field is never prose: it makes a dead letter, so that no requirement is ignored."""
    field = name.partition(".")[0]
    if field in fields:
        return False
    if _PROSE_HEADINGS.search(field):
        return True
    sentences = [len(re.findall(r"[^\W\d]{2} +[^\W\d]", cell)) >= _PROSE_WORDS - 1 for cell in cells if cell.strip()]
    return 2 * sum(sentences) > len(sentences) and not difflib.get_close_matches(field, fields, cutoff=0.75)


def _event(cells: dict[str, str], marks: dict[str, str]) -> dict[str, Any]:
    types = field_types(cells.get("type", ""))
    event: dict[str, Any] = {}
    for name, cell in cells.items():
        field, dot, key = name.partition(".")
        try:
            if not dot:
                event[name] = _value(name, cell, types.get(name), marks[name])
            elif field in cells:
                raise ValueError(f"both {field!r} and {name!r} are filled")
            else:
                event.setdefault(field, {})[key] = _entry(field, cell, marks[name])
        except numbers.Ambiguous as doubt:
            raise ValueError(f"{name}: {cell!r} {doubt}") from None
    return event


def _value(name: str, cell: str, types: frozenset[str] | None, marks: str) -> Any:
    """Numbers and booleans stay text, which the event models read."""
    if types is None:
        return cell
    if cell[0] in "[{" and (not types or types & {"array", "object"}):
        try:
            return json.loads(cell)
        except ValueError as error:
            if types:
                raise ValueError(f"{name}: starts like JSON but is not: {error}") from None
    if "array" in types:
        return [item.strip() for item in re.split(r"[,;|\n]", cell) if item.strip()]
    if "number" in types or ("integer" in types and name != "version"):
        return numbers.as_python(cell, marks) or cell
    return cell


def _entry(field: str, cell: str, marks: str) -> Any:
    """One key of a map. A feature may be text, so its numbers and booleans cannot be left for the model to read."""
    if field == "meta":
        return cell
    number = numbers.as_python(cell, marks)
    if field == "features":
        return float(number) if number else {"true": True, "false": False}.get(cell.lower(), cell)
    return number or cell
