"""The arithmetic and the wording that the parts of a bill share."""

from typing import Any, NamedTuple

from ave_core.model.gate.escape_rate import Sample

LEAST_LABELS = 5
"""With fewer, the bill says "too few labels" in place of an estimate."""

_DUST = 1e-9
"""A sum that was added to and taken from may keep this share of itself as rounding."""


class Rate(NamedTuple):
    rate: float | None
    interval: tuple[float, float] | None
    labels: int


def rate_of(sums: dict[str, Any]) -> Rate:
    """From the fields of a `Sample`, which may be the difference of two."""
    sample = Sample(**sums)
    labels = max(sample.answered, 0)
    found = sample.estimate() if labels >= LEAST_LABELS else None
    return Rate(None, None, labels) if found is None else Rate(found.rate, (found.low, found.high), labels)


def difference(later: Any, earlier: Any) -> Any:
    """Of two nested tables of sums. What the earlier one lacks was nothing then."""
    if earlier is None:
        return later
    if isinstance(later, dict):
        return {key: difference(value, earlier.get(key)) for key, value in later.items()}
    change = later - earlier
    return 0.0 if isinstance(change, float) and abs(change) <= _DUST * abs(later) else change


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


def duration(seconds: float | None) -> str:
    if seconds is None:
        return "-"
    for unit, length_s, limit_s in (("s", 1, 60), ("min", 60, 3600), ("h", 3600, 172_800)):
        if seconds < limit_s:
            return f"{max(seconds, 0) // length_s:.0f} {unit}"
    return f"{seconds // 86_400:.0f} days"
