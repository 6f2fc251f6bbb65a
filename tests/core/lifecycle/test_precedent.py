"""An engine that takes over after a crash follows the advice that was published, whatever its own would have been."""

from ave_core import Engine
from ave_core.retrace import following
from tests.core.story import at

FLEET = [
    *({"type": "Worker", "worker_id": f"w{n}", "family": f"wf{n}", "timeout_s": 100} for n in range(5)),
    *({"type": "Verifier", "verifier_id": f"v{n}", "family": f"vf{n}"} for n in range(5)),
]


def unit(name):
    return {"type": "WorkUnit", "work_unit_id": name, "task_class": "fix", "risk": "low", "at": at(0)}


def under_way(engine):
    state = engine.pool().context.state
    checks = {(case.id, name) for case in state.cases.values() for name, vote in case.votes.items() if vote.due_s}
    return {(each.id, name) for each in state.units.values() for name in each.running}, checks


def test_it_holds_the_same_work_open_as_an_engine_that_drew_otherwise():
    old, new = Engine(seed=1), Engine(seed=2)

    def send(event):
        outputs = [output.model_dump() for output in old.handle(event)]
        with following(new.pool(), outputs):
            new.handle(event)
        assert under_way(new) == under_way(old)
        return outputs

    for event in FLEET:
        send(event)
    for number in range(20):
        worker, name = send(unit(f"u{number}"))[0]["assignments"][0]["worker_id"], f"c{number}"
        plan = send({"type": "Candidate", "candidate_id": name, "work_unit_id": f"u{number}", "worker_id": worker})
        for verifier in plan[0]["verifier_ids"][: number % 3]:
            verdict = "accept" if number % 4 else "reject"
            send({"type": "VerificationResult", "candidate_id": name, "verifier_id": verifier, "verdict": verdict})
    assert new.pool().report()["counts"] == old.pool().report()["counts"]


def test_a_timeout_that_was_not_published_fires_after_the_takeover():
    engine = Engine()
    for event in (*FLEET, unit("u")):
        engine.handle(event)
    with following(engine.pool(), []):
        engine.handle({"type": "Tick", "at": at(101)})
    assert len(under_way(engine)[0]) == 1
    [route] = [output for output in engine.handle({"type": "Tick"}) if output.type == "RouteDecision"]
    assert route.revoked_workers
