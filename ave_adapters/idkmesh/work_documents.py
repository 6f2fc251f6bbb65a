"""The documents about one piece of work: its unit, evaluator plans, manifests and results."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from ave_adapters.idkmesh.shapes import Actor, Closed, Digest, Few, Named, Open, Ordinal, RiskClass, Slug, Some, Unread
from ave_core import limits
from ave_core.events.base import Name

SEEDED_NEGATIVE = "org.idkmesh.seeded_negative"
_GITHUB = re.compile(r"github\.com[/:]([\w.-]{1,100}/[\w.-]{1,100}?)(?:\.git)?(?:[/@#]|$)")

Verifiers = Annotated[int, Field(ge=0, le=limits.VERIFIERS)]


class UnitInput(Open):
    type: str
    locator: str


class Resources(Open):
    gpu: Literal["none", "optional", "required"]


class Requirements(Closed):
    capabilities: Few[Name]
    resources: Resources


class Security(Closed):
    risk_class: RiskClass
    data_classification: Literal["public", "internal", "confidential", "restricted"]
    minimum_worker_trust: Literal["untrusted", "identified", "trusted", "attested"]
    sandbox_required: bool
    notes: str | None = None


class VerificationPolicy(Closed):
    strategy: Literal["all_required", "quorum", "threshold", "custom"]
    independent_from_worker: bool
    minimum_independent_verifiers: Verifiers
    quorum: Annotated[Verifiers, Field(ge=1)] | None = None
    acceptance_rule: str | None = None

    @model_validator(mode="after")
    def _has_its_quorum(self) -> Self:
        if self.strategy == "quorum" and self.quorum is None:
            raise ValueError("the strategy quorum needs a quorum")
        return self


class Validator(Named):
    required: bool


class UnitProvenance(Closed):
    created_by: str
    creator_type: str
    source: str
    source_revision: Name | None = None
    created_at: str | None = None
    parent_work_unit_ids: list[str] = Field(default_factory=list)


class FailureSemantics(Open):
    retryable: bool
    max_attempts: Ordinal


class WorkUnitDocument(Closed):
    schema_version: Literal["0.2"]
    id: Slug
    version: Ordinal
    kind: Name
    objective: str
    context: Unread | None = None
    inputs: list[UnitInput]
    outputs: list[Unread]
    dependencies: list[Unread]
    requirements: Requirements
    constraints: Unread
    uncertainty: list[Unread]
    security: Security
    permissions: Unread
    verification_policy: VerificationPolicy
    validators: Some[Validator]
    evidence_requirements: list[Unread]
    budget: Unread
    provenance: UnitProvenance
    failure_semantics: FailureSemantics
    extensions: Unread | None = None

    @property
    def repository(self) -> str | None:
        found = (_GITHUB.search(item.locator) for item in self.inputs if item.type == "git_ref")
        return next((match[1] for match in found if match), None)


class PlanBinding(Closed):
    work_unit_id: Name
    work_unit_version: Ordinal
    work_unit_digest: Digest
    source_revision: Name


class EvaluatorPlanDocument(Open):
    """Open, because versions 0.1 to 0.3 circulate with other keys."""

    schema_version: Literal["0.1", "0.2", "0.3", "0.4"]
    id: Slug
    required_validator_ids: Some[Name]
    binding: PlanBinding
    verifier: Named


class Attempt(Closed):
    """The header of manifests and results."""

    schema_version: Literal["0.1"]
    id: Slug
    work_unit_id: Name
    work_unit_version: Ordinal
    attempt: Ordinal
    started_at: str
    finished_at: str
    metrics: Unread
    resources: Unread
    extensions: dict[str, Any] = Field(default_factory=dict)


class ManifestProvenance(Closed):
    work_unit_digest: Digest
    source_revision: Name
    worker_config_digest: Digest | None = None
    environment: Unread


class VerificationRequest(Open):
    expected_validator_ids: Few[Name]


class ManifestDocument(Attempt):
    worker: Actor
    status: Literal["succeeded", "failed", "error", "timeout", "cancelled"]
    produced_artifacts: list[Unread]
    logs: list[Unread]
    self_report: Unread
    provenance: ManifestProvenance
    verification_request: VerificationRequest


class Independence(Open):
    independent_from_worker: bool
    shared_model_family: bool
    shared_runtime: bool


class ObservedIndependence(Independence):
    worker_id_observed: Name


class Check(Named):
    status: Literal["passed", "failed", "skipped", "inconclusive", "error"]
    evidence_ids: list[str]


class ResultProvenance(Closed):
    result_manifest_digest: Digest
    work_unit_digest: Digest
    source_revision: Name
    verifier_config_digest: Digest | None = None
    environment: Unread


class DecisionSupport(Open):
    recommendation: Literal["accept_candidate", "reject_candidate", "escalate", "insufficient_evidence"]


class ResultDocument(Attempt):
    result_manifest_id: Name
    verifier: Actor
    independence: ObservedIndependence
    status: Literal["passed", "failed", "inconclusive", "error", "timeout", "cancelled"]
    checks: Some[Check]
    evidence: list[Named]
    findings: list[Unread]
    provenance: ResultProvenance
    decision_support: DecisionSupport
    attestation: Unread | None = None

    @model_validator(mode="after")
    def _is_plainly_seeded_or_not(self) -> Self:
        if not isinstance(self.extensions.get(SEEDED_NEGATIVE, False), bool):
            raise ValueError(f"extensions.{SEEDED_NEGATIVE} should be true or false")
        return self

    @property
    def seeded_negative(self) -> bool:
        return bool(self.extensions.get(SEEDED_NEGATIVE))

    def checks_that(self, status: str) -> tuple[str, ...]:
        return tuple(dict.fromkeys(check.id for check in self.checks if check.status == status))

    @property
    def passed(self) -> tuple[str, ...]:
        """A check that is listed twice must have passed both times."""
        spoilt = {check.id for check in self.checks if check.status != "passed"}
        return tuple(name for name in self.checks_that("passed") if name not in spoilt)
