"""The proposal's three hooks, for a host that keeps its own dispatch loop. `evidence` is an `Engine`.

`route` and `select_verifiers` only advise: they hold no slot and change nothing. `update` learns.
"""

from collections.abc import Iterable
from typing import Any, TypeVar, cast

from ave_core.decide import routing
from ave_core.decide.danger import assess
from ave_core.decide.step import next_step
from ave_core.engine import Engine
from ave_core.errors import AveError
from ave_core.events.base import Input
from ave_core.events.outputs import DeadLetter, EvidenceStateDelta, RouteDecision, VerificationPlan
from ave_core.events.parsing import Refusal, parse_event
from ave_core.events.work import Candidate, Outcome, WorkUnit
from ave_core.lifecycle import checks, digests, lineage, truth, units
from ave_core.lifecycle.attempts import unadvised_attempt
from ave_core.lifecycle.context import Context
from ave_core.records import CandidateSpec, CandidateStatus, Case

Event = TypeVar("Event", bound=Input)


def route(work_unit: WorkUnit | dict[str, Any], eligible: Iterable[str] | None, evidence: Engine) -> RouteDecision:
    """Who should attempt the unit, among the `eligible` worker ids (None for all)."""
    event = _parsed(work_unit, WorkUnit)
    ctx = _context(evidence, event)
    unit = units.unit_of(ctx, event)
    unit = units.namesake(ctx, unit) or unit
    if isinstance(eligible, str):
        raise AveError("eligible: should be a list of worker ids, or None for all")
    model, situation = ctx.model, ctx.situation()
    pick = routing.route(unit, situation, model, None if eligible is None else set(eligible))
    ctx.outputs = []
    if pick is not None:
        assignment = {"worker_id": pick.worker.id, "propensity": pick.propensity, "attempt": unit.attempts_used + 1}
        units.advise(ctx, unit, "routed", [pick.reason], [assignment])
    else:
        status, reason = routing.hindrance(unit, situation, model)
        units.advise(ctx, unit, status, [reason])
    return cast(RouteDecision, ctx.outputs[0])


def select_verifiers(
    candidate: Candidate | dict[str, Any], requirements: WorkUnit | dict[str, Any], evidence: Engine
) -> VerificationPlan:
    """The first stage of checks for a candidate. `requirements` is its work unit."""
    event, work_unit = _parsed(candidate, Candidate), _parsed(requirements, WorkUnit)
    for field in ("pool", "work_unit_id"):
        if (own := getattr(event, field)) != (other := getattr(work_unit, field)):
            raise AveError(f"{field}: the candidate has {own!r} and the requirements have {other!r}")
    ctx = _context(evidence, event)
    unit = units.unit_of(ctx, work_unit)
    unit = units.namesake(ctx, unit) or unit
    earlier = None if event.supersedes is None else ctx.find_case(event.supersedes)
    lineage.namesake(ctx, event)
    twins = digests.find_twins(ctx, unit.id, event.digest, earlier)
    demands = lineage.demands_on(event, unit, twins if earlier is None else [earlier, *twins])
    model = ctx.model
    case = lineage.case_of(ctx, event, unit, unadvised_attempt(ctx, unit, event.worker_id), demands)
    assess(case, unit.spec, model).apply_to(case)
    step = next_step(case, ctx.situation(), model)
    case.stage, case.p_defect, ctx.outputs = 1, case.prior, []
    checks.announce(ctx, case, step.picks, step.reasons or ["waiting for a verifier"])
    return cast(VerificationPlan, ctx.outputs[0])


def update(
    outcome: Outcome | dict[str, Any],
    evidence: Engine,
    work_unit: WorkUnit | dict[str, Any] | None = None,
    worker_id: str | None = None,
) -> EvidenceStateDelta:
    """Learns from the truth about a candidate, and says what changed.

    A host that sends the engine no candidates names the `work_unit` and the `worker_id` with the first outcome.
    The clock is left alone, since the advice that a timer gives would be lost here.
    """
    event = _parsed(outcome, Outcome)
    if work_unit is not None or worker_id is not None:
        if work_unit is None or worker_id is None:
            raise AveError("give `work_unit` and `worker_id` together")
        ctx, unit = _context(evidence, event), _parsed(work_unit, WorkUnit)
        case = ctx.find_case(event.candidate_id)
        if case is None:
            return _first_outcome(ctx, event, unit, worker_id)
        if (case.spec.worker_id, case.spec.work_unit_id) != (worker_id, unit.work_unit_id):
            raise AveError(
                f"candidate_id: {case.id} already names {case.spec.worker_id}'s candidate "
                f"for work unit {case.spec.work_unit_id}"
            )
    outputs = evidence.handle(event.model_copy(update={"at": None}))
    if isinstance(outputs[0], DeadLetter):
        raise AveError(outputs[0].reason)
    return next(o for o in outputs if isinstance(o, EvidenceStateDelta) and o.kind in ("outcome", "note"))


def _first_outcome(ctx: Context, event: Outcome, unit: WorkUnit, worker_id: str) -> EvidenceStateDelta:
    """Files the candidate as settled with no recommendation, so that repeats and retractions work as for any other."""
    state = ctx.state
    if unit.pool != event.pool:
        raise AveError(f"pool: the work unit is in {unit.pool!r} and the outcome in {event.pool!r}")
    if worker_id not in state.workers:
        raise AveError(f"worker_id: {worker_id} is not registered")
    units.take_in(ctx, unit)
    case = Case(
        id=event.candidate_id,
        spec=CandidateSpec(unit.work_unit_id, worker_id, None, 0.0, None, None, (), None),
        meta=None,
        attempt=unadvised_attempt(ctx, None, worker_id),
        authors=(worker_id,),
        task_class=unit.task_class,
        risk=unit.risk,
        review_cost=unit.review_cost,
        required_validators=unit.required_validators,
        arrived_s=state.now_s,
        due_s=None,
        features=unit.features,
        status=CandidateStatus.WITHDRAWN,
    )
    if "probes" in state.counts:
        case.probe = ctx.marked("probe", case.id) is not None
    ctx.outputs = []
    truth.record_outcome(ctx, case, event)
    state.offset += 1
    return cast(EvidenceStateDelta, ctx.outputs[0])


def _parsed(data: object, model: type[Event]) -> Event:
    event = parse_event(data, model if isinstance(data, dict) else None)
    if not isinstance(event, model):
        raise AveError(event.reason if isinstance(event, Refusal) else f"expected a {model.__name__}")
    return event


def _context(evidence: Engine, event: Input) -> Context:
    """That of the event's pool. Asking about an unknown pool creates none."""
    name = event.pool
    return (evidence.pools.get(name) or Engine().pool(name)).context
