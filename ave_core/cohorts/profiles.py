"""Reads a candidate's labels, keyword matches and kind from what its peer wrote."""

from collections.abc import Mapping
from dataclasses import dataclass

from ave_core.cohorts.labels import AXES, CELL_AXES, Vocabulary, snake, words
from ave_core.events.cohorts.config import DigLite, LabelGroup, QualityDiversity
from ave_core.events.cohorts.peers import Lane, PlanCandidate

_DEFAULT_FIELDS = ("name", *CELL_AXES, "hypothesis", "expected_gain_path", "changes")
_LINEAGE_WORDS = {"gem_lineage": "gem", "frontier_lineage": "frontier", "baseline_lineage": "baseline"}
_HALVES = {"low": 0, "medium": 1, "high": 2}
_UNSTATED = ("unknown", "unknown", "explore")


@dataclass(frozen=True, slots=True)
class Profile:
    candidate: PlanCandidate
    raw: tuple[str, ...]
    labels: tuple[str, ...]
    """Canonical, in the order of `AXES`."""
    reasons: tuple[str, ...]
    idea: tuple[str, ...]
    """The words that near-duplicates are judged by."""
    targets: tuple[int, ...]
    diagnostic: bool
    risk_halves: int

    @property
    def id(self) -> str:
        return self.candidate.candidate_id

    @property
    def cell(self) -> tuple[str, ...]:
        return self.labels[:3]


@dataclass(frozen=True, slots=True)
class _Matcher:
    name: str
    fields: tuple[str, ...]
    keywords: tuple[str, ...]

    def matches(self, texts: dict[str, str]) -> bool:
        text = " ".join([texts[field] for field in self.fields])
        return any(keyword in text for keyword in self.keywords)


def _matchers(groups: tuple[LabelGroup, ...]) -> list[_Matcher]:
    return [
        _Matcher(
            group.name, (*(group.fields or _DEFAULT_FIELDS), "cell"), tuple(filter(None, map(snake, group.keywords)))
        )
        for group in groups
    ]


class Profiler:
    """One task's rules for labels."""

    def __init__(self, qd: QualityDiversity, dig: DigLite) -> None:
        innovation = dig.innovation
        self._canonical = Vocabulary(qd.label_synonyms, innovation.diagnostic_intents).canonical
        self._targets = _matchers(qd.target_keyword_groups)
        groups = (qd.semantic_label_groups, qd.parent_lineage_label_groups, qd.novelty_axis_label_groups)
        self._groups = [_matchers(one) for one in groups]
        matchers = [*self._targets, *(matcher for one in self._groups for matcher in one)]
        self._fields = sorted({field for matcher in matchers for field in matcher.fields} - {"cell"})
        self._diagnostic_intents = {self._canonical("intent", one) for one in innovation.diagnostic_intents}
        self._diagnostic_families = {self._canonical(AXES[0], one) for one in innovation.diagnostic_mechanism_families}

    def cell(self, stated: Mapping[str, object]) -> tuple[str, ...]:
        return self._cell(tuple(str(stated.get(axis) or "") for axis in CELL_AXES))

    def lane(self, lane: Lane | None) -> tuple[frozenset[str], ...]:
        """The labels that a lane prefers on each axis of the cell; none where it has no preference."""
        lane = lane or Lane()
        stated = (lane.mechanism_family_preferences, lane.intervention_surface_preferences, (lane.intent_preference,))
        return tuple(
            frozenset(filter(None, (self._canonical(axis, text) for text in texts)))
            for axis, texts in zip(CELL_AXES, stated, strict=True)
        )

    def asks_for_diagnosis(self, lane: Lane | None) -> bool:
        return lane is not None and self._canonical("intent", lane.intent_preference) in self._diagnostic_intents

    def profile(self, candidate: PlanCandidate) -> Profile:
        signature, sketch, risk = candidate.diversity_signature, candidate.implementation_sketch, candidate.risk
        raw = tuple(getattr(signature, axis, "") or getattr(candidate, axis) for axis in AXES)
        cell = self._cell(raw[:3])
        idea = words(" ".join((candidate.hypothesis, candidate.expected_gain_path, *sketch.changes)))
        texts = {field: _text(candidate, field) for field in self._fields} | {"cell": " ".join(cell)}
        lineage = snake(raw[4]) or _lineage([*idea, *words(" ".join((candidate.name, *cell)))])
        defaults = (cell[0], lineage, cell[1])
        labels, reasons = list(cell), []
        for axis, text, label in zip(CELL_AXES, raw, cell, strict=False):
            if label != snake(text):
                reasons.append(f"{axis}: {'synonym or fallback' if snake(text) else 'default'}")
        for axis, text, groups, default in zip(AXES[3:], raw[3:], self._groups, defaults, strict=True):
            group = next((group.name for group in groups if group.matches(texts)), None) if groups else None
            label = self._canonical(axis, group or text)
            labels.append(label or default)
            if group or label != snake(text) or not label:
                reasons.append(f"{axis}: {f'label group {group}' if group else 'synonym' if label else 'default'}")
        return Profile(
            candidate,
            raw,
            tuple(labels),
            tuple(reasons),
            tuple(idea),
            tuple(index for index, target in enumerate(self._targets) if target.matches(texts)),
            cell[2] in self._diagnostic_intents or cell[0] in self._diagnostic_families,
            sum(_HALVES[level] for level in (risk.implementation, risk.metric_gaming, risk.silent_bug, risk.compute)),
        )

    def _cell(self, raw: tuple[str, ...]) -> tuple[str, ...]:
        stated = zip(CELL_AXES, raw, _UNSTATED, strict=True)
        return tuple(self._canonical(axis, text) or default for axis, text, default in stated)


def _text(candidate: PlanCandidate, field: str) -> str:
    if field in ("changes", "files_to_modify"):
        parts = getattr(candidate.implementation_sketch, field)
    elif field == "diagnostic_prediction":
        parts = candidate.diagnostic_prediction.model_dump().values()
    else:
        parts = (getattr(candidate, field),)
    return " ".join(["_".join(words(part)) for part in parts])


def _lineage(text: list[str]) -> str:
    return next((label for label, stem in _LINEAGE_WORDS.items() if stem in text or f"{stem}s" in text), "none")
