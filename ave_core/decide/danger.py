"""A new candidate's danger score, its floor, and the chance that it is defective before any verdict."""

import math
from typing import Any

from msgspec import Struct

from ave_core.exact import clip, with_odds
from ave_core.model.model import Model
from ave_core.model.reliability import spread_of
from ave_core.records import Case, UnitSpec

HUMAN_DANGER = 0.65
_LABEL_STRENGTH = 4.0
_PER_TRIAL = 0.04
_ANCHORED_STRENGTH = 50.0


class Assessment(Struct, gc=False):
    danger: float
    terms: dict[str, float]
    """What the danger is the sum of."""
    floor: int
    floor_reason: str
    needs_human: bool
    prior: float

    def apply_to(self, case: Case) -> None:
        case.danger, case.floor, case.floor_reason = self.danger, self.floor, self.floor_reason
        case.needs_human, case.prior = self.needs_human, self.prior

    def working(self, case: Case) -> dict[str, Any]:
        shown = {"terms": self.terms, "danger": self.danger, "floor": self.floor, "floor_reason": self.floor_reason}
        return {"kind": "danger", "candidate_id": case.id, **shown, "prior": self.prior}


def risk_floor(risk: float) -> int:
    return 1 + (risk >= 0.25) + (risk >= 0.5)


def danger_floor(danger: float) -> int:
    return 1 + (danger >= 0.30) + (danger >= HUMAN_DANGER)


def assess(case: Case, unit: UnitSpec, model: Model) -> Assessment:
    """The case's danger, floor and prior. No price enters them, so none can lower them."""
    alpha, beta = worker_posterior(model, case)
    failure = beta / (alpha + beta)
    weights, escapes = model.tuning.danger, model.evidence.audits.by_class.get(case.task_class)
    terms = {
        "risk": weights.risk * case.risk,
        "worker failure rate": weights.failure * failure,
        "route uncertainty": weights.uncertainty * min(spread_of(alpha, beta) / 0.25, 1.0),
        "correlated workers": weights.pressure * min(case.attempt.crowd / 3.0, 1.0),
        "novelty": weights.novelty * unit.novelty,
        "provenance anomaly": weights.anomaly * case.spec.provenance_anomaly,
        "class escape rate": weights.escapes * (escapes.shrunk_rate() if escapes else 0.0),
    }
    danger = min(math.fsum(terms.values()), 1.0)
    floor, floor_reason = max(unit.min_families, 1), "the unit's minimum"
    if model.on["floors"]:
        if risk_floor(case.risk) >= floor:
            floor, floor_reason = risk_floor(case.risk), f"risk {case.risk:g}"
        if danger_floor(danger) > floor:
            floor, floor_reason = danger_floor(danger), f"danger {danger:.2f}"
    needs_human = unit.human_checkpoint or (model.policy.human_checkpoint_on_danger and danger >= HUMAN_DANGER)
    suspicion = 1.0 + 2.0 * case.spec.provenance_anomaly + 0.5 * unit.novelty
    prior = clip(with_odds(failure, suspicion * _label_correction(model, case)), 0.01, 0.99)
    return Assessment(danger, terms, floor, floor_reason, needs_human, prior)


def worker_posterior(model: Model, case: Case) -> tuple[float, float]:
    """Alpha and beta for the candidate's worker in its class; the class's own rate for a stranger."""
    table = model.table(case.task_class, case.attempt.depth)
    worker = model.workers.get(case.spec.worker_id)
    if worker is None or not model.on["posteriors"]:
        return 4.0 * table.rate(), 4.0 * (1.0 - table.rate())
    if model.tuning.published:
        family = model.roster.families[worker.family]
        alphas, betas = table.family_posteriors(model.roster)
        return alphas.item(family), betas.item(family)
    return table.posterior(worker.slot)


def _label_correction(model: Model, case: Case) -> float:
    """The odds of a defect in the class by the audits, against those by the verifiers' own word."""
    trials, believed = 2.0, 0.7
    for table in model.evidence.reliability.tables[case.task_class]:
        trials, believed = trials + table.all_trials, believed + table.all_trials - table.all_wins
    believed /= trials
    rows, bad = model.fit.labelled(case.task_class)
    if not rows:
        rows, bad = model.fit.labelled(None)
    strength = _LABEL_STRENGTH + model.evidence.audits.anchor * (_ANCHORED_STRENGTH + _PER_TRIAL * trials)
    measured = (bad + strength * believed) / (rows + strength)
    return measured * (1.0 - believed) / ((1.0 - measured) * believed)
