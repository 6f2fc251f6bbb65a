"""Turns compared decisions and their outcomes into estimates, or into the reason why the log cannot give one."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from operator import mul
from typing import Any, NamedTuple

from ave_core.model.gate.escape_rate import LEAST_ANSWERED
from ave_core.shadow import Draw
from replay.whatif.estimators import Mean, Row, Sample
from replay.whatif.facts import Facts, Fate

LEAST_EFFECTIVE = 10.0
LEAST_SUPPORT = 0.5
MOST_LEFT_OUT = 0.25
MOST_WEIGHT = 1000.0
"""A choice that the log was this many times less likely to make is treated as one that it could not make."""

Report = dict[str, Any]
Rates = tuple[float, ...]


class Choice(NamedTuple):
    """A draw, reduced to what the estimates need. Rates are averaged by probability over the supported choices."""

    chosen: str
    weight: float
    weight_square: float
    support: float
    moved: float
    """The least probability with which the policies would have to choose differently."""
    rates: Rates
    logged_rates: Rates
    other_rates: Rates


def choice_of(draw: Draw) -> Choice | None:
    """None where the logged choice has no probability above zero, so that no weight exists."""
    logged, other, rates = draw.logged, draw.other, draw.rates
    if not 0.0 < logged.get(draw.chosen, 0.0) < math.inf:
        return None
    supported = {name: p for name, p in other.items() if 0.0 < p <= MOST_WEIGHT * logged.get(name, 0.0)}

    def mean_rates(chances: dict[str, float]) -> Rates:
        kinds = range(len(rates[draw.chosen]))
        return tuple([math.fsum([p * rates[name][kind] for name, p in chances.items()]) for kind in kinds])

    return Choice(
        draw.chosen,
        supported.get(draw.chosen, 0.0) / logged[draw.chosen],
        math.fsum([p * p / logged[name] for name, p in supported.items()]),
        1.0 - math.fsum([p for name, p in other.items() if name not in supported]),
        math.fsum([max(p - logged.get(name, 0.0), 0.0) for name, p in other.items()]),
        rates[draw.chosen],
        mean_rates(logged),
        mean_rates(supported),
    )


class Audits:
    """The chance that a candidate was audited: that of the draw, times the share of draws that get an answer."""

    def __init__(self, facts: Facts) -> None:
        self._chances = facts.audit_chances
        drawn = Counter(fate.accepted for fate in facts.fates.values() if fate.drawn and not fate.probe)
        answered = Counter(fate.accepted for fate in facts.fates.values() if fate.audited and not fate.probe)
        self._answered = {side: answered[side] / drawn[side] if drawn[side] else 1.0 for side in (False, True)}

    def chance(self, fate: Fate) -> float:
        return self._chances.get(fate.id, 0.0) * self._answered[fate.accepted]

    def fault(self, fates: Sequence[Fate]) -> str | None:
        if never := sum(not self._chances.get(fate.id) for fate in fates):
            return f"{never:,} of the decisions had no chance of an audit"
        for side in {fate.accepted for fate in fates}:
            if self._answered[side] < LEAST_ANSWERED:
                return f"most audits of {'accepted' if side else 'rejected'} candidates went unanswered"
        return None


class Measure:
    """One outcome. `good` is the truth that it asks for, or None if it takes no audit."""

    def __init__(self, name: str, good: bool | None, audits: Audits) -> None:
        self.name, self._good, self._audits = name, good, audits
        self._logged: list[Row] = []
        self._least: list[Row] = []
        self._most: list[Row] = []
        """The other policy's rows, with the outcomes that the log cannot know taken as 0, and as they could be."""
        self._clusters: dict[object, int] = {}
        self._needing_audits: list[Fate] = []
        self._rise = self._fall = 0.0

    def add_draw(self, choice: Choice, fate: Fate | None, stake: bool, mix: Rates) -> None:
        """`mix` weighs a worker's or verifier's rates into the outcome that the engine expects of it."""

        def expect(rates: Rates) -> float:
            return sum(map(mul, mix, rates))

        row = self._row(fate, stake, stake)._replace(predicted=expect(choice.rates))
        self._logged.append(row._replace(direct=expect(choice.logged_rates)))
        weights = choice.weight, choice.weight_square, choice.support
        self._least.append(Row(*row[:6], *weights, row.predicted, expect(choice.other_rates)))
        self._rise += choice.moved
        self._fall += choice.moved

    def add_ruling(self, fate: Fate, logged: bool, other: bool | None) -> None:
        """Whether each policy made the ruling that puts this outcome at stake; None where that is unknown."""
        row = self._row(fate, logged, logged or other is not False)
        self._logged.append(row)
        self._least.append(row._replace(stake=other is True))
        self._most.append(row._replace(stake=other is not False))
        self._rise += other is not False and not logged
        self._fall += other is not True and logged

    def _row(self, fate: Fate | None, stake: bool, needed: bool) -> Row:
        cluster = self._clusters.setdefault(object() if fate is None else fate.id, len(self._clusters))
        if self._good is None:
            return Row(cluster, stake)
        if fate is None or not needed:
            return Row(cluster, 0.0, 0.0, 0.0, False)
        self._needing_audits.append(fate)
        belief = 1.0 - fate.p_defect if self._good else fate.p_defect
        return Row(cluster, stake, fate.known_bad != self._good, belief, fate.audited, self._audits.chance(fate))

    def report(self, left_out: Counter[str]) -> Report:
        report: Report = {"outcome": self.name, "decisions": len(self._logged), "effective_sample_size": None}
        report |= dict.fromkeys(("logged", "self_normalised", "doubly_robust", "change"))
        if fault := self._fault(left_out):
            return report | {"cannot_answer": fault}
        audited = self._good is not None
        logged, least = Sample(self._logged, audited), Sample(self._least, audited)
        most = Sample(self._most, audited) if self._most else least
        # A policy that never makes the ruling has none of the outcome, and it takes no audit to know that.
        sure = bool(self._most) and not most.stake.any()
        size = report["effective_sample_size"] = (logged if sure else most).effective_size
        unsupported = 1.0 - least.support
        if least.support < LEAST_SUPPORT:
            fault = f"the log could not have made {unsupported:.0%} of this policy's choices"
        elif size < LEAST_EFFECTIVE:
            lack = "audits" if audited and logged.effective_size < LEAST_EFFECTIVE else "decisions like this policy's"
            fault = f"too few {lack} (effective sample size {size:.1f}, of {LEAST_EFFECTIVE:g} needed)"
        if fault:
            return report | {"cannot_answer": fault}
        limits = 0.0 - self._fall / logged.size, self._rise / logged.size
        return report | {
            "logged": _bounds(logged.doubly_robust(), logged.doubly_robust()),
            "self_normalised": _bounds(least.self_normalised(), most.self_normalised(), unsupported),
            "doubly_robust": _bounds(least.doubly_robust(), most.doubly_robust(), unsupported),
            "change": _bounds(least.change_from(logged), most.change_from(logged), unsupported, limits),
            "cannot_answer": None,
        }

    def _fault(self, left_out: Counter[str]) -> str | None:
        if left_out.total() > MOST_LEFT_OUT * (left_out.total() + len(self._logged)):
            why, count = left_out.most_common(1)[0]
            return f"too many decisions are left out, {count:,} of them since {why}"
        if not self._logged:
            return "the range holds no such decision"
        return self._audits.fault(self._needing_audits)


def _bounds(least: Mean, most: Mean, unsupported: float = 0.0, limits: Iterable[float] = (0.0, 1.0)) -> Report:
    """The estimate is a pair, whose ends differ by what the log cannot know. The interval holds both."""
    low, high = limits
    ends = sorted([least.value, most.value + unsupported])
    interval = min(least.value - least.margin, ends[0]), max(most.value + unsupported + most.margin, ends[1])
    return {
        "estimate": [min(max(end, low), high) for end in ends],
        "interval": [min(max(end, low), high) for end in interval],
    }
