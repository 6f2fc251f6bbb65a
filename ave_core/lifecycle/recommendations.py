"""Publishes a candidate's recommendation, and carries a final one through to its unit and to the evidence."""

from typing import NamedTuple

from ave_core.decide import autonomy
from ave_core.decide.decisions import Step
from ave_core.events.outputs import Recommendation
from ave_core.lifecycle import checks, units
from ave_core.lifecycle.attempts import refund, revoke_attempts
from ave_core.lifecycle.context import Context, echo_meta
from ave_core.lifecycle.precedent import WITHDRAWALS
from ave_core.lifecycle.states import CANDIDATE_TRANSITIONS, CandidateMove, UnitMove, after
from ave_core.model import learning
from ave_core.model.gate import observing
from ave_core.model.gate.summary import calibration
from ave_core.records import CandidateStatus, Case, Unit


class Revoked(NamedTuple):
    """Those who may stop, and have yet to be told."""

    workers: tuple[str, ...] = ()
    verifiers: tuple[str, ...] = ()


NOBODY = Revoked()


def move(case: Case, how: CandidateMove) -> None:
    case.status = after(CANDIDATE_TRANSITIONS, case.status, how, f"candidate {case.id}")


def settle(ctx: Context, case: Case, step: Step, revoked: Revoked = NOBODY) -> None:
    """Accepts, rejects or withdraws an open candidate."""
    _conclude(ctx, case, step)
    unit = ctx.state.units[case.spec.work_unit_id]
    verifiers = revoked.verifiers + _release(ctx, case, unit)
    workers, accepted = revoked.workers, case.status is CandidateStatus.ACCEPTED
    if accepted:
        units.move(ctx, unit, UnitMove.ACCEPT)
        units.remember(unit.accepted, case.id)
        workers += revoke_attempts(ctx, unit)
    counts_alone = _counts_as_alone(case, step)
    audit_chance = _draw_audit(ctx, case, step) if counts_alone and not case.audit_chance else 0.0
    publish(ctx, case, step, Revoked(workers, verifiers), audit_chance)
    if counts_alone:
        case.alone = "accept" if accepted else "reject"
    _tell_gate(ctx, case, step, counts_alone)
    _learn(ctx, case, unit, step)
    if case.status is CandidateStatus.REJECTED:
        units.remember(unit.failed_workers, case.spec.worker_id)
    ctx.shelve(case)
    units.advance(ctx, unit, "" if accepted else f"candidate {case.id} was {case.status}")


def overturn(ctx: Context, case: Case, step: Step) -> None:
    """Takes back the acceptance of a candidate that its unit has left behind."""
    _conclude(ctx, case, step)
    publish(ctx, case, step)
    _tell_gate(ctx, case, step)
    if case.status is CandidateStatus.REJECTED and not case.echo:
        learning.revised(ctx.model, case, step.basis, ctx.state.now_s)


def publish(ctx: Context, case: Case, step: Step, revoked: Revoked = NOBODY, audit_chance: float = 0.0) -> None:
    """`audit_chance` is given with the one recommendation for which the audit was drawn."""
    case.revision += 1
    case.basis = step.basis
    fields: dict[str, object] = {
        "candidate_id": case.id,
        "work_unit_id": case.spec.work_unit_id,
        "digest": case.spec.digest,
        "action": step.action,
        "basis": step.basis,
        "p_defect": step.belief.p_defect,
        "nominal_votes": step.belief.nominal_votes,
        "effective_votes": step.belief.effective_votes,
        "floor": case.floor,
        "audit": bool(audit_chance) and case.audit_propensity is not None,
        "audit_propensity": audit_chance,
        "calibration": calibration(ctx.model),
        "reasons": step.reasons,
        "revision": case.revision,
    }
    if revoked != NOBODY:
        fields |= {"revoked_workers": revoked.workers, "revoked_verifiers": revoked.verifiers}
    ctx.publish(Recommendation, echo_meta(fields, case.meta))
    if step.action == "escalate":
        _tell_gate(ctx, case, step)


def _tell_gate(ctx: Context, case: Case, step: Step, alone: bool = False) -> None:
    """Follows each recommendation. `alone` says that this one has set `case.alone`."""
    was_waiting = case.gate is not None and case.gate.waiting
    observing.recommended(ctx.model, case, step.open_to, alone, ctx.state.now_s)
    ctx.announce_gate_news()
    ctx.may_route |= was_waiting


def _conclude(ctx: Context, case: Case, step: Step) -> None:
    if step.basis in WITHDRAWALS:
        move(case, CandidateMove.WITHDRAW)
    else:
        move(case, CandidateMove.ACCEPT if step.action == "accept" else CandidateMove.REJECT)
    ctx.count(case.status.value)
    if case.judged:
        ctx.count("revised")


def _release(ctx: Context, case: Case, unit: Unit) -> tuple[str, ...]:
    """Gives back all that an open candidate holds, and returns the verifiers that were still at work."""
    at_work = checks.revoke_checks(ctx, case)
    if case.waits_on:
        checks.wait_on(ctx, case, ())
    refund(ctx, case.attempt)
    ctx.timers.clear("c" + case.id)
    del ctx.state.cases[case.id]
    unit.open_candidates.remove(case.id)
    return at_work


def _counts_as_alone(case: Case, step: Step) -> bool:
    """Whether the audits should count this decision: a digest's first with no person, or its first such accept."""
    if step.basis == "human" or step.basis in WITHDRAWALS:
        return False
    earlier = (case.alone, case.alone_before)
    return "accept" not in earlier if step.action == "accept" else not any(earlier)


def _draw_audit(ctx: Context, case: Case, step: Step) -> float:
    if ctx.precedent is None:
        chance = autonomy.audit_chance(case, step, ctx.situation(), ctx.model)
        drawn = chance > 0.0 and ctx.dice.uniform(f"audit {case.id}") < chance
    else:
        chance, drawn = ctx.precedent.audit(case)
    case.audit_chance, case.audit_propensity = chance, chance if drawn else None
    if drawn:
        ctx.state.evidence.audits.draw(ctx.state.now_s)
        ctx.state.evidence.audits.heard(None, case.audit_good)  # the answer may have come before the question
    return chance


def _learn(ctx: Context, case: Case, unit: Unit, step: Step) -> None:
    """A candidate's evidence counts once, however often it is revised and under however many ids it comes."""
    now_s = ctx.state.now_s
    if case.status is CandidateStatus.WITHDRAWN or case.echo:
        ctx.learn(case)
        return
    if case.judged:
        was, now = learning.revised(ctx.model, case, step.basis, now_s)
    else:
        case.judged = True
        ctx.state.evidence.audits.judge(step.belief.nominal_votes, step.belief.effective_votes)
        was, now = learning.judged(ctx.model, case, unit, step.basis, now_s)
    ctx.announce_quarantines()
    if case.probe:
        ctx.delta("probe", case.id, was, now, f"candidate {case.status}: it is a probe")
    elif was:
        ctx.delta("verification", case.id, was, now, f"candidate {case.status}")
