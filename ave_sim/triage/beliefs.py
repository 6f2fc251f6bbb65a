"""Each row's `p_defect` from the engine's model. A labelled row's comes from a fit that did not see its label."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from ave_adapters.tables.matrices import MISSING, REJECT, Verdicts
from ave_core.model.fit import Fit
from ave_core.model.items import NO_VERDICT, Items, Labels
from ave_sim.triage.sample import Flags, Floats

FOLDS = 5
FITS = FOLDS + 1
MOST_FITTED = 5000
"""More labels than this no longer improve the model. They all count toward the cuts."""
REFERENCE_ROWS = 5000
_BATCH_ROWS = 5000

Rows = NDArray[np.intp]


def beliefs(matrix: Verdicts, labelled: Flags, advance: Callable[[int], None]) -> Floats:
    everything, dice = np.arange(len(matrix.items)), np.random.default_rng(0)
    known, reference = dice.permutation(everything[labelled]), dice.permutation(everything)[:REFERENCE_ROWS]
    p_defect = _predict(matrix, known, everything)
    scale = np.sort(p_defect[reference])
    advance(1)
    for fold in range(FOLDS):
        if (held_out := known[fold::FOLDS]).size:
            found = _predict(matrix, np.delete(known, slice(fold, None, FOLDS)), np.concatenate([held_out, reference]))
            p_defect[held_out] = scale[_places(found[: len(held_out)], among=found[len(held_out) :])]
        advance(1)
    return p_defect


def _places(values: Floats, among: Floats) -> Rows:
    """Fits differ a little in scale, so a held-out row keeps only its rank. Rows with the same votes then stay tied."""
    ordered = np.sort(among)
    middle = (np.searchsorted(ordered, values, "left") + np.searchsorted(ordered, values, "right")) // 2
    return np.minimum(middle, len(ordered) - 1)


def _predict(matrix: Verdicts, known: Rows, wanted: Rows) -> Floats:
    known, families = known[:MOST_FITTED], [member.family for member in matrix.members]
    fit = Fit(_items(matrix, known), Labels(~matrix.good[known]), families, kinds=["model"] * len(families))
    batches = np.array_split(wanted, math.ceil(len(wanted) / _BATCH_ROWS))
    return np.concatenate([fit.p_defect(_items(matrix, batch)) for batch in batches])


def _items(matrix: Verdicts, rows: Rows) -> Items:
    cells, listed = matrix.cells[rows], rows.tolist()
    return Items.from_table(
        rejects=np.where(cells == MISSING, NO_VERDICT, cells == REJECT),
        scores=matrix.scores[rows],
        classes=[matrix.task_classes[row] or None for row in listed],
        workers=[author.name if (author := matrix.authors[row]) else None for row in listed],
        features=[matrix.features_of(row) for row in listed],
    )
