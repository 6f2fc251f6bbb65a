"""Plans a candidate's checks: automatic ones, required validators, the floor, and then whatever is worth its price."""

import math

from ave_core.decide import autonomy, study
from ave_core.decide.decisions import Step
from ave_core.decide.presets import method_of
from ave_core.decide.rules import may_reject
from ave_core.decide.situation import Situation
from ave_core.decide.stage import Stage, ranking
from ave_core.decide.stopping import Check, Lookahead, Stakes
from ave_core.decide.tally import Tally
from ave_core.exact import with_odds
from ave_core.model import constants
from ave_core.model.gate.audits import MEASURED_LABELS
from ave_core.model.model import Model
from ave_core.model.panel import Slots
from ave_core.records import Case, risk_band
from ave_core.text import listed


class Planner:
    """Meets the floor and no more. A subclass says when to stop short of it or to go beyond, and how it ends."""

    def __init__(self, case: Case, tally: Tally, situation: Situation, model: Model, stages_left: int) -> None:
        self.case, self.tally, self.situation, self.model, self.stages_left = case, tally, situation, model, stages_left
        self.stage = Stage(case, tally, situation, model)
        self.may_reject = may_reject(case, tally.rejecters, model)

    def plan(self) -> Step:
        stage, step = self.stage, self.stage.step
        if self.case.stage == 0:
            for slot in stage.panel.automatic:
                if slot in stage.unspent:
                    stage.add(slot, 1.0, "runs on every push")
        if stage.missing and self.stages_left > 0:
            self._cover_validators()
        if self.case.stage == 0 and study.is_studied(self.case, self.situation, self.model):
            self._ask_widely()
        if self.may_reject and not step.picks and (reason := self.lost()):
            return Step("reject", [reason])
        if self.stages_left > 0:
            self._fill_stage()
        if not step.picks and self.tally.pending:
            return Step("wait")
        if not step.picks and not stage.waits_on:
            return self.conclude()
        step.action = "ask" if step.picks else "wait"
        if stage.waits_on:
            step.waits_on = tuple([stage.panel.verifiers[slot].id for slot in sorted(stage.waits_on)])
        return step

    def while_under_way(self) -> Step:
        """Nobody more is asked until the stage is in, but a rejection may end it sooner."""
        reason = self.lost() if self.may_reject and not self.stage.missing else None
        return Step("reject", [reason]) if reason else Step("wait")

    def lost(self) -> str | None:
        """Why the rejections end it, whatever anybody else would say."""
        stage, case = self.stage, self.case
        need = stage.shortfall(case.floor)
        if need > 0 and (reachable := stage.newcomers(stage.unspent | stage.volunteers)[1]) < need:
            against = {stage.panel.family[self.model.verifiers[name].slot] for name in self.tally.rejecters}
            if need <= reachable + len(against - stage.passed):
                return f"a rejection puts the floor of {case.floor} ({case.floor_reason}) out of reach"
        return None

    def worth_asking(self, eligible: Slots, need: int) -> bool:
        """Whether to ask one of these, while `need` more families must pass it."""
        return need > 0

    def conclude(self) -> Step:
        """The ending, once nobody more is to be asked."""
        case, tally, stage = self.case, self.tally, self.stage
        if tally.missing:
            return Step(
                "escalate", [f"the required {listed(tally.missing)} has not passed, and nobody is left to run it"]
            )
        families = tally.counted(tally.passed)
        if families < case.floor:
            gap = f"{_families(families)} passed it, short of the floor of {case.floor} ({case.floor_reason})"
            if not stage.newcomers(stage.unspent | stage.volunteers)[1]:
                return Step("escalate", [*self._unread(), f"{gap}, and no further independent verifier exists"])
            if self.may_reject:
                return Step("reject", [f"{gap}, and at p_defect {tally.p_defect:.3f} the rest are not worth asking"])
            return Step("escalate", [*self._unread(), f"{gap}, and no stage or time is left"])
        if case.needs_human and not tally.human_passed:
            return Step("escalate", ["the verifiers passed it, and it needs a human checkpoint"])
        return Step("accept", [f"{_families(families)} passed it, for a floor of {case.floor} ({case.floor_reason})"])

    def _unread(self) -> list[str]:
        understood, verifiers = self.model.fit.scales.understood, self.model.verifiers
        scored = [name for name, vote in self.case.votes.items() if vote.rejects is None and vote.score is not None]
        unread = [name for name in scored if verifiers[name].slot not in understood]
        return [f"{listed(unread)} gave only a score, and too few labels show what it means"] if unread else []

    def _cover_validators(self) -> None:
        """A quarantine takes away a verifier's vote, but a required validator has to be run by somebody."""
        stage, tally, verifiers = self.stage, self.tally, self.stage.panel.verifiers
        for name in stage.missing:
            if name in stage.missing:
                offering = frozenset([one.slot for one in verifiers if one.available and name in one.validators])
                quarantined = stage.panel.quarantined.difference(tally.spent, tally.barred)
                choices = stage.unspent - tally.kin, stage.unspent, stage.volunteers, quarantined
                able = next((offering & some for some in choices if offering & some), None)
                if able and able - stage.full:
                    stage.draw(able - stage.full, f"runs the required validator {name}")
                elif able:
                    stage.waits_on |= able

    def _ask_widely(self) -> None:
        stage = self.stage
        if machines := stage.unspent - stage.full - stage.panel.people:
            for slot in ranking(stage.node, machines, self.model).slots[: constants.STUDIES.widest]:
                stage.add(slot, 1.0, "to learn how good it is")

    def _fill_stage(self) -> None:
        """Picks along the path on which everyone passes. Under a budget, it keeps this stage's share of that path."""
        step, floor = self.stage.step, max(self.case.floor, method_of(self.model).panel_size)
        required, scarce = len(step.picks), self.situation.review.capacity is not None
        if required and scarce and self.stages_left > floor:
            return  # a failed validator would make every other check a waste
        while len(step.picks) < required + floor + 2 * constants.LOOKAHEAD:
            fresh, need = self._toward(floor)
            # With stages to spare, one verifier is asked at a time, since its rejection may save the rest.
            alone = self.stages_left > max(need, 2) and (scarce or need <= 1)
            picked = self._pick_for_floor(fresh, need, alone) if need else self._pick_extra(alone)
            if not picked:
                break
            if alone:
                return
        if scarce:
            keep = max(required, math.ceil(len(step.picks) / self.stages_left))
            del step.picks[keep:], step.reasons[keep:]

    def _toward(self, floor: int) -> tuple[Slots, int]:
        """Those who would add a family, and how many more families are needed and can be had."""
        stage = self.stage
        need = stage.shortfall(floor)
        if need <= 0:
            return stage.unspent, 0
        fresh, families = stage.newcomers(stage.unspent)
        if families < need:
            fresh, families = stage.newcomers(stage.unspent | stage.volunteers)
        return fresh, min(need, families)

    def _pick_for_floor(self, fresh: Slots, need: int, alone: bool) -> bool:
        stage, people = self.stage, self.stage.panel.people
        if people and stage.newcomers(fresh - people)[1] >= need:
            fresh -= people
        if self.may_reject and not stage.step.picks and not self.worth_asking(fresh | (stage.unspent - people), need):
            return False
        if fresh <= stage.full:
            stage.waits_on |= fresh
            return False
        stage.draw(fresh - stage.full, f"toward the floor of {self.case.floor} ({self.case.floor_reason})", alone)
        return True

    def _pick_extra(self, alone: bool) -> bool:
        """People are not among the extra checks: where one is worth the price, the candidate is escalated."""
        stage = self.stage
        if self.stages_left > 2 and (stage.step.picks or self.tally.pending):
            return False
        free = stage.unspent - stage.full
        eligible = free - stage.panel.people
        if not eligible or not self.worth_asking(eligible, 0):
            return False
        stage.draw(eligible, "worth its price beyond the floor", alone)
        return True


class FixedQuorum(Planner):
    """The published rule: no checks beyond the floor, unanimity from medium risk, and otherwise a majority."""

    def lost(self) -> str | None:
        if reason := super().lost():
            return reason
        if risk_band(self.case.risk):
            return f"a rejection, where risk {self.case.risk:g} calls for unanimity"
        heard = len(self.tally.answers) + len(self.tally.pending)
        return "no majority passed it" if 2 * len(self.tally.rejecters) >= heard else None


class LeastLoss(Planner):
    """Asks while a check is worth its price, and takes the ending that is expected to lose least."""

    _stakes: Stakes | None = None

    @property
    def stakes(self) -> Stakes:
        if self._stakes is None:
            self._stakes = autonomy.stakes(self.case, self.situation, self.model)
        return self._stakes

    def worth_asking(self, eligible: Slots, need: int) -> bool:
        node, stakes, model = self.stage.node, self.stakes, self.model
        holds, p_defect = self._may_hold() and not model.has_target, with_odds(self.case.prior, node.factor())
        lookahead = Lookahead(stakes, (), self._price(), constants.CHECK_PRICE[0] if holds else math.inf)
        if not need and not stakes.asks_all_first:
            at_stake = lookahead.ending(1.0 - p_defect, p_defect, 0, self.may_reject)
            if at_stake < lookahead.price * model.least_check_cost:
                return False  # not even a perfect verifier would pay, so nobody need be ranked
        key = eligible, min(need, 2), frozenset(self.stage.passed) if need else None
        lookahead.checks = node.memo.get(key) or node.memo.setdefault(key, self._next_few(eligible, need))
        if stakes.asks_all_first and self._is_bound_for_a_person(lookahead, need):
            return True
        return lookahead.worth_asking(node, p_defect, need, self.may_reject)

    def conclude(self) -> Step:
        p_defect, stakes = self.tally.p_defect, self.stakes
        too_likely = p_defect * stakes.escape > (1.0 - p_defect) * stakes.false_reject
        if too_likely and self.may_reject:
            return Step("reject", [_weighed(p_defect, stakes, "above")])
        step = super().conclude()
        if step.action == "accept" and not too_likely:
            step.reasons.append(_weighed(p_defect, stakes, "within"))
        elif step.action == "accept" and self._may_hold():
            return Step("reject", [_weighed(p_defect, stakes, "above")])  # which the rules make an escalation
        return step

    def _is_bound_for_a_person(self, lookahead: Lookahead, need: int) -> bool:
        """Whether it would be escalated now, and the stakes allow another check before that."""
        stakes, p_defect, picked = lookahead.stakes, self.tally.p_defect, len(self.stage.step.picks)
        spent = (len(self.case.votes) + picked + 1) * lookahead.price * lookahead.checks[0].cost
        can_wait = picked and self.stages_left > 1
        if can_wait or spent > stakes.person:
            return False
        return lookahead.ending(1.0 - p_defect, p_defect, need, self.may_reject) >= 0.999 * stakes.person

    def _may_hold(self) -> bool:
        """Work that everybody passed is never held back on assumptions alone."""
        measured = self.model.labels >= MEASURED_LABELS and not self.model.evidence.audits.stale
        return measured or bool(self.tally.rejecters)

    def _next_few(self, eligible: Slots, need: int) -> list[Check]:
        """The best of each family first and, while the floor is unmet, those who count toward it before the rest."""
        stage, model, firsts, seconds = self.stage, self.model, [], []
        families = stage.passed.copy() if need else set()
        for slot in ranking(stage.node, eligible, model).slots:
            family, cost = stage.panel.family[slot], model.check_rates[slot] / model.usual_check_cost
            if slot in stage.panel.people:
                cost = max(cost, constants.PERSON_COST)
            if family in families or (need and slot in self.tally.kin):
                stands_in = need == 1 and family not in stage.passed and slot not in self.tally.kin
                seconds.append(Check(slot, cost, stands_in))
            else:
                firsts.append(Check(slot, cost, True))
                families.add(family)
        return (firsts + seconds)[: constants.LOOKAHEAD + (need > 0)]

    def _price(self) -> float:
        """Of a typical check. With no budget a large change is no dearer than a small one, since it hides no less."""
        (unlimited, budgeted), budget = constants.CHECK_PRICE, self.situation.review
        if budget.capacity is None or not self.model.on["prices"]:
            return unlimited
        if self.case.risk >= autonomy.HIGH_RISK and not self.tally.rejecters:
            budgeted /= constants.HIGH_RISK_PRIORITY
        return budgeted * budget.scarcity() * self.case.review_cost / self.model.evidence.typical.review_cost


def _families(count: int) -> str:
    return "1 independent family" if count == 1 else f"{count} independent families"


def _weighed(p_defect: float, stakes: Stakes, side: str) -> str:
    escape = stakes.escape / stakes.false_reject
    return (
        f"p_defect {p_defect:.3f} is {side} the limit of {1.0 / (1.0 + escape):.3f} for an escape that costs "
        f"{escape:.3g} false rejects, and no further check is worth its price"
    )
