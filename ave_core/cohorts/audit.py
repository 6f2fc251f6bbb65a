"""Counts what was finally picked, so that every break and miss that is reported is a true one."""

from collections import Counter

from ave_core.cohorts.scoring import COUNTED, SPREADS, TARGET, Mark, choices, marks
from ave_core.cohorts.screening import Entry, Seat
from ave_core.events.cohorts.config import QualityDiversity
from ave_core.events.cohorts.events import BrokenCap, MissedTarget

_SPREAD_NAMES = ("min_distinct_mechanism_family", "min_distinct_intervention_surface")


class Audit:
    def __init__(self, seats: list[Seat], picks: list[Entry], qd: QualityDiversity, caps: dict[str, int]) -> None:
        self._seats, self._qd, self._caps = seats, qd, caps
        self._marks = [marks(pick.profile) for pick in picks]
        self._counts = Counter(mark for own in self._marks for mark in own)
        self._min_distinct = (qd.min_distinct_mechanism_families, qd.min_distinct_intervention_surfaces)

    def counts(self) -> dict[str, dict[str, int]]:
        ordered = sorted(self._counts.items())
        return {axis: {label: count for (on, label), count in ordered if on == axis} for axis in COUNTED}

    def broken_caps(self) -> list[BrokenCap]:
        return [
            BrokenCap(axis=axis, label=label, limit=self._caps[axis], count=count)
            for (axis, label), count in sorted(self._counts.items())
            if self._is_over((axis, label))
        ]

    def over_cap(self, place: int) -> list[str]:
        """The broken caps that the pick at `place` counts toward."""
        return [f"{axis} {label}" for axis, label in self._marks[place] if self._is_over((axis, label))]

    def missed_targets(self) -> list[MissedTarget]:
        groups = self._qd.target_keyword_groups
        goals = [
            (one.name, one.min_peers, self._counts[TARGET, str(n)], (TARGET, str(n))) for n, one in enumerate(groups)
        ]
        for name, wanted, axis in zip(_SPREAD_NAMES, self._min_distinct, SPREADS, strict=True):
            goals.append((name, wanted, sum(on == axis for on, _ in self._counts), (axis, "")))
        return [
            MissedTarget(name=name, requested=wanted, filled=filled, reason=self._why_missed(mark, wanted))
            for name, wanted, filled, mark in goals
            if filled < wanted
        ]

    def reasons(self) -> list[str]:
        """For each pick, the first minimum that it is credited to. Earlier peers are credited first."""
        groups = self._qd.target_keyword_groups
        reasons: dict[int, str] = {}
        for number, group in enumerate(groups):
            places = [place for place, own in enumerate(self._marks) if (TARGET, str(number)) in own]
            for place in places[: group.min_peers]:
                reasons.setdefault(place, f"target_keyword_group:{group.name}")
        for name, wanted, axis in zip(_SPREAD_NAMES, self._min_distinct, SPREADS, strict=True):
            labels = [own[COUNTED.index(axis)] for own in self._marks]
            covered = {labels[place] for place in reasons}
            for place, label in enumerate(labels):
                if len(covered) < wanted and label not in covered:
                    covered.add(label)
                    reasons[place] = name
        return [reasons.get(place, "cohort_qd_best_available") for place in range(len(self._marks))]

    def _is_over(self, mark: Mark) -> bool:
        return 0 < self._caps.get(mark[0], 0) < self._counts[mark]

    def _why_missed(self, goal: Mark, wanted: int) -> str:
        offers = [{mark for entry in choices(seat) for mark in marks(entry.profile)} for seat in self._seats]
        if goal[0] == TARGET:
            supply = sum(goal in own for own in offers)
            shortage = f"{supply} of the peers have an eligible candidate that matches"
        else:
            labels = len({mark for own in offers for mark in own if mark[0] == goal[0]})
            supply, shortage = min(labels, len(offers)), f"{len(offers)} peers offer {labels} distinct labels"
        return shortage if supply < wanted else "it cannot be filled together with the caps and the other minimums"
