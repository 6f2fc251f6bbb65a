"""The registered workers and verifiers."""

import math
from collections.abc import Iterable, Sequence

import numpy as np
from msgspec import Struct

from ave_core.events.control import VerifierKind
from ave_core.exact import Array, power
from ave_core.policy import DAY_S
from ave_core.text import spelling

TIMEOUT_S = 3600.0
HUMAN_TIMEOUT_S = 7 * DAY_S
GROUPINGS = ("family", "operator", "provider")
UNDECLARED_FIT = 0.5
_LEAST_FIT = 1e-3
_MOST_CACHED = 1_000_000


class MemberState(Struct, kw_only=True):
    id: str
    slot: int
    """Its position in every per-worker or per-verifier array."""
    family: str
    version: str | None = None
    epoch: int = 0
    """Counts changes of version or family. Evidence names the epoch that earned it."""
    capacity: int | None = None
    cost: float = 1.0
    cost_stated: bool = False
    operator: str | None = None
    provider: str | None = None
    available: bool = True
    timeout_s: float | None = None
    busy: int = 0

    def has_room(self) -> bool:
        return self.capacity is None or self.busy < self.capacity


class WorkerState(MemberState, kw_only=True):
    skills: dict[str, float] = {}
    capabilities: tuple[str, ...] = ()
    max_risk: float = 1.0
    hosted: bool | None = None
    network_access: bool | None = None
    context_tokens: int | None = None


class VerifierState(MemberState, kw_only=True):
    kind: VerifierKind = "model"
    validators: tuple[str, ...] = ()
    automatic: bool = False
    max_runs: int = 1
    may_skip: bool = False
    checks: int = 0
    reruns: int = 0
    flakes: int = 0
    waiting: dict[str, None] = {}
    """Candidates that wait for one of its slots, oldest first."""

    def patience_s(self) -> float:
        return self.timeout_s or (HUMAN_TIMEOUT_S if self.kind == "human" else TIMEOUT_S)

    def flake_rate(self) -> float:
        """The share of its rerun rejections that passed later, under a uniform prior."""
        return (self.flakes + 1) / (self.reruns + 2)


def adopt_spellings(member: MemberState, members: Sequence[MemberState]) -> None:
    """Writes its family, operator and provider as the others do, so that two spellings are never two."""
    for grouping in GROUPINGS:
        if (own := getattr(member, grouping)) is not None:
            names, wanted = (getattr(other, grouping) for other in members if other is not member), spelling(own)
            setattr(member, grouping, next((name for name in names if name and spelling(name) == wanted), own))


def typical_cost(members: Iterable[MemberState]) -> float:
    """The median cost above zero. Prices are relative to it, so the unit of cost is the operator's choice."""
    costs = sorted(member.cost for member in members if member.cost > 0)
    return costs[len(costs) // 2] if costs else 1.0


class Roster:
    """The workers as arrays, for routing. Derived from their states, and rebuilt when one is changed."""

    def __init__(self, workers: dict[str, WorkerState]) -> None:
        self.workers = list(workers.values())
        self.families = {name: index for index, name in enumerate(dict.fromkeys(w.family for w in self.workers))}
        self.family = np.array([self.families[w.family] for w in self.workers], dtype=np.intp)
        self.cost = np.array([w.cost for w in self.workers])
        self.typical_cost = typical_cost(self.workers)
        self.free = np.array([w.available and w.has_room() for w in self.workers], dtype=bool)
        self._max_risk = np.array([w.max_risk for w in self.workers])
        self._lowest_ceiling = min((w.max_risk for w in self.workers), default=math.inf)
        self._everyone = np.ones(len(self.workers), dtype=bool)
        self._holders: dict[str, Array] = {}
        for worker in self.workers:
            for name in worker.capabilities:
                self._holders.setdefault(name, ~self._everyone)[worker.slot] = True
        self._skilled = [worker for worker in self.workers if worker.skills]
        self._fits: dict[tuple[str, float], Array] = {}

    def able(self, capabilities: tuple[str, ...], risk: float, among: Array | None = None) -> Array:
        """Who may take such work at all, busy or not. The mask may be shared, so it is not to be changed."""
        mask = self._everyone if among is None else among
        if risk > self._lowest_ceiling:
            mask = mask & (self._max_risk >= risk)
        for name in capabilities:
            mask = mask & self._holders.get(name, False)
        return mask

    def free_ceiling(self, capabilities: tuple[str, ...]) -> float:
        """The highest risk that a free worker with these capabilities may take; below zero if none is free."""
        return max(self._max_risk[self.able(capabilities, 0.0, self.free)].tolist(), default=-1.0)

    def fit(self, task_class: str, exponent: float = 1.0) -> Array:
        """Each worker's declared skill, to a power. Like a mask, it is not to be changed."""
        found = self._fits.get((task_class, exponent))
        if found is None:
            if len(self._fits) * (len(self.workers) + 100) > _MOST_CACHED:
                self._fits.clear()
            found = np.full(len(self.workers), UNDECLARED_FIT)
            for worker in self._skilled:
                if task_class in worker.skills:
                    found[worker.slot] = max(worker.skills[task_class], _LEAST_FIT)
            found = self._fits[task_class, exponent] = power(found, exponent)
        return found
