"""Planned against realised concentration: the Herfindahl-Hirschman index (HHI) of each axis.

Plans and findings are kept apart. A finding that reports nothing stays missing; it is never filled from a plan.
"""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from fractions import Fraction
from typing import Any

from msgspec import Struct

from ave_core.cohorts.labels import AXES, Vocabulary, snake
from ave_core.events.cohorts import limits

TOLERANCE = Fraction(1, 20)
"""A change of HHI up to this size counts as none."""

Values = dict[str, str]


class Reported(Struct, array_like=True):
    peer_id: str
    values: Values
    digest: str


class Generation(Struct):
    number: int
    announced: bool = False
    """An operator has named it, in a cohort or an agenda."""
    axes: list[str] = []
    plans: dict[str, Values] = {}
    findings: dict[str, Reported] = {}


def flat_values(stated: object, field: str, axes: Sequence[str]) -> tuple[Values, list[str]]:
    """The usable values of a plan or finding, and a warning for each that is missing, unknown, blank or nested."""
    if not isinstance(stated, Mapping):
        return {}, [f"{field} is {'missing' if stated is None else 'not a mapping'}"]
    values: Values = {}
    warnings = []
    named = {snake(key)[: limits.LABEL_CHARS]: value for key, value in sorted(stated.items())}
    # Values of unknown axes are kept while there is room: a finding can arrive before the agenda that names them.
    for axis in [*axes, *(axis for axis in named if axis not in axes)][: 2 * limits.AXES]:
        value = named.get(axis)
        if axis not in named:
            warnings.append(f"{field}.{axis} is missing")
        elif isinstance(value, dict | list):
            warnings.append(f"{field}.{axis} is nested")
        elif not (label := _label(value)):
            warnings.append(f"{field}.{axis} is blank")
        else:
            values[axis] = label
            if axis not in axes:
                warnings.append(f"{field}.{axis} is not a declared dimension")
    return values, warnings


def _label(value: object) -> str:
    if value is None or isinstance(value, str):
        return snake(value or "")[: limits.LABEL_CHARS]
    return json.dumps(value)[: limits.LABEL_CHARS]


def summarise(generation: Generation, previous: Generation | None, vocabulary: Vocabulary) -> dict[str, Any]:
    """One generation's diagnostics, as plain data."""
    plans, findings = generation.plans, generation.findings
    reporters = {finding.peer_id for finding in findings.values()}
    return {
        "generation": generation.number,
        "plans": len(plans),
        "findings": len(findings),
        "pairing_coverage": _ratio(len(reporters.intersection(plans)), len(plans)),
        "plans_without_finding": len(plans.keys() - reporters),
        "findings_without_plan": sum(finding.peer_id not in plans for finding in findings.values()),
        "axes": {axis: _axis(axis, generation, previous, vocabulary) for axis in generation.axes or AXES},
    }


def _axis(axis: str, generation: Generation, previous: Generation | None, vocabulary: Vocabulary) -> dict[str, Any]:
    planned = {peer: vocabulary.canonical(axis, plan[axis]) for peer, plan in generation.plans.items() if axis in plan}
    realised = _realised(axis, generation, vocabulary)
    plan_counts, counts = Counter(planned.values()), Counter(label for _, label in realised)
    earlier = Counter(label for _, label in _realised(axis, previous, vocabulary)) if previous else Counter()
    pairs = [(planned[peer], label) for peer, label in realised if peer in planned]
    change = _change(plan_counts, counts)
    return {
        "planned": _side(plan_counts, len(generation.plans)),
        "realised": _side(counts, len(generation.findings)),
        "pairs": len(pairs),
        "pairs_changed": sum(plan != label for plan, label in pairs),
        "hhi_change": None if change is None else float(change),
        "drift": _direction(change, "broadened", "preserved", "collapsed"),
        "trend": _direction(_change(earlier, counts), "broadening", "steady", "narrowing"),
    }


def _realised(axis: str, generation: Generation, vocabulary: Vocabulary) -> list[tuple[str, str]]:
    reports = generation.findings.values()
    return [(one.peer_id, vocabulary.canonical(axis, one.values[axis])) for one in reports if axis in one.values]


def _side(counts: Counter[str], records: int) -> dict[str, Any]:
    dominant = min(counts, key=lambda label: (-counts[label], label), default=None)
    return {
        "hhi": float(_hhi(counts)) if counts else None,
        "sample_size": counts.total(),
        "missing_rate": _ratio(records - counts.total(), records),
        "dominant": dominant,
        "dominant_share": _ratio(max(counts.values(), default=0), counts.total()),
    }


def _hhi(counts: Counter[str]) -> Fraction:
    return Fraction(sum(count * count for count in counts.values()), counts.total() ** 2)


def _change(before: Counter[str], after: Counter[str]) -> Fraction | None:
    return _hhi(after) - _hhi(before) if before and after else None


def _direction(change: Fraction | None, lower: str, same: str, higher: str) -> str | None:
    if change is None:
        return None
    return same if abs(change) <= TOLERANCE else higher if change > 0 else lower


def _ratio(part: int, whole: int) -> float | None:
    return part / whole if whole else None
