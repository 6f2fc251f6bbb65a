"""A new candidate's danger score, its floor, and the chance that it is defective before any verdict."""

import math
from typing import Any

from msgspec import Struct

from ave_core.decide.presets import method_of
from ave_core.exact import exp
from ave_core.model.model import Model, Prior
from ave_core.model.reliability import spread_of
from ave_core.records import Case, UnitSpec

HUMAN_DANGER = 0.65
_FEATURES_NAMED = 3


class Assessment(Struct, gc=False):
    danger: float
    terms: dict[str, float]
    """What the danger is the sum of."""
    floor: int
    floor_reason: str
    needs_human: bool
    prior: Prior

    def apply_to(self, case: Case) -> None:
        case.danger, case.floor, case.floor_reason = self.danger, self.floor, self.floor_reason
        case.needs_human, case.prior, case.lead = self.needs_human, self.prior.p_defect, self.prior.lead
        case.features_note = _features_note(case, self.prior.features) if self.prior.features else ""

    def working(self, case: Case) -> dict[str, Any]:
        shown = {"terms": self.terms, "danger": self.danger, "floor": self.floor, "floor_reason": self.floor_reason}
        shown |= {"prior": self.prior.p_defect, "features": self.prior.features}
        return {"kind": "danger", "candidate_id": case.id, **shown}


def risk_floor(risk: float) -> int:
    return 1 + (risk >= 0.25) + (risk >= 0.5)


def danger_floor(danger: float) -> int:
    return 1 + (danger >= 0.30) + (danger >= HUMAN_DANGER)


def assess(case: Case, unit: UnitSpec, model: Model) -> Assessment:
    """The case's danger, floor and prior. No price or feature enters a floor, so none can lower it."""
    alpha, beta = worker_posterior(model, case)
    failure = beta / (alpha + beta)
    escapes = model.evidence.audits.by_class.get(case.task_class)
    signs = {
        "risk": case.risk,
        "worker failure rate": failure,
        "route uncertainty": min(spread_of(alpha, beta) / 0.25, 1.0),
        "correlated workers": min(case.attempt.crowd / 3.0, 1.0),
        "novelty": unit.novelty,
        "provenance anomaly": case.spec.provenance_anomaly,
        "class escape rate": escapes.shrunk_rate() if escapes else 0.0,
    }
    terms = {name: weight * signs[name] for name, weight in method_of(model).danger_weights.items()}
    danger = min(math.fsum(terms.values()), 1.0)
    floor, floor_reason = max(unit.min_families, 1), "the unit's minimum"
    if model.on["floors"]:
        if risk_floor(case.risk) >= floor:
            floor, floor_reason = risk_floor(case.risk), f"risk {case.risk:g}"
        if danger_floor(danger) > floor:
            floor, floor_reason = danger_floor(danger), f"danger {danger:.2f}"
    needs_human = unit.human_checkpoint or (model.policy.human_checkpoint_on_danger and danger >= HUMAN_DANGER)
    return Assessment(danger, terms, floor, floor_reason, needs_human, model.prior(case, unit, failure))


def worker_posterior(model: Model, case: Case) -> tuple[float, float]:
    """Alpha and beta for the candidate's worker in its class. A stranger has the class's rate, as of four results."""
    worker = model.workers.get(case.spec.worker_id)
    if worker is None or not model.on["posteriors"]:
        success = 1.0 / (1.0 + model.evidence.reliability.defect_odds(case.task_class))
        return 4.0 * success, 4.0 * (1.0 - success)
    return method_of(model).posterior(model, case.task_class, case.attempt.depth, worker.slot)


def _features_note(case: Case, effects: dict[str, float]) -> str:
    """Names the features that change the odds by a fifth or more, the strongest first."""
    named = []
    for name in sorted(effects, key=lambda name: -abs(effects[name]))[:_FEATURES_NAMED]:
        if abs(effects[name]) >= 0.2:
            value = (case.features or {}).get(name)
            shown = "missing" if value is None else f"{value:g}" if isinstance(value, float) else str(value)[:40]
            named.append(f"{name} {shown} by {exp(effects[name]):.2g}")
    return f"features multiply the odds of a defect: {', '.join(named)}" if named else ""
