import pytest

from tests.core.closed_loop import Loop

NAMES = ("a", "b", "c", "d")


def fleet(seed=0, names=NAMES, **policy):
    loop = Loop(seed, **{"audit_rate": 0.1} | policy)
    loop.worker("ada")
    for name in names:
        loop.verifier(name)
    return loop


def noisy(loop, catch, alarm=0.03):
    loop.rejects = lambda name, kind, good, polish: loop.rng.random() < (alarm if good else catch(name, kind))


@pytest.mark.parametrize("seed", range(3))
def test_a_gate_audit_finds_the_best_verifier_for_each_class(seed):
    loop = fleet(seed, review_capacity=12)
    noisy(loop, lambda name, kind: 0.97 if (name, kind) in {("a", "code"), ("b", "docs")} else 0.4)
    loop.gate_audit(NAMES, classes=("code", "docs"))
    seen = loop.play(100, ("code", "docs"))
    assert seen["a", "code"] + seen["b", "docs"] > 90


def test_twins_of_different_families_cannot_meet_a_floor_together():
    loop = fleet(names=("a", "b", "c"))
    loop.rejects = lambda name, kind, good, polish: not good and (loop.rng.random() if name == "c" else polish) < 0.7
    loop.gate_audit("abc")
    seen = loop.play(60, risk="medium")
    assert seen["c"] >= seen["accept", True] + seen["accept", False] > 20


@pytest.mark.parametrize(("alarm", "second_opinions"), [(0.0, False), (0.2, True)])
def test_a_rejection_gets_a_second_opinion_only_where_false_alarms_are_common(alarm, second_opinions):
    loop = fleet(escape_cost=1)
    noisy(loop, lambda name, kind: 0.9, alarm)
    loop.gate_audit(NAMES, items=600)
    loop.unit()
    (first,) = loop.candidate().verifiers
    outputs = loop.send("VerificationResult", candidate_id="c", verifier_id=first, verdict="reject")
    assert (bool(outputs.plans), bool(outputs.recommendations)) == (second_opinions, not second_opinions)


@pytest.mark.parametrize("seed", range(3))
def test_a_verifier_that_goes_lenient_loses_its_work(seed):
    loop = fleet(seed, review_capacity=25)
    noisy(loop, lambda name, kind: 0.95 if name == "a" else 0.75)
    loop.gate_audit(NAMES)
    before = loop.play(200)["a"]
    noisy(loop, lambda name, kind: 0.05 if name == "a" else 0.75)
    loop.play(200)
    assert loop.play(200)["a"] < before / 2


def test_agreement_without_audits_never_raises_a_catch_rate():
    loop = fleet(audit_rate=0)
    before = loop.report()["verifiers"]
    loop.play(400, risk="high")
    for name, after in loop.report()["verifiers"].items():
        assert after["miss_rate"] >= before[name]["miss_rate"] - 1e-9


def test_a_dearer_escape_never_buys_fewer_checks_before_any_audit():
    checks = []
    for escape_cost in (1, 5, 50, 500):
        loop = fleet(audit_rate=0, escape_cost=escape_cost)
        loop.succeeds = lambda worker, kind, hardness: True
        checks.append(loop.play(1)["checks"])
    assert checks == sorted(checks)
    assert checks[0] < checks[-1]


@pytest.mark.parametrize("max_stages", [1, 2])
def test_few_stages_ask_several_verifiers_at_once(max_stages):
    loop = fleet(max_stages=max_stages, review_capacity=40)
    noisy(loop, lambda name, kind: 0.8)
    seen = loop.play(80, min_families=3)
    assert max(plan.stage for plan in loop.log.plans) == max_stages
    assert seen["accept", True] > 30


@pytest.mark.parametrize("capacity", [16, 24])
def test_spending_settles_at_the_target(capacity):
    loop = fleet(names="abcdef", review_capacity=capacity, target_utilization=1.0, escape_cost=8)
    noisy(loop, lambda name, kind: 0.7, 0.08)
    loop.play(200)
    assert loop.play(500)["checks"] / 50 == pytest.approx(capacity, rel=0.08)


def test_a_quarantined_verifier_still_runs_its_required_validator_but_meets_no_floor():
    loop = fleet(names=("a",))
    loop.verifier("ci", kind="test", validators=["unit"])
    probes = [{"item_id": str(n), "good": False, "probe": True, "verdicts": {"ci": "accept"}} for n in range(10)]
    loop.send("GateAudit", audit_id="probes", items=probes)
    assert loop.report()["verifiers"]["ci"]["quarantined"]
    loop.succeeds = lambda worker, kind, hardness: True
    assert loop.play(5)["ci"] == 0
    assert loop.play(5, required_validators=["unit"])["accept", True] == 5
    assert loop.play(5, required_validators=["unit"], risk="medium")["escalate", True] == 5
