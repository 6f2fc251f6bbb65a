"""Named columns of text, and their readings as names, words, numbers and times. A failure names its cell."""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from ave_adapters.tables import numbers, times
from ave_core import limits
from ave_core.errors import AveError
from ave_core.verdict_words import MISSING, WORDS, plain

T = TypeVar("T")

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")
"""A spreadsheet runs a cell that starts with one of these, unless an apostrophe stands before it."""


def key(heading: str) -> str:
    """`Task class`, `task-class` and `TaskClass` are one heading."""
    return re.sub(r"[\s_-]+", "", unicodedata.normalize("NFC", heading)).casefold()


def as_typed(cell: str) -> str:
    """Without the padding, and without the apostrophe that keeps a spreadsheet from running it."""
    text = cell.strip()
    return text[1:].strip() if text.startswith("'") and text[1:].lstrip(" ").startswith(FORMULA_STARTS) else text


def is_absent(cell: str) -> bool:
    return WORDS.get(plain(cell)) == MISSING


@dataclass(frozen=True)
class Table:
    path: Path
    lines: Sequence[int]
    """Where each row starts in the file."""
    columns: Mapping[str, Sequence[str]]
    """Cells by heading. An unnamed first column, which is a data frame's index, has the heading ''."""
    delimiter: str = ","
    unit: str = "line"
    """What `lines` counts."""
    titles: Sequence[Sequence[str]] = ()
    """The rows above the headings."""
    typed: Mapping[str, Sequence[Any]] | None = None
    """The columns as the file held them, where its format has types."""

    def heading(self, *names: str) -> str | None:
        """The file's own spelling of the first of `names` that it has."""
        for name in names:
            if name in self.columns:
                return name
            if found := next((heading for heading in self.columns if key(heading) == key(name)), None):
                return found
        return None

    def listing(self) -> str:
        shown = [repr(heading[:60]) for heading in self.columns if heading]
        return ", ".join(shown[:40]) + (f" and {len(shown) - 40} more" if len(shown) > 40 else "")

    def place(self, row: int) -> str:
        return f"{self.unit} {self.lines[row]}"

    def error(self, row: int, heading: str, problem: str) -> AveError:
        cell = self.columns[heading][row].strip()
        return AveError(f"{self.path}: {self.place(row)}, column {heading!r}: {cell[:60]!r} {problem}")

    def names(self, heading: str | None, default: str | None = None) -> list[str]:
        """A column of text. Without a default, an empty cell is an error."""
        if heading is None:
            return [default or ""] * len(self.lines)
        cells = self.columns[heading]
        names = {cell: as_typed(cell) or default or "" for cell in dict.fromkeys(cells)}
        for cell, name in names.items():
            if len(name) > limits.NAME_CHARS:
                raise self.error(cells.index(cell), heading, f"is over the limit of {limits.NAME_CHARS} characters")
            if not name and default is None:
                raise self.error(cells.index(cell), heading, "is empty; every row needs a name here")
        return [names[cell] for cell in cells]

    def labels(self, heading: str | None, default: str | None = None) -> list[str]:
        """A column of categories. `OpenAI` and `openai` are one, under the more common spelling."""
        names, usual = self.names(heading, default), dict[str, str]()
        spelling = {
            name: usual.setdefault(" ".join(unicodedata.normalize("NFC", name).casefold().split()), name)
            for name, _ in Counter(names).most_common()
        }
        return [spelling[name] for name in names]

    def words(self, heading: str, meanings: Mapping[str, T], expected: str) -> list[T]:
        """A column of words from a short list, in any case."""
        cells, found = self.columns[heading], dict[str, T]()
        for cell in dict.fromkeys(cells):
            if (word := plain(cell)) not in meanings:
                raise self.error(cells.index(cell), heading, f"should be {expected}")
            found[cell] = meanings[word]
        return [found[cell] for cell in cells]

    def numbers(self, heading: str, expected: str = "a number") -> NDArray[np.float64]:
        """A column of numbers, with NaN where one is absent."""
        local = self._is_local(heading)
        values = None if local else self._plain_numbers(heading)
        if values is None:
            values = self._typed_numbers(heading, expected, local)
        if (huge := np.flatnonzero(np.abs(values) > limits.MAGNITUDE)).size:
            raise self.error(int(huge[0]), heading, f"is over the limit of {limits.MAGNITUDE:g}")
        return values

    def _is_local(self, heading: str) -> bool:
        """Whether a point may mark thousands: in a file with semicolons, or where a sheet holds numbers as text."""
        if self.unit == "row" and self.typed is not None and heading in self.typed:
            return any(numbers.is_number(value) for value in self.typed[heading] if type(value) is str)
        return self.delimiter == ";"

    def _plain_numbers(self, heading: str) -> NDArray[np.float64] | None:
        """The quick way, for a column that a program wrote."""
        with suppress(ValueError):
            return np.array([float(cell) if cell else math.nan for cell in self.columns[heading]])
        return None

    def _typed_numbers(self, heading: str, expected: str, local: bool) -> NDArray[np.float64]:
        cells = self.columns[heading]
        found = dict.fromkeys(cells, math.nan)
        typed = numbers.without_scale(found)
        marks = numbers.decimal_marks(typed.values(), local)
        for cell in found:
            try:
                text = numbers.as_python(typed[cell], marks)
            except numbers.Ambiguous as doubt:
                raise self.error(cells.index(cell), heading, str(doubt)) from None
            if text is not None:
                found[cell] = float(text)
            elif not is_absent(cell):
                raise self.error(cells.index(cell), heading, f"should be {expected}")
        return np.array([found[cell] for cell in cells])

    def amounts(self, heading: str) -> NDArray[np.float64]:
        """A column of numbers from zero up, with NaN where one is absent."""
        values = self.numbers(heading, "a number, 0 or more")
        if (negative := np.flatnonzero(values < 0)).size:
            raise self.error(int(negative[0]), heading, "should be a number, 0 or more")
        if (huge := np.flatnonzero(values > limits.AMOUNT)).size:
            raise self.error(int(huge[0]), heading, f"is over the limit of {limits.AMOUNT:g}")
        return values

    def times(self, heading: str) -> NDArray[np.float64]:
        """A column of numbers as they are, or of times as seconds."""
        cells = self.columns[heading]
        expected = "a number, or a time such as 2026-03-31 or 2026-03-31T14:05:00Z"
        if numbers.is_number(cells[0]):
            readings = [self.numbers(heading, expected)]
        else:
            readings = [np.array(reading) for reading in times.readings(cells) or [[math.nan]]]
        best, *others = sorted(readings, key=lambda reading: np.isnan(reading).sum())
        if (unread := np.flatnonzero(np.isnan(best))).size:
            raise self.error(int(unread[0]), heading, f"should be {expected}")
        for other in others:
            if not np.isnan(other).any() and (differing := np.flatnonzero(other != best)).size:
                raise self.error(int(differing[0]), heading, f"may have the day or the month first; write {expected}")
        return best
