"""What the verifiers' agreement and disagreement say about their error rates, without waiting for an audit.

Each judged candidate gives every voter a soft observation, weighted by how sure the final belief was (one
step of Fisher scoring on the likelihood of the verdicts). Agreement follows a correlated majority, so it is
anchored on the audits: it counts only as far as they have found the recommendations right. It may change who
is asked first, and it may lower a verifier's catch rate, but it never raises one.
"""

import numpy as np
from msgspec import Struct

from ave_core.exact import Array, clip, total

_MEMORY = 0.992
"""Per unit of weight that a verifier's record gains."""
_FLEET_ERRORS = 5.0
_MOST_ON_GOOD = 60.0
_OWN_STRENGTH = 15.0
_WORST_ERROR, _BEST_ERROR = 0.22, 0.10


class PeerRecord(Struct):
    """Weights and errors on good candidates, then on defective ones."""

    sums: list[float] = []
    published: tuple[float, float, float, float] = (0.0, 0.0, 0.0, 0.0)
    """The sums as the decisions last saw them."""

    def add(self, truth: int, belief: float, surprise: float, rate: float) -> None:
        """`belief` is the chance of that truth, and `surprise` the error seen less the error expected under it."""
        if not self.sums:
            self.sums = [0.0] * 4
        sums, at, weight = self.sums, 2 * truth, belief * belief
        kept = 1.0 - weight * (1.0 - _MEMORY)
        sums[at] = sums[at] * kept + weight
        sums[at + 1] = sums[at + 1] * kept + belief * surprise + weight * rate

    def publish(self, kept: float) -> None:
        """Old records fade, so that a verifier that is seldom asked is given another chance."""
        if self.sums:
            a, b, c, d = self.sums = [value * kept for value in self.sums]
            self.published = a, b, c, d


def anchor(wrong: float, audited: float) -> float:
    """How far agreement is believed, from the share of audited recommendations that were wrong."""
    return round(clip((_WORST_ERROR - (wrong + 1.0) / (audited + 8.0)) / (_WORST_ERROR - _BEST_ERROR), 0.0, 1.0), 1)


def odds_factors(records: list[PeerRecord], error: Array, strength: Array, believed: float) -> Array:
    """Per truth and verifier, the factor on the odds of an error that the records suggest."""
    sums = np.array([record.published for record in records]).reshape(-1, 4).T * believed
    count, errors = sums[0::2], sums[1::2]
    # Audits soon measure false alarms well, so there agreement is worth only a few of them.
    kept = _MOST_ON_GOOD / (_MOST_ON_GOOD + count[0])
    count[0], errors[0] = count[0] * kept, errors[0] * kept
    prior = strength + _OWN_STRENGTH
    share = prior / (prior + count)
    seen, expected = errors * share, count * error * share
    fleet = [(max(total(seen[t]), 0.0) + _FLEET_ERRORS) / (total(expected[t]) + _FLEET_ERRORS) for t in (0, 1)]
    rate = (errors + prior * error * np.array(fleet)[:, None]) / (count + prior)
    # A shared blind spot is invisible to agreement, so it only compares miss rates; their level is the audits'.
    rate[1] /= fleet[1]
    rate = np.clip(rate, 0.2 * error, 0.8 + 0.2 * error)
    return rate * (1.0 - error) / ((1.0 - rate) * error)
