"""While labels are few and show the verifiers to be poor, some candidates are put to all of them and then audited.

One label then measures every verifier, where it would otherwise measure two. Such studies take most of the audits that
would have been drawn anyway. The rest are drawn as usual, so every candidate keeps a known chance of an audit.
"""

from ave_core.decide.situation import Situation
from ave_core.model.constants import STUDIES
from ave_core.model.model import Model
from ave_core.records import Case


def is_studied(case: Case, situation: Situation, model: Model) -> bool:
    """None is begun while more than two windows of review are spoken for."""
    share, budget = _share(model), situation.review
    if not share or (budget.capacity is not None and budget.debt + budget.spent > 2.0 * budget.capacity):
        return False
    return situation.dice.uniform(f"study {case.id}") < share


def audit_chance(case: Case, model: Model) -> float:
    """With no target. Over all candidates it comes to at most the pool's audit rate."""
    share, rate = _share(model), model.evidence.audits.rate(model.policy.audit_rate)
    return 1.0 if share and len(case.votes) >= STUDIES.narrowest else (rate - share) / (1.0 - share)


def _share(model: Model) -> float:
    """Studies go on while the verifiers split over them, unless labels show that what they agree on is right."""
    evidence = model.evidence
    if max(model.labels, evidence.audits.drawn) >= STUDIES.labels or evidence.audits.stale or model.has_target:
        return 0.0
    panel, learns = model.panel, model.on["verifier_learning"] and model.on["evidence_quorum"]
    if not learns or len(panel.usable - panel.people) - len(panel.automatic) < STUDIES.narrowest:
        return 0.0
    differ = evidence.wide_splits >= STUDIES.split * (evidence.wide_panels - 1)
    poor = differ and (model.labels < STUDIES.narrowest or panel.agreement <= STUDIES.split)
    return STUDIES.share * evidence.audits.rate(model.policy.audit_rate) if poor else 0.0
