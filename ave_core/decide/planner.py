"""Decides a candidate's next step: ask these verifiers, wait, or recommend.

A stage is built by supposing that each verifier picked so far will pass the candidate, and asking whether
one more would be needed or worth its price. Those still at work are supposed to pass it too.
"""

import math

from ave_core.decide import autonomy
from ave_core.decide.decisions import Step, VerifierDraw
from ave_core.decide.rules import may_reject
from ave_core.decide.situation import Situation
from ave_core.decide.stopping import Check, worth_asking
from ave_core.decide.tally import Tally
from ave_core.exact import with_odds
from ave_core.model.gate.audits import MEASURED_LABELS
from ave_core.model.model import Model
from ave_core.model.paths import slots_of
from ave_core.records import Case
from ave_core.text import listed

# The price of a typical check, in false rejects. With a capacity, the shadow price scales the lower one.
_UNLIMITED_PRICE = 0.02
_BUDGETED_PRICE = 0.003
_FLOOR_PRICE = 0.02
"""The most that a floor's check is priced at while nobody objects, so that scarcity alone rejects nothing."""
_HUMAN_PREMIUM = 10.0
_MOST_OPTIONAL = 8
_UNANIMITY_RISK = 0.25


class Planner:
    def __init__(self, case: Case, tally: Tally, situation: Situation, model: Model, stages_left: int) -> None:
        self.situation, self.waits_on = situation, 0
        self.model, self.case, self.tally, self.stages_left = model, case, tally, stages_left
        panels = self.panels = tally.panels
        self.escape = autonomy.stakes(case, situation, model).escape
        self.measured = panels.fit.labels >= MEASURED_LABELS and not panels.stale
        self.unspent = panels.usable_bits & ~(tally.spent | tally.barred)
        self.full = sum([1 << v.slot for v in panels.limited if not v.has_room()]) if panels.limited else 0
        self.may_reject = may_reject(case, tally.rejecters, model)
        self.step = Step("ask")
        self.node, self.passed, self.missing = tally.node, tally.passed, tally.missing
        self.heard = len(tally.voters)
        for slot in tally.pending:
            self._suppose_pass(slot)

    def plan(self) -> Step:
        case, tally, step = self.case, self.tally, self.step
        if case.stage == 0:
            for verifier in self.panels.automatic:
                if self.unspent >> verifier.slot & 1:
                    self._pick(verifier.slot, 1.0, "runs on every push")
        if self.missing and self.stages_left > 0:
            self._cover_validators()
        if self.may_reject and not step.picks and (outcome := self._settled_by_dissent(*self._floor_gap())):
            return Step("reject", [outcome])
        if self.stages_left > 0:
            self._fill_stage()
        if step.picks:
            step.waits_on = self._awaited()
            return step
        if tally.pending or self.waits_on:
            return Step("wait", waits_on=() if tally.pending else self._awaited())
        return self._conclude()

    def _awaited(self) -> tuple[str, ...]:
        return tuple([self.panels.verifiers[slot].id for slot in slots_of(self.waits_on)])

    def _suppose_pass(self, slot: int) -> None:
        self.unspent &= ~(1 << slot)
        if not (self.tally.kin | self.tally.barred) >> slot & 1:
            self.node = self.node.after(slot, False)
            self.passed |= self.panels.overlap.group[slot]
            self.heard += 1
        if self.missing:
            offered = self.panels.verifiers[slot].validators
            self.missing = [name for name in self.missing if name not in offered]

    def _pick(self, slot: int, propensity: float, why: str, last: bool = False) -> None:
        verifier = self.panels.verifiers[slot]
        self.step.picks.append((verifier, propensity))
        self.step.reasons.append(
            f"{verifier.id} ({verifier.family}): {why}; here it catches {self.node.if_bad[slot]:.0%} of defects "
            f"and rejects {self.node.if_good[slot]:.0%} of good work"
        )
        if not last:
            self._suppose_pass(slot)

    def _draw(self, eligible: int) -> tuple[int, float]:
        chances, place = self.node.chances(eligible), 0
        if last := len(chances) - 1:
            point = self.situation.dice.uniform(
                f"verifier {len(self.case.votes) + len(self.step.picks)} {self.case.id}"
            )
            while place < last and (point := point - chances[place]) > 0.0:
                place += 1
        if self.situation.explain and self.step.draw is None:
            self.step.draw = self._described(slots_of(eligible), chances, place)
        return slots_of(eligible)[place], chances[place]

    def _described(self, slots: tuple[int, ...], chances: list[float], place: int) -> VerifierDraw:
        verifiers, node = self.panels.verifiers, self.node
        return VerifierDraw(
            verifiers[slots[place]].id,
            {verifiers[slot].id: chance for slot, chance in zip(slots, chances, strict=True)},
            {verifier.id: (node.if_good[verifier.slot], node.if_bad[verifier.slot]) for verifier in verifiers},
        )

    def _volunteers(self) -> int:
        """Those who passed it unasked. They are asked only where nobody else will do."""
        bits = self.tally.volunteers & self.panels.usable_bits & ~self.tally.barred
        for verifier, _ in self.step.picks:
            bits &= ~(1 << verifier.slot)
        return bits

    def _cover_validators(self) -> None:
        for name in self.missing:
            if name not in self.missing:
                continue
            offering = sum([1 << v.slot for v in self.panels.usable if name in v.validators])
            able = offering & self.unspent & ~self.tally.kin or offering & self.unspent or offering & self._volunteers()
            able = able or self._quarantined_offering(name)
            if able & ~self.full:
                self._pick(*self._draw(able & ~self.full), f"runs the required validator {name}")
            else:
                self.waits_on |= able

    def _quarantined_offering(self, validator: str) -> int:
        """A quarantine takes away a verifier's vote, but a required validator has to be run by somebody."""
        panels, tally = self.panels, self.tally
        idle = [panels.verifiers[slot] for slot in slots_of(panels.quarantined & ~(tally.spent | tally.barred))]
        return sum([1 << v.slot for v in idle if v.available and validator in v.validators])

    def _new_families(self, verifiers: int) -> tuple[int, int]:
        """Those of `verifiers` whose pass would add a family, and how many families that is."""
        return self.panels.overlap.new_families(verifiers & ~self.tally.kin, self.passed)

    def _floor_gap(self) -> tuple[int, int]:
        """How many more families must pass it, and how many still could."""
        need = self.case.floor - self.tally.counted(self.passed)
        return (need, self._new_families(self.unspent | self._volunteers())[1]) if need > 0 else (0, 0)

    def _settled_by_dissent(self, need: int, reachable: int) -> str | None:
        tally = self.tally
        if reachable < need <= reachable + (tally.dissenting & ~self.passed).bit_count():
            return f"a rejection puts the floor of {self.case.floor} ({self.case.floor_reason}) out of reach"
        if not self.model.on["evidence_quorum"]:
            if self.case.risk >= _UNANIMITY_RISK:
                return f"a rejection, where risk {self.case.risk:g} calls for unanimity"
            if 2 * tally.dissent >= self.heard:
                return "no majority passed it"
        return None

    def _fill_stage(self) -> None:
        """Picks along the path on which everyone passes, then keeps this stage's share of that path."""
        model, case, step = self.model, self.case, self.step
        required = len(step.picks)
        target = max(case.floor, model.tuning.panel_size)
        scarce = self.situation.review.capacity is not None
        if required and scarce and self.stages_left > target:
            return  # a failed validator would make every other check a waste
        optional = 0
        while optional < _MOST_OPTIONAL:
            need = target - self.tally.counted(self.passed)
            fresh, families = self._new_families(self.unspent) if need > 0 else (0, 0)
            if need > families:
                fresh, families = self._new_families(self.unspent | self._volunteers())
                need = min(need, families)
            eligible = self.unspent & ~self.tally.kin
            alone = self.stages_left > 2 and self.stages_left > need and (scarce or need <= 1)
            if need > 0:
                if self._may_give_up() and not self._worth((fresh | eligible), need):
                    break
                fresh = fresh & ~self.panels.human_bits if self._enough_machines(fresh, need) else fresh
                if not fresh & ~self.full:
                    self.waits_on |= fresh
                    break
                why = f"toward the floor of {case.floor} ({case.floor_reason})"
                self._pick(*self._draw(fresh & ~self.full), why, alone)
            else:
                if self.stages_left > 2 and (step.picks or self.tally.pending):
                    return
                eligible &= ~self.full
                if not (model.on["evidence_quorum"] and eligible and self._worth(eligible, 0)):
                    break
                machines = eligible & ~self.panels.human_bits
                self._pick(*self._draw(machines or eligible), "worth its price beyond the floor", alone)
                optional += 1
            if alone:
                return
        if scarce:
            keep = max(required, -(-len(step.picks) // self.stages_left))
            del step.picks[keep:], step.reasons[keep:]

    def _enough_machines(self, fresh: int, need: int) -> bool:
        humans = self.panels.human_bits
        return bool(fresh & humans) and self._new_families(fresh & ~humans)[1] >= need

    def _may_give_up(self) -> bool:
        """Only a candidate that a verifier has rejected is turned down before its floor is met."""
        if not self.model.on["evidence_quorum"] or not self.tally.voters or self.step.picks:
            return False
        return self.may_reject

    def _worth(self, eligible: int, need: int) -> bool:
        model, panels = self.model, self.panels
        review, human = self.situation.review, self.situation.human
        size = self.case.review_cost / (model.evidence.typical.review_cost * panels.typical_cost)
        priced = model.on["prices"] and review.capacity is not None
        price = _BUDGETED_PRICE * review.scarcity() if priced else _UNLIMITED_PRICE
        floor_price = math.inf if self.tally.dissent else _FLOOR_PRICE
        checks: list[Check] = []
        passed = self.passed
        for slot, alarm, catch in self.node.chain(eligible & ~panels.human_bits or eligible):
            verifier, group = panels.verifiers[slot], panels.overlap.group[slot]
            each = _HUMAN_PREMIUM * _UNLIMITED_PRICE * human.scarcity() if verifier.kind == "human" else price
            cost = each * (size * verifier.cost)
            checks.append((alarm, catch, cost, cost if cost < floor_price else floor_price, not group & passed))
            passed |= group
        if need:
            need = min(need, (passed ^ self.passed).bit_count())
        escape = panels.fit.recalibration.model_escape(self.escape)
        return worth_asking(
            with_odds(self.case.prior, self.node.ratio), escape, need, checks, self.may_reject or self.measured
        )

    def _conclude(self) -> Step:
        case, tally = self.case, self.tally
        p_defect = tally.p_defect
        too_likely = self.model.on["evidence_quorum"] and p_defect * self.escape > 1.0 - p_defect
        if too_likely and self.may_reject:
            return Step("reject", [weighed(p_defect, self.escape, "above")])
        if tally.missing:
            return Step("escalate", [f"no verifier can now pass the required {listed(tally.missing)}"])
        families = tally.counted(tally.passed)
        if families < case.floor:
            gap = f"{families} of the {case.floor} families that {case.floor_reason} calls for passed it"
            if not self._floor_gap()[1]:
                return Step("escalate", [f"{gap}, and no further independent verifier exists"])
            if self.may_reject:
                return Step("reject", [f"{gap}, and at p_defect {p_defect:.3f} the rest are not worth asking"])
            return Step("escalate", [f"{gap}, and no stage or time is left"])
        if too_likely and (self.measured or tally.dissent):
            return Step("reject", [weighed(p_defect, self.escape, "above")])  # which the rules make an escalation
        if case.needs_human and not tally.human_passed:
            return Step("escalate", ["the verifiers passed it, and it needs a human checkpoint"])
        reasons = [f"{families} independent families passed it, for a floor of {case.floor} ({case.floor_reason})"]
        if self.model.on["evidence_quorum"] and p_defect * self.escape <= 1.0 - p_defect:
            reasons.append(weighed(p_defect, self.escape, "within"))
        return Step("accept", reasons)


def escape_cost(model: Model, case: Case) -> float:
    return model.policy.escape_cost * (1.0 + model.tuning.escape_growth * case.risk)


def weighed(p_defect: float, escape: float, side: str) -> str:
    return (
        f"p_defect {p_defect:.3f} is {side} the limit of {1.0 / (1.0 + escape):.3f} for an escape that costs "
        f"{escape:.3g} false rejects, and no further check is worth its price"
    )
