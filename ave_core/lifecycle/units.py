"""A work unit's life: routed, deferred or found infeasible; retried; and ended."""

from operator import itemgetter
from typing import Any

from ave_core import limits
from ave_core.decide import routing
from ave_core.errors import Refused
from ave_core.events.outputs import RouteDecision, RouteStatus
from ave_core.events.work import WorkUnit
from ave_core.exact import count
from ave_core.lifecycle import accounts
from ave_core.lifecycle.attempts import begin_attempt, revoke_attempts
from ave_core.lifecycle.backlog import Lane
from ave_core.lifecycle.context import Context, echo_meta, pack_meta
from ave_core.lifecycle.states import OPEN_UNIT, UNIT_TRANSITIONS, WAITING_UNIT, UnitMove, after
from ave_core.model import learning
from ave_core.records import Unit, UnitSpec, UnitStatus
from ave_core.text import duration

_spec_fields = itemgetter(*UnitSpec.__struct_fields__)


def unit_of(ctx: Context, event: WorkUnit) -> Unit:
    spec = UnitSpec(*_spec_fields(event.__dict__))
    due_s = None if spec.deadline_s is None else ctx.wall_s + spec.deadline_s
    return Unit(event.work_unit_id, spec, pack_meta(event), due_s)


def namesake(ctx: Context, unit: Unit) -> Unit | None:
    """The unit that the pool already knows by this id, which must be the same work."""
    known = ctx.find_unit(unit.id)
    if known is not None and known.spec != unit.spec:
        raise Refused(f"work_unit_id: {unit.id} already names a different work unit")
    return known


def take_in(ctx: Context, event: WorkUnit) -> None:
    learning.unit_seen(ctx.model, event)
    ctx.count("units")


def move(ctx: Context, unit: Unit, how: UnitMove) -> None:
    """Applies a transition, and takes the unit off any list that it waited on."""
    status = after(UNIT_TRANSITIONS, unit.status, how, f"work unit {unit.id}")
    if unit.status in WAITING_UNIT:
        if unit.status is UnitStatus.DEFERRED:
            ctx.state.backlog.remove(unit)
        else:
            del ctx.state.infeasible[unit.id]
    unit.status = status


def remember(names: list[str], name: str) -> None:
    """Adds to one of a unit's lists, which unadvised candidates could otherwise grow without end."""
    names.append(name)
    del names[: -limits.REMEMBERED_PER_UNIT]


def lose_accepted(ctx: Context, unit: Unit, candidate_id: str) -> None:
    if candidate_id in unit.accepted:
        unit.accepted.remove(candidate_id)
        if not unit.accepted and unit.status is UnitStatus.SOLVED:
            move(ctx, unit, UnitMove.UNSOLVE)


def advance(ctx: Context, unit: Unit, why: str = "", revoked: tuple[str, ...] = ()) -> None:
    """Routes what the unit still needs, or else queues or ends it. `why` and `revoked` tell of a lost attempt."""
    reasons = [why] if why else []
    spec, under_way = unit.spec, len(unit.running) + len(unit.open_candidates)
    wanted = min(spec.max_parallel - under_way, spec.max_attempts - unit.attempts_used)
    if unit.status not in OPEN_UNIT:
        pass
    elif unit.due_s is not None and unit.due_s <= ctx.state.now_s and (wanted > 0 or unit.running):
        return expire(ctx, unit, "deadline", "; ".join([*reasons, "the deadline has passed"]), revoked)
    elif wanted > 0 and route(ctx, unit, wanted, reasons, revoked):
        pass
    elif under_way:
        if revoked:
            ctx.count("deferred")
            advise(ctx, unit, "deferred", [*reasons, "other attempts are under way"], revoked_workers=revoked)
    elif wanted > 0:
        return _wait(ctx, unit, reasons, revoked)
    elif revoked:
        return expire(ctx, unit, "attempts", f"{why}, and no attempt is left", revoked)
    else:
        move(ctx, unit, UnitMove.EXHAUST)
        ctx.count("failed")
    store(ctx, unit)


def route(ctx: Context, unit: Unit, wanted: int, reasons: list[str], revoked: tuple[str, ...] = ()) -> bool:
    """Assigns up to `wanted` workers. False, with nothing changed, where it can assign none."""
    assignments: list[dict[str, Any]] = []
    while len(assignments) < wanted:
        situation = ctx.situation()
        if assignments and ctx.precedent is None and ctx.on["deferral"] and ctx.state.review.debt > 0.0:
            if not routing.overdrawn(unit, situation):
                reasons.append("parallel attempts are cut while review is in debt")
            break
        pick = routing.route(unit, situation, ctx.model) if ctx.precedent is None else ctx.precedent.pick(unit)
        if pick is None:
            break
        if ctx.observer is not None:
            ctx.observer.routed(unit, pick, situation, ctx.model)
        move(ctx, unit, UnitMove.ROUTE)
        begin_attempt(ctx, unit, pick.worker, pick.propensity)
        assignments.append({"worker_id": pick.worker.id, "propensity": pick.propensity, "attempt": unit.attempts_used})
        reasons.append(pick.reason)
    if assignments:
        ctx.count("routed")
        advise(ctx, unit, "routed", reasons, assignments, revoked_workers=revoked)
    return bool(assignments)


def _wait(ctx: Context, unit: Unit, reasons: list[str], revoked: tuple[str, ...] = ()) -> None:
    state, (status, reason) = ctx.state, routing.hindrance(unit, ctx.situation(), ctx.model)
    if unit.status in (UnitStatus.NEW, UnitStatus.ACTIVE):
        unit.waiting_since_s = ctx.wall_s
    if status == "infeasible":
        move(ctx, unit, UnitMove.PARK)
        state.infeasible[unit.id] = None
    else:
        move(ctx, unit, UnitMove.DEFER)
        state.backlog.add(unit, unit.waiting_since_s, ctx.policy.window_s, state.evidence.typical.value)
    ctx.count(status)
    advise(ctx, unit, status, [*reasons, reason], revoked_workers=revoked)
    store(ctx, unit)
    shed(ctx)


def shed(ctx: Context) -> None:
    state, bound = ctx.state, ctx.policy.max_deferred
    while state.backlog.size > bound:
        expire(ctx, state.units[state.backlog.least_wanted()], "shed", f"shed: more than {bound} units are deferred")


def drain(ctx: Context) -> None:
    """Routes deferred work for as long as any can be."""
    state, backlog = ctx.state, ctx.state.backlog
    lanes = list(backlog.lanes)
    while lanes and _has_room(ctx):
        lane = backlog.next_lane(lanes)
        unit = state.units[backlog.lanes[lane][0][1]]
        wanted = min(unit.spec.max_parallel, unit.spec.max_attempts - unit.attempts_used)
        routed = route(ctx, unit, wanted, [f"deferred for {duration(ctx.wall_s - unit.waiting_since_s)}"])
        if routed:
            backlog.served(lane)
            store(ctx, unit)
        if not routed or lane not in backlog.lanes:
            lanes.remove(lane)
        if not routed:
            lanes = _unblocked(ctx, lanes)


def _has_room(ctx: Context) -> bool:
    state = ctx.state
    if ctx.on["deferral"] and not (state.review.admits() and state.compute.admits()):
        return False
    return count(ctx.model.roster.free) > 0


def _unblocked(ctx: Context, lanes: list[Lane]) -> list[Lane]:
    """Drops, in one pass, each lane whose first unit cannot be placed. Routing others will not change that."""
    ceilings: dict[tuple[str, ...], float] = {}
    kept = []
    for lane in lanes:
        unit = ctx.state.units[ctx.state.backlog.lanes[lane][0][1]]
        needs = unit.spec.required_capabilities
        if needs not in ceilings:
            ceilings[needs] = ctx.model.roster.free_ceiling(needs)
        if unit.spec.risk <= ceilings[needs] and not routing.overdrawn(unit, ctx.situation()):
            kept.append(lane)
    return kept


def reconsider(ctx: Context, narrowed: bool) -> None:
    """After a change of who can do what: moves waiting units between the backlog and the infeasible ones.

    Unless the change may have `narrowed` what can be done, the backlog stays feasible.
    """
    state = ctx.state
    waiting = list(state.infeasible)
    if narrowed:
        waiting += [unit_id for lane in state.backlog.lanes.values() for _, unit_id in lane]
    for unit_id in waiting:
        unit = state.units.get(unit_id)
        if unit is not None and routing.is_feasible(unit, ctx.model) == (unit.status is UnitStatus.INFEASIBLE):
            advance(ctx, unit, "the workers have changed")


def expire(ctx: Context, unit: Unit, cause: str, reason: str, revoked: tuple[str, ...] = ()) -> None:
    move(ctx, unit, UnitMove.CANCEL if cause == "cancelled" else UnitMove.EXPIRE)
    revoked += revoke_attempts(ctx, unit)
    ctx.count("expired")
    accounts.unit_lost(ctx.state, cause)
    advise(ctx, unit, "expired", [reason], cause=cause, revoked_workers=revoked)
    store(ctx, unit)


def advise(
    ctx: Context,
    unit: Unit,
    status: RouteStatus,
    reasons: list[str],
    assignments: Any = (),
    cause: str | None = None,
    revoked_workers: tuple[str, ...] = (),
) -> None:
    fields = {"work_unit_id": unit.id, "status": status, "assignments": assignments, "reasons": reasons}
    if cause or revoked_workers:
        fields |= {"cause": cause, "revoked_workers": revoked_workers}
    ctx.publish(RouteDecision, echo_meta(fields, unit.meta))


def store(ctx: Context, unit: Unit) -> None:
    """Keeps an open unit in memory, with its timer, and moves a settled one to the history."""
    times = [attempt.expires_s for attempt in unit.running.values()] if unit.running else []
    if unit.status in WAITING_UNIT:
        times.append(unit.waiting_since_s + ctx.policy.max_wait_s)
    if times:
        if unit.due_s is not None:
            times.append(unit.due_s)
        ctx.timers.set("u" + unit.id, min(times))
    else:
        ctx.timers.clear("u" + unit.id)
    if unit.status in OPEN_UNIT or unit.open_candidates:
        ctx.state.units[unit.id] = unit
    else:
        ctx.state.units.pop(unit.id, None)
        ctx.shelve(unit)


def on_timer(ctx: Context, unit_id: str) -> None:
    unit, now_s = ctx.state.units[unit_id], ctx.state.now_s
    if unit.due_s is not None and unit.due_s <= now_s:
        expire(ctx, unit, "deadline", "the deadline has passed")
    elif unit.running:
        silent = revoke_attempts(ctx, unit, [name for name, one in unit.running.items() if one.expires_s <= now_s])
        ctx.count("worker_timeouts")
        accounts.not_made(ctx.state, unit, silent)
        advance(ctx, unit, f"{', '.join(silent)} did not answer in time", silent)
    else:
        expire(ctx, unit, "waited", f"not routed after {duration(now_s - unit.waiting_since_s)}")
