"""The labelled rows as a sample of the unlabelled ones.

Rows are banded by `p_defect`, and a label stands for the unlabelled rows of its own band. That is what lets a user
add the labels that AVE asked for, or those of the rows that needed a person: AVE picked those rows by `p_defect`.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]

LABELS_IN_A_BAND = 25
MOST_BANDS = 40


@dataclass(frozen=True)
class Sample:
    labelled: Floats
    """The `p_defect` of each labelled row, from a model that did not see its label."""
    defective: Flags
    unlabelled: Floats

    def mirrored(self) -> "Sample":
        """With good and defective swapped, so that rejecting becomes accepting."""
        return Sample(1 - self.labelled, ~self.defective, 1 - self.unlabelled)

    def up_to(self, cut: float) -> "Sample":
        within = self.labelled <= cut
        return Sample(self.labelled[within], self.defective[within], self.unlabelled[self.unlabelled <= cut])

    @cached_property
    def bands(self) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """The band of each labelled row and of each unlabelled one. Every band has labels, and ties share one."""
        count = min(max(len(self.labelled) // LABELS_IN_A_BAND, 1), MOST_BANDS)
        ordered = np.sort(self.labelled)
        tops = np.unique(ordered[np.arange(1, count + 1) * len(ordered) // count - 1])[:-1]
        return np.searchsorted(tops, self.labelled), np.searchsorted(tops, self.unlabelled)

    @cached_property
    def weights(self) -> Floats:
        """How many unlabelled rows each label stands for."""
        of_labelled, of_unlabelled = self.bands
        labels = np.bincount(of_labelled)
        return (np.bincount(of_unlabelled, minlength=len(labels)) / labels)[of_labelled]

    @cached_property
    def effective_labels(self) -> float:
        """The number of equally weighted labels that would say as much (Kish, 1965)."""
        return float(self.weights.sum() ** 2 / (self.weights**2).sum())

    @cached_property
    def defect_rate(self) -> float:
        return float(np.average(self.defective, weights=self.weights))
