"""The cohort summary over plans and their outcomes, version 0.1. It describes, and claims no effect."""

from collections.abc import Iterable, Sequence
from typing import Any

from ave_adapters.idkmesh.digests import digest, short
from ave_adapters.idkmesh.export.documents import COST_KEYS, NO_AUTHORITY, Document


def summary_document(plans: Sequence[Document], outcomes: Sequence[Document]) -> Document:
    """Each outcome is for a different one of the plans."""
    processes = [outcome["observed_process"] for outcome in outcomes]
    members = [sorted(plan["plan_id"] for plan in plans), sorted(outcome["record_id"] for outcome in outcomes)]
    measures = {key: _measured(processes, key) for key in ("verified_utility", "escaped_defect", "high_risk_escape")}
    measures |= {key: _measured((process["actual_cost"] for process in processes), key) for key in COST_KEYS}
    successes = [process["outcome"] == "succeeded" for process in processes if process["outcome"] != "unknown"]
    return {
        "schema_version": "0.1",
        "kind": "idkmesh-adaptive-policy-cohort-summary",
        "evaluator_version": "0.1",
        "summary_id": f"adaptive-cohort-{short(digest(members, escaped=True))}",
        "policy_ids": sorted({plan["policy"]["id"] for plan in plans}),
        "counts": {
            "plans": len(plans),
            "outcomes": len(outcomes),
            "joined": len(outcomes),
            "missing_outcomes": len(plans) - len(outcomes),
            "duplicate_outcomes_rejected": 0,
        },
        "disagreement": _disagreement(plans, outcomes),
        "observed_outcomes": {
            "known_outcomes": len(successes),
            "successful": sum(successes),
            "success_rate": _mean(successes),
            "escaped_defects": sum(measures["escaped_defect"]),
            "escaped_defect_rate": _mean(measures["escaped_defect"]),
            "high_risk_escapes": sum(measures["high_risk_escape"]),
            "high_risk_escape_rate": _mean(measures["high_risk_escape"]),
            "mean_verified_utility": _mean(measures["verified_utility"]),
        },
        "measurement_coverage": {
            key: {"observed": len(values), "total": len(outcomes), "rate": _rate(len(values), len(outcomes))}
            for key, values in measures.items()
        },
        "identifiability": {
            "descriptive_only": True,
            "shadow_counterfactual_observed": False,
            "causal_effect_estimate": None,
            "promotion_decision_automatic": False,
        },
        "limitations": ["Disagreement shows where the policies differ, not which of them is better."],
        "authority": {"evidence_only": True} | NO_AUTHORITY,
    }


def _disagreement(plans: Sequence[Document], outcomes: Sequence[Document]) -> Document:
    advice = [plan["recommendation"] for plan in plans]
    pairs = [(each["selected_choice_id"], each["baseline_choice_id"]) for each in advice]
    differ = [shadow != baseline for shadow, baseline in pairs if shadow is not None and baseline is not None]
    comparisons = [outcome["comparison"] for outcome in outcomes]
    matches = [(each["shadow_matches_actual"], each["baseline_matches_actual"]) for each in comparisons]
    return {
        "shadow_vs_baseline_comparable": len(differ),
        "shadow_vs_baseline_disagree": sum(differ),
        "shadow_vs_baseline_disagreement_rate": _mean(differ),
        "shadow_matches_actual": sum(shadow is True for shadow, _ in matches),
        "baseline_matches_actual": sum(baseline is True for _, baseline in matches),
        "neither_matches_actual": matches.count((False, False)),
    }


def _measured(rows: Iterable[Document], key: str) -> list[Any]:
    return [row[key] for row in rows if row[key] is not None]


def _mean(values: Sequence[float]) -> float | None:
    return _rate(sum(values), len(values))


def _rate(part: float, whole: int) -> float | None:
    return round(part / whole, 9) if whole else None
