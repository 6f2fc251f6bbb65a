"""Names and spans of time, as people read them."""

import re
from collections.abc import Sequence
from functools import lru_cache
from unicodedata import category, normalize

_NUMBER = re.compile(r"([0-9]+)")
_NAMES_SHOWN = 8
_SEPARATORS = ("Zs", "Pd", "Pc", "Cc", "Cf")
"""The Unicode categories of spaces, hyphens, underscores and invisible characters."""


def natural(name: str) -> tuple[list[str | int], str]:
    """A sort key that puts `peer_2` before `peer_10`."""
    return [int(part) if place % 2 else part for place, part in enumerate(_NUMBER.split(name))], name


def printable(text: str) -> str:
    """Escapes what a terminal would obey rather than show."""
    return text if text.isprintable() else "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def listed(names: Sequence[str]) -> str:
    """The first few names and a count of the rest, so that a sentence stays short."""
    rest = len(names) - _NAMES_SHOWN
    return ", ".join(names[:_NAMES_SHOWN]) + (f" and {rest} more" if rest > 0 else "")


def duration(seconds: float | None) -> str:
    if seconds is None:
        return "-"
    for unit, length_s, limit_s in (("s", 1, 60), ("min", 60, 3600), ("h", 3600, 172_800)):
        if seconds < limit_s:
            return f"{max(seconds, 0) // length_s:.0f} {unit}"
    return f"{seconds // 86_400:.0f} days"


@lru_cache(maxsize=32_768)
def spelling(name: str) -> str:
    """What `Atlas AI`, `atlas-ai` and `atlas_ai ` have in common."""
    return "".join(char for char in normalize("NFKC", name).casefold() if category(char) not in _SEPARATORS)
