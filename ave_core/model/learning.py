"""Turns what is known of a candidate into evidence about its worker and its verifiers.

`learn` compares what a case should have contributed with what it has, and applies the difference. So
outcomes, probes, late verdicts and retractions may come in any order, and each counts once.
"""

from typing import Any

from ave_core import limits
from ave_core.draws import Dice
from ave_core.errors import Refused
from ave_core.events.control import GateAudit
from ave_core.events.work import WorkUnit
from ave_core.fleet import MemberState, VerifierState
from ave_core.model import constants, crediting, watching
from ave_core.model.costs import Cost
from ave_core.model.ledger import MOST_ROWS, MOST_VERDICTS, Answer, Row, is_due
from ave_core.model.model import Model
from ave_core.model.panel import kin_of
from ave_core.records import OPEN_CANDIDATE, Attempt, CandidateStatus, Case, Unit, Vote, known_bad

Change = crediting.Change


def unit_seen(model: Model, event: WorkUnit) -> None:
    """Opens the unit's class if it is new, and adds the unit to the picture of typical work."""
    reliability, typical = model.evidence.reliability, model.evidence.typical
    if event.task_class not in reliability.tables:
        if len(reliability.tables) >= limits.TASK_CLASSES:
            raise Refused(f"task_class: the limit of {limits.TASK_CLASSES} task classes is reached")
        reliability.open(event.task_class, 0)
    typical.units += 1
    weight = 1.0 / min(typical.units, constants.MEMORY)
    typical.value += weight * (event.value - typical.value)
    typical.review_cost = max(typical.review_cost + weight * (event.review_cost - typical.review_cost), 1e-12)
    typical.compute_cost = max(typical.compute_cost + weight * (event.compute_cost - typical.compute_cost), 1e-12)


def answered(model: Model, verifier: VerifierState, vote: Vote, now_s: float) -> None:
    """Notes how long a check took."""
    typical = model.evidence.typical
    if verifier.kind != "human":
        took_s, usual_s = max(now_s - vote.asked_s, 0.0), typical.answer_s
        typical.answer_s = took_s if usual_s is None else usual_s + (took_s - usual_s) / constants.LEAST_SAMPLE


def check_paid(model: Model, case: Case, verifier: VerifierState, cost: float) -> None:
    """A result has stated what it really cost."""
    if _paid(model.evidence.check_costs, verifier, cost, case.review_cost):
        model.drop("check_rates", "usual_check_cost", "least_check_cost", "panel")


def attempt_paid(model: Model, case: Case, unit: Unit, cost: float) -> None:
    """A candidate has stated what its attempt really cost."""
    worker = model.workers.get(case.spec.worker_id)
    if worker is not None and _paid(model.evidence.attempt_costs, worker, cost, unit.spec.compute_cost):
        model.drop("roster", "abilities")


def _paid(costs: dict[str, Cost], member: MemberState, cost: float, size: float) -> bool:
    if size < 1e-12:
        return False
    if member.id not in costs or costs[member.id].declared != member.cost:
        costs[member.id] = Cost(member.cost, member.cost)
    return costs[member.id].add(cost, size)


def judged(model: Model, case: Case, unit: Unit, basis: str, now_s: float) -> Change:
    """Learns from a final recommendation."""
    evidence = model.evidence
    evidence.judged += 1
    if case.review_cost:
        checks = case.review_spent / (case.review_cost * model.usual_check_cost)
        evidence.typical.checks += (checks - evidence.typical.checks) / min(evidence.judged, constants.LEAST_SAMPLE)
    alarming = not case.probe and model.on["verifier_learning"] and watching.compare_verdicts(model, case)
    before, after = revised(model, case, basis, now_s)
    if unit.failed_workers and "mean" in before and not case.probe:
        crediting.rescued(model, unit, case.attempt, case.success or 0.0, before["mean"])
    if alarming or is_due((evidence.judged - evidence.standings_at) / 2, evidence.standings_at):
        _publish_standings(model)
    if evidence.judged > min(1.5 * evidence.levels_at + 2.0, evidence.levels_at + 4.0 * constants.MEMORY):
        refresh(model, now_s)
    return before, after


def _publish_standings(model: Model) -> None:
    evidence = model.evidence
    for trust in evidence.trust.values():
        trust.publish(evidence.judged - evidence.standings_at)
    evidence.standings_at = evidence.judged
    model.drop("panel")


def revised(model: Model, case: Case, basis: str, now_s: float) -> Change:
    """A final recommendation counts as so much of a success, in place of any earlier one."""
    by_evidence = basis == "evidence" and not model.plain
    case.success = 1.0 - case.p_defect if by_evidence else float(case.status is CandidateStatus.ACCEPTED)
    return learn(model, case, now_s)


def gave_up(model: Model, unit: Unit, attempt: Attempt) -> Change:
    before, after = crediting.credit(model, unit.spec.task_class, attempt, None, 0, 0.0)
    if "mean" in before:
        crediting.rescued(model, unit, attempt, 0.0, before["mean"])
    return before, after


def learn(model: Model, case: Case, now_s: float) -> Change:
    """Brings the evidence up to date with the case, and returns what changed, before and after."""
    bad = known_bad(case)
    success = None if case.probe else 0.0 if bad else 1.0 if case.audit_good else case.success
    before: dict[str, Any] = {}
    after: dict[str, Any] = {}
    if success != case.credited:
        before, after = crediting.credit(
            model, case.task_class, case.attempt, case.credited, case.credited_age, success
        )
        table = model.evidence.reliability.table(case.task_class, model.depth(case.attempt.depth))
        case.credited, case.credited_age = success, table.age
        if "mean" in after and not model.depth(case.attempt.depth):
            crediting.archive_result(model, case, table.records[model.workers[case.spec.worker_id].slot], after)
    has_truth = (
        bad or case.audit_good is not None or case.sampled_good is not None or _label(model, case)[0] is not None
    )
    if has_truth and case.status not in OPEN_CANDIDATE:
        before["distrust"] = _distrust(model, case)
        _sample(model, case, now_s)
        _blame(model, case, bad)
        after["distrust"] = _distrust(model, case)
    elif any(vote.blamed for vote in case.votes.values()):
        _blame(model, case, False)
    return before, after


def probed(model: Model, verifier_id: str, breached: bool) -> None:
    trust, slot = model.evidence.trust[verifier_id], model.verifiers[verifier_id].slot
    if trust.probed(breached, 1.0 - model.tables.overall.item(1, slot), model.on["probes"]):
        trust.quarantined = True
        model.newly_quarantined.append(verifier_id)
    model.drop("panel")


def gate_audit(model: Model, event: GateAudit, content: str, dice: Dice) -> int:
    """Takes items whose truth is known, and returns how many. `content` is the audit's digest."""
    fair = [item for item in event.items if not item.probe or model.on["probe_trust"]]
    # More than the ledger holds is thinned by lot, so that a sorted file stays a fair sample.
    widest = max([len(item.verdicts | (item.scores or {})) for item in fair] + [1])
    room = min(MOST_ROWS, MOST_VERDICTS // widest)
    if len(fair) > room:
        fair = sorted(fair, key=lambda item: dice.uniform(f"gate audit {item.item_id}"))[:room]
    rows = {f"g{content} {number}": model.row_of(item) for number, item in enumerate(fair)}
    for row in rows.values():
        if not row.probe:
            _forgive(model, row)
            model.evidence.audits.unanswered = 0
    model.evidence.ledger.put_together(rows)
    return len(rows)


def quarantine_ended(model: Model, verifier_id: str, now_s: float) -> None:
    model.evidence.trust[verifier_id].release()
    model.drop("panel")


def window_closed(model: Model, now_s: float) -> None:
    audits = model.evidence.audits
    if audits.gone_unanswered(now_s) != audits.stale:
        refresh(model, now_s)


def refresh(model: Model, now_s: float) -> None:
    """Lets the decisions see the labels that have gathered since the last time."""
    evidence, ledger = model.evidence, model.evidence.ledger
    ledger.apply_pending()
    classes = dict.fromkeys(row.task_class for row in ledger.rows.values())
    ledger.levels = [(name, evidence.reliability.defect_odds(name)) for name in classes]
    answered = 1 + sum([row.propensity == 1.0 for row in ledger.rows.values()])
    ledger.answered = answered / (answered + evidence.gate.waiting)
    evidence.levels_at, evidence.audits.stale = evidence.judged, evidence.audits.gone_unanswered(now_s)
    _publish_standings(model)  # the panel is made afresh anyway
    model.drop_fit()


def _distrust(model: Model, case: Case) -> dict[str, float]:
    return {name: model.evidence.trust[name].stray_discount() for name in case.votes}


def _label(model: Model, case: Case) -> tuple[bool | None, float | None]:
    """Whether it is good, and the chance with which that was collected, where the chance is known."""
    if case.probe:
        return None, None
    if case.audit_propensity is not None and case.audit_good is not None:
        # With no target, the chance of an audit varies, but never with the verdicts. Weighing by it would add noise.
        even = not model.has_target and model.policy.audit_rate
        return not known_bad(case), even or case.audit_propensity
    if case.gate is not None and case.gate.good is not None and not case.gate.alone and not case.echo:
        return case.gate.good, 1.0  # an answered escalation
    return None, None


def _sample(model: Model, case: Case, now_s: float) -> None:
    """Keeps the case in the ledger exactly while it has such a label."""
    evidence, (label, propensity) = model.evidence, _label(model, case)
    as_probe = case.probe and model.on["probe_trust"]
    if label is None and case.sampled_good is None and not as_probe:
        return
    row = None
    if label is not None or as_probe:
        kin = kin_of(case, model.workers, model.panel)
        answers = [
            Answer(name, vote.epoch, vote.rejects, vote.score, model.verifiers[name].slot in kin)
            for name, vote in case.votes.items()
            if vote.rejects is not None or vote.score is not None
        ]
        row = Row(case.task_class, bool(label), answers, probe=as_probe, propensity=propensity)
        row.worker_id, row.lead, row.features = case.spec.worker_id, case.lead, case.features
        if label is not None and case.sampled_good is None:
            _forgive(model, row)
            watching.watch_label(model, case, label)
    evidence.ledger.put("c" + case.id, row)
    case.sampled_good = label
    if is_due(len(evidence.ledger.pending), len(evidence.ledger.rows)):
        refresh(model, now_s)


def _forgive(model: Model, row: Row) -> None:
    for answer in row.answers:
        trust = model.evidence.trust.get(answer.verifier_id)
        if trust is not None and trust.misses:
            trust.labelled()
            model.drop("panel")


def _blame(model: Model, case: Case, bad: bool) -> None:
    """Counts a defect that was found outside the fair sample against those who passed it."""
    for name, vote in case.votes.items():
        if vote.rejects is None or vote.epoch != model.verifiers[name].epoch:
            continue
        blamed = bad and not vote.rejects and not case.probe and case.sampled_good is None
        if blamed != vote.blamed:
            vote.blamed = blamed
            model.evidence.trust[name].blame(1.0 if blamed else -1.0)
            model.drop("panel")
        if case.probe and not vote.probed:
            vote.probed = True
            probed(model, name, not vote.rejects)
