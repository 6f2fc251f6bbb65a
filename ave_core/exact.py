"""Arithmetic that gives the same bits on every machine.

IEEE 754 fixes the results of + - * / and sqrt. It does not fix `exp`, `log` or `pow`, the order of a BLAS
or NumPy sum, or Python's `sum` of floats, so no decision uses those. Sums go through `math.fsum`,
a running sum or `bincount`, and a matrix product takes whole numbers, whose sum is exact in any order.
"""

import math
from functools import lru_cache
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

if TYPE_CHECKING:
    Array = np.ndarray[Any, Any]
else:
    Array = np.ndarray  # msgspec hands a plain class to its decoding hook

Real = TypeVar("Real", float, Array)

_LN2 = 0.6931471805599453
_TABLE_STEPS = 512
_TABLE_EDGE = 16 * _TABLE_STEPS


ONE = np.array(1.0)
"""NumPy combines this with a short array in two thirds of the time that a float takes."""


def clip(x: float, low: float, high: float) -> float:
    return low if x < low else high if x > high else x


def total(values: Array) -> float:
    return math.fsum(values.data)


def count(mask: Array) -> int:
    """How many entries are true. On short arrays this is several times quicker than `any`."""
    return mask.tobytes().count(1)


def power(base: Real, exponent: float) -> Real:
    """`base ** exponent` by squares and square roots, with the exponent (0 or more) rounded to 1/64."""
    odd, squares, roots = _binary_digits(exponent)
    result: Any = base if odd else None
    factor: Any = base
    for used in squares:
        factor = factor * factor
        if used:
            result = factor if result is None else result * factor
    if roots:
        root: Any = math.sqrt if isinstance(base, float) else np.sqrt
        factor = base
        for used in roots:
            factor = root(factor)
            if used:
                result = factor if result is None else result * factor
    return base * 0.0 + 1.0 if result is None else result


@lru_cache(maxsize=1024)
def _binary_digits(exponent: float) -> tuple[bool, tuple[bool, ...], tuple[bool, ...]]:
    """The units digit, those above it from the lowest, and those after the point from the highest."""
    whole, fraction = divmod(round(exponent * 64), 64)
    above = [bool(whole >> place & 1) for place in range(1, whole.bit_length())]
    return bool(whole & 1), tuple(above), tuple([digit == "1" for digit in f"{fraction:06b}".rstrip("0")])


def log(x: Real) -> Real:
    """The natural logarithm to about 1e-12, from the series of artanh."""
    split: Any = np.frexp if isinstance(x, np.ndarray) else math.frexp
    mantissa, exponent = split(x)
    z = (mantissa - 1.0) / (mantissa + 1.0)
    series = 0.0
    for odd in range(23, 0, -2):
        series = series * z * z + 1.0 / odd
    result: Real = 2.0 * z * series + exponent * _LN2
    return result


def exp(x: Real) -> Real:
    """The exponential to about 1e-9 for |x| up to 40, as a Padé approximant at x / 256, squared eight times."""
    small = x / 256.0
    even, odd = 120.0 + 12.0 * small * small, small * (60.0 + small * small)
    result = (even + odd) / (even - odd)
    for _ in range(8):
        result = result * result
    return result


def logit(probability: Real) -> Real:
    return log(probability / (1.0 - probability))


def logistic(log_odds: Array) -> Array:
    """The probabilities that have these log-odds, from a table: to 0.1%, and never nearer to 0 or 1 than 1e-7."""
    return _tables()[0].take(_table_index(log_odds))


def softplus(x: Array) -> Array:
    """`log(1 + exp(x))` to 0.001, from a table."""
    return _tables()[1].take(_table_index(x)) + np.maximum(x, 0.0)


def _table_index(x: Array) -> Array:
    steps = (x * _TABLE_STEPS + (_TABLE_EDGE + 0.5)).astype(np.intp)
    return np.minimum(np.maximum(steps, 0), 2 * _TABLE_EDGE)


@lru_cache(maxsize=1)
def _tables() -> tuple[Array, Array]:
    x = np.arange(-_TABLE_EDGE, _TABLE_EDGE + 1) / _TABLE_STEPS
    return 1.0 / (1.0 + exp(-x)), log(1.0 + exp(-abs(x)))


def product(left: Array, right: Array) -> Array:
    """The matrix product, to about a hundred-thousandth of the largest entries, over up to 100,000 terms.

    Both are rounded to whole numbers of 18 bits first, so that the sums are exact in any order.
    """
    scales = [math.ldexp(1.0, 18 - max(math.frexp(abs(side).max(initial=0.0))[1], -200)) for side in (left, right)]
    return np.rint(left * scales[0]) @ np.rint(right * scales[1]) / (scales[0] * scales[1])


def inverse(matrix: Array) -> Array:
    """Of a symmetric positive definite matrix, by the sweep operator (Goodnight, 1979)."""
    swept = matrix.astype(float)
    for index in range(len(swept)):
        pivot = swept.item(index, index)
        column = swept[index] / pivot
        swept -= column[:, None] * swept[index]
        swept[index] = swept[:, index] = column
        swept[index, index] = -1.0 / pivot
    return -swept


def with_odds(probability: Real, factor: Real) -> Real:
    """The probability whose odds are `factor` times as large."""
    return probability * factor / (probability * factor + 1.0 - probability)
