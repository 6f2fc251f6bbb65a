"""Events from CSV and TSV: a header of field names, then one event a row. An empty cell is an omitted field."""

import csv
import io
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ave_adapters.files.documents import read_text
from ave_adapters.files.fields import event_type, field_types
from ave_adapters.files.lines import Record
from ave_core import limits
from ave_core.errors import AveError
from ave_core.events.catalog import INPUTS

_HEADER_WITHIN_LINES = 50
_DECIMAL_COMMA = re.compile(r"-?\d+,\d+([eE][-+]?\d+)?")
_MAYBE_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}[.,]\d{3}")
_GROUPED = re.compile(r"[1-9]\d{0,2}([.,'\s])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?")
_PERCENT = re.compile(r"(\d+(?:[.,]\d+)?)\s*%")


def read_table(path: Path) -> Iterator[Record]:
    lines = list(io.StringIO(read_text(path), newline=""))
    if not any(map(str.strip, lines)):
        return
    csv.field_size_limit(max(csv.field_size_limit(), limits.EVENT_BYTES))
    skipped, delimiter = _find_header(path, lines)
    rows = csv.reader(lines[skipped:], delimiter=delimiter, skipinitialspace=True, strict=True)
    number = skipped + 1
    try:
        header = [_column(cell) for cell in next(rows)]
        if repeated := [name for name in header if name and header.count(name) > 1]:
            raise ValueError(f"the column {repeated[0]!r} appears twice")
        number = skipped + rows.line_num + 1
        for row in rows:
            cells = [cell.strip() for cell in row]
            if any(cells) and not _repeats(header, cells):
                yield f"{path}:{number}", json.dumps(_event(header, cells, delimiter)).encode()
            number = skipped + rows.line_num + 1
    except (csv.Error, ValueError, RecursionError) as error:
        raise AveError(f"{path}: line {number}: {error}") from None


def _find_header(path: Path, lines: list[str]) -> tuple[int, str]:
    """The header is the first line with a `type` column. Titles may stand above it, but never events."""
    for index, line in enumerate(lines[:_HEADER_WITHIN_LINES]):
        for delimiter in ",;\t|":
            cells = [_column(cell.strip().strip('"')) for cell in line.split(delimiter)]
            if "type" in cells and len(cells) > 1:
                return index, delimiter
        if any(word in INPUTS for word in re.split(r'[,;\t|"]', line)[:-1]):
            break
    raise AveError(f"{path}: needs a header row of field names, with `type` among them")


def _column(cell: str) -> str:
    """`Work unit ID` is `work_unit_id`. What follows a dot is the user's own key, and stays as typed."""
    field, dot, key = cell.strip().partition(".")
    return re.sub(r"[\s-]+", "_", field.lower()) + dot + key


def _repeats(header: list[str], cells: list[str]) -> bool:
    """Joined files have a header each."""
    return len(cells) == len(header) and all(map(str.__eq__, map(_column, cells), header))


def _event(header: list[str], cells: list[str], delimiter: str) -> dict[str, Any]:
    for index, cell in enumerate(cells):
        if cell and (index >= len(header) or not header[index]):
            raise ValueError(f"column {index + 1} holds {cell[:80]!r} but has no name in the header")
    row = {name: cell for name, cell in zip(header, cells, strict=False) if cell}
    if "type" in row:
        row["type"] = event_type(row["type"])
    types = field_types(row["type"]) if row.get("type") in INPUTS else {}
    event: dict[str, Any] = {}
    for name, cell in row.items():
        field, dot, key = name.partition(".")
        if not dot:
            event[name] = _value(name, cell, types.get(name), delimiter)
        elif field in row:
            raise ValueError(f"both {field!r} and {name!r} are filled")
        else:
            event.setdefault(field, {})[key] = cell if field == "meta" else _number(name, cell, delimiter)
    return event


def _value(name: str, cell: str, types: frozenset[str] | None, delimiter: str) -> Any:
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
        return _number(name, cell, delimiter)
    return cell


def _number(name: str, cell: str, delimiter: str) -> str:
    if _MAYBE_THOUSANDS.fullmatch(cell):
        if "." in cell and delimiter != ";":
            return cell
        plain, decimal = re.sub("[.,]", "", cell), cell.replace(",", ".") + "0"
        raise ValueError(f"{name}: {cell!r} is ambiguous; write {plain} or {decimal}")
    if grouped := _GROUPED.fullmatch(cell):
        return cell.replace(grouped[1], "").replace(",", ".")
    if percent := _PERCENT.fullmatch(cell):
        return percent[1].replace(",", ".") + "e-2"
    return cell.replace(",", ".") if _DECIMAL_COMMA.fullmatch(cell) else cell
