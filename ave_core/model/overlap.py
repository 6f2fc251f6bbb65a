"""How far the verifiers repeat one another. It follows from the fit alone, so it outlasts each change of trust."""

import math
from functools import lru_cache

import numpy as np

from ave_core.exact import Array

TWIN_CORRELATION = 0.85
"""Verifiers whose misses are measured to correlate this much count as one family."""

_RIDGE = 0.7
_LEAST_UNEXPLAINED = 0.04


class Grid:
    """Constants in full shape. On arrays this small, NumPy's broadcasting costs more than the arithmetic."""

    def __init__(self, size: int) -> None:
        self.zero, self.one, self.minus_one, self.least = (
            np.full((2, size), value) for value in (0.0, 1.0, -1.0, _LEAST_UNEXPLAINED)
        )
        self.column = [np.repeat([[slot], [size + slot]], size, axis=1) for slot in range(size)]
        """`values.take(column[slot])` repeats that verifier's two entries along the rows."""


_grid = lru_cache(maxsize=8)(Grid)


class Heard:
    """The Cholesky factorisation after a sequence of verifiers: the same whatever they said, and in every class."""

    __slots__ = ("children", "factors", "scale", "unexplained", "unexplained_misses")

    def __init__(self, factors: tuple[Array, ...], scale: Array, unexplained: Array) -> None:
        self.factors, self.scale, self.unexplained = factors, scale, unexplained
        self.unexplained_misses: Array = unexplained[1]
        self.children: dict[int, Heard] = {}


class Overlap:
    """Correlations have a matrix per truth. While audits are `stale`, none is thought lower than its prior."""

    def __init__(self, measured: Array, prior: Array, kin: Array, stale: bool) -> None:
        correlation = self.correlation = np.maximum(measured, prior) if stale else measured
        # A regression amplifies noise in its correlations, so it keeps near the prior unless they are strong.
        coupling = correlation + _RIDGE * (1.0 - correlation * correlation) * (prior - correlation)
        self._coupling = list(np.ascontiguousarray(coupling.swapaxes(0, 1)))
        self._shared_misses: list[list[float]] = np.maximum(correlation[1], 0.0).tolist()
        self.novelty: list[list[float]] = (1.0 - np.maximum(coupling[1], 0.0)).tolist()
        """How much of one verifier's power to catch a defect is left once another has been heard."""
        self.group = _groups(kin | (measured[1] >= TWIN_CORRELATION))
        """Per verifier, a bit that it shares with those that count as the same family toward a floor."""
        self._members: dict[int, int] = {}
        for slot, group in enumerate(self.group):
            self._members[group] = self._members.get(group, 0) | 1 << slot
        self.grid = _grid(len(kin))
        self.forget()

    def forget(self) -> None:
        """Drops the answers that it has kept. `entries` counts them, so that its user can bound them."""
        self.entries = 0
        self.nobody = Heard((), self.grid.one, self.grid.one)
        self._new_families: dict[tuple[int, int], tuple[int, int]] = {}
        self._effective: dict[tuple[int, ...], float] = {}

    def hear(self, heard: Heard, slot: int) -> Heard:
        child = heard.children.get(slot)
        if child is None:
            grid = self.grid
            column, shared = grid.column[slot], self._coupling[slot]
            for factor in heard.factors:
                shared = shared - factor * factor.take(column)
            scale = np.sqrt(heard.unexplained.take(column))
            factor = np.minimum(np.maximum(shared / scale, grid.minus_one), grid.one)
            unexplained = np.maximum(heard.unexplained - factor * factor, grid.least)
            child = heard.children[slot] = Heard((*heard.factors, factor), scale, unexplained)
            self.entries += 1
        return child

    def effective_votes(self, slots: list[int]) -> float:
        """How many independent verdicts these are worth: n squared over the sum of their correlations."""
        found = self._effective.get(key := tuple(slots))
        if found is None:
            shared = math.fsum([self._shared_misses[a][b] for a in slots for b in slots])
            found = self._effective[key] = len(slots) * len(slots) / shared if slots else 0.0
        return found

    def new_families(self, verifiers: int, passed: int) -> tuple[int, int]:
        """Those of `verifiers` outside the families that have `passed`, and how many families they are."""
        found = self._new_families.get((verifiers, passed))
        if found is None:
            fresh = [members & verifiers for group, members in self._members.items() if not group & passed]
            found = self._new_families[verifiers, passed] = sum(fresh), len(fresh) - fresh.count(0)
            self.entries += 1
        return found


def _groups(linked: Array) -> list[int]:
    """The connected components, each named by the bit of its first member."""
    label = np.arange(len(linked))
    while len(label):
        merged = np.where(linked, label, len(label)).min(axis=1)
        if (merged == label).all():
            break
        label = merged
    return [1 << index for index in label.tolist()]
