"""The documents that say who works and who verifies, and AVE's own mapping file. Only operators may send them."""

from collections import Counter
from collections.abc import Iterable
from typing import Annotated, Literal, Self, get_args

from pydantic import Field, model_validator

from ave_adapters.idkmesh.shapes import Closed, Few, Named, Open, RiskClass, Some, Tier, Unread
from ave_adapters.idkmesh.work_documents import Independence
from ave_core import limits
from ave_core.events.base import Amount, Count, Name, Seconds
from ave_core.events.control import VerifierKind

RISK_CLASSES: tuple[RiskClass, ...] = get_args(RiskClass)


def require_distinct(what: str, names: Iterable[str]) -> None:
    for name, times in Counter(names).items():
        if times > 1:
            raise ValueError(f"the {what} {name!r} appears {times} times")


class ConnectorCapabilities(Closed):
    tiers: Few[Tier] = Field(default_factory=list)
    task_classes: Few[Name] | None = None
    tools: Few[Name] = Field(default_factory=list)
    candidate_types: list[str] | None = None
    max_risk: RiskClass | None = None


class ConnectorPolicy(Closed):
    task_classes: Few[Name] | None = None
    allowed_risk: Some[RiskClass] | None = None
    external_processing: bool = False
    project_spend_usd_max: Amount = 0
    max_concurrency: Count = 1


class ConnectorFamilies(Closed):
    provider_family: Name | None = None
    agent_family: Name | None = None
    execution_family: Name | None = None


class ConnectorDocument(Closed):
    api_version: Literal["idkmesh.io/v1alpha1"]
    id: Name
    kind: Literal["scm", "agent", "model", "execution"]
    driver: str
    enabled: bool
    auth: Unread | None = None
    settings: Unread | None = None
    capabilities: ConnectorCapabilities = Field(default_factory=ConnectorCapabilities)
    policy: ConnectorPolicy = Field(default_factory=ConnectorPolicy)
    independence: ConnectorFamilies = Field(default_factory=ConnectorFamilies)

    @model_validator(mode="after")
    def _agrees_with_itself(self) -> Self:
        allowed = set(self.policy.allowed_risk or ())
        if allowed != set(RISK_CLASSES[: len(allowed)]):
            raise ValueError("policy.allowed_risk should be contiguous from low")
        if self.capabilities.max_risk not in (None, self.max_risk):
            raise ValueError("policy.allowed_risk and capabilities.max_risk disagree")
        if set(self.capabilities.task_classes or self.task_classes) != set(self.task_classes):
            raise ValueError("policy.task_classes and capabilities.task_classes disagree")
        return self

    @property
    def max_risk(self) -> RiskClass:
        allowed = self.policy.allowed_risk
        return max(allowed, key=RISK_CLASSES.index) if allowed else self.capabilities.max_risk or "low"

    @property
    def task_classes(self) -> list[str]:
        return self.policy.task_classes or self.capabilities.task_classes or []


class Reliability(Open):
    known_bad_probe_breaches: Count


class ObservedVerifier(Named):
    family: Name
    provider_family: Name | None = None
    available: bool
    supported_validator_ids: Few[Name]
    review_units: Amount
    independence: Independence
    reliability: Reliability


class ObservationPoolDocument(Open):
    schema_version: Literal["0.1"]
    kind: Literal["idkmesh-verifier-observation-pool"]
    worker_id: Name
    verifier_candidates: Annotated[list[ObservedVerifier], Field(min_length=1, max_length=limits.VERIFIERS)]

    @model_validator(mode="after")
    def _has_distinct_ids(self) -> Self:
        require_distinct("verifier", (verifier.id for verifier in self.verifier_candidates))
        return self


class VerifierPlanDocument(Open):
    schema_version: Literal["0.1"]
    verifier: Named
    checks: Some[Named]


class GateCandidate(Named):
    ground_truth: Literal["accept", "reject"]
    probe: bool = False


class GateVerifier(Named):
    verdicts: dict[str, Literal["accept", "reject"]]


class GateAuditDocument(Open):
    gate_id: Name
    evidence_class: Literal["synthetic", "observed"]
    candidates: Annotated[list[GateCandidate], Field(min_length=1, max_length=limits.GATE_AUDIT_ITEMS)]
    verifiers: Annotated[list[GateVerifier], Field(min_length=1, max_length=limits.VERIFIERS)]

    @model_validator(mode="after")
    def _is_a_complete_matrix(self) -> Self:
        names = [candidate.id for candidate in self.candidates]
        require_distinct("candidate", names)
        require_distinct("verifier", (verifier.id for verifier in self.verifiers))
        if good := [item.id for item in self.candidates if item.probe and item.ground_truth == "accept"]:
            raise ValueError(f"the probe {good[0]!r} should have the ground_truth reject")
        for verifier in self.verifiers:
            if odd := verifier.verdicts.keys() ^ names:
                raise ValueError(f"the verdicts of {verifier.id!r} and the candidates differ at {min(odd)[:80]!r}")
        return self


class MappedMember(Closed):
    family: Name | None = None
    operator: Name | None = None
    provider: Name | None = None
    cost: Amount | None = None
    capacity: Count | None = None
    available: bool | None = None
    timeout_s: Seconds | None = None


class MappedWorker(MappedMember):
    actors: Few[Name] = Field(default_factory=list, description="The ids under which it signs its manifests.")
    capabilities: Few[Name] | None = None
    max_risk: RiskClass | None = None


class MappedVerifier(MappedMember):
    kind: VerifierKind | None = None
    validators: Few[Name] | None = None
    automatic: bool | None = None


class MappingDocument(Closed):
    """Supplies what the documents lack. A new one replaces the last."""

    kind: Literal["ave-idkmesh-mapping"] = "ave-idkmesh-mapping"
    pool: Name | None = None
    repository: Name | None = None
    task_classes: Annotated[dict[Name, Name], Field(max_length=limits.TASK_CLASSES)] = Field(default_factory=dict)
    tiers: Annotated[dict[Name, Tier], Field(max_length=limits.TASK_CLASSES)] = Field(default_factory=dict)
    workers: Annotated[dict[Name, MappedWorker], Field(max_length=limits.WORKERS)] = Field(default_factory=dict)
    verifiers: Annotated[dict[Name, MappedVerifier], Field(max_length=limits.VERIFIERS)] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _gives_each_actor_one_worker(self) -> Self:
        require_distinct("actor", (actor for name, worker in self.workers.items() for actor in {name, *worker.actors}))
        return self

    def task_class(self, name: str) -> str:
        """One name for a unit's kind and a connector's class. Connectors say `coder` where units say `coding`."""
        name = self.task_classes.get(name, name)
        return self.task_classes.get("coding", "coding") if name == "coder" else name
