"""How each preset judges workers: AVE's own method, and the published policy's. The switches apply to both."""

from typing import ClassVar

import numpy as np

from ave_core.decide.situation import Situation
from ave_core.exact import Array, clip
from ave_core.model import constants
from ave_core.model.model import Model
from ave_core.policy import Preset
from ave_core.records import Unit


class Method:
    fit_exponent = 0.5
    niche_exponent = constants.NUDGE
    uniform_share = constants.UNIFORM_SHARE
    danger_weights: ClassVar[dict[str, float]] = constants.DANGER_WEIGHTS

    def __init__(self, sharpness: float, panel_size: int = 1) -> None:
        self.sharpness, self.panel_size = sharpness, panel_size

    def posterior(self, model: Model, task_class: str, failures: int, slot: int) -> tuple[float, float]:
        return model.outlook(task_class, failures).posterior(slot)

    def reliability(self, unit: Unit, situation: Situation, model: Model) -> Array:
        outlook = model.outlook(unit.spec.task_class, len(unit.failed_workers))
        return outlook.hope if model.on["temperature"] else outlook.mean

    def burden(self, unit: Unit, situation: Situation, model: Model) -> Array:
        """What each worker's attempt costs, in successes."""
        spec, typical = unit.spec, model.evidence.typical
        in_reserve = max(min(spec.max_attempts - unit.attempts_used - 1, 2), 0)
        price = constants.ATTEMPT_PRICES[in_reserve if unit.failed_workers else in_reserve + 1]
        if model.on["prices"]:
            price *= situation.compute.scarcity()
        # Where review is scarce, a failed attempt wastes more than its compute, so success counts for more than cost.
        price /= 1.0 + situation.review.price * spec.review_cost / typical.review_cost
        return model.roster.cost * (price * spec.compute_cost / (typical.compute_cost * model.roster.typical_cost))

    def temperature(self, uncertainty: float, review_price: float) -> float:
        base, per_uncertainty, per_price = constants.TEMPERATURE
        return max(base + per_uncertainty * uncertainty - per_price * review_price, base)


class Published(Method):
    """The proposal's estimators, with its constants: sampled Beta(2, 2) posteriors per family, and linear prices."""

    fit_exponent = 1.0
    niche_exponent = 0.85
    uniform_share = 0.0
    danger_weights: ClassVar[dict[str, float]] = {
        "risk": 0.55,
        "worker failure rate": 0.25,
        "route uncertainty": 0.05,
        "correlated workers": 0.15,
    }

    def posterior(self, model: Model, task_class: str, failures: int, slot: int) -> tuple[float, float]:
        return self._families(model, task_class)[model.roster.workers[slot].family]

    def reliability(self, unit: Unit, situation: Situation, model: Model) -> Array:
        shapes = self._families(model, unit.spec.task_class).items()
        samples = [situation.dice.beta(*shape, f"{unit.attempts_used} {name} {unit.id}") for name, shape in shapes]
        return np.array(samples)[model.roster.family]

    def burden(self, unit: Unit, situation: Situation, model: Model) -> Array:
        review = situation.review.price * unit.spec.review_cost
        return review + (situation.compute.price * unit.spec.compute_cost) * model.roster.cost

    def temperature(self, uncertainty: float, review_price: float) -> float:
        return clip(0.42 + 1.40 * uncertainty - 0.16 * review_price, 0.12, 1.10)

    def _families(self, model: Model, task_class: str) -> dict[str, tuple[float, float]]:
        shapes = dict.fromkeys(model.roster.families, (2.0, 2.0))
        for slot, record in model.evidence.reliability.table(task_class, 0).records.items():
            family = model.roster.workers[slot].family
            shapes[family] = shapes[family][0] + record.wins, shapes[family][1] + record.trials - record.wins
        return shapes


_METHODS: dict[Preset, Method] = {
    "default": Method(1.0 / constants.TEMPERATURE[0]),
    "ave-core": Published(sharpness=0.0),
    "full-ave": Published(sharpness=4.0),
    "diversity-static": Published(sharpness=0.0, panel_size=2),
    "capability-static": Published(sharpness=0.0),
}


def method_of(model: Model) -> Method:
    return _METHODS[model.policy.preset]
