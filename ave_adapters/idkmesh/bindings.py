"""IDKMesh's binding rules. Each check raises `Refused`, naming the rule that was broken."""

import re

from ave_adapters.idkmesh.memory import Manifest, Unit
from ave_adapters.idkmesh.work_documents import EvaluatorPlanDocument, ManifestDocument, ResultDocument
from ave_core.errors import Refused

MANIFEST_RULE = "binding rule 1 (a manifest names its work unit)"
RESULT_RULE = "binding rule 2 (a result names its manifest and work unit)"
PLAN_RULE = "evaluator plan binding"
_WORKER_RULE = "binding rule 3 (a result names its worker)"
_INDEPENDENCE_RULE = "binding rule 4 (independence from the worker)"
_COVERAGE_RULE = "binding rule 5 (every validator is checked)"
_STATUS_RULE = "binding rule 6 (status follows from the checks)"

COMMIT = re.compile(r"[0-9a-f]{40}")


def require_same(rule: str, field: str, claimed: object, owner: str, actual: object) -> None:
    if claimed != actual:
        changed = "; the content has changed, or this is bound to another" if "digest" in field else ""
        raise Refused(f"{rule}: {field} is {claimed}, but {owner} has {actual}{changed}")


def _check_unit(rule: str, unit_id: str, version: int, unit: Unit) -> None:
    require_same(rule, "work_unit_id", unit_id, "the work unit with that digest", unit.id)
    require_same(rule, "work_unit_version", version, f"work unit {unit.id}", unit.version)


def check_plan(plan: EvaluatorPlanDocument, unit: Unit) -> None:
    binding = plan.binding
    _check_unit(PLAN_RULE, binding.work_unit_id, binding.work_unit_version, unit)
    if unit.revision is not None:
        require_same(PLAN_RULE, "source_revision", binding.source_revision, f"work unit {unit.id}", unit.revision)
    for revision in unit.attempted_revisions:
        require_same(PLAN_RULE, "source_revision", binding.source_revision, "a manifest of that unit", revision)
    if dropped := [name for name in unit.validators if name not in plan.required_validator_ids]:
        raise Refused(f"{PLAN_RULE}: required_validator_ids lacks {', '.join(dropped)}, which the work unit requires")


def check_manifest(manifest: ManifestDocument, unit: Unit) -> None:
    _check_unit(MANIFEST_RULE, manifest.work_unit_id, manifest.work_unit_version, unit)
    # A unit's own revision may be any label. It binds where it is a commit, or where a plan has fixed it.
    if unit.plans or COMMIT.fullmatch(unit.revision or ""):
        revision = manifest.provenance.source_revision
        require_same(MANIFEST_RULE, "source_revision", revision, f"work unit {unit.id}", unit.revision)


def check_result(result: ResultDocument, manifest: Manifest, unit: Unit) -> None:
    """The rules that hold for a seeded negative too."""
    claims, owner = result.provenance, f"manifest {manifest.id}"
    require_same(RESULT_RULE, "result_manifest_digest", claims.result_manifest_digest, owner, manifest.digest)
    require_same(RESULT_RULE, "work_unit_digest", claims.work_unit_digest, owner, manifest.unit_digest)
    _check_unit(RESULT_RULE, result.work_unit_id, result.work_unit_version, unit)
    require_same(RESULT_RULE, "attempt", result.attempt, owner, manifest.attempt)
    require_same(RESULT_RULE, "source_revision", claims.source_revision, owner, manifest.revision)
    require_same(_WORKER_RULE, "worker_id_observed", result.independence.worker_id_observed, owner, manifest.actor_id)
    plans = [plan for plan in unit.plans if result.seeded_negative or plan.verifier_id == result.verifier.id]
    if plans and claims.verifier_config_digest not in (None, *(plan.digest for plan in plans)):
        owner = f"evaluator plan {plans[-1].id}"
        require_same(PLAN_RULE, "verifier_config_digest", claims.verifier_config_digest, owner, plans[-1].digest)


def check_independence(result: ResultDocument, unit: Unit, *, is_author: bool, independent: bool) -> None:
    if is_author:
        raise Refused(f"{_INDEPENDENCE_RULE}: {result.verifier.id} is the worker itself")
    if unit.independent and not independent:
        who = "its observation pool" if result.independence.independent_from_worker else "the result"
        raise Refused(f"{_INDEPENDENCE_RULE}: the work unit demands it, and {who} says {result.verifier.id} lacks it")


def check_verdict(result: ResultDocument, manifest: Manifest, unit: Unit) -> None:
    """The rules for a result about the real candidate."""
    checked = {check.id for check in result.checks}
    wanted = dict.fromkeys([*unit.validators, *manifest.requested_validators])
    if missing := [name for name in wanted if name not in checked]:
        raise Refused(f"{_COVERAGE_RULE}: checks lacks {', '.join(missing)}")
    cited = {name for check in result.checks for name in check.evidence_ids}
    if absent := cited - {item.id for item in result.evidence}:
        raise Refused(f"{_COVERAGE_RULE}: the cited evidence {min(absent)[:80]} is not listed")
    passed = result.passed
    if result.status == "passed" and (failed := [name for name in unit.validators if name not in passed]):
        raise Refused(f"{_STATUS_RULE}: status is passed, but the required {', '.join(failed)} did not pass")
    if result.decision_support.recommendation == "accept_candidate" and result.status != "passed":
        raise Refused(f"{_STATUS_RULE}: accept_candidate needs the status passed, not {result.status}")
