"""Cohorts, agendas and findings as steps of a pool's fold. Each step refuses before it changes anything."""

import hashlib
from collections.abc import Callable, Mapping
from typing import Any

import msgspec
from pydantic_core import to_json

from ave_core.cohorts.diagnostics import Generation, Reported, Values, flat_values, summarise
from ave_core.cohorts.labels import AXES, Vocabulary, snake
from ave_core.cohorts.prompts import planner_prompts, soft_policy
from ave_core.errors import Refused
from ave_core.events.base import Output
from ave_core.events.cohorts import limits
from ave_core.events.cohorts.config import Dimension
from ave_core.events.cohorts.events import Agenda, Cohort, CohortAllocation, CohortGuidance, DiversityReport, Finding
from ave_core.limits import EVENT_BYTES

Emit = Callable[..., object]
_WARNINGS_SHOWN = 100


class CohortState(msgspec.Struct):
    seen: dict[str, tuple[int, str]] = {}
    """The latest cohorts and agendas by id: the order of arrival and a digest of the content."""
    axes: list[str] = []
    synonyms: dict[str, str] = {}
    own_intents: list[str] = []
    generations: dict[int, Generation] = {}


def apply(state: CohortState, event: Cohort | Agenda | Finding, emit: Emit) -> None:
    """Applies one event. A repeat does nothing, and an id reused for other content is refused."""
    digest = _digest(event)
    if isinstance(event, Finding):
        _finding(state, event, digest, emit)
        return
    key = f"cohort_id {event.cohort_id!r}" if isinstance(event, Cohort) else f"agenda_id {event.agenda_id!r}"
    if key in state.seen:
        _require_repeat(key, state.seen[key][1], digest)
        return
    if isinstance(event, Cohort):
        _cohort(state, event, emit)
    else:
        _agenda(state, event, emit)
    state.seen[key] = (max(state.seen.values(), default=(0, ""))[0] + 1, digest)
    if len(state.seen) > limits.REMEMBERED_IDS:
        del state.seen[min(state.seen, key=state.seen.__getitem__)]


def report(state: CohortState) -> dict[str, Any]:
    """The diagnostics of every generation that is kept, oldest first."""
    return {"generations": [_summary(state, number) for number in sorted(state.generations)]}


def _digest(event: Cohort | Agenda | Finding) -> str:
    """Of the content alone, whatever the order of peers and keys."""
    peers = sorted(event.peers, key=lambda peer: peer.peer_id) if isinstance(event, Cohort) else []
    digest = hashlib.sha256()
    for part in (event, *peers):
        content = part.model_dump(exclude={"pool", "at", "meta", "peers"}, exclude_defaults=True)
        digest.update(msgspec.json.encode(content, order="sorted"))
    return digest.hexdigest()[:24]


def _require_repeat(key: str, before: str, digest: str) -> None:
    if before != digest:
        raise Refused(f"{key} was already used for other content")


def _cohort(state: CohortState, event: Cohort, emit: Emit) -> None:
    from ave_core.cohorts.allocation import allocate

    allocation = allocate(event)
    config = event.config
    outputs: dict[type[Output], dict[str, Any]] = {CohortAllocation: msgspec.structs.asdict(allocation)}
    if policy := soft_policy(config, event.generation):
        names = {"cohort_id": event.cohort_id, "generation": event.generation}
        outputs[CohortGuidance] = {**names, "policy": policy, "prompts": planner_prompts(policy)}
    for model, fields in outputs.items():
        # An output that no broker would carry must never become a fact.
        if len(to_json(fields)) > EVENT_BYTES:
            raise Refused(f"its {model.__name__} would be larger than the limit of {EVENT_BYTES} bytes")
    state.axes = _axes(config.evaluation.diversity_dimensions)
    state.synonyms = dict(config.qd.label_synonyms)
    state.own_intents = list(config.dig_lite.innovation.diagnostic_intents) if config.dig_lite else []
    if not _is_forgotten(state, event.generation):
        generation = _open(state, event.generation)
        generation.announced, generation.axes = True, list(state.axes)
        plans = {one.peer_id: _plan(one.contract, state.axes)[0] for one in allocation.assignments if one.contract}
        generation.plans = plans or generation.plans
    for model, fields in outputs.items():
        emit(model, meta=event.meta, **fields)


def _agenda(state: CohortState, event: Agenda, emit: Emit) -> None:
    generation = _open(state, event.generation)
    generation.announced, generation.plans = True, {}
    generation.axes = _axes(event.diversity_dimensions) or generation.axes
    warnings = []
    for contract in event.peer_contracts:
        peer_id = str(contract["peer_id"])
        generation.plans[peer_id], problems = _plan(contract, generation.axes)
        warnings += [f"{peer_id}: {problem}" for problem in problems]
    _publish(state, event, warnings, emit)


def _finding(state: CohortState, event: Finding, digest: str, emit: Emit) -> None:
    for kept in state.generations.values():
        if event.finding_id in kept.findings:
            _require_repeat(f"finding_id {event.finding_id!r}", kept.findings[event.finding_id].digest, digest)
            return
    generation = _open(state, event.generation)
    if len(generation.findings) >= limits.FINDINGS_PER_GENERATION:
        raise Refused(f"generation {event.generation} has the limit of {limits.FINDINGS_PER_GENERATION} findings")
    values, warnings = flat_values(event.design_dimensions, "design_dimensions", generation.axes or AXES)
    generation.findings[event.finding_id] = Reported(event.peer_id, values, digest)
    _publish(state, event, warnings, emit)


def _plan(contract: Mapping[str, Any], axes: list[str]) -> tuple[Values, list[str]]:
    """A contract's `planned_dimensions`, laid over the labels that it states for the axes in use."""
    stated = contract.get("planned_dimensions")
    labels: dict[str, Any] = {}
    sources = ((contract.get("diversity_cell"), ""), (contract, ""), (contract.get("canonical_labels"), "canonical_"))
    for source, prefix in sources:
        if isinstance(source, Mapping):
            labels |= {axis: source[prefix + axis] for axis in axes or AXES if axis in AXES and prefix + axis in source}
    if isinstance(stated, Mapping):
        stated = labels | {snake(key): value for key, value in sorted(stated.items())}
    return flat_values(labels if stated is None and labels else stated, "planned_dimensions", axes or AXES)


def _axes(dimensions: tuple[Dimension, ...]) -> list[str]:
    return list(dict.fromkeys(snake(dimension.name)[: limits.LABEL_CHARS] for dimension in dimensions))


def _is_forgotten(state: CohortState, number: int) -> bool:
    return len(state.generations) >= limits.GENERATIONS and number < min(state.generations)


def _open(state: CohortState, number: int) -> Generation:
    kept = state.generations
    if _is_forgotten(state, number):
        raise Refused(f"generation {number} is older than the {limits.GENERATIONS} generations that are kept")
    if number not in kept:
        if len(kept) >= limits.GENERATIONS:
            # Generations that only findings named go first, so a peer's wrong numbers cannot push out the real ones.
            del kept[min(kept, key=lambda other: (kept[other].announced, other))]
        kept[number] = Generation(number, axes=list(state.axes))
    return kept[number]


def _summary(state: CohortState, number: int) -> dict[str, Any]:
    earlier = (other for other, kept in state.generations.items() if other < number and kept.findings)
    previous = state.generations.get(max(earlier, default=-1))
    return summarise(state.generations[number], previous, Vocabulary(state.synonyms, state.own_intents))


def _publish(state: CohortState, event: Agenda | Finding, warnings: list[str], emit: Emit) -> None:
    if len(warnings) > _WARNINGS_SHOWN:
        warnings = [*warnings[:_WARNINGS_SHOWN], f"and {len(warnings) - _WARNINGS_SHOWN} more"]
    diagnostics = _summary(state, event.generation)
    emit(DiversityReport, meta=event.meta, generation=event.generation, diagnostics=diagnostics, warnings=warnings)
