"""From a partly labelled table to a decision for each unlabelled row."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ave_adapters.tables.matrices import Verdicts
from ave_sim.triage import fairness
from ave_sim.triage.beliefs import FITS, beliefs
from ave_sim.triage.cuts import Cut, fewest_labels, possible_cuts, widest
from ave_sim.triage.pass_rate import PassRate, pass_rate
from ave_sim.triage.sample import Flags, Floats, Sample

STEPS = FITS + 1
"""How often `triage` reports progress."""
LABELS_TO_STEER_BY = 100
"""With fewer, `p_defect` is too rough to say which labels would help, and they are drawn from all the rows."""
_LOOSER_TARGETS = (0.01, 0.02, 0.05, 0.1, 0.15, 0.2, 0.3)


@dataclass(frozen=True)
class Targets:
    escape: float
    false_reject: float
    confidence: float = 0.9
    """That both hold."""

    @property
    def risk_of_each(self) -> float:
        return (1 - self.confidence) / 2


@dataclass(frozen=True)
class Side:
    """Accepting or rejecting."""

    target: float
    cut: Cut | None
    """None if the labels vouch for no row."""
    decided: Flags
    within_reach: Flags
    """The rows that `p_defect` expects to be decided, given labels enough."""
    fewest_labels: int
    looser: tuple[float, int] | None
    """With no cut: the strictest round target that the labels do support, and the rows that it would decide."""


@dataclass(frozen=True)
class Triage:
    matrix: Verdicts
    targets: Targets
    p_defect: Floats
    open_rows: Flags
    """Those without a truth."""
    accepting: Side
    rejecting: Side
    pass_rate: PassRate | None
    warnings: list[str]

    @property
    def accepted(self) -> Flags:
        return self.accepting.decided

    @property
    def rejected(self) -> Flags:
        return self.rejecting.decided

    @property
    def for_a_person(self) -> Flags:
        return self.open_rows & ~self.accepted & ~self.rejected

    def label_next(self, count: int, seed: int = 0) -> NDArray[np.intp]:
        """First the rows just outside the cuts: they need a person anyway, and their labels move the cuts the most.

        The order is random, so that any first part of the list is a fair sample too.
        """
        rows = np.random.default_rng(seed).permutation(np.flatnonzero(self.for_a_person))
        if self.matrix.labelled.sum() < LABELS_TO_STEER_BY:
            return rows[:count]
        within_reach = self.accepting.within_reach | self.rejecting.within_reach
        return rows[np.argsort(~within_reach[rows], kind="stable")][:count]


def triage(matrix: Verdicts, targets: Targets, advance: Callable[[int], None] = lambda steps: None) -> Triage:
    matrix = fairness.without_leaks(matrix)
    labelled, open_rows = matrix.labelled & ~matrix.probe, ~matrix.labelled & ~matrix.probe
    p_defect = beliefs(matrix, labelled, advance)
    judged, warnings = _judged(matrix, open_rows)

    def sample(rows: Flags) -> Sample:
        return Sample(p_defect[rows & labelled], ~matrix.good[rows & labelled], p_defect[rows & open_rows])

    decidable, risk = judged & open_rows, targets.risk_of_each
    accepting = _side(sample(judged), np.where(decidable, p_defect, np.inf), targets.escape, risk)
    rejecting = _side(sample(judged).mirrored(), np.where(decidable, 1 - p_defect, np.inf), targets.false_reject, risk)
    whole = sample(~matrix.probe)
    warnings += fairness.doubts(whole, labelled[~matrix.probe])
    advance(1)
    return Triage(
        matrix, targets, p_defect, open_rows, accepting, rejecting, pass_rate(whole, targets.confidence), warnings
    )


def _judged(matrix: Verdicts, open_rows: Flags) -> tuple[Flags, list[str]]:
    """The rows that a cut may decide, and why the others may not."""
    unsampled, groups = fairness.unsampled(matrix)
    unchecked = ~matrix.answered.any(axis=1) if matrix.members else np.zeros_like(open_rows)
    warnings = []
    if groups:
        names = ", ".join(map(repr, groups[:10]))
        warnings.append(
            f"no label fell on {names}, as a random draw would have: "
            f"those {unsampled.sum()} rows need a person, and the pass rate may be off"
        )
    if count := int((unchecked & open_rows).sum()):
        warnings.append(f"{count} unlabelled rows have no verdict or score, and need a person")
    return ~unsampled & ~unchecked, warnings


def _side(sample: Sample, chance_wrong: Floats, target: float, risk: float) -> Side:
    """`chance_wrong` is infinite for a row that this side may not decide."""
    cuts = possible_cuts(sample)
    cut = widest(cuts, target, risk)
    reach = max((each.value for each in cuts if each.expected <= target), default=-1.0)
    supported = (
        (other, found.rows) for other in _LOOSER_TARGETS if other > target and (found := widest(cuts, other, risk))
    )
    return Side(
        target=target,
        cut=cut,
        decided=chance_wrong <= (cut.value if cut else -1.0),
        within_reach=chance_wrong <= reach,
        fewest_labels=fewest_labels(target, risk),
        looser=None if cut else next(supported, None),
    )
