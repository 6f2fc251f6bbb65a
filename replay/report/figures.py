"""The arithmetic that the parts of a bill share."""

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
