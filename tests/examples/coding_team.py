"""A team that works with the example fleet and follows AVE's advice, with all that goes wrong in real work.

It plays against an engine in memory and writes down its events, so that any interface can be given the same days.
"""

import hashlib
import heapq
import itertools
import json
import random
from collections import Counter
from pathlib import Path

from ave_adapters.fleet.file import load_fleet
from ave_core import Engine
from streams.codecs import encode_output
from tests.core.lifecycle.referee import Referee
from tests.core.story import DAY, HOUR, MINUTE, at

FLEET_FILE = Path(__file__).parents[2] / "examples" / "fleet.yaml"
SECOND_LEG = "unit-tests-arm"
MIX = {"docs": 25, "bugfix": 50, "feature": 22, "migration": 3}
# By kind: the chances of rejecting good and defective work, and the usual time to answer.
REVIEW = {
    "test": (0.01, 0.7, 8 * MINUTE),
    "static": (0.01, 0.2, 40),
    "model": (0.05, 0.7, 90),
    "human": (0.02, 0.9, HOUR),
}


def _comparable(line):
    """A dead letter says where its input came from, which differs by interface."""
    return line.partition(b',"source":')[0] if line.startswith(b'{"type":"DeadLetter"') else line.rstrip()


class CodingTeam:
    def __init__(self, days, per_day, seed=0, agents=None):
        self.days, self.per_day, self.seed = days, per_day, seed
        self.rng = random.Random(seed)
        self.fleet = load_fleet(FLEET_FILE)
        ci = self.fleet.verifiers["ci"]
        self.fleet.verifiers["ci"] = ci.model_copy(update={"validators": (*ci.validators, SECOND_LEG)})
        self.agents = agents or list(self.fleet.workers)
        self.engine, self.referee = Engine(), Referee()
        self.now_s, self._agenda, self._order = 0.0, [], itertools.count()
        self.good, self.ignored, self.revoked = {}, set(), set()
        self.situations, self.endings, self.calibrations = Counter(), Counter(), []
        self.accepting_weeks = set()
        self._hash = hashlib.sha256()

    def play(self, path):
        """Writes every event to `path` as JSON Lines. It ends when the pool has no open work, or fails."""
        self.later(0, "PolicyUpdate", seed=self.seed)
        for event in self.fleet.events():
            if event.type != "Worker" or event.worker_id in self.agents:
                self.later(0, event.type, **event.model_dump(mode="json", exclude_unset=True))
        for number in range(self.days * self.per_day):
            self._plan_unit(f"pr-{number}")
        self.later(0.4 * self.days * DAY, "Worker", worker_id=self.agents[-1], version="next")
        self.later(0.5 * self.days * DAY, "Verifier", verifier_id="gpt-review", version="next")
        with path.open("w") as log:
            while self._agenda or self.engine.pool().context.state.units:
                assert self.now_s < (self.days + 60) * DAY, "work is stuck"
                self._step(log)
        self.referee.close()
        return self

    def _step(self, log):
        timer_s = self.engine.pool().context.timers.next_s()
        if timer_s is not None and (not self._agenda or timer_s + 1 < self._agenda[0][0]):
            self.later(timer_s + 1 - self.now_s, "Tick")
        self.now_s, _, event = heapq.heappop(self._agenda)
        if (event.get("work_unit_id"), event.get("worker_id")) in self.revoked and self.chance(0.9):
            return
        event |= {"at": at(self.now_s), "meta": len(self.referee.sent)}
        print(json.dumps(event), file=log)
        outputs = self.engine.handle(event)
        self.referee.show(event, outputs)
        for output in outputs:
            self._hash.update(_comparable(encode_output(output)))
            if react := getattr(self, output.type, None):
                self.revoked.update((output.work_unit_id, name) for name in output.revoked_workers)
                react(output)

    def later(self, delay_s, kind, /, **fields):
        heapq.heappush(self._agenda, (self.now_s + delay_s, next(self._order), {"type": kind, **fields}))

    def chance(self, share, situation=None):
        happens = self.rng.random() < share
        if happens and situation:
            self.situations[situation] += 1
        return happens

    def about(self, seconds):
        return seconds * self.rng.lognormvariate(0, 0.5)

    def _plan_unit(self, name):
        (kind,) = self.rng.choices(list(MIX), list(MIX.values()))
        start_s = self.rng.randrange(self.days) * DAY + self.rng.triangular(0, DAY)
        fields = self.fleet.work[kind].model_dump(mode="json", exclude_unset=True) | {"work_unit_id": name}
        if "unit-tests" in fields.get("required_validators", ()):
            fields["required_validators"].append(SECOND_LEG)
        self.later(start_s, "WorkUnit", **fields)
        if self.chance(0.03, "cancellation"):
            closed_s = start_s + self.about(12 * MINUTE)
            self.later(closed_s, "Cancel", work_unit_id=name)
            if self.chance(0.5, "reopening"):
                self.later(closed_s + self.about(2 * HOUR), "WorkUnit", **fields)

    def RouteDecision(self, route):
        self.endings[route.cause] += route.status == "expired"
        for assignment in route.assignments:
            attempt = {"work_unit_id": route.work_unit_id, "worker_id": assignment.worker_id}
            self.revoked.discard(tuple(attempt.values()))
            took_s = self.about(10 * MINUTE)
            if self.chance(0.03, "crash"):
                self.later(took_s, "AttemptEnded", **attempt, reason="infra", attempt=assignment.attempt)
            elif self.chance(0.02, "giving up"):
                self.later(took_s, "AttemptEnded", **attempt, reason="gave_up", attempt=assignment.attempt)
            elif not self.chance(0.02, "silent worker"):
                self._push(took_s, attempt)

    def _push(self, delay_s, attempt, supersedes=None):
        name = f"push-{len(self.good)}"
        task_class = self.referee.units[attempt["work_unit_id"]]["task_class"]
        self.good[name] = self.chance(self.fleet.workers[attempt["worker_id"]].skills.get(task_class, 0.5))
        fields = attempt | {"candidate_id": name, "digest": f"sha-{name}"}
        fields |= {"supersedes": supersedes} if supersedes else {}
        if self.chance(0.04, "riskier diff"):
            fields |= {"risk": 0.6, "required_validators": ["integration-tests"], "review_cost": 3}
        self.later(delay_s, "Candidate", **fields)
        if self.chance(0.02, "duplicate"):
            self.later(delay_s + 5, "Candidate", **fields)
        for verifier in self.fleet.verifiers.values():
            if verifier.automatic:
                early = self.chance(0.02, "early result")
                self._check(name, verifier, delay_s - 2 if early else delay_s + self.about(REVIEW[verifier.kind][2]))
        if self.chance(0.12, "force-push"):
            pushed_s = delay_s + self.about(10 * MINUTE)
            successor = self._push(pushed_s, attempt, name)
            if self.chance(0.25, "return to a commit"):
                self.later(pushed_s + self.about(HOUR), "Candidate", **fields | {"supersedes": successor})
        return name

    def _check(self, name, verifier, delay_s, run=1):
        fields = {"candidate_id": name, "verifier_id": verifier.verifier_id, "digest": f"sha-{name}", "run": run}
        # The same code fails the same check in every run. Only flakes differ.
        luck = random.Random(f"{self.seed} {name} {verifier.verifier_id}").random()
        rejects = luck < REVIEW[verifier.kind][not self.good[name]]
        if verifier.kind == "test" and not rejects:
            rejects = self.chance(0.04, "flake")
            fields |= {"validators": []} if not rejects and self.chance(0.01, "skipped CI") else {}
        verdict = "error" if self.chance(0.005, "verifier error") else "reject" if rejects else "accept"
        if self.chance(0.005, "silent verifier"):
            return
        if run > 1 and self.chance(0.2, "rerun the next morning"):
            delay_s += 15 * HOUR
        legs = verifier.validators or ()
        if len(legs) > 1 and "validators" not in fields and self.chance(0.5, "matrix legs"):
            for number, leg in enumerate(legs):
                self.later(delay_s + number * MINUTE, "VerificationResult", **fields, verdict=verdict, validators=[leg])
        else:
            self.later(delay_s, "VerificationResult", **fields, verdict=verdict)
        if verdict == "accept" and not self.good[name] and self.chance(0.05, "late red"):
            self.later(delay_s + self.about(HOUR), "VerificationResult", **fields, verdict="reject")

    def VerificationPlan(self, plan):
        for name in plan.verifier_ids:
            verifier = self.fleet.verifiers[name]
            if plan.run > 1 or name not in plan.automatic:
                self._check(plan.candidate_id, verifier, self.about(REVIEW[verifier.kind][2]), plan.run)

    def Recommendation(self, advice):
        name, good = advice.candidate_id, self.good[advice.candidate_id]
        if advice.calibration not in self.calibrations[-1:]:
            self.calibrations.append(advice.calibration)
        if advice.action == "escalate":
            return self._resolve(name, good)
        self.endings[advice.action, advice.basis] += 1
        if advice.action == "accept":
            self.accepting_weeks.add(int(self.now_s // (7 * DAY)))
        auditors_away = 0.55 < self.now_s / (self.days * DAY) < 0.9
        accepted = advice.action == "accept"
        objection = 0.8 if good != accepted else 0.02 * accepted  # People also turn down work that has no defect.
        if advice.basis == "evidence" and not auditors_away and self.chance(objection, "overruling"):
            self.later(self.about(HOUR), "HumanDecision", candidate_id=name, action="reject" if accepted else "accept")
        if advice.audit and not auditors_away:
            self.later(self.about(2 * HOUR), "Outcome", candidate_id=name, good=good, source="audit")
        if advice.action == "accept" and self.chance(0.015 if good else 0.6, "revert"):
            incident, delay_s = {"candidate_id": name, "good": False, "source": "incident"}, self.about(7 * DAY)
            self.later(delay_s, "Outcome", **incident)
            if good or self.chance(0.1):
                self.situations["retraction"] += 1
                self.later(delay_s + DAY, "Outcome", **incident, retracted=True)

    def _resolve(self, name, good):
        """A maintainer reruns the required checks and then decides, or never looks."""
        if name in self.ignored or self.chance(0.25, "ignored escalation"):
            self.ignored.add(name)
            return
        delay_s, candidate = self.about(4 * HOUR), self.referee.candidates[name]
        for verifier in self.fleet.verifiers.values():
            if candidate["required"] & set(verifier.validators or ()):
                fields = {"candidate_id": name, "verifier_id": verifier.verifier_id, "digest": candidate["digest"]}
                self.later(delay_s, "VerificationResult", **fields, verdict="accept" if good else "reject", run=2)
        self.later(delay_s + MINUTE, "HumanDecision", candidate_id=name, action="accept" if good else "reject")

    def heard(self, lines):
        """Whether these lines of JSON are the outputs that the team was given."""
        found = hashlib.sha256()
        for line in lines:
            found.update(_comparable(line))
        return found.digest() == self._hash.digest()

    def assert_nothing_was_stuck(self):
        """Every unit got advice and every candidate a final word. Only neglect ends in a timeout."""
        assert len(self.referee.units) == self.days * self.per_day
        assert not self.endings["waited"] and not self.endings["shed"]
        assert {name for name, advice in self.referee.final.items() if advice.basis == "timeout"} <= self.ignored

    def assert_nobody_was_locked_out(self):
        """Work is accepted in every week, and little of the good work ends up rejected."""
        assert self.accepting_weeks >= set(range(self.days // 7))
        judged = [advice for advice in self.referee.final.values() if advice.basis in ("evidence", "veto", "human")]
        good = [advice.action for advice in judged if self.good[advice.candidate_id]]
        assert good.count("reject") < 0.2 * len(good)
