"""A verifier's misses over time, and the spell, if any, in which it rejected far less than it usually does.

Which candidates a verifier is given changes with the policy, so its rejections are set against the defects that AVE
expected among them. That needs no audit, and shows a spell within tens of verdicts. It is a flag for people, and no
decision reads it.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

POINT_VERDICTS = 80
LEAST_EVIDENCE = 15.0
"""Twice the log of the likelihood ratio that a spell must reach. It is high since every run of stretches is tried."""
LEAST_LOSS = 0.75
"""A spell must lose this share of the verifier's usual rejections. AVE's own expectations can be out by half."""
FALSE_ALARMS, CATCHES = 0.05, 0.7
"""Those of an ordinary verifier. They only scale what is expected, since each is compared with its own record."""


class Stretch(NamedTuple):
    from_s: float | None
    to_s: float | None
    verdicts: int
    rejections: int
    suspected: float


def history(rows: Sequence[Sequence[Any]], from_s: float | None) -> dict[str, list[float]]:
    """Columns for a chart. Each point covers the stretches up to it that hold `POINT_VERDICTS` verdicts."""
    stretches = [Stretch(*row) for row in rows]
    columns: dict[str, list[float]] = {"time_s": [], "missed": [], "rejected": []}
    for end, last in enumerate(stretches, 1):
        verdicts, rejections, suspected = 0, 0, 0.0
        for each in reversed(stretches[:end]):
            verdicts, rejections = verdicts + each.verdicts, rejections + each.rejections
            suspected += each.suspected
            if verdicts >= POINT_VERDICTS:
                break
        if last.to_s is None or (from_s is not None and last.to_s < from_s):
            continue
        if verdicts >= POINT_VERDICTS and suspected > 0:
            caught = (rejections - FALSE_ALARMS * (verdicts - suspected)) / suspected
            columns["time_s"].append(last.to_s)
            columns["missed"].append(min(max(1.0 - caught, 0.0), 1.0))
            columns["rejected"].append(min(rejections / verdicts, 1.0))
    return columns


def lenient_spell(rows: Sequence[Sequence[Any]]) -> dict[str, Any] | None:
    """The run of stretches whose rejections fall furthest short of the rest's, if chance is a poor explanation."""
    return _spell(tuple(Stretch(*row) for row in rows))


@lru_cache(maxsize=1024)
def _spell(stretches: tuple[Stretch, ...]) -> dict[str, Any] | None:
    if len(stretches) < 2:
        return None
    counts = [
        (each.rejections, FALSE_ALARMS * each.verdicts + (CATCHES - FALSE_ALARMS) * each.suspected)
        for each in stretches
    ]
    running = np.cumsum([(0.0, 0.0), *counts], axis=0)
    starts, ends = np.triu_indices(len(running), 1)
    inside = running[ends] - running[starts]
    outside = running[-1] - inside
    evidence = 2.0 * (_fit(inside) + _fit(outside) - _fit(inside + outside))
    is_lenient = _ratio(inside) <= (1.0 - LEAST_LOSS) * _ratio(outside)
    # A past spell must be the smaller part, or one strict spell would make all that came before it look lenient.
    is_exception = (inside[:, 1] <= outside[:, 1]) | (ends == len(stretches))
    evidence = np.where(is_lenient & is_exception, evidence, 0.0)
    best = int(evidence.argmax())
    if evidence[best] < LEAST_EVIDENCE:
        return None
    spell = stretches[starts[best] : ends[best]]
    made, usual = inside[best, 0], inside[best, 1] * _ratio(outside)[best]
    seen = sum(each.verdicts for each in spell)
    return {
        "from_s": spell[0].from_s,
        "to_s": spell[-1].to_s,
        "text": f"it rejected {made:,.0f} of {seen:,} candidates, where its record suggests about {usual:,.0f}",
    }


def _ratio(counts: NDArray[np.float64]) -> NDArray[np.float64]:
    """Each row holds the rejections made, and those that an ordinary verifier would have made."""
    return counts[:, 0] / np.maximum(counts[:, 1], 1e-9)


def _fit(counts: NDArray[np.float64]) -> NDArray[np.float64]:
    """The part of each row's Poisson log likelihood, under its own ratio, that does not cancel."""
    return counts[:, 0] * np.log(np.where(counts[:, 0] > 0, _ratio(counts), 1.0))
