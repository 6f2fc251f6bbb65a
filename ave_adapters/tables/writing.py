"""Writes a table in the format that its suffix names. Text stays text: no cell is left for a spreadsheet to run."""

import csv
import json
import math
import os
import re
from collections.abc import Mapping, Sequence
from datetime import date, time
from pathlib import Path
from typing import IO, Any

from ave_adapters.tables import numbers
from ave_adapters.tables.formats import as_text, extra
from ave_adapters.tables.table import FORMULA_STARTS
from ave_core.errors import AveError

Columns = Mapping[str, Sequence[Any]]

SUFFIXES = (".csv", ".tsv", ".jsonl", ".ndjson", ".json", ".xlsx", ".parquet")
_SHEET_ROWS, _SHEET_COLUMNS, _CELL_CHARS = 1_048_575, 16_384, 32_767
_EXACT_INTEGERS = 10**15
_MAYBE_FORMULA = re.compile(f"\0(?!-[0-9.]+(?:e-?[0-9]+)?\0) *[{re.escape(''.join(FORMULA_STARTS))}]")


def check_writable(path: Path) -> None:
    """Fails now, rather than after the work, if `write_table` could not write this file."""
    if path.suffix.lower() not in SUFFIXES:
        raise AveError(f"{path}: the name should end in one of {', '.join(SUFFIXES)}")
    if not path.parent.is_dir():
        raise AveError(f"{path.parent}: no such folder")
    if path.suffix.lower() == ".xlsx":
        extra("xlsxwriter", "excel", path)


def write_table(path: Path, columns: Columns, delimiter: str = ",") -> None:
    """The file appears whole or not at all. None is an empty cell."""
    check_writable(path)
    suffix, draft = path.suffix.lower(), path.with_name(f".{path.name}.{os.getpid()}")
    try:
        if suffix == ".xlsx":
            _write_workbook(path, draft, columns)
        elif suffix == ".parquet":
            _write_parquet(path, draft, columns)
        else:
            with draft.open("w", encoding="utf-8", newline="") as stream:
                if suffix in (".csv", ".tsv"):
                    write_text(stream, columns, "\t" if suffix == ".tsv" else delimiter)
                else:
                    _write_json(stream, columns, as_array=suffix == ".json")
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_text(stream: IO[str], columns: Columns, delimiter: str = ",") -> None:
    # The default line ending makes the writer quote a lone carriage return too, which would else start a row.
    writer = csv.writer(stream, delimiter=delimiter)
    writer.writerow(_inert(list(columns)))
    writer.writerows(zip(*map(_inert, columns.values()), strict=True))


def _inert(values: Sequence[Any]) -> Sequence[str]:
    """Puts an apostrophe before each cell that would be a formula. A negative number is none."""
    cells = values if set(map(type, values)) <= {str} else list(map(as_text, values))
    if not _MAYBE_FORMULA.search("\0".join(["", *cells, ""])):
        return cells
    return [f"'{cell}" if _is_formula(cell) else cell for cell in cells]


def _is_formula(cell: str) -> bool:
    return cell.lstrip(" ").startswith(FORMULA_STARTS) and cell != "-" and not numbers.is_number(cell)


def _write_json(stream: IO[str], columns: Columns, *, as_array: bool) -> None:
    encode = json.JSONEncoder(ensure_ascii=False, default=as_text).encode
    records = (encode(dict(zip(columns, row, strict=True))) for row in zip(*columns.values(), strict=True))
    if as_array:
        stream.write("[\n" + ",\n".join(records) + "\n]\n")
    else:
        stream.writelines(f"{record}\n" for record in records)


def _write_parquet(path: Path, draft: Path, columns: Columns) -> None:
    arrow, parquet = extra("pyarrow", "parquet", path), extra("pyarrow.parquet", "parquet", path)
    arrays = {}
    for heading, values in columns.items():
        try:
            arrays[heading] = arrow.array(values)
        except (arrow.ArrowException, OverflowError):
            # A Parquet column has one type, which a sheet's or a JSON file's need not.
            arrays[heading] = arrow.array(map(as_text, values))
    with draft.open("wb") as stream:
        parquet.write_table(arrow.table(arrays), stream)


def _write_workbook(path: Path, draft: Path, columns: Columns) -> None:
    rows = len(next(iter(columns.values())))
    if rows > _SHEET_ROWS or len(columns) > _SHEET_COLUMNS:
        raise AveError(f"{path}: a sheet cannot hold {rows} rows by {len(columns)} columns; write a .csv file")
    options = {"constant_memory": True, "remove_timezone": True, "default_date_format": "yyyy-mm-dd hh:mm:ss"}
    with draft.open("wb") as stream, extra("xlsxwriter", "excel", path).Workbook(stream, options) as book:
        sheet = book.add_worksheet()
        sheet.freeze_panes(1, 0)
        for row, values in enumerate([list(columns), *zip(*columns.values(), strict=True)]):
            for column, value in enumerate(values):
                if type(value) is float and math.isfinite(value):
                    sheet.write_number(row, column, value)
                elif isinstance(value, date | time | bool) or (type(value) is int and abs(value) < _EXACT_INTEGERS):
                    sheet.write(row, column, value)
                elif len(text := as_text(value)) > _CELL_CHARS:
                    raise AveError(f"{path}: row {row + 1} has a cell too long for a sheet; write a .csv file")
                elif text:
                    sheet.write_string(row, column, text)
