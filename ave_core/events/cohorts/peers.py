"""What a peer brings to a cohort: its candidates, their reviews, its lane and its local contract."""

from collections import Counter
from collections.abc import Iterable
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from ave_core.events.base import Count, Name
from ave_core.events.cohorts import limits
from ave_core.events.cohorts.fields import Document, Label, Labels, OneOrMany, Text, Texts, Written, folded

Level = Annotated[Literal["low", "medium", "high"], BeforeValidator(folded)]
Score = Annotated[int, Field(ge=1, le=5)]


def require_distinct(field: str, values: Iterable[str]) -> None:
    for value, count in Counter(values).items():
        if count > 1:
            raise ValueError(f"{field} {value!r} appears {count} times")


class Cell(Written):
    mechanism_family: Label = ""
    intervention_surface: Label = ""
    intent: Label = ""


class Sketch(Written):
    files_to_modify: Labels = ()
    changes: Texts = ()


class Prediction(Written):
    primary_metric: Text = ""
    secondary_or_safety_metric: Text = ""
    internal_signal: Text = ""


class Risks(Written):
    implementation: Level = "medium"
    metric_gaming: Level = "medium"
    silent_bug: Level = "medium"
    compute: Level = "medium"


class PlanCandidate(Written):
    candidate_id: Name
    name: Label = ""
    mechanism_family: Label = ""
    intervention_surface: Label = ""
    intent: Label = ""
    hypothesis: Text = ""
    expected_gain_path: Text = ""
    semantic_family: Label = ""
    parent_lineage: Label = ""
    novelty_axis: Label = ""
    ablation_hooks: Texts = ()
    diversity_signature: Cell | None = None
    implementation_sketch: Sketch = Field(default_factory=Sketch)
    diagnostic_prediction: Prediction = Field(default_factory=Prediction)
    risk: Risks = Field(default_factory=Risks)


class Scores(Written):
    mechanism_plausibility: Score = 1
    implementability: Score = 1
    diagnostic_clarity: Score = 1
    diversity_value: Score = 1
    shortcut_risk: Score = 1
    silent_bug_risk: Score = 1
    compute_risk: Score = 1

    @property
    def quality(self) -> int:
        merit = self.mechanism_plausibility + self.implementability + self.diagnostic_clarity + self.diversity_value
        return merit - self.shortcut_risk - self.silent_bug_risk - self.compute_risk


class Review(Written):
    candidate_id: Name
    fatal_flaws: Texts = ()
    repair_suggestion: Text = ""
    reasoned_summary: Text = ""
    scores: Scores = Field(default_factory=Scores)


class Lane(Written):
    mechanism_family_preferences: Labels = ()
    intervention_surface_preferences: Labels = ()
    intent_preference: Label = ""


class Known(Written):
    """Work that exists already: the frontier, the Gems and siblings."""

    cells: Annotated[tuple[Cell, ...], Field(max_length=limits.KNOWN)] = ()
    texts: Annotated[tuple[Text, ...], Field(max_length=limits.KNOWN), OneOrMany] = ()


class Planning(Written):
    """How much of its planning budget a peer has used."""

    attempts: Count = 0
    runtime_minutes: Annotated[float, Field(ge=0)] = 0.0
    errors: Texts = ()


def _once_each(items: tuple[PlanCandidate | Review, ...]) -> tuple[PlanCandidate | Review, ...]:
    require_distinct("candidate_id", (item.candidate_id for item in items))
    return items


_PER_CANDIDATE = Field(max_length=limits.CANDIDATES_PER_PEER)


class Peer(Written):
    peer_id: Name
    candidates: Annotated[tuple[PlanCandidate, ...], _PER_CANDIDATE, AfterValidator(_once_each)] = ()
    reviews: Annotated[tuple[Review, ...], _PER_CANDIDATE, AfterValidator(_once_each)] = ()
    contract: Document | None = Field(None, description="The contract that the peer wrote for its own choice.")
    lane: Lane | None = None
    known: Known | None = None
    diagnostic_requested: bool = Field(False, description="The agenda asks this peer for diagnostic work.")
    planning: Planning | None = None

    @property
    def authored_id(self) -> str | None:
        return None if self.contract is None else str(self.contract.get("selected_candidate_id"))

    @model_validator(mode="after")
    def _contract_is_for_an_own_candidate(self) -> Self:
        if self.contract is not None:
            if self.contract.get("selected_candidate_id") is None:
                raise ValueError("the contract's selected_candidate_id is required")
            if self.authored_id not in {candidate.candidate_id for candidate in self.candidates}:
                raise ValueError(f"the contract's selected_candidate_id {self.authored_id!r} is not in the peer's pool")
        return self
