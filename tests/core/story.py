"""Drives an engine as its producers and consumers would: by events in and outputs out, and nothing else."""

from datetime import UTC, datetime, timedelta

from ave_core import Engine

START = datetime(2025, 3, 3, tzinfo=UTC)
MINUTE, HOUR, DAY = 60, 3600, 86_400


def at(seconds):
    return (START + timedelta(seconds=seconds)).isoformat()


def only(items):
    (item,) = items
    return item


class Outputs(list):
    def of(self, kind, /, **fields):
        return [o for o in self if o.type == kind and all(getattr(o, k) == v for k, v in fields.items())]

    routes = property(lambda self: self.of("RouteDecision"))
    plans = property(lambda self: self.of("VerificationPlan"))
    recommendations = property(lambda self: self.of("Recommendation"))
    letters = property(lambda self: self.of("DeadLetter"))
    notes = property(lambda self: self.of("EvidenceStateDelta", kind="note"))

    @property
    def workers(self):
        return [assignment.worker_id for route in self.routes for assignment in route.assignments]

    @property
    def verifiers(self):
        return [name for plan in self.plans for name in plan.verifier_ids]

    @property
    def refusal(self):
        """The reason of its one output, which is a dead letter."""
        assert [output.type for output in self] == ["DeadLetter"], self
        return self[0].reason


class Story:
    """Each member is of a family of its own unless one is given."""

    def __init__(self, workers=("ada",), verifiers=(), seed=0, **policy):
        self.engine = Engine(seed)
        self.now_s = 0
        self.log = Outputs()
        self.owed = {}
        """Per candidate, the verifiers that were asked and have not answered, with the run that is wanted."""
        self.digests = {}
        self.send("PolicyUpdate", **policy)
        for name in workers:
            self.worker(name)
        for name in verifiers:
            self.verifier(name)

    def send(self, kind, /, **fields):
        outputs = Outputs(self.engine.handle({"type": kind, "at": at(self.now_s), **fields}))
        self.log += outputs
        for output in outputs.plans + outputs.recommendations:
            owed = self.owed.setdefault(output.candidate_id, {})
            for name in output.revoked_verifiers:
                owed.pop(name, None)
            if output.type == "VerificationPlan":
                owed.update(dict.fromkeys(output.verifier_ids, output.run))
        return outputs

    def wait(self, seconds):
        self.now_s += seconds
        return self.send("Tick")

    def report(self):
        return self.engine.pool().report()

    def case(self, name="c"):
        return self.engine.pool().context.find_case(name)

    def worker(self, name, **fields):
        return self.send("Worker", **{"worker_id": name, "family": name} | fields)

    def verifier(self, name, **fields):
        return self.send("Verifier", **{"verifier_id": name, "family": name} | fields)

    def unit(self, name="u", **fields):
        return self.send("WorkUnit", **{"work_unit_id": name, "task_class": "code", "risk": "low"} | fields)

    def candidate(self, name="c", unit="u", worker="ada", **fields):
        self.digests.setdefault(name, fields.get("digest"))
        return self.send("Candidate", candidate_id=name, work_unit_id=unit, worker_id=worker, **fields)

    def submit(self, name="c", digest=None, **fields):
        """A unit, and a candidate of the same name from the worker that was advised."""
        return self.candidate(name, name, self.unit(name, **fields).workers[0], digest=digest)

    def verdict(self, candidate, verifier, verdict="accept", **fields):
        before = self.owed.get(candidate, {}).pop(verifier, None)
        fields = {"digest": self.digests.get(candidate), "run": before or 1} | fields
        outputs = self.send(
            "VerificationResult", candidate_id=candidate, verifier_id=verifier, verdict=verdict, **fields
        )
        if outputs.letters and before:
            self.owed[candidate][verifier] = before
        return outputs

    def answer(self, candidate="c", default="accept", silent=(), **verdicts):
        """Every verifier answers as it is asked, until none is. Returns the latest recommendation, if any."""
        while names := [name for name in self.owed.get(candidate, ()) if name not in silent]:
            assert not self.verdict(candidate, names[0], verdicts.get(names[0], default)).letters
        return self.latest(candidate)

    def outcome(self, candidate, good, source="audit", **fields):
        return self.send("Outcome", candidate_id=candidate, good=good, source=source, **fields)

    def latest(self, candidate="c"):
        found = (o for o in reversed(self.log) if o.type == "Recommendation" and o.candidate_id == candidate)
        return next(found, None)

    def actions(self, candidate="c"):
        return [output.action for output in self.log.of("Recommendation", candidate_id=candidate)]

    def asked(self, candidate="c"):
        return Outputs(self.log.of("VerificationPlan", candidate_id=candidate)).verifiers

    def record(self, worker="ada", task_class="code"):
        """The worker's trials and successes at first attempts."""
        for row in self.report()["posteriors"]:
            if row["task_class"] == task_class and worker in row["workers"]:
                return row["workers"][worker]["trials"], row["workers"][worker]["successes"]
        return 0.0, 0.0

    def busy(self):
        """The slots that are taken, by member."""
        report = self.report()
        return {name: m["busy"] for name, m in (report["workers"] | report["verifiers"]).items() if m["busy"]}

    def gate_audit(self, name, verifiers, items=200):
        """Tells the pool of items, a third of them bad, on which each verifier erred rarely and alone."""
        rows = [
            {
                "item_id": str(n),
                "good": n % 3 != 0,
                "verdicts": {
                    verifier: "accept" if (n % 3 != 0) != (n % 29 == k) else "reject"
                    for k, verifier in enumerate(verifiers)
                },
            }
            for n in range(items)
        ]
        return self.send("GateAudit", audit_id=name, items=rows)
