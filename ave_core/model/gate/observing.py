"""What the life cycle tells the gate: each recommendation, and each outcome."""

from ave_core.model.gate.audits import Audits
from ave_core.records import CandidateStatus, Case, risk_band


def judged(audits: Audits, case: Case, nominal_votes: int, effective_votes: float, now_s: float) -> None:
    """A candidate has been accepted or rejected."""
    audits.judge(nominal_votes, effective_votes)
    if case.audit_propensity is not None:
        audits.draw(now_s)
    if case.status is CandidateStatus.ACCEPTED:
        for tally in audits.tallies(risk_band(case.risk), case.task_class):
            tally.accepted += 1
            tally.predicted += case.p_defect
            tally.drawn += case.audit_propensity is not None


def outcome(audits: Audits, case: Case, source: str, earlier: bool | None, good: bool | None) -> None:
    """One source's word on a candidate has changed from `earlier` to `good`. None is no word."""
    if source == "incident":
        if case.status is CandidateStatus.ACCEPTED:
            for tally in audits.tallies(risk_band(case.risk), case.task_class):
                tally.incidents += (good is False) - (earlier is False)
    elif case.audit_propensity is not None:
        audits.answered += (good is not None) - (earlier is not None)
        if good is not None:
            audits.unanswered = 0
