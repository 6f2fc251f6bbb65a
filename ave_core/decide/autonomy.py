"""How far AVE decides with no person, and how often it asks to be checked."""

import math

from ave_core.decide import rules, study
from ave_core.decide.decisions import Step
from ave_core.decide.situation import Situation
from ave_core.decide.stopping import Stakes
from ave_core.fleet import VerifierState
from ave_core.model import constants
from ave_core.model.gate.books import Account
from ave_core.model.gate.curve import EDGES
from ave_core.model.gate.observing import place
from ave_core.model.gate.wording import target_name
from ave_core.model.model import Model
from ave_core.records import RISK_BANDS, Case, Side, risk_band

HIGH_RISK, HIGH_RISK_LIMIT = 0.5, 0.05
"""Work of this risk is never accepted above this `p_defect`, unless its risk class has a target of its own."""

_CHECK_PRICE = constants.CHECK_PRICE[0]
_LEARNING_LABELS = 400.0
_LEARNING_CHECKS = 2000.0
"""What a person's time is worth, in typical checks, until a pool has so many labels or has earned some autonomy."""
_IN_DOUBT = "it is in doubt, and needs a person's decision"
_BEYOND_TARGET = "AVE cannot decide it alone and hold its target, so it needs a person's decision"


def stakes(case: Case, situation: Situation, model: Model) -> Stakes:
    """What checks are bought against. Each ending costs as much as a person exactly at its limit."""
    accepts, rejects = _accounts(case, situation, model)
    escape = _escape_cost(case, model)
    even = 1.0 / (1.0 + escape)
    if accepts is None and rejects is None:
        limit = HIGH_RISK_LIMIT if _is_capped(case, None, model) else 1.0
        return Stakes(escape, 1.0, _person_price(case, situation, model), limit=limit)
    first = accepts or rejects
    learning = first is not None and not first.cut and first.labels < _LEARNING_LABELS
    person = _CHECK_PRICE * (_LEARNING_CHECKS if learning else constants.PERSON_COST) * situation.human.scarcity()
    accept_below = even if accepts is None else _aim(accepts)
    if _is_capped(case, accepts, model):
        accept_below = min(accept_below, HIGH_RISK_LIMIT)
    return Stakes(
        person / accept_below,
        person / (1.0 - even if rejects is None else _aim(rejects)),
        person,
        asks_all_first=_is_underrated(model),
    )


def _is_underrated(model: Model) -> bool:
    """Whether checks are worth more than their votes suggest: to a young model, or because they come with scores."""
    return model.labels < _LEARNING_LABELS or bool(model.fit.scales.understood)


def _aim(account: Account) -> float:
    """The limit to check toward: the present one, or while there is none, one that labels may yet allow."""
    return EDGES[account.cut or account.reach] or account.target


def last_word(
    case: Case, step: Step, p_defect: float, open_to: tuple[Side, ...], situation: Situation, model: Model
) -> Step:
    """Accepts, rejects or escalates a candidate on which no more checks are worth buying.

    `step` is the planner's ending, and `open_to` holds the endings that floors, validators and verdicts allow.
    """
    accepts, rejects = _accounts(case, situation, model)
    seen_by_person = _passed_by_person(case, model)
    if seen_by_person:
        if accepts is not None or rejects is not None or step.action == "escalate":
            step = _by_target(case, step, p_defect, open_to, None, None, model)
    elif accepts is None and rejects is None:
        step = _by_cost(case, step, p_defect, open_to, situation, model)
    else:
        step = _by_target(case, step, p_defect, open_to, accepts, rejects, model)
    if step.action == "accept" and p_defect > HIGH_RISK_LIMIT and _is_capped(case, accepts, model):
        step = _doubt(f"p_defect {p_defect:.3f} is above the limit of {HIGH_RISK_LIMIT} for work of risk {case.risk:g}")
    step.open_to = () if seen_by_person else open_to
    return step


def _by_cost(
    case: Case, step: Step, p_defect: float, open_to: tuple[Side, ...], situation: Situation, model: Model
) -> Step:
    """With no target the planner's ending stands, unless a registered person costs less than it is expected to lose."""
    if not open_to or not model.on["evidence_quorum"]:
        return step
    escape = _escape_cost(case, model)
    loss = min([p_defect * escape if side == "accept" else 1.0 - p_defect for side in open_to])
    if loss > _person_price(case, situation, model):
        return _doubt(f"at p_defect {p_defect:.3f} a decision risks {loss:.2f} false rejects, and a person costs less")
    if step.action != "accept" and "accept" in open_to and p_defect * escape <= 1.0 - p_defect:
        return _by_target(case, step, p_defect, open_to, None, None, model)  # the planner's stakes were a limit's
    return step


def _by_target(
    case: Case,
    step: Step,
    p_defect: float,
    open_to: tuple[Side, ...],
    accepts: Account | None,
    rejects: Account | None,
    model: Model,
) -> Step:
    """A side that has no target of its own goes by the cost of an escape."""
    even = 1.0 / (1.0 + _escape_cost(case, model))
    reasons = []
    for side in open_to:
        account = accepts if side == "accept" else rejects
        if account is None:
            if (p_defect <= even) == (side == "accept"):
                where = "within" if side == "accept" else "above"
                return _decided(side, case, f"p_defect {p_defect:.3f} is {where} the limit of {even:.3f}")
        elif place(side, p_defect) < account.cut:
            return _decided(side, case, _against(account, p_defect, "within" if side == "accept" else "above"))
        else:
            reasons.append(_against(account, p_defect, "above" if side == "accept" else "below"))
    if step.action == "escalate" and "accept" not in open_to:
        return step
    if "accept" not in open_to:
        reasons.append("its floor, validators or checkpoint do not allow an accept")
    return _doubt(*reasons, summary=_BEYOND_TARGET if accepts or rejects else _IN_DOUBT)


def _against(account: Account, p_defect: float, where: str) -> str:
    target = target_name(account.side, account.scope, account.target)
    if not account.cut:
        return f"the labels so far do not show that AVE can {account.side} work alone and hold {target}"
    limit = EDGES[account.cut] if account.side == "accept" else 1.0 - EDGES[account.cut]
    return f"p_defect {p_defect:.3f} is {where} the limit of {limit:.3f} that holds {target}"


def _decided(side: Side, case: Case, reason: str) -> Step:
    floor = [f"enough independent families passed it for a floor of {case.floor} ({case.floor_reason})"]
    return Step(side, [*floor, reason] if side == "accept" else [reason])


def _doubt(*reasons: str, summary: str = _IN_DOUBT) -> Step:
    """The summary stays the same, so that a look at an escalated candidate does not ask people again."""
    return Step("escalate", [*reasons, summary], basis="doubt")


def audit_chance(case: Case, step: Step, situation: Situation, model: Model) -> float:
    """The probability of auditing a candidate that is accepted or rejected with no person."""
    for side, account in zip(("accept", "reject"), _accounts(case, situation, model), strict=True):
        if account is not None and side == step.action and side in (step.open_to or ()):
            where = place(account.side, step.belief.p_defect)
            if where < account.cut:
                return account.audit_chances[where]
    return study.audit_chance(case, model)


def _accounts(case: Case, situation: Situation, model: Model) -> tuple[Account | None, Account | None]:
    if not model.has_target:
        return None, None
    policy, gate = situation.policy, model.evidence.gate
    band, now_s = RISK_BANDS[risk_band(case.risk)], situation.wall_s
    return gate.account_under(policy, "accept", band, now_s), gate.account_under(policy, "reject", band, now_s)


def _escape_cost(case: Case, model: Model) -> float:
    return model.policy.escape_cost * (1.0 + case.risk)


def _is_capped(case: Case, accepts: Account | None, model: Model) -> bool:
    """The published presets count votes and weigh no belief, so they have no limit on it."""
    own_target = accepts is not None and accepts.scope in RISK_BANDS
    return case.risk >= HIGH_RISK and not own_target and (model.on["evidence_quorum"] or accepts is not None)


def _people_for(case: Case, model: Model) -> list[VerifierState]:
    """The registered people who may judge this work."""
    people = [model.panel.verifiers[slot] for slot in model.panel.people]
    return [person for person in people if not rules.is_barred(person, case.authors, model)]


def _passed_by_person(case: Case, model: Model) -> bool:
    if not model.panel.people:
        return False
    votes = [case.votes.get(person.id) for person in _people_for(case, model)]
    return any(vote is not None and vote.rejects is False for vote in votes)


def _person_price(case: Case, situation: Situation, model: Model) -> float:
    """Of the cheapest registered person who may judge this work; infinite if there is none."""
    if not model.panel.people:
        return math.inf
    rates = [model.check_rates[person.slot] for person in _people_for(case, model) if person.available]
    if not rates:
        return math.inf
    checks = max(min(rates) / model.usual_check_cost, constants.PERSON_COST)
    size = case.review_cost / model.evidence.typical.review_cost
    return _CHECK_PRICE * checks * size * situation.human.scarcity()
