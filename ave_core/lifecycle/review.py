"""A candidate's life: checked in stages, perhaps escalated, and given one final recommendation."""

import math

from ave_core.decide.decisions import Belief
from ave_core.decide.planner import escape_cost, weighed
from ave_core.decide.step import belief_in, next_step
from ave_core.decide.tally import Tally
from ave_core.errors import Refused
from ave_core.events.control import HumanDecision
from ave_core.events.outputs import Action, Recommendation
from ave_core.exact import clip
from ave_core.lifecycle import checks, early, units
from ave_core.lifecycle.attempts import refund, revoke_attempts
from ave_core.lifecycle.context import Context, echo_meta
from ave_core.lifecycle.states import CANDIDATE_TRANSITIONS, CandidateMove, UnitMove, after
from ave_core.model import learning
from ave_core.model.gate import observing
from ave_core.model.gate.summary import calibration
from ave_core.records import CandidateStatus, Case, Vote, known_bad

Names = tuple[str, ...]


def review(
    ctx: Context, case: Case, replacing: bool = False, revoked_verifiers: Names = (), revoked_workers: Names = ()
) -> None:
    """Takes the case's next step. A verifier that failed to answer is replaced within its stage."""
    situation = ctx.situation()
    step = next_step(case, situation, ctx.model, replacing)
    case.p_defect = step.belief.p_defect
    if ctx.observer is not None:
        ctx.observer.stepped(case, step, replacing, situation, ctx.model)
    if step.waits_on or case.waits_on:
        checks.wait_on(ctx, case, step.waits_on)
    if revoked_verifiers:
        step.reasons.insert(0, f"{', '.join(revoked_verifiers)} did not answer in time")
    if step.action == "ask" or case.stage == 0 or (step.action == "wait" and revoked_verifiers):
        case.stage += case.stage == 0 or (step.action == "ask" and not step.same_stage)
        for verifier, _ in step.picks:
            case.votes[verifier.id] = vote = Vote(verifier.epoch, True)
            checks.begin_check(ctx, case, verifier, vote)
        reasons = step.reasons or ["waiting for a verifier"]
        checks.announce(ctx, case, step.picks, reasons, revoked_workers, revoked_verifiers)
    if step.action in ("accept", "reject"):
        how = CandidateMove.ACCEPT if step.action == "accept" else CandidateMove.REJECT
        _finish(ctx, case, step.belief, how, step.basis, step.reasons, revoked_verifiers)
        return
    if step.action == "escalate":
        _escalate(ctx, case, step.belief, step.reasons, revoked_verifiers)
    _set_timer(ctx, case)


def withdraw(ctx: Context, case: Case, basis: str, reason: str, revoked_workers: Names = ()) -> None:
    _finish(ctx, case, belief_in(case, ctx.model), CandidateMove.WITHDRAW, basis, [reason], (), revoked_workers)


def on_human_decision(ctx: Context, event: HumanDecision, revoked_workers: Names = ()) -> None:
    """A person may stand in for a floor or a checkpoint, but never for a required validator."""
    case = ctx.find_case(event.candidate_id)
    if case is None:
        return early.hold(ctx, event, "candidate", event.candidate_id)
    if event.digest is not None and case.spec.digest not in (None, event.digest):
        raise Refused(f"digest: candidate {case.id} has {case.spec.digest}, and the decision carries {event.digest}")
    accepts = event.action == "accept"
    if case.status is (CandidateStatus.ACCEPTED if accepts else CandidateStatus.REJECTED):
        return ctx.note(case.id, f"candidate {case.id} is already {case.status}", event)
    how = CandidateMove.HUMAN_ACCEPT if accepts else CandidateMove.HUMAN_REJECT
    after(CANDIDATE_TRANSITIONS, case.status, how, f"candidate {case.id}")
    tally = Tally(ctx.model, case)
    red = {name for vote in case.votes.values() for name in vote.failed}  # not yet a veto while it is rerun
    unmet = [name for name in case.required_validators if name in tally.missing or name in red]
    if accepts and unmet:
        raise Refused(f"action: the required {', '.join(unmet)} must pass before {case.id} can be accepted")
    _finish(
        ctx,
        case,
        belief_in(case, ctx.model),
        how,
        "human",
        [f"a human decided to {event.action} it"],
        (),
        revoked_workers,
    )


def on_timer(ctx: Context, candidate_id: str) -> None:
    case, now_s = ctx.state.cases[candidate_id], ctx.state.now_s
    if silent := checks.revoke_checks(ctx, case, now_s):
        ctx.count("verifier_timeouts")
        review(ctx, case, replacing=True, revoked_verifiers=silent)
    elif case.status is CandidateStatus.ESCALATED:
        withdraw(ctx, case, "timeout", f"nobody resolved the escalation in {now_s - case.waiting_since_s:g} s")
    else:
        late = case.due_s is not None and case.due_s <= now_s
        reason = "the deadline passed with checks outstanding" if late else "no verifier had a free slot in time"
        _escalate(ctx, case, belief_in(case, ctx.model), [reason])
        _set_timer(ctx, case)


def wake(ctx: Context, verifier_id: str) -> None:
    """Offers a verifier's free slots to the candidates that wait for it."""
    verifier = ctx.state.verifiers[verifier_id]
    while verifier.waiting and verifier.has_room():
        candidate_id = next(iter(verifier.waiting))
        del verifier.waiting[candidate_id]
        review(ctx, ctx.state.cases[candidate_id])


def reconsider(ctx: Context) -> None:
    """After a change among the verifiers: looks again at every candidate that is stuck."""
    for case in [case for case in ctx.state.cases.values() if case.escalation or case.waits_on]:
        if case.id in ctx.state.cases:
            review(ctx, case)


def _set_timer(ctx: Context, case: Case) -> None:
    due_s = math.inf
    for vote in case.votes.values():
        if vote.due_s is not None and vote.due_s < due_s:
            due_s = vote.due_s
    if due_s == math.inf:
        due_s = case.waiting_since_s + ctx.policy.max_wait_s
    if case.due_s is not None and case.arrived_s < case.due_s < due_s and case.status is CandidateStatus.CHECKING:
        due_s = case.due_s
    ctx.timers.set("c" + case.id, due_s)


def _escalate(ctx: Context, case: Case, belief: Belief, reasons: list[str], revoked_verifiers: Names = ()) -> None:
    if reasons[-1] == case.escalation and not revoked_verifiers:
        return
    if not case.escalation:
        ctx.state.human.spent += case.review_cost * ctx.model.panels.typical_cost
        refund(ctx, case.attempt)
        ctx.count("escalated")
    case.status = after(CANDIDATE_TRANSITIONS, case.status, CandidateMove.ESCALATE, f"candidate {case.id}")
    case.escalation, case.waiting_since_s = reasons[-1], ctx.wall_s
    _recommend(ctx, case, belief, "escalate", "unmet", reasons, 0.0, (), revoked_verifiers)


def _finish(
    ctx: Context,
    case: Case,
    belief: Belief,
    how: CandidateMove,
    basis: str,
    reasons: list[str],
    revoked_verifiers: Names = (),
    revoked_workers: Names = (),
) -> None:
    state = ctx.state
    if how in (CandidateMove.ACCEPT, CandidateMove.HUMAN_ACCEPT) and known_bad(case):
        # Worded as any other rejection, so that it does not give a probe away.
        escape = escape_cost(ctx.model, case)
        case.p_defect = clip(max(1.0 - case.p_defect, 1.5 / (1.0 + escape)), 0.5, 0.999)
        how, basis, reasons = CandidateMove.REJECT, "evidence", [weighed(case.p_defect, escape, "above")]
    case.status = after(CANDIDATE_TRANSITIONS, case.status, how, f"candidate {case.id}")
    accepted, judged = case.status is CandidateStatus.ACCEPTED, case.status is not CandidateStatus.WITHDRAWN
    revoked_verifiers += checks.revoke_checks(ctx, case)
    if case.waits_on:
        checks.wait_on(ctx, case, ())
    refund(ctx, case.attempt)
    ctx.timers.clear("c" + case.id)
    del state.cases[case.id]
    unit = state.units[case.spec.work_unit_id]
    unit.open_candidates.remove(case.id)
    if accepted:
        units.move(ctx, unit, UnitMove.ACCEPT)
        unit.accepted.append(case.id)
        if unit.running:
            revoked_workers += revoke_attempts(ctx, unit)
    rate = state.evidence.audits.rate(ctx.policy.audit_rate) if judged else 0.0
    if rate and ctx.dice.uniform(f"audit {case.id}") < rate:
        case.audit_propensity = rate
    if basis == "veto":
        case.p_defect = max(case.p_defect, 0.95)
    ctx.count(case.status.value)
    action: Action = "accept" if accepted else "reject"
    _recommend(ctx, case, belief, action, basis, reasons, rate, revoked_workers, revoked_verifiers)
    if judged:
        observing.judged(state.evidence.audits, case, belief.nominal_votes, belief.effective_votes, state.now_s)
        before, after_ = learning.judged(ctx.model, case, unit, basis, state.now_s)
        ctx.announce_quarantines()
        if before:
            ctx.delta("probe" if case.probe else "verification", case.id, before, after_, f"candidate {case.status}")
    else:
        ctx.learn(case)
    if case.status is CandidateStatus.REJECTED:
        unit.failed_workers.append(case.spec.worker_id)
    case.meta = None
    ctx.shelve(case)
    units.advance(ctx, unit, "" if accepted else f"candidate {case.id} was {case.status}")


def _recommend(
    ctx: Context,
    case: Case,
    belief: Belief,
    action: Action,
    basis: str,
    reasons: list[str],
    audit_rate: float,
    revoked_workers: Names,
    revoked_verifiers: Names,
) -> None:
    fields: dict[str, object] = {
        "candidate_id": case.id,
        "work_unit_id": case.spec.work_unit_id,
        "digest": case.spec.digest,
        "action": action,
        "basis": basis,
        "p_defect": case.p_defect,
        "nominal_votes": belief.nominal_votes,
        "effective_votes": belief.effective_votes,
        "floor": case.floor,
        "audit": case.audit_propensity is not None,
        "audit_propensity": audit_rate,
        "calibration": calibration(ctx.model),
        "reasons": reasons,
    }
    if revoked_workers or revoked_verifiers:
        fields |= {"revoked_workers": revoked_workers, "revoked_verifiers": revoked_verifiers}
    ctx.publish(Recommendation, echo_meta(fields, case.meta))
