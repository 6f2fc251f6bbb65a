"""One stage of checks, as it is put together. Everybody picked, or still at work, is supposed to pass the candidate."""

import math
from bisect import bisect_left
from itertools import accumulate
from typing import NamedTuple

from ave_core.decide.decisions import Step, VerifierDraw
from ave_core.decide.presets import method_of
from ave_core.decide.situation import Situation
from ave_core.decide.tally import Tally
from ave_core.exact import power, with_odds
from ave_core.model import constants
from ave_core.model.belief import Node
from ave_core.model.model import Model
from ave_core.model.panel import Slots
from ave_core.records import Case

_SHORTLIST = 16


class Ranking(NamedTuple):
    slots: list[int]
    """Best first."""
    chances: list[float]
    running: list[float]


def merit(node: Node, slot: int, model: Model) -> float:
    """The share of the doubt that a verdict would remove, with the benefit of the doubt, per unit of cost."""
    (alarm, catch), (for_alarm, for_catch) = node.chances(slot), model.panel.hope[slot]
    if catch < alarm:  # worse than chance, which is as telling
        for_alarm, for_catch = for_catch, for_alarm
    alarm, catch = with_odds(alarm, for_alarm), with_odds(catch, for_catch)
    rejection = alarm + (catch - alarm) / (1.0 + constants.FIRST_ODDS[0])
    burden = model.check_rates[slot] / model.usual_check_cost + constants.STAGE_COST
    return (catch - alarm) * (catch - alarm) / ((rejection * (1.0 - rejection) + constants.LEAST_DOUBT) * burden) + 1e-9


def ranking(node: Node, eligible: Slots, model: Model) -> Ranking:
    """Each one's chance of being asked next. Of many, only those that were best before any verdict are weighed."""
    found: Ranking | None = node.memo.get(eligible)
    if found is None:
        method, slots, rest = method_of(model), sorted(eligible), []
        if len(slots) > _SHORTLIST and node.verdicts and method.sharpness:
            slots = [
                slot
                for slot in ranking(model.panel.root(node.tree.task_class), model.panel.everybody, model).slots
                if slot in eligible
            ]
            slots, rest = slots[:_SHORTLIST], slots[_SHORTLIST:]
        merits = {slot: merit(node, slot, model) for slot in slots}
        slots.sort(key=merits.__getitem__, reverse=True)
        weights = [power(merits[slot] / merits[slots[0]], method.sharpness) + 1e-200 for slot in slots]
        scale, least = (1.0 - method.uniform_share) / math.fsum(weights), method.uniform_share / len(eligible)
        chances = [weight * scale + least for weight in weights] + [least + 1e-200] * len(rest)
        found = node.memo[eligible] = Ranking(slots + rest, chances, list(accumulate(chances)))
        node.tree.nodes += 1
    return found


class Stage:
    def __init__(self, case: Case, tally: Tally, situation: Situation, model: Model) -> None:
        self.case, self.tally, self.situation, self.model, self.panel = case, tally, situation, model, tally.panel
        self.step = Step("ask")
        self.unspent = self.panel.usable.difference(tally.spent, tally.barred)
        self.full = frozenset([one.slot for one in self.panel.limited if not one.has_room()])
        self.volunteers = self.panel.usable.intersection(tally.volunteers) - tally.barred
        """Those who passed it unasked. They are asked only where nobody else will do."""
        self.waits_on: set[int] = set()
        self.passed, self.missing = tally.passed.copy(), tally.missing
        self._node: Node | None = None
        self.supposed: list[int] = []
        """Those whose passes the belief has yet to take in."""
        if tally.pending:
            self._suppose_passes(tally.pending)

    @property
    def node(self) -> Node:
        if self._node is None:
            self._node = self.tally.node
        for slot in self.supposed:
            self._node = self._node.after(slot, False)
        self.supposed.clear()
        return self._node

    def add(self, slot: int, propensity: float, why: str, last: bool = False) -> None:
        verifier, (alarm, catch) = self.panel.verifiers[slot], self.node.chances(slot)
        self.step.picks.append((verifier, propensity))
        self.step.reasons.append(
            f"{verifier.id} ({verifier.family}): {why}; here it catches {catch:.0%} of defects "
            f"and rejects {alarm:.0%} of good work"
        )
        if not last:
            self._suppose_passes([slot])

    def draw(self, eligible: Slots, why: str, last: bool = False) -> None:
        (slots, chances, running), place = ranking(self.node, eligible, self.model), 0
        if len(slots) > 1:
            point = self.situation.dice.uniform(
                f"verifier {len(self.case.votes) + len(self.step.picks)} {self.case.id}"
            )
            place = min(bisect_left(running, point), len(slots) - 1)
        if self.situation.explain and self.step.draw is None:
            names = [self.panel.verifiers[slot].id for slot in slots]
            rates: dict[str, tuple[float, ...]] = {one.id: self.node.chances(one.slot) for one in self.panel.verifiers}
            self.step.draw = VerifierDraw(names[place], dict(zip(names, chances, strict=True)), rates)
        self.add(slots[place], chances[place] if len(slots) > 1 else 1.0, why, last)

    def newcomers(self, among: Slots) -> tuple[Slots, int]:
        """Those whose pass would add a family, and how many families that is."""
        family, passed = self.panel.family, self.passed
        fresh = frozenset([slot for slot in among - self.tally.kin if family[slot] not in passed])
        return fresh, len({family[slot] for slot in fresh})

    def shortfall(self, floor: int) -> int:
        return floor - self.tally.counted(self.passed)

    def _suppose_passes(self, slots: list[int]) -> None:
        tally, panel = self.tally, self.panel
        for slot in slots:
            if slot not in tally.barred and slot not in panel.quarantined:
                if slot not in self.volunteers:
                    self.supposed.append(slot)
                if slot not in tally.kin:
                    self.passed.add(panel.family[slot])
            if self.missing:
                self.missing = [name for name in self.missing if name not in panel.verifiers[slot].validators]
        self.unspent, self.volunteers = self.unspent.difference(slots), self.volunteers.difference(slots)
