"""The advice that an earlier engine published for one input, which this engine follows in place of its own."""

from collections import defaultdict, deque
from collections.abc import Iterable, Mapping
from typing import Any

from msgspec.structs import replace

from ave_core.decide.decisions import Step
from ave_core.decide.routing import Pick
from ave_core.fleet import VerifierState, WorkerState
from ave_core.records import Case, Unit, Vote

Fields = Mapping[str, Any]
WITHDRAWALS = ("superseded", "cancelled", "timeout")
_REASON = "as an earlier release advised"


class Precedent:
    """Each piece of advice is used once, in the order in which it was published."""

    def __init__(
        self, outputs: Iterable[Fields], workers: Mapping[str, WorkerState], verifiers: Mapping[str, VerifierState]
    ) -> None:
        self._workers, self._verifiers = workers, verifiers
        self.assignments: defaultdict[str, deque[Fields]] = defaultdict(deque)
        """By work unit."""
        self.steps: defaultdict[str, deque[Fields]] = defaultdict(deque)
        """Plans and recommendations, by candidate."""
        self.withdrawals: dict[str, Fields] = {}
        self.timers: set[str] = set()
        """The keys of the timers of every unit and candidate that was advised on."""
        self._audits: dict[str, tuple[float, bool]] = {}
        for output in outputs:
            self._take_in(output)

    def _take_in(self, output: Fields) -> None:
        if output["type"] == "RouteDecision":
            self.timers.add("u" + output["work_unit_id"])
        elif "candidate_id" in output:
            self.timers.add("c" + output["candidate_id"])
        match output["type"]:
            case "RouteDecision":
                self.assignments[output["work_unit_id"]].extend(output["assignments"])
            case "VerificationPlan" if output["verifier_ids"] and output["run"] == 1:
                self.steps[output["candidate_id"]].append(output)
            case "Recommendation" if output["basis"] in WITHDRAWALS:
                self.withdrawals[output["candidate_id"]] = output
            case "Recommendation":
                self._audits[output["candidate_id"]] = output["audit_propensity"], output["audit"]
                self.steps[output["candidate_id"]].append(output)

    def pick(self, unit: Unit) -> Pick | None:
        """The worker who was assigned next, if any was."""
        waiting = self.assignments[unit.id]
        while waiting:
            assignment = waiting.popleft()
            worker = self._workers.get(assignment["worker_id"])
            if worker is not None and worker.id not in unit.running:
                return Pick(worker, assignment["propensity"], _REASON)
        return None

    def step(self, case: Case, own: Step) -> Step:
        """The step that was taken, with this engine's belief. Where none was, the candidate waited."""
        if not self.steps[case.id]:
            return replace(own, action="wait", picks=[])
        advice = self.steps[case.id].popleft()
        if advice["type"] == "Recommendation":
            basis, reasons = advice["basis"], list(advice["reasons"])
            return replace(own, action=advice["action"], basis=basis, reasons=reasons, picks=[], waits_on=())
        picks = [
            (self._verifiers[name], propensity)
            for name, propensity in zip(advice["verifier_ids"], advice["propensities"], strict=True)
            if name in self._verifiers and _may_be_asked(case.votes.get(name))
        ]
        same_stage = advice["stage"] == case.stage
        return replace(own, action="ask" if picks else "wait", picks=picks, same_stage=same_stage)

    def audit(self, case: Case) -> tuple[float, bool]:
        """The chance with which the candidate was drawn for an audit, and whether it was."""
        return self._audits.get(case.id, (0.0, False))


def _may_be_asked(vote: Vote | None) -> bool:
    return vote is None or (vote.due_s is None and vote.rejects is None)
