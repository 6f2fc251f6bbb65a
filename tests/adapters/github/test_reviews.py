"""People's and bots' reviews: as verdicts, and as answers to escalations and audits."""

import json
import time

import pytest

from tests.people import ruling

BOT = {"judge": {"review": "judge[bot]"}}


async def passed_ci(rig, author="atlas[bot]", **settings):
    await rig.start(**settings)
    pull = rig.repo.open(author)
    rig.repo.check(pull["head"]["sha"], "test", "success")
    await rig.settle()
    return pull


@pytest.mark.parametrize("members", [None, {"maintainers": {"kind": "human"}}], ids=["escalated", "planned"])
async def test_only_another_person_with_write_access_can_approve(rig, members):
    rig.repo.writers |= {"birch", "judge[bot]"}
    logins = {"agents": {"birch": "atlas"}, "people": ["bob"], "reviewers": ["bob", "acme/owners"]}
    pull = await passed_ci(rig, "bob", risk="medium", members=members, **logins)
    assert (rig.output(pull)["title"], rig.repo.review_requests) == ("Waiting for a person", [(1, "owners")])
    for login in ("bob", "reader", "birch", "judge[bot]"):
        rig.repo.review(pull, login)
    rig.repo.review(pull, "alice", "COMMENTED", "Looks good")
    assert await rig.shown(pull) == "pending"
    approval = rig.repo.review(pull, "alice")
    assert await rig.shown(pull) == "success"
    rig.repo.dismiss(pull, approval)
    assert await rig.shown(pull) == "pending"
    rig.repo.review(pull, "alice", "CHANGES_REQUESTED")
    assert await rig.shown(pull) == "failure"
    rig.repo.review(pull, "alice")
    assert await rig.shown(pull) == "success"


async def test_an_approval_is_of_one_commit(rig):
    pull = await passed_ci(rig, risk="critical")
    rig.repo.review(pull, "alice")
    assert await rig.shown(pull) == "success"
    assert [(each["by"], each["action"]) for each in rig.inputs("HumanDecision")] == [("alice", "accept")]
    rig.repo.check(rig.repo.push(pull), "test", "success")
    assert await rig.shown(pull) == "pending"


@pytest.mark.parametrize("risk", ["low", "critical"])
async def test_an_objection_stands_until_its_author_lifts_it_or_it_is_dismissed(rig, risk):
    pull = await passed_ci(rig, risk=risk)
    objection = rig.repo.review(pull, "alice", "CHANGES_REQUESTED")
    assert await rig.shown(pull) == "failure"
    rig.repo.review(pull, "bob")
    assert await rig.shown(pull) == "failure"
    rig.repo.dismiss(pull, objection)
    assert await rig.shown(pull) == "success"


async def test_a_push_does_not_escape_an_objection(rig):
    pull = await passed_ci(rig)
    rig.repo.review(pull, "bob", "CHANGES_REQUESTED")
    rig.repo.check(rig.repo.push(pull), "test", "success")
    assert (await rig.shown(pull), rig.repo.review_requests) == ("pending", [(1, "bob")])
    rig.repo.review(pull, "bob")
    assert await rig.shown(pull) == "success"


@pytest.mark.parametrize(("first", "state"), [("failure", "failure"), ("cancelled", "pending")])
async def test_no_approval_stands_in_for_a_required_check(rig, first, state):
    await rig.start(risk="critical")
    pull = rig.repo.open()
    rig.repo.check(pull["head"]["sha"], "test", first)
    await rig.settle()
    rig.repo.review(pull, "alice")
    assert await rig.shown(pull) == state
    rig.repo.check(pull["head"]["sha"], "test", "success")
    assert await rig.shown(pull) == "success"


async def test_a_person_overrules_a_bot(rig):
    pull = await passed_ci(rig, verifiers=BOT, risk="medium")
    rig.repo.review(pull, "judge[bot]", "CHANGES_REQUESTED")
    assert await rig.shown(pull) != "success"
    rig.repo.review(pull, "alice")
    assert await rig.shown(pull) == "success"


@pytest.mark.parametrize("saw_the_objection", [True, False])
async def test_an_approval_outlasts_only_the_objections_that_came_before_it(rig, saw_the_objection):
    await rig.start(verifiers=BOT, risk="medium")
    pull = rig.repo.open()
    reviews = [("judge[bot]", "CHANGES_REQUESTED"), ("alice", "APPROVED")]
    for login, state in reviews if saw_the_objection else reviews[::-1]:
        rig.repo.review(pull, login, state)
        await rig.settle()
    rig.repo.check(pull["head"]["sha"], "test", "success")
    assert await rig.shown(pull) == ("success" if saw_the_objection else "failure")


async def test_a_dismissed_approval_of_a_bot_waits_for_a_person(rig):
    pull = await passed_ci(rig, verifiers=BOT, risk="medium")
    approval = rig.repo.review(pull, "judge[bot]")
    assert await rig.shown(pull) == "success"
    rig.repo.dismiss(pull, approval)
    assert (await rig.shown(pull), rig.repo.review_requests) == ("pending", [(1, "alice")])
    rig.repo.review(pull, "alice")
    assert await rig.shown(pull) == "success"


async def test_an_audit_is_asked_for_and_can_be_answered_after_the_merge(rig):
    pull = await passed_ci(rig, policy={"audit_rate": 1})
    assert (await rig.shown(pull), rig.repo.review_requests) == ("success", [(1, "alice")])
    assert "audit" in rig.output(pull)["title"]
    rig.repo.merge(pull)
    rig.repo.review(pull, "reader", "COMMENTED", "/ave good")
    rig.repo.review(pull, "alice", "COMMENTED", "/ave bad\r\nIt drops the last row.")
    await rig.settle()
    assert [(each["source"], each["good"], each["by"]) for each in rig.inputs("Outcome")] == [("audit", False, "alice")]


async def test_a_review_that_was_evidence_does_not_also_answer_the_audit(rig):
    await rig.start(policy={"audit_rate": 1})
    pull = rig.repo.open()
    rig.repo.review(pull, "alice")
    await rig.settle()
    rig.repo.check(pull["head"]["sha"], "test", "success")
    assert (await rig.shown(pull), rig.inputs("Outcome")) == ("success", [])


async def test_with_nobody_answering_it_fails_and_a_late_review_still_counts(rig):
    ahead_s = 0
    pull = await passed_ci(rig, risk="critical", wall=lambda: time.time() + ahead_s)
    for _ in range(3):
        ahead_s += 8 * 86_400
        rig.runtime.tick()
    assert (await rig.shown(pull), rig.output(pull)["title"]) == ("failure", "Nobody answered in time")
    rig.repo.review(pull, "alice")
    assert await rig.shown(pull) == "success"


@pytest.mark.parametrize("approval_first", [True, False])
async def test_a_required_check_that_never_ran_is_not_blamed_on_the_reviewers(rig, approval_first):
    ahead_s = 0
    await rig.start(risk="medium", wall=lambda: time.time() + ahead_s)
    pull = rig.repo.open()
    rig.repo.check(pull["head"]["sha"], "test", "cancelled")
    await rig.settle()
    for _ in range(3):
        ahead_s += 8 * 86_400
        rig.runtime.tick()
    assert (await rig.shown(pull), rig.output(pull)["title"]) == ("failure", "A required check did not pass in time")
    assert rig.output(pull)["summary"].startswith("` ci ` (` test `) must pass")
    steps = [lambda: rig.repo.check(pull["head"]["sha"], "test", "success"), lambda: rig.repo.review(pull, "alice")]
    for step, state in zip(steps[::-1] if approval_first else steps, ("failure", "success"), strict=True):
        step()
        assert await rig.shown(pull) == state


async def test_a_lone_maintainer_is_told_how_to_decide_their_own_pull_request(rig):
    pull = await passed_ci(rig, "alice", risk="medium", people=["alice"])
    name, summary = f"acme/api#1@{pull['head']['sha']}", rig.output(pull)["summary"]
    assert "knows no such reviewer" in summary and f"ave explain '{name}' --pool web" in summary
    rig.runtime.submit([("dashboard", json.dumps(ruling(name, "accept", pool="web", by="alice")).encode())])
    assert await rig.shown(pull) == "success"


async def test_a_rejection_names_whose_objection_stands(rig):
    pull = await passed_ci(rig)
    rig.repo.review(pull, "alice", "CHANGES_REQUESTED")
    assert await rig.shown(pull) == "failure"
    assert "` alice ` asked for changes" in rig.output(pull)["summary"]
    assert "overrules" not in rig.output(pull)["summary"]
