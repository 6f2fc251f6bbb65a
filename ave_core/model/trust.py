"""Evidence about a verifier that is no fair sample: probes, incidents, and the other verifiers' verdicts.

A verifier may recognise a probe, only misses become incidents, and agreement follows a correlated majority. So all of
it can count against a verifier and none for it. The way back is through labels, a new version, or time.
"""

import math

from msgspec import Struct, field

from ave_core.exact import clip, log, power
from ave_core.model import constants


class Agreement(Struct, array_like=True, frozen=True, gc=False):
    """Its verdicts on work of one truth, each counted as far as the other verdicts made that truth known."""

    verdicts: float = 0.0
    rejections: float = 0.0

    def plus(self, verdicts: float, rejections: float) -> "Agreement":
        kept = 1.0 - min(verdicts / constants.RECORD_MEMORY, 1.0)
        return Agreement(kept * self.verdicts + verdicts, kept * self.rejections + rejections)


class Standing(Struct, array_like=True, gc=False):
    on_good: Agreement = Agreement()
    on_defects: Agreement = Agreement()
    lapse_odds: float = 0.0
    """That it has stopped looking, by a hidden Markov model of two states (Shiryaev's change detector)."""

    def lapse(self) -> float:
        return self.lapse_odds / (1.0 + self.lapse_odds)


class Trust(Struct):
    probes: int = 0
    breaches: int = 0
    misses: float = 0.0
    """Defects passed outside the fair sample, which wear off as its labels come in."""
    alarm: float = 0.0
    quarantined: bool = False
    standing: Standing = field(default_factory=Standing)
    seen: Standing = field(default_factory=Standing)
    """Its standing as the decisions last saw it."""

    def stray_discount(self) -> float:
        return 1.0 - 1.0 / (1.0 + constants.STRAY_MISS * self.misses)

    def blame(self, misses: float) -> None:
        self.misses = clip(self.misses + misses, 0.0, 1.0 / constants.STRAY_MISS)

    def labelled(self) -> None:
        self.misses = self.misses * constants.LAPSE_LOSS if self.misses > constants.STRAY_MISS else 0.0

    def probed(self, breached: bool, miss_rate: float, lowers: bool) -> bool:
        """Page's CUSUM for a verifier that passes nearly every probe. True where it should start a quarantine."""
        self.probes += 1
        self.breaches += breached
        if not lowers:
            return False
        alarm, miss = constants.KIND_ERRORS["model"]  # a blind verifier rejects a probe as seldom as good work
        usual = clip(miss_rate, miss, constants.LAPSE_LOSS)
        ratio = (1.0 - alarm) / usual if breached else alarm / (1.0 - usual)
        self.alarm = clip(self.alarm + log(ratio), 0.0, 2.0 * constants.QUARANTINE)
        if breached:  # an honest verifier misses some, so it is a run of misses that weighs
            self.blame(power(self.alarm / 2.0, 2) / 2.0)
        return self.alarm >= constants.QUARANTINE and not self.quarantined

    def release(self) -> None:
        """Ends a quarantine on probation: a few more missed probes start another."""
        self.quarantined, self.alarm = False, constants.QUARANTINE * 2.0 / 3.0

    def watch(self, ratio: float) -> None:
        """`ratio` is how much likelier an observation is if it has lapsed."""
        onset, recovery = constants.LAPSE_HAZARD
        self.standing.lapse_odds = min((self.standing.lapse_odds + onset) * ratio, 1.0 / recovery)

    def publish(self, candidates: int) -> None:
        """Suspicion fades over the `candidates` since the last time, so that it is given another chance."""
        now = self.standing
        now.lapse_odds *= power(1.0 - constants.LAPSE_HAZARD[1], candidates)
        self.seen = Standing(now.on_good, now.on_defects, now.lapse_odds)


def lapses(trusts: list[Trust]) -> list[float]:
    """Each one's chance of having lapsed. If most seem to reject too little, the likelier cause is better work."""
    chances, weights = [one.seen.lapse() for one in trusts], [one.seen.on_good.verdicts + 1e-9 for one in trusts]
    usual = math.fsum([chance * weight for chance, weight in zip(chances, weights, strict=True)]) / (
        math.fsum(weights) or 1.0
    )
    return [max(round(chance - max(2.0 * usual - 1.0, 0.0), 1), 0.0) for chance in chances]
