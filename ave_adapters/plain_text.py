"""Figures and tables as people read them. Ids come from users, so nothing in them may act as a control character."""

import textwrap
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from itertools import zip_longest
from typing import Any

from ave_core.text import printable

_LINE_CHARS = 116


def show(value: Any) -> str:
    """A value on one line."""
    if value is None:
        return "-"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.0f}" if abs(value) >= 1000 else f"{value:.3g}"
    if isinstance(value, Mapping):
        return pairs(value) or "none"
    if isinstance(value, list | tuple):
        return ", ".join(map(show, value)) or "none"
    return printable(str(value))


def pairs(fields: Mapping[str, Any]) -> str:
    return ", ".join(
        f"{show(key)} ({show(value)})" if value and isinstance(value, Mapping) else f"{show(key)} {show(value)}"
        for key, value in fields.items()
    )


def moment(time_s: float) -> str:
    """In UTC and whole seconds, so that times compare alike as text and as times."""
    try:
        return datetime.fromtimestamp(time_s, UTC).isoformat(timespec="seconds").replace("+00:00", "Z")
    except (ValueError, OverflowError, OSError):
        return f"{time_s:g} s from 1970"


def amount(value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def percent(value: float | None) -> str:
    """A share that is neither nil nor whole is never rounded to either."""
    if value is None:
        return "-"
    if 0 < value < 0.0005 or 0.9995 < value < 1:
        return "<0.1%" if value < 0.5 else ">99.9%"
    return f"{value:.1%}" if 0 < value < 0.0995 or 0.99 < value < 1 else f"{value:.0%}"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def exact_percent(share: float) -> str:
    """For a share that somebody chose, such as a target."""
    return f"{100 * share:g}%"


def figure(value: float | None, digits: int = 3) -> str:
    return "-" if value is None else f"{value:.{digits}f}"


def table(heads: Sequence[str], rows: Iterable[Sequence[Any]], sides: str | None = None) -> list[str]:
    """`sides` has `<` or `>` for each column. By default all are flush left."""
    cells = [[show(cell) for cell in row] for row in (heads, *rows)]
    widths = [max(map(len, column)) for column in zip_longest(*cells, fillvalue="")]
    layouts = [f"{side}{width}" for side, width in zip(sides or "<" * len(heads), widths, strict=False)]
    return ["  ".join(map(format, row, layouts)).rstrip() for row in cells]


def inset(sides: str, rows: Sequence[Sequence[Any]]) -> list[str]:
    """The rows as a table under a title."""
    return indent(table(rows[0], rows[1:], sides)) if rows else []


def indent(lines: Iterable[str]) -> list[str]:
    return [f"  {line}" for line in lines]


def wrapped(text: str, first: str = "", rest: str = "") -> list[str]:
    """`first` and `rest` are the lines' indents."""
    return textwrap.wrap(printable(text), _LINE_CHARS, initial_indent=first, subsequent_indent=rest)
