"""A team at a merge gate: pull requests with a known truth, and people who answer what AVE asks, more or less."""

import heapq
import math
import random
from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from itertools import count
from typing import Any

from ave_core import Engine
from ave_core.errors import AveError
from ave_core.events.base import Output
from ave_core.events.outputs import DeadLetter, Recommendation, VerificationPlan
from ave_core.policy import DAY_S

Event = dict[str, Any]

START = datetime(2026, 3, 2, tzinfo=UTC)
_REVIEWER_BAR = 1.4
_TESTS_CATCH, _TESTS_FLAKE = 0.6, 0.02


@dataclass
class Conditions:
    """They may be changed between two calls of `Team.play`, and AVE is not told."""

    defect_rates: dict[str, float] = field(default_factory=lambda: {"ada": 0.06, "bo": 0.12, "cy": 0.2})
    sharpness: dict[str, float] = field(default_factory=lambda: {"review": 3.0, "skim": 1.8})
    """How far a plain defect moves each model reviewer's score, in standard deviations."""
    invisible: float = 0.0
    """The share of the defects that look like good work to every verifier."""
    per_day: float = 200.0
    risk: str = "low"
    answer_days: float = 0.1
    escalations_answered: float = 1.0
    audits_answered: float = 1.0
    people_wrong: float = 0.0


@dataclass
class PullRequest:
    name: str
    worker: str
    lines: int
    good: bool
    results: dict[str, Event]
    advice: Recommendation | None = None
    """The first."""

    def decided_alone(self, action: str) -> bool:
        return self.advice is not None and self.advice.action == action


class Team:
    def __init__(self, seed: int, conditions: Conditions | None = None, **policy: Any) -> None:
        self.conditions = conditions or Conditions()
        self.engine = Engine(seed)
        self.requests: dict[str, PullRequest] = {}
        self.checks: Counter[str] = Counter()
        self.listener: Callable[[Event, list[Output]], None] = lambda event, outputs: None
        self.now_s = 0.0
        self._rng, self._people_rng = random.Random(seed), random.Random(f"people {seed}")
        self._answers: list[tuple[float, int, Event]] = []
        self._order = count()
        self.send({"type": "PolicyUpdate", "window_s": DAY_S, **policy})
        for name in self.conditions.defect_rates:
            self.send({"type": "Worker", "worker_id": name, "family": name})
        self.send({"type": "Verifier", "verifier_id": "tests", "family": "tests", "kind": "test", "cost": 0.3})
        for name in self.conditions.sharpness:
            self.send({"type": "Verifier", "verifier_id": name, "family": name, "kind": "model"})

    def play(self, requests: int) -> list[PullRequest]:
        """That many more pull requests, with the answers that fall due among them."""
        played = [self.draw() for _ in range(requests)]
        for one in played:
            self.wait(1.0 / self.conditions.per_day)
            self.requests[one.name] = one
            self.send(
                {"type": "WorkUnit", "work_unit_id": one.name, "task_class": "code", "risk": self.conditions.risk}
            )
            made = {"work_unit_id": one.name, "worker_id": one.worker, "features": {"lines": one.lines}}
            self.send({"type": "Candidate", "candidate_id": one.name, **made})
        return played

    def wait(self, days: float) -> None:
        self.now_s += days * DAY_S
        while self._answers and self._answers[0][0] <= self.now_s:
            self.send(heapq.heappop(self._answers)[2])

    def gate_audit(self, items: int) -> Event:
        """Past work of the same kind, as the event that tells AVE of it."""
        rows = [
            {"item_id": one.name, "task_class": "code", "good": one.good, "features": {"lines": one.lines}}
            | {"verdicts": {name: result["verdict"] for name, result in one.results.items()}}
            | {"scores": {name: result["score"] for name, result in one.results.items() if "score" in result}}
            for one in (self.draw() for _ in range(items))
        ]
        return {"type": "GateAudit", "audit_id": f"past-{next(self._order)}", "items": rows}

    def report(self) -> dict[str, Any]:
        return self.engine.pool().report()

    def draw(self) -> PullRequest:
        """Long changes have more defects. A subtle defect is hard for every verifier at once."""
        rng, conditions = self._rng, self.conditions
        worker, size = rng.choice(list(conditions.defect_rates)), rng.gauss(0.0, 1.0)
        good = rng.random() >= conditions.defect_rates[worker] * math.exp(0.6 * size - 0.18)
        plainness = 0.0 if good or rng.random() < conditions.invisible else rng.betavariate(2.0, 1.0)
        fails = rng.random() < _TESTS_FLAKE + _TESTS_CATCH * plainness
        results: dict[str, Event] = {"tests": {"verdict": "reject" if fails else "accept"}}
        looks = rng.gauss(0.0, 0.5)
        for name, sharpness in conditions.sharpness.items():
            alarm = sharpness * plainness + looks + rng.gauss(0.0, 0.87)
            results[name] = {"verdict": "reject" if alarm > _REVIEWER_BAR else "accept", "score": round(5 - alarm, 1)}
        return PullRequest(f"pr-{next(self._order)}", worker, round(80 * math.exp(size)) + 1, good, results)

    def send(self, first: Event) -> None:
        """Sends an event, and the verdicts that it leads to."""
        events, at = deque([first]), (START + timedelta(seconds=self.now_s)).isoformat()
        while events:
            event = events.popleft() | {"at": at}
            outputs = self.engine.handle(event)
            self.listener(event, outputs)
            for output in outputs:
                if isinstance(output, VerificationPlan):
                    self.checks.update(output.verifier_ids)
                    events += [self._result(output.candidate_id, name) for name in output.verifier_ids]
                elif isinstance(output, Recommendation):
                    self._hear(output)
                elif isinstance(output, DeadLetter):
                    raise AveError(f"the engine refused an event of the simulated team: {output.reason}")

    def _result(self, candidate: str, verifier: str) -> Event:
        result = self.requests[candidate].results.get(verifier, {"verdict": "error"})
        return {"type": "VerificationResult", "candidate_id": candidate, "verifier_id": verifier, **result}

    def _hear(self, advice: Recommendation) -> None:
        request, conditions, rng = self.requests[advice.candidate_id], self.conditions, self._people_rng
        if request.advice is not None:
            return
        request.advice = advice
        found_good = request.good != (rng.random() < conditions.people_wrong)
        answer: Event = {"candidate_id": request.name}
        if advice.action == "escalate" and rng.random() < conditions.escalations_answered:
            answer |= {"type": "HumanDecision", "action": "accept" if found_good else "reject"}
        elif advice.audit and rng.random() < conditions.audits_answered:
            answer |= {"type": "Outcome", "good": found_good, "source": "audit"}
        else:
            return
        due_s = self.now_s + conditions.answer_days * DAY_S * rng.uniform(0.5, 1.5)
        heapq.heappush(self._answers, (due_s, next(self._order), answer))


def share_alone(requests: list[PullRequest]) -> float:
    """Neither escalated nor audited."""
    unseen = [one for one in requests if one.advice and one.advice.action != "escalate" and not one.advice.audit]
    return len(unseen) / len(requests)


def error_rate(requests: list[PullRequest], action: str = "accept") -> float:
    """The share of the accepts, or of the rejects, made with no person that were wrong."""
    wrong = [one.good != (action == "accept") for one in requests if one.decided_alone(action)]
    return sum(wrong) / max(len(wrong), 1)
