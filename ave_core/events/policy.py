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
    escape_target: Target | Literal["none"] | None = Field(
        None, description="The most that may be defective, as a share of what AVE accepts with no person."
    )
    false_reject_target: Target | Literal["none"] | None = Field(
        None, description="The most that may be good, as a share of what AVE rejects on evidence with no person."
    )
    confidence: Annotated[float, Field(ge=0.5, le=0.999)] | None = Field(None, description="For each target.")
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
