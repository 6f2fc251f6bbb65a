"""Puts a story together: the record says what was decided, and the engine, run again, shows the working."""

from typing import Any

import msgspec

import ave_core
from ave_core.errors import AveError
from ave_core.events.parsing import raw_bytes
from replay.explain.search import Mention, Search
from replay.explain.standing import standing
from replay.subjects import Subjects
from replay.walking import choose_pools, walk_steps
from streams.journal import Fold, JournalReader, nearest_fold
from streams.journal.subjects import fields_of

_DECISIONS = ("RouteDecision", "VerificationPlan", "Recommendation")


def explain(reader: JournalReader, name: str, pool: str | None = None) -> dict[str, Any]:
    """The story of the work unit or candidate with this id, as JSON-ready data. Raises `AveError` if there is none.

    A unit's story has all its candidates, and a candidate's has its unit's routing. Each of the `steps` is one input
    with the outputs that it caused and their `working`. A step that is the first under a policy carries that `policy`.
    `standing` says where each candidate and the unit stand after the last step.
    """
    found = {each: story for each in choose_pools(reader, pool) if (story := _find(Search(reader, each), name))}
    if not found:
        raise AveError(f"{'the journal' if pool is None else f'pool {pool!r}'} has no work unit or candidate {name!r}")
    if len(found) > 1:
        raise AveError(f"{name!r} is in several pools; choose one of {', '.join(map(repr, found))}")
    [(pool, (subjects, mentions))] = found.items()
    steps = [_from_record(mention, subjects) for mention in mentions]
    steps = [step for step in steps if step["input"] or step["outputs"]]
    notes = _add_working(reader, pool, subjects, steps)
    if altered := [mention.offset for mention in mentions if not mention.record.intact]:
        notes.insert(0, f"The record of offset {altered[0]} does not match its hash. It was altered or damaged.")
    policy = None
    for step in steps:
        if step["policy"] is not None:
            policy, step["policy"] = step["policy"], None if step["policy"] == policy else step["policy"]
    return {
        "id": name,
        "kind": "work_unit" if name in subjects.units else "candidate",
        "pool": pool,
        "work_unit_ids": sorted(subjects.units),
        "candidate_ids": sorted(subjects.candidates),
        "notes": notes,
        "standing": standing(steps),
        "steps": steps,
    }


def _find(search: Search, name: str) -> tuple[Subjects, list[Mention]] | None:
    subjects = Subjects()
    for mention in search.mentions([name]):
        refused = any(output.get("type") == "DeadLetter" for output in mention.outputs)
        for event in (mention.input, *mention.outputs):
            unit, candidate = event.get("work_unit_id"), event.get("candidate_id")
            if name not in (unit, candidate):
                continue
            # A refused input names whatever it likes, and joins nothing together.
            joins = not (refused and event is mention.input)
            for names, each in ((subjects.units, unit), (subjects.candidates, candidate)):
                if isinstance(each, str) and (joins or each == name):
                    names.add(each)
    return (subjects, search.mentions(subjects.names)) if subjects.names else None


def _from_record(mention: Mention, subjects: Subjects) -> dict[str, Any]:
    own = subjects.cover(mention.input)
    cause = mention.input.get("type")
    return {
        "offset": mention.offset,
        "time_s": mention.now_s,
        "received_s": mention.record.received_s,
        "engine": mention.record.engine,
        "source": mention.source,
        "cause": cause if isinstance(cause, str) else None,
        "input": mention.input if own else None,
        "outputs": [each for each in mention.outputs if subjects.cover(each) or (own and "raw" in each)],
        "working": [],
        "policy": None,
    }


def _add_working(reader: JournalReader, pool: str, subjects: Subjects, steps: list[dict[str, Any]]) -> list[str]:
    """Fills in the steps that decided something, and returns what the reader should know of those it could not."""
    starts = [0, *(manifest.offset for manifest in reader.manifests(pool))]
    groups: dict[int, dict[int, dict[str, Any]]] = {}
    for step in steps:
        if step["cause"] == "VerificationResult" or any(each.get("type") in _DECISIONS for each in step["outputs"]):
            start = max(start for start in starts if start <= step["offset"])
            groups.setdefault(start, {})[step["offset"]] = step
    notes = []
    for start, group in groups.items():
        engine = group[min(group)]["engine"]
        try:
            if engine == ave_core.ENGINE_VERSION:
                _recompute(reader, pool, subjects, group)
            else:
                notes.append(f"Engine {engine} made some of these decisions; they are told from the record alone.")
                _recall_policy(reader, pool, start, group)
        except AveError as error:
            notes.append(f"Some working is left out: {error}.")
    return list(dict.fromkeys(notes))


def _recompute(reader: JournalReader, pool: str, subjects: Subjects, group: dict[int, dict[str, Any]]) -> None:
    last = max(group)
    for fold, applied in walk_steps(reader, pool, min(group), traced=group):
        if (step := group.get(applied.offset)) is not None and fold.pool is not None:
            step["working"] = [entry for entry in fold.pool.trace or () if subjects.cover(entry)]
            step["policy"], step["time_s"] = _policy(fold), fold.pool.now_s
            if step["input"] is None:
                # The input may be a foreign document that stood for one of our events.
                events = (fields_of(raw_bytes(item)) for item in applied.items)
                step["input"] = next(filter(subjects.cover, events), None)
        if applied.offset == last:
            return


def _recall_policy(reader: JournalReader, pool: str, start: int, group: dict[int, dict[str, Any]]) -> None:
    """The checkpoint's policy, with the changes that were recorded after it."""
    fold = nearest_fold(reader, pool, start)
    policy, last = _policy(fold), max(group)
    for record in reader.records(pool, fold.offset):
        for offset, text in zip(record.output_offsets, record.outputs, strict=True):
            if b'"kind":"policy"' in text and (delta := fields_of(text)).get("kind") == "policy":
                policy = policy | delta.get("after", {})
            if offset in group:
                group[offset]["policy"] = policy
        if record.end > last:
            return


def _policy(fold: Fold) -> dict[str, Any]:
    return {} if fold.pool is None else dict(msgspec.to_builtins(fold.pool.context.policy))
