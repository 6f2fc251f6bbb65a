"""A check's hold on a verifier's slot and on the budgets, and the plan that asks for it."""

from typing import Any

from ave_core.events.outputs import VerificationPlan
from ave_core.fleet import VerifierState
from ave_core.lifecycle.context import Context, echo_meta
from ave_core.records import Case, Vote


def begin_check(ctx: Context, case: Case, verifier: VerifierState, vote: Vote) -> None:
    vote.asked, vote.asked_s = True, ctx.wall_s
    vote.due_s = vote.asked_s + verifier.patience_s()
    verifier.busy += 1
    charge(ctx, case, verifier)


def charge(ctx: Context, case: Case, verifier: VerifierState) -> None:
    """Pays for one run, first from what was reserved when the unit was routed."""
    state, cost = ctx.state, case.review_cost * verifier.cost
    verifier.checks += 1
    state.verifier_shares[verifier.family] = state.verifier_shares.get(verifier.family, 0.0) + 1.0
    if verifier.kind == "human":
        state.human.spent += cost
        return
    prepaid = cost if cost < case.attempt.reserved else case.attempt.reserved
    case.attempt.reserved -= prepaid
    case.review_spent += cost
    state.review.spent += cost - prepaid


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
        if verifier.automatic:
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
