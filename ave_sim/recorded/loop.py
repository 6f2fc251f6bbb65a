"""The closed loop: recorded work arrives, and whatever the engine asks for is answered from the record.

The engine learns a cell only by asking for it, at its cost, and the truth only from the people whom it asks.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any, Protocol

from ave_adapters.tables.matrices import Matrix
from ave_core.errors import AveError

Event = dict[str, Any]
Exchange = Callable[[list[Event]], Iterable[Event]]
"""Applies a batch of inputs to one pool and returns all their outputs."""

START = datetime(2020, 1, 1, tzinfo=UTC)
WINDOW_S = 60
ARRIVALS = 10
"""Items a window."""
AUDIT_DELAY = 3
DRAIN = 5
"""Windows after the last arrival in which deferred work may still finish. Each adds to the budget, so they are few."""


class Record(Protocol):
    """The world behind the loop. Rows are those of the matrix."""

    def opening(self) -> list[Event]:
        """The fleet, and what is known before the first item."""

    def unit(self, row: int) -> Event: ...

    def is_good(self, row: int, worker: str) -> bool: ...

    def result(self, row: int, worker: str, verifier: str) -> Event:
        """The verdict, the score or both."""


def work_unit(matrix: Matrix, row: int, **fields: Any) -> Event:
    if features := matrix.features_of(row):
        fields["features"] = features
    return {"type": "WorkUnit", "work_unit_id": matrix.items[row], "task_class": matrix.task_class(row), **fields}


@dataclass
class Attempt:
    row: int
    worker: str
    good: bool
    asked: list[str] = field(default_factory=list)
    stages: int = 0
    action: str | None = None
    p_defect: float = 0.0
    audited: bool = False
    escalated: bool = False


class Loop:
    def __init__(self, record: Record, exchange: Exchange, pool: str, *, answers_escalations: bool = False) -> None:
        self.attempts: dict[str, Attempt] = {}
        self.events = 0
        self._record, self._exchange, self._pool = record, exchange, pool
        self._rows: dict[str, int] = {}
        self._answers_escalations = answers_escalations
        self._from_people: dict[int, list[Event]] = defaultdict(list)
        self._window = 0

    def play(self, policy: Event, rows: Sequence[int], progress: Callable[[int], None] = lambda items: None) -> None:
        self._settle([{"type": "PolicyUpdate", "window_s": WINDOW_S, **policy}, *self._record.opening()])
        for self._window in range(math.ceil(len(rows) / ARRIVALS) + DRAIN):
            arriving = rows[self._window * ARRIVALS : (self._window + 1) * ARRIVALS]
            units = [self._record.unit(row) for row in arriving]
            self._rows.update((unit["work_unit_id"], row) for unit, row in zip(units, arriving, strict=True))
            self._settle([{"type": "Tick"}, *self._from_people.pop(self._window, []), *units])
            progress(len(arriving))

    def _settle(self, batch: list[Event]) -> None:
        """Answers the engine until it has nothing more to ask in this window."""
        stamp = {"pool": self._pool, "at": (START + timedelta(seconds=self._window * WINDOW_S)).isoformat()}
        while batch:
            self.events += len(batch)
            outputs = self._exchange([event | stamp for event in batch])
            batch = [answer for output in outputs for answer in self._answers(output)]

    def _answers(self, output: Event) -> list[Event]:
        match output["type"]:
            case "RouteDecision":
                return [self._attempt(output["work_unit_id"], given["worker_id"]) for given in output["assignments"]]
            case "VerificationPlan":
                return self._check(output["candidate_id"], output["verifier_ids"])
            case "Recommendation":
                self._conclude(output)
            case "DeadLetter":
                raise AveError(f"the engine refused an event of the backtest: {output['reason']}")
        return []

    def _attempt(self, unit: str, worker: str) -> Event:
        row, name = self._rows[unit], f"candidate-{len(self.attempts)}"
        self.attempts[name] = Attempt(row, worker, self._record.is_good(row, worker))
        return {"type": "Candidate", "candidate_id": name, "work_unit_id": unit, "worker_id": worker}

    def _check(self, candidate: str, verifiers: list[str]) -> list[Event]:
        attempt = self.attempts[candidate]
        attempt.asked += verifiers
        attempt.stages += bool(verifiers)
        result = {"type": "VerificationResult", "candidate_id": candidate}
        return [
            {**result, "verifier_id": name, **self._record.result(attempt.row, attempt.worker, name)}
            for name in verifiers
        ]

    def _conclude(self, advice: Event) -> None:
        attempt = self.attempts[advice["candidate_id"]]
        attempt.action, attempt.p_defect = advice["action"], advice["p_defect"]
        if advice["audit"] and not attempt.audited:
            attempt.audited = True
            outcome = {"type": "Outcome", "candidate_id": advice["candidate_id"], "good": attempt.good}
            self._from_people[self._window + AUDIT_DELAY].append({**outcome, "source": "audit"})
        if advice["action"] == "escalate" and not attempt.escalated:
            attempt.escalated = True
            if self._answers_escalations:
                decision = {"type": "HumanDecision", "candidate_id": advice["candidate_id"]}
                self._from_people[self._window + 1].append(
                    decision | {"action": "accept" if attempt.good else "reject"}
                )
