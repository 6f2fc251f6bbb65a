"""What the engine makes of scores, features and real costs, and the choices that once were poor."""

import random
from collections import Counter

import pytest

from ave_core import Engine
from ave_core.model import constants
from tests.core.closed_loop import Loop
from tests.core.story import Story


def team(*reviewers, **policy):
    story = Story(workers=(), seed=1, **policy)
    story.worker("agent", family="atlas")
    story.verifier("ci", kind="test", validators=["unit"], automatic=True)
    story.verifier("lint", kind="static", automatic=True)
    for name, fields in reviewers:
        story.verifier(name, **fields)
    return story


def all_green(story, name="c", answer=None, **candidate):
    """Who is asked about a candidate that everybody passes, and its recommendation."""
    story.unit(f"u-{name}", required_validators=["unit"])
    outputs, asked = story.candidate(name, f"u-{name}", "agent", **candidate), []
    while outputs:
        output = outputs.pop(0)
        if output.type == "Recommendation":
            return asked, output
        for verifier in output.verifier_ids if output.type == "VerificationPlan" else ():
            asked.append(verifier)
            result = (answer or {}).get(verifier, {"verdict": "accept"})
            outputs += story.send("VerificationResult", candidate_id=name, verifier_id=verifier, **result)
    raise AssertionError("it was never decided")


def test_a_reviewer_of_the_authors_family_is_asked_and_meets_no_floor():
    asked, advice = all_green(team(("review", {"family": "atlas", "cost": 0.01})))
    assert ("review" in asked, advice.action) == (True, "accept")
    _, advice = all_green(team(("review", {"family": "atlas"})), risk="high")
    assert advice.action == "escalate"


def test_with_no_budget_a_large_change_gets_as_many_checks_as_a_small_one():
    counts = [len(all_green(team(("birch", {}), ("cedar", {})), review_cost=size)[0]) for size in (0.1, 1, 30)]
    assert counts[0] == counts[1] == counts[2] > 2


def test_under_a_budget_high_risk_work_has_first_call_on_checks(monkeypatch):
    def checks():
        story = team(*[(f"review-{n}", {}) for n in range(8)], review_capacity=100)
        story.engine.pool().context.state.review.price = 1.0
        return len(all_green(story, risk="high")[0])

    with_priority = checks()
    monkeypatch.setattr(constants, "HIGH_RISK_PRIORITY", 1.0)
    assert with_priority > checks()


def test_high_risk_work_that_was_rejected_has_no_first_call(monkeypatch):
    def checks():
        story = team(*[(f"review-{n}", {}) for n in range(6)], review_capacity=100)
        story.engine.pool().context.state.review.price = 3.0
        story.verifier("first", family="first", automatic=True)
        return len(all_green(story, risk="high", answer={"first": {"verdict": "reject"}})[0])

    with_priority = checks()
    monkeypatch.setattr(constants, "HIGH_RISK_PRIORITY", 1.0)
    assert with_priority == checks()


def test_the_order_of_a_stages_verdicts_does_not_change_the_belief():
    def belief(order):
        story = Story(seed=1)
        for name in "abcde":
            story.verifier(name, automatic=True)
        story.submit()
        for name in order:
            story.verdict("c", name, "reject" if name == "b" else "accept")
        return story.latest().p_defect

    assert belief("abcde") == belief("edcba") == belief("cbead")


def test_a_routine_green_change_does_not_wait_for_a_person():
    asked, advice = all_green(team(("review", {"family": "atlas"}), ("maintainer", {"kind": "human"})))
    assert ("maintainer" in asked, advice.action) == (False, "accept")


@pytest.mark.parametrize(("cost", "bought"), [(1, True), (20, False)])
def test_a_lone_optional_check_is_priced_against_the_automatic_ones(cost, bought):
    asked, advice = all_green(team(("workflow", {"cost": cost})))
    assert ("workflow" in asked, advice.action) == (bought, "accept")


def test_a_cap_on_compute_never_raises_the_spend():
    def paid_attempts(capacity):
        loop = Loop(compute_capacity=capacity)
        loop.verifier("ci")
        loop.worker("free", cost=0), loop.worker("paid", cost=5)
        loop.succeeds = lambda worker, kind, hardness: True
        return loop.play(300)["paid"]

    unlimited = paid_attempts(None)
    assert paid_attempts(50) <= unlimited and paid_attempts(5) <= unlimited


def history(story, size=300):
    """Large changes are defective far more often, and `judge` gives them lower scores and no verdicts."""
    rng, items = random.Random(0), []
    for number in range(size):
        lines = rng.choice([10, 1000])
        good = rng.random() > (0.6 if lines > 100 else 0.1)
        items.append({"item_id": str(number), "good": good, "features": {"lines": lines, "hour": rng.randrange(24)}})
        items[-1]["scores"] = {"judge": rng.gauss(7 if good else 4, 1)}
    story.send("GateAudit", audit_id="history", items=items)


def test_features_move_the_belief_are_named_and_leave_the_floor_alone():
    story = team()
    history(story)
    small, large = (all_green(story, str(n), features={"lines": n, "hour": 3}, risk=0.3)[1] for n in (10, 1000))
    assert large.p_defect > 4 * small.p_defect
    assert small.floor == large.floor == 2
    (named,) = [reason for reason in large.reasons if reason.startswith("features")]
    assert "lines 1000" in named and "hour" not in named


@pytest.mark.parametrize(("labels", "score", "action"), [(0, 9, "escalate"), (300, 9, "accept"), (300, 1, "reject")])
def test_a_score_alone_counts_toward_a_floor_once_labels_show_what_it_means(labels, score, action):
    story = team(("judge", {}), escape_cost=8)
    if labels:
        history(story, labels)
    story.send("Verifier", verifier_id="lint", available=False)
    _, advice = all_green(story, answer={"judge": {"score": score}}, risk=0.3)
    assert advice.action == action
    assert story.report()["verifiers"]["judge"]["better_scores"] == ("higher" if labels else None)
    assert any("only a score" in reason for reason in advice.reasons) == (not labels)


def test_the_real_cost_of_a_check_steers_who_is_asked():
    story = team(("birch", {}), ("cedar", {}))
    bills = {"birch": {"verdict": "accept", "cost": 20}, "cedar": {"verdict": "accept", "cost": 0.5}}
    first = Counter(all_green(story, f"c{number}", bills)[0][2] for number in range(8))
    assert first["cedar"] >= 7
    assert story.report()["verifiers"]["cedar"]["learned_cost"] == pytest.approx(0.5)


@pytest.mark.parametrize("seed", range(3))
def test_the_real_cost_of_an_attempt_steers_routing(seed):
    story, picks = Story(workers=("thrifty", "lavish"), seed=seed), Counter()
    story.verifier("ci")
    for number in range(200):
        (worker,) = story.unit(f"u{number}").workers
        story.candidate(f"c{number}", f"u{number}", worker, cost=1 if worker == "thrifty" else 30)
        story.send("VerificationResult", candidate_id=f"c{number}", verifier_id="ci", verdict="accept")
        picks[worker] += number >= 60
    assert picks["thrifty"] > 3 * picks["lavish"]


@pytest.mark.parametrize("seed", range(3))
def test_routing_finds_an_undeclared_specialist_in_a_rare_class(seed):
    loop, classes = Loop(seed, audit_rate=0.2), ("code",) * 9 + ("proof",)
    loop.verifier("tests", kind="test")
    loop.worker("generalist"), loop.worker("specialist")
    chances = {("generalist", "code"): 0.9, ("generalist", "proof"): 0.5, ("specialist", "proof"): 0.95}
    loop.succeeds = lambda worker, kind, hardness: hardness < chances.get((worker, kind), 0.3)
    loop.play(500, classes)
    seen = loop.play(200, classes)
    assert seen["specialist", "proof"] > 3 * seen["generalist", "proof"]
    assert seen["generalist", "code"] > 10 * seen["specialist", "code"]


def test_a_new_pool_soon_finds_the_one_good_judge_among_many():
    def asked_of_100(seed):
        loop = Loop(seed, audit_rate=0.1, review_capacity=25, escape_cost=1)
        loop.worker("ada")
        for number in range(12):
            loop.verifier(f"v{number}")
        loop.rejects = lambda name, kind, good, polish: loop.rng.random() < (0.95 - 0.9 * good if name == "v7" else 0.5)
        loop.play(150)
        assert all(advice.audit_propensity for advice in loop.log.recommendations if advice.action != "escalate")
        return loop.play(100)["v7"]

    assert sum(map(asked_of_100, range(4))) > 280


def test_a_steady_fleet_has_no_verifier_that_is_said_to_have_changed():
    loop = Loop(audit_rate=0.1)
    loop.worker("ada")
    for name in "abcd":
        loop.verifier(name)
    loop.rejects = lambda name, kind, good, polish: loop.rng.random() < (0.05 if good else 0.5 + 0.4 * polish)
    loop.play(600)
    assert not any(row["drifted"] for row in loop.report()["verifiers"].values())


def test_a_checkpoint_grows_with_the_pairs_that_have_results():
    engine = Engine()
    for number in range(300):
        engine.handle({"type": "Worker", "worker_id": f"w{number}", "family": "atlas"})
    before = len(engine.pool().snapshot())
    for number in range(200):
        (route,) = engine.handle({"type": "WorkUnit", "work_unit_id": f"u{number}", "task_class": f"class {number}"})
        worker = route.assignments[0].worker_id
        engine.handle({"type": "AttemptEnded", "work_unit_id": f"u{number}", "worker_id": worker, "reason": "gave_up"})
    assert len(engine.pool().snapshot()) - before < 200 * 400
