"""Corrects the model's belief by how it has fared in audits: Platt scaling, with a prior.

The model knows pairs of verifiers and no more, and is surest where it has been luckiest, so it errs toward
confidence. The poorer the verifiers, the more the prior expects that, and the sooner audits may overrule it.
"""

import numpy as np

from ave_core.exact import Array, clip, log, power, total

_ESCAPES_KEPT = 256
_SOUND_ERROR = 0.15
"""Verifiers that err less than this on average are taken at the model's word until audits say otherwise."""


class Recalibration:
    """Calibrated odds are `shift * odds ** slope`."""

    def __init__(self, log_odds: Array, defective: Array, weight: Array, mean_error: float) -> None:
        poorness = max(mean_error - _SOUND_ERROR, 0.0)
        usual = 1.0 - min(1.1 * poorness, 0.3)
        slope_precision = 1.0 / power(0.06 + 0.3 * poorness, 2)
        shift_precision = 1.0 / power(0.2 + 0.3 * poorness, 2)
        slope, shift = usual, 0.0
        for _ in range(3 if len(log_odds) else 0):  # Newton's method
            odds = _exp(slope * log_odds + shift)
            chance = odds / (1.0 + odds)
            error, curve = weight * (defective - chance), weight * chance * (1.0 - chance)
            to_slope = total(error * log_odds) - slope_precision * (slope - usual)
            to_shift = total(error) - shift_precision * shift
            a, b = total(curve * log_odds * log_odds) + slope_precision, total(curve * log_odds)
            d = total(curve) + shift_precision
            slope = clip(slope + (d * to_slope - b * to_shift) / (a * d - b * b), max(slope - 0.2, 0.4), 1.2)
            shift = clip(shift + (a * to_shift - b * to_slope) / (a * d - b * b), -2.0, 2.0)
        self.slope = round(slope * 32) / 32
        self.shift: float = _exp(np.array(shift)).item()
        self._escapes: dict[float, float] = {}

    def p_defect(self, belief: float) -> float:
        odds = self.shift * power(odds_of(belief), self.slope)
        return odds / (1.0 + odds)

    def model_odds(self, odds: float) -> float:
        """The model's odds that calibrate to these."""
        return power(odds / self.shift, 1.0 / self.slope)

    def model_escape(self, escape: float) -> float:
        """The cost of an escape at which the model's own odds give the calibrated decision."""
        found = self._escapes.get(escape)
        if found is None:
            if len(self._escapes) >= _ESCAPES_KEPT:
                self._escapes.clear()
            found = self._escapes[escape] = 1.0 / self.model_odds(1.0 / escape)
        return found


def odds_of(belief: float) -> float:
    doubt = 1.0 - belief
    return belief / (doubt if doubt > 1e-12 else 1e-12)


def log_odds(belief: float) -> float:
    belief = clip(belief, 1e-4, 1.0 - 1e-4)
    return log(belief / (1.0 - belief))


def _exp(x: Array) -> Array:
    return power((1.0 + x / 2048.0) / (1.0 - x / 2048.0), 1024)
