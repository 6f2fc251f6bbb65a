"""Inputs that only operators may publish."""

from typing import Annotated, Literal

from pydantic import Field

from ave_core import limits
from ave_core.events.base import (
    Amount,
    Control,
    Features,
    Model,
    Name,
    Names,
    Reason,
    Risk,
    Score,
    Seconds,
    Share,
    Slots,
    Version,
)
from ave_core.events.policy import PolicyUpdate as PolicyUpdate

VerifierKind = Literal["test", "static", "model", "human"]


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
    retracted: bool = Field(False, description="Withdraws this person's earlier decision.")
