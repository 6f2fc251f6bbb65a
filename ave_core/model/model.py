"""The evidence under one policy, with what is fitted to it.

Each cache is a pure function of the evidence and the members, so a restored pool decides as one that never stopped,
and asking a question leaves no trace.
"""

import copy
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from ave_core.events.control import GateAudit, GateAuditItem
from ave_core.exact import clip, exp
from ave_core.fleet import MemberState, Roster, VerifierState, WorkerState, typical_cost
from ave_core.model import constants
from ave_core.model.belief import Tables
from ave_core.model.costs import Cost
from ave_core.model.evidence import Evidence
from ave_core.model.fit import Fit
from ave_core.model.ledger import MOST_ROWS, Answer, Row, items_of, labels_of
from ave_core.model.panel import Panel, kin_of
from ave_core.model.reliability import DEEPEST, Abilities, Outlook
from ave_core.model.trust import Trust
from ave_core.policy import Policy
from ave_core.records import Case, Unit, UnitSpec

_FOLDS = 4


class Prior(NamedTuple):
    """A candidate's chance of a defect before any verdict."""

    p_defect: float
    lead: float
    features: dict[str, float]
    """What each feature adds to the log-odds."""


class Model:
    def __init__(
        self, evidence: Evidence, workers: dict[str, WorkerState], verifiers: dict[str, VerifierState], policy: Policy
    ) -> None:
        self.evidence, self.workers, self.verifiers, self.policy = evidence, workers, verifiers, policy
        self.newly_quarantined: list[str] = []
        """Verifiers whose quarantine the life cycle has yet to announce and time."""
        self._others: dict[str, tuple[Policy, Panel, Tables, Panel]] = {}
        self.policy_changed()

    def policy_changed(self) -> None:
        self._follow(self.policy)
        self.drop_fit()

    def _follow(self, policy: Policy) -> None:
        self.policy, self.on, self.has_target = policy, policy.mechanisms, policy.has_target()
        self.plain = policy.preset != "default"
        """The published policies count a recommendation as a whole success or failure, and retries with the rest."""

    def worker_changed(self, worker: WorkerState, *, renewed: bool, priors: bool) -> None:
        """A `renewed` worker is another model behind the same id. `priors`: its skills or cost are new."""
        if renewed:
            self._forget(worker, constants.KEPT_ACROSS_VERSIONS)
        self.drop("roster", *["abilities"] * (renewed or priors))
        if "panel" in vars(self):
            self.panel.memo.clear()

    def worker_removed(self, worker: WorkerState) -> None:
        """Its slot goes to a newcomer, who must start with no record."""
        self._forget(worker, 0.0)

    def _forget(self, worker: WorkerState, results_kept: float) -> None:
        self.evidence.reliability.forget(worker.slot, results_kept)
        self.evidence.archive.evict(worker.id)
        self.evidence.attempt_costs.pop(worker.id, None)

    def verifier_changed(self, verifier: VerifierState, *, fresh: bool) -> None:
        """A `fresh` verifier is new, or another model behind the same id."""
        if fresh:
            self.evidence.trust[verifier.id] = Trust()
            self.evidence.check_costs.pop(verifier.id, None)
        self.drop_fit()

    def drop(self, *caches: str) -> None:
        for name in caches:
            self.__dict__.pop(name, None)

    def drop_fit(self) -> None:
        self.drop("fit", "levels", "labels", "tables", "panel", "check_rates", "usual_check_cost", "least_check_cost")

    # Workers

    @cached_property
    def roster(self) -> Roster:
        costs = self.evidence.attempt_costs
        learned = {name: replace(one, cost=_rate(costs, one)) for name, one in self.workers.items() if name in costs}
        roster = Roster(self.workers)
        if learned:
            roster.cost = np.array([one.cost for one in (self.workers | learned).values()])
            roster.typical_cost = typical_cost((self.workers | learned).values())
        return roster

    @cached_property
    def abilities(self) -> Abilities:
        return Abilities(self.evidence.reliability, self.roster)

    def depth(self, failures: int) -> int:
        return 0 if self.plain else failures if failures < DEEPEST else DEEPEST

    def outlook(self, task_class: str, failures: int) -> Outlook:
        return self.abilities.outlook(task_class, self.depth(failures))

    # Verifiers

    @cached_property
    def fit(self) -> Fit:
        return self._fit(self._rows())

    @cached_property
    def labels(self) -> int:
        """How many representative outcomes the fit has seen."""
        return sum([not row.probe for row in self._rows()])

    @cached_property
    def levels(self) -> dict[str | None, float]:
        return dict(self.evidence.ledger.levels)

    @cached_property
    def tables(self) -> Tables:
        """While audits go unanswered, nobody is checking the checkers."""
        return Tables(self.fit, cautious=self.evidence.audits.stale)

    @cached_property
    def panel(self) -> Panel:
        return Panel(self.tables, list(self.verifiers.values()), self.evidence.trust)

    def _rows(self) -> list[Row]:
        probes, labels = self.on["probe_trust"], self.on["verifier_learning"]
        return [row for row in self.evidence.ledger.rows.values() if (probes if row.probe else labels)]

    def _fit(self, rows: Sequence[Row]) -> Fit:
        return Fit(
            items_of(rows, self.verifiers, self.levels),
            labels_of(rows, self.on["fading"], self.evidence.ledger.answered),
            [verifier.family for verifier in self.verifiers.values()],
            [verifier.kind for verifier in self.verifiers.values()],
            correlated=self.on["verifier_diversity"],
            correlations=self.on["correlation_learning"],
        )

    def is_quarantined(self, verifier_id: str) -> bool:
        return self.evidence.trust[verifier_id].quarantined

    def is_measured(self, verifier: VerifierState) -> bool:
        """Whether labels have shown how often it rejects good work."""
        return self.fit.pairs.counts.item(0, verifier.slot, verifier.slot) >= constants.LEAST_SAMPLE // 3

    # Candidates

    def prior(self, case: Case, unit: UnitSpec, failure: float) -> Prior:
        """`failure` is the chance that its worker fails at such work."""
        (per_anomaly, per_novelty), regression = constants.SUSPICION, self.fit.regression
        usual = self.evidence.reliability.defect_odds(case.task_class)
        lead = failure / (1.0 - failure) / usual
        if case.spec.provenance_anomaly or unit.novelty:
            lead *= exp(per_anomaly * case.spec.provenance_anomaly + per_novelty * unit.novelty)
        log_odds, features = regression.effects(case.task_class, case.spec.worker_id, case.features or {})
        odds = self.levels.get(case.task_class, usual) * lead * exp(clip(log_odds, -8.0, 8.0))
        return Prior(clip(odds / (1.0 + odds), 1e-4, 1.0 - 1e-4), lead, features)

    def row_of(self, item: GateAuditItem) -> Row:
        scores, answers = item.scores or {}, []
        for name in item.verdicts | scores:
            epoch, word = self.verifiers[name].epoch if name in self.verifiers else 0, item.verdicts.get(name)
            answers.append(Answer(name, epoch, None if word is None else word == "reject", scores.get(name)))
        return Row(item.task_class, item.good, answers, probe=item.probe, features=item.features)

    def p_defect_afresh(self, case: Case) -> float:
        """By the present fit and the machines' verdicts, for a candidate that was weighed by an earlier fit."""
        kin = kin_of(case, self.workers, self.panel)
        answers = [
            Answer(name, vote.epoch, vote.rejects, vote.score, self.verifiers[name].slot in kin)
            for name, vote in case.votes.items()
            if self.verifiers[name].kind != "human" and (vote.rejects is not None or vote.score is not None)
        ]
        row = Row(case.task_class, True, answers, worker_id=case.spec.worker_id, lead=case.lead, features=case.features)
        return float(self.fit.p_defect(items_of([row], self.verifiers, self.levels)).item(0))

    def held_out(self, event: GateAudit) -> list[float]:
        """Each item's `p_defect` by a fit to the audit's other items, which did not see its label."""
        rows, found = list(map(self.row_of, event.items)), np.zeros(len(event.items))
        for fold in range(min(_FOLDS, len(rows))):
            others = [row for number, row in enumerate(rows) if number % _FOLDS != fold and not row.probe]
            fit = self._fit(others[:: 1 + len(others) // MOST_ROWS])
            found[fold::_FOLDS] = fit.p_defect(items_of(rows[fold::_FOLDS], self.verifiers, self.levels))
        chances: list[float] = found.tolist()
        return chances

    # Costs

    @cached_property
    def check_rates(self) -> list[float]:
        """What each verifier costs for a candidate of size 1."""
        return [_rate(self.evidence.check_costs, verifier) for verifier in self.verifiers.values()]

    @cached_property
    def usual_check_cost(self) -> float:
        """The median among the checks that AVE chooses, so that cheap automatic ones make no reviewer look dear.

        A lone dear option is no yardstick for itself, though: it never exceeds the median among all machines, or
        the default cost of 1 if that is more.
        """
        machines = [
            replace(one, cost=self.check_rates[one.slot]) for one in self.verifiers.values() if one.kind != "human"
        ]
        return min(typical_cost(one for one in machines if not one.automatic), max(typical_cost(machines), 1.0))

    @cached_property
    def least_check_cost(self) -> float:
        """In usual checks."""
        return min(self.check_rates, default=0.0) / self.usual_check_cost

    def expected_review(self, review_cost: float) -> float:
        """What checking a candidate of this size usually costs."""
        return review_cost * self.evidence.typical.checks * self.usual_check_cost

    def check_cost(self, case: Case, verifier: VerifierState) -> float:
        return case.review_cost * self.check_rates[verifier.slot]

    def attempt_cost(self, unit: Unit, worker: WorkerState) -> float:
        return unit.spec.compute_cost * _rate(self.evidence.attempt_costs, worker)

    def escalation_cost(self, case: Case) -> float:
        """What one counts for against `human_capacity`: a check by the cheapest person, or else a typical one."""
        people = [self.check_rates[slot] for slot in self.panel.people & self.panel.usable]
        return case.review_cost * min(people, default=self.usual_check_cost)

    # Other policies

    def under(self, name: str, policy: Policy, without: frozenset[str]) -> "Model":
        """The same under another policy, and without some verifiers. What is fitted is kept under `name`."""
        panel, _, _ = self.panel, self.roster, self.abilities  # made first, so that the copy shares them
        other = copy.copy(self)
        other._follow(policy)
        kept = self._others.get(name)
        if kept is None or kept[0] is not policy or kept[1] is not panel:
            if kept is not None and kept[0] is policy and kept[1].tables is self.tables:
                other.tables = kept[2]
            elif other.on != self.on:
                other.drop("fit", "tables")
            other.drop("panel")
            other.panel.usable -= {self.verifiers[one].slot for one in without & self.verifiers.keys()}
            kept = self._others[name] = policy, panel, other.tables, other.panel
        other.drop("labels")
        other.fit, other.tables, other.panel = kept[2].fit, kept[2], kept[3]
        other.panel.memo.clear()
        return other


def _rate(costs: dict[str, Cost], member: MemberState) -> float:
    learned = costs.get(member.id)
    return member.cost if learned is None or learned.declared != member.cost else learned.rate
