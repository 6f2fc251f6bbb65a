"""The `quality_diversity`, `dig_lite` and `evaluation` blocks of a task, and the switches that follow from them."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, ConfigDict, Field, model_validator

from ave_core.events.base import Count, Name, Share
from ave_core.events.cohorts import limits
from ave_core.events.cohorts.fields import Label, Labels, OneOrMany, Text, Texts, Written, folded

Weight = Annotated[float, Field(ge=0, le=limits.WEIGHT)]
TextField = Literal[
    "name",
    "mechanism_family",
    "intervention_surface",
    "intent",
    "hypothesis",
    "expected_gain_path",
    "changes",
    "files_to_modify",
    "diagnostic_prediction",
    "semantic_family",
    "parent_lineage",
    "novelty_axis",
]


class LabelGroup(Written):
    """Candidates in whose `fields` or cell one of the `keywords` occurs."""

    name: Name
    fields: Annotated[tuple[TextField, ...], Field(max_length=limits.GROUPS), OneOrMany] = ()
    keywords: Labels


class TargetGroup(LabelGroup):
    min_peers: Count = 0


LabelGroups = Annotated[tuple[LabelGroup, ...], Field(max_length=limits.GROUPS)]


class QualityDiversity(Written):
    enabled: bool = True
    initial_generation_enabled: bool = True
    later_generations_enabled: bool = True
    max_same_diversity_cell_peers: Count = 1
    max_same_mechanism_family_peers: Count = 0
    max_same_mechanism_family_fraction: Share = 0.34
    max_same_intervention_surface_peers: Count = 0
    max_same_intervention_surface_fraction: Share = 0.5
    max_same_intent_peers: Count = 0
    max_same_intent_fraction: Share = 0.6
    max_same_semantic_family_peers: Count = 0
    max_same_semantic_family_fraction: Share = 0.34
    max_same_parent_lineage_peers: Count = 0
    max_same_parent_lineage_fraction: Share = 0.5
    min_distinct_mechanism_families: Count = 0
    min_distinct_intervention_surfaces: Count = 0
    quality_weight: Weight = 1.0
    novelty_weight: Weight = 1.5
    lane_fit_bonus: Weight = 1.0
    local_selection_bonus: Weight = 0.25
    risk_penalty_weight: Weight = 0.5
    target_keyword_bonus: Weight = 2.0
    target_keyword_groups: Annotated[tuple[TargetGroup, ...], Field(max_length=limits.GROUPS)] = ()
    semantic_label_groups: LabelGroups = ()
    parent_lineage_label_groups: LabelGroups = ()
    novelty_axis_label_groups: LabelGroups = ()
    label_synonyms: Annotated[dict[Name, Name], Field(max_length=limits.KNOWN)] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _within_limits(self) -> Self:
        labelling = (*self.semantic_label_groups, *self.parent_lineage_label_groups, *self.novelty_axis_label_groups)
        if sum(len(group.keywords) for group in (*self.target_keyword_groups, *labelling)) > limits.KEYWORDS:
            raise ValueError(f"its groups hold more than the limit of {limits.KEYWORDS} keywords")
        return self


class Shared(Written):
    """A block that AVE shares with the planner, whose own keys are ignored."""

    model_config = ConfigDict(extra="ignore")


class Diversity(Shared):
    reject_near_duplicate: bool = True
    allow_adjacent_lane_fallback: bool = True
    duplicate_threshold: Share = 0.82


class Innovation(Shared):
    enabled: bool = True
    enforce_forward_slots: bool = True
    max_diagnostic_fraction: Share = 0.2
    max_diagnostic_peers: Count = 2
    diagnostic_score_penalty: Weight = 4.0
    diagnostic_intents: Labels = ("falsify", "diagnose", "ablate", "audit")
    diagnostic_mechanism_families: Labels = ("diagnostic_falsifier", "diagnostic", "falsifier", "ablation")


class ContractRules(Shared):
    min_ablation_hooks: Count = 1
    min_rejected_alternatives: Count = 3
    require_ablation_hooks: bool = True
    require_forbidden_changes: bool = True
    require_expected_metric_signature: bool = True
    require_fail_fast_checks: bool = True


class DigLite(Shared):
    """Read-only planning (DIG), which gives each peer its candidates, reviews and local contract."""

    enabled: bool = True
    generation_scope: Annotated[Literal["initial_only", "all"], BeforeValidator(folded)] = "initial_only"
    candidate_count: Count = 8
    min_mechanism_families: Count = 4
    min_intervention_surfaces: Count = 3
    max_attempts: Count = 10
    max_total_runtime_minutes: Annotated[float, Field(ge=0)] = 40.0
    fallback_to_direct_on_failure: bool = True
    inject_contract_into_prompt: bool = True
    disallowed_file_rules: Labels = ()
    diversity: Diversity = Field(default_factory=Diversity)
    innovation: Innovation = Field(default_factory=Innovation)
    contract: ContractRules = Field(default_factory=ContractRules)
    cohort_qd: QualityDiversity | None = None


class Dimension(Written):
    name: Name
    description: Text = ""
    examples: Texts = ()


def _named(value: object) -> object:
    return {"name": value} if isinstance(value, str) else value


Dimensions = Annotated[
    tuple[Annotated[Dimension, BeforeValidator(_named, json_schema_input_type=Dimension | Label)], ...],
    Field(max_length=limits.AXES),
]


class Evaluation(Shared):
    diversity_dimensions: Dimensions = ()


class CohortConfig(Written):
    quality_diversity: QualityDiversity | None = None
    dig_lite: DigLite | None = None
    evaluation: Evaluation = Field(default_factory=Evaluation)

    @property
    def qd(self) -> QualityDiversity:
        """The block in force: the task's own, else that of an enabled DIG, else one that is off."""
        if self.quality_diversity is not None:
            return self.quality_diversity
        if self.dig_lite is not None and self.dig_lite.enabled and self.dig_lite.cohort_qd is not None:
            return self.dig_lite.cohort_qd
        return QualityDiversity(enabled=False)

    def dig_runs(self, generation: int) -> bool:
        """Generations are absolute: a reset of the Gems never brings generation 0 back."""
        dig = self.dig_lite
        return dig is not None and dig.enabled and (generation == 0 or dig.generation_scope == "all")

    def allocates(self, generation: int) -> bool:
        return generation == 0 and self.dig_runs(0) and self.qd.enabled and self.qd.initial_generation_enabled

    def guides(self, generation: int) -> bool:
        return generation > 0 and self.qd.enabled and self.qd.later_generations_enabled
