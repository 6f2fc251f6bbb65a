"""While labels are few and show the verifiers to be poor, some candidates are put to all of them and then audited.

One label then measures every verifier, where it would otherwise measure two. Such studies take most of the audits that
would have been drawn anyway. The rest are drawn as usual, so every candidate keeps a known chance of an audit.
"""

from ave_core.decide.situation import Situation
from ave_core.model import constants
from ave_core.model.model import Model
from ave_core.records import Case


def is_studied(case: Case, situation: Situation, model: Model) -> bool:
    share = _share(model)
    budget = situation.review
    if budget.capacity is not None and budget.debt + budget.spent > constants.SD * budget.capacity:
        return False
    return share > 0.0 and situation.dice.uniform(f"study {case.id}") < share


def audit_chance(case: Case, situation: Situation, model: Model) -> float:
    """With no target. Over all candidates it comes to the pool's audit rate."""
    share, rate = _share(model), model.evidence.audits.rate(model.policy.audit_rate)
    return 1.0 if share and len(case.votes) >= constants.WIDE_PANEL[0] else (rate - share) / (1.0 - share)


def _share(model: Model) -> float:
    """Studies go on while the verifiers split over them, or while labels show that their agreement means little."""
    (most, share, split), policy, evidence = constants.STUDIES, model.policy, model.evidence
    if max(model.labels, evidence.audits.drawn) >= most or evidence.audits.stale or policy.has_target():
        return 0.0
    panel, learns = model.panel, model.on["verifier_learning"] and model.on["evidence_quorum"]
    if not learns or len(panel.usable - panel.people) - len(panel.automatic) < constants.WIDE_PANEL[0]:
        return 0.0
    if model.labels < constants.WIDE_PANEL[0]:
        poor = evidence.wide_splits >= split * (evidence.wide_panels - constants.SB)
    else:
        poor = panel.agreement <= constants.SA
    return share * evidence.audits.rate(policy.audit_rate) if poor else 0.0
