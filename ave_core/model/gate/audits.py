"""Random audits: how many were drawn and answered, and the escapes that they found."""

from typing import Any

from msgspec import Struct, field, to_builtins

from ave_core.model.gate.escape_rate import Sample
from ave_core.policy import DAY_S
from ave_core.records import Case, GateEntry, risk_band

MEASURED_LABELS = 20
"""Representative outcomes needed before `p_defect` is called measured."""

_EARLY_EXTRA = 8.0
_EARLY_BOOST = 3.0
_STALE_AUDITS = 30
_OVERDUE_AUDITS = 3
_OVERDUE_S = 7 * DAY_S
_SPANS, _SPAN_AUDITS, _SPAN_S = 4, 40, 7 * DAY_S
"""The recent escape rate covers this many spans, each ended by this many answers or this much time."""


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


class Span(Struct):
    """A stretch of consecutive accepts."""

    number: int
    start_s: float
    sample: Sample = field(default_factory=Sample)


class Audits(Struct):
    by_risk: list[Escapes] = field(default_factory=lambda: [Escapes() for _ in range(4)])
    by_class: dict[str, Escapes] = {}
    samples: list[Sample] = field(default_factory=lambda: [Sample() for _ in range(4)])
    """The accepts of each risk band, with each audit's probability."""
    spans: list[Span] = []
    rejects: Sample = field(default_factory=Sample)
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

    def tallies(self, band: int, task_class: str) -> tuple[Escapes, Escapes]:
        found = self.by_class.get(task_class)
        if found is None:
            found = self.by_class[task_class] = Escapes()
        return self.by_risk[band], found

    def span(self, now_s: float) -> int:
        """The number of the span that a decision made now belongs to."""
        last = self.spans[-1] if self.spans else None
        if last is None or last.sample.answered >= _SPAN_AUDITS or now_s - last.start_s >= _SPAN_S:
            self.spans = [*self.spans, Span(1 if last is None else last.number + 1, now_s)][-_SPANS:]
        return self.spans[-1].number

    def post(self, case: Case, entry: GateEntry, wrong: bool | None, sign: int) -> None:
        """Enters a decision made alone, with its audit's answer if it has one. A sign of -1 takes it out."""
        samples, predicted = [self.rejects], 1.0 - entry.p_defect
        if entry.alone == "accept":
            band, predicted = risk_band(case.risk), entry.p_defect
            samples = [self.samples[band], *[span.sample for span in self.spans if span.number == entry.span]]
            for tally in self.tallies(band, case.task_class):
                tally.accepted += sign
                tally.predicted += sign * predicted
                tally.drawn += sign * (case.audit_propensity is not None)
                tally.answered += sign * (wrong is not None)
                tally.escapes += sign * bool(wrong)
                tally.incidents += sign * entry.incident
        for sample in samples:
            sample.add(predicted, sign)
            if wrong is not None and case.audit_propensity is not None:
                sample.answer(case.audit_propensity, predicted, wrong, sign)

    def heard(self, earlier: bool | None, good: bool | None) -> None:
        """The answer to a drawn audit has changed from `earlier` to `good`. None is no answer."""
        self.answered += (good is not None) - (earlier is not None)
        if good is not None:
            self.unanswered = 0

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


def audits_from_format_1(stored: dict[str, Any]) -> dict[str, Any]:
    """Releases 0.1 kept no probabilities, so each risk band's audits are taken as drawn at their mean rate."""
    samples = []
    for tally in (Escapes(**fields) for fields in stored["by_risk"]):
        sample = Sample(tally.accepted, tally.predicted)
        for wrong, count in ((True, tally.escapes), (False, tally.answered - tally.escapes)):
            if count:
                sample.answer(tally.drawn / tally.accepted, tally.predicted / tally.accepted, wrong, count)
        samples.append(sample)
    return stored | {"samples": to_builtins(samples)}
