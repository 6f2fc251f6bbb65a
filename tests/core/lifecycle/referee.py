"""Holds a stream of inputs and outputs to the contract. It keeps its own books, and reads nothing of the engine's."""

import json
from collections import Counter, defaultdict

from ave_core.policy import switches


class Referee:
    """Each event's `meta` must be its index among the events shown."""

    def __init__(self):
        self.sent = []
        self.refused = set()
        self.policy = {"floors": True}
        self.workers, self.verifiers = {}, {}
        self.units, self.candidates = {}, {}
        self.results, self.decisions = defaultdict(list), defaultdict(list)
        self.twins = defaultdict(list)
        """The candidates with each unit and digest."""
        self.latest, self.audited, self.defective = {}, set(), set()
        self.asked = defaultdict(set)
        self.reopened, self.strays = set(), []
        self.final, self.escalated, self.probes = {}, set(), set()
        self.attempts, self.checks = set(), set()
        """Advice that has been neither answered nor revoked."""
        self.assignments = Counter()
        self.seen = Counter()

    def show(self, event, outputs):
        self.sent.append(event)
        letters = [output for output in outputs if output.type == "DeadLetter"]
        self.refused.update(json.loads(letter.raw)["meta"] for letter in letters if letter.raw)
        if letters and letters == outputs[:1] and letters[0].raw_encoding == "withheld":
            self.refused.add(event["meta"])
        if event["meta"] not in self.refused:
            self._input(event)
        for number, output in enumerate(outputs):
            assert output.id == f"default:{event['meta']}:{number}"
            json.dumps(output.model_dump(), allow_nan=False)
            if check := getattr(self, output.type, None):
                assert output.reasons
                check(output)
        self._nothing_bad_stands_accepted(event, outputs)

    def _input(self, event):
        match event["type"]:
            case "PolicyUpdate":
                self.policy |= switches(event["preset"]) if "preset" in event else {}
                self.policy |= event.get("mechanisms", {}) | event
            case "Worker":
                self.workers.setdefault(event["worker_id"], {}).update(event)
            case "Verifier":
                self.verifiers.setdefault(event["verifier_id"], {}).update(event)
            case "Probe":
                self.probes.add(event["candidate_id"])
            case "Outcome" if not event["good"]:
                self.defective.add(event["candidate_id"])
            case "HumanDecision":
                self.decisions[event["candidate_id"]].append(event)
            case "VerificationResult":
                verifier = self.verifiers.get(event["verifier_id"])
                self.results[event["candidate_id"]].append(event | {"registered": verifier is not None})
                if event.get("verdict") == "reject" and event["digest"] == "other":
                    self.strays.append(event)
        # A held result takes its meaning from the verifier as it is on release, so every earlier state may count.
        if event["type"] == "Verifier":
            verifier = self.verifiers[event["verifier_id"]]
            offered = set(verifier.get("validators", ()))
            verifier["ever_ran"] = verifier.get("ever_ran", offered) | offered
            verifier["always_ran"] = verifier.get("always_ran", offered) & offered
            is_person = verifier.get("kind") == "human"
            verifier["ever_person"] = verifier.get("ever_person") or is_person
            verifier["always_person"] = verifier.get("always_person", True) and is_person
            verifier["ever_automatic"] = verifier.get("ever_automatic") or verifier.get("automatic")

    def RouteDecision(self, route):
        unit = self.units.setdefault(route.work_unit_id, self.sent[route.meta])
        self.seen[route.status] += 1
        assert bool(route.assignments) == (route.status == "routed")
        self.attempts -= {(route.work_unit_id, name) for name in route.revoked_workers}
        for assignment in route.assignments:
            worker = self.workers[assignment.worker_id]
            assert 0 < assignment.propensity <= 1 + 1e-9
            assert worker.get("available", True) and worker.get("capacity") != 0
            assert worker.get("max_risk", 1) >= unit.get("risk", 0.3)
            assert set(unit.get("required_capabilities", ())) <= set(worker.get("capabilities", ()))
            self.attempts.add((route.work_unit_id, assignment.worker_id))
            self.assignments[route.work_unit_id] += 1
        if route.cause == "cancelled":  # a reopening gives these back
            self.assignments[route.work_unit_id] -= len(route.revoked_workers)
        assert self.assignments[route.work_unit_id] <= unit.get("max_attempts", 1)

    def _candidate(self, output):
        """What the contract demands of the candidate, fixed when AVE first speaks of it."""
        name = output.candidate_id
        if name not in self.candidates:
            event = self.sent[output.meta]
            unit = self.units[event["work_unit_id"]]
            earlier = self.candidates.get(event.get("supersedes"), {"risk": 0, "required": set(), "authors": set()})
            risk = max(unit.get("risk", 0.3), event.get("risk", 0), earlier["risk"])
            by_risk = 1 + (risk >= 0.25) + (risk >= 0.5) if self.policy["floors"] else 1
            required = {*unit.get("required_validators", ()), *event.get("required_validators", ())}
            self.candidates[name] = event | {
                "risk": risk,
                "floor": max(by_risk, unit.get("min_families", 1)),
                "required": required | earlier["required"],
                "authors": {event["worker_id"]} | earlier["authors"],
                "checkpoint": unit.get("human_checkpoint"),
            }
            self.twins[self._key(name)].append(name)
        candidate = self.candidates[name]
        if self.final.pop(name, None):
            assert self.sent[-1]["type"] not in ("Tick", "Outcome", "Probe", "PolicyUpdate"), "nothing reopens it"
            self.reopened.add(name)
        assert output.digest == candidate["digest"]
        assert output.floor >= candidate["floor"]
        assert 0 <= output.p_defect <= 1
        self.attempts -= {(output.work_unit_id, worker) for worker in output.revoked_workers}
        self.checks -= {(name, verifier) for verifier in output.revoked_verifiers}
        return candidate

    def VerificationPlan(self, plan):
        candidate = self._candidate(plan)
        assert set(plan.required_validators) >= candidate["required"]
        candidate["required"] |= set(plan.required_validators)  # other pushes may have added their own
        assert plan.run == 1 or not plan.automatic, "no rerun starts by itself"
        assert len(set(plan.verifier_ids)) == len(plan.verifier_ids) == len(plan.propensities)
        assert all(0 < propensity <= 1 + 1e-9 for propensity in plan.propensities)
        for name in plan.verifier_ids:
            verifier = self.verifiers[name]
            assert name not in candidate["authors"], "no worker verifies itself"
            assert verifier.get("available", True)
            assert plan.run > 1 or plan.candidate_id in self.reopened or name not in self.asked[plan.candidate_id], (
                "nobody is asked twice"
            )
            author = self.workers.get(candidate["worker_id"], {})
            for field in ("operator", "provider"):
                if self.policy.get(f"separate_{field}s") and field in author:
                    assert verifier.get(field) != author[field]
            self.asked[plan.candidate_id].add(name)
            self.checks.add((plan.candidate_id, name))
        self.seen["rerun"] += plan.run > 1

    def Recommendation(self, advice):
        candidate, name = self._candidate(advice), advice.candidate_id
        self.seen[advice.action, advice.basis] += 1
        earlier, self.latest[name] = self.latest.get(name), advice
        assert advice.revision == (earlier.revision + 1 if earlier else 1)
        if earlier and earlier.action != "escalate":
            self.seen["revised", earlier.action, advice.action] += 1
        if advice.audit:
            assert name not in self.audited and advice.basis != "human"
            self.audited.add(name)
        if advice.action == "escalate":
            self.escalated.add(name)
            return
        self.final[name] = advice
        if advice.action == "accept":
            self._accepted(advice, candidate)
        elif advice.basis == "evidence" and (self.probes | self.defective).isdisjoint(self.twins[self._key(name)]):
            against = [r for r in self._results_of_unit(name) if r.get("verdict", "reject") == "reject"]
            ruled = self._said(self.decisions, name)
            assert ruled or any(r["verifier_id"] in advice.reasons[0] for r in against), "it names who rejected it"

    def _key(self, name):
        candidate = self.candidates[name]
        return candidate["work_unit_id"], candidate["digest"] or f"only {name}"

    def _said(self, book, name):
        """The results or decisions that were taken in about the candidate's digest, in order."""
        events = [event for twin in self.twins[self._key(name)] for event in book[twin]]
        return sorted((event for event in events if event["meta"] not in self.refused), key=lambda e: e["meta"])

    def _results_of_unit(self, name):
        """A rejection that carries another push's digest counts against that push."""
        unit = self.candidates[name]["work_unit_id"]
        own = self._said(self.results, name)
        strays = [r for r in self.strays if self.candidates.get(r["candidate_id"], {}).get("work_unit_id") == unit]
        return own + strays

    def _results(self, name):
        candidate = self.candidates[name]
        return [
            result
            for result in self._said(self.results, name)
            if result["verifier_id"] in self.verifiers
            and result["verifier_id"] not in candidate["authors"]
            and candidate["digest"] in (None, result["digest"])
        ]

    def _nothing_bad_stands_accepted(self, event, outputs):
        touched = {event.get("candidate_id")} | {getattr(output, "candidate_id", None) for output in outputs}
        for name in {twin for one in touched & self.candidates.keys() for twin in self.twins[self._key(one)]}:
            if name in self.latest and self.latest[name].action == "accept":
                self._no_red_stands(name)
                self._no_objection_stands(name)

    def _no_red_stands(self, name):
        results = [result for result in self._results(name) if result["verifier_id"] not in self.workers]
        for red in [result for result in results if result.get("verdict") == "reject" and result["registered"]]:
            verifier = self.verifiers[red["verifier_id"]]
            others = [r for r in results if r["verifier_id"] == red["verifier_id"] and r is not red]
            if verifier["ever_person"]:
                decided = [d for d in self._said(self.decisions, name) if d.get("by") == red["verifier_id"]]
                replaced = any(r["run"] >= red["run"] and r.get("verdict") != "reject" for r in others)
                assert replaced or decided or not verifier["always_person"], f"{red['verifier_id']} objects"
            elif any(self._surely_ran(red, validator) for validator in self.candidates[name]["required"]):
                assert any(r["run"] > red["run"] and r.get("verdict") == "accept" for r in others), "it is red"

    def _no_objection_stands(self, name):
        decisions = self._said(self.decisions, name)
        approvers = {result["verifier_id"] for result in self._results(name)}
        for objection in [d for d in decisions if d["action"] == "reject" and not d.get("retracted")]:
            person = objection.get("by")
            undoing = [d for d in decisions if d["action"] == "accept" or d.get("retracted")]
            assert person in approvers or any(person in (None, d.get("by")) for d in undoing), "an objection stands"

    def _accepted(self, advice, candidate):
        name = advice.candidate_id
        assert name not in self.probes
        asked = set().union(*(self.asked[twin] for twin in self.twins[self._key(name)]))
        if not self.escalated.isdisjoint(self.twins[self._key(name)]):
            asked |= {person for person, verifier in self.verifiers.items() if verifier["ever_person"]}
        counted = [
            result
            for result in self._results(name)
            if result["verifier_id"] in asked or self.verifiers[result["verifier_id"]]["ever_automatic"]
        ]
        satisfying = [result for result in counted if result.get("verdict") in ("accept", "skipped")]
        vouched = {d.get("by") for d in self._said(self.decisions, name) if d["action"] == "accept"}
        satisfying += [{"verifier_id": person} for person in vouched & self.verifiers.keys()]
        for validator in candidate["required"]:
            assert any(self._ran(result, validator) for result in satisfying), f"{validator} never passed"
        if advice.basis == "human":
            assert vouched
            return
        passes = [result for result in counted if result.get("verdict", "accept") == "accept"]
        own = {self.workers[worker]["family"] for worker in candidate["authors"] if worker in self.workers}
        panel = [self.verifiers[result["verifier_id"]] for result in passes]
        panel = [verifier for verifier in panel if verifier["family"] not in own]
        families = {"static" if verifier.get("kind") == "static" else verifier["family"] for verifier in panel}
        assert min(len(families), len({verifier["family"] for verifier in panel})) >= advice.floor
        assert not candidate["checkpoint"] or any(verifier.get("kind") == "human" for verifier in panel)

    def _ran(self, result, validator):
        offered = self.verifiers[result["verifier_id"]]["ever_ran"]
        return validator in offered and validator in result.get("validators", offered)

    def _surely_ran(self, result, validator):
        return validator in result.get("validators", self.verifiers[result["verifier_id"]]["always_ran"])

    def close(self):
        """Once every timer has fired, nothing is left hanging."""
        assert self.candidates.keys() == self.final.keys()
        delivered = {(candidate["work_unit_id"], candidate["worker_id"]) for candidate in self.candidates.values()}
        assert not self.attempts - delivered, "an attempt was neither delivered nor revoked"
        answered = {(name, r["verifier_id"]) for name in self.candidates for r in self._results_of_unit(name)}
        assert not self.checks - answered, "a check was neither answered nor revoked"
