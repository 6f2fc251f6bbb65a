"""The event that changes a pool's policy."""

from typing import Annotated, Literal

from pydantic import Field, ValidationError, ValidatorFunctionWrapHandler, field_validator

from ave_core import limits
from ave_core.events.base import Budget, Control, Positive, Seconds, Share
from ave_core.policy import TARGET_NAMES, Mechanism, Preset, RiskBand, TargetName

Target = Annotated[float, Field(ge=1e-6, lt=1)]


class PolicyUpdate(Control):
    """Changes the pool's policy. An omitted field stays as it was."""

    type: Literal["PolicyUpdate"] = "PolicyUpdate"
    preset: Preset | None = None
    """Resets the switches."""
    mechanisms: dict[Mechanism, bool] | None = Field(None, description="Switches, laid over the preset's.")
    seed: Annotated[int, Field(ge=-(2**63), lt=2**63)] | None = None
    """The source of every random draw. It is secret by default; set it only to reproduce a run."""
    window_s: Seconds | None = None
    """How often prices move. A window should hold ten or more work units."""
    review_capacity: Budget = None
    """The budget for machine checks, as a mean cost for each window. `unlimited` or null lifts it."""
    compute_capacity: Budget = None
    """The same for attempts."""
    human_capacity: Budget = None
    """The same for reviews and escalations."""
    target_utilization: Annotated[float, Field(gt=0, le=1)] | None = None
    """The share of each budget to aim for."""
    escape_cost: Positive | None = None
    """With no target: what an escape costs, in false rejects. It is multiplied by 1 + risk."""
    audit_rate: Share | None = None
    """The share of decisions to audit. Under a target it is a minimum, and a new pool asks more often."""
    max_stages: Annotated[int, Field(ge=1, le=100)] | None = None
    """Rounds of checks. With fewer, more verifiers are asked at once."""
    max_deferred: Annotated[int, Field(ge=0, le=limits.OPEN_UNITS)] | None = None
    """How many units may wait before work is shed."""
    max_wait_s: Seconds | None = None
    """How long a unit or an escalation may wait."""
    early_hold_s: Seconds | None = None
    """How long an early event waits for its unit, candidate or verifier."""
    quarantine_s: Seconds | None = None
    """How long a verifier that keeps passing probes is left out."""
    outcome_horizon_s: Seconds | None = None
    """How long settled work is remembered."""
    separate_operators: bool | None = None
    """Bars a verifier that has the author's `operator`."""
    separate_providers: bool | None = None
    """Bars a verifier that has the author's `provider`."""
    human_checkpoint_on_danger: bool | None = None
    """Calls for a person from a danger of 0.65."""
    escape_target: Target | Literal["none"] | None = Field(
        None, description="The most that may be defective, as a share of what AVE accepts with no person."
    )
    """The word `none` lifts it; a null does not."""
    false_reject_target: Target | Literal["none"] | None = Field(
        None, description="The most that may be good, as a share of what AVE rejects on evidence with no person."
    )
    """Vetoes by required validators are not counted."""
    confidence: Annotated[float, Field(ge=0.5, le=0.999)] | None = Field(None, description="For each target.")
    """It says how sure AVE must be, from 0.5 to 0.999."""
    risk_targets: dict[RiskBand, dict[TargetName, Target]] | None = Field(
        None, description="Targets that a risk class has in place of the pool's. It replaces the whole map."
    )

    @field_validator(*TARGET_NAMES, mode="wrap")
    @classmethod
    def _explain_target(cls, value: object, validate: ValidatorFunctionWrapHandler) -> object:
        try:
            return validate(value)
        except ValidationError:
            raise ValueError("should be a share above 0 and below 1, such as 0.02 for 2%, or none") from None
