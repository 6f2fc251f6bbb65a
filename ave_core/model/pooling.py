"""Partial pooling: estimates that borrow strength from their groups, as in a Gaussian random-effects model.

Each observation is given by its `information` (one over its variance) and its `moment` (its value times that). For
nested groups, one pass up the tree and one down give the exact posterior. Arrays may have leading axes, which
are separate problems.
"""

import math
from collections.abc import Hashable, Iterable, Sequence

import numpy as np
from msgspec import Struct

from ave_core.exact import Array, Real, total
from ave_core.model.constants import VARIANCE_STRENGTH


class Groups:
    """Says which group each member is in."""

    def __init__(self, index: Array, size: int) -> None:
        self.index, self.size = index, size
        self._stacked: dict[int, Array] = {}
        """The index for so many rows, laid end to end."""

    def sum(self, values: Array) -> Array:
        """Each group's sum along the last axis, added in a fixed order."""
        if values.ndim == 1:
            return np.bincount(self.index, values, self.size).astype(float, copy=False)
        rows = math.prod(values.shape[:-1])
        if rows not in self._stacked:
            self._stacked[rows] = (self.index + self.size * np.arange(rows)[:, None]).ravel()
        sums = np.bincount(self._stacked[rows], values.ravel(), rows * self.size).astype(float, copy=False)
        return sums.reshape(*values.shape[:-1], self.size)

    def spread(self, values: Array) -> Array:
        """Each member's group's value."""
        return values.take(self.index, axis=-1)


def numbered(names: Iterable[Hashable]) -> Groups:
    """Groups equal names, in order of first appearance."""
    numbers: dict[Hashable, int] = {}
    index = np.array([numbers.setdefault(name, len(numbers)) for name in names], dtype=np.intp)
    return Groups(index, len(numbers))


def grouped(keys: Array) -> tuple[Groups, Array]:
    """Groups equal whole numbers, and gives one member of each group."""
    _, first, index = np.unique(keys, return_index=True, return_inverse=True)
    return Groups(index, len(first)), first


class Level(Struct):
    """The posterior for the groups of one level."""

    mean: Array
    """The sum of the group's effect and those of the groups around it."""
    variance: Array
    effect: Array
    learned: Array
    """The share of the effect that the data determine."""

    def spread_of_effects(self, assumed: float) -> float:
        return estimated_variance(total((self.effect * self.effect).ravel()), total(self.learned.ravel()), assumed)


def estimated_variance(squares: Real, learned: Real, assumed: Real) -> Real:
    """The variance of some effects, from their sum of squares: MacKay's (1992) update, with a prior."""
    return (squares + VARIANCE_STRENGTH * assumed) / (learned + VARIANCE_STRENGTH)


def pool(
    moment: Array, information: Array, nesting: Sequence[Groups], variances: Sequence[float | Array]
) -> list[Level]:
    """`nesting` groups the observations, then those groups, and so on. Each level's effects have its variance."""
    sums = []
    for groups, variance in zip(nesting, variances, strict=True):
        moment, information = groups.sum(moment), groups.sum(information)
        kept = 1.0 / (1.0 + information * variance)
        sums.append((moment, information, kept))
        moment, information = moment * kept, information * kept
    levels: list[Level] = []
    mean = doubt = np.zeros_like(moment)
    for depth in reversed(range(len(nesting))):
        moment, information, kept = sums[depth]
        effect = variances[depth] * kept * (moment - information * mean)
        levels.insert(0, Level(mean + effect, kept * (kept * doubt + variances[depth]), effect, 1.0 - kept))
        if depth:
            mean, doubt = nesting[depth].spread(levels[0].mean), nesting[depth].spread(levels[0].variance)
    return levels
