"""Random audits: how many were drawn and answered, and the escapes that they found."""

from msgspec import Struct, field

from ave_core.policy import DAY_S

MEASURED_LABELS = 20
"""Representative outcomes needed before `p_defect` is called measured."""

_EARLY_EXTRA = 8.0
_EARLY_BOOST = 3.0
_STALE_AUDITS = 30
_OVERDUE_AUDITS = 3
_OVERDUE_S = 7 * DAY_S


class Escapes(Struct):
    """Accepted candidates of one risk band or task class."""

    accepted: int = 0
    drawn: int = 0
    answered: int = 0
    escapes: int = 0
    incidents: int = 0
    predicted: float = 0.0

    def shrunk_rate(self) -> float:
        """The audited escape rate, shrunk towards zero while the audits are few."""
        return self.escapes / (self.answered + 10.0)


class Audits(Struct):
    by_risk: list[Escapes] = field(default_factory=lambda: [Escapes() for _ in range(4)])
    by_class: dict[str, Escapes] = {}
    drawn: int = 0
    answered: int = 0
    unanswered: int = 0
    """Drawn since the last answer."""
    unanswered_since_s: float = 0.0
    stale: bool = False
    nominal_votes: float = 0.0
    effective_votes: float = 0.0
    """Running means over recent recommendations."""
    judged: int = 0
    checked: float = 0.0
    wrong: float = 0.0
    """Recent audited recommendations, and those whose belief leant the wrong way."""
    anchor: float = 0.0
    published_at: int = 0

    def tallies(self, band: int, task_class: str) -> tuple[Escapes, Escapes]:
        found = self.by_class.get(task_class)
        if found is None:
            found = self.by_class[task_class] = Escapes()
        return self.by_risk[band], found

    def judge(self, nominal: int, effective: float) -> None:
        self.judged += 1
        weight = 1.0 / min(self.judged, 100)
        self.nominal_votes += weight * (nominal - self.nominal_votes)
        self.effective_votes += weight * (effective - self.effective_votes)

    def rate(self, mean_rate: float) -> float:
        """The chance of the next audit. A new pool asks for a few more, to learn sooner."""
        if self.judged * mean_rate * (_EARLY_BOOST - 1.0) < _EARLY_EXTRA:
            return min(_EARLY_BOOST * mean_rate, 1.0)
        return mean_rate

    def draw(self, now_s: float) -> None:
        self.drawn += 1
        if not self.unanswered:
            self.unanswered_since_s = now_s
        self.unanswered += 1

    def gone_unanswered(self, now_s: float) -> bool:
        overdue = self.unanswered >= _OVERDUE_AUDITS and now_s - self.unanswered_since_s >= _OVERDUE_S
        return overdue or self.unanswered >= _STALE_AUDITS
