"""Verification results. However many runs a verifier reports, it has one vote."""

from ave_core import limits
from ave_core.decide.tally import separation
from ave_core.errors import Refused
from ave_core.events.work import VerificationResult
from ave_core.fleet import VerifierState
from ave_core.lifecycle import checks, early, review
from ave_core.lifecycle.context import Context
from ave_core.model import learning
from ave_core.records import OPEN_CANDIDATE, Case, Run, Vote


def on_result(ctx: Context, event: VerificationResult) -> None:
    case = ctx.find_case(event.candidate_id)
    if case is None:
        return early.hold(ctx, event, "candidate", event.candidate_id)
    verifier = ctx.state.verifiers.get(event.verifier_id)
    if verifier is None:
        return early.hold(ctx, event, "verifier", event.verifier_id)
    if not record(ctx, case, verifier, event):
        return
    if case.status not in OPEN_CANDIDATE:
        ctx.count("late_verdicts")
        ctx.learn(case)
        ctx.shelve(case)
        return ctx.note(case.id, f"{verifier.id} said {event.verdict} after the candidate was {case.status}", event)
    if not case.votes[verifier.id].asked:
        ctx.note(case.id, f"{verifier.id} was not asked: its verdict is evidence, and counts toward no floor", event)
    review.review(ctx, case, replacing=case.votes[verifier.id].rejects is None)


def record(ctx: Context, case: Case, verifier: VerifierState, event: VerificationResult) -> bool:
    """Adds the run to the verifier's vote. False for a repeat."""
    run = _checked_run(case, verifier, event)
    vote = case.votes.get(verifier.id)
    if vote is None:
        vote = case.votes[verifier.id] = Vote(verifier.epoch, verifier.automatic)
        if verifier.automatic:
            checks.charge(ctx, case, verifier)
    elif run in vote.runs:
        ctx.repeat(case.id, event)
        return False
    else:
        _refuse_conflict(vote, run, verifier)
    rejected_before = bool(vote.rejects)
    overtaken = rejected_before and vote.due_s is not None and run.number <= vote.runs[-1].number
    vote.runs.append(run)
    _settle(vote, verifier.max_runs)
    if case.status not in OPEN_CANDIDATE or overtaken:  # the rest of an earlier run does not answer a rerun
        return True
    if vote.due_s is not None:
        checks.end_check(ctx, verifier, vote)
        learning.answered(ctx.model, verifier, vote, ctx.state.now_s)
    verifier.flakes += rejected_before and vote.rejects is False
    next_run = vote.runs[-1].number + 1
    if vote.rejects and next_run <= verifier.max_runs and run.verdict != "error" and _may_ask(ctx, case, verifier):
        verifier.reruns += not rejected_before
        _rerun(ctx, case, verifier, vote, next_run)
    return True


def _checked_run(case: Case, verifier: VerifierState, event: VerificationResult) -> Run:
    if verifier.id in case.authors:
        raise Refused(f"verifier_id: {verifier.id} wrote this candidate, and may not verify it")
    if case.spec.digest is not None and event.digest != case.spec.digest:
        found = "none" if event.digest is None else event.digest
        raise Refused(f"digest: candidate {case.id} has {case.spec.digest}, and the verdict carries {found}")
    if event.verdict is None or event.verdict == "skipped":
        return Run(event.run, "error", verifier.validators)
    if event.validators is None or (not event.validators and event.verdict == "reject"):
        return Run(event.run, event.verdict, verifier.validators)
    # A verifier can vouch only for what it is registered to run, but any failure that it reports stands.
    ran = [name for name in event.validators if name in verifier.validators or event.verdict == "reject"]
    skipped = verifier.validators and not ran  # a green run that skipped everything is no verdict
    return Run(event.run, "error" if skipped else event.verdict, tuple(sorted(set(ran))))


def _refuse_conflict(vote: Vote, run: Run, verifier: VerifierState) -> None:
    if len(vote.runs) >= limits.RUNS:
        raise Refused(f"run: the limit of {limits.RUNS} results from one verifier on one candidate is reached")
    for other in vote.runs:
        overlaps = not (run.validators and other.validators) or not set(run.validators).isdisjoint(other.validators)
        if other.number == run.number and overlaps and {other.verdict, run.verdict} == {"accept", "reject"}:
            raise Refused(f"verdict: {verifier.id} already said {other.verdict} in run {run.number}, which stands")


def _settle(vote: Vote, max_runs: int) -> None:
    """Derives the vote from its runs.

    A pass clears an earlier failure of the same validators, but only within `max_runs`: rerunning until
    green proves nothing.
    """
    vote.runs.sort()
    passed: dict[str, None] = {}
    failed: dict[str, None] = {}
    for run in vote.runs:
        for name in run.validators or ("",):
            if run.verdict == "reject":
                failed[name] = None
                passed.pop(name, None)
            elif run.verdict == "accept" and (name not in failed or run.number <= max_runs):
                failed.pop(name, None)
                passed[name] = None
    vote.passed, vote.failed = tuple(passed), tuple(failed)
    vote.rejects = True if failed else False if passed else None


def _may_ask(ctx: Context, case: Case, verifier: VerifierState) -> bool:
    barred, _ = separation(ctx.model, case.authors)
    return bool((ctx.model.panels.usable_bits & ~barred) >> verifier.slot & 1)


def _rerun(ctx: Context, case: Case, verifier: VerifierState, vote: Vote, run: int) -> None:
    checks.begin_check(ctx, case, verifier, vote)
    reason = (
        f"{verifier.id} rejected it, and may flake (about {verifier.flake_rate():.0%} of its rejections do): "
        f"run {run} of {verifier.max_runs}"
    )
    checks.announce(ctx, case, [(verifier, 1.0)], [reason], run=run)
