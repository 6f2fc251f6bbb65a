"""The whole model, fitted to labelled items. It needs no pool, so a table of verdicts can use it as well."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from ave_core.exact import Array, exp, product
from ave_core.model import constants
from ave_core.model.items import NO_VERDICT, Items, Labels
from ave_core.model.latent import Latent, Readings
from ave_core.model.pooling import numbered
from ave_core.model.regression import Regression
from ave_core.model.scales import Scales


class Fit:
    """`families` and `kinds` describe the verifiers, by slot.

    Without `correlated`, verifiers are assumed independent. Without `correlations`, the assumption stays.
    """

    def __init__(
        self,
        items: Items,
        labels: Labels,
        families: Sequence[str],
        kinds: Sequence[str],
        *,
        correlated: bool = True,
        correlations: bool = True,
    ) -> None:
        self.scales = Scales(items, labels.bad)
        votes, ranks = self.scales.read(items)
        declared = numbered(None if kind == "static" else name for name, kind in zip(families, kinds, strict=True))
        named = numbered(families).index
        kin = (named[:, None] == named) | (declared.index[:, None] == declared.index)
        self.pairs = Pairs(items, labels, votes, kin, correlated, correlations)
        self.family = _components(kin | (self.pairs.correlation[1] >= constants.TWIN_CORRELATION))
        """For each verifier, the first of those that count as one family with it."""
        self.score_trials = constants.SCORE_TRIALS * len(labels.bad) / (len(labels.bad) + 2.0 * constants.LEAST_SAMPLE)
        """While labels are few, a score counts for little more than its vote."""
        self.latent, self.regression = Latent(self.family, kinds, correlated=correlated), Regression(len(kinds))
        if len(labels.bad):
            readings = Readings(items, votes, ranks, self.family, self.score_trials)
            evidence = self.latent.fit(readings, labels, correlations=correlations)
            self.regression.fit(items, labels, evidence, votes, ranks)

    def p_defect(self, items: Items) -> Array:
        votes, ranks = self.scales.read(items)
        evidence = self.latent.evidence(Readings(items, votes, ranks, self.family, self.score_trials))
        return 1.0 / (1.0 + exp(-np.clip(self.regression.log_odds(items, evidence, votes, ranks), -20.0, 20.0)))


class Pairs:
    """How the errors of each two verifiers correlate, as measured. Matrices have the axes (truth, slot, slot)."""

    def __init__(self, items: Items, labels: Labels, votes: Array, kin: Array, correlated: bool, learned: bool) -> None:
        self.assumed = np.maximum(np.where(kin, 0.3, 0.04) * correlated, np.eye(len(kin)))
        self.correlation, self.counts = np.array([self.assumed] * 2), np.zeros((2, *kin.shape))
        present = (votes != NO_VERDICT) & ~items.former
        for truth in (0, 1):
            at = np.flatnonzero(present & (labels.bad[items.item] == truth))
            slot, item, weight = items.slot[at], items.item[at], labels.fair_weight[items.item[at]]
            mean = np.bincount(slot, weight * votes[at], len(kin)) / (np.bincount(slot, weight, len(kin)) + 1e-9)
            heard, residual = np.zeros((2, len(kin), len(labels.bad)))
            heard[slot, item], residual[slot, item] = 1.0, (votes[at] - mean[slot]) * np.sqrt(weight)
            self.counts[truth] = heard @ heard.T
            if learned:
                squares = product(residual * residual, heard.T)
                measured = (product(residual, residual.T) + self.assumed) / (np.sqrt(squares * squares.T) + 1.0)
                self.correlation[truth] = np.where(np.eye(len(kin)), 1.0, np.clip(measured, -1.0, 1.0))

    @cached_property
    def shared_misses(self) -> list[list[float]]:
        shared: list[list[float]] = np.maximum(self.correlation[1], 0.0).tolist()
        return shared


def _components(linked: Array) -> Array:
    """For each node of a graph, the first node of its connected component."""
    label = np.arange(len(linked))
    while len(label):
        merged = np.where(linked, label, len(label)).min(axis=1)
        if (merged == label).all():
            break
        label = merged
    return label
