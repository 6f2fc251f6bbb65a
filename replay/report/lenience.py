"""A verifier's misses over time, and the spell, if any, in which it passed far more than it usually does.

A miss is a pass of a candidate that was then rejected or found defective. That needs no audit, so a spell shows
within tens of verdicts. It is a flag for people, and no decision reads it.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

POINT_BAD = 15
LEAST_EVIDENCE = 10.0
"""Twice the log of the likelihood ratio that a spell must reach."""
LEAST_LOSS = 0.5
"""A spell must lose this share of the verifier's usual catches, so that a long record flags no trifle."""


class Stretch(NamedTuple):
    from_s: float | None
    to_s: float | None
    verdicts: int
    rejections: int
    bad: int
    misses: int


def history(rows: Sequence[Sequence[Any]], from_s: float | None) -> dict[str, list[float | None]]:
    """Columns for a chart. Each point covers the stretches up to it that hold `POINT_BAD` bad candidates."""
    stretches = [Stretch(*row) for row in rows]
    columns: dict[str, list[float | None]] = {"time_s": [], "missed": [], "rejected": []}
    for end, last in enumerate(stretches, 1):
        verdicts = rejections = bad = misses = 0
        for each in reversed(stretches[:end]):
            verdicts, rejections = verdicts + each.verdicts, rejections + each.rejections
            bad, misses = bad + each.bad, misses + each.misses
            if bad >= POINT_BAD:
                break
        full = bad >= POINT_BAD or end == len(stretches)
        if full and verdicts > 0 and last.to_s is not None and (from_s is None or last.to_s >= from_s):
            columns["time_s"].append(last.to_s)
            columns["missed"].append(min(max(misses / bad, 0.0), 1.0) if bad > 0 else None)
            columns["rejected"].append(max(rejections / verdicts, 0.0))
    return columns


def lenient_spell(rows: Sequence[Sequence[Any]]) -> dict[str, Any] | None:
    """The run of stretches whose share of misses most exceeds the rest's, if chance is a poor explanation."""
    return _spell(tuple(Stretch(*row) for row in rows))


@lru_cache(maxsize=1024)
def _spell(stretches: tuple[Stretch, ...]) -> dict[str, Any] | None:
    if len(stretches) < 2:
        return None
    counts = np.array([(0, 0)] + [(each.misses, each.bad - each.misses) for each in stretches], dtype=float)
    running = np.cumsum(counts, axis=0)
    starts, ends = np.triu_indices(len(running), 1)
    inside = np.maximum(running[ends] - running[starts], 0.0)
    outside = np.maximum(running[-1] - inside, 0.0)
    evidence = 2.0 * (_fit(inside) + _fit(outside) - _fit(inside + outside))
    # The rest must be the larger part, or a sharp spell would make all the others look lenient.
    worse = _caught(inside) <= (1.0 - LEAST_LOSS) * _caught(outside)
    evidence *= worse & ((inside.sum(axis=1) <= outside.sum(axis=1)) | (ends == len(stretches)))
    best = int(evidence.argmax())
    if evidence[best] < LEAST_EVIDENCE:
        return None
    (misses, catches), usual = inside[best], 1.0 - _caught(outside)[best]
    return {
        "from_s": stretches[starts[best]].from_s,
        "to_s": stretches[ends[best] - 1].to_s,
        "ongoing": bool(ends[best] >= len(stretches) - 1),
        "text": f"it passed {misses:,.0f} of {misses + catches:,.0f} bad candidates, against {usual:.0%} otherwise",
    }


def _caught(counts: NDArray[np.float64]) -> NDArray[np.float64]:
    return counts[:, 1] / np.maximum(counts.sum(axis=1), 1.0)


def _fit(counts: NDArray[np.float64]) -> NDArray[np.float64]:
    """The log likelihood of each row of counts under its own shares."""
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1.0)
    return (counts * np.log(np.where(counts > 0, shares, 1.0))).sum(axis=1)
