"""What a synthetic world is made of. The engine is told ids, families, costs and declared skills, and nothing else."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from ave_core.events.control import VerifierKind

WINDOW_S = 60.0
RISKS = (0.1, 0.3, 0.6, 0.9)
HIGH_RISK = 0.5


@dataclass(frozen=True)
class TaskClass:
    name: str
    share: float
    review_cost: float = 1.0
    novelty: float = 0.0
    validators: tuple[str, ...] = ()
    rare: bool = False


@dataclass(frozen=True)
class WorkerSpec:
    id: str
    family: str
    cost: float
    success: float
    """The chance that a first attempt is good, in a class that `by_class` does not name."""
    by_class: Mapping[str, float] = field(default_factory=dict)
    claims: float = 0.8
    """The fit that it declares for every class, which need not be true."""
    latency_s: float = 60.0
    capacity: int | None = None


@dataclass(frozen=True)
class VerifierSpec:
    id: str
    family: str
    lineage: str
    """Hidden. Verifiers of one lineage share blind spots, whatever their families say."""
    cost: float
    catches: float
    false_alarms: float
    by_class: Mapping[str, float] = field(default_factory=dict)
    kind: VerifierKind = "model"
    validators: tuple[str, ...] = ()
    latency_s: float = 20.0
    capacity: int | None = None
    probe_catches: float | None = None
    """Its catch rate on probes, where they are unlike real defects or it can tell them apart."""


@dataclass(frozen=True)
class Change:
    """Something that holds for part of a run, which goes from 0 to 1 as its work units arrive.

    `decline`: the subjects' success or catch rates fall by `amount` on the probit scale, unannounced.
    `outage`: they fall silent, and the operator marks them unavailable a while later.
    `load`: work arrives `amount` times as fast. `mix`: the classes trade shares, the commonest with the rarest.
    """

    kind: Literal["decline", "outage", "load", "mix"]
    start: float
    end: float = math.inf
    subjects: tuple[str, ...] = ()
    amount: float = 0.0


@dataclass(frozen=True)
class World:
    name: str
    about: str
    classes: tuple[TaskClass, ...]
    workers: tuple[WorkerSpec, ...]
    verifiers: tuple[VerifierSpec, ...]
    changes: tuple[Change, ...] = ()
    watched: tuple[str, ...] = ()
    """The members whose share of the work is followed through the run."""
    length: float = 1.0
    """How many times the usual number of units its story needs."""
    units_per_window: float = 10.0
    risk_mix: tuple[float, float, float, float] = (0.45, 0.33, 0.17, 0.05)
    max_attempts: int = 3
    min_families: int = 1

    difficulty: float = 0.25
    """The share of the variance of every worker's and verifier's errors that the item causes."""
    worker_correlation: float = 0.3
    """Of the rest, the share that workers of a family have in common."""
    verifier_correlation: float = 0.4
    """Of the rest, the share that verifiers have in common: three quarters by lineage, a quarter by family."""
    kin_leniency: float = 0.6
    """How much a verifier overlooks, on the probit scale, in work by its own family."""
    blind_share: float = 0.0
    """The share of defects that look like good work to every verifier. Only an audit or an escalation finds them."""
    glitch_rate: float = 0.01
    """The chance that an attempt crashes, or that a check ends in an error."""

    review_capacity: float = 40.0
    compute_capacity: float = 40.0
    human_reviews_per_window: float = 1.5
    human_cost: float = 8.0
    escape_cost: float = 3.0
    unit_price: float = 0.02
    """What a cost unit of review, compute or human attention is worth, where a typical work unit is worth 1."""

    audit_rate: float = 0.08
    incident_rate: float = 0.3
    """The share of escapes that are reported."""
    probe_rate: float = 0.02
    """Probes for each work unit."""

    def active(self, progress: float) -> tuple[Change, ...]:
        return tuple(change for change in self.changes if change.start <= progress < change.end)
