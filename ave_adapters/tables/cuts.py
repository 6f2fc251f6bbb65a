"""Turns a verifier's scores into verdicts, for the rules that can only count votes."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ave_core.verdict_words import MISSING

FOLDS = 10

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]


@dataclass(frozen=True)
class Cut:
    score: float
    higher_is_better: bool

    def accepts(self, scores: Floats) -> Flags:
        return scores >= self.score if self.higher_is_better else scores <= self.score


def best_cut(scores: Floats, good: Flags) -> Cut:
    """The cut with the best balanced accuracy, midway between two scores, in whichever direction works."""
    levels, level_of = np.unique(scores, return_inverse=True)
    if len(levels) < 2 or good.all() or not good.any():
        return Cut(float(np.median(levels)) if len(levels) else 0.0, higher_is_better=True)
    good_below = np.bincount(level_of, good).cumsum()[:-1] / good.sum()
    defects_below = np.bincount(level_of, ~good).cumsum()[:-1] / (~good).sum()
    separation = defects_below - good_below
    best = int(np.abs(separation).argmax())
    return Cut(float(levels[best : best + 2].mean()), higher_is_better=bool(separation[best] >= 0))


def held_out_votes(scores: Floats, good: Flags, labelled: Flags) -> NDArray[np.int8]:
    """Each item's vote comes from a cut that was chosen without it, so that noise cannot pass for skill."""
    votes = np.full(len(scores), MISSING, dtype=np.int8)
    scored = np.flatnonzero(~np.isnan(scores))
    # Sorting first makes the folds the same whatever the order of the file, and each gets its share of defects.
    shuffled = np.random.default_rng(0).permutation(scored[np.lexsort((scores[scored], good[scored]))])
    dealt = shuffled[np.argsort(good[shuffled], kind="stable")]
    for fold in range(FOLDS):
        held_out, rest = dealt[fold::FOLDS], np.delete(dealt, slice(fold, None, FOLDS))
        rest = rest[labelled[rest]]
        votes[held_out] = best_cut(scores[rest], good[rest]).accepts(scores[held_out])
    return votes
