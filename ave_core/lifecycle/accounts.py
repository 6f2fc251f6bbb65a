"""Keeps the books: who spent what, what was decided alone, and what each verifier caught.

A candidate carries a `Booking` of what it has added. When the candidate changes, the old booking is taken out and
the new one put in, so revisions, late verdicts and retractions may come in any order, and each counts once.
"""

from collections.abc import Iterable
from typing import Any

import msgspec
from msgspec.structs import replace

from ave_core.events.work import VerificationResult
from ave_core.fleet import VerifierState, WorkerState
from ave_core.lifecycle import owed
from ave_core.lifecycle.books import Checks, Work
from ave_core.lifecycle.state import PoolState
from ave_core.lifecycle.stretches import note_verdict
from ave_core.model.gate.escape_rate import Sample
from ave_core.records import Attempt, Booking, CandidateStatus, Case, Run, Unit

WORK_ROWS = 20_000

_NEW, _FROM_BEFORE_THE_BOOKS = Booking(counted=True), Booking(counted=False)


def open_books(state: PoolState) -> None:
    books = state.books
    if books.opened_offset is None:
        books.opened_offset, books.opened_s = state.offset, state.epoch_s()
        for case in state.cases.values():
            case.booking = Booking(counted=True, escalated=bool(case.escalation))
            books.totals.decided += _is_weighed(case.booking)


def assigned(state: PoolState, unit: Unit, worker: WorkerState) -> None:
    """An attempt is billed when it is advised, at the worker's stated cost."""
    _bill(state, unit.spec.task_class, unit.running[worker.id], unit.spec.compute_cost * worker.cost)


def not_made(state: PoolState, unit: Unit, worker_ids: Iterable[str]) -> None:
    """These lapsed attempts met silence, or the work went to another. A late candidate bills one again."""
    for name in worker_ids:
        _bill(state, unit.spec.task_class, unit.lapsed[name], None)


def delivered(state: PoolState, unit: Unit, case: Case, cost: float | None) -> None:
    """A new candidate. Its real `cost` replaces the stated one, and a push that states none is free."""
    attempt, case.booking = case.attempt, _NEW
    state.books.unoffered_size += case.review_cost
    if cost is None and attempt.billed is None and case.spec.supersedes is None:
        worker = state.workers.get(attempt.worker_id)
        cost = unit.spec.compute_cost * worker.cost if worker else 0.0
    if cost is not None:
        _bill(state, case.task_class, attempt, cost)


def _bill(state: PoolState, task_class: str, attempt: Attempt, cost: float | None) -> None:
    work = _work(state, attempt.worker_id, task_class)
    work.attempts += (cost is not None) - (attempt.billed is not None)
    work.spent += (cost or 0.0) - (attempt.billed or 0.0)
    attempt.billed = cost


def _work(state: PoolState, worker_id: str, task_class: str) -> Work:
    books = state.books
    classes = books.totals.workers.get(worker_id)
    if classes is not None and (work := classes.get(task_class)) is not None:
        return work
    if books.work_rows >= WORK_ROWS:
        worker_id, task_class = worker_id if worker_id in state.workers else "", ""
    else:
        books.work_rows += 1
    return books.totals.workers.setdefault(worker_id, {}).setdefault(task_class, Work())


def runs_heard(case: Case, verifier_id: str) -> tuple[Run, ...]:
    vote = case.votes.get(verifier_id)
    return () if vote is None else tuple(vote.runs)


def checked(
    state: PoolState, case: Case, verifier: VerifierState, event: VerificationResult, heard: tuple[Run, ...]
) -> None:
    """A result that is no repeat, after the runs `heard` before it. The legs of one run share its stated cost."""
    checks, cost = _checks(state, verifier.id), event.cost
    if not heard:
        checks.seen_size += case.review_cost
    is_new_run = not heard or all(run.number != event.run for run in heard)
    if is_new_run and (cost is not None or event.verdict != "skipped"):
        checks.runs += 1
        checks.run_size += case.review_cost
        cost = case.review_cost * verifier.cost if cost is None else cost
    checks.spent += cost or 0.0
    if event.verdict in ("accept", "reject"):
        note_verdict(state, case, verifier.id, event.verdict, {run.verdict for run in heard})


def _checks(state: PoolState, verifier_id: str) -> Checks:
    verifiers = state.books.totals.verifiers
    found = verifiers.get(verifier_id)
    if found is None:
        found = verifiers[verifier_id] = Checks()
    return found


def verifier_changed(state: PoolState, verifier_id: str, was_available: bool) -> None:
    """Notes what each verifier could have checked until now, since this one may have joined, left or returned."""
    books = state.books
    if books.unoffered_size:
        for verifier in state.verifiers.values():
            if was_available if verifier.id == verifier_id else verifier.available:
                _checks(state, verifier.id).offered_size += books.unoffered_size
        books.unoffered_size = 0.0


def unit_lost(state: PoolState, cause: str) -> None:
    if cause != "cancelled":
        lost = state.books.totals.lost
        lost[cause] = lost.get(cause, 0) + 1
        state.books.last_lost_s = state.epoch_s()


def escalated(state: PoolState, case: Case) -> None:
    state.books.totals.decisions.asked += 1
    state.books.totals.decisions.asked_size += case.review_cost
    old = case.booking or _FROM_BEFORE_THE_BOOKS
    case.booking = replace(old, escalated=True)
    state.books.totals.decided += _is_weighed(case.booking) - _is_weighed(old)


def _is_weighed(booking: Booking) -> bool:
    """For the share decided alone. An escalation counts at once, or that share would rise when nobody answers."""
    return booking.counted and (booking.escalated or booking.decided) and not booking.probe


def settled(state: PoolState, case: Case) -> None:
    """Each time a settled candidate is stored. One from before the books counts only if it escapes."""
    if case.booking is None and case.status is CandidateStatus.WITHDRAWN and not case.alone:
        return
    old = case.booking or _FROM_BEFORE_THE_BOOKS
    new = _booking(state, case, old)
    if new == old:
        return
    case.booking = new
    if case.probe and case.attempt.billed is not None:  # a probe is not its worker's work
        _bill(state, case.task_class, case.attempt, None)
    state.books.totals.decided += _is_weighed(new) - _is_weighed(old)
    if new.counted:
        _post(state, case, old, -1)
        _post(state, case, new, 1)
    if new.escaped != old.escaped:
        _work(state, case.spec.worker_id, case.task_class).escapes += new.escaped - old.escaped
    owed.follow(state, case, old, new)


def _booking(state: PoolState, case: Case, old: Booking) -> Booking:
    accepted, rejected = case.status is CandidateStatus.ACCEPTED, case.status is CandidateStatus.REJECTED
    decided = old.decided or accepted or rejected
    votes = case.votes.items() if decided and not case.echo else ()
    return Booking(
        counted=old.counted,
        escalated=old.escalated,
        decided=decided,
        needed_nobody=old.needed_nobody if old.decided else decided and not _took_a_person(state, case, old),
        alone=case.alone,
        p_defect=old.p_defect if old.alone == case.alone else case.p_defect,
        propensity=case.audit_propensity,
        audit_good=case.audit_good,
        incident=case.incident_good is False,
        accepted=accepted,
        once_accepted=old.once_accepted or accepted or case.alone == "accept",
        rejected=rejected,
        by_person=bool(case.rulings) or case.basis == "human",
        rulings=0 if case.echo else max(len(case.rulings) - case.audit_by_ruling, 0),
        probe=case.probe,
        passed_by=tuple([name for name, vote in votes if vote.rejects is False]),
        rejected_by=tuple([name for name, vote in votes if vote.rejects]),
    )


def _took_a_person(state: PoolState, case: Case, booking: Booking) -> bool:
    if booking.escalated or case.basis == "human":
        return True
    return any(vote.runs and state.verifiers[name].kind == "human" for name, vote in case.votes.items())


def _post(state: PoolState, case: Case, booking: Booking, sign: int) -> None:
    """Adds a candidate to the totals or, with a `sign` of -1, takes it out."""
    if not booking.decided:
        return
    totals = state.books.totals
    if booking.rulings:
        totals.decisions.answered += sign * booking.rulings
        totals.decisions.answered_size += sign * booking.rulings * case.review_cost
    if booking.propensity is not None:
        totals.audits.asked += sign
        totals.audits.asked_size += sign * case.review_cost
        if booking.audit_good is not None:
            totals.audits.answered += sign
            totals.audits.answered_size += sign * case.review_cost
    _post_rejections(state, booking, sign)
    if booking.probe:
        return
    work = _work(state, case.spec.worker_id, case.task_class)
    work.accepted += sign * booking.accepted
    work.rejected += sign * booking.rejected
    totals.alone += sign * booking.needed_nobody
    if booking.alone == "accept":
        _sample(totals.escapes, booking, sign, counts_good=False)
    elif booking.alone == "reject":
        _sample(totals.false_rejects, booking, sign, counts_good=True)


def _post_rejections(state: PoolState, booking: Booking, sign: int) -> None:
    for name in booking.rejected_by:
        _checks(state, name).rejections += sign
    if booking.rejected and len(booking.rejected_by) == 1 and not booking.probe:
        checks = _checks(state, booking.rejected_by[0])
        checks.lone += sign
        checks.lone_unopposed += sign * (not booking.passed_by)
        if booking.by_person:
            checks.lone_confirmed += sign
        else:
            _sample(checks.lone_audits, booking, sign, counts_good=False)


def _sample(sample: Sample, booking: Booking, sign: int, counts_good: bool) -> None:
    """Adds a decision, and its audit if that is answered, to a sample of the share that is good, or defective."""
    predicted = 1.0 - booking.p_defect if counts_good else booking.p_defect
    sample.add(predicted, sign)
    if booking.propensity is not None and booking.audit_good is not None:
        sample.answer(booking.propensity, predicted, booking.audit_good == counts_good, sign)


def signs(state: PoolState) -> dict[str, Any]:
    """The books' part of a window's vital signs, from which the charts work out any period."""
    totals = state.books.totals
    return {
        "window_s": state.policy.window_s,
        "decided": totals.decided,
        "decided_alone": totals.alone,
        "units_lost": sum(totals.lost.values()),
        "escape_sample": list(msgspec.structs.astuple(totals.escapes)),
    }


def summary(state: PoolState) -> dict[str, Any]:
    """The books' part of the pool's report."""
    books = state.books
    return {
        "lost": dict(books.totals.lost),
        "last_lost_s": books.last_lost_s,
        "stretches": msgspec.to_builtins(books.stretches),
    }


def statement(state: PoolState) -> dict[str, Any]:
    """The running totals as plain data, with what a reader needs to interpret them."""
    books = state.books
    totals = msgspec.to_builtins(books.totals)
    for verifier in state.verifiers.values():
        checks = totals["verifiers"].setdefault(verifier.id, msgspec.to_builtins(Checks()))
        checks["offered_size"] += books.unoffered_size * verifier.available
        checks["asked"] = verifier.checks
    return {
        "offset": state.offset,
        "time_s": state.epoch_s(),
        "opened_offset": books.opened_offset,
        "opened_s": books.opened_s,
        "totals": totals,
        "stretches": msgspec.to_builtins(books.stretches),
        "policy": msgspec.to_builtins(state.policy),
        "verifiers": {
            name: {key: getattr(verifier, key) for key in ("kind", "cost", "cost_stated", "available", "validators")}
            for name, verifier in state.verifiers.items()
        },
    }
