"""The charts that count from a period's start: the escape rate, the share decided alone, and the units lost."""

import math
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ave_core.model.gate.escape_rate import Sample
from replay.report.figures import LEAST_LABELS, Rate, rate_of

LATEST_AUDITS = 20

_COUNTS = ("decided", "decided_alone", "units_lost")
_SAMPLE = Sample.__struct_fields__
SUMS = (*_COUNTS, *_SAMPLE)
_ANSWERED = SUMS.index("answered")
_UNKNOWN = Rate(None, None, 0)


def sums_in(signs: dict[str, Any]) -> list[float]:
    """In the order of `SUMS`. An earlier release published none."""
    if "escape_sample" not in signs:
        return [math.nan] * len(SUMS)
    return [*(signs[name] for name in _COUNTS), *signs["escape_sample"]]


def signs_in(statement: dict[str, Any]) -> dict[str, Any]:
    """A statement's totals, as a window would have published them."""
    totals = statement["totals"]
    counts = dict(zip(_COUNTS, (totals["decided"], totals["alone"], sum(totals["lost"].values())), strict=True))
    return counts | {"offset": statement["offset"], "escape_sample": [totals["escapes"][name] for name in _SAMPLE]}


def running_columns(sums: NDArray[np.float64]) -> dict[str, list[float | None]]:
    """`sums` has a row for each point, counted from the period's start. A point without them has the last one's."""
    known = np.where(np.isnan(sums[:, 0]), -1, np.arange(len(sums)))
    sums = np.concatenate([sums, np.full((1, len(SUMS)), np.nan)])[np.maximum.accumulate(known)]
    whole = [_rate(tuple(row)) for row in sums[:, len(_COUNTS) :].tolist()]
    counts = sums[:, : len(_COUNTS)].tolist()
    return {
        "escape_rate": [each.rate for each in whole],
        "escape_low": [each.interval and each.interval[0] for each in whole],
        "escape_high": [each.interval and each.interval[1] for each in whole],
        "recent_escape_rate": [_latest(sums[: end + 1]).rate for end in range(len(sums))],
        "share_alone": [min(max(alone / decided, 0.0), 1.0) if decided > 0 else None for decided, alone, _ in counts],
        "units_lost": [None if math.isnan(lost) else lost for _, _, lost in counts],
    }


def _latest(sums: NDArray[np.float64]) -> Rate:
    """Over the last points that hold at most `LATEST_AUDITS` answers, or more where those are too few."""
    starts = np.concatenate([np.zeros((1, len(SUMS))), sums])
    since = sums[-1, _ANSWERED] - starts[:, _ANSWERED]
    enough = np.flatnonzero(since >= LEAST_LABELS)
    if not len(enough):
        return _UNKNOWN
    start = next(iter(enough[since[enough] <= LATEST_AUDITS]), enough[-1])
    return _rate(tuple((sums[-1] - starts[start])[len(_COUNTS) :].tolist()))


@lru_cache(maxsize=4_096)
def _rate(sample: tuple[float, ...]) -> Rate:
    return _UNKNOWN if math.isnan(sample[0]) else rate_of(dict(zip(_SAMPLE, sample, strict=True)))
