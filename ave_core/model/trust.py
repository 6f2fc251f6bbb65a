"""Evidence that can only count against a verifier: probes, incidents, and a suspicious want of rejections.

None of it is a fair sample. A verifier may recognise a probe, and only misses become incidents, so a
catch there earns nothing. The way back is through audits, a new version, or the end of a quarantine.
"""

import math

from msgspec import Struct, field

from ave_core.exact import clip, log, power
from ave_core.model.peers import PeerRecord

_MOST_MISSES = 12.0
_STRAY_MISS = 0.25
_STRAY_PROBE = 0.05
_FORGIVEN_PER_AUDIT = 0.85
# Page's CUSUM for a verifier that passes nearly every probe, against one that misses as many as it is known to.
_BLIND_MISS_RATE = 0.95
_WORRY, _PROBATION, _ALARM = 3.0, 4.5, 6.5
_HAZARD = 0.0005
_MOST_DISCOUNT = 0.7
_MOST_SLACK = 200.0
_SLACK_MEMORY = 0.99
LENIENT_LOSS = 0.85
"""The share of its discrimination that a lenient verifier is supposed to have lost."""


class Trust(Struct):
    probes: int = 0
    breaches: int = 0
    misses: float = 0.0
    """Defects passed outside the fair sample, fading as audits of the verifier come in."""
    alarm: float = 0.0
    quarantined: bool = False
    slack: float = 0.0
    """The odds that it has gone lenient since its rates were measured."""
    activity: float = 0.0
    leniency: float = 0.0
    """The discount that follows from `slack`, as the decisions last saw it."""
    peers: PeerRecord = field(default_factory=PeerRecord)

    def discount(self) -> float:
        """The share of its measured discrimination that it is not credited with."""
        return 1.0 - (1.0 - self.leniency) * _MOST_MISSES / (_MOST_MISSES + self.misses)

    def blame(self, incidents: float) -> None:
        self.misses = clip(self.misses + _STRAY_MISS * incidents, 0.0, _MOST_MISSES)

    def probed(self, breached: bool, miss_rate: float, lowers: bool) -> bool:
        """Records a verdict on a probe. True where it should start a quarantine."""
        self.probes += 1
        self.breaches += breached
        if not lowers:
            return False
        usual = clip(miss_rate, 0.25, 0.85)
        ratio = _BLIND_MISS_RATE / usual if breached else (1.0 - _BLIND_MISS_RATE) / (1.0 - usual)
        self.alarm = clip(self.alarm + log(ratio), 0.0, 2.0 * _ALARM)
        if breached:  # an honest verifier misses some, so it is a run of misses that weighs
            self.misses = min(self.misses + _STRAY_PROBE + max(self.alarm - _WORRY, 0.0), _MOST_MISSES)
        return self.alarm >= _ALARM and not self.quarantined

    def audited(self) -> None:
        self.misses *= _FORGIVEN_PER_AUDIT

    def release(self) -> None:
        """Ends a quarantine on probation: a few more missed probes start another."""
        self.quarantined, self.alarm = False, _PROBATION

    def watch(self, ratio: float) -> None:
        """Shiryaev's change detector. `ratio` is how much likelier a candidate's verdicts are if it is lenient."""
        self.slack = min((self.slack + _HAZARD) * ratio, _MOST_SLACK)
        self.activity += 1.0


def publish_leniency(trusts: list[Trust], judged: int) -> None:
    """Turns suspicion into a discount, and lets it fade over the `judged` candidates since the last time.

    If every verifier seems to reject too little, the likelier cause is better work, and none is discounted.
    """
    chances = [trust.slack / (1.0 + trust.slack) for trust in trusts]
    activity = math.fsum([trust.activity for trust in trusts]) + 1e-9
    usual = math.fsum([chance * trust.activity for chance, trust in zip(chances, trusts, strict=True)]) / activity
    kept = power(_SLACK_MEMORY, judged)
    for chance, trust in zip(chances, trusts, strict=True):
        trust.leniency = _MOST_DISCOUNT * max(chance - max(2.0 * usual - 1.0, 0.0) - 0.05, 0.0)
        trust.slack *= kept
        trust.activity *= kept
