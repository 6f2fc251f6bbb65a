"""Charges work to the budgets: an estimate when it starts, and the real cost if one is reported."""

from ave_core.fleet import MemberState, VerifierState
from ave_core.lifecycle.context import Context
from ave_core.prices import Resource
from ave_core.records import Attempt, Case, Vote

_LONGEST_CLAIM_S = 3600.0
_LARGEST_TRUSTED_SIZE = 10.0


def claim(ctx: Context, budget: Resource, cost: float, usual_cost: float) -> float:
    """How much of one cost counts against a budget.

    Senders state sizes and costs, and one huge figure must not stop everybody's work. So a cost counts for at most
    an hour's capacity, or ten times the `usual_cost` that the operator gave, whichever is more.
    """
    if budget.capacity is None:
        return cost
    hours_capacity = budget.capacity * max(_LONGEST_CLAIM_S / ctx.policy.window_s, 1.0)
    return min(cost, max(hours_capacity, _LARGEST_TRUSTED_SIZE * usual_cost))


def charge_check(ctx: Context, case: Case, verifier: VerifierState, vote: Vote) -> None:
    """Pays for one run, first from what was reserved when the unit was routed."""
    state, budget = ctx.state, _budget_of(ctx, verifier)
    cost = vote.charged = claim(ctx, budget, ctx.model.check_cost(case, verifier), verifier.cost)
    verifier.checks += 1
    state.verifier_shares[verifier.family] = state.verifier_shares.get(verifier.family, 0.0) + 1.0
    if budget is state.human:
        budget.spent += cost
        return
    prepaid = min(cost, case.attempt.reserved)
    case.attempt.reserved -= prepaid
    case.review_spent += cost
    budget.spent += cost - prepaid


def correct_check(ctx: Context, case: Case, verifier: VerifierState, vote: Vote, real_cost: float) -> None:
    """Replaces the estimate for a run with its real cost. A check that was called off costs nothing."""
    budget = _budget_of(ctx, verifier)
    difference = claim(ctx, budget, real_cost, verifier.cost) - vote.charged
    vote.charged = 0.0
    budget.spent += difference
    if budget is ctx.state.review:
        case.review_spent += difference
    ctx.may_route = True


def correct_attempt(ctx: Context, attempt: Attempt, worker: MemberState | None, real_cost: float) -> None:
    budget = ctx.state.compute
    claimed = claim(ctx, budget, real_cost, 1.0 if worker is None else worker.cost)
    budget.spent += claimed - attempt.charged
    attempt.charged, attempt.cost = claimed, real_cost
    ctx.may_route = True


def _budget_of(ctx: Context, verifier: VerifierState) -> Resource:
    return ctx.state.human if verifier.kind == "human" else ctx.state.review
