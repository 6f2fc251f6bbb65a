"""A pool's policy: the operator's settings, the mechanism switches, and the presets that set them."""

from typing import Literal, get_args

from msgspec import Struct, field

Preset = Literal["default", "ave-core", "full-ave", "diversity-static", "capability-static"]

RiskBand = Literal["low", "medium", "high", "critical"]
TargetName = Literal["escape_target", "false_reject_target"]
TARGET_NAMES: tuple[TargetName, ...] = get_args(TargetName)
NO_TARGET = "none"
"""Lifts a target. A null does not, because many clients write one for every field that they leave out."""

Mechanism = Literal[
    "posteriors",
    "niche_bonus",
    "family_caps",
    "independence_bonus",
    "temperature",
    "cost_routing",
    "archive",
    "verifier_diversity",
    "floors",
    "staging",
    "verifier_learning",
    "correlation_learning",
    "evidence_quorum",
    "probes",
    "probe_trust",
    "fading",
    "prices",
    "deferral",
]

MECHANISMS: tuple[Mechanism, ...] = get_args(Mechanism)

_AVE_CORE: tuple[Mechanism, ...] = (
    "posteriors",
    "niche_bonus",
    "temperature",
    "cost_routing",
    "verifier_diversity",
    "floors",
    "prices",
    "deferral",
)

PRESETS: dict[Preset, tuple[Mechanism, ...]] = {
    "default": tuple(name for name in MECHANISMS if name not in ("probe_trust", "archive")),
    "ave-core": _AVE_CORE,
    "full-ave": (*_AVE_CORE, "probes", "probe_trust"),
    "diversity-static": ("niche_bonus", "verifier_diversity"),
    "capability-static": (),
}

DAY_S = 86_400.0


def switches(preset: Preset) -> dict[Mechanism, bool]:
    return {name: name in PRESETS[preset] for name in MECHANISMS}


class Policy(Struct):
    """The settings in force. `PolicyUpdate` changes them, field by field."""

    preset: Preset = "default"
    mechanisms: dict[Mechanism, bool] = field(default_factory=lambda: switches("default"))
    window_s: float = 60.0
    review_capacity: float | None = None
    compute_capacity: float | None = None
    human_capacity: float | None = None
    target_utilization: float = 0.82
    escape_cost: float = 3.0
    audit_rate: float = 0.05
    max_stages: int = 8
    max_deferred: int = 10_000
    max_wait_s: float = 7 * DAY_S
    early_hold_s: float = 3600.0
    quarantine_s: float = DAY_S
    outcome_horizon_s: float = 90 * DAY_S
    separate_operators: bool = False
    separate_providers: bool = False
    human_checkpoint_on_danger: bool = False
    escape_target: float | None = None
    false_reject_target: float | None = None
    confidence: float = 0.9
    risk_targets: dict[RiskBand, dict[TargetName, float]] = {}

    def has_target(self) -> bool:
        return bool(self.escape_target or self.false_reject_target or any(self.risk_targets.values()))
