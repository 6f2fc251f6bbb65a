"""Which item each row of a table is about, and what the rows say of it."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from ave_adapters.tables.table import Table
from ave_core import limits
from ave_core.errors import AveError

T = TypeVar("T")


def ids(table: Table, headings: Sequence[str]) -> list[str]:
    """Each row's item: one column, several joined by slashes, or with none the row's number."""
    if not headings:
        return [str(number) for number in range(1, len(table.lines) + 1)]
    if len(headings) == 1:
        return table.names(headings[0])
    parts = [[name.replace("%", "%25").replace("/", "%2F") for name in table.names(heading)] for heading in headings]
    joined = list(map("/".join, zip(*parts, strict=True)))
    if max(map(len, joined)) > limits.NAME_CHARS:
        raise AveError(f"{table.path}: an item's name is longer than the limit of {limits.NAME_CHARS} characters")
    return joined


class Rows:
    """A table's rows, matched to a list of items. A row about any other item is left out."""

    def __init__(self, table: Table, names: Sequence[str], items: Sequence[str]) -> None:
        self.table, self.items = table, items
        place = {item: index for index, item in enumerate(items)}
        self.item_of: NDArray[np.intp] = np.array([place.get(name, -1) for name in names], dtype=np.intp)
        self.strangers = int((self.item_of < 0).sum())
        self._one_each = np.array_equal(self.item_of, np.arange(len(items)))

    def each(self, heading: str | None, values: Sequence[T], blank: T) -> list[T]:
        """One value for each item. Its rows may leave it blank, and may not disagree."""
        if self._one_each:
            return list(values)
        found, source = [blank] * len(self.items), [0] * len(self.items)
        for row, (item, value) in enumerate(zip(self.item_of.tolist(), values, strict=True)):
            if item < 0 or value == blank:
                continue
            if found[item] == blank:
                found[item], source[item] = value, row
            elif found[item] != value:
                raise self._disagreement(heading or "", row, source[item])
        return found

    def spread(
        self, heading: str, values: NDArray[np.floating], rows: NDArray[np.intp] | None = None
    ) -> NDArray[np.float64]:
        """As `each`, for numbers with NaN as the blank, from all the rows or only from some."""
        rows = np.arange(len(values)) if rows is None else rows
        rows = rows[(self.item_of[rows] >= 0) & ~np.isnan(values[rows])]
        found = np.full(len(self.items), np.nan)
        found[self.item_of[rows]] = values[rows]
        if (differing := rows[found[self.item_of[rows]] != values[rows]]).size:
            same_item = rows[self.item_of[rows] == self.item_of[differing[0]]]
            raise self._disagreement(heading, int(differing[0]), int(same_item[-1]))
        return found

    def _disagreement(self, heading: str, row: int, other_row: int) -> AveError:
        item = self.items[self.item_of[row]]
        return self.table.error(row, heading, f"differs from {self.table.place(other_row)}, which is also {item!r}")
