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
    UNSOLVE = "the loss of its accepted candidate"
    EXHAUST = "the end of its last attempt"
    EXPIRE = "an expiry"
    CANCEL = "a cancellation"
    REOPEN = "a reopening"


class CandidateMove(StrEnum):
    ACCEPT = "an acceptance"
    REJECT = "a rejection"
    ESCALATE = "an escalation"
    WITHDRAW = "a withdrawal"
    REOPEN = "a reopening"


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
        UnitMove.UNSOLVE: _U.ACTIVE,
        UnitMove.CANCEL: _U.CANCELLED,
    },
    _U.FAILED: {UnitMove.CANDIDATE: _U.ACTIVE, UnitMove.CANCEL: _U.CANCELLED},
    _U.EXPIRED: {UnitMove.CANDIDATE: _U.EXPIRED, UnitMove.ACCEPT: _U.SOLVED, UnitMove.CANCEL: _U.CANCELLED},
    _U.CANCELLED: {UnitMove.REOPEN: _U.ACTIVE},
}

_FROM_CHECKING = {
    CandidateMove.ACCEPT: _C.ACCEPTED,
    CandidateMove.REJECT: _C.REJECTED,
    CandidateMove.ESCALATE: _C.ESCALATED,
    CandidateMove.WITHDRAW: _C.WITHDRAWN,
}

# A published recommendation is a fact, and a revision is a new one. A settled candidate reopens to get it, except
# that one which is no longer its unit's head can only lose an acceptance.
CANDIDATE_TRANSITIONS: dict[CandidateStatus, dict[CandidateMove, CandidateStatus]] = {
    _C.CHECKING: _FROM_CHECKING,
    _C.ESCALATED: _FROM_CHECKING,
    _C.ACCEPTED: {
        CandidateMove.REOPEN: _C.CHECKING,
        CandidateMove.REJECT: _C.REJECTED,
        CandidateMove.WITHDRAW: _C.WITHDRAWN,
    },
    _C.REJECTED: {CandidateMove.REOPEN: _C.CHECKING},
    _C.WITHDRAWN: {CandidateMove.REOPEN: _C.CHECKING},
}


class News(StrEnum):
    """What a late event changes about a settled candidate."""

    WORSE = "a new rejection, or the loss of a pass"
    CLEARED = "a rejection that is lifted, or a person's approval"
    DECISION = "a person's decision, or its retraction"
    MORE = "any other verdict"


# The news after which a settled candidate is looked at again. Of the withdrawn, only one that nobody answered for is.
REVISING_NEWS: dict[CandidateStatus, frozenset[News]] = {
    _C.ACCEPTED: frozenset({News.WORSE, News.DECISION}),
    _C.REJECTED: frozenset({News.CLEARED, News.DECISION}),
    _C.WITHDRAWN: frozenset(News),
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
