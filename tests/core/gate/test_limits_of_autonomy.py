import random

import pytest

from tests.core.story import Story

VERIFIERS = ("ci", "a", "b", "c")
FLOORS = {"low": 1, "medium": 2, "high": 3, "critical": 3}


@pytest.mark.parametrize("seed", range(12))
def test_no_target_lowers_a_floor_overrides_a_veto_or_rejects_what_nobody_rejected(seed):
    rng = random.Random(seed)
    story = Story(verifiers=VERIFIERS[1:], seed=seed)
    story.verifier("ci", kind="test", validators=["unit"])
    story.gate_audit("past", VERIFIERS)
    actions = set()
    for number in range(60):
        if number % 10 == 0:
            escape, false_reject, own = (rng.choice((0.02, 0.2, 0.6, 0.99)) for _ in range(3))
            story.send(
                "PolicyUpdate",
                escape_target=escape,
                false_reject_target=rng.choice((false_reject, "none")),
                confidence=rng.choice((0.5, 0.9)),
                risk_targets={rng.choice(list(FLOORS)): {"escape_target": own}},
            )
        name, risk, required = f"c{number}", rng.choice(list(FLOORS)), ["unit"] * (rng.random() < 0.5)
        checkpoint = rng.random() < 0.1
        verdicts = {one: rng.choices(("accept", "reject", "error"), (8, 2, 1))[0] for one in VERIFIERS}
        story.submit(name, risk=risk, required_validators=required, human_checkpoint=checkpoint)
        advice = story.answer(name, **verdicts)
        said = [verdicts[one] for one in story.asked(name)]
        actions.add(advice.action)
        if advice.action == "accept":
            assert said.count("accept") >= FLOORS[risk] and not checkpoint
            assert not required or verdicts["ci"] == "accept"
        elif advice.action == "reject":
            assert "reject" in said
        if required and verdicts["ci"] == "reject":
            assert (advice.action, advice.basis) == ("reject", "veto")
        if advice.action == "escalate":
            story.send("HumanDecision", candidate_id=name, action="reject" if "reject" in said else "accept")
    assert actions == {"accept", "reject", "escalate"}


def with_weak_reviewers(**policy):
    story, rng = Story(verifiers=("a", "b", "c"), **policy), random.Random(0)
    items = [{"item_id": str(number), "good": number % 3 > 0} for number in range(400)]
    for item in items:
        item["verdicts"] = {
            name: "reject" if rng.random() < (0.1 if item["good"] else 0.4) else "accept" for name in "abc"
        }
    story.send("GateAudit", audit_id="past", items=items)
    return story


@pytest.mark.parametrize("policy", [{}, {"escape_target": 0.4}])
def test_high_risk_work_is_not_accepted_on_weak_passes(policy):
    story = with_weak_reviewers(**policy)
    story.submit("low")
    story.submit("high", risk="high")
    assert story.answer("low").action == "accept"
    advice = story.answer("high")
    assert (advice.action, advice.basis) == ("escalate", "doubt") and advice.p_defect > 0.05


@pytest.mark.parametrize(("cost", "action"), [(1, "escalate"), (1000, "accept")])
def test_with_no_target_doubt_goes_to_a_person_who_costs_less_than_the_expected_loss(cost, action):
    story = with_weak_reviewers(escape_cost=4)
    story.verifier("maintainer", kind="human", cost=cost)
    story.submit()
    assert story.answer().action == action


def test_a_reviewing_persons_pass_is_not_asked_for_twice():
    story = Story(verifiers=("a",), escape_target=0.02)
    story.verifier("maintainer", kind="human")
    story.submit(risk="medium")
    assert story.answer().action == "accept" and "maintainer" in story.asked()
    assert story.report()["gate"]["targets"][0]["decided"] == 0


def test_an_escalation_is_published_once_however_often_it_is_looked_at():
    story = Story(verifiers=("a",), escape_target=0.02)
    story.submit()
    story.answer()
    story.send("PolicyUpdate", escape_target=0.03)
    story.gate_audit("few", ("a",), items=10)
    assert story.actions() == ["escalate"]


def test_a_retracted_decision_takes_its_label_back():
    story = Story(verifiers=("a",), escape_target=0.02)
    story.submit()
    story.answer()
    labels = []
    for fields in ({"action": "reject"}, {"action": "accept"}, {"action": "accept", "retracted": True}):
        story.send("HumanDecision", candidate_id="c", by="pat", **fields)
        labels.append(story.report()["gate"]["targets"][0]["labels"])
    assert labels[0] == pytest.approx(labels[1], rel=0.01) and labels[0] > 0 and labels[2] == pytest.approx(0)
