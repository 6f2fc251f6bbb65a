"""Text for prompts: a peer's final contract, and the soft policy that guides the planners of later generations."""

from typing import Any

import msgspec

from ave_core.events.cohorts.config import CohortConfig

_ROLES = {
    "single_pi": "Form proposals from the evidence, then choose the final peer_contracts in this same synthesis.",
    "multi_pi": "Propose peer contracts that differ from each other. The Chair chooses from every PI's proposals.",
    "chair": "The PIs' pooled proposals are the candidates. Choose the final peer_contracts from them.",
}
_ADVICE = (
    "Seek a varied set of strong plans under the policy below. Its caps and minimums are advice: "
    "quality outranks filling cells, so never choose a weak plan to fill one."
)
_DIMENSIONS = (
    "In each peer contract, give planned_dimensions: one flat value for each diversity dimension that applies. "
    "These are plans, not evidence; peers report what they built under design_dimensions."
)
_SCORING = ("quality_weight", "novelty_weight", "lane_fit_bonus", "risk_penalty_weight", "target_keyword_bonus")


def contract_prompt(contract: dict[str, Any]) -> str:
    return (
        "## Your contract\n\n"
        "Implement this contract. It is final and replaces any plan that you chose earlier. "
        "Change only the files that it lists, and record a needed departure in contract_amendment.yaml first.\n\n"
        + _block(contract)
    )


def soft_policy(config: CohortConfig, generation: int) -> dict[str, Any] | None:
    """The advisory policy, or None where later generations are not guided."""
    if not config.guides(generation):
        return None
    qd = config.qd.model_dump(mode="json")
    policy = {
        "enabled": True,
        "candidate_source": "existing_pi_synthesis",
        "selection_mode": "prompt_guided_quality_diversity",
        "scoring_guidance": {key: qd[key] for key in _SCORING},
        "minimum_distinct": {
            "mechanism_families": qd["min_distinct_mechanism_families"],
            "intervention_surfaces": qd["min_distinct_intervention_surfaces"],
        },
        "soft_caps": {key: value for key, value in qd.items() if key.startswith("max_same_")},
        **{key: value for key, value in qd.items() if key.endswith("_groups")},
        "label_synonyms": dict(sorted(qd["label_synonyms"].items())),
    }
    if dimensions := config.evaluation.diversity_dimensions:
        policy["diversity_dimensions"] = [dimension.model_dump(mode="json") for dimension in dimensions]
    return policy


def planner_prompts(policy: dict[str, Any]) -> dict[str, str]:
    """The text to add to each planning role's existing prompt."""
    shared = [_ADVICE, *([_DIMENSIONS] if "diversity_dimensions" in policy else []), _block(policy)]
    return {role: "\n\n".join(["## Quality-diversity policy", task, *shared]) for role, task in _ROLES.items()}


def _block(data: dict[str, Any]) -> str:
    # JSON escapes line breaks, so nothing that a peer wrote can close the fence.
    return f"```json\n{msgspec.json.format(msgspec.json.encode(data), indent=1).decode()}\n```\n"
