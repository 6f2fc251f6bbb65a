"""Inputs that producers, workers and verifiers publish."""

from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, model_validator

from ave_core import limits
from ave_core.events.base import Amount, Features, Input, Name, Names, Reason, Risk, Score, Seconds, Share

Attempts = Annotated[int, Field(ge=1, le=limits.ATTEMPTS)]
Verdict = Literal["accept", "reject", "error", "skipped"]


class WorkUnit(Input):
    """A piece of work to route."""

    topic: ClassVar[str] = "work-units"

    type: Literal["WorkUnit"] = "WorkUnit"
    work_unit_id: Name
    task_class: Name
    """The kind of work. AVE learns about each class separately."""
    risk: Risk = 0.3
    """From 0 to 1, or `low` (0.1), `medium` (0.3), `high` (0.6) or `critical` (0.9)."""
    value: Amount = 1.0
    """Valuable work goes first when work has to wait."""
    review_cost: Amount = 1.0
    """A check costs this times the verifier's `cost`."""
    compute_cost: Amount = 1.0
    """An attempt costs this times the worker's `cost`."""
    max_attempts: Attempts = 1
    """Attempts in all."""
    max_parallel: Attempts = 1
    """Attempts at once."""
    required_capabilities: Names = ()
    """Those that a worker must have."""
    required_validators: Names = ()
    """Named checks that must pass."""
    min_families: Annotated[int, Field(ge=0, le=limits.VERIFIERS)] = 1
    """The least floor."""
    novelty: Share = 0.0
    """From 0 to 1: how unfamiliar the work is."""
    deadline_s: Seconds | None = None
    """Counted from when AVE reads the unit."""
    human_checkpoint: bool = False
    """A person must approve the work."""
    features: Features | None = None
    """Up to 64 named numbers, strings or booleans that may predict defects, such as lines changed."""


class Cancel(Input):
    """The work is no longer wanted."""

    topic: ClassVar[str] = "work-units"

    type: Literal["Cancel"] = "Cancel"
    work_unit_id: Name


class Candidate(Input):
    """A worker's answer to a work unit. Immutable: a changed answer is a new candidate that `supersedes` it."""

    topic: ClassVar[str] = "candidates"

    type: Literal["Candidate"] = "Candidate"
    candidate_id: Name
    work_unit_id: Name
    worker_id: Name
    digest: Name | None = None
    """Names the content, as a commit hash does. Passing verdicts must repeat it."""
    provenance_anomaly: Share = 0.0
    """From 0 to 1: how suspicious its origin is."""
    supersedes: Name | None = None
    """The id of the candidate that it replaces."""
    risk: Risk | None = None
    """Raises the unit's."""
    required_validators: Names = ()
    """Added to the unit's."""
    review_cost: Amount | None = None
    """Replaces the unit's."""
    features: Features | None = Field(None, description="Laid over those of its unit.")
    cost: Amount | None = Field(None, description="What the attempt really cost.")
    by: Name | None = Field(None, description="The worker that sent it, which may supersede only its own candidates.")


class AttemptEnded(Input):
    """An attempt ended without a candidate."""

    topic: ClassVar[str] = "candidates"

    type: Literal["AttemptEnded"] = "AttemptEnded"
    work_unit_id: Name
    worker_id: Name
    reason: Literal["infra", "gave_up"]
    """Only giving up counts against the worker."""
    attempt: Attempts | None = Field(None, description="The assignment's `attempt`, so that a repeat ends no other.")


class VerificationResult(Input):
    """One run of one verifier on one candidate."""

    topic: ClassVar[str] = "verification-results"

    type: Literal["VerificationResult"] = "VerificationResult"
    candidate_id: Name
    verifier_id: Name
    verdict: Verdict | None = Field(None, description="May be left out where there is a `score`.")
    digest: Name | None = None
    """Of the content that was checked."""
    validators: Names | None = Field(None, description="Those that ran; by default all that the verifier declares.")
    run: Annotated[int, Field(ge=1, le=limits.RUNS)] = 1
    """Higher for each rerun."""
    score: Score | None = Field(None, description="On the verifier's own scale, in either direction.")
    cost: Amount | None = Field(None, description="What the check really cost.")

    @model_validator(mode="after")
    def _says_something(self) -> Self:
        if self.verdict is None and self.score is None:
            raise ValueError("verdict: is required where there is no score")
        return self


class Outcome(Input):
    """Ground truth about a candidate, learned later."""

    topic: ClassVar[str] = "outcomes"

    type: Literal["Outcome"] = "Outcome"
    candidate_id: Name
    good: bool
    """False for a defect."""
    source: Literal["audit", "incident"]
    """An answer to an audit, or a defect found in use."""
    retracted: bool = Field(False, description="Withdraws this source's earlier outcome.")
    by: Name | None = None
    reason: Reason | None = None
