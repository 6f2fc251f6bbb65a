"""Outages, rate limits, restarts, a replaced node, and text that is not to be trusted."""

import json
import re

import pytest

from ave_adapters.github import following
from ave_adapters.github.journal import Saved
from tests.adapters.github.rig import OWNER, SECRET
from tests.adapters.github.test_pull_requests import green


@pytest.mark.parametrize("kind", ["primary", "secondary"])
async def test_it_waits_out_a_rate_limit(rig, kind):
    await rig.start()
    rig.api.limit(kind)
    assert await rig.shown(green(rig.repo)) == "success"
    assert rig.api.counts[kind] == 1


@pytest.mark.parametrize(("credentials", "write"), [("app", "create_check"), ("token", "create_status")])
async def test_an_outage_an_expired_token_and_a_lost_answer_leave_one_post(rig, credentials, write):
    await rig.start(credentials)
    rig.api.failing, rig.api.lose_answer = 1, {write}
    rig.api.tokens.clear()
    assert await rig.shown(green(rig.repo)) == "success"
    assert [name for name, _ in rig.api.writes] == [write]


async def test_a_missing_permission_is_shown_and_holds_the_check_back(rig):
    await rig.start()
    rig.api.forbidden.add("reviews")
    pull = green(rig.repo)
    await rig.deliver(rig.drop())
    (problem,) = (await rig.until(lambda status: status["problems"]))["problems"]
    assert "acme/api/pulls/1/reviews: 403" in problem and "permissions" in problem
    assert rig.repo.shown(pull["head"]["sha"]) is None
    rig.api.forbidden.clear()
    assert (await rig.shown(pull), (await rig.status())["problems"]) == ("success", [])


async def test_a_reviewer_who_cannot_be_asked_does_not_hold_up_the_check(rig):
    await rig.start(risk="medium", reviewers=["departed"])
    pull = green(rig.repo)
    await rig.deliver(rig.drop())
    assert "collaborators" in (await rig.until(lambda status: status["problems"]))["problems"][0]
    assert rig.output(pull)["title"] == "Waiting for a person"


@pytest.mark.parametrize("copy", ["none", "whole", "damaged"])
async def test_a_restart_catches_up_on_what_happened_meanwhile(rig, monkeypatch, copy):
    monkeypatch.setattr(following, "_SAVE_INPUTS", 10**9 if copy == "none" else 1)
    await rig.start()
    merged, objected, untouched = green(rig.repo), green(rig.repo), green(rig.repo)
    await rig.settle()
    assert bool(Saved(rig.folder / "data", rig.pool).load(rig.runtime.reader).offset) == (copy != "none")
    await rig.stop()
    for path in (rig.folder / "data").glob("*.cache") if copy == "damaged" else ():
        path.write_bytes(path.read_bytes().replace(b"accept", b"reject"))
    rig.repo.merge(merged)
    rig.repo.revert(merged["merge_commit_sha"])
    rig.repo.review(objected, "bob", "CHANGES_REQUESTED")
    new = green(rig.repo)
    rig.drop()
    rig.api.writes.clear()
    await rig.start()
    assert [await rig.shown(pull) for pull in (objected, untouched, new)] == ["failure", "success", "success"]
    assert (len(rig.inputs("Candidate")), len(rig.inputs("Outcome")), len(rig.api.writes)) == (4, 1, 2)


async def test_going_live_posts_what_was_decided_in_shadow_and_applies_the_changed_file(rig):
    await rig.start(mode="shadow")
    pull = green(rig.repo)
    await rig.settle()
    await rig.start(members={"ci": {"version": "2"}})
    assert (await rig.shown(pull), rig.inputs("Verifier")[-1]["version"]) == ("success", "2")
    sent = len(rig.inputs("Verifier"))
    await rig.start(members={"ci": {"version": "2"}})
    assert len(rig.inputs("Verifier")) == sent


async def test_a_decision_made_in_the_inbox_reaches_the_check(rig):
    await rig.start(risk="medium")
    pull = green(rig.repo)
    await rig.settle()
    decision = {"type": "HumanDecision", "pool": "web", "action": "accept"}
    decision["candidate_id"] = rig.inputs("Candidate")[0]["candidate_id"]
    await rig.session.post(f"{rig.url}v1/events", json=decision, headers={"Authorization": f"Bearer {OWNER}"})
    assert await rig.shown(pull) == "success"


async def test_a_node_that_is_behind_leaves_a_newer_check_alone(rig):
    await rig.start()
    pull = green(rig.repo)
    await rig.settle()
    (run,) = rig.repo.own_runs(pull["head"]["sha"])
    run |= {"conclusion": "failure", "external_id": run["external_id"].replace("]", "000]")}
    await rig.sweep()
    assert await rig.shown(pull) == "failure"
    run["external_id"] = "[abcdef:999999]"  # from a journal that has since been replaced
    await rig.sweep()
    assert await rig.shown(pull) == "success"


async def test_a_push_while_the_files_are_read_does_not_lend_them_to_the_wrong_commit(rig):
    await rig.start(paths=[{"match": "db/", "risk": "high"}])
    pull = green(rig.repo, files=["db/schema.sql"])
    risky = pull["head"]["sha"]

    def push_once(endpoint):
        if endpoint == "files" and pull["head"]["sha"] == risky:
            rig.repo.push(pull, files=["README.md"])

    rig.api.before = push_once
    assert await rig.shown(risky) is None


async def test_only_the_adapter_can_write_its_notes(rig):
    await rig.start()
    pull = rig.repo.open()
    await rig.settle()
    fact = {"fact": "run", "kind": "check", "id": 1, "sha": pull["head"]["sha"], "name": "test", "state": "passed"}
    note = {"repository": "acme/api", "heard": True, "facts": [fact | {"poster": ["github-actions"]}]}
    forged = {"type": "Tick", "pool": "web", "meta": {"github": note}}
    await rig.session.post(f"{rig.url}v1/events", json=forged, headers={"Authorization": f"Bearer {OWNER}"})
    assert await rig.shown(pull) == "pending"


async def test_other_peoples_text_stays_text_and_no_secret_is_kept(rig, caplog):
    nasty = "```\n# @acme/all <img src=x> [a](https://b.example) `"
    await rig.start(branches="*", verifiers={nasty: {"check": "other"}})
    pull = green(rig.repo, title=nasty, base="@acme/all<b>", author="`@acme/all`")
    summaries = []
    for _ in range(2):
        await rig.settle()
        summaries.append(rig.output(pull)["summary"])
        rig.repo.check(pull["head"]["sha"], "other", "failure")
    for summary in summaries:
        outside_code = re.sub(r"(?<!`)(`+)(?!`).*?(?<!`)\1(?!`)", "", summary, flags=re.DOTALL)
        assert "<img" in summary and not re.search(r"[@<#\[]", outside_code), summary
    kept = json.dumps([rig.inputs("Tick"), rig.inputs("Candidate"), await rig.status(), caplog.text])
    assert not any(secret in kept for secret in (SECRET, *rig.api.tokens))
