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
    """Members that tend to make the same mistakes share one."""
    version: Version | None = None
    """Change it when the model changes, so that old evidence counts for less."""
    capacity: Slots = None
    """Attempts or checks at once; `unlimited` or null lifts the limit."""
    cost: Amount | None = None
    """Of one attempt or check, in a unit of your choice."""
    operator: Name | None = None
    """Who runs it."""
    provider: Name | None = None
    """Who supplies its model."""
    available: bool | None = None
    """If false, it gets no new work."""
    timeout_s: Seconds | None = None
    """How long AVE waits for it: by default an hour, or seven days for a human."""


class Worker(Member):
    """Registers or changes a worker. An omitted field stays as it was."""

    type: Literal["Worker"] = "Worker"
    worker_id: Name
    skills: Annotated[dict[Name, Share], Field(max_length=limits.TASK_CLASSES)] | None = None
    """Maps a task class to a declared fit from 0 to 1. Other classes get 0.5."""
    capabilities: Names | None = None
    """Names that work units may require."""
    max_risk: Risk | None = None
    """The riskiest work that it may take."""
    hosted: bool | None = None
    network_access: bool | None = None
    context_tokens: Slots = None


class Verifier(Member):
    """Registers or changes a verifier. An omitted field stays as it was."""

    type: Literal["Verifier"] = "Verifier"
    verifier_id: Name
    kind: VerifierKind | None = None
    """Sets the error rates that AVE assumes at first."""
    validators: Names | None = None
    """The named checks that it runs."""
    automatic: bool | None = None
    """It runs on every candidate without being asked."""
    max_runs: Annotated[int, Field(ge=1, le=limits.RUNS)] | None = None
    """Above 1, a rejection is rerun in case it was a flake."""
    may_skip: bool | None = Field(None, description="Whether its `skipped` satisfies its validators.")


class GateAuditItem(Model):
    item_id: Name
    task_class: Name | None = None
    good: bool
    """The truth."""
    probe: bool = False
    """It is a planted defect."""
    verdicts: Annotated[
        dict[Name, Literal["accept", "reject"]], Field(default_factory=dict, max_length=limits.VERIFIERS)
    ]
    """Maps a verifier's id to `accept` or `reject`."""
    scores: Annotated[dict[Name, Score], Field(max_length=limits.VERIFIERS)] | None = None
    """Maps a verifier's id to a number."""
    features: Features | None = None


class GateAudit(Control):
    """Verdicts on items whose truth is known."""

    type: Literal["GateAudit"] = "GateAudit"
    audit_id: Name
    items: Annotated[tuple[GateAuditItem, ...], Field(max_length=limits.GATE_AUDIT_ITEMS)]
    """A list of `GateAuditItem`."""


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
    """Of the content that the person saw."""
    by: Name | None = None
    reason: Reason | None = None
    retracted: bool = Field(False, description="Withdraws this person's earlier decision.")
