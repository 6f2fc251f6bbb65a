"""Items with their verdicts, and their labels, as the columns that a fit reads."""

from collections.abc import Mapping, Sequence

import numpy as np
from msgspec import Struct

from ave_core.exact import Array, total

Features = Mapping[str, float | str | bool | None]

NO_VERDICT = -1


class Items(Struct, kw_only=True):
    classes: Sequence[str | None]
    workers: Sequence[str | None]
    features: Sequence[Features]
    prior: Array
    """The log-odds of a defect by the workers' records."""
    item: Array
    """This and the following have an entry for each answer of a verifier."""
    slot: Array
    rejects: Array
    """1, 0 or `NO_VERDICT`."""
    score: Array
    """NaN where there is none."""
    kin: Array
    """Whether the verifier is of the author's family."""
    former: Array
    """Whether a version that has since been replaced gave the answer."""

    @classmethod
    def from_table(
        cls,
        rejects: Array,
        scores: Array,
        classes: Sequence[str | None],
        workers: Sequence[str | None],
        features: Sequence[Features],
    ) -> "Items":
        """From matrices with a row for each item and a column for each verifier."""
        item, slot = np.nonzero((rejects != NO_VERDICT) | ~np.isnan(scores))
        never = np.zeros(len(item), dtype=bool)
        answers = {"item": item, "slot": slot, "rejects": rejects[item, slot].astype(np.intp)}
        answers |= {"score": scores[item, slot], "kin": never, "former": never}
        return cls(classes=classes, workers=workers, features=features, prior=np.zeros(len(rejects)), **answers)


class Labels:
    def __init__(self, bad: Array, weight: Array | None = None, propensity: Array | None = None) -> None:
        """`propensity` is the chance with which each label was collected, or NaN in a sample of its own."""
        self.bad = bad
        self.weight = np.ones(len(bad)) if weight is None else weight
        """For a regression on what the labels were selected by, which selection does not bias."""
        self.fair_weight = self.weight.copy()
        """For rates: Horvitz and Thompson's weights, scaled to Kish's effective sample size for each truth."""
        if propensity is None:
            return
        for truth in (False, True):
            drawn = np.flatnonzero((bad == truth) & ~np.isnan(propensity))
            if len(drawn):
                raw = self.weight[drawn] / propensity[drawn]
                self.fair_weight[drawn] = raw * (total(raw) / total(raw / propensity[drawn]))
