"""Signs that a table's labels are no random sample of it. Their absence proves nothing."""

import math
from collections import Counter
from dataclasses import replace

import numpy as np

from ave_adapters.tables.matrices import Verdicts
from ave_sim.triage.sample import Flags, Sample

UNLIKELY = 0.001
"""What a random draw does less often than this is taken as not random."""


def without_leaks(matrix: Verdicts) -> Verdicts:
    """Leaves out each column that comes with the labels, such as a second annotator's.

    The model would lean on it, look right on the labelled rows, and have nothing to go by on the others.
    """
    names = [member.name for member in matrix.members]
    leaky = [column for column, filled in enumerate(matrix.answered.T) if _goes_with(filled, matrix.labelled)]
    features = {
        name: column
        for name, column in matrix.features.items()
        if not _goes_with(np.array([cell is not None for cell in column]), matrix.labelled)
    }
    left_out = [*(names[column] for column in leaky), *(name for name in matrix.features if name not in features)]
    if not left_out:
        return matrix
    note = f"left out, as filled in mostly where there is a label: {', '.join(map(repr, left_out))}"
    return replace(matrix.only(np.delete(np.arange(len(names)), leaky)), features=features).noting(note)


def _goes_with(filled: Flags, labelled: Flags) -> bool:
    if labelled.all() or not labelled.any():
        return False
    here, elsewhere = filled[labelled].mean(), filled[~labelled].mean()
    # Hoeffding's bound on a difference this large by chance.
    chance = math.exp(-2 * (here - elsewhere) ** 2 / (1 / labelled.sum() + 1 / (~labelled).sum()))
    return bool(elsewhere < here / 2 and chance < UNLIKELY)


def unsampled(matrix: Verdicts) -> tuple[Flags, list[str]]:
    """The rows and the names of each class or author without a label, where a random draw would have given it some."""
    rows, found, unlabelled_share = np.zeros(len(matrix.items), dtype=bool), [], 1 - matrix.labelled.mean()
    for groups in (matrix.task_classes, [author.name if author else "" for author in matrix.authors]):
        sizes, sampled = Counter(groups), {groups[row] for row in np.flatnonzero(matrix.labelled).tolist()}
        missed = {name for name in sizes.keys() - sampled if unlabelled_share ** sizes[name] * len(sizes) < UNLIKELY}
        rows |= np.array([name in missed for name in groups])
        found += sorted(missed)
    return rows, found


def doubts(sample: Sample, labelled: Flags) -> list[str]:
    """`labelled` says which rows of the table are the sample's labelled ones."""
    rest = len(sample.unlabelled)
    if not (labelled.any() and rest):
        return []
    found = []
    # The Kolmogorov-Smirnov test of where in the table the labels are. The weights allow for those that AVE drew.
    shares = np.full(len(labelled), -1 / rest)
    shares[labelled] = sample.weights / rest
    gap = np.abs(shares.cumsum()).max()
    if 2 * math.exp(-2 * gap**2 / (1 / sample.effective_labels + 1 / rest)) < UNLIKELY:
        found.append(
            "the labels are bunched in one part of the table, as a random draw would not be; "
            "unless its rows are in random order, the targets may not hold"
        )
    if sample.defective.all() or not sample.defective.any():
        kind = "defective" if sample.defective.any() else "good"
        found.append(f"every label says {kind}; if you marked only the {kind} rows, this result is wrong")
    return found
