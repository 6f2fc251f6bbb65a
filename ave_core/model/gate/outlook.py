"""What each possible cut would do to an account, and the widest cut that keeps its target.

A cut is allowed if, with the stated confidence, the errors so far plus those that it would make over a stretch of
work to come stay within the target. So a run that has gone over tightens until it is back, and one with errors to
spare uses a little of them.
"""

import math
from collections.abc import Sequence

import numpy as np

from ave_core.exact import Array, clip, log, total
from ave_core.model.gate.books import Account, Labels
from ave_core.model.gate.curve import BASIS, dot, fit
from ave_core.model.gate.quantiles import count_bound

_AHEAD = 1.5
_LEAST_ERRORS_AHEAD = 40.0
"""The stretch to come is this many times the work so far, and long enough for the target to allow this many errors."""
_STEERED, _ERRORS_TO_STEER = 0.55, 3.0
"""Once audits are coming in, the cut moves as they do, which absorbs this share of the doubt about the work to come.
It starts from nothing, and is half of that when the target allows so many errors in the decisions made."""
_DRIFT_SD = 0.12
"""How far the error rate may be off in ways that no label shows yet, as a share of itself: the work drifts, and so does
the model that orders it."""
_LOOKS = 5.0
"""A gate that decides nothing looks again and again, and a lucky look would open it only to close it over its target.
So the chance of being wrong is divided by this until it opens."""

_AUDITS_PER_DOUBT = 0.35
_AUDIT_CHANCES = (0.02, 0.6)
_MOST_AUDITS = 0.3


def least_labels(target: float, confidence: float) -> float:
    """How many labels it takes, with no error among them, to show that a rate is within the target."""
    return log(1.0 - confidence) / log(1.0 - target)


class Outlook:
    """Arrays have an entry for each cut: entry `c` is for deciding the bins below `c` alone."""

    def __init__(self, account: Account, books: Sequence[Labels], confidence: float, now_s: float) -> None:
        self.account, self.confidence = account, confidence
        labels, wrong, traffic = (_summed(books, name) for name in ("labels", "wrong", "traffic"))
        self.labels, allowed = total(labels), total(traffic)
        self.allowed_share = allowed / max(allowed + math.fsum([book.barred for book in books]), 1e-30)
        """Of all work. The other shares are of this part."""
        self.traffic = traffic / allowed if allowed > 0.0 else np.ones(len(traffic)) / len(traffic)
        self.curve = fit(labels, wrong, self.traffic)
        rates, unchecked = self.curve.rates, np.array(account.unchecked)

        # Reports are no fair sample, so they count only where they outnumber the errors that the labels suggest.
        expected = total(unchecked * rates)
        understated = max(account.reported / expected, 1.0) if expected > 0.0 else 1.0
        self._past = expected * understated
        self._past_gradient = dot(unchecked * rates * (1.0 - rates), BASIS) * understated
        self._past_noise = total(unchecked * rates * (1.0 - rates)) + account.variance

        self.neglect = account.neglect(now_s)
        feared = np.minimum(rates * (min(understated, 4.0) * (1.0 + self.neglect) * (1.0 + self.neglect)), 1.0)
        self.shares = _running(self.traffic)
        self.errors = _running(self.traffic * feared)
        self._gradients = _running((self.traffic * feared * (1.0 - rates))[:, None] * BASIS)

    @property
    def wrong_so_far(self) -> float:
        return self.account.wrong + self._past

    @property
    def variance_so_far(self) -> float:
        return total(dot(self._past_gradient, self.curve.covariance) * self._past_gradient) + self._past_noise

    def excess(self, more_labels: float = 1.0) -> Array:
        """The bound on all errors, past and to come, less what the target allows. `more_labels` is a what-if factor."""
        account = self.account
        ahead = max(_AHEAD * account.offered, _LEAST_ERRORS_AHEAD / account.target)
        allowed = account.target * account.alone
        steered = _STEERED * allowed / (allowed + _ERRORS_TO_STEER)
        gradients = self._past_gradient + ahead * (1.0 - steered) * self._gradients
        uncertain = self._past + ahead * self.errors
        variance = np.cumsum(dot(gradients, self.curve.covariance) * gradients, axis=1)[:, -1] / more_labels
        chance, drift = self._past_noise + ahead * self.errors, _DRIFT_SD * uncertain
        variance += chance + drift * drift
        risk = (1.0 - self.confidence) / (1.0 if account.cut else _LOOKS)
        bound = count_bound(account.wrong + uncertain, variance, 1.0 - risk)
        return bound - account.target * (account.alone + ahead * self.shares)

    def cut(self, more_labels: float = 1.0) -> int:
        """The widest that is allowed. Where none is, the one that pays back most, which may be to decide nothing."""
        if self.labels < least_labels(self.account.target, self.confidence) or not self.allowed_share:
            return 0
        excess = self.excess(more_labels)
        # However good the past was, the work to come is never expected to err beyond the target.
        allowed = (excess <= 0.0) & (self.errors <= self.account.target * self.shares)
        return self._widest(allowed) or int(excess.argmin())

    def reach(self, catching: float = 0.0) -> int:
        """The cut that endless labels would give if the curve is right, and a further check caught this share."""
        return self._widest(self.errors * (1.0 - catching) <= self.account.target * self.shares)

    def _widest(self, allowed: Array) -> int:
        """Never past the last bin in which work has been seen, nor into work that is likelier wrong than right."""
        cuts = np.flatnonzero(allowed[1:] & (self.traffic > 1e-4) & (self.curve.rates < 0.5))
        return int(cuts[-1]) + 1 if cuts.size else 0

    def audit_chances(self, cut: int, least: float) -> list[float]:
        """For each bin below the cut, averaging at least `least`.

        Audits are worth more the more work is held back by doubt alone. They are spread in proportion to each
        label's standard deviation, which gives the narrowest estimate for their number (Neyman, 1934).
        """
        share, reach = self.shares.item(cut), self.shares.item(self.reach())
        if not share:
            return [max(least, _MOST_AUDITS)] * cut
        mean = max(min(_AUDITS_PER_DOUBT * (1.0 - share / max(reach, share)), _MOST_AUDITS), least)
        rates = self.curve.rates[:cut]
        spreads = np.sqrt(rates * (1.0 - rates))
        scale = mean * share / total(spreads * self.traffic[:cut])
        # The floor reaches the mean as that reaches 1, so that whoever asks to audit everything gets it.
        low, high = max(_AUDIT_CHANCES[0], mean * max(mean, 0.4)), max(_AUDIT_CHANCES[1], mean)
        return [clip(scale * spread, low, high) for spread in spreads.tolist()]


def _summed(books: Sequence[Labels], name: str) -> Array:
    return np.cumsum([getattr(book, name) for book in books], axis=0)[-1]


def _running(values: Array) -> Array:
    """The sums of the first 0, 1, 2 and more rows."""
    return np.concatenate([np.zeros_like(values[:1]), np.cumsum(values, axis=0)])
