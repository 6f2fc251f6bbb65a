"""An open candidate's life: checked in stages, perhaps escalated, and then settled."""

import math

from msgspec.structs import replace

from ave_core.decide.decisions import Step
from ave_core.decide.step import belief_in, next_step
from ave_core.lifecycle import accounts, checks, recommendations, spending
from ave_core.lifecycle.attempts import refund
from ave_core.lifecycle.context import Context
from ave_core.lifecycle.recommendations import NOBODY, Revoked
from ave_core.lifecycle.states import CandidateMove
from ave_core.records import CandidateStatus, Case, UnitStatus, Vote
from ave_core.text import duration, listed


def review(ctx: Context, case: Case, replacing: bool = False, revoked: Revoked = NOBODY) -> None:
    """Takes the case's next step. With `replacing`, a verifier that failed to answer is replaced within its stage."""
    situation = ctx.situation()
    step = next_step(case, situation, ctx.model, replacing)
    if ctx.precedent is not None:
        step = ctx.precedent.step(case, replace(step, belief=belief_in(case, ctx.model)))
    case.p_defect = step.belief.p_defect
    if ctx.observer is not None:
        ctx.observer.stepped(case, step, replacing, situation, ctx.model)
    if step.waits_on or case.waits_on:
        checks.wait_on(ctx, case, step.waits_on)
    if revoked.verifiers:
        place = len(step.reasons) if step.action == "reject" else 0  # a rejection first names who rejected
        step.reasons.insert(place, f"{listed(revoked.verifiers)} did not answer in time")
    is_first_word = case.stage == 0 and step.basis != "human" and (case.revision == 0 or step.action == "wait")
    if step.action == "ask" or is_first_word or (step.action == "wait" and revoked.verifiers):
        _begin_checks(ctx, case, step, revoked)
        revoked = Revoked(verifiers=revoked.verifiers)
    if step.action in ("accept", "reject"):
        recommendations.settle(ctx, case, step, revoked)
    elif step.action == "escalate":
        escalate(ctx, case, step, revoked)
    else:
        set_timer(ctx, case)


def _begin_checks(ctx: Context, case: Case, step: Step, revoked: Revoked) -> None:
    if case.stage == 0 or (step.action == "ask" and not step.same_stage):
        case.stage += 1
    for verifier, _ in step.picks:
        case.votes[verifier.id] = vote = Vote(verifier.epoch, True)
        checks.begin_check(ctx, case, verifier, vote)
    checks.announce(ctx, case, step.picks, step.reasons or ["waiting for a verifier"], *revoked)


def escalate(ctx: Context, case: Case, step: Step, revoked: Revoked = NOBODY) -> None:
    """Asks for a person, unless that was done already and for the same reason."""
    if step.reasons[-1] != case.escalation or revoked.verifiers:
        if not case.escalation:
            usual = ctx.model.usual_check_cost
            ctx.state.human.spent += spending.claim(ctx, ctx.state.human, ctx.model.escalation_cost(case), usual)
            refund(ctx, case.attempt)
            ctx.count("escalated")
            accounts.escalated(ctx.state, case)
        recommendations.move(case, CandidateMove.ESCALATE)
        case.escalation, case.waiting_since_s = step.reasons[-1], ctx.wall_s
        recommendations.publish(ctx, case, replace(step, basis="doubt" if step.basis == "doubt" else "unmet"), revoked)
    set_timer(ctx, case)


def withdraw(ctx: Context, case: Case, basis: str, reason: str, revoked: Revoked = NOBODY) -> None:
    """Closes a candidate with no judgement of it. The checks that are called off are not paid for."""
    for name, vote in case.votes.items():
        if vote.due_s is not None:
            spending.correct_check(ctx, case, ctx.state.verifiers[name], vote, 0.0)
    recommendations.settle(ctx, case, Step("reject", [reason], basis=basis, belief=belief_in(case, ctx.model)), revoked)


def on_timer(ctx: Context, candidate_id: str) -> None:
    case, now_s = ctx.state.cases[candidate_id], ctx.state.now_s
    if silent := checks.revoke_checks(ctx, case, now_s):
        ctx.count("verifier_timeouts")
        review(ctx, case, replacing=True, revoked=Revoked(verifiers=silent))
    elif case.status is CandidateStatus.ESCALATED:
        reason = f"nobody resolved the escalation in {duration(now_s - case.waiting_since_s)}; a person still can"
        unit = ctx.state.units[case.spec.work_unit_id]
        withdraw(ctx, case, "timeout", reason)
        if unit.status is UnitStatus.FAILED:
            accounts.unit_lost(ctx.state, "unanswered")
    else:
        late = case.due_s is not None and case.due_s <= now_s
        reason = "the deadline passed with checks outstanding" if late else "no verifier had a free slot in time"
        escalate(ctx, case, Step("escalate", [reason], belief=belief_in(case, ctx.model)))


def wake(ctx: Context, verifier_id: str) -> None:
    """Offers a verifier's free slots to the candidates that wait for it."""
    verifier = ctx.state.verifiers[verifier_id]
    while verifier.waiting and verifier.has_room():
        candidate_id = next(iter(verifier.waiting))
        del verifier.waiting[candidate_id]
        review(ctx, ctx.state.cases[candidate_id])


def reconsider(ctx: Context, author: str | None = None) -> None:
    """After a change among the members: looks again at every candidate that is stuck, or at those by one author."""
    for case in [case for case in ctx.state.cases.values() if case.escalation or case.waits_on]:
        if case.id in ctx.state.cases and author in (None, *case.authors):
            review(ctx, case)


def set_timer(ctx: Context, case: Case) -> None:
    due_s = math.inf
    for vote in case.votes.values():
        if vote.due_s is not None and vote.due_s < due_s:
            due_s = vote.due_s
    if due_s == math.inf:
        due_s = case.waiting_since_s + ctx.policy.max_wait_s
    if case.due_s is not None and case.arrived_s < case.due_s < due_s and case.status is CandidateStatus.CHECKING:
        due_s = case.due_s
    ctx.timers.set("c" + case.id, due_s)
