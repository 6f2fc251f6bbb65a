"""How far AVE decides with no person, and how often it asks to be checked."""

from ave_core.decide.decisions import Step
from ave_core.decide.situation import Situation
from ave_core.model.model import Model
from ave_core.records import Case


def audit_chance(case: Case, step: Step, situation: Situation, model: Model) -> float:
    """The probability of auditing a candidate that is accepted or rejected with no person."""
    return model.evidence.audits.rate(situation.policy.audit_rate)
