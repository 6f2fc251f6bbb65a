"""Walks a range of one pool's journal with other policies looking on, and reports on each."""

import json
from collections.abc import Callable, Iterator, Mapping
from itertools import pairwise

import ave_core
from ave_core.errors import AveError
from ave_core.lifecycle.state import PoolState
from ave_core.policy import Policy
from ave_core.shadow import Alternative, Review, Routing, Shadow
from replay.walking import engine_at, walk_steps
from replay.whatif.facts import Facts
from replay.whatif.measures import Report
from replay.whatif.study import Study, verdict_on
from streams.journal import Damaged, JournalReader, nearest_fold

LIMITS = (
    "These are one-step estimates. Each decision is compared from the logged state, so they are blind to the queues,"
    " prices and learning that another policy would have changed."
)

_SLOW_SETTINGS = (
    *("window_s", "review_capacity", "compute_capacity", "human_capacity", "target_utilization", "audit_rate"),
    *("max_deferred", "max_wait_s", "early_hold_s", "quarantine_s", "outcome_horizon_s"),
)
_SLOW_MECHANISMS = ("prices", "deferral", "fading", "probes")
_RECOMMENDATION = b'{"type":"Recommendation"'


def what_if(
    reader: JournalReader,
    pool: str,
    alternatives: Mapping[str, Alternative],
    offsets: range | None = None,
    subject: str | None = None,
    advance: Callable[[int], object] | None = None,
) -> list[Report]:
    """One report for each named alternative. `subject` is a work unit or candidate to follow step by step.

    The decisions come from `offsets`, by default all, and their outcomes from the whole journal after them.
    """
    offsets = range(reader.end(pool)) if offsets is None else offsets
    if not offsets:
        raise AveError(f"pool {pool!r} has no input in that range")
    asked, offsets = offsets, comparable(reader, pool, offsets)
    if not offsets:
        raise AveError(
            f"pool {pool!r}: engine {engine_at(reader, pool, asked[-1])} decided that range, and only its own release"
            " can say what another policy would have changed there"
        )
    facts = Facts()
    studies = [Study(facts) for _ in alternatives]
    stories: list[list[Routing | Review]] = [[] for _ in alternatives]

    def hear(number: int, decision: Routing | Review) -> None:
        studies[number].add(decision)
        if subject is not None and subject in (decision.work_unit_id, getattr(decision, "candidate_id", None)):
            stories[number].append(decision)

    shadow = Shadow(list(alternatives.values()), hear, offsets.start)
    state = None
    for state in _walk(reader, pool, offsets, shadow):  # noqa: B007
        if advance is not None:
            advance(1)
    assert state is not None
    _follow_up(reader, pool, offsets.start, facts)
    return [
        {"pool": pool, "policy": name, "from_offset": offsets[0], "to_offset": offsets[-1], "limits": LIMITS}
        | {"left_out_inputs": len(asked) - len(offsets)}
        | _settings(alternative, state)
        | study.report()
        | {"story": None if subject is None else _story(story, study)}
        for (name, alternative), study, story in zip(alternatives.items(), studies, stories, strict=True)
    ]


def comparable(reader: JournalReader, pool: str, offsets: range) -> range:
    """The last part of the range that this engine version decided. It does not know another's probabilities."""
    markers = [each.offset for each in reader.manifests(pool) if each.marker and each.offset in offsets[1:]]
    for start, stop in reversed(list(pairwise([offsets.start, *markers, offsets.stop]))):
        if start < stop and engine_at(reader, pool, start) == ave_core.ENGINE_VERSION:
            return range(start, stop)
    return range(0)


def _walk(reader: JournalReader, pool: str, offsets: range, shadow: Shadow) -> Iterator[PoolState]:
    """Yields after each input of the range. Each is checked against the record, so the states are the logged ones."""
    first = nearest_fold(reader, pool, offsets.start)
    if (watched := first.pool) is not None:
        shadow.attach(watched)
    for fold, step in walk_steps(reader, pool, offsets.start, first):
        assert fold.pool is not None
        if fold.pool is not watched:
            shadow.attach(watched := fold.pool)
        if step.offset >= offsets.start:
            yield watched.context.state
        if step.offset + 1 >= offsets.stop:
            return
    raise Damaged(f"pool {pool!r}: the decision records end before the journal does")


def _follow_up(reader: JournalReader, pool: str, offset: int, facts: Facts) -> None:
    link = None
    for record in reader.records(pool, offset):
        if not record.intact or link not in (None, record.previous):
            raise Damaged(f"pool {pool!r}, offset {record.offset}: the decision record is damaged; run ave-replay")
        link = record.link
        for write in record.writes:
            facts.written(write.key, write.value)
        for text in record.outputs:
            if text.startswith(_RECOMMENDATION) and (advice := json.loads(text))["work_unit_id"] in facts.wanted:
                facts.audit_chances[advice["candidate_id"]] = advice["audit_propensity"]


def _settings(alternative: Alternative, state: PoolState) -> Report:
    """How it differs from the policy in force at the end of the range."""
    logged, other = state.policy, alternative.over(state.policy)
    pairs = {name: (getattr(logged, name), getattr(other, name)) for name in Policy.__struct_fields__}
    del pairs["mechanisms"]
    pairs |= {name: (was, other.mechanisms[name]) for name, was in logged.mechanisms.items()}
    changed = {name: {"logged": was, "other": now} for name, (was, now) in pairs.items() if was != now}
    return {
        "settings": changed,
        "without": sorted(alternative.without),
        "strangers": sorted(alternative.without - state.workers.keys() - state.verifiers.keys()),
        "unseen": [name for name in changed if name in _SLOW_SETTINGS + _SLOW_MECHANISMS],
    }


def _story(decisions: list[Routing | Review], study: Study) -> Report:
    steps, candidates = [], {}
    for decision in decisions:
        draw = decision.draw
        step: Report = {"offset": decision.offset}
        step["draw"] = draw and {"chosen": draw.chosen, "logged": draw.logged, "other": draw.other}
        if isinstance(decision, Routing):
            steps.append(step | {"kind": "route", "attempt": decision.attempt})
            continue
        name, ruling = decision.candidate_id, study.rulings[decision.candidate_id]
        if fate := study.facts.fates.get(name):
            candidates[name] = verdict_on(fate, ruling)
        if ruling is None or decision.offset <= ruling.offset:
            for side, taken, floor in zip(("logged", "other"), decision.steps, decision.floors, strict=True):
                asks = [verifier.id for verifier, _ in taken.picks]
                step[side] = {"action": taken.action, "verifier_ids": asks, "floor": floor}
            steps.append(step | {"kind": "review", "candidate_id": name})
    return {"steps": steps, "candidates": list(candidates.values())}
