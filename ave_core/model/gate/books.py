"""What the gate keeps on record: the labels by prediction, and an account of the decisions that it made alone.

Accepting and rejecting are treated alike, as two sides. On each, work is binned by the predicted chance that
deciding it that way would be wrong. Counts are fractions, because old ones fade.
"""

from msgspec import Struct, field

from ave_core.model.gate.curve import BINS
from ave_core.policy import DAY_S
from ave_core.records import Side

_GRACE_DAYS = 3.0
_NEGLECT_DAYS = 7.0
_NEGLECT_AUDITS = 10.0


def _zeros() -> list[float]:
    return [0.0] * BINS


def _scaled(counts: list[float], factor: float) -> list[float]:
    return [count * factor for count in counts]


class Labels(Struct):
    """The work of one risk class, or from gate audits, as one side sees it."""

    labels: list[float] = field(default_factory=_zeros)
    wrong: list[float] = field(default_factory=_zeros)
    traffic: list[float] = field(default_factory=_zeros)
    """Recent work that the rules allow this side to decide."""
    barred: float = 0.0
    """Recent work that they do not."""
    seen: int = 0
    fresh: int = 0
    """Candidates in all, and since the counts last faded."""

    def offer(self, place: int | None) -> None:
        if place is None:
            self.barred += 1.0
        else:
            self.traffic[place] += 1.0
        self.seen, self.fresh = self.seen + 1, self.fresh + 1

    def label(self, place: int, wrong: bool, weight: float) -> None:
        """A negative weight takes a label back, as far as it has not faded."""
        self.labels[place] = max(self.labels[place] + weight, 0.0)
        self.wrong[place] = min(max(self.wrong[place] + weight * wrong, 0.0), self.labels[place])

    def fade_labels(self, kept: float) -> None:
        self.labels, self.wrong = _scaled(self.labels, kept), _scaled(self.wrong, kept)

    def fade_traffic(self, kept: float) -> None:
        self.traffic, self.barred = _scaled(self.traffic, kept), self.barred * kept


class Account(Struct):
    """The decisions that one side made alone under one target, and the cut that it may now use."""

    side: Side
    scope: str
    target: float
    bands: tuple[str, ...] = ()
    """The risk classes that the target covers."""
    serial: int = 0
    """Changes when the account is settled, after which no answer about an earlier decision moves it."""
    alone: float = 0.0
    wrong: float = 0.0
    """Those that audits found, and an estimate for those that are settled."""
    variance: float = 0.0
    """Of that estimate."""
    unchecked: list[float] = field(default_factory=_zeros)
    reported: float = 0.0
    """Unchecked decisions that an incident or a person has shown to be wrong."""
    offered: float = 0.0
    fresh: int = 0
    """Candidates that this side could have decided, in all and since the counts last faded."""
    unanswered: int = 0
    """Audits drawn since the last answer."""
    unanswered_since_s: float = 0.0
    unanswered_cut: int = 0

    cut: int = 0
    """Work in the bins below this one is decided alone."""
    reach: int = 0
    """The cut that endless labels would give."""
    confidence: float = 0.0
    idle: int = -1
    """Refreshes in a row with no cut since autonomy was announced; -1 while it is not."""
    labels: float = 0.0
    rates: list[float] = []
    audit_chances: list[float] = []

    def post(self, place: int, wrong: bool | None, reported: bool, sign: int) -> None:
        """Enters a decision, with its audit's answer if it has one. A sign of -1 takes it out."""
        self.alone += sign
        if wrong is None:
            self.unchecked[place] = max(self.unchecked[place] + sign, 0.0)
            self.reported = max(self.reported + sign * reported, 0.0)
        else:
            self.wrong = max(self.wrong + sign * wrong, 0.0)

    def audit_drawn(self, now_s: float) -> None:
        if not self.unanswered:
            self.unanswered_since_s, self.unanswered_cut = now_s, self.cut
        self.unanswered += 1

    def label_came(self, place: int, is_audit: bool) -> None:
        """An escalation of work that was decided alone when the audits stopped stands in for one of them."""
        if is_audit:
            self.unanswered = 0
        elif place < self.unanswered_cut and self.unanswered:
            self.unanswered -= 1

    def neglect(self, now_s: float) -> float:
        """0 while audits are answered. Past a long weekend it grows by 1 a week, or sooner if very many are owed."""
        days = (now_s - self.unanswered_since_s) / DAY_S
        by_time = max(days - _GRACE_DAYS, 0.0) / _NEGLECT_DAYS * min(max(self.unanswered - 1, 0) / _NEGLECT_AUDITS, 1.0)
        return by_time + max(self.unanswered / (self.labels + 50.0) - 0.5, 0.0)

    def fade(self, kept: float, excess: float) -> None:
        """`excess` is the estimated errors beyond the target. Credit fades with the rest, but a debt does not."""
        self.alone, self.offered, self.reported = self.alone * kept, self.offered * kept, self.reported * kept
        self.wrong = self.wrong * kept + max(excess, 0.0) * (1.0 - kept)
        self.variance *= kept * kept
        self.unchecked = _scaled(self.unchecked, kept)

    def settle(self, wrong: float, variance: float, serial: int) -> None:
        """Fixes the estimate for the decisions so far, because the labels to come will describe other work."""
        self.wrong, self.variance, self.serial = wrong, variance, serial
        self.unchecked, self.reported = _zeros(), 0.0
