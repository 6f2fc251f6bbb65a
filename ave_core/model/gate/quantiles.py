"""Quantiles in arithmetic that gives the same bits on every machine."""

import math
from functools import lru_cache

import numpy as np

from ave_core.exact import Array, log


@lru_cache(maxsize=64)
def normal_quantile(share: float) -> float:
    """For a share from one half to below 1, within 0.0005 (Abramowitz and Stegun, formula 26.2.23)."""
    t = math.sqrt(-2.0 * log(1.0 - share))
    correction = (2.515517 + t * (0.802853 + t * 0.010328)) / (1.0 + t * (1.432788 + t * (0.189269 + t * 0.001308)))
    return max(t - correction, 0.0)


def count_bound(mean: Array, variance: Array, confidence: float) -> Array:
    """Upper bounds for uncertain counts: quantiles of the gamma distributions with these moments.

    It uses Wilson and Hilferty's cube, which turns back down for very skewed counts, so the skew is capped.
    """
    skew = np.minimum(variance / (9.0 * mean * mean + 1e-30), 0.1)
    root = 1.0 - skew + normal_quantile(confidence) * np.sqrt(skew)
    bound: Array = mean * root * root * root
    return np.maximum(bound, mean)
