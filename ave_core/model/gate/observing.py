"""What the life cycle tells the gate: each recommendation, and each outcome."""

from ave_core.model.gate.audits import Audits
from ave_core.records import Case, risk_band


def judged(audits: Audits, case: Case, nominal_votes: int, effective_votes: float) -> None:
    """A candidate has been accepted or rejected for the first time, by AVE or by a person."""
    audits.judge(nominal_votes, effective_votes)


def decided_alone(audits: Audits, case: Case, draws_now: bool, now_s: float) -> None:
    """`case.alone` has been set: at most once to a reject, and once to an accept. The audit is drawn at the first."""
    if draws_now and case.audit_propensity is not None:
        audits.draw(now_s)
        if case.audit_good is not None:  # the answer came before the question
            outcome(audits, case, "audit", None, case.audit_good)
    if case.alone == "accept":
        for tally in audits.tallies(risk_band(case.risk), case.task_class):
            tally.accepted += 1
            tally.predicted += case.p_defect
            tally.drawn += case.audit_propensity is not None
            tally.answered += case.sampled_good is not None
            tally.escapes += case.sampled_good is False


def outcome(audits: Audits, case: Case, source: str, earlier: bool | None, good: bool | None) -> None:
    """One source's word on a candidate has changed from `earlier` to `good`. None is no word."""
    if source == "incident":
        if case.alone == "accept":
            for tally in audits.tallies(risk_band(case.risk), case.task_class):
                tally.incidents += (good is False) - (earlier is False)
    elif case.audit_propensity is not None:
        audits.answered += (good is not None) - (earlier is not None)
        if good is not None:
            audits.unanswered = 0
