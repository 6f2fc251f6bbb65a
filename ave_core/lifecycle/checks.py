"""A check's hold on a verifier's slot and on the budgets, and the plan that asks for it."""

from typing import Any

from ave_core.decide import rules
from ave_core.events.outputs import VerificationPlan
from ave_core.fleet import VerifierState
from ave_core.lifecycle import votes
from ave_core.lifecycle.context import Context, echo_meta
from ave_core.lifecycle.spending import charge_check
from ave_core.model import learning
from ave_core.records import Case, Vote


def begin_check(ctx: Context, case: Case, verifier: VerifierState, vote: Vote) -> None:
    await_check(ctx, verifier, vote)
    charge_check(ctx, case, verifier, vote)


def await_check(ctx: Context, verifier: VerifierState, vote: Vote) -> None:
    vote.asked, vote.asked_s = True, ctx.wall_s
    vote.due_s = vote.asked_s + verifier.patience_s()
    verifier.busy += 1


def follow_up(ctx: Context, case: Case, verifier: VerifierState, vote: Vote) -> None:
    """After a result on an open candidate: waits for the run's other legs, or ends the check and perhaps reruns it."""
    next_run = vote.runs[-1].number + 1
    may_rerun = bool(vote.rejects) and next_run <= verifier.max_runs and rules.may_rerun(case, verifier, ctx.model)
    outstanding = vote.asked and votes.has_legs_outstanding(vote, verifier, case.required_validators)
    if outstanding and not (may_rerun and votes.is_red_in_asked_run(vote)):
        if vote.due_s is None:
            await_check(ctx, verifier, vote)
        return
    if vote.due_s is not None:
        end_check(ctx, verifier, vote)
        learning.answered(ctx.model, verifier, vote, ctx.state.now_s)
    if may_rerun:
        verifier.reruns += vote.run == 1
        vote.run = next_run
        begin_check(ctx, case, verifier, vote)
        reason = (
            f"{verifier.id} rejected it, and may flake (about {verifier.flake_rate():.0%} of its rejections do): "
            f"run {next_run} of {verifier.max_runs}"
        )
        announce(ctx, case, [(verifier, 1.0)], [reason], run=next_run)


def resume(ctx: Context, case: Case, ask_again: bool = True) -> None:
    """Takes up the checks of a candidate that comes with votes. Those who never answered may be asked again."""
    if ask_again:
        case.votes = {name: vote for name, vote in case.votes.items() if vote.runs}
    for name, vote in case.votes.items():
        if vote.runs and vote.due_s is None:
            vote.run = min(vote.run, vote.runs[-1].number)
            follow_up(ctx, case, ctx.state.verifiers[name], vote)


def end_check(ctx: Context, verifier: VerifierState, vote: Vote) -> None:
    vote.due_s = None
    verifier.busy -= 1
    if verifier.waiting:
        ctx.freed_verifiers[verifier.id] = None


def revoke_checks(ctx: Context, case: Case, due_by_s: float = float("inf")) -> tuple[str, ...]:
    """Stops waiting for the checks that are due by then, by default all of them."""
    revoked = tuple([name for name, vote in case.votes.items() if vote.due_s is not None and vote.due_s <= due_by_s])
    for name in revoked:
        end_check(ctx, ctx.state.verifiers[name], case.votes[name])
    return revoked


def wait_on(ctx: Context, case: Case, verifier_ids: tuple[str, ...]) -> None:
    """Queues the case at these verifiers alone, keeping its place where it already has one."""
    verifiers = ctx.state.verifiers
    for name in case.waits_on:
        if name not in verifier_ids:
            verifiers[name].waiting.pop(case.id, None)
    for name in verifier_ids:
        verifiers[name].waiting[case.id] = None
    if verifier_ids and not case.waits_on and not case.escalation:
        case.waiting_since_s = ctx.wall_s
    case.waits_on = verifier_ids


def announce(
    ctx: Context,
    case: Case,
    picks: list[tuple[VerifierState, float]],
    reasons: list[str],
    revoked_workers: tuple[str, ...] = (),
    revoked_verifiers: tuple[str, ...] = (),
    run: int = 1,
) -> None:
    unit_id, names, propensities, automatic = case.spec.work_unit_id, [], [], []
    for verifier, propensity in picks:
        names.append(verifier.id)
        propensities.append(propensity)
        if verifier.automatic and run == 1:  # nothing reruns by itself
            automatic.append(verifier.id)
    fields: dict[str, Any] = {
        "candidate_id": case.id,
        "work_unit_id": unit_id,
        "digest": case.spec.digest,
        "stage": case.stage,
        "verifier_ids": names,
        "propensities": propensities,
        "floor": case.floor,
        "danger": case.danger,
        "p_defect": case.p_defect,
        "reasons": reasons,
    }
    if case.required_validators or automatic or run > 1:
        fields |= {"required_validators": case.required_validators, "automatic": automatic, "run": run}
    if revoked_workers or revoked_verifiers:
        fields |= {"revoked_workers": revoked_workers, "revoked_verifiers": revoked_verifiers}
    if unit_id in ctx.evaluator_plans:
        fields["evaluator_plans"] = ctx.evaluator_plans[unit_id]
    ctx.publish(VerificationPlan, echo_meta(fields, case.meta))
