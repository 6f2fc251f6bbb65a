"""A seeded source of every life-cycle event, in any order, with repeats, conflicts and extreme numbers.

It reads the outputs only so that enough of its events make sense to reach the deep states.
"""

import random

from ave_core.policy import MECHANISMS, PRESETS
from tests.core.story import DAY, at

WORKERS = ["w0", "w1", "w2", "both"]
VERIFIERS = ["v0", "v1", "v2", "v3", "v4", "v5", "both"]
VALIDATORS = ["unit", "lint", "e2e"]
WEIGHTS = {
    "WorkUnit": 10,
    "Candidate": 14,
    "VerificationResult": 40,
    "Outcome": 5,
    "Tick": 3,
    "AttemptEnded": 3,
    "HumanDecision": 3,
    "Worker": 2,
    "Verifier": 2,
    "PolicyUpdate": 1.5,
    "Cancel": 1,
    "Probe": 1.5,
    "GateAudit": 0.4,
    "repeat": 6,
    "reopening": 1.5,
    "returning": 2,
    "conflict": 4,
    "broken": 1,
}


class Chaos:
    def __init__(self, seed):
        self.rng = random.Random(seed)
        self.preset = list(PRESETS)[seed % len(PRESETS)] if seed % 2 else "default"
        self.extreme, self.tight, self.dated = (self.rng.random() < share for share in (0.3, 0.5, 0.9))
        self.now_s = 0.0
        self.sent = []
        self.units = self.candidates = 0
        self.digests = {}
        self.assigned, self.asked, self.escalated = [], [], []

    def events(self, count):
        """Each event's `meta` is its index in `sent`, by which an output leads back to it."""
        opening = [("PolicyUpdate", self.PolicyUpdate() | {"preset": self.preset})]
        opening += [("Worker", self.Worker(name)) for name in WORKERS if self.chance(0.85)]
        opening += [("Verifier", self.Verifier(name)) for name in VERIFIERS if self.chance(0.85)]
        for _ in range(count):
            kind, fields = opening.pop(0) if opening else self._next()
            event = {**fields, "type": kind, "meta": len(self.sent)}
            if self.dated and self.chance(0.7):
                event["at"] = at(self.now_s - self.pick(0, 0, 0, 0, 500))
            self.sent.append(event)
            yield event

    def _next(self):
        self.now_s += self.pick(0, 0, 1, 5, 20)
        (kind,) = self.rng.choices(list(WEIGHTS), list(WEIGHTS.values()))
        if kind[0].isupper():
            return kind, getattr(self, kind)()
        if kind not in ("repeat", "broken") and (event := getattr(self, kind)()):
            return event["type"], event
        earlier = dict(self.rng.choice(self.sent[-30:]))
        if kind == "broken":
            earlier[self.pick("risk", "cost", "colour", "run")] = self.pick(float("nan"), -1, "x", 1e400, [])
        return earlier["type"], earlier

    def recent(self, kind, **fields):
        found = [event for event in self.sent[-80:] if event["type"] == kind and fields.items() <= event.items()]
        return {name: value for name, value in self.rng.choice(found).items() if name != "at"} if found else None

    def reopening(self):
        cancel = self.recent("Cancel")
        return cancel and self.recent("WorkUnit", work_unit_id=cancel["work_unit_id"])

    def returning(self):
        """A commit comes back, under its own id or a new one."""
        push = self.recent("Candidate")
        if push is None:
            return None
        push["supersedes"] = self.recent("Candidate", work_unit_id=push["work_unit_id"])["candidate_id"]
        if self.chance(0.5):
            self.candidates += 1
            push["candidate_id"] = f"c{self.candidates}"
            self.digests.setdefault(push["candidate_id"], push["digest"])
        return push

    def conflict(self):
        """A verdict is reversed, in the same run or the next."""
        result = self.recent("VerificationResult")
        if result is None or not isinstance(result["run"], int):
            return None
        other = "accept" if result.get("verdict") == "reject" else "reject"
        return result | {"verdict": other, "run": result["run"] + self.pick(0, 1)}

    def hear(self, outputs):
        for output in outputs:
            if output.type == "RouteDecision":
                self.assigned += [(output.work_unit_id, one.worker_id) for one in output.assignments]
            elif output.type == "VerificationPlan":
                self.asked += [(output.candidate_id, name, output.run) for name in output.verifier_ids]
            elif output.type == "Recommendation" and output.action == "escalate":
                self.escalated.append(output.candidate_id)

    def pick(self, *options):
        return self.rng.choice(options)

    def chance(self, share):
        return self.rng.random() < share

    def some(self, share, **fields):
        return {name: value for name, value in fields.items() if self.chance(share)}

    def subset(self, names, share):
        return [name for name in names if self.chance(share)]

    def amount(self):
        return self.pick(0, 5e-324, 1e-300, 1e-9, 1, 1e9, 1e12) if self.extreme else self.pick(0.2, 1, 1, 3)

    def seconds(self):
        return self.pick(0.001, 30, 1e12) if self.extreme else self.pick(60, 600, DAY)

    def slots(self):
        return self.pick(0, 1, 1, 1, 1, 2, 2) if self.tight else self.pick(5, "unlimited")

    def budget(self):
        return self.pick(self.amount(), 3, 10, "unlimited") if self.tight else self.pick(100, "unlimited")

    def owed(self, items):
        return items.pop(self.rng.randrange(max(len(items) - 8, 0), len(items))) if items and self.chance(0.8) else None

    def unit_id(self):
        """A recent one, or one that is still to come."""
        return f"u{max(self.units + self.rng.randint(-6, 2), 0)}"

    def candidate_id(self):
        return f"c{max(self.candidates + self.rng.randint(-6, 2), 0)}"

    def digest(self, candidate_id):
        own = self.digests.setdefault(candidate_id, None if candidate_id[-1] in "05" else "#" + candidate_id)
        return self.pick(None, "other") if self.chance(0.05) else own

    def PolicyUpdate(self):
        return self.some(
            0.25,
            preset=self.pick(self.preset, self.preset, *PRESETS),
            mechanisms={name: self.chance(0.5) for name in self.subset(MECHANISMS, 0.15)},
            seed=self.pick(-(2**63), 7),
            window_s=self.seconds(),
            review_capacity=self.budget(),
            compute_capacity=self.budget(),
            human_capacity=self.budget(),
            target_utilization=self.pick(1e-300, 0.8, 1),
            escape_cost=self.pick(1e-12, 1e12) if self.extreme else self.pick(1, 10),
            audit_rate=self.pick(0, 0.5, 1),
            escape_target=self.pick("none", "none", 1e-9, 0.3, 0.999),
            false_reject_target=self.pick("none", "none", 1e-9, 0.5),
            confidence=self.pick(0.5, 0.9),
            risk_targets=self.pick({}, {"high": {"escape_target": 0.2}}),
            max_stages=self.pick(1, 2, 100),
            max_deferred=self.pick(0, 2, 100),
            max_wait_s=self.seconds(),
            early_hold_s=self.seconds(),
            quarantine_s=self.seconds(),
            separate_operators=self.chance(0.5),
            separate_providers=self.chance(0.5),
            human_checkpoint_on_danger=self.chance(0.5),
        ) | {"outcome_horizon_s": 1e12}

    def _member(self, first):
        fields = self.some(
            0.4,
            capacity=self.slots(),
            cost=self.amount(),
            operator=self.pick("acme", "globex", "initech"),
            provider=self.pick("east", "west", "north"),
            available=self.chance(0.85),
            timeout_s=self.seconds(),
            version=self.pick("1", "2"),
        )
        return fields | self.some(1 if first else 0.3, family=self.pick(*"abcdefg"))

    def Worker(self, name=None):
        fields = self.some(
            0.4,
            skills={"code": self.pick(0, 0.5, 1)},
            capabilities=self.subset(["gpu"], 0.7),
            max_risk=self.pick(0, 0.55, 1, 1),
        )
        return {"worker_id": name or self.pick(*WORKERS)} | self._member(name) | fields

    def Verifier(self, name=None):
        fields = self.some(
            0.6,
            kind=self.pick("test", "static", "static", "model", "human"),
            validators=self.subset(VALIDATORS, 0.6),
            automatic=self.chance(0.3),
            max_runs=self.pick(1, 1, 2, 3),
            may_skip=self.chance(0.5),
        )
        return {"verifier_id": name or self.pick(*VERIFIERS)} | self._member(name) | fields

    def Tick(self):
        self.now_s += self.pick(60, 60, 60, 600, 4000, 8 * DAY if self.chance(0.3) else 0)
        self.now_s += 1e9 * (self.extreme and self.chance(0.02))
        return {}

    def WorkUnit(self):
        self.units += 1
        fields = self.some(
            0.5,
            risk=self.pick(0, 0.1, 0.25, 0.5, 1),
            max_attempts=self.pick(1, 2, 3, 100),
            required_validators=self.subset(VALIDATORS, 0.4),
        ) | self.some(
            0.2,
            value=self.amount(),
            review_cost=self.amount(),
            compute_cost=self.amount(),
            max_parallel=self.pick(2, 100),
            required_capabilities=self.subset(["gpu"], 0.5),
            min_families=self.pick(0, 2, 3, 500),
            novelty=self.pick(0.5, 1),
            deadline_s=self.seconds(),
            human_checkpoint=self.chance(0.5),
            features=self.features(),
        )
        name = self.unit_id() if self.chance(0.05) else f"u{self.units}"
        return {"work_unit_id": name, "task_class": self.pick("code", "code", "docs")} | fields

    def features(self):
        return self.some(
            0.7, lines=self.pick(self.amount(), "many", None), repo=self.pick("a", "b", 3), tests=self.chance(0.5)
        )

    def _attempt(self):
        unit, worker = self.owed(self.assigned) or (self.unit_id(), self.pick(*WORKERS, "stranger"))
        return {"work_unit_id": unit, "worker_id": worker}

    def Candidate(self):
        self.candidates += 1
        name = self.candidate_id() if self.chance(0.05) else f"c{self.candidates}"
        fields = self._attempt() | self.some(
            0.15,
            risk=self.pick(0, 0.3, 0.9),
            required_validators=self.subset(VALIDATORS, 0.4),
            review_cost=self.amount(),
            provenance_anomaly=self.pick(0.3, 1),
            supersedes=self.candidate_id(),
            cost=self.amount(),
            features=self.features(),
        )
        earlier = [event for event in self.sent[-40:] if event["type"] == "Candidate"]
        if earlier and self.chance(0.15):
            pushed = self.rng.choice(earlier)
            fields |= {"work_unit_id": pushed["work_unit_id"], "supersedes": pushed["candidate_id"]}
        return {"candidate_id": name, "digest": self.digest(name)} | fields

    def AttemptEnded(self):
        return self._attempt() | {"reason": self.pick("infra", "gave_up")} | self.some(0.3, attempt=self.pick(1, 2))

    def Cancel(self):
        return {"work_unit_id": self.unit_id()}

    def VerificationResult(self):
        name, verifier, run = self.owed(self.asked) or (self.candidate_id(), self.pick(*VERIFIERS), 1)
        (verdict,) = self.rng.choices(["accept", "reject", "error", "skipped"], [80, 12, 6, 2])
        fields = {"candidate_id": name, "verifier_id": verifier, "verdict": verdict, "digest": self.digest(name)}
        fields |= self.some(0.2, score=self.pick(self.rng.random(), -self.amount()), cost=self.amount())
        if "score" in fields and self.chance(0.3):
            del fields["verdict"]
        return fields | {"run": run} | self.some(0.1, run=self.pick(1, 2, 100), validators=self.subset(VALIDATORS, 0.5))

    def HumanDecision(self):
        name = self.owed(self.escalated) or self.candidate_id()
        return {"candidate_id": name, "action": self.pick("accept", "accept", "reject")} | self.some(
            0.5, by=self.pick("v0", "v1", "someone"), retracted=self.chance(0.2)
        )

    def Outcome(self):
        fields = {"candidate_id": self.candidate_id(), "good": self.chance(0.7), "retracted": self.chance(0.15)}
        return fields | {"source": self.pick("audit", "audit", "incident")}

    def Probe(self):
        return {"candidate_id": self.candidate_id()}

    def GateAudit(self):
        items, skill = [], self.pick(0, 0.5, 0.9, 1)
        for number in range(self.pick(0, 1, 40)):
            good, names = self.chance(0.6), self.subset(VERIFIERS, 0.8)
            verdicts = {name: "accept" if good == self.chance(skill) else "reject" for name in names}
            items.append({"item_id": f"i{number}", "good": good, "verdicts": verdicts})
            items[-1] |= self.some(0.3, task_class="code", probe=not good)
        return {"audit_id": f"g{self.rng.randrange(6)}", "items": items}
