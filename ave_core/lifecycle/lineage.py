"""What a candidate takes from its unit and from those that it supersedes. Risk, validators and authors only rise."""

from operator import itemgetter

from msgspec.structs import replace

from ave_core import limits
from ave_core.decide.danger import assess
from ave_core.errors import Refused
from ave_core.events.work import Candidate
from ave_core.lifecycle.context import Context, pack_meta, time_of
from ave_core.records import Attempt, CandidateSpec, Case, Legacy, Unit

_spec_fields = itemgetter(*CandidateSpec.__struct_fields__)


def spec_of(event: Candidate) -> CandidateSpec:
    return CandidateSpec(*_spec_fields(event.__dict__))


def namesake(ctx: Context, event: Candidate) -> Case | None:
    """The candidate that the pool already knows by this id, which must be the same but for what it supersedes."""
    known = ctx.find_case(event.candidate_id)
    if known is not None and replace(known.spec, supersedes=event.supersedes) != spec_of(event):
        raise Refused(f"candidate_id: {known.id} already names other content; send a new id with `supersedes`")
    return known


def joined(one: Case | Legacy, other: Case | Legacy) -> Legacy:
    """Refuses what would grow past a limit, since every plan lists it."""
    validators = tuple(dict.fromkeys(one.required_validators + other.required_validators))
    authors = tuple(dict.fromkeys(one.authors + other.authors))
    for names, limit, what in (
        (validators, limits.REQUIRED_VALIDATORS, "required validators"),
        (authors, limits.AUTHORS, "authors"),
    ):
        if len(names) > limit:
            raise Refused(f"supersedes: with those of earlier candidates, it passes the limit of {limit} {what}")
    return Legacy(max(one.risk, other.risk), validators, authors)


def demands_on(event: Candidate, unit: Unit, forebears: list[Case]) -> Legacy:
    """The risk, validators and authors of a new candidate. Its forebears are its predecessor and its twins."""
    demands = Legacy(max(unit.spec.risk, event.risk or 0.0), unit.spec.required_validators, (event.worker_id,))
    if event.required_validators or len(demands.required_validators) > 1:
        demands = joined(demands, Legacy(0.0, event.required_validators, ()))
    for forebear in forebears:
        demands = joined(forebear, demands)
    return demands if unit.legacy is None or event.supersedes is None else joined(demands, unit.legacy)


def case_of(ctx: Context, event: Candidate, unit: Unit, attempt: Attempt, demands: Legacy) -> Case:
    features = unit.spec.features
    return Case(
        id=event.candidate_id,
        spec=spec_of(event),
        meta=unit.meta if event.meta is None else pack_meta(event),
        attempt=attempt,
        authors=demands.authors,
        task_class=unit.spec.task_class,
        risk=demands.risk,
        review_cost=unit.spec.review_cost if event.review_cost is None else event.review_cost,
        required_validators=demands.required_validators,
        arrived_s=ctx.state.now_s,
        due_s=unit.due_s,
        features=(features or {}) | event.features if event.features else features,
        sent_s=time_of(event),
    )


def assess_case(ctx: Context, case: Case, unit: Unit) -> None:
    assessment = assess(case, unit.spec, ctx.model)
    assessment.apply_to(case)
    case.p_defect = case.prior
    if ctx.observer is not None:
        ctx.observer.assessed(case, unit, assessment, ctx.model)


def raise_to(ctx: Context, case: Case, unit: Unit, demands: Legacy) -> bool:
    """Gives a candidate demands that include its own, and never a lower floor. True if any rose."""
    if demands == Legacy(case.risk, case.required_validators, case.authors):
        return False
    case.risk, case.required_validators, case.authors = demands.risk, demands.required_validators, demands.authors
    floor, floor_reason, danger, needs_human = case.floor, case.floor_reason, case.danger, case.needs_human
    assess_case(ctx, case, unit)
    if case.floor < floor:
        case.floor, case.floor_reason = floor, floor_reason
    case.danger, case.needs_human = max(case.danger, danger), case.needs_human or needs_human
    return True
