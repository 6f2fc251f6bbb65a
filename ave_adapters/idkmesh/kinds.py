"""Tells IDKMesh's documents apart. Most do not name their kind, so their keys do."""

from collections.abc import Iterable, Mapping
from enum import Enum
from typing import Any

from pydantic_core import from_json

from ave_core.events.parsing import pool_of
from streams.idkmesh import unwrap

MAPPING_KIND = "ave-idkmesh-mapping"


class Kind(Enum):
    """In the order in which a folder is best applied: who exists, what is asked, then what was done."""

    MAPPING = "mapping"
    CONNECTORS = "connector profile"
    OBSERVATION_POOL = "verifier observation pool"
    VERIFIER_PLAN = "VerifierPlan"
    GATE_AUDIT = "gate audit"
    WORK_UNIT = "WorkUnit"
    EVALUATOR_PLAN = "EvaluatorPlan"
    RESULT = "VerificationResult"
    MANIFEST = "ResultManifest"
    CANDIDATE_REFERENCE = "CandidateReference"
    REPORT = "report"

    @property
    def topic(self) -> str:
        return _TOPICS.get(self, "control")


_TOPICS = {
    Kind.WORK_UNIT: "work-units",
    Kind.MANIFEST: "candidates",
    Kind.CANDIDATE_REFERENCE: "candidates",
    Kind.RESULT: "verification-results",
}

# Any one key is enough, so that a document with a damaged key is still refused as what it is.
_TELLING_KEYS = (
    (Kind.RESULT, {"result_manifest_id", "decision_support"}),
    (Kind.MANIFEST, {"produced_artifacts", "verification_request", "self_report"}),
    (Kind.WORK_UNIT, {"objective", "verification_policy", "failure_semantics"}),
    (Kind.EVALUATOR_PLAN, {"required_validator_ids", "execution_mode", "candidate_artifact_id"}),
    (Kind.OBSERVATION_POOL, {"verifier_candidates", "task_domain"}),
    (Kind.VERIFIER_PLAN, {"source_input_id", "container_image"}),
    (Kind.CONNECTORS, {"api_version", "driver"}),
)


def kind_of(document: Any) -> Kind | None:
    if isinstance(document, list):
        first = document[0] if document and isinstance(document[0], dict) else None
        return Kind.CONNECTORS if kind_of(first) is Kind.CONNECTORS else None
    if not isinstance(document, dict):
        return None
    if "type" in document:
        is_reference = "schema_version" in document and document["type"] in ("github_pull_request", "artifact_bundle")
        return Kind.CANDIDATE_REFERENCE if is_reference else None
    label = str(document.get("schema", document.get("kind")))
    if label == MAPPING_KIND:
        return Kind.MAPPING
    if label.startswith(("gate-audit-report", "gate-audit-dependence", "idkmesh-adaptive-policy-", "idkmesh-event")):
        return Kind.REPORT
    if "gate_id" in document:
        return Kind.GATE_AUDIT
    return next((kind for kind, keys in _TELLING_KEYS if not keys.isdisjoint(document)), None)


def _document(raw: bytes) -> Any:
    try:
        return unwrap(from_json(raw))
    except ValueError:
        return None


def kind_of_text(raw: bytes) -> Kind | None:
    return kind_of(_document(raw))


def repeated_connector(texts: Iterable[bytes]) -> str | None:
    """Why a list of documents cannot be taken one by one: a later profile would silently replace an earlier one."""
    seen = set()
    for raw in texts:
        document = _document(raw) if b"api_version" in raw else None
        if isinstance(document, dict) and kind_of(document) is Kind.CONNECTORS and "id" in document:
            name = str(document["id"])
            if (pool_of(raw), name) in seen:
                return f"the connector id {name[:80]!r} appears twice; give each profile its own"
            seen.add((pool_of(raw), name))
    return None


def binding_order(texts: Mapping[int, bytes]) -> list[int]:
    """The keys of those texts that are documents, in the order in which to apply them.

    Manifests go by attempt. Each comes right after its own results, so that its candidate is planned with their
    verifiers already known, and so that few documents wait at once.
    """
    ranks = {kind: rank for rank, kind in enumerate(Kind)} | {Kind.MANIFEST: list(Kind).index(Kind.RESULT)}
    keys = {}
    for place, raw in texts.items():
        if (kind := kind_of(document := _document(raw))) is None:
            continue
        attempt, manifest_id = 0, ""
        if kind in (Kind.RESULT, Kind.MANIFEST):
            attempt = document["attempt"] if isinstance(document.get("attempt"), int) else 0
            manifest_id = str(document.get("result_manifest_id", document.get("id")))
        keys[place] = (ranks[kind], attempt, manifest_id, kind is Kind.MANIFEST)
    return sorted(keys, key=keys.__getitem__)


def topic_of(raw: bytes) -> str | None:
    """The input topic for a document, without the prefix. None if it is not one of IDKMesh's."""
    kind = kind_of_text(raw)
    return None if kind is None else kind.topic
