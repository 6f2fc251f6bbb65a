"""What people owe a pool, and the defects that escaped it.

Escalations and reviews are read off the open candidates. A candidate with an audit or an escape is settled, and
has left memory, so those two have lists of their own in the books.
"""

import heapq
import math
from collections.abc import Callable, Iterator
from typing import Any

from ave_core.decide.rules import unmet_validators
from ave_core.lifecycle.books import Escape, OwedAudit
from ave_core.lifecycle.state import PoolState
from ave_core.links import pointer
from ave_core.model.model import Model
from ave_core.records import RISK_BANDS, Booking, CandidateStatus, Case, Vote, risk_band

MOST_AUDITS = 10_000
MOST_ESCAPES = 1_000
AUDIT_REASON = "drawn at random for audit"

Entry = dict[str, Any]


def follow(state: PoolState, case: Case, old: Booking, new: Booking) -> None:
    """Brings the lists in line with a candidate's new booking."""
    if new.propensity is not None:
        if new.audit_good is not None:
            _answer_audit(state, case.id, new.counted)
        elif (old.propensity is None and new.counted) or old.audit_good is not None:
            _ask_audit(state, case)
    if new.escaped or old.escaped:
        _note_escape(state, case, old, new)


def _ask_audit(state: PoolState, case: Case) -> None:
    books, audits = state.books, state.books.audits
    while audits:
        oldest = next(iter(audits))
        if (current := audits[oldest].until_s >= state.now_s) and len(audits) < MOST_AUDITS:
            break
        books.dropped_audits += current
        del audits[oldest]
    until_s = state.now_s + state.policy.outcome_horizon_s
    about = case.spec.work_unit_id, case.spec.digest, case.task_class, case.risk
    audits[case.id] = OwedAudit(*about, state.now_s, until_s, *_pointer(state, case))


def _answer_audit(state: PoolState, candidate_id: str, counted: bool) -> None:
    books = state.books
    books.audits.pop(candidate_id, None)
    if not counted and len(books.answered_earlier) < MOST_AUDITS:
        books.answered_earlier[candidate_id] = None


def _note_escape(state: PoolState, case: Case, old: Booking, new: Booking) -> None:
    books = state.books
    found_by = ("audit",) * (new.audit_good is False) + ("incident",) * new.incident
    books.escaped += new.escaped - old.escaped
    if not new.escaped:
        books.escapes.pop(case.id, None)
    elif (known := books.escapes.get(case.id)) is not None:
        known.found_by = found_by
    elif not old.escaped:
        if len(books.escapes) >= MOST_ESCAPES:
            del books.escapes[next(iter(books.escapes))]
        how = found_by, new.passed_by, new.alone != "accept"
        books.escapes[case.id] = Escape(case.spec.worker_id, state.epoch_s(), *how, _pointer(state, case)[0])


def _pointer(state: PoolState, case: Case) -> tuple[str | None, str | None]:
    """The candidate's link and title or, where its `meta` lacks one, its unit's."""
    link, title = pointer(case.meta)
    if not (link and title) and (unit := state.units.get(case.spec.work_unit_id)) and unit.meta != case.meta:
        inherited = pointer(unit.meta)
        return link or inherited[0], title or inherited[1]
    return link, title


def _escalated(state: PoolState) -> list[Case]:
    return [case for case in state.cases.values() if case.status is CandidateStatus.ESCALATED]


def _reviews(state: PoolState) -> Iterator[tuple[Case, str, Vote]]:
    if people := {name for name, verifier in state.verifiers.items() if verifier.kind == "human"}:
        for case in state.cases.values():
            yield from ((case, name, v) for name, v in case.votes.items() if v.due_s is not None and name in people)


def _audits(state: PoolState) -> list[tuple[str, OwedAudit]]:
    return [(name, audit) for name, audit in state.books.audits.items() if audit.until_s >= state.now_s]


def summary(state: PoolState) -> Entry:
    """For the pool's report. `asked` never falls, so a change in it means a new question."""
    books = state.books
    waits_s = {
        "escalations": [case.waiting_since_s for case in _escalated(state)],
        "reviews": [vote.asked_s for _, _, vote in _reviews(state)],
        "audits": [audit.since_s for _, audit in _audits(state)],
    }
    asked = {
        "escalations": books.totals.decisions.asked,
        "reviews": sum(each.checks for each in state.verifiers.values() if each.kind == "human"),
        "audits": books.totals.audits.asked,
    }
    owed: Entry = {
        kind: {"count": len(times), "asked": asked[kind], "oldest_s": state.epoch_s(min(times)) if times else None}
        for kind, times in waits_s.items()
    }
    latest = next(reversed(books.escapes.values()), None)
    escapes = {"escaped": books.escaped, "last_escape_s": latest and latest.found_s}
    return owed | escapes | {"opened_offset": books.opened_offset}


def inbox(state: PoolState, model: Model, limit: int | None) -> Entry:
    """Each list, most urgent first.

    Nothing in an audit's entry or place depends on what AVE advised, and no entry shows a probe.
    """

    def first(items: list[Any], key: Callable[[Any], Any]) -> list[Any]:
        return heapq.nsmallest(len(items) if limit is None else limit, items, key=key)

    escalated, reviews, audits = _escalated(state), list(_reviews(state)), _audits(state)
    return {
        "escalations": [
            _open_entry(state, case, case.escalation, case.waiting_since_s, state.timers.get("c" + case.id))
            | {"unmet_validators": unmet_validators(case, model)}
            for case in first(escalated, lambda case: _urgency(case.due_s, case.risk, case.waiting_since_s))
        ],
        "reviews": [
            _open_entry(state, case, f"AVE asked {name} to check it", vote.asked_s, vote.due_s)
            | {"verifier_id": name, "run": vote.run}
            for case, name, vote in first(reviews, lambda each: _urgency(each[0].due_s, each[0].risk, each[2].asked_s))
        ],
        "audits": [
            _audit_entry(state, name, audit)
            for name, audit in first(audits, lambda each: _urgency(None, each[1].risk, each[1].since_s))
        ],
        "totals": {"escalations": len(escalated), "reviews": len(reviews), "audits": len(audits)},
        "dropped_audits": state.books.dropped_audits,
        "offset": state.offset,
        "time_s": state.epoch_s(),
        "horizon_s": state.policy.outcome_horizon_s,
        "opened_offset": state.books.opened_offset,
        "answered_earlier": list(state.books.answered_earlier),
    }


def _urgency(deadline_s: float | None, risk: float, since_s: float) -> tuple[float, int, float]:
    """The nearest deadline, then the highest risk, then the longest wait."""
    return math.inf if deadline_s is None else deadline_s, -risk_band(risk), since_s


def _open_entry(state: PoolState, case: Case, reason: str, since_s: float, until_s: float | None) -> Entry:
    link, title = _pointer(state, case)
    return {
        "candidate_id": case.id,
        "work_unit_id": case.spec.work_unit_id,
        "digest": case.spec.digest,
        "task_class": case.task_class,
        "risk": RISK_BANDS[risk_band(case.risk)],
        "reason": reason,
        "link": link,
        "title": title,
        "since_s": state.epoch_s(since_s),
        "until_s": None if until_s is None else state.epoch_s(until_s),
    }


def _audit_entry(state: PoolState, candidate_id: str, audit: OwedAudit) -> Entry:
    return {
        "candidate_id": candidate_id,
        "work_unit_id": audit.work_unit_id,
        "digest": audit.digest,
        "task_class": audit.task_class,
        "risk": RISK_BANDS[risk_band(audit.risk)],
        "reason": AUDIT_REASON,
        "link": audit.link,
        "title": audit.title,
        "since_s": state.epoch_s(audit.since_s),
        "until_s": state.epoch_s(audit.until_s),
    }
