"""The widest cut on `p_defect` that the labels can vouch for.

The engine bounds a stream, in which it picks the labels itself and looks again after each. A table is looked at once,
with its labels given, so a plain test is exact and decides more: Learn then Test (Angelopoulos and others, 2021),
with the cuts tried in a fixed sequence that ends at the first failure.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import takewhile

import numpy as np

from ave_sim.triage.sample import Floats, Sample

EVEN_ODDS = 0.5
"""No row is accepted that is likelier defective than good, however much room the target leaves."""
CUTS_TRIED = 100


@dataclass(frozen=True)
class Cut:
    """The rows with a `p_defect` of at most `value`."""

    value: float
    rows: int
    labels: float
    found: float
    """The defect rate among their labels."""
    expected: float
    """Their mean `p_defect`."""

    def chance_over(self, target: float) -> float:
        """The p-value of "more than `target` of the rows are defective". With equal weights, Fisher's exact test."""
        if self.found >= 1:
            return 1.0
        at_most = _beta_binomial(self.rows, self.labels * self.found + 1, self.labels * (1 - self.found))
        return float(1 - at_most[math.floor(target * self.rows + 1e-9)])

    def promise(self, target: float) -> float:
        """The z-score that the test would have if `p_defect` were right."""
        return (target - self.expected) / math.sqrt(target * (1 - target) * (1 / self.labels + 1 / self.rows))


def _beta_binomial(trials: int, hits: float, misses: float) -> Floats:
    """The distribution function, at each count from 0 to `trials`."""
    counts = np.arange(trials)
    ratios = (trials - counts) * (counts + hits) / ((counts + 1) * (trials - counts - 1 + misses))
    log_chances = np.concatenate([[0.0], np.log(ratios).cumsum()])
    chances = np.exp(log_chances - log_chances.max()).cumsum()
    return chances / chances[-1]


def possible_cuts(sample: Sample) -> list[Cut]:
    """For accepting, or on a mirrored sample for rejecting, from the strictest."""
    rows = sample.unlabelled
    rows = np.sort(rows[(rows >= sample.labelled.min(initial=1.0)) & (rows < EVEN_ODDS)])
    values = np.unique(rows[np.linspace(0, len(rows) - 1, CUTS_TRIED).astype(int)]) if len(rows) else rows
    return [
        Cut(value, len(part.unlabelled), part.effective_labels, part.defect_rate, float(part.unlabelled.mean()))
        for value, part in ((value, sample.up_to(value)) for value in values.tolist())
    ]


def widest(cuts: Sequence[Cut], target: float, risk: float) -> Cut | None:
    """The sequence starts where the test is likeliest to pass, as the strictest cuts hold too few labels to pass it."""
    start = max(range(len(cuts)), key=lambda index: cuts[index].promise(target), default=0)
    passed = list(takewhile(lambda cut: cut.chance_over(target) <= risk, cuts[start:]))
    return passed[-1] if passed else None


def fewest_labels(target: float, risk: float) -> int:
    """That could vouch for a target, if none of them went against it."""
    return math.ceil(math.log(risk) / math.log1p(-target))
