"""Fits each verifier's error rates, and each pair's error correlation, to the labelled rows.

Rates are shrunk down a hierarchy (kind, fleet, family, verifier, task class), each level's strength
estimated from how much its members differ. Correlations are shrunk towards the mean of pairs of the same
sort, so a family label is only a prior. Index 0 of each result is about good candidates (false alarms) and
index 1 about defective ones (misses).
"""

import math

import numpy as np

from ave_core.exact import Array, clip, soft_exp, total, with_odds
from ave_core.fleet import VerifierState
from ave_core.model.ledger import Ledger
from ave_core.model.overlap import Overlap
from ave_core.model.recalibration import Recalibration
from ave_core.model.sample import Sample
from ave_core.policy import Mechanism

KIND_ERRORS = {"model": (0.05, 0.25), "test": (0.02, 0.30), "static": (0.03, 0.60), "human": (0.04, 0.12)}
"""Before any evidence: the chance of rejecting a good candidate, and of passing a defective one."""

KIN_CORRELATION = 0.3
STRANGER_CORRELATION = 0.04

_KIND_STRENGTH = 24.0
_YIELD = 0.25
_VERIFIER_SPREAD = 0.01
_POOR_SPREAD = 0.9
_HARDNESS_VARIANCE = 0.25
_CLASS_SPREAD = 0.025
_SPREAD_STRENGTH = 150.0
_PAIR_STRENGTH = 16.0
_SORT_STRENGTH = 60.0
_MATURE_ROWS = 60.0


class Fit:
    def __init__(self, ledger: Ledger, verifiers: list[VerifierState], on: dict[Mechanism, bool]) -> None:
        probes, labels = on["probe_trust"], on["verifier_learning"]
        rows = [row for row in ledger.rows.values() if (probes if row.probe else labels)]
        data = Sample(rows, verifiers, on["fading"])
        self.verifiers, self.drifted, self.classes = verifiers, data.drifted, data.classes
        self.labels = int(np.count_nonzero(data.row_fair))
        self.prior_error = np.array([KIND_ERRORS[v.kind] for v in verifiers]).reshape(-1, 2).T
        family = _numbered([v.family for v in verifiers])
        static = np.array([v.kind == "static" for v in verifiers], dtype=bool)
        self.kin = (family[:, None] == family) | (static[:, None] & static)
        fair = data.row_weight * data.row_fair
        self._class_rows = np.bincount(data.row_class, fair).tolist()
        self._class_bad = np.bincount(data.row_class, fair * data.row_bad).tolist()
        self._fit_rates(data, family, _numbered([v.kind for v in verifiers]))
        judged = np.flatnonzero(data.row_judged)
        believed = np.fromiter([row.log_odds for row in rows if row.log_odds is not None], float)
        # The first beliefs came from a model that knew little, and say little about today's.
        weight = data.row_weight[judged] * np.minimum((judged + 1.0) / _MATURE_ROWS, 1.0)
        self.recalibration = Recalibration(believed, data.row_bad[judged], weight, self._mean_error)
        prior = np.where(self.kin, KIN_CORRELATION, STRANGER_CORRELATION) * on["verifier_diversity"]
        self.prior_correlation = np.stack([prior, prior])
        self.correlation = self.prior_correlation.copy()
        if on["correlation_learning"] and len(data.slot):
            self._fit_correlations(data)
        for matrix in (*self.correlation, *self.prior_correlation):
            np.fill_diagonal(matrix, 1.0)
        self._overlaps: dict[bool, Overlap] = {}

    def overlap(self, stale: bool) -> Overlap:
        found = self._overlaps.get(stale)
        if found is None:
            found = self._overlaps[stale] = Overlap(self.correlation, self.prior_correlation, self.kin, stale)
        return found

    def errors(self, task_class: str | None) -> tuple[Array, Array]:
        """Error rates in a class, and the number of labelled verdicts that each is worth."""
        index = self.classes.get(task_class) if task_class is not None else None
        if index is None:
            return self.error, self.strength
        return self._class_error[index], self._class_strength[index]

    def labelled(self, task_class: str | None) -> tuple[float, float]:
        """The weight of the class's rows, and of its defective ones."""
        index = self.classes.get(task_class)
        return (0.0, 0.0) if index is None else (self._class_rows[index], self._class_bad[index])

    def _fit_rates(self, data: Sample, family: Array, kind: Array) -> None:
        weighted = data.weight * data.unselected()
        count, errors = data.sums(data.weight), np.maximum(data.sums(weighted), 0.0)
        self.count = count
        # Good and defective work weigh the same here, however rare either is.
        self._mean_error = math.fsum([(total(errors[t]) + 1.0) / (total(count[t]) + 8.0) for t in (0, 1)]) / 2.0
        kind_count, kind_errors = _group_sums(count, kind), _group_sums(errors, kind)
        # The assumed rates hold firmly against noise, and give way to evidence that contradicts them.
        gap = kind_errors - kind_count * self.prior_error
        variance = kind_count * self.prior_error * (1.0 - self.prior_error) * (1.0 + kind_count / _KIND_STRENGTH)
        surprise = gap * gap / (variance + 0.5)
        assumed = _KIND_STRENGTH / (1.0 + _YIELD * surprise * surprise) + 1.0
        pooled = (kind_errors + assumed * self.prior_error) / (kind_count + assumed)
        poorness = total(pooled.ravel()) / max(pooled.size, 1)
        strength = _strength(count, errors, pooled, _VERIFIER_SPREAD + _POOR_SPREAD * poorness * poorness)
        # Each level sees the others' verdicts only, and no one verifier's many verdicts speak for the rest.
        share = 2.0 * strength / (2.0 * strength + count)
        own_count, own_errors = count * share, errors * share
        kin_count, kin_errors = _group_sums(own_count, family), _group_sums(own_errors, family)
        share = 2.0 * strength / (2.0 * strength + kin_count)
        far_count = _group_sums(own_count * share, kind) - _group_sums(own_count * share, _pairs(family, kind))
        far_errors = _group_sums(own_errors * share, kind) - _group_sums(own_errors * share, _pairs(family, kind))
        fleet = (far_errors + assumed * self.prior_error) / (far_count + assumed)
        fleet_strength = _in_series(far_count + assumed, 2.0 * strength)
        kin_strength = kin_count - own_count + fleet_strength
        kin = (kin_errors - own_errors + fleet_strength * fleet) / kin_strength
        prior_strength = _in_series(kin_strength, 2.0 * strength)
        self.strength = count + prior_strength
        self.error = (errors + prior_strength * kin) / self.strength

        shape = (len(data.classes), 2, data.size)
        cell = data.row_class[data.row] * 2 * data.size + data.cell
        class_count, class_errors = (
            np.bincount(cell, values, shape[0] * 2 * data.size).astype(float).reshape(shape)
            for values in (data.weight, weighted)
        )
        class_errors = np.clip(class_errors, 0.0, errors)
        elsewhere_strength = self.strength - class_count
        elsewhere = (self.error * self.strength - class_errors) / elsewhere_strength
        hardness = _hardness(data, class_count, class_errors, self.error)
        elsewhere = with_odds(elsewhere, hardness)
        within = _strength(class_count, class_errors, with_odds(self.error, hardness), _CLASS_SPREAD)
        borrowed = _in_series(elsewhere_strength, within)
        self._class_strength = class_count + borrowed
        self._class_error = (class_errors + borrowed * elsewhere) / self._class_strength

    def _fit_correlations(self, data: Sample) -> None:
        mean = self._class_error[data.row_class[data.row], data.bad, data.slot]
        score = (data.error - mean) * np.sqrt(data.weight / (mean * (1.0 - mean) + 0.01))
        scores = np.zeros((len(data.row_bad), data.size))
        scores[data.row, data.slot] = np.rint(score * 256.0)  # whole numbers: the products below are exact
        apart = ~np.eye(data.size, dtype=bool)
        for truth in (0, 1):
            z = scores[data.row_bad == truth]
            product = z.T @ z / 65536.0
            squares = (z * z).T @ (z != 0.0).astype(float) / 65536.0
            count = np.sqrt(squares * squares.T)
            prior = self.prior_correlation[truth].copy()
            # A pair with many shared rows counts for no more than a few, so that twins do not speak for the rest.
            share = _PAIR_STRENGTH / (_PAIR_STRENGTH + count) / 2.0
            for sort in (self.kin & apart, ~self.kin):
                if sort.any():
                    pooled = total((product * share)[sort]) + _SORT_STRENGTH * prior[sort].item(0)
                    prior[sort] = max(pooled / (total((count * share)[sort]) + _SORT_STRENGTH), 0.0)
            sample = product / (count + 1e-9)
            strength = _PAIR_STRENGTH * (1.0 - sample * sample * count / (count + 8.0))
            self.correlation[truth] = np.clip((product + strength * prior) / (count + strength), -0.3, 0.98)


def _numbered(names: list[str]) -> Array:
    numbers: dict[str, int] = {}
    return np.array([numbers.setdefault(name, len(numbers)) for name in names], dtype=np.intp)


def _pairs(first: Array, second: Array) -> Array:
    return first * len(KIND_ERRORS) + second


def _group_sums(values: Array, group: Array) -> Array:
    """For each truth and verifier, the sum over the verifier's group."""
    return np.array([np.bincount(group, row)[group] for row in values], dtype=float)


def _in_series(first: Array, second: Array) -> Array:
    """The strength of a prior whose two sources of variance add."""
    return first * second / (first + second)


def _hardness(data: Sample, count: Array, errors: Array, rate: Array) -> Array:
    """Per class and truth, a factor on the odds of an error that all the verifiers share."""
    if not count.size:
        return np.ones_like(count)
    surprise = (errors - count * rate).cumsum(axis=2)[:, :, -1:]
    information = (count * rate * (1.0 - rate)).cumsum(axis=2)[:, :, -1:]
    surprise, information = surprise + 0.5 * surprise[:, ::-1], information + 0.5 * information[:, ::-1]
    overlap = 1.0 + 0.2 * (len(data.slot) / len(data.row_bad) - 1.0)  # verdicts on one item are not independent
    return soft_exp(surprise / (information + overlap / _HARDNESS_VARIANCE))


def _strength(count: Array, errors: Array, parent: Array, usual_spread: float) -> Array:
    """Per truth, how many verdicts the parent's rate is worth: a beta-binomial fit by moments."""
    gap = errors - count * parent
    share = 1.0 / (1.0 + count * usual_spread)
    share = share * share
    excess = (gap * gap / (parent * (1.0 - parent) + 0.005) - count) * share
    pairs = np.maximum(count * (count - 1.0), 0.0) * share
    strengths = []
    for truth in (0, 1):
        seen, weight = total(excess[..., truth, :].ravel()), total(pairs[..., truth, :].ravel())
        spread = (seen + _SPREAD_STRENGTH * usual_spread) / (weight + _SPREAD_STRENGTH)
        strengths.append([1.0 / clip(spread, usual_spread / 3.0, 0.4) - 1.0])
    return np.array(strengths)
