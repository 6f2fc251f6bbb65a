"""What workers and producers report about an attempt: a candidate, a successor, an early end, a cancellation."""

from operator import itemgetter

from ave_core import limits
from ave_core.decide.danger import assess
from ave_core.errors import Refused
from ave_core.events.control import HumanDecision
from ave_core.events.work import AttemptEnded, Cancel, Candidate, Outcome, VerificationResult
from ave_core.lifecycle import early, review, truth, units, verdicts
from ave_core.lifecycle.attempts import end_attempt, revoke_attempts, unadvised_attempt
from ave_core.lifecycle.context import Context, pack_meta
from ave_core.lifecycle.states import UnitMove
from ave_core.model import learning
from ave_core.records import OPEN_CANDIDATE, Attempt, CandidateSpec, Case, Legacy, Unit, UnitStatus

_spec_fields = itemgetter(*CandidateSpec.__struct_fields__)


def spec_of(event: Candidate) -> CandidateSpec:
    return CandidateSpec(*_spec_fields(event.__dict__))


def case_of(ctx: Context, event: Candidate, unit: Unit, attempt: Attempt, earlier: Case | None) -> Case:
    """A new case. Risk and validators can only rise, from the unit's and from those of the candidate it replaces."""
    base = unit.spec if earlier is None else earlier
    validators = base.required_validators
    if event.required_validators or len(validators) > 1:
        validators = tuple(dict.fromkeys((*validators, *event.required_validators)))
    case = Case(
        event.candidate_id,
        spec_of(event),
        unit.meta if event.meta is None else pack_meta(event),
        attempt,
        (event.worker_id,) if earlier is None else tuple(dict.fromkeys((*earlier.authors, event.worker_id))),
        unit.spec.task_class,
        max(base.risk, event.risk or 0.0),
        unit.spec.review_cost if event.review_cost is None else event.review_cost,
        validators,
        ctx.state.now_s,
        unit.due_s,
    )
    _inherit(case, unit.legacy)
    return case


def _assess(ctx: Context, case: Case, unit: Unit) -> None:
    assessment = assess(case, unit.spec, ctx.model)
    assessment.apply_to(case)
    case.p_defect = case.prior
    if ctx.observer is not None:
        ctx.observer.assessed(case, unit, assessment, ctx.model)


def _joined(one: Case | Legacy, other: Case | Legacy) -> Legacy:
    return Legacy(
        max(one.risk, other.risk),
        tuple(dict.fromkeys(one.required_validators + other.required_validators)),
        tuple(dict.fromkeys(one.authors + other.authors)),
    )


def _inherit(case: Case, legacy: Legacy | None) -> bool:
    """Raises a successor's risk, validators and authors to include the legacy. True if any rose."""
    if legacy is None or case.spec.supersedes is None or (raised := _joined(case, legacy)) == _joined(case, case):
        return False
    case.risk, case.required_validators, case.authors = raised.risk, raised.required_validators, raised.authors
    return True


def _hand_down(ctx: Context, unit: Unit, late: Case) -> None:
    """Gives open successors what they would have had if their predecessor had come first."""
    unit.legacy = _joined(unit.legacy or late, late)
    for name in list(unit.open_candidates):
        heir = ctx.state.cases.get(name)
        if heir is not None and heir is not late and _inherit(heir, unit.legacy):
            before = heir.floor, heir.floor_reason, heir.danger, heir.needs_human
            _assess(ctx, heir, unit)
            if heir.floor < before[0]:
                heir.floor, heir.floor_reason = before[:2]
            heir.danger, heir.needs_human = max(heir.danger, before[2]), heir.needs_human or before[3]
            review.review(ctx, heir, replacing=True)


def on_candidate(ctx: Context, event: Candidate) -> None:
    state, name = ctx.state, event.candidate_id
    if (known := ctx.find_case(name)) is not None:
        if known.spec != spec_of(event):
            raise Refused(f"candidate_id: {name} already names other content; send a new id with `supersedes`")
        return ctx.repeat(name, event)
    if event.supersedes == name:
        raise Refused("supersedes: a candidate cannot supersede itself")
    unit = ctx.find_unit(event.work_unit_id)
    if unit is None:
        return early.hold(ctx, event, "work unit", event.work_unit_id)
    earlier = None if event.supersedes is None else ctx.find_case(event.supersedes)
    if earlier is not None and earlier.spec.work_unit_id != unit.id:
        raise Refused(f"supersedes: {earlier.id} belongs to work unit {earlier.spec.work_unit_id}")
    if len(state.cases) >= limits.OPEN_CANDIDATES:
        raise Refused(f"the limit of {limits.OPEN_CANDIDATES} open candidates is reached")
    units.move(ctx, unit, UnitMove.CANDIDATE)
    attempt, revoked = _attempt_behind(ctx, event, unit, earlier)
    case = state.cases[name] = case_of(ctx, event, unit, attempt, earlier)
    _assess(ctx, case, unit)
    case.probe = ctx.marked("probe", name) is not None
    unit.open_candidates.append(name)
    units.store(ctx, unit)
    ctx.count("candidates")
    if event.supersedes is not None:
        _supersede(ctx, unit, event.supersedes, earlier, name)
    if (successor := ctx.marked("superseded", f"{len(unit.id)} {unit.id} {name}")) is not None:
        _hand_down(ctx, unit, case)
    if state.held:
        _apply_early_events(ctx, case, revoked)
    if case.status not in OPEN_CANDIDATE:
        return
    if successor is not None:
        review.withdraw(ctx, case, "superseded", f"superseded by {successor}", revoked)
    else:
        review.review(ctx, case, revoked_workers=revoked)


def _attempt_behind(
    ctx: Context, event: Candidate, unit: Unit, earlier: Case | None
) -> tuple[Attempt, tuple[str, ...]]:
    """The attempt that the candidate ends, and any advice that it shows was not followed."""
    worker_id = event.worker_id
    if event.supersedes is not None:
        # A successor costs no attempt, but it does end the retry that its own worker was given.
        retried = earlier is not None and worker_id in unit.running and earlier.status not in OPEN_CANDIDATE
        return (end_attempt(ctx, unit, worker_id) if retried else unadvised_attempt(ctx, unit, worker_id)), ()
    if worker_id in unit.running:
        return end_attempt(ctx, unit, worker_id), ()
    if worker_id in unit.lapsed:
        return unit.lapsed.pop(worker_id), ()
    # In the shadow of another router, the work went to this worker instead of the one advised.
    revoked = () if worker_id in unit.failed_workers else revoke_attempts(ctx, unit, list(unit.running)[:1])
    unit.attempts_used += not revoked
    return unadvised_attempt(ctx, unit, worker_id), revoked


def _supersede(ctx: Context, unit: Unit, earlier_id: str, earlier: Case | None, name: str) -> None:
    if earlier is None:
        ctx.mark("superseded", f"{len(unit.id)} {unit.id} {earlier_id}", name)
    elif earlier.status in OPEN_CANDIDATE:
        review.withdraw(ctx, earlier, "superseded", f"superseded by {name}")
    elif earlier_id in unit.accepted:
        unit.accepted.remove(earlier_id)
        if not unit.accepted:
            units.move(ctx, unit, UnitMove.REOPEN)


def _apply_early_events(ctx: Context, case: Case, revoked: tuple[str, ...]) -> None:
    """Automatic checks and every objection come before the first plan, which might otherwise accept at once.

    The other early events follow it, so that a verdict counts if that plan asks for it.
    """
    for event, source in early.take(ctx, "candidate", case.id):
        verifier = ctx.state.verifiers.get(event.verifier_id) if isinstance(event, VerificationResult) else None
        try:
            if case.status not in OPEN_CANDIDATE:
                ctx.released.append((event, source))
            elif (
                isinstance(event, VerificationResult) and verifier and (verifier.automatic or event.verdict == "reject")
            ):
                verdicts.record(ctx, case, verifier, event)
            elif isinstance(event, HumanDecision) and event.action == "reject":
                review.on_human_decision(ctx, event, revoked)
            elif isinstance(event, Outcome):
                truth.on_outcome(ctx, event)
            else:
                ctx.released.append((event, source))
        except Refused as refusal:
            early.refuse(ctx, event, refusal, source)


def on_attempt_ended(ctx: Context, event: AttemptEnded) -> None:
    unit = ctx.find_unit(event.work_unit_id)
    if unit is None:
        return early.hold(ctx, event, "work unit", event.work_unit_id)
    attempt = unit.running.get(event.worker_id)
    if attempt is None or event.attempt not in (None, attempt.number):
        if attempt is None and event.worker_id not in unit.lapsed:
            raise Refused(f"worker_id: {event.worker_id} has no attempt running on work unit {unit.id}")
        return ctx.note(unit.id, f"that attempt by {event.worker_id} had already ended", event)
    revoked = revoke_attempts(ctx, unit, [event.worker_id])
    if event.reason == "gave_up":
        ctx.delta(
            "outcome", unit.id, *learning.gave_up(ctx.model, unit, attempt), f"{event.worker_id} gave up", event.meta
        )
        unit.failed_workers.append(event.worker_id)
    what = "gave up" if event.reason == "gave_up" else "was stopped by its infrastructure"
    units.advance(ctx, unit, f"{event.worker_id} {what}", revoked)


def on_cancel(ctx: Context, event: Cancel) -> None:
    unit = ctx.find_unit(event.work_unit_id)
    if unit is None:
        return early.hold(ctx, event, "work unit", event.work_unit_id)
    if unit.status is UnitStatus.CANCELLED:
        return ctx.repeat(unit.id, event)
    if unit.status is UnitStatus.SOLVED and not unit.open_candidates:
        raise Refused(f"work unit {unit.id} is solved, so there is nothing to cancel")
    units.expire(ctx, unit, "cancelled", "cancelled")
    for candidate_id in list(unit.open_candidates):
        review.withdraw(ctx, ctx.state.cases[candidate_id], "cancelled", "its work unit was cancelled")
