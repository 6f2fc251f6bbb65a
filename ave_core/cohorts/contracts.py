"""Builds the deterministic contract for a candidate, and validates any contract."""

from collections.abc import Mapping, Sequence
from typing import Any

from ave_core.cohorts.labels import AXES, CELL_AXES, snake, words
from ave_core.cohorts.profiles import Profile
from ave_core.events.cohorts.config import ContractRules

Contract = dict[str, Any]

FORBIDDEN_CHANGES = ("do not modify evaluator", "do not change data split", "do not change metric calculation")
_FAIL_FAST_CHECKS = (
    "every file to modify exists",
    "every modified module can be imported",
    "the output stays compatible with the evaluator",
    "the ablation hook turns the mechanism off",
)
_AMENDMENT_REASONS = ("mistaken baseline", "interface mismatch", "forbidden path")
_MOST_ALTERNATIVES, _FEWEST_ALTERNATIVES, _MOST_STEPS = 6, 3, 6


def build(profile: Profile, peer_index: int, why: str, rejected: Sequence[tuple[str, str]]) -> Contract:
    """`rejected` holds the peer's other candidates, best first, each with the reason that it was not chosen."""
    candidate = profile.candidate
    files, changes = (_stated(texts) for _, texts in candidate.implementation_sketch)
    prediction = candidate.diagnostic_prediction
    padding = [(f"no_alternative_{n + 1}", "the pool had no further candidate") for n in range(_FEWEST_ALTERNATIVES)]
    alternatives = [*rejected[:_MOST_ALTERNATIVES], *padding[len(rejected) :]]
    steps = changes[:_MOST_STEPS] or ["implement the mechanism that the hypothesis describes"]
    actions = [f"prepare the files to modify: {', '.join(files)}", *steps]
    return {
        "selected_candidate_id": profile.id,
        "variant_name": f"{snake(candidate.name) or snake(profile.id) or 'variant'}_peer{peer_index}",
        "why_selected": why,
        "diversity_cell": dict(zip(CELL_AXES, profile.cell, strict=True)),
        "mechanism_hypothesis": candidate.hypothesis,
        "files_to_modify": files,
        "allowed_changes": changes,
        **dict(zip(AXES[3:], profile.labels[3:], strict=True)),
        "rejected_alternatives": [{"candidate_id": other, "reason": reason} for other, reason in alternatives],
        "forbidden_changes": list(FORBIDDEN_CHANGES),
        "implementation_plan": [{"step": step, "action": action} for step, action in enumerate(actions, 1)],
        "expected_metric_signature": {
            "primary": prediction.primary_metric.strip() or "the primary metric improves on the baseline",
            "secondary_or_safety": prediction.secondary_or_safety_metric.strip() or "no other metric regresses",
            "diagnostic": prediction.internal_signal.strip() or "the effect disappears under the ablation",
        },
        "ablation_hooks": _stated(candidate.ablation_hooks) or [f"disable_{profile.id}"],
        "fail_fast_checks": list(_FAIL_FAST_CHECKS),
        "contract_amendment_policy": {
            "allowed_reasons": list(_AMENDMENT_REASONS),
            "required_artifact": "contract_amendment.yaml",
        },
    }


def annotated(contract: Contract, profile: Profile, local_id: str, allocated: bool, reason: str) -> Contract:
    """The contract with its labels and provenance. Whatever its author wrote stays as it was."""
    labels: dict[str, Any] = {}
    for axis, raw, label in zip(AXES, profile.raw, profile.labels, strict=True):
        labels[f"raw_{axis}"], labels[f"canonical_{axis}"] = raw, label
    labels["reasons"] = list(profile.reasons)
    changed = profile.id != local_id
    earlier = contract.get("dig_provenance")
    provenance = {
        **(earlier if isinstance(earlier, dict) else {}),
        "cohort_qd_enabled": allocated,
        "cohort_qd_changed": changed,
        "local_selected_candidate_id": local_id,
        "final_selected_candidate_id": profile.id,
        "override_reason": reason if changed else "",
        "selected_contract_source": "cohort_qd_override" if changed else "local_dig",
        "canonical_labels": dict(labels, reasons=list(profile.reasons)),
        "expected_metric_signature": contract.get("expected_metric_signature"),
    }
    added = {axis: label for axis, label in zip(AXES[3:], profile.labels[3:], strict=True) if not contract.get(axis)}
    if allocated and not changed:
        added["cohort_qd_note"] = f"The cohort allocation kept the local choice ({reason})."
    return contract | added | {"canonical_labels": labels, "dig_provenance": provenance}


def listed(contract: Contract, key: str) -> list[Any]:
    """A list-valued field, however its author wrote it."""
    value = contract.get(key)
    return [item for item in (value if isinstance(value, list) else [value]) if item]


def problems(contract: Contract, profile: Profile, rules: ContractRules, cell: tuple[str, ...] | None) -> list[str]:
    """What a contract lacks. `cell` is its own `diversity_cell` in canonical labels.

    Paths, lane fit and near-duplication are the candidate's, and are checked when it is screened.
    """
    found = [f"{key} is blank" for key in ("variant_name", "mechanism_hypothesis") if _blank(contract.get(key))]
    if str(contract.get("selected_candidate_id")) != profile.id:
        found.append("selected_candidate_id is not the candidate's")
    if cell != profile.cell:
        found.append("diversity_cell is not the candidate's")
    files = listed(contract, "files_to_modify")
    if not files:
        found.append("files_to_modify is empty")
    sketched = _stated(profile.candidate.implementation_sketch.files_to_modify)
    found += [f"{path!r} is not in the candidate's sketch" for path in files if str(path).strip() not in sketched][:1]
    minimums = {
        "ablation_hooks": rules.min_ablation_hooks if rules.require_ablation_hooks else 0,
        "rejected_alternatives": rules.min_rejected_alternatives,
        "fail_fast_checks": int(rules.require_fail_fast_checks),
    }
    found += [f"{key} needs at least {least}" for key, least in minimums.items() if len(listed(contract, key)) < least]
    stated = listed(contract, "forbidden_changes")
    if rules.require_forbidden_changes and tuple(stated) != FORBIDDEN_CHANGES:
        texts = [" ".join(words(str(text))) for text in stated]
        found += [
            f"forbidden_changes lacks {rule!r}" for rule in FORBIDDEN_CHANGES if all(rule not in t for t in texts)
        ]
    if rules.require_expected_metric_signature:
        signature = contract.get("expected_metric_signature")
        signature = signature if isinstance(signature, Mapping) else {}
        blanks = (key for key in ("primary", "diagnostic") if _blank(signature.get(key)))
        found += [f"expected_metric_signature.{key} is blank" for key in blanks]
    return found


def _stated(texts: Sequence[str]) -> list[str]:
    return [stripped for text in texts if (stripped := text.strip())]


def _blank(value: object) -> bool:
    return not str(value or "").strip()
