"""A settled candidate is looked at again after a late verdict, a person's decision or a reopening."""

from msgspec.structs import replace

from ave_core.decide.decisions import Step
from ave_core.decide.step import belief_in, next_step
from ave_core.lifecycle import checks, recommendations, review, units
from ave_core.lifecycle.context import Context
from ave_core.lifecycle.states import REVISING_NEWS, CandidateMove, News, UnitMove
from ave_core.records import OPEN_CANDIDATE, CandidateStatus, Case, Unit, UnitStatus, ruling_on


def reconsider(ctx: Context, case: Case, news: News, why: str) -> None:
    """Revises the recommendation if the news calls for it. Either way the evidence takes the news in."""
    unit = ctx.find_unit(case.spec.work_unit_id)
    step = _revised_step(ctx, case) if news in REVISING_NEWS[case.status] else None
    if step is not None and unit is not None and is_head(case, unit):
        return reopen(ctx, case, unit, why)
    if step is not None and case.status is CandidateStatus.ACCEPTED:
        if step.action != "reject":
            step = Step("reject", [f"{why}, and it is no longer the head"], basis="superseded", belief=step.belief)
        recommendations.overturn(ctx, case, step)
    elif step is not None and unit is not None and _waits_for_reopening(case, unit):
        unit.cut_candidates += (case.id,)
        units.store(ctx, unit)
    ctx.learn(case)
    ctx.shelve(case)


def is_head(case: Case, unit: Unit) -> bool:
    """Whether anybody still wants to merge it."""
    if unit.status is UnitStatus.CANCELLED or case.successor is not None:
        return False
    if case.status is CandidateStatus.ACCEPTED:
        return case.id in unit.accepted
    return case.status is not CandidateStatus.WITHDRAWN or case.basis == "timeout"


def _waits_for_reopening(case: Case, unit: Unit) -> bool:
    return unit.status is UnitStatus.CANCELLED and case.successor is None and case.id not in unit.cut_candidates


def reopen(ctx: Context, case: Case, unit: Unit, why: str) -> None:
    """Takes a settled candidate up again, with its verdicts. An acceptance does not stand while it is checked."""
    was = case.status
    recommendations.move(case, CandidateMove.REOPEN)
    if was is CandidateStatus.ACCEPTED:
        units.lose_accepted(ctx, unit, case.id)
    elif was is CandidateStatus.REJECTED and case.spec.worker_id in unit.failed_workers:
        unit.failed_workers.remove(case.spec.worker_id)
    units.move(ctx, unit, UnitMove.CANDIDATE)
    unit.open_candidates.append(case.id)
    ctx.state.cases[case.id] = case
    units.store(ctx, unit)
    case.escalation, case.successor, case.meta = "", None, case.meta or unit.meta
    if case.due_s is not None and case.due_s <= ctx.wall_s:
        case.due_s = None
    if was is not CandidateStatus.ACCEPTED:
        case.stage = 0
    checks.resume(ctx, case, ask_again=was is not CandidateStatus.ACCEPTED)
    revision = case.revision
    review.review(ctx, case, replacing=True)
    if was is CandidateStatus.ACCEPTED and case.status in OPEN_CANDIDATE and case.revision == revision:
        reasons = [f"{why}, so it is being checked again"]
        review.escalate(ctx, case, Step("escalate", reasons, belief=belief_in(case, ctx.model)))


def _revised_step(ctx: Context, case: Case) -> Step | None:
    """What would be decided now, if that differs from what stands. An outcome since then changes only the evidence."""
    accepted = case.status is CandidateStatus.ACCEPTED
    seen = replace(case, incident_good=None, audit_good=None, probe=False) if accepted else replace(case, stage=0)
    step = next_step(seen, ctx.situation(), ctx.model, replacing=True)
    if case.status is CandidateStatus.WITHDRAWN:
        return None if step.action == "escalate" and ruling_on(case) is None else step
    return None if step.action == ("accept" if accepted else "reject") else step
