"""What workers report about an attempt: a candidate, a successor, a return to an earlier one, or an early end."""

from msgspec.structs import replace

from ave_core import limits
from ave_core.errors import Refused
from ave_core.events.control import HumanDecision
from ave_core.events.work import AttemptEnded, Candidate, Outcome, VerificationResult
from ave_core.fleet import VerifierState
from ave_core.lifecycle import (
    accounts,
    checks,
    digests,
    early,
    lineage,
    review,
    revisions,
    rulings,
    spending,
    truth,
    units,
    verdicts,
)
from ave_core.lifecycle.attempts import end_attempt, revoke_attempts, unadvised_attempt
from ave_core.lifecycle.context import Context, is_earlier, time_of
from ave_core.lifecycle.recommendations import Revoked
from ave_core.lifecycle.states import UnitMove
from ave_core.model import learning
from ave_core.model.gate import observing
from ave_core.records import OPEN_CANDIDATE, Attempt, CandidateStatus, Case, Legacy, Unit, UnitStatus


def on_candidate(ctx: Context, event: Candidate) -> None:
    name = event.candidate_id
    if event.supersedes == name:
        raise Refused("supersedes: a candidate cannot supersede itself")
    known = lineage.namesake(ctx, event)
    unit = ctx.find_unit(event.work_unit_id)
    if unit is None or unit.status is UnitStatus.CANCELLED:
        if known is not None and known.spec.supersedes == event.supersedes:
            return ctx.repeat(name, event)
        return early.hold(ctx, event, "work unit" if unit is None else "reopening of work unit", event.work_unit_id)
    earlier = None if event.supersedes is None else ctx.find_case(event.supersedes)
    if earlier is not None and earlier.spec.work_unit_id != unit.id:
        raise Refused(f"supersedes: {earlier.id} belongs to work unit {earlier.spec.work_unit_id}")
    if earlier is not None and event.by not in (None, earlier.spec.worker_id):
        raise Refused(f"supersedes: {earlier.id} is another worker's candidate")
    if known is None:
        _admit(ctx, event, unit, earlier)
    else:
        _send_again(ctx, event, known, unit, earlier)


def _admit(ctx: Context, event: Candidate, unit: Unit, earlier: Case | None) -> None:
    state, name = ctx.state, event.candidate_id
    if len(state.cases) >= limits.OPEN_CANDIDATES:
        raise Refused(f"the limit of {limits.OPEN_CANDIDATES} open candidates is reached")
    twins = digests.find_twins(ctx, unit.id, event.digest, earlier)
    demands = lineage.demands_on(event, unit, twins if earlier is None else [earlier, *twins])
    successor = _early_successor(ctx, event)
    legacy = None if successor is None else lineage.joined(unit.legacy or demands, demands)
    heirs = [] if legacy is None else _heirs(ctx, unit, legacy)

    units.move(ctx, unit, UnitMove.CANDIDATE)
    attempt, revoked_workers = _attempt_behind(ctx, event, unit, earlier)
    case = state.cases[name] = lineage.case_of(ctx, event, unit, attempt, demands)
    case.probe = ctx.marked("probe", name) is not None
    lineage.assess_case(ctx, case, unit)
    unit.open_candidates.append(name)
    units.store(ctx, unit)
    ctx.count("candidates")
    observing.arrived(ctx.model, case, state.now_s)
    accounts.not_made(state, unit, revoked_workers)
    accounts.delivered(state, unit, case, event.cost)
    if event.cost is not None:
        spending.correct_attempt(ctx, attempt, state.workers.get(event.worker_id), event.cost)
        learning.attempt_paid(ctx.model, case, unit, event.cost)
    if earlier is not None:
        _supersede(ctx, unit, earlier, name)
    elif event.supersedes is not None:
        ctx.mark(_superseded_by(event.by), f"{len(unit.id)} {unit.id} {event.supersedes}", name)
    digests.join(ctx, case, twins)
    if legacy is not None:
        unit.legacy = legacy
    for heir, raised in heirs:
        if heir.status in OPEN_CANDIDATE and lineage.raise_to(ctx, heir, unit, raised):
            review.review(ctx, heir, replacing=True)

    if case.votes and successor is None:
        checks.resume(ctx, case)
    if state.held:
        _apply_early_events(ctx, case)
    if successor is None:
        review.review(ctx, case, revoked=Revoked(revoked_workers))
    else:
        case.successor = successor
        review.withdraw(ctx, case, "superseded", f"superseded by {successor}", Revoked(revoked_workers))


def _send_again(ctx: Context, event: Candidate, case: Case, unit: Unit, head: Case | None) -> None:
    """A known candidate returns if it now supersedes the head, or if it was given up on. Otherwise it is a repeat."""
    if event.supersedes not in (None, case.spec.supersedes) and head is None:
        return early.hold(ctx, event, "candidate", event.supersedes or "")
    replaces_head = head is not None and head.successor is None and not is_earlier(time_of(event), head.sent_s)
    if head is not None and replaces_head and (case.successor is not None or event.supersedes != case.spec.supersedes):
        return _return_to(ctx, event, case, unit, head)
    given_up = case.status is CandidateStatus.WITHDRAWN and (case.basis == "timeout" or unit.reopened)
    if given_up and case.successor is None:
        return revisions.reopen(ctx, case, unit, "it was sent again")
    ctx.repeat(case.id, event)


def _return_to(ctx: Context, event: Candidate, case: Case, unit: Unit, head: Case) -> None:
    demands = lineage.joined(case, head)
    units.move(ctx, unit, UnitMove.CANDIDATE)
    was_open = case.status in OPEN_CANDIDATE
    if not was_open:
        unit.open_candidates.append(case.id)  # so that no retry is routed in between
    units.store(ctx, unit)
    _supersede(ctx, unit, head, case.id)
    case.spec, case.sent_s = replace(case.spec, supersedes=head.id), time_of(event)
    lineage.raise_to(ctx, case, unit, demands)
    if was_open:
        review.review(ctx, case, replacing=True)
    else:
        unit.open_candidates.remove(case.id)
        revisions.reopen(ctx, case, unit, "it is the head again")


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


def _supersede(ctx: Context, unit: Unit, earlier: Case, successor: str) -> None:
    """An open predecessor is withdrawn. A settled one keeps its recommendation, which is for its own digest."""
    earlier.successor = successor
    if earlier.status in OPEN_CANDIDATE:
        review.withdraw(ctx, earlier, "superseded", f"superseded by {successor}")
    else:
        units.lose_accepted(ctx, unit, earlier.id)
        ctx.shelve(earlier)


def _superseded_by(sender: str | None) -> str:
    """The kind of mark that a successor leaves for a predecessor that has yet to come."""
    return "superseded" if sender is None else f"superseded-by {len(sender)} {sender}"


def _early_successor(ctx: Context, event: Candidate) -> str | None:
    subject = f"{len(event.work_unit_id)} {event.work_unit_id} {event.candidate_id}"
    return ctx.marked(_superseded_by(None), subject) or ctx.marked(_superseded_by(event.worker_id), subject)


def _heirs(ctx: Context, unit: Unit, legacy: Legacy) -> list[tuple[Case, Legacy]]:
    """The open successors, each with what it would have had if its predecessor had come first."""
    cases = [ctx.state.cases[name] for name in unit.open_candidates]
    return [(case, lineage.joined(case, legacy)) for case in cases if case.spec.supersedes is not None]


def _apply_early_events(ctx: Context, case: Case) -> None:
    """Automatic checks and every objection come before the first plan, which might otherwise accept at once.

    The other early events follow it, so that a verdict counts if that plan asks for it.
    """
    for event, source in early.take(ctx, "candidate", case.id):
        verifier = ctx.state.verifiers.get(event.verifier_id) if isinstance(event, VerificationResult) else None
        try:
            if isinstance(event, VerificationResult) and verifier and _comes_first(event, verifier):
                verdicts.on_result(ctx, event, arriving=case)
            elif isinstance(event, HumanDecision) and (event.action == "reject" or case.rulings):
                rulings.on_human_decision(ctx, event, arriving=case)
            elif isinstance(event, Outcome):
                truth.record_outcome(ctx, case, event)
            else:
                ctx.released.append((event, source))
        except Refused as refusal:
            early.refuse(ctx, event, refusal, source)


def _comes_first(event: VerificationResult, verifier: VerifierState) -> bool:
    """A person's verdicts all do, since their order matters."""
    return verifier.automatic or verifier.kind == "human" or event.verdict == "reject"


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
        units.remember(unit.failed_workers, event.worker_id)
    what = "gave up" if event.reason == "gave_up" else "was stopped by its infrastructure"
    units.advance(ctx, unit, f"{event.worker_id} {what}", revoked)
