"""The share of decisions that were wrong, estimated from audits that were drawn with known probabilities.

Each answered audit stands for 1 / probability decisions. The model's predictions then correct for the luck of the
draw, by a regression whose slope comes from the audits: predictions that say nothing get a slope of zero, so they
can narrow the interval but not bias it (Särndal, Swensson and Wretman, Model Assisted Survey Sampling, chapter 6).

The interval is Wilson's score interval, widened for unequal weights. Every field is a sum, so the sample of a
period is the difference of two running samples.
"""

import math
import operator

from msgspec import Struct
from msgspec.structs import astuple

from ave_core.exact import clip
from ave_core.model.gate.quantiles import normal_quantile

LEAST_ANSWERED = 0.4
"""Where fewer of the drawn audits are answered, those that are may have been picked, and no interval is claimed."""

_LEAST_FOR_SLOPE = 30
_STEEPEST = 1.5
"""The most that the regression may make of the predictions."""


class Estimate(Struct, frozen=True):
    rate: float
    low: float
    high: float


class Sample(Struct):
    """Some decisions, such as a month's accepts, and the audits among them.

    The last ten fields are sums over the answered audits. In their names, w is 1 / probability, p is the predicted
    chance of being wrong, and y is 1 for a wrong decision and 0 for a right one.
    """

    decided: int = 0
    predicted: float = 0.0
    answered: int = 0
    wrong: int = 0
    w: float = 0.0
    wp: float = 0.0
    wpp: float = 0.0
    wy: float = 0.0
    wpy: float = 0.0
    ww: float = 0.0
    wwp: float = 0.0
    wwpp: float = 0.0
    wwy: float = 0.0
    wwpy: float = 0.0

    def add(self, predicted: float, sign: int = 1) -> None:
        """Counts a decision, audited or not, with the predicted chance that it is wrong. A sign of -1 undoes it."""
        self.decided += sign
        self.predicted += sign * predicted

    def answer(self, propensity: float, predicted: float, wrong: bool, sign: int = 1) -> None:
        """Counts the answer to an audit that was drawn with this probability."""
        w, ww, p = sign / propensity, sign / (propensity * propensity), predicted
        self.answered += sign
        self.w, self.wp, self.wpp = self.w + w, self.wp + w * p, self.wpp + w * p * p
        self.ww, self.wwp, self.wwpp = self.ww + ww, self.wwp + ww * p, self.wwpp + ww * p * p
        if wrong:
            self.wrong += sign
            self.wy, self.wpy = self.wy + w, self.wpy + w * p
            self.wwy, self.wwpy = self.wwy + ww, self.wwpy + ww * p

    def __add__(self, other: "Sample") -> "Sample":
        return Sample(*map(operator.add, astuple(self), astuple(other)))

    def __sub__(self, other: "Sample") -> "Sample":
        return Sample(*map(operator.sub, astuple(self), astuple(other)))

    def estimate(self, confidence: float = 0.95) -> Estimate | None:
        """The rate with a two-sided interval, or None if no audit is answered."""
        if self.answered <= 0 or self.w <= 0.0:
            return None
        rate = 0.0 if self.wrong <= 0 else 1.0 if self.wrong >= self.answered else clip(self.wy / self.w, 0.0, 1.0)
        mean_p = self.wp / self.w

        # An audit adds w * (w - 1) times its squared residual to the variance of the total, since one of the w
        # decisions that it stands for is known. Where audits went unanswered, each answer stands for more.
        known = self.w / max(self.decided, self.w)
        one, p, pp = self.ww - known * self.w, self.wwp - known * self.wp, self.wwpp - known * self.wpp
        y, py = self.wwy - known * self.wy, self.wwpy - known * self.wpy
        spread_y = y * (1.0 - 2.0 * rate) + rate * rate * one
        spread_p = pp - 2.0 * mean_p * p + mean_p * mean_p * one
        together = py - rate * p - mean_p * y + rate * mean_p * one

        if _LEAST_FOR_SLOPE <= self.answered <= self.decided and spread_p > 1e-9 * one > 0.0:
            slope = clip(together / spread_p, 0.0, _STEEPEST)
            luck = self.predicted / self.decided - mean_p
            rate = clip(rate + slope * luck, rate / 2.0, (1.0 + rate) / 2.0)
            spread_y += slope * (slope * spread_p - 2.0 * together)

        variance, unseen = (max(value, 0.0) / (self.w * self.w) for value in (spread_y, one))
        z = normal_quantile((1.0 + confidence) / 2.0)
        low, high = 1.0 - _upper(1.0 - rate, variance, unseen, z), _upper(rate, variance, unseen, z)
        return Estimate(rate, min(low, rate), high)


def _upper(rate: float, variance: float, unseen: float, z: float) -> float:
    """The highest rate that lies within z of its own standard deviations of the estimate.

    Moving from the estimate toward one half adds variance. The errors that the audits missed may lie anywhere, even
    where audits are rarest, so they add it at the pace `unseen` if that is faster than the pace of those found.
    """
    pace = variance / (rate * (1.0 - rate)) if 0.0 < rate < 1.0 else 0.0
    if rate < 0.5:
        pace = max(pace, unseen)
    # Solves step ** 2 = z ** 2 * (variance + pace * (step * (1 - 2 * rate) - step ** 2)).
    a, b = 1.0 + z * z * pace, z * z * pace * (1.0 - 2.0 * rate)
    return min(rate + (b + math.sqrt(b * b + 4.0 * a * z * z * variance)) / (2.0 * a), 1.0)
