"""Verification results: each is added to its verifier's vote, on every candidate with that digest."""

from ave_core.decide.step import belief_in
from ave_core.errors import Refused
from ave_core.events.work import VerificationResult
from ave_core.fleet import VerifierState
from ave_core.lifecycle import accounts, checks, digests, early, review, revisions, spending, votes
from ave_core.lifecycle.context import Context
from ave_core.lifecycle.states import News
from ave_core.model import learning
from ave_core.records import OPEN_CANDIDATE, Case, Run, Vote


def on_result(ctx: Context, event: VerificationResult, arriving: Case | None = None) -> None:
    """A candidate that is just `arriving` takes the result in, and its first plan follows later."""
    case = ctx.find_case(event.candidate_id)
    if case is None:
        return early.hold(ctx, event, "candidate", event.candidate_id)
    verifier = ctx.state.verifiers.get(event.verifier_id)
    if verifier is None:
        return early.hold(ctx, event, "verifier", event.verifier_id)
    case = _addressee(ctx, case, event)
    if verifier.id in case.authors:
        raise Refused(f"verifier_id: {verifier.id} wrote this candidate, and may not verify it")
    run, heard = votes.run_of(event, verifier), accounts.runs_heard(case, verifier.id)
    news = _record(ctx, case, verifier, run, verifier.automatic)
    if news is None:
        return ctx.repeat(case.id, event)
    vote = case.votes[verifier.id]
    _pay(ctx, case, verifier, vote, event)
    accounts.checked(ctx.state, case, verifier, event, heard)
    if case.status not in OPEN_CANDIDATE:
        ctx.count("late_verdicts")
        said = event.verdict or f"{event.score:g}"
        ctx.note(case.id, f"{verifier.id} said {said} after the candidate was {case.status}", event)
    elif not vote.asked and case is not arriving:
        ctx.note(case.id, f"{verifier.id} was not asked: its verdict is evidence, and counts toward no floor", event)
    _act(ctx, case, verifier, news, arriving)
    for name in digests.twins_of(ctx, case):
        twin = ctx.find_case(name)
        if twin and verifier.id not in twin.authors and (news := _record(ctx, twin, verifier, run, vote.asked)):
            _act(ctx, twin, verifier, news, arriving)


def _addressee(ctx: Context, case: Case, event: VerificationResult) -> Case:
    """The candidate that the result is about. A pass must carry the right digest; a failure is placed if it can be."""
    if case.spec.digest in (None, event.digest):
        return case
    if event.verdict == "reject":
        if event.digest is None:
            return case
        for name in digests.candidates_with(ctx, case.spec.work_unit_id, event.digest):
            if (other := ctx.find_case(name)) is not None:
                return other
    found = "none" if event.digest is None else event.digest
    raise Refused(f"digest: candidate {case.id} has {case.spec.digest}, and the verdict carries {found}")


def _record(ctx: Context, case: Case, verifier: VerifierState, run: Run, asked: bool) -> News | None:
    """Adds the run to the verifier's vote, and says what that changes. None for a repeat."""
    by_score_alone = run.verdict == "scored" and case.status not in OPEN_CANDIDATE
    belief_before = belief_in(case, ctx.model).p_defect if by_score_alone else 1.0
    vote = case.votes.get(verifier.id)
    if vote is None:
        vote = case.votes[verifier.id] = Vote(verifier.epoch, asked)
    rejected, failed, passed = vote.rejects, vote.failed, vote.passed
    if not votes.add_run(vote, run, verifier, case.required_validators):
        return None
    is_person = verifier.kind == "human"
    if is_person and run.verdict in ("accept", "reject"):
        case.rulings.pop(verifier.id, None)
        vote.asked = vote.asked or bool(case.escalation)  # an escalation asks every person
    if failed and not is_person and vote.rejects is False and vote.run > 1 and not case.echo:
        verifier.flakes += 1
    if vote.failed and not set(vote.failed) <= set(failed):
        return News.WORSE
    if rejected is False and (vote.rejects is None or not set(passed) <= set(vote.passed)):
        return News.WORSE
    if by_score_alone and belief_in(case, ctx.model).p_defect > belief_before:
        return News.WORSE
    if len(vote.failed) < len(failed) or (is_person and run.verdict == "accept"):
        return News.CLEARED
    return News.MORE


def _pay(ctx: Context, case: Case, verifier: VerifierState, vote: Vote, event: VerificationResult) -> None:
    """Charges an automatic check that reports before any plan, and any real cost."""
    if verifier.automatic and not vote.charged and vote.cost is None and vote.due_s is None and len(vote.runs) == 1:
        spending.charge_check(ctx, case, verifier, vote)
    if event.cost is not None:
        spending.correct_check(ctx, case, verifier, vote, event.cost)
        vote.cost = (vote.cost or 0.0) + event.cost
        learning.check_paid(ctx.model, case, verifier, event.cost)


def _act(ctx: Context, case: Case, verifier: VerifierState, news: News, arriving: Case | None) -> None:
    if case.status not in OPEN_CANDIDATE:
        return revisions.reconsider(ctx, case, news, f"{verifier.id} reported after it was {case.status}")
    vote = case.votes[verifier.id]
    checks.follow_up(ctx, case, verifier, vote)
    if case is not arriving:
        said_nothing = vote.due_s is None and vote.rejects is None and vote.score is None
        review.review(ctx, case, replacing=said_nothing)
