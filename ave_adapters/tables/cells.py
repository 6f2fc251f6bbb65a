"""What a column holds, and its cells as verdicts or as features."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from enum import Enum, auto

import numpy as np
from numpy.typing import NDArray

from ave_adapters.tables import numbers
from ave_adapters.tables.matrices import Feature
from ave_adapters.tables.table import Table, is_absent
from ave_core.verdict_words import MISSING, WORDS, plain

_SAMPLE = 300


class Kind(Enum):
    EMPTY = auto()
    VERDICTS = auto()
    NUMBERS = auto()
    TEXT = auto()


def kind_of(cells: Sequence[str], words: Mapping[str, int]) -> Kind:
    """Goes by the most cells, so that a stray one is reported when the column is read, and does not hide it."""
    counts = Counter(cells)
    distinct = list(counts)
    tally = Counter[Kind]()
    for cell, text in numbers.without_scale(distinct[:: len(distinct) // _SAMPLE + 1]).items():
        meaning = words.get(plain(cell))
        if meaning is None:
            tally[Kind.NUMBERS if numbers.is_number(text) else Kind.TEXT] += counts[cell]
        elif meaning != MISSING:
            # Among other numbers, 0 and 1 are scores too.
            tally[Kind.VERDICTS] += counts[cell]
    if not tally:
        return Kind.EMPTY
    said = {word for word in map(plain, distinct[:_SAMPLE]) if words.get(word) != MISSING}
    spelt_out = any(word in words and word.isalpha() and len(word) > 1 for word in said)
    if 2 * tally[Kind.TEXT] >= tally.total():
        # `pass` and one other word are verdicts, whichever is the commoner.
        return Kind.VERDICTS if spelt_out and len(said) == 2 < tally.total() else Kind.TEXT
    return Kind.NUMBERS if tally[Kind.NUMBERS] and not spelt_out else Kind.VERDICTS


def verdicts(table: Table, heading: str, words: Mapping[str, int], meaning: str) -> NDArray[np.int8]:
    """ACCEPT, REJECT or MISSING for each row."""
    if words["0"] == words["1"] and {plain(cell) for cell in set(table.columns[heading])} <= {"0", "1", ""}:
        # `--reject-words 1,2` is about grades from 1 to 5, and not about a column of ones and zeros.
        words = WORDS
    expected = f"{meaning}; name other words with --accept-words and --reject-words"
    return np.array(table.words(heading, words, expected), dtype=np.int8)


def feature(table: Table, heading: str) -> list[Feature]:
    """Numbers, booleans or categories, whichever the column holds."""
    cells = table.columns[heading]
    filled = {cell.strip().casefold() for cell in set(cells) if not is_absent(cell)}
    if filled <= {"true", "false"}:
        return [{"true": True, "false": False}.get(cell.strip().casefold()) for cell in cells]
    if 2 * sum(map(numbers.is_number, filled)) > len(filled):
        return [None if math.isnan(value) else value for value in table.numbers(heading).tolist()]
    return [name or None for name in table.labels(heading, "")]
