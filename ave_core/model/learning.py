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
from ave_core.exact import clip, power, with_odds
from ave_core.fleet import VerifierState
from ave_core.model.archive import LEAST_TRIALS, Elite, cell_of
from ave_core.model.ledger import MOST_ROWS, MOST_VERDICTS, Row
from ave_core.model.model import Model
from ave_core.model.peers import anchor
from ave_core.model.recalibration import log_odds, odds_of
from ave_core.model.reliability import Table, faded, spread_of
from ave_core.model.trust import LENIENT_LOSS, publish_leniency
from ave_core.records import OPEN_CANDIDATE, Attempt, CandidateStatus, Case, Unit, Vote, known_bad, risk_band

Change = tuple[dict[str, Any], dict[str, Any]]

_REFRESH_DECISIONS = 256
_PUBLISH_DECISIONS = 48
_PEER_MEMORY = 0.9995
_LEAST_TYPICAL = 1e-12
_TYPICAL_UNITS = 500


def unit_seen(model: Model, event: WorkUnit) -> None:
    """Opens the unit's class if it is new, and adds the unit to the picture of typical work."""
    tables, typical = model.evidence.reliability.tables, model.evidence.typical
    if event.task_class not in tables:
        if len(tables) >= limits.TASK_CLASSES:
            raise Refused(f"task_class: the limit of {limits.TASK_CLASSES} task classes is reached")
        model.table(event.task_class, 0)
    typical.units += 1
    weight = 1.0 / min(typical.units, _TYPICAL_UNITS)
    typical.value += weight * (event.value - typical.value)
    typical.review_cost = max(typical.review_cost + weight * (event.review_cost - typical.review_cost), _LEAST_TYPICAL)
    typical.compute_cost = max(
        typical.compute_cost + weight * (event.compute_cost - typical.compute_cost), _LEAST_TYPICAL
    )


def answered(model: Model, verifier: VerifierState, vote: Vote, now_s: float) -> None:
    """Notes how long a check took."""
    evidence = model.evidence
    if verifier.kind != "human":
        took_s, usual_s = max(now_s - vote.asked_s, 0.0), evidence.typical.answer_s
        evidence.typical.answer_s = took_s if usual_s is None else usual_s + 0.05 * (took_s - usual_s)


def judged(model: Model, case: Case, unit: Unit, basis: str, now_s: float) -> Change:
    """Learns from a final recommendation."""
    evidence = model.evidence
    by_evidence = basis == "evidence"
    case.success = _success(model, case, basis)
    if case.review_cost:
        checks = case.review_spent / (case.review_cost * model.panels.typical_cost)
        evidence.typical.checks += (checks - evidence.typical.checks) / min(evidence.audits.judged + 1, 30)
    if basis != "human" and not known_bad(case) and model.on["verifier_learning"]:
        odds = model.fit.recalibration.model_odds(odds_of(case.p_defect))
        _peer_review(model, case, odds / (1.0 + odds))
        case.belief = odds / (1.0 + odds) if by_evidence else None
    before, after = learn(model, case, now_s)
    if unit.failed_workers and "mean" in before and not case.probe:
        _rescued(model, unit, case.attempt, case.success, before["mean"])
    if evidence.audits.judged % _REFRESH_DECISIONS == 0:
        refresh(model, now_s)
    return before, after


def revised(model: Model, case: Case, basis: str, now_s: float) -> Change:
    """A judged candidate has another final recommendation, which takes the place of the first."""
    case.success = _success(model, case, basis)
    return learn(model, case, now_s)


def _success(model: Model, case: Case, basis: str) -> float:
    if basis == "evidence" and not model.tuning.published:
        return 1.0 - case.p_defect
    return float(case.status is CandidateStatus.ACCEPTED)


def check_paid(model: Model, case: Case, verifier: VerifierState, cost: float) -> None:
    """A result has stated what it really cost."""


def attempt_paid(model: Model, case: Case, unit: Unit, cost: float) -> None:
    """A candidate has stated what its attempt really cost."""


def gave_up(model: Model, unit: Unit, attempt: Attempt) -> Change:
    before, after = _credit(model, unit.spec.task_class, attempt, None, 0, 0.0)
    if "mean" in before:
        _rescued(model, unit, attempt, 0.0, before["mean"])
    return before, after


def learn(model: Model, case: Case, now_s: float) -> Change:
    """Brings the evidence up to date with the case, and returns what changed, before and after."""
    bad = known_bad(case)
    success = None if case.probe else 0.0 if bad else 1.0 if case.audit_good else case.success
    before: dict[str, Any] = {}
    after: dict[str, Any] = {}
    if success != case.credited:
        before, after = _credit(model, case.task_class, case.attempt, case.credited, case.credited_age, success)
        table = model.table(case.task_class, case.attempt.depth)
        case.credited, case.credited_age = success, table.age
        if "mean" in after:
            _archive(model, case, table, after)
    if case.status not in OPEN_CANDIDATE and (bad or case.audit_good is not None or case.sampled_good is not None):
        before["distrust"] = _distrust(model, case)
        if case.audit_propensity is not None or case.probe:
            _sample(model, case, not bad, now_s)
        _blame(model, case, bad)
        after["distrust"] = _distrust(model, case)
    elif any(vote.blamed for vote in case.votes.values()):
        _blame(model, case, False)
    return before, after


def _distrust(model: Model, case: Case) -> dict[str, float]:
    return {name: model.evidence.trust[name].discount() for name in case.votes} if case.votes else {}


def probed(model: Model, verifier_id: str, breached: bool) -> None:
    trust = model.evidence.trust[verifier_id]
    miss_rate = model.fit.error.item(1, model.verifiers[verifier_id].slot)
    if trust.probed(breached, miss_rate, model.on["probes"]):
        trust.quarantined = True
        model.newly_quarantined.append(verifier_id)
    model.drop("panels")


def gate_audit(model: Model, event: GateAudit, content: str, dice: Dice) -> int:
    """Takes items whose truth is known, and returns how many. `content` is the audit's digest."""
    epochs = {name: verifier.epoch for name, verifier in model.verifiers.items()}
    fair = [item for item in event.items if not item.probe or model.on["probe_trust"]]
    # More than the ledger holds is thinned by lot, so that a sorted file stays a fair sample.
    room = min(MOST_ROWS, MOST_VERDICTS // max([len(item.verdicts) for item in fair] + [1]))
    if len(fair) > room:
        fair = sorted(fair, key=lambda item: dice.uniform(f"gate audit {item.item_id}"))[:room]
    rows = {}
    for number, item in enumerate(fair):
        marks = tuple([2 * epochs.get(name, 0) + (word == "reject") for name, word in item.verdicts.items()])
        rows[f"g{content} {number}"] = Row(item.task_class, item.good, tuple(item.verdicts), marks, probe=item.probe)
        for name in item.verdicts:
            if name in epochs and not item.probe:
                model.evidence.trust[name].audited()
    model.evidence.ledger.put_together(rows)
    if any(not item.probe for item in fair):
        model.evidence.audits.unanswered = 0
    return len(rows)


def quarantine_ended(model: Model, verifier_id: str, now_s: float) -> None:
    model.evidence.trust[verifier_id].release()
    model.drop("panels")
    refresh(model, now_s)


def window_closed(model: Model, now_s: float) -> None:
    """Where windows are short for the traffic, a refit waits until it has enough to learn from."""
    ledger, audits = model.evidence.ledger, model.evidence.audits
    worth_refitting = not ledger.pending or len(ledger.pending) * 50 >= len(ledger.rows)
    if worth_refitting or audits.gone_unanswered(now_s) != audits.stale:
        refresh(model, now_s)


def refresh(model: Model, now_s: float) -> None:
    """Lets the decisions see the evidence that has gathered since the last time."""
    evidence = model.evidence
    if evidence.ledger.pending:
        evidence.ledger.apply_pending()
        model.drop("fit", "panels")
    stale = evidence.audits.gone_unanswered(now_s)
    if stale != evidence.audits.stale:
        evidence.audits.stale = stale
        model.drop("panels")
    trusts, audits = list(evidence.trust.values()), evidence.audits
    fresh = audits.judged - audits.published_at
    if model.on["verifier_learning"] and fresh >= clip(audits.judged / 16, 1, _PUBLISH_DECISIONS):
        audits.published_at, audits.anchor = audits.judged, anchor(audits.wrong, audits.checked)
        if model.on["fading"]:
            publish_leniency(trusts, fresh)
        for trust in trusts:
            trust.peers.publish(power(_PEER_MEMORY, fresh) if model.on["fading"] else 1.0)
        model.drop("panels")


def _peer_review(model: Model, case: Case, belief: float) -> None:
    """Weighs each verdict against the final belief."""
    evidence, panels, believed = model.evidence, model.panels, model.evidence.audits.anchor
    root = node = panels.root(case.task_class)
    for name, vote in case.votes.items():
        if (rejects := vote.rejects) is None:
            continue
        slot, trust = model.verifiers[name].slot, evidence.trust[name]
        alarm, catch, (usual_alarm, usual_miss) = node.if_good[slot], node.if_bad[slot], panels.overall[slot]
        trust.peers.add(0, 1.0 - belief, rejects - alarm, usual_alarm)
        trust.peers.add(1, belief, catch - rejects, usual_miss)
        if catch > alarm and (node is root or believed):
            sound = min(alarm + (catch - alarm) / (1.0 - trust.leniency), 0.995)
            lenient = sound - LENIENT_LOSS * (sound - alarm)
            if not rejects:
                catch, sound, lenient = 1.0 - catch, 1.0 - sound, 1.0 - lenient
            # Where agreement is not believed, a first verdict is still weighed against the prior alone.
            alone = with_odds(case.prior, node.ratio_after(slot, rejects))
            defect = believed * belief + (1.0 - believed) * alone
            trust.watch((defect * lenient / catch + 1.0 - defect) / (defect * sound / catch + 1.0 - defect))
        node = node.after(slot, rejects)


def _credit(
    model: Model, task_class: str, attempt: Attempt, earlier: float | None, earlier_age: int, success: float | None
) -> Change:
    """Replaces what an attempt has added to its worker's record. A version that has gone keeps no record."""
    worker = model.workers.get(attempt.worker_id)
    before: dict[str, Any] = {"worker_id": attempt.worker_id, "version": attempt.version, "task_class": task_class}
    after = before.copy()
    if worker is None or worker.epoch != attempt.epoch:
        return before, after
    reliability, table = model.evidence.reliability, model.table(task_class, attempt.depth)
    _describe(before, table, worker.slot)
    if earlier is not None:
        kept = faded(max(table.fitted_age - earlier_age, 0)) if model.on["fading"] else 1.0
        reliability.credit(table, worker.slot, earlier, -kept)
    if success is not None:
        reliability.credit(table, worker.slot, success)
    _describe(after, table, worker.slot)
    return before, after


def _describe(record: dict[str, Any], table: Table, slot: int) -> None:
    alpha, beta = record["alpha"], record["beta"] = table.posterior(slot)
    record["mean"] = alpha / (alpha + beta)


def _rescued(model: Model, unit: Unit, attempt: Attempt, success: float, expected: float) -> None:
    workers = model.workers
    for family in dict.fromkeys(workers[name].family for name in unit.failed_workers if name in workers):
        model.evidence.reliability.record_rescue(family, attempt.family, success, expected)


def _archive(model: Model, case: Case, table: Table, posterior: dict[str, Any]) -> None:
    if case.attempt.depth and not model.tuning.published:
        return
    evidence = model.evidence
    worker = model.workers[case.spec.worker_id]
    niche, accepted = (case.task_class, risk_band(case.risk)), case.status is CandidateStatus.ACCEPTED
    if not (evidence.archive.niches.setdefault(niche, {}) or accepted):
        return
    quality = posterior["mean"] - spread_of(posterior["alpha"], posterior["beta"])
    trials = table.trials.item(worker.slot)
    evidence.archive.rescore(niche, worker.id, quality, trials)
    if accepted and trials >= LEAST_TRIALS and not known_bad(case):
        panel = tuple([name for name, vote in case.votes.items() if vote.asked and vote.rejects is False])
        kinds: set[str] = {model.verifiers[name].kind for name in panel}
        cell = cell_of(worker, case.arrived_s - case.attempt.started_s, worker.cost / model.roster.typical_cost, kinds)
        evidence.archive.offer(niche, cell, Elite(worker.id, panel, quality, trials))


def _sample(model: Model, case: Case, good: bool, now_s: float) -> None:
    """Keeps the case among the representative outcomes exactly while an audit that AVE drew stands answered."""
    evidence = model.evidence
    drawn = case.audit_propensity is not None and case.audit_good is not None
    label = good if drawn and not case.probe else None
    as_probe = case.probe and model.on["probe_trust"]
    if label is None and case.sampled_good is None and not as_probe:
        return
    votes = {name: vote for name, vote in case.votes.items() if vote.rejects is not None}
    marks = tuple([2 * vote.epoch + bool(vote.rejects) for vote in votes.values()])
    row = Row(case.task_class, good, tuple(votes), marks, probe=as_probe) if label is not None or as_probe else None
    if row is not None and case.belief is not None:
        row.log_odds = log_odds(case.belief)
    evidence.ledger.put("c" + case.id, row)
    if label is not None and case.sampled_good is None:
        evidence.audits.checked = 0.995 * evidence.audits.checked + 1.0
        evidence.audits.wrong = 0.995 * evidence.audits.wrong + ((case.p_defect < 0.5) != good)
        for name in votes:
            if evidence.trust[name].misses:
                evidence.trust[name].audited()
                model.drop("panels")
    case.sampled_good = label
    if evidence.ledger.is_due():
        refresh(model, now_s)


def _blame(model: Model, case: Case, bad: bool) -> None:
    """Counts a defect that was found outside the fair sample against those who passed it."""
    for name, vote in case.votes.items():
        if vote.rejects is None or vote.epoch != model.verifiers[name].epoch:
            continue
        blamed = bad and not vote.rejects and not case.probe and case.sampled_good is None
        if blamed != vote.blamed:
            vote.blamed = blamed
            model.evidence.trust[name].blame(1.0 if blamed else -1.0)
            model.drop("panels")
        if case.probe and not vote.probed:
            vote.probed = True
            probed(model, name, not vote.rejects)
