"""The adaptive-policy plan and outcome for one decision, version 0.1."""

import hashlib
import math
from typing import Any

from ave_adapters.idkmesh.bindings import COMMIT
from ave_adapters.idkmesh.digests import digest, short
from ave_adapters.idkmesh.export.decisions import Decision, Observed
from ave_adapters.plain_text import moment

Document = dict[str, Any]

POLICY_ID = "ave"
COST_KEYS = ("project_spend_usd", "compute_units", "review_units", "human_attention_units")
NO_AUTHORITY = dict.fromkeys(("dispatch", "execute", "approve", "merge", "repository_write"), False)

_RETROSPECTIVE = "Written after the fact from AVE's journal; the baseline and the observed choice are always listed."
_LIMITATIONS = {
    "task-routing": "The baseline is the deterministic router's order over the connector profiles, without their "
    "health, load or cost at run time.",
    "verification-allocation": "The selected portfolio is AVE's first stage; it may ask more verifiers after their "
    "verdicts.",
}
_CLASSES = {"task-routing": "connector", "verification-allocation": "verifier-portfolio"}


def unbound_reason(decision: Decision, repository: str | None) -> str | None:
    """Why the format cannot hold this decision, if it cannot."""
    if not COMMIT.fullmatch(decision.revision or ""):
        return "its source revision is not a 40-digit commit"
    if not (decision.unit.repository or repository):
        return "its work unit names no repository; give --repository"
    return None


def plan_document(decision: Decision, repository: str | None = None) -> Document:
    """`repository` stands in where the work unit names none."""
    output, manifest = decision.output, decision.manifest
    inputs = [f"work-unit:{decision.unit.digest}", *([f"result-manifest:{manifest.digest}"] if manifest else [])]
    evidence = [f"ave:{output['id']}"]
    binding = {
        "repository": decision.unit.repository or repository,
        "source_revision_sha": decision.revision,
        "input_digest": _digest({"inputs": inputs, "decision": output}),
        "captured_at": moment(decision.at_s),
    }
    reasons = output["reasons"] or ["no reason was recorded"]
    gates, choices = _gates(decision, reasons), _choices(decision)
    policy = {"subsystem": decision.subsystem, "policy_id": POLICY_ID, "policy_version": decision.engine}
    identity = {**binding, **policy, "gates": gates, "choices": choices}
    return {
        "schema_version": "0.1",
        "kind": "idkmesh-adaptive-policy-plan",
        "planner_version": "0.1",
        "mode": "shadow",
        "plan_id": f"adaptive-plan-{POLICY_ID}-{short(_digest(identity))}",
        "subsystem": decision.subsystem,
        "binding": {**binding, "input_refs": sorted(inputs)},
        "policy": {"id": POLICY_ID, "version": decision.engine, "maturity": "N3"},
        "hard_gates": gates,
        "eligible_choices": choices,
        "recommendation": {
            "selected_choice_id": decision.shadow,
            "baseline_choice_id": decision.baseline,
            "exploration": any(propensity < 1 for propensity in decision.propensities),
            "reasons": reasons,
            "uncertainty": None,
            "expected_cost": dict.fromkeys(COST_KEYS) | {"project_spend_usd": 0},
        },
        "evidence_refs": evidence,
        "limitations": [_RETROSPECTIVE, _LIMITATIONS[decision.subsystem]],
        "authority": {"advisory_only": True}
        | NO_AUTHORITY
        | dict.fromkeys(("relax_hard_gates", "modify_required_verification", "authorize_project_spend"), False),
    }


def _gates(decision: Decision, reasons: list[str]) -> list[Document]:
    bound = {"id": "exact-work-unit-digest", "status": "pass", "reason": f"bound to {decision.unit.digest}"}
    if decision.shadow is None:
        return [bound, {"id": "feasible-choice", "status": "fail", "reason": "; ".join(reasons)}]
    return [bound, {"id": "feasible-choice", "status": "pass", "reason": "it passed AVE's hard filters"}]


def _choices(decision: Decision) -> list[Document]:
    roles = (
        (decision.shadow, "advised by AVE"),
        (decision.baseline, "the deterministic baseline"),
        (decision.observed.choice if decision.observed else None, "taken by the observed process"),
    )
    metrics: Document = {key: decision.output[key] for key in ("floor", "danger", "p_defect") if key in decision.output}
    metrics["propensity"] = math.prod(decision.propensities)
    return [
        {
            "id": name,
            "class": _CLASSES[decision.subsystem],
            "reasons": [role for holder, role in roles if holder == name],
            "metrics": metrics if name == decision.shadow else {},
        }
        for name in sorted({name for name, _ in roles if name is not None})
    ]


def outcome_document(decision: Decision, observed: Observed, plan: Document) -> Document:
    plan_digest, observed_at = _digest(plan), moment(max(observed.at_s, decision.at_s))
    evidence = [f"result-manifest:{observed.manifest.digest}"]
    seen = {"actual_choice_id": observed.choice, "observed_at": observed_at, "outcome": observed.result}
    plan_part = hashlib.sha256(plan["plan_id"].encode()).hexdigest()[:12]
    own_part = short(_digest({"plan_digest": plan_digest, "evidence_refs": evidence, **seen}))
    high_risk = decision.unit.risk_class in ("high", "critical")
    return {
        "schema_version": "0.1",
        "kind": "idkmesh-adaptive-policy-outcome",
        "evaluator_version": "0.1",
        "record_id": f"adaptive-outcome-{plan_part}-{own_part}",
        "plan_id": plan["plan_id"],
        "plan_digest": plan_digest,
        "binding": {key: plan["binding"][key] for key in ("repository", "source_revision_sha", "input_digest")},
        "observed_process": {
            **seen,
            "verified_utility": None,
            "escaped_defect": observed.escaped,
            "high_risk_escape": observed.escaped and high_risk,
            "actual_cost": dict.fromkeys(COST_KEYS) | observed.cost,
        },
        "comparison": {
            "shadow_choice_id": decision.shadow,
            "baseline_choice_id": decision.baseline,
            "shadow_matches_actual": None if decision.shadow is None else decision.shadow == observed.choice,
            "baseline_matches_actual": None if decision.baseline is None else decision.baseline == observed.choice,
            "shadow_counterfactual_observed": False,
            "causal_claim_allowed": False,
        },
        "evidence_refs": evidence,
        "limitations": [
            "Only the choice that was taken was observed; this says nothing of how another would have done."
        ],
        "authority": {"evidence_only": True} | NO_AUTHORITY,
    }


def _digest(document: Document) -> str:
    return digest(document, escaped=True)
