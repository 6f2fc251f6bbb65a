"""What the life cycle tells the gate: each recommendation, what people then say, and gate audits.

A case's `GateEntry` is what it has added to the gate's evidence. `update` works out what it should have added, and
posts the difference, so answers, revisions and retractions may come in any order and each counts once.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from ave_core.events.control import GateAuditItem
from ave_core.model.gate.books import Account
from ave_core.model.gate.curve import bin_of
from ave_core.model.gate.gate import PAST, Gate
from ave_core.model.gate.watch import OF_A_VERIFIER
from ave_core.model.model import Model
from ave_core.records import RISK_BANDS, SIDES, CandidateStatus, Case, GateEntry, Side, risk_band, ruling_on

_MATURITY_LABELS = 40.0
_LABELS_TO_WATCH = 150.0
"""With fewer, a surprise says more about the curve than about the world."""


def place(side: Side, p_defect: float) -> int:
    """The bin of a candidate on one side."""
    return bin_of(p_defect if side == "accept" else 1.0 - p_defect)


def weight_of(model_labels: float) -> float:
    """What a label counts for. A model that has seen few predicts unlike the one that will decide the work to come."""
    maturity = (model_labels + 1.0) / (model_labels + 1.0 + _MATURITY_LABELS)
    return maturity * maturity


def arrived(model: Model, case: Case, now_s: float) -> None:
    if model.evidence.gate.accounts:
        worker = case.spec.worker_id if case.spec.worker_id in model.workers else ""
        model.evidence.gate.watch.arrived(case.id, case.task_class, worker, now_s)


def recommended(model: Model, case: Case, open_to: tuple[Side, ...] | None, alone: bool, now_s: float) -> None:
    """A recommendation is out. `alone` says that it has set `case.alone`, and `open_to` is that of its step."""
    gate, audits, old = model.evidence.gate, model.evidence.audits, case.gate
    band = RISK_BANDS[risk_band(case.risk)]
    entry = old or GateEntry(case.p_defect)
    if old is None:
        ordinary = not (case.probe or case.echo or case.status is CandidateStatus.WITHDRAWN)
        if ordinary:
            _offer(gate, band, case.p_defect, open_to or ())
        if gate.accounts:
            _watch_votes(model, case, _machine_votes(model, case) if ordinary else {}, now_s)
    # The prediction is kept from before anybody's word on the truth, and from the decision that is on the account.
    if open_to is not None and entry.good is None and (alone or not entry.alone) and not case.echo:
        entry = replace(entry, p_defect=case.p_defect, open_to=open_to, model_labels=model.labels)
    if alone and (case.alone == "accept" or open_to is not None):
        side: Side = "accept" if case.alone == "accept" else "reject"
        account = gate.account(side, band) if side in (open_to or ()) else None
        entry = replace(entry, alone=side, account=account.serial if account else 0, span=audits.span(now_s))
        if account is not None and case.audit_propensity is not None:
            account.audit_drawn(now_s)
    update(model, case, now_s, replace(entry, asked=entry.asked or case.status is CandidateStatus.ESCALATED))


def _offer(gate: Gate, band: str, p_defect: float, open_to: tuple[Side, ...]) -> None:
    gate.seen += 1
    gate.pending += 1.0
    for side in SIDES:
        gate.book(side, band).offer(place(side, p_defect) if side in open_to else None)
        if past := gate.books.get(f"{side} {PAST}"):
            past.seen, past.fresh = past.seen + 1, past.fresh + 1
        if side in open_to and (account := gate.account(side, band)):
            account.offered, account.fresh = account.offered + 1.0, account.fresh + 1


def _watch_votes(model: Model, case: Case, votes: dict[str, bool], now_s: float) -> None:
    watch = model.evidence.gate.watch
    watch.now_s, watch.candidate = now_s, model.evidence.gate.seen
    fair: dict[str, bool] = {}
    for name, rejects in votes.items():
        if case.votes[name].asked:
            fair[name] = rejects
            if rejects:
                break
    watch.checked(case.id, fair, unconditional=max(len(model.panel.automatic), 1))
    for name in votes:
        watch.lapse(name, model.evidence.trust[name].standing.lapse())


def update(model: Model, case: Case, now_s: float, entry: GateEntry | None = None) -> None:
    """Brings the gate's evidence up to date with the case."""
    gate, old = model.evidence.gate, case.gate
    if (entry := entry or old) is None:
        return
    new = _with_answers(model, case, entry)
    if new == old:
        return
    first_label = new.good is not None and (old is None or old.good is None)
    if first_label and new.open_to and not new.alone and case.sampled_good is None and _is_outdated(new, model):
        new = replace(new, p_defect=model.p_defect_afresh(case), model_labels=model.labels)
    case.gate = new
    if old is not None:
        _post(model, case, old, -1)
    _post(model, case, new, 1)
    if first_label:
        _take_label(model, case, new, now_s)
    elif old is not None and (old.good, old.reported) != (new.good, new.reported):
        gate.hurry()
    if (change := gate.watch.take_alarm()) is not None:
        gate.start_over(change, model.policy, now_s)
        if change.sign in OF_A_VERIFIER:  # it is learned afresh, as if it had declared a new version
            model.evidence.ledger.outdate(change.subject)
            model.drop_fit()
    elif gate.is_due(now_s):
        gate.refresh(model.policy, now_s)


def _is_outdated(entry: GateEntry, model: Model) -> bool:
    """Whether the model has learned much while the escalation waited. It has not seen this label yet."""
    return weight_of(model.labels) > 1.25 * weight_of(entry.model_labels)


def _with_answers(model: Model, case: Case, entry: GateEntry) -> GateEntry:
    """A word on the truth is a label only where AVE asked for it. Unasked, it counts only against a decision."""
    waiting = case.status is CandidateStatus.ESCALATED
    if case.probe:
        return GateEntry(entry.p_defect, waiting=waiting)
    word = case.audit_good if case.audit_good is not None else ruling_on(case)
    if word is None and entry.asked and not entry.alone:
        word = _person_verdict(model, case)
    was_asked = case.audit_propensity is not None if entry.alone else entry.asked
    good = word and case.incident_good is not False if was_asked and word is not None else None
    against = False in (word, case.incident_good) if entry.alone == "accept" else word is True
    reported = bool(entry.alone) and good is None and against
    return replace(entry, good=good, reported=reported, incident=case.incident_good is False, waiting=waiting)


def _person_verdict(model: Model, case: Case) -> bool | None:
    votes = [vote.rejects for name, vote in case.votes.items() if model.verifiers[name].kind == "human"]
    return False if True in votes else True if False in votes else None


def _machine_votes(model: Model, case: Case) -> dict[str, bool]:
    return {
        name: vote.rejects
        for name, vote in case.votes.items()
        if vote.rejects is not None and model.verifiers[name].kind != "human"
    }


def _post(model: Model, case: Case, entry: GateEntry, sign: int) -> None:
    gate, band = model.evidence.gate, RISK_BANDS[risk_band(case.risk)]
    gate.waiting += sign * entry.waiting
    if entry.good is not None:
        weight = sign * weight_of(entry.model_labels)
        for side in entry.open_to:
            gate.book(side, band).label(place(side, entry.p_defect), _is_wrong(side, entry.good), weight)
    if entry.alone:
        wrong = None if entry.good is None else _is_wrong(entry.alone, entry.good)
        model.evidence.audits.post(case, entry, wrong, sign)
        account = gate.account(entry.alone, band)
        if account is not None and account.serial == entry.account:
            account.post(place(entry.alone, entry.p_defect), wrong, entry.reported, sign)


def _is_wrong(side: Side, good: bool) -> bool:
    return good == (side == "reject")


def _take_label(model: Model, case: Case, entry: GateEntry, now_s: float) -> None:
    gate, band, good = model.evidence.gate, RISK_BANDS[risk_band(case.risk)], bool(entry.good)
    gate.pending, gate.labelled = gate.pending + 1.0, True
    gate.watch.now_s, gate.watch.candidate = now_s, gate.seen
    if not entry.alone:
        gate.escalation_answered(model.policy, now_s)
    for side in entry.open_to:
        if (account := gate.account(side, band)) is None:
            continue
        where = place(side, entry.p_defect)
        if entry.alone == side and (_is_wrong(side, good) or account.neglect(now_s)):
            gate.hurry()
        account.label_came(where, is_audit=entry.alone == side)
        _watch_label(model, case, account, where, good)


def _watch_label(model: Model, case: Case, account: Account, where: int, good: bool) -> None:
    """Only work on this side's half of the scale says that this side has become less safe."""
    if account.labels < _LABELS_TO_WATCH or not account.rates or (expected := account.rates[where]) > 0.5:
        return
    if account.side == "accept":
        model.evidence.gate.watch.defect(expected, not good, case.spec.worker_id, _machine_votes(model, case))
    else:
        model.evidence.gate.watch.false_reject(expected, good)


def gate_audit(model: Model, items: Sequence[GateAuditItem], held_out: Sequence[float], now_s: float) -> None:
    """Takes past work as labels. `held_out` is each item's `p_defect` from a fit that has not seen its truth."""
    gate, weight = model.evidence.gate, weight_of(len(items))
    for item, p_defect in zip(items, held_out, strict=True):
        if item.probe:
            continue
        graded = not (item.scores or {}).keys() <= item.verdicts.keys()
        for side in SIDES:
            book = gate.book(side, PAST)
            if graded or side in item.verdicts.values():
                book.traffic[place(side, p_defect)] += 1.0
                book.label(place(side, p_defect), _is_wrong(side, item.good), weight)
            else:
                book.barred += 1.0
    if any(not item.probe for item in items):
        for account in gate.accounts.values():
            account.unanswered = 0
    gate.refresh(model.policy, now_s)
