"""A verifier's misses over time, and the spell, if any, in which it rejected far less than it usually does.

Which candidates a verifier is given changes with the policy, so its rejections are set against the defects that AVE
expected among them. Those expectations can be too high for a time, above all in a young pool, so a shortfall that the
other verifiers shared is discounted. That needs no audit, and shows a spell within tens of verdicts. It is a flag for
people, and no decision reads it.
"""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

POINT_VERDICTS = 80
LEAST_EVIDENCE = 25.0
"""Twice the log of the likelihood ratio that a spell must reach. It is high since every run of stretches is tried."""
LEAST_LOSS = 0.75
"""A spell must lose this share of the verifier's usual rejections."""
MOST_DISCOUNT = 0.5
"""AVE's own expectations can be out by half. With more, verifiers that lapse together would hide each other."""
PRIOR_REJECTIONS = 5.0
"""Added to both the others' rejections and those expected of them, so that a few verdicts discount little."""
FALSE_ALARMS, CATCHES = 0.05, 0.7
"""Those of an ordinary verifier. They only scale what is expected, since each is compared with its own record."""


class Stretch(NamedTuple):
    from_s: float | None
    to_s: float | None
    verdicts: int
    rejections: int
    suspected: float

    @property
    def expected(self) -> float:
        """The rejections that an ordinary verifier would have made."""
        return FALSE_ALARMS * self.verdicts + (CATCHES - FALSE_ALARMS) * self.suspected


Record = tuple[Stretch, ...]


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


def lenient_spells(stretches: Mapping[str, Sequence[Sequence[Any]]]) -> dict[str, dict[str, Any]]:
    """Of the verifiers that have one."""
    records = {name: tuple(Stretch(*row) for row in rows) for name, rows in stretches.items()}
    spells = {}
    for name in filter(lambda name: _is_suspect(records[name]), records):
        if spell := _spell(records[name], [record for other, record in records.items() if other != name]):
            spells[name] = spell
    return spells


@lru_cache(maxsize=1024)
def _is_suspect(record: Record) -> bool:
    """The others' records can only clear a verifier, so most need no comparison with them."""
    return _spell(record, []) is not None


def _spell(stretches: Record, others: Sequence[Record]) -> dict[str, Any] | None:
    """The run of stretches whose rejections fall furthest short of the rest's, if chance is a poor explanation."""
    if len(stretches) < 2:
        return None
    running = np.cumsum([(0.0, 0.0), *((each.rejections, each.expected) for each in stretches)], axis=0)
    starts, ends = np.triu_indices(len(running), 1)
    inside = running[ends] - running[starts]
    outside = running[-1] - inside
    # A past spell must be the smaller part, or one strict spell would make all that came before it look lenient.
    is_exception = (inside[:, 1] <= outside[:, 1]) | (ends == len(stretches))
    # A stretch with no time is from before the pool had a clock.
    times_s = np.array([(each.from_s or 0.0, each.to_s or 0.0) for each in stretches])
    inside[:, 1] *= _others_share(others, times_s[starts, 0], times_s[ends - 1, 1])
    evidence = 2.0 * (_fit(inside) + _fit(outside) - _fit(inside + outside))
    is_lenient = _ratio(inside) <= (1.0 - LEAST_LOSS) * _ratio(outside)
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


def _others_share(others: Sequence[Record], from_s: Floats, to_s: Floats) -> Floats:
    """For each period, the share of their usual rejections that the other verifiers made in it."""
    rows = [(-np.inf, 0.0, 0.0)]
    for record in others:
        habit = sum(each.rejections for each in record) / max(sum(each.expected for each in record), 1e-9)
        for each in record:
            middle_s = ((each.from_s or 0.0) + (each.to_s or 0.0)) / 2
            rows.append((middle_s, each.rejections, habit * each.expected))
    in_order = np.array(sorted(rows))
    times_s, running = in_order[1:, 0], in_order[:, 1:].cumsum(axis=0)
    inside = running[np.searchsorted(times_s, to_s, "right")] - running[np.searchsorted(times_s, from_s)]
    share = _ratio(inside + PRIOR_REJECTIONS) / _ratio(running[-1] - inside + PRIOR_REJECTIONS)
    return np.clip(share, 1.0 - MOST_DISCOUNT, 1.0)


def _ratio(counts: Floats) -> Floats:
    """Each row holds the rejections made, and those that an ordinary verifier would have made."""
    return counts[:, 0] / np.maximum(counts[:, 1], 1e-9)


def _fit(counts: Floats) -> Floats:
    """The part of each row's Poisson log likelihood, under its own ratio, that does not cancel."""
    return counts[:, 0] * np.log(np.where(counts[:, 0] > 0, _ratio(counts), 1.0))
