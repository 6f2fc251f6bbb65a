"""From the rows of a text file or a sheet to a table: finds the headings, and drops what is not data."""

import csv
import io
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from ave_adapters.tables.table import Table, as_typed, key
from ave_core import limits
from ave_core.errors import AveError

HEADER_WITHIN_ROWS = 50
DELIMITERS = ",;\t|"
CELLS = 100_000_000
_SNIFFED_CHARS = 2**20
_BATCH_ROWS = 2000
_TOTALS = ("total", "totals", "grandtotal", "average")

Row = tuple[int, list[str]]
"""A row's place in its file, and its cells."""


@dataclass(frozen=True, order=True)
class Header:
    """A row that may hold the headings. The greater is the likelier."""

    familiar: int
    """How many of its cells are headings that the caller expects."""
    width: int
    index: int


def find_header(rows: Sequence[Row], expected: Collection[str]) -> Header:
    """The first row with the most expected headings. Failing that, the first that is as full as the usual row."""
    wanted = set(map(key, expected))
    filled = [[cell for cell in cells if cell.strip()] for _, cells in rows]
    familiar = [len(wanted.intersection(map(key, cells))) if len(cells) > 1 else 0 for cells in filled]
    widths = Counter(len(cells) for cells in filled if cells)
    usual = max(widths, key=lambda width: (widths[width], width), default=0)
    # An index column has no heading, so the headings may be one short.
    enough = usual if usual <= 2 else usual - 1
    first_full = next((index for index, cells in enumerate(filled) if len(cells) >= enough), 0)
    index = familiar.index(max(familiar)) if any(familiar) else first_full
    # One familiar word under a row that is as full is a value, as `score` may be in a column of metrics.
    if max(familiar, default=0) == 1 and len(filled[first_full]) >= max(len(filled[index]), 3):
        index = min(index, first_full)
    return Header(max(familiar, default=0), usual, index)


def from_text(path: Path, text: str, expected: Collection[str]) -> Table:
    csv.field_size_limit(max(csv.field_size_limit(), limits.EVENT_BYTES))
    headers = {}
    for delimiter in DELIMITERS:
        top: list[Row] = []
        with suppress(AveError):
            top += islice(_rows(path, text[:_SNIFFED_CHARS], delimiter, strict=False), HEADER_WITHIN_ROWS)
        headers[delimiter] = find_header(top, expected)
    delimiter = max(headers, key=lambda mark: (headers[mark].familiar, headers[mark].width))
    return from_rows(path, _rows(path, text, delimiter), headers[delimiter].index, delimiter)


def _rows(path: Path, text: str, delimiter: str, strict: bool = True) -> Iterator[Row]:
    """Unless `strict`, a quote that is never closed takes the rest of the file into one cell."""
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise AveError(f"{path}: line {line}: {error}; is a quote out of place?") from None


def from_rows(path: Path, rows: Iterable[Row], header_index: int, delimiter: str = ",", unit: str = "line") -> Table:
    rows = iter(rows)
    titles = [cells for _, cells in islice(rows, header_index)]
    header = [as_typed(cell) for cell in next(rows, (0, []))[1]]
    while header and not header[-1]:
        header.pop()
    if repeated := [name for name, count in Counter(header).items() if name and count > 1]:
        raise AveError(f"{path}: has two columns named {repeated[0]!r}")
    lines, cells = _columns(path, rows, header, unit, delimiter)
    if len(lines) > 1 and key(cells[0][-1]) in _TOTALS:
        lines, cells = lines[:-1], [column[:-1] for column in cells]
    columns = {}
    for index, (heading, cells_under) in enumerate(zip(header, cells, strict=True)):
        if heading or "".join(cells_under).strip():
            if index and not heading:
                raise AveError(f"{path}: column {index + 1} has values but no heading")
            columns[heading] = cells_under
    return Table(path, lines, columns, delimiter, unit, titles)


def _columns(
    path: Path, rows: Iterator[Row], header: list[str], unit: str, delimiter: str
) -> tuple[list[int], list[list[str]]]:
    """Turns rows into columns a batch at a time, so that the whole file is never held both ways."""
    keys, width = list(map(key, header)), len(header)
    lines, columns = list[int](), [list[str]() for _ in header]
    while batch := list(islice(rows, _BATCH_ROWS)):
        body = [row for row in batch if _holds_data(row[1], keys)]
        refuse_too_many(path, len(lines) + len(body), width)
        for line, cells in body:
            lines.append(line)
            if len(cells) < width:
                cells += [""] * (width - len(cells))
            elif len(cells) > width and (beyond := [at for at in range(width, len(cells)) if cells[at].strip()]):
                hint = f"; is a {delimiter!r} unquoted?" if unit == "line" else ""
                raise AveError(f"{path}: {unit} {line}: column {beyond[0] + 1} is beyond the {width} headings{hint}")
        for column, more in zip(columns, zip(*(cells for _, cells in body), strict=False), strict=False):
            column += more
    return lines, columns


def refuse_too_many(path: Path, rows: int, columns: int) -> None:
    if rows * columns > CELLS:
        raise AveError(f"{path}: {rows} rows by {columns} columns are over the limit of {CELLS} cells")


def _holds_data(cells: list[str], keys: list[str]) -> bool:
    """Empty rows, rows of dashes, comments, and the headings again where two files were joined, do not."""
    first = cells[0].lstrip("\ufeff").strip() if cells else ""
    if (not first.strip("-") or first.startswith(("# ", "```"))) and not "".join(cells[1:]).replace("-", "").strip():
        return False
    may_be_headings = keys and first[-1:].casefold() == keys[0][-1:] and key(first) == keys[0]
    return not may_be_headings or list(map(key, cells[1 : len(keys)])) != keys[1:]
