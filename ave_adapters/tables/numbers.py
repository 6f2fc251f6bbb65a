"""Numbers as people type them. One that could be read in two ways is refused, never guessed."""

import re
from collections.abc import Collection, Iterable

_CURRENCY = "$€£¥ \N{NO-BREAK SPACE}"
_PLAIN = re.compile(r"(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:[eE][-+]?\d+)?")
_MAYBE_THOUSANDS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_GROUPED = re.compile(r"[1-9]\d{0,2}([.,'\N{RIGHT SINGLE QUOTATION MARK}\s])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?")
_OUT_OF = re.compile(r"\s*\d+(?:[.,]\d+)?\s*/\s*(\d+)\s*")


class Ambiguous(ValueError):
    """Such as `1,250`."""


def decimal_marks(cells: Iterable[str], local: bool) -> str:
    """The marks that a column shows to be decimal. A point is, unless the notation may be a `local` one."""
    texts = (_bare(cell)[1] for cell in cells)
    clear = "".join(text for text in texts if _PLAIN.fullmatch(text) and not _MAYBE_THOUSANDS.fullmatch(text))
    point = "." in clear or (not local and "," not in clear)
    return "." * point + "," * ("," in clear)


def as_python(cell: str, marks: str) -> str | None:
    """The cell as `float` reads it, or None if it is no number."""
    sign, text, percent = _bare(cell)
    if _MAYBE_THOUSANDS.fullmatch(text):
        if text[-4] not in marks:
            raise Ambiguous(f"is ambiguous; write {re.sub('[.,]', '', text)} or {text.replace(',', '.')}0")
    elif grouped := _GROUPED.fullmatch(text):
        text = text.replace(grouped[1], "")
    elif not _PLAIN.fullmatch(text):
        return None
    if percent and "e" in text.lower():
        return None
    return sign + text.replace(",", ".") + "e-2" * percent


def without_scale(cells: Collection[str]) -> dict[str, str]:
    """Maps each cell to its text, in which `8/10` is `8` if all such grades are out of the same number."""
    scales = {cell: grade[1] for cell in cells if "/" in cell and (grade := _OUT_OF.fullmatch(cell))}
    is_shared = len(set(scales.values())) == 1
    return {cell: cell.partition("/")[0] if is_shared and cell in scales else cell for cell in cells}


def is_number(cell: str) -> bool:
    return as_python(cell, ".,") is not None


def _bare(cell: str) -> tuple[str, str, bool]:
    """The sign, the digits, and whether they are a percentage."""
    text = cell.strip().strip(_CURRENCY)
    sign = "-" if text.startswith(("-", "\N{MINUS SIGN}")) else ""
    if sign or text.startswith("+"):
        text = text[1:].lstrip(_CURRENCY)
    return sign, text.removesuffix("%").rstrip(), text.endswith("%")
