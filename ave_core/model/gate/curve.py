"""How often a decision is really wrong, as a smooth function of the predicted chance that it is.

Labels set the curve's level, and its shape wherever there are enough of them. Elsewhere it goes on as a straight line
in log-odds. It is more hopeful than the prediction itself only as far as the labels refute that, because among safe
work a few audits can easily be lucky.

The fit is a penalised logistic spline (Eilers and Marx, 1996), and its uncertainty is Laplace's approximation. It needs
no weights, since the chance of a label depends only on the prediction.
"""

from bisect import bisect
from dataclasses import dataclass

import numpy as np

from ave_core.exact import Array, exp, inverse, log, total
from ave_core.model.constants import SIGNIFICANT

BINS = 61
_EVEN_ODDS_BIN = 40
_BIN_WIDTH = log(2.0) / 3.0
"""In log-odds: three bins double the odds."""
_BINS_PER_KNOT = 5

_SLOPE, _SLOPE_SD = 0.95, 0.3
"""Of the true log-odds against the predicted ones, near even odds."""
_BEND_SD = 0.08
"""How far the step between two knots may differ from the next, in log-odds."""
_UNSEEN_ERRORS = 0.5
"""Supposed among the safer half of the work, so that a short clean record proves little."""
_MOST_STEPS = 30


def _chance(log_odds: Array) -> Array:
    return 1.0 / (1.0 + exp(-np.clip(log_odds, -30.0, 30.0)))


def dot(left: Array, right: Array) -> Array:
    """The product of a vector or a matrix with a small matrix, summed in a fixed order."""
    return np.cumsum(left[..., None] * right, axis=-2)[..., -1, :]


_CENTRES = (np.arange(BINS) - _EVEN_ODDS_BIN) * _BIN_WIDTH
EDGES: list[float] = [0.0, *_chance(_CENTRES[1:] - _BIN_WIDTH / 2.0).tolist(), 1.0]
"""Bin `i` holds the predictions from `EDGES[i]` up to `EDGES[i + 1]`."""

_KNOTS = np.arange(0, BINS, _BINS_PER_KNOT)
BASIS = np.maximum(1.0 - abs(np.arange(BINS)[:, None] - _KNOTS) / _BINS_PER_KNOT, 0.0)
"""How much each knot counts in each bin."""


def bin_of(chance: float) -> int:
    return min(bisect(EDGES, chance), BINS) - 1


def _prior() -> tuple[Array, Array]:
    """The expected heights of the knots, at any level, and the precision of that expectation."""
    rises = np.diff(np.eye(len(_KNOTS)), axis=0)
    span = _BINS_PER_KNOT * _BIN_WIDTH
    bends = np.diff(rises, axis=0) / _BEND_SD
    middle = rises[_EVEN_ODDS_BIN // _BINS_PER_KNOT] / (_SLOPE_SD * span)
    penalties = np.vstack([bends, middle])
    return np.arange(len(_KNOTS)) * (_SLOPE * span), dot(penalties.T, penalties)


_SHAPE, _PRECISION = _prior()


@dataclass(frozen=True)
class Curve:
    rates: Array
    """The chance of a wrong decision in each bin."""
    covariance: Array
    """Of the knots' log-odds."""


def fit(labels: Array, wrong: Array, traffic: Array) -> Curve:
    """From the counts in each bin. `traffic` is the share of the work in each, and adds up to 1."""
    safer_half = 2.0 * np.diff(np.minimum(np.cumsum(traffic), 0.5), prepend=0.0)
    labels = labels + _UNSEEN_ERRORS * (safer_half + traffic)
    wrong = wrong + _UNSEEN_ERRORS * safer_half
    count, errors = total(labels), total(wrong)
    knots = _SHAPE + (log(errors / (count - errors)) - total(labels * dot(_SHAPE, BASIS.T)) / count)
    for _ in range(_MOST_STEPS):
        rates = _chance(dot(knots, BASIS.T))
        information = dot(BASIS.T * (labels * rates * (1.0 - rates) + 1e-9), BASIS)
        covariance = inverse(_PRECISION + information)
        step = dot(dot(wrong - labels * rates, BASIS) - dot(knots - _SHAPE, _PRECISION), covariance)
        longest = abs(step).max()
        knots = knots + step / max(longest / 1.5, 1.0)
        if longest < 0.05:
            break
    fitted, doubt = dot(knots, BASIS.T), dot(np.sqrt(covariance.diagonal()), BASIS.T)
    return Curve(_chance(np.clip(_CENTRES, fitted, fitted + SIGNIFICANT * doubt)), covariance)
