"""An attempt's hold on a worker's slot and on the budgets: taken at routing, given back exactly once."""

from collections.abc import Iterable

from ave_core.fleet import TIMEOUT_S, WorkerState
from ave_core.lifecycle import accounts
from ave_core.lifecycle.context import Context
from ave_core.lifecycle.spending import claim
from ave_core.records import Attempt, Unit


def begin_attempt(ctx: Context, unit: Unit, worker: WorkerState, propensity: float) -> None:
    state, spec, family = ctx.state, unit.spec, worker.family
    crowds = state.running_by_niche.setdefault(spec.task_class, {})
    crowd = crowds.get(family, 0)
    reserved = claim(ctx, state.review, ctx.model.expected_review(spec.review_cost), ctx.model.usual_check_cost)
    charged = claim(ctx, state.compute, ctx.model.attempt_cost(unit, worker), worker.cost)
    unit.attempts_used += 1
    unit.lapsed.pop(worker.id, None)
    unit.running[worker.id] = Attempt(
        worker_id=worker.id,
        number=unit.attempts_used,
        epoch=worker.epoch,
        version=worker.version,
        family=family,
        depth=len(unit.failed_workers),
        started_s=state.now_s,
        propensity=propensity,
        expires_s=ctx.wall_s + (worker.timeout_s or TIMEOUT_S),
        crowd=crowd,
        reserved=reserved,
        charged=charged,
    )
    state.review.spent += reserved
    state.compute.spent += charged
    accounts.assigned(state, unit, worker)
    state.running += 1
    crowds[family] = crowd + 1
    state.running_by_family[family] = state.running_by_family.get(family, 0) + 1
    state.worker_shares[family] = state.worker_shares.get(family, 0.0) + 1.0
    worker.busy += 1
    if not worker.has_room():
        ctx.model.roster.free[worker.slot] = False


def end_attempt(ctx: Context, unit: Unit, worker_id: str) -> Attempt:
    """Frees the worker's slot. The review reserved for the attempt stays reserved."""
    state, attempt = ctx.state, unit.running.pop(worker_id)
    worker = state.workers[worker_id]
    if not worker.has_room():
        ctx.may_route = True
    worker.busy -= 1
    ctx.model.roster.free[worker.slot] = worker.available and worker.has_room()
    state.running -= 1
    for counts in (state.running_by_family, state.running_by_niche[unit.spec.task_class]):
        counts[attempt.family] -= 1
        if not counts[attempt.family]:
            del counts[attempt.family]
    return attempt


def revoke_attempts(ctx: Context, unit: Unit, worker_ids: Iterable[str] | None = None) -> tuple[str, ...]:
    """Ends attempts that gave no candidate, by default all of them."""
    revoked = tuple(unit.running if worker_ids is None else worker_ids)
    for worker_id in revoked:
        attempt = unit.lapsed[worker_id] = end_attempt(ctx, unit, worker_id)
        refund(ctx, attempt)
    return revoked


def refund(ctx: Context, attempt: Attempt) -> None:
    ctx.state.review.spent -= attempt.reserved
    attempt.reserved = 0.0
    ctx.may_route = True


def unadvised_attempt(ctx: Context, unit: Unit | None, worker_id: str) -> Attempt:
    """Stands for work that AVE did not route, on a unit that it may not know."""
    worker, now_s = ctx.state.workers.get(worker_id), ctx.state.now_s
    number, depth = (0, 0) if unit is None else (unit.attempts_used, len(unit.failed_workers))
    if worker is None:
        return Attempt(worker_id, number, -1, None, "", depth, now_s)
    return Attempt(worker_id, number, worker.epoch, worker.version, worker.family, depth, now_s)
