"""Inputs that only operators may publish."""

from typing import Annotated, ClassVar, Literal

from pydantic import Field

from ave_core import limits
from ave_core.events.base import (
    Amount,
    Budget,
    Features,
    Input,
    Model,
    Name,
    Names,
    Positive,
    Reason,
    Risk,
    Score,
    Seconds,
    Share,
    Slots,
    Version,
)
from ave_core.policy import Mechanism, Preset

VerifierKind = Literal["test", "static", "model", "human"]


class Control(Input):
    topic: ClassVar[str] = "control"


class PolicyUpdate(Control):
    """Changes the pool's policy. An omitted field stays as it was."""

    type: Literal["PolicyUpdate"] = "PolicyUpdate"
    preset: Preset | None = None
    mechanisms: dict[Mechanism, bool] | None = Field(None, description="Switches, laid over the preset's.")
    seed: Annotated[int, Field(ge=-(2**63), lt=2**63)] | None = None
    window_s: Seconds | None = None
    review_capacity: Budget = None
    compute_capacity: Budget = None
    human_capacity: Budget = None
    target_utilization: Annotated[float, Field(gt=0, le=1)] | None = None
    escape_cost: Positive | None = None
    audit_rate: Share | None = None
    max_stages: Annotated[int, Field(ge=1, le=100)] | None = None
    max_deferred: Annotated[int, Field(ge=0, le=limits.OPEN_UNITS)] | None = None
    max_wait_s: Seconds | None = None
    early_hold_s: Seconds | None = None
    quarantine_s: Seconds | None = None
    outcome_horizon_s: Seconds | None = None
    separate_operators: bool | None = None
    separate_providers: bool | None = None
    human_checkpoint_on_danger: bool | None = None


class Member(Control):
    """What workers and verifiers have in common."""

    family: Name | None = Field(None, description="Required the first time.")
    version: Version | None = None
    capacity: Slots = None
    cost: Amount | None = None
    operator: Name | None = None
    provider: Name | None = None
    available: bool | None = None
    timeout_s: Seconds | None = None


class Worker(Member):
    """Registers or changes a worker. An omitted field stays as it was."""

    type: Literal["Worker"] = "Worker"
    worker_id: Name
    skills: Annotated[dict[Name, Share], Field(max_length=limits.TASK_CLASSES)] | None = None
    capabilities: Names | None = None
    max_risk: Risk | None = None
    hosted: bool | None = None
    network_access: bool | None = None
    context_tokens: Slots = None


class Verifier(Member):
    """Registers or changes a verifier. An omitted field stays as it was."""

    type: Literal["Verifier"] = "Verifier"
    verifier_id: Name
    kind: VerifierKind | None = None
    validators: Names | None = None
    automatic: bool | None = None
    max_runs: Annotated[int, Field(ge=1, le=limits.RUNS)] | None = None
    may_skip: bool | None = Field(None, description="Whether its `skipped` satisfies its validators.")


class GateAuditItem(Model):
    item_id: Name
    task_class: Name | None = None
    good: bool
    probe: bool = False
    verdicts: Annotated[
        dict[Name, Literal["accept", "reject"]], Field(default_factory=dict, max_length=limits.VERIFIERS)
    ]
    scores: Annotated[dict[Name, Score], Field(max_length=limits.VERIFIERS)] | None = None
    features: Features | None = None


class GateAudit(Control):
    """Verdicts on items whose truth is known."""

    type: Literal["GateAudit"] = "GateAudit"
    audit_id: Name
    items: Annotated[tuple[GateAuditItem, ...], Field(max_length=limits.GATE_AUDIT_ITEMS)]


class Probe(Control):
    """This candidate, sent like any other, is known to be bad."""

    type: Literal["Probe"] = "Probe"
    candidate_id: Name


class Tick(Control):
    """Moves the clock."""

    type: Literal["Tick"] = "Tick"


class HumanDecision(Control):
    """A person resolves an escalation, or overrules a recommendation."""

    type: Literal["HumanDecision"] = "HumanDecision"
    candidate_id: Name
    action: Literal["accept", "reject"]
    digest: Name | None = None
    by: Name | None = None
    reason: Reason | None = None
