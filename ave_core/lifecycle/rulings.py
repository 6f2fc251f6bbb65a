"""People's decisions. One may stand in for a floor or overrule the verdicts, but never for a required validator."""

from ave_core import limits
from ave_core.decide import rules
from ave_core.errors import Refused
from ave_core.events.control import HumanDecision
from ave_core.lifecycle import digests, early, review, revisions, truth, votes
from ave_core.lifecycle.context import Context, is_earlier, time_of
from ave_core.lifecycle.states import News
from ave_core.records import OPEN_CANDIDATE, CandidateStatus, Case, Ruling, Run, ruling_on
from ave_core.text import listed

_UNNAMED = ""


def on_human_decision(ctx: Context, event: HumanDecision, arriving: Case | None = None) -> None:
    """A candidate that is just `arriving` takes the decision in, and its first step follows later."""
    case = ctx.find_case(event.candidate_id)
    if case is None:
        return early.hold(ctx, event, "candidate", event.candidate_id)
    if event.digest is not None and case.spec.digest not in (None, event.digest):
        raise Refused(f"digest: candidate {case.id} has {case.spec.digest}, and the decision carries {event.digest}")
    person, ruling = event.by or _UNNAMED, Ruling(event.action == "accept", event.reason, time_of(event))
    standing = case.rulings.get(person)
    unchanged = standing is None if event.retracted else standing is not None and standing.accepts == ruling.accepts
    if unchanged or (standing is not None and is_earlier(ruling.said_s, standing.said_s)):
        return ctx.repeat(case.id, event)
    if ruling.accepts and not event.retracted:
        _check_acceptance(ctx, case, person)
    revision, latest = case.revision, None if event.retracted else ruling
    _apply(ctx, case, person, latest, arriving)
    if case.revision == revision and case is not arriving:
        ctx.note(case.id, f"the decision is recorded, and candidate {case.id} is still {case.status}", event)
    for name in digests.twins_of(ctx, case):
        if (twin := ctx.find_case(name)) is not None and not (ruling.accepts and person in twin.authors):
            _apply(ctx, twin, person, latest, arriving)


def _check_acceptance(ctx: Context, case: Case, person: str) -> None:
    """Refuses one that cannot take effect. People may always take back their own objection."""
    if person in case.authors:
        raise Refused(f"by: {person} wrote this candidate, and may not accept it")
    objectors = rules.objecting_people(case, ctx.model)
    if person in objectors or _UNNAMED in objectors:
        return
    if objectors:
        raise Refused(f"action: the objection of {listed(objectors)} stands, and only they can take it back")
    unit = ctx.find_unit(case.spec.work_unit_id)
    if case.status is not CandidateStatus.ACCEPTED and (unit is None or not revisions.is_head(case, unit)):
        raise Refused(f"candidate {case.id} is {case.status}, and its work unit has moved on or is closed")
    if blocking := rules.unmet_validators(case, ctx.model, awaited_count=case.status is CandidateStatus.CHECKING):
        raise Refused(f"action: the required {listed(blocking)} must pass before {case.id} can be accepted")
    nothing_to_overrule = not case.revision and not any(vote.rejects for vote in case.votes.values())
    if case.status is CandidateStatus.CHECKING and nothing_to_overrule:
        raise Refused(f"candidate {case.id} is checking, so a human's acceptance does not apply")


def _apply(ctx: Context, case: Case, person: str, ruling: Ruling | None, arriving: Case | None) -> None:
    """Replaces the person's standing decision, with none if it is retracted."""
    case.rulings.pop(person, None)
    if ruling is not None:
        case.answers_escalation |= case.status is CandidateStatus.ESCALATED or case.basis == "timeout"
        if ruling.accepts:
            _lift_objections(ctx, case, person, ruling)
        case.rulings[person] = ruling
    if len(case.rulings) > limits.RULINGS:  # approvals go first, so an objection always remains
        del case.rulings[max(case.rulings, key=lambda name: case.rulings[name].accepts)]
    if case.audit_propensity is not None and (case.audit_good is None or case.audit_by_ruling):
        truth.answer_audit(ctx, case, ruling_on(case))
    if case.status not in OPEN_CANDIDATE:
        if ruling is not None and ruling.accepts and case.status is CandidateStatus.ACCEPTED:
            news = News.MORE
        else:
            news = News.DECISION
        revisions.reconsider(ctx, case, news, f"{person or 'a person'} decided after it was {case.status}")
    elif case is not arriving:
        review.review(ctx, case)


def _lift_objections(ctx: Context, case: Case, person: str, ruling: Ruling) -> None:
    """An acceptance takes back the person's own rejection as a verifier, and one that nobody put their name to."""
    case.rulings.pop(_UNNAMED, None)
    vote, verifier = case.votes.get(person), ctx.state.verifiers.get(person)
    if vote is not None and vote.rejects and verifier is not None and verifier.kind == "human":
        votes.overrule(vote, Run(vote.runs[-1].number, "accept", verifier.validators, None, ruling.said_s), verifier)
