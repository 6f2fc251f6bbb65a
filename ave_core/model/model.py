"""The evidence under one policy, with what is fitted to it.

Each cache is a pure function of the evidence and the members, so a restored pool decides as one that never stopped.
"""

import copy
from functools import cached_property

from msgspec.structs import replace

from ave_core.exact import power
from ave_core.fleet import Roster, VerifierState, WorkerState
from ave_core.model.evidence import Evidence
from ave_core.model.fit import Fit
from ave_core.model.panel_model import PanelModel
from ave_core.model.reliability import Table
from ave_core.model.trust import Trust
from ave_core.policy import Policy
from ave_core.records import Case, Unit
from ave_core.tuning import TUNINGS

_MEASURED_VERDICTS = 10.0


class Model:
    def __init__(
        self, evidence: Evidence, workers: dict[str, WorkerState], verifiers: dict[str, VerifierState], policy: Policy
    ) -> None:
        self.evidence, self.workers, self.verifiers, self.policy = evidence, workers, verifiers, policy
        self.newly_quarantined: list[str] = []
        """Verifiers whose quarantine the life cycle has yet to announce and time."""
        self._others: dict[str, tuple[Policy, PanelModel, Fit, PanelModel]] = {}
        self.policy_changed()

    def policy_changed(self) -> None:
        self.on = self.policy.mechanisms
        self.tuning = TUNINGS[self.policy.preset]
        self._niche_bonuses: dict[int, float] = {}
        self.drop("roster", "fit", "panels")

    def worker_changed(self, worker: WorkerState, *, renewed: bool, priors: bool) -> None:
        """A `renewed` worker is another model behind the same id. `priors`: its skills or cost are new."""
        if renewed:
            self.evidence.reliability.forget(worker.slot)
            self.evidence.archive.evict(worker.id)
        if renewed or priors:
            self.evidence.reliability.revision += 1
        self.drop("roster")
        if "panels" in vars(self):
            self.panels.separation.clear()

    def worker_removed(self, worker: WorkerState) -> None:
        """Its slot goes to a newcomer, who must start with no record."""
        self.evidence.reliability.forget(worker.slot, wholly=True)
        self.evidence.archive.evict(worker.id)

    def verifier_changed(self, verifier: VerifierState, *, fresh: bool) -> None:
        """A `fresh` verifier is new, or another model behind the same id."""
        if fresh:
            self.evidence.trust[verifier.id] = Trust()
        self.drop("fit", "panels")

    def drop(self, *caches: str) -> None:
        for name in caches:
            self.__dict__.pop(name, None)

    @cached_property
    def roster(self) -> Roster:
        return Roster(self.workers)

    @cached_property
    def fit(self) -> Fit:
        return Fit(self.evidence.ledger, list(self.verifiers.values()), self.on)

    @cached_property
    def panels(self) -> PanelModel:
        return PanelModel(self.fit, self.evidence.trust, self.evidence.audits, self.tuning)

    def niche_bonus(self, crowd: int) -> float:
        found = self._niche_bonuses.get(crowd)
        if found is None:
            found = self._niche_bonuses[crowd] = 1.0 / power(1.0 + crowd, self.tuning.niche_exponent)
        return found

    def table(self, task_class: str, depth: int) -> Table:
        """The table for such work, made or refitted if need be."""
        reliability, depth = self.evidence.reliability, 0 if self.tuning.published else depth
        return reliability.current(task_class, depth) or reliability.refitted(
            task_class, depth, self.roster, self.on["fading"]
        )

    def expected_review(self, review_cost: float) -> float:
        """What checking a candidate of this size usually costs."""
        return review_cost * self.evidence.typical.checks * self.panels.typical_cost

    @property
    def usual_check_cost(self) -> float:
        return self.panels.typical_cost

    def check_cost(self, case: Case, verifier: VerifierState) -> float:
        return case.review_cost * verifier.cost

    def attempt_cost(self, unit: Unit, worker: WorkerState) -> float:
        return unit.spec.compute_cost * worker.cost

    def escalation_cost(self, case: Case) -> float:
        """What one counts for against `human_capacity`."""
        return case.review_cost * self.panels.typical_cost

    def is_quarantined(self, verifier_id: str) -> bool:
        return self.evidence.trust[verifier_id].quarantined

    def is_measured(self, verifier: VerifierState) -> bool:
        """Whether labels have shown how often it rejects good work."""
        return self.fit.count.item(0, verifier.slot) >= _MEASURED_VERDICTS

    def for_asking(self, task_class: str, depth: int) -> "Model":
        """A model in which a question about such work leaves no trace. Any refit is made on a copy."""
        if self.evidence.reliability.current(task_class, 0 if self.tuning.published else depth) is not None:
            return self
        return self._apart(task_class)

    def under(self, name: str, policy: Policy, without: frozenset[str], task_class: str) -> "Model":
        """The same under another policy, and without some verifiers. What is fitted is kept under `name`."""
        panels, other = self.panels, self._apart(task_class)
        other.policy, other.on, other.tuning = policy, policy.mechanisms, TUNINGS[policy.preset]
        if other.tuning is not self.tuning:
            other.roster = copy.copy(self.roster)
            other.roster.scaled_fits, other._niche_bonuses = {}, {}
        if other.on != self.on or other.tuning is not self.tuning:
            kept = self._others.get(name)
            if kept is None or kept[0] is not policy or kept[1] is not panels:
                other.drop("fit", "panels")
                kept = self._others[name] = policy, panels, other.fit, other.panels
            other.fit, panels = kept[2:]
        other.panels = copy.copy(panels)
        other.panels.separation = {}
        for verifier_id in without & self.verifiers.keys():
            other.panels.usable_bits &= ~(1 << self.verifiers[verifier_id].slot)
        return other

    def _apart(self, task_class: str) -> "Model":
        roster, other = self.roster, copy.copy(self)
        other.roster = roster
        other.evidence = replace(self.evidence, reliability=self.evidence.reliability.view(task_class))
        return other
