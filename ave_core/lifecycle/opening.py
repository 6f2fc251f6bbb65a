"""A work unit is opened, cancelled, and perhaps opened again."""

from ave_core import limits
from ave_core.errors import Refused
from ave_core.events.work import Cancel, WorkUnit
from ave_core.lifecycle import early, review, revisions, units
from ave_core.lifecycle.context import Context, is_earlier, time_of
from ave_core.lifecycle.states import UnitMove
from ave_core.records import Unit, UnitStatus


def on_work_unit(ctx: Context, event: WorkUnit) -> None:
    state, unit = ctx.state, units.unit_of(ctx, event)
    known = units.namesake(ctx, unit)
    if known is not None and (known.status is not UnitStatus.CANCELLED or is_earlier(time_of(event), known.switched_s)):
        return ctx.repeat(unit.id, event)
    if len(state.units) >= limits.OPEN_UNITS:
        raise Refused(f"the limit of {limits.OPEN_UNITS} open work units is reached")
    if known is not None:
        known.due_s = unit.due_s
        return _reopen(ctx, known, event)
    units.take_in(ctx, event)
    units.advance(ctx, unit)
    if state.held:
        ctx.released.extend(early.take(ctx, "work unit", unit.id))


def on_cancel(ctx: Context, event: Cancel) -> None:
    unit = ctx.find_unit(event.work_unit_id)
    if unit is None:
        return early.hold(ctx, event, "work unit", event.work_unit_id)
    if unit.status is UnitStatus.CANCELLED or is_earlier(time_of(event), unit.switched_s):
        return ctx.repeat(unit.id, event)
    if unit.status is UnitStatus.SOLVED and not unit.open_candidates:
        raise Refused(f"work unit {unit.id} is solved, so there is nothing to cancel")
    unit.switched_s = time_of(event)
    unit.cut_attempts, unit.cut_candidates = len(unit.running), tuple(unit.open_candidates)
    units.expire(ctx, unit, "cancelled", "cancelled")
    for candidate_id in unit.cut_candidates:
        review.withdraw(ctx, ctx.state.cases[candidate_id], "cancelled", "its work unit was cancelled")


def _reopen(ctx: Context, unit: Unit, event: WorkUnit) -> None:
    """Gives back the attempts that the cancellation cut short, and takes its candidates up again."""
    units.move(ctx, unit, UnitMove.REOPEN)
    if unit.accepted:
        units.move(ctx, unit, UnitMove.ACCEPT)
    unit.reopened, unit.switched_s = True, time_of(event)
    unit.attempts_used -= unit.cut_attempts
    unit.lapsed.clear()
    ctx.count("reopened")
    ctx.note(unit.id, f"work unit {unit.id} is reopened", event)
    cases = [case for name in unit.cut_candidates if (case := ctx.find_case(name)) is not None]
    unit.open_candidates += [case.id for case in cases]  # so that none is taken for the unit's last
    for case in cases:
        unit.open_candidates.remove(case.id)
        revisions.reopen(ctx, case, unit, "its work unit was reopened")
    units.advance(ctx, unit)
    ctx.released.extend(early.take(ctx, "reopening of work unit", unit.id))
