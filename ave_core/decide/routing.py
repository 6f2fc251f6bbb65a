"""Chooses a worker: a hard filter, then a draw from a softmax over log utility."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Container, Iterable
from functools import lru_cache, reduce
from operator import mul
from typing import Any

import numpy as np
from msgspec import Struct

from ave_core.decide.presets import method_of
from ave_core.decide.situation import Situation
from ave_core.events.outputs import RouteStatus
from ave_core.exact import ONE, Array, count, power, total
from ave_core.fleet import WorkerState
from ave_core.model import constants
from ave_core.model.model import Model
from ave_core.records import RISK_BANDS, Unit, risk_band

_CLASSES_SAMPLED = 16


class Odds(Struct, gc=False):
    """Every worker's chance of being picked, with the working."""

    weights: Array
    eligible: Array
    eligible_count: int
    utility: Array
    terms: dict[str, Array]
    temperature: float
    notes: list[str]


class Pick(Struct, gc=False):
    worker: WorkerState
    propensity: float
    reason: str
    working: dict[str, Any] | None = None
    """Every worker's utility and probability, where the situation asks for them."""


def route(unit: Unit, situation: Situation, model: Model, allowed: Container[str] | None = None) -> Pick | None:
    """Who should make the unit's next attempt, among the `allowed` workers. Where nobody, `hindrance` says why."""
    if overdrawn(unit, situation):
        return None
    mask = feasible(model, unit)
    if allowed is not None:
        mask = mask & np.array([name in allowed for name in model.workers], dtype=bool)
    if not count(mask):
        return None
    return _draw(situation, model, unit, mask)


def overdrawn(unit: Unit, situation: Situation) -> str | None:
    """The resource, if any, whose debt holds this unit back."""
    if not situation.policy.mechanisms["deferral"]:
        return None
    if not situation.review.admits():
        return "review"
    if not situation.compute.admits():
        return "compute"
    short_of_people = situation.people_behind or (unit.spec.human_checkpoint and not situation.human.admits())
    return "human attention" if short_of_people else None


def is_feasible(unit: Unit, model: Model) -> bool:
    """Whether any worker may take the unit, busy or not."""
    return count(model.roster.able(unit.spec.required_capabilities, unit.spec.risk)) > 0


def hindrance(unit: Unit, situation: Situation, model: Model) -> tuple[RouteStatus, str]:
    """Why the unit cannot be routed now."""
    if not model.workers:
        return "deferred", "no worker is registered"
    able = is_feasible(unit, model)
    if able and (resource := overdrawn(unit, situation)):
        return "deferred", f"{resource} is overdrawn, so new work waits"
    obstacles = Counter(obstacle(unit, worker) or "not offered" for worker in model.workers.values())
    summary = ", ".join(f"{obstacle} ({number})" for obstacle, number in obstacles.most_common(5))
    return ("deferred", f"no worker is free: {summary}") if able else ("infeasible", f"no worker is able: {summary}")


def feasible(model: Model, unit: Unit) -> Array:
    """The hard filter: capabilities, risk ceiling, availability and capacity."""
    roster = model.roster
    mask = roster.able(unit.spec.required_capabilities, unit.spec.risk, roster.free)
    return without(model, mask, unit.running) if unit.running else mask


def without(model: Model, mask: Array, worker_ids: Iterable[str]) -> Array:
    workers, mask = model.workers, mask.copy()
    for name in worker_ids:
        if name in workers:
            mask[workers[name].slot] = False
    return mask


def weigh(situation: Situation, model: Model, unit: Unit, mask: Array) -> Odds:
    """Turns the feasible workers' utilities into weights. `mask` must hold at least one."""
    notes: list[str] = []
    mask = _preferred(situation, model, unit, mask, notes)
    terms = _terms(situation, model, unit)
    eligible, size = count(mask), len(mask)
    everyone = eligible == size
    utility: Array = reduce(mul, terms.values()) if everyone else reduce(mul, terms.values(), mask)
    best = utility.argmax()
    if not model.on["temperature"]:
        weights = np.zeros(size)
        weights[best] = 1.0
        return Odds(weights, mask, eligible, utility, terms, 0.0, notes)
    method, outlook = method_of(model), model.outlook(unit.spec.task_class, len(unit.failed_workers))
    sharpness = 1.0 / method.temperature(outlook.uncertainty, situation.review.price)
    sharpness = round(sharpness / 4) * 4 if sharpness > 12 else round(sharpness * 64) / 64
    weights = power(utility / utility.item(best), sharpness)
    if least := method.uniform_share / size:
        weights += least if everyone else mask * least
    return Odds(weights, mask, eligible, utility, terms, 1.0 / sharpness, notes)


def _draw(situation: Situation, model: Model, unit: Unit, mask: Array) -> Pick:
    odds = weigh(situation, model, unit, mask)
    running = np.add.accumulate(odds.weights)
    whole = running.item(-1)
    point = situation.dice.uniform(f"worker {unit.attempts_used} {unit.id}")
    slot = bisect_left(running.data, point * whole)
    worker, propensity = model.roster.workers[slot], odds.weights.item(slot) / whole
    terms = []
    for name, term in odds.terms.items():
        terms.append(f"{name} {term.item(slot):.2f}")
    reason = (
        f"{worker.id} ({worker.family}) drawn with probability {propensity:.3f} among "
        f"{odds.eligible_count} eligible at temperature {odds.temperature:.3f}: {', '.join(terms)}"
    )
    working = _working(model, unit, odds, point, worker) if situation.explain else None
    return Pick(worker, propensity, "; ".join([reason, *odds.notes]) if odds.notes else reason, working)


def usual_temperature(situation: Situation, model: Model) -> float:
    """At the mean uncertainty of the task classes."""
    if not model.on["temperature"]:
        return 0.0
    classes = list(model.evidence.reliability.tables)[:_CLASSES_SAMPLED] or [""]
    uncertainty = math.fsum([model.outlook(name, 0).uncertainty for name in classes]) / len(classes)
    return method_of(model).temperature(uncertainty, situation.review.price)


def obstacle(unit: Unit, worker: WorkerState) -> str | None:
    """Why the hard filter stops a worker, in words."""
    if missing := [name for name in unit.spec.required_capabilities if name not in worker.capabilities]:
        return f"lacks {', '.join(missing)}"
    if worker.max_risk < unit.spec.risk:
        return f"risk ceiling below {unit.spec.risk:g}"
    if not worker.available:
        return "unavailable"
    if not worker.has_room():
        return "at capacity"
    return "already on this unit" if worker.id in unit.running else None


def _preferred(situation: Situation, model: Model, unit: Unit, mask: Array, notes: list[str]) -> Array:
    """Leaves out families at their cap and workers that failed this unit, unless nothing else is feasible."""
    roster = model.roster
    if model.on["family_caps"] and situation.running:
        band = risk_band(unit.spec.risk)
        most = constants.FAMILY_CAPS[band] * (situation.running + 1)
        if full := [name for name, running in situation.running_by_family.items() if running >= most]:
            allowed = mask.copy()
            for name in full:
                allowed &= roster.family != roster.families.get(name, -1)
            if count(allowed):
                mask = allowed
                notes.append(f"{', '.join(full)} at the share cap for {RISK_BANDS[band]} risk")
            else:
                notes.append("over the family share cap, since nothing else is feasible")
    if model.on["independence_bonus"] and (unit.failed_workers or unit.lapsed):
        fresh = without(model, mask, (*unit.failed_workers, *unit.lapsed))
        if count(fresh):
            mask = fresh
    return mask


def _terms(situation: Situation, model: Model, unit: Unit) -> dict[str, Array]:
    """The factors of the utility that differ between workers."""
    roster, method, on, spec = model.roster, method_of(model), model.on, unit.spec
    fit = roster.fit(spec.task_class, method.fit_exponent)
    terms = {"fit": fit}
    if on["posteriors"]:
        terms["reliability"] = method.reliability(unit, situation, model)
    if on["niche_bonus"] and (crowds := situation.running_by_niche.get(spec.task_class)):
        bonus = [
            _niche_bonus(crowds[name], method.niche_exponent) if name in crowds else 1.0 for name in roster.families
        ]
        terms["niche"] = np.array(bonus)[roster.family]
    if on["independence_bonus"] and (unit.failed_workers or unit.running):
        others = [model.workers[name].family for name in (*unit.failed_workers, *unit.running) if name in model.workers]
        for family in dict.fromkeys(others):
            bonuses = model.evidence.reliability.independence(family, roster)[roster.family]
            terms["independence"] = terms["independence"] * bonuses if "independence" in terms else bonuses
    if on["archive"] and (elites := model.evidence.archive.elites((spec.task_class, risk_band(spec.risk)))):
        terms["archive"] = np.ones(len(fit))
        terms["archive"][[model.workers[name].slot for name in elites]] += 2.0 * constants.NUDGE
    if on["cost_routing"]:
        terms["cost factor"] = ONE / (ONE + method.burden(unit, situation, model))
    return terms


@lru_cache(maxsize=1024)
def _niche_bonus(crowd: int, exponent: float) -> float:
    return 1.0 / power(1.0 + crowd, exponent)


def _working(model: Model, unit: Unit, odds: Odds, point: float, chosen: WorkerState) -> dict[str, Any]:
    whole = total(odds.weights)
    workers = []
    for worker in model.roster.workers:
        row: dict[str, Any] = {"worker_id": worker.id, "family": worker.family}
        if odds.eligible[worker.slot]:
            row["terms"] = {"value": unit.spec.value} | {k: term.item(worker.slot) for k, term in odds.terms.items()}
            row["utility"] = unit.spec.value * odds.utility.item(worker.slot)
            row["probability"] = odds.weights.item(worker.slot) / whole
        else:
            tried = worker.id in unit.failed_workers or worker.id in unit.lapsed
            row["excluded"] = obstacle(unit, worker) or ("already tried this unit" if tried else "family share cap")
        workers.append(row)
    return {
        "kind": "route",
        "work_unit_id": unit.id,
        "attempt": unit.attempts_used + 1,
        "workers": workers,
        "temperature": odds.temperature,
        "draw": point,
        "chosen": chosen.id,
    }


def expected_success(unit: Unit, model: Model) -> dict[str, float]:
    """Each worker's chance of succeeding at the unit's next attempt."""
    means = model.outlook(unit.spec.task_class, len(unit.failed_workers)).mean.tolist()
    return dict(zip(model.workers, means, strict=True))
