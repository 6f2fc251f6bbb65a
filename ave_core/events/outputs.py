"""The advice and the evidence that AVE publishes."""

from typing import Any, ClassVar, Literal

from pydantic import BaseModel, ConfigDict, Field

from ave_core.events.base import Output

Action = Literal["accept", "reject", "escalate"]
Calibration = Literal["prior", "measured", "stale"]
RouteStatus = Literal["routed", "deferred", "infeasible", "expired"]
DeltaKind = Literal[
    "policy", "worker", "verifier", "verification", "outcome", "gate_audit", "probe", "window", "note", "gate"
]


class Assignment(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    worker_id: str
    propensity: float = Field(description="The probability with which this worker was drawn.")
    attempt: int = 1
    """Its number within the work unit."""


class RouteDecision(Output):
    """Who should attempt a work unit."""

    topic: ClassVar[str] = "route-decisions"

    type: Literal["RouteDecision"] = "RouteDecision"
    work_unit_id: str
    status: RouteStatus
    """Deferred work and retries get a further decision."""
    assignments: list[Assignment]
    """A list of `Assignment`."""
    reasons: list[str]
    cause: Literal["deadline", "shed", "waited", "attempts", "cancelled"] | None = Field(
        None, description="Why the unit expired."
    )
    revoked_workers: tuple[str, ...] = Field((), description="Workers whose attempt is no longer wanted.")


class VerificationPlan(Output):
    """Which verifiers should check a candidate now."""

    topic: ClassVar[str] = "verification-plans"

    type: Literal["VerificationPlan"] = "VerificationPlan"
    candidate_id: str
    work_unit_id: str
    digest: str | None = None
    stage: int
    """The round of checks, from 1."""
    verifier_ids: list[str]
    """Those to run now."""
    propensities: list[float] = Field(description="The probability of each pick, given the picks before it.")
    floor: int
    """How many independent families must pass it."""
    danger: float
    """From 0 to 1. It can raise the floor."""
    p_defect: float = Field(description="The belief before this stage.")
    reasons: list[str]
    required_validators: tuple[str, ...] = ()
    automatic: tuple[str, ...] = Field((), description="Those of `verifier_ids` that start by themselves.")
    run: int = Field(1, description="The `run` that the results should carry; above 1 for a flaky check's rerun.")
    evaluator_plans: tuple[str, ...] = Field((), description="Verifier-owned plans that bind to this unit.")
    revoked_workers: tuple[str, ...] = ()
    revoked_verifiers: tuple[str, ...] = Field((), description="Verifiers whose check is no longer wanted.")


class Recommendation(Output):
    """What to do with a candidate. The one with the highest `revision` stands."""

    topic: ClassVar[str] = "recommendations"

    type: Literal["Recommendation"] = "Recommendation"
    candidate_id: str
    work_unit_id: str
    digest: str | None = None
    """The only content that this advice is for."""
    action: Action
    """To escalate is to ask for a person."""
    basis: Literal["evidence", "veto", "human", "superseded", "cancelled", "timeout", "unmet", "doubt"]
    """What decided it; `unmet` is a requirement that AVE cannot meet alone."""
    p_defect: float
    """The estimated chance of a defect."""
    nominal_votes: int
    """How many verifiers voted."""
    effective_votes: float
    """How many independent votes those are worth."""
    floor: int
    audit: bool = Field(description="Please send an `Outcome` for this candidate.")
    audit_propensity: float
    """The probability with which it could be drawn for an audit."""
    calibration: Calibration
    """Whether `p_defect` rests on assumptions, on labels, or on audits that go unanswered."""
    reasons: list[str]
    revoked_workers: tuple[str, ...] = ()
    revoked_verifiers: tuple[str, ...] = ()
    revision: int = Field(1, description="Counts this candidate's recommendations from 1. The latest stands.")


class EvidenceStateDelta(Output):
    """What an update changed. A `note` changes nothing, and says why."""

    topic: ClassVar[str] = "evidence"

    type: Literal["EvidenceStateDelta"] = "EvidenceStateDelta"
    kind: DeltaKind
    """A `window` carries prices and debt, and a `gate` is news about a target."""
    subject: str = Field(description="The id of what this is about.")
    before: dict[str, Any]
    after: dict[str, Any]
    reasons: list[str]


class DeadLetter(Output):
    """An input that was refused. It changed nothing."""

    topic: ClassVar[str] = "dead-letters"

    type: Literal["DeadLetter"] = "DeadLetter"
    reason: str
    source: str | None = Field(None, description="Where it came from, such as a file and line or a topic position.")
    raw: str
    raw_encoding: Literal["text", "base64", "withheld"] = Field(
        "text", description="`withheld` where it could give away a seed or a probe; the journal keeps it."
    )
    raw_truncated: bool = False
    """It was cut at 64 KiB."""
