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
    risk: Risk = 0.3
    value: Amount = 1.0
    review_cost: Amount = 1.0
    compute_cost: Amount = 1.0
    max_attempts: Attempts = 1
    max_parallel: Attempts = 1
    required_capabilities: Names = ()
    required_validators: Names = ()
    min_families: Annotated[int, Field(ge=0, le=limits.VERIFIERS)] = 1
    novelty: Share = 0.0
    deadline_s: Seconds | None = None
    human_checkpoint: bool = False
    features: Features | None = None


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
    provenance_anomaly: Share = 0.0
    supersedes: Name | None = None
    risk: Risk | None = None
    required_validators: Names = ()
    review_cost: Amount | None = None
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
    attempt: Attempts | None = Field(None, description="The assignment's `attempt`, so that a repeat ends no other.")


class VerificationResult(Input):
    """One run of one verifier on one candidate."""

    topic: ClassVar[str] = "verification-results"

    type: Literal["VerificationResult"] = "VerificationResult"
    candidate_id: Name
    verifier_id: Name
    verdict: Verdict | None = Field(None, description="May be left out where there is a `score`.")
    digest: Name | None = None
    validators: Names | None = Field(None, description="Those that ran; by default all that the verifier declares.")
    run: Annotated[int, Field(ge=1, le=limits.RUNS)] = 1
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
    source: Literal["audit", "incident"]
    retracted: bool = Field(False, description="Withdraws this source's earlier outcome.")
    by: Name | None = None
    reason: Reason | None = None
