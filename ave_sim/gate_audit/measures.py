"""Accuracy, error correlation and effective votes, as IDKMesh's gate audit defines them.

An absent verdict is no verdict. A verifier is scored on the items that it answered, a pair on those that both
answered, and a panel decides by the votes that were cast. In IDKMesh's own reports it decides by all its seats.
"""

import math
from dataclasses import dataclass
from functools import cache
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from ave_adapters.tables.matrices import ACCEPT, MISSING, REJECT

Floats = NDArray[np.float64]
Votes = NDArray[np.int8]
Flags = NDArray[np.bool_]

MOST_VOTES = 199
"""The largest panel that effective votes are measured against. As a result it means "at least"."""
SIZES = np.arange(1, MOST_VOTES + 1, 2)


def accepts_needed(quorum: float, size: int) -> int:
    """A panel accepts on more than `quorum` of its votes."""
    return math.floor(quorum * size) + 1


def panel_votes(votes: Votes, quorum: float, *, by_seats: bool = False) -> Votes:
    """The panel's verdict on each item: MISSING where nobody gave one, unless the quorum is counted `by_seats`."""
    size = np.full(len(votes), votes.shape[1]) if by_seats else (votes != MISSING).sum(axis=1)
    accepted = (votes == ACCEPT).sum(axis=1) > np.floor(quorum * size)
    return np.where(size > 0, accepted, MISSING).astype(np.int8)


def share(flags: Flags) -> float | None:
    return float(flags.mean()) if flags.size else None


def error_rates(verdicts: Votes, good: Flags) -> dict[str, float | None]:
    """Of one verifier or panel, on the items that it answered."""
    answered = verdicts != MISSING
    return {
        "false_accept_rate": share(verdicts[answered & ~good] == ACCEPT),
        "false_reject_rate": share(verdicts[answered & good] == REJECT),
    }


@dataclass(frozen=True)
class Measures:
    errors: Floats
    """`[a, b]`: a's errors on the items that b answered too."""
    joint_errors: Floats
    accuracy: Floats
    phi: Floats
    """The correlation of each pair's errors; NaN where either is always right or always wrong."""
    mean_accuracy: float
    mean_correlation: float | None
    skipped_pairs: int
    panel_error: float
    effective_votes: float | None


class Sample:
    """Votes beside the truth, with equal rows merged so that measuring a resample is quick."""

    def __init__(self, votes: Votes, good: Flags, quorum: float, *, by_seats: bool = False) -> None:
        rows = np.ascontiguousarray(np.column_stack([votes, good]), dtype=np.int8)
        _, first, self.pattern_of_row = np.unique(
            rows.view(f"V{rows.shape[1]}").ravel(), return_index=True, return_inverse=True
        )
        votes, good = votes[first], good[first]
        self._quorum = quorum
        # The products are counts. Single precision is twice as quick, and exact for those below 2**24.
        self._answered = (votes != MISSING).astype(np.float32 if len(rows) < 2**24 else float)
        self._complete = bool(self._answered.all())
        self._wrong = self._answered * ((votes == ACCEPT) != good[:, None])
        panel = panel_votes(votes, quorum, by_seats=by_seats)
        self._panel_decided = (panel != MISSING).astype(float)
        self._panel_wrong = self._panel_decided * ((panel == ACCEPT) != good)
        self._pairs = ~np.tri(votes.shape[1], dtype=bool)

    def measure(self, rows: NDArray[np.integer] | slice = slice(None)) -> Measures:
        """Measures the given rows, which may repeat."""
        weights = np.bincount(self.pattern_of_row[rows], minlength=len(self._wrong)).astype(float)
        total, drawn = weights.sum(), np.flatnonzero(weights > 0)
        times, wrong = weights[drawn].astype(self._wrong.dtype), self._wrong.take(drawn, axis=0)
        weighted = wrong.T * times
        joint = (weighted @ wrong).astype(float)
        if self._complete:
            both, errors = np.full((1, 1), total), joint.diagonal()[:, None].copy()
        else:
            answered = self._answered.take(drawn, axis=0)
            both, errors = ((answered.T * times) @ answered).astype(float), (weighted @ answered).astype(float)
        spread = errors * (both - errors)
        with np.errstate(invalid="ignore"):
            phi = (both * joint - errors * errors.T) / np.sqrt(spread * spread.T)
            accuracy = 1 - joint.diagonal() / both.diagonal()
        pairs = phi[self._pairs]
        mean_accuracy = _mean(accuracy) or 0.0
        panel_error = float(weights @ self._panel_wrong / max(weights @ self._panel_decided, 1))
        return Measures(
            errors=np.broadcast_to(errors, joint.shape),
            joint_errors=joint,
            accuracy=accuracy,
            phi=phi,
            mean_accuracy=mean_accuracy,
            mean_correlation=_mean(pairs),
            skipped_pairs=int(np.isnan(pairs).sum()),
            panel_error=panel_error,
            effective_votes=effective_votes(panel_error, mean_accuracy, self._quorum),
        )


def _mean(values: Floats) -> float | None:
    known = values[~np.isnan(values)]
    return math.fsum(known.data) / len(known) if known.size else None


@cache
def _binomial_terms(quorum: float) -> tuple[Floats, NDArray[np.intp], NDArray[np.intp], NDArray[np.intp]]:
    """For each size in turn, the ways to fall short of the quorum: (ways, right, wrong, where each size starts)."""
    terms = [(size, right) for size in SIZES.tolist() for right in range(accepts_needed(quorum, size))]
    sizes, rights = np.array(terms).T
    return np.array([float(math.comb(*term)) for term in terms]), rights, sizes - rights, np.flatnonzero(rights == 0)


def independent_errors(accuracy: float, quorum: float) -> Floats:
    """The error of a panel of independent verifiers, at each of `SIZES`."""
    ways, right, wrong, starts = _binomial_terms(quorum)
    powers = np.arange(MOST_VOTES + 1)
    errors: Floats = np.add.reduceat(ways * (accuracy**powers)[right] * ((1 - accuracy) ** powers)[wrong], starts)
    return errors


def effective_votes(error: float, accuracy: float, quorum: float) -> float | None:
    """How many independent verifiers of this accuracy would err as often. None unless they beat chance."""
    if accuracy <= 0.5:
        return None
    curve = independent_errors(accuracy, quorum)
    if error >= curve[0]:
        return 1.0
    if error <= curve[-1]:
        return float(MOST_VOTES)
    after = int(np.argmax(curve <= error))
    return float(SIZES[after - 1] + 2 * (curve[after - 1] - error) / (curve[after - 1] - curve[after]))


def heuristic_votes(size: int, correlation: float | None) -> float | None:
    """The survey statistician's design effect. Reported for comparison; it does not predict a panel's error."""
    return size / (1 + (size - 1) * correlation) if correlation is not None and correlation > 0 else None


def votes_ceiling(accuracy: float, correlation: float | None) -> float | Literal["unbounded"] | None:
    """The effective votes that more verifiers like these could reach."""
    if correlation is None or accuracy <= 0.5:
        return None
    return "unbounded" if correlation <= 0 else effective_votes(correlation * (1 - accuracy), accuracy, 0.5)


@dataclass(frozen=True)
class BlindSpot:
    """The defects that no verifier rejected. No quorum of these verifiers' rejections can catch them."""

    defects: int
    missed: int
    rate: float
    ci_low: float
    ci_high: float
    rate_if_independent: float


def blind_spot(votes: Votes, good: Flags) -> BlindSpot | None:
    """Counts the defects that had a verdict, with a 95% Wilson interval. None where there are none."""
    defects = votes[~good & (votes != MISSING).any(axis=1)]
    if not (count := len(defects)):
        return None
    let_through = defects != REJECT
    missed, z = int(let_through.all(axis=1).sum()), 1.959964
    centre = (missed + z * z / 2) / (count + z * z)
    reach = z * math.sqrt(missed * (count - missed) / count + z * z / 4) / (count + z * z)
    answered = defects != MISSING
    miss_rates = (defects == ACCEPT).sum(axis=0) / np.maximum(answered.sum(axis=0), 1)
    independent = float(np.where(answered, miss_rates, 1.0).prod(axis=1).mean())
    return BlindSpot(count, missed, missed / count, max(0.0, centre - reach), min(1.0, centre + reach), independent)
