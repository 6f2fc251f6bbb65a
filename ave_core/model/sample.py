"""The ledger's rows as arrays, weighted by their age, their verifier's version and its drift."""

from collections.abc import Iterable
from itertools import chain, repeat

import numpy as np

from ave_core.exact import Array
from ave_core.fleet import VerifierState
from ave_core.model.ledger import Row

_USUAL_ERRORS = np.array([[0.05], [0.25]])
_SELECTION_DOUBT = 8.0
_MEMORY_ROWS = 500.0
_RECENT_ROWS = 60.0
_DRIFT_SIGMAS = 3.0
_KEPT_ACROSS_VERSIONS = 4.0


class Sample:
    """A `row_` array has an entry per labelled item, and the others one per verdict of a registered verifier."""

    def __init__(self, rows: list[Row], verifiers: list[VerifierState], fading: bool) -> None:
        classes = [row.task_class for row in rows]
        self.classes = {name: index for index, name in enumerate(dict.fromkeys(classes))}
        self.row_class = _whole_numbers(map(self.classes.__getitem__, classes))
        self.row_bad = _flags([not row.good for row in rows]).astype(np.intp)
        self.row_fair = _flags([not row.probe for row in rows])
        self.row_judged = _flags([row.log_odds is not None for row in rows])
        serials = _whole_numbers([row.serial for row in rows])
        row_age = (serials.max(initial=0) - serials).astype(float) * fading
        self.row_weight = _fade(row_age, _MEMORY_ROWS)
        slots, names = {v.id: v.slot for v in verifiers}, [row.verifiers for row in rows]
        slot = _whole_numbers(map(slots.get, chain.from_iterable(names), repeat(-1)))
        known = slot >= 0
        marks = _whole_numbers(chain.from_iterable([row.marks for row in rows]))[known]
        self.slot = slot[known]
        self.row = np.repeat(np.arange(len(rows)), _whole_numbers(map(len, names)))[known]
        self.bad = self.row_bad[self.row]
        self.error = ((marks & 1) != self.bad).astype(float)
        self.size = len(verifiers)
        self.cell = self.bad * self.size + self.slot
        self.weight = self.row_weight[self.row]
        old = (marks >> 1) != np.array([v.epoch for v in verifiers], dtype=np.intp)[self.slot]
        if old.any():
            kept = np.minimum(0.2, _KEPT_ACROSS_VERSIONS / (self.sums(self.weight * old) + 1.0))
            self.weight = self.weight * np.where(old, kept.ravel()[self.cell], 1.0)
        self.drifted = np.zeros(self.size, dtype=bool)
        if fading and len(self.slot):
            self._follow_drift(_fade(row_age, _RECENT_ROWS)[self.row])

    def unselected(self) -> Array:
        """The errors, less what the errors before them on the same item explain.

        A verifier is often asked because the ones before it passed the candidate, so it meets more than its share
        of hard defects. The belief allows for that through the correlations, and the rates must not do so again.
        """
        if not len(self.slot):
            return self.error
        starts = np.flatnonzero(np.diff(self.row, prepend=-1))
        first = np.repeat(starts, np.diff(starts, append=len(self.row)))
        place = np.arange(len(self.row)) - first
        plain = self.weight / (1.0 + place)
        rate = (self.sums(plain * self.error) + 4.0 * _USUAL_ERRORS) / (self.sums(plain) + 4.0)
        residual = self.error - rate.ravel()[self.cell]
        running = residual.cumsum() - residual
        earlier = (running - running[first]) / (1.0 + 0.25 * place)
        product = np.bincount(self.bad, self.weight * residual * earlier, 2)
        slope = np.maximum(product, 0.0) / (
            np.bincount(self.bad, self.weight * earlier * earlier, 2) + _SELECTION_DOUBT
        )
        return self.error - slope[self.bad] * earlier * self.row_judged[self.row]

    def sums(self, values: Array) -> Array:
        """Per truth and verifier."""
        return np.bincount(self.cell, values, 2 * self.size).astype(float).reshape(2, self.size)

    def _follow_drift(self, recency: Array) -> None:
        """Where a verifier's recent errors differ from its older ones beyond chance, the older ones are dropped."""
        recent, older = self.weight * recency, self.weight * (1.0 - recency)
        count_recent, count_older = self.sums(recent) + 1e-9, self.sums(older) + 1e-9
        errors_recent, errors_older = self.sums(recent * self.error), self.sums(older * self.error)
        rate = (errors_recent + errors_older + 1.0) / (count_recent + count_older + 2.0)
        contrast = recent / count_recent.ravel()[self.cell] - older / count_older.ravel()[self.cell]
        variance = (rate * (1.0 - rate) + 0.02) * self.sums(contrast * contrast)
        gap = errors_recent / count_recent - errors_older / count_older
        changed = (gap * gap > _DRIFT_SIGMAS * _DRIFT_SIGMAS * variance) & (np.minimum(count_recent, count_older) > 2.0)
        self.drifted = changed.any(axis=0)
        self.weight = np.where(self.drifted[self.slot], recent * recency, self.weight)


def _fade(age: Array, memory: float) -> Array:
    ratio = age / memory
    return 1.0 / (1.0 + ratio * ratio)


def _whole_numbers(values: Iterable[int]) -> Array:
    return np.fromiter(values, np.intp)


def _flags(values: list[bool]) -> Array:
    return np.frombuffer(bytes(values), bool)
