"""A file as a `Table`, by its suffix: CSV, TSV, JSON Lines, a JSON array, a workbook or Parquet."""

import json
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import date, time
from importlib import import_module
from pathlib import Path
from typing import Any

from ave_adapters.files.documents import DOCUMENT_BYTES, next_value_at, read_text, unique_keys
from ave_adapters.tables import grid
from ave_adapters.tables.table import Table
from ave_core import limits
from ave_core.errors import AveError

JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
SUFFIXES = (".csv", ".tsv", *JSON_SUFFIXES, *WORKBOOK_SUFFIXES, ".parquet")


def read_table(path: Path, expected: Collection[str] = (), sheet: str | None = None) -> Table:
    """`expected` holds likely headings, which tell the row of headings from any titles above it."""
    suffix = path.suffix.lower()
    if suffix in WORKBOOK_SUFFIXES:
        return _workbook(path, expected, sheet)
    if suffix == ".parquet":
        return _parquet(path)
    if suffix in (".gz", ".zip"):
        raise AveError(f"{path}: cannot read {suffix} files; unpack it first")
    text = read_text(path)
    if suffix in JSON_SUFFIXES or text.lstrip().startswith("{"):
        return _json(path, text)
    return grid.from_text(path, text, expected)


def extra(module: str, name: str, path: Path) -> Any:
    """A library that only one of AVE's extras installs."""
    try:
        return import_module(module)
    except ImportError:
        raise AveError(f"{path}: needs AVE's {name!r} extra; in a clone, run: pip install '.[{name}]'") from None


def as_text(value: Any) -> str:
    """A typed value, as a CSV file would hold it."""
    if type(value) is str:
        return value
    if value is None or value != value:
        return ""
    if isinstance(value, float):
        return str(value).removesuffix(".0")
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, bool | list | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    return str(value)


def _json(path: Path, text: str) -> Table:
    unit, lines, records = "line", list[int](), list[Any]()
    for line, value in _json_values(path, text):
        lines.append(line)
        records.append(value)
    if len(records) == 1 and isinstance(records[0], list):
        unit, lines, records = "record", list(range(1, len(records[0]) + 1)), records[0]
    elif len(records) == 1 and path.suffix.lower() == ".json":
        raise AveError(f"{path}: holds one JSON value; a table is an array of objects, or one object a line")
    for line, record in zip(lines, records, strict=True):
        if not isinstance(record, dict):
            raise AveError(f"{path}: {unit} {line}: should be a JSON object, with a key for each column")
    table = _from_values(path, lines, _by_column(path, records), unit)
    if "\\ud" in text.lower() and re.search("[\ud800-\udfff]", json.dumps(records, ensure_ascii=False)):
        raise AveError(f"{path}: holds half of a surrogate pair, which is not text")
    return table


def _json_values(path: Path, text: str) -> Iterator[tuple[int, Any]]:
    """Each value with its line, whether it takes one line or many."""
    decoder = json.JSONDecoder(object_pairs_hook=unique_keys)
    line, counted, end = 1, 0, 0
    while (start := next_value_at(text, end)) < len(text):
        line, counted = line + text.count("\n", counted, start), start
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            raise AveError(f"{path}: not valid JSON: {error}") from None
        except RecursionError:
            raise AveError(f"{path}: line {line}: is nested deeper than the limit of {limits.NESTING}") from None
        except ValueError as error:
            raise AveError(f"{path}: line {line}: {error}") from None
        yield line, value


def _by_column(path: Path, records: Sequence[Mapping[str, Any]]) -> dict[str, list[Any]]:
    names = dict.fromkeys(name for record in records for name in record)
    grid.refuse_too_many(path, len(records), len(names))
    return {name: [record.get(name) for record in records] for name in names}


def _from_values(path: Path, lines: Sequence[int], typed: Mapping[str, Sequence[Any]], unit: str) -> Table:
    columns: dict[str, Sequence[str]] = {}
    for heading, values in _flattened(path, typed, limits.NESTING):
        if heading.strip() in columns:
            raise AveError(f"{path}: has two columns named {heading!r}")
        columns[heading.strip()] = list(map(as_text, values))
        grid.refuse_too_many(path, len(lines), len(columns))
    return Table(path, lines, columns, unit=unit, typed=typed)


def _flattened(path: Path, typed: Mapping[str, Sequence[Any]], depth: int) -> Iterator[tuple[str, Sequence[Any]]]:
    """`{"scores": {"a": 1}}` is a column named `scores.a`."""
    if not depth:
        raise AveError(f"{path}: is nested deeper than the limit of {limits.NESTING}")
    for heading, values in typed.items():
        if set(map(type, values)) - {type(None)} == {dict}:
            inner = _by_column(path, [value or {} for value in values])
            yield from ((f"{heading}.{name}", cells) for name, cells in _flattened(path, inner, depth - 1))
        else:
            yield heading, values


def _parquet(path: Path) -> Table:
    arrow, parquet = extra("pyarrow", "parquet", path), extra("pyarrow.parquet", "parquet", path)
    try:
        with path.open("rb") as stream:
            file = parquet.ParquetFile(stream)
            grid.refuse_too_many(path, file.metadata.num_rows, file.metadata.num_columns)
            found = file.read()
        typed = unique_keys([(name, found.column(at).to_pylist()) for at, name in enumerate(found.column_names)])
    except (arrow.ArrowException, ValueError) as error:
        raise AveError(f"{path}: cannot be read as Parquet: {error}") from None
    return _from_values(path, range(1, found.num_rows + 1), typed, "row")


def _workbook(path: Path, expected: Collection[str], wanted: str | None) -> Table:
    """The sheet that was named, or else the one whose headings are the most familiar."""
    sheets = _sheets(path, wanted)
    headers = {
        name: grid.find_header(_text_rows(values[: grid.HEADER_WITHIN_ROWS]), expected)
        for name, values in sheets.items()
    }
    most = max(header.familiar for header in headers.values())
    likely = [name for name, header in headers.items() if header.familiar == most]
    if len(likely) > 1:
        raise AveError(f"{path}: has the sheets {', '.join(map(repr, likely))}; choose one with --sheet")
    values, header = sheets[likely[0]], headers[likely[0]]
    table = grid.from_rows(path, _text_rows(values), header.index, unit="row")
    places = {as_text(cell).strip(): index for index, cell in reversed(list(enumerate(values[header.index])))}
    typed = {
        heading: [values[line - 1][places[heading]] for line in table.lines] if heading in places else cells
        for heading, cells in table.columns.items()
    }
    return replace(table, typed=typed)


def _text_rows(values: Sequence[Sequence[Any]]) -> list[grid.Row]:
    return [(number, list(map(as_text, row))) for number, row in enumerate(values, 1)]


def _sheets(path: Path, wanted: str | None) -> dict[str, list[list[Any]]]:
    """The values on each visible sheet that has any, or on the one that is wanted."""
    calamine = extra("python_calamine", "excel", path)
    if path.stat().st_size > DOCUMENT_BYTES:
        raise AveError(f"{path}: is larger than the limit of {DOCUMENT_BYTES} bytes")
    try:
        with calamine.CalamineWorkbook.from_path(path) as book:
            if wanted is not None and wanted not in book.sheet_names:
                raise AveError(f"{path}: has no sheet {wanted!r}, only {', '.join(map(repr, book.sheet_names))}")
            visible = [s.name for s in book.sheets_metadata if s.visible == calamine.SheetVisibleEnum.Visible]
            sheets = {}
            for name in visible if wanted is None else [wanted]:
                sheet = book.get_sheet_by_name(name, load_merged_cells=False)
                if sheet.end is not None:
                    grid.refuse_too_many(path, *sheet.end)
                    indent = sheet.start[1]
                    sheets[name] = [row[indent:] for row in sheet.to_python(skip_empty_area=False)]
    except calamine.CalamineError as error:
        raise AveError(f"{path}: cannot be read as a workbook: {error}") from None
    if not sheets:
        raise AveError(f"{path}: is empty")
    return sheets
