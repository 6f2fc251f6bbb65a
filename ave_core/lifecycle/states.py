"""Every state of a work unit and of a candidate, and each event that can move it.

An event that has no entry for the current state changes nothing, and is refused with the reason.
"""

from enum import StrEnum
from typing import TypeVar

from ave_core.errors import Refused
from ave_core.records import CandidateStatus, UnitStatus


class UnitMove(StrEnum):
    ROUTE = "an assignment"
    DEFER = "a deferral"
    PARK = "a want of able workers"
    CANDIDATE = "a candidate"
    ACCEPT = "an accepted candidate"
    REOPEN = "a successor to its accepted candidate"
    EXHAUST = "the end of its last attempt"
    EXPIRE = "an expiry"
    CANCEL = "a cancellation"


class CandidateMove(StrEnum):
    ACCEPT = "an acceptance by the verdicts"
    REJECT = "a rejection by the verdicts"
    ESCALATE = "an escalation"
    HUMAN_ACCEPT = "a human's acceptance"
    HUMAN_REJECT = "a human's rejection"
    WITHDRAW = "a withdrawal"


_U, _C = UnitStatus, CandidateStatus

_FROM_OPEN = {
    UnitMove.ROUTE: _U.ACTIVE,
    UnitMove.DEFER: _U.DEFERRED,
    UnitMove.PARK: _U.INFEASIBLE,
    UnitMove.CANDIDATE: _U.ACTIVE,
    UnitMove.EXPIRE: _U.EXPIRED,
    UnitMove.CANCEL: _U.CANCELLED,
}

# A late candidate is still verified, whatever became of its unit, unless the unit was cancelled.
UNIT_TRANSITIONS: dict[UnitStatus, dict[UnitMove, UnitStatus]] = {
    _U.NEW: _FROM_OPEN,
    _U.DEFERRED: _FROM_OPEN,
    _U.INFEASIBLE: _FROM_OPEN,
    _U.ACTIVE: {**_FROM_OPEN, UnitMove.ACCEPT: _U.SOLVED, UnitMove.EXHAUST: _U.FAILED},
    _U.SOLVED: {
        UnitMove.CANDIDATE: _U.SOLVED,
        UnitMove.ACCEPT: _U.SOLVED,
        UnitMove.REOPEN: _U.ACTIVE,
        UnitMove.CANCEL: _U.CANCELLED,
    },
    _U.FAILED: {UnitMove.CANDIDATE: _U.ACTIVE, UnitMove.CANCEL: _U.CANCELLED},
    _U.EXPIRED: {UnitMove.CANDIDATE: _U.EXPIRED, UnitMove.ACCEPT: _U.SOLVED, UnitMove.CANCEL: _U.CANCELLED},
    _U.CANCELLED: {},
}

_FROM_CHECKING = {
    CandidateMove.ACCEPT: _C.ACCEPTED,
    CandidateMove.REJECT: _C.REJECTED,
    CandidateMove.ESCALATE: _C.ESCALATED,
    CandidateMove.HUMAN_REJECT: _C.REJECTED,
    CandidateMove.WITHDRAW: _C.WITHDRAWN,
}

# A final recommendation is a fact. Later verdicts, probes and outcomes change the evidence, never the state.
CANDIDATE_TRANSITIONS: dict[CandidateStatus, dict[CandidateMove, CandidateStatus]] = {
    _C.CHECKING: _FROM_CHECKING,
    _C.ESCALATED: {**_FROM_CHECKING, CandidateMove.HUMAN_ACCEPT: _C.ACCEPTED},
    _C.ACCEPTED: {},
    _C.REJECTED: {},
    _C.WITHDRAWN: {},
}

OPEN_UNIT = frozenset({_U.NEW, _U.DEFERRED, _U.INFEASIBLE, _U.ACTIVE})
WAITING_UNIT = frozenset({_U.DEFERRED, _U.INFEASIBLE})

Status = TypeVar("Status")
Move = TypeVar("Move")


def after(table: dict[Status, dict[Move, Status]], status: Status, move: Move, subject: str) -> Status:
    """The state that `move` leads to."""
    found = table[status].get(move)
    if found is None:
        raise Refused(f"{subject} is {status}, so {move} does not apply")
    return found
