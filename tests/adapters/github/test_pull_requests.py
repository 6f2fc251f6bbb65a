"""A pull request's own life: pushes, drafts, retargeting, closing, merge queues and reverts."""

import pytest

from tests.adapters.github.standin.world import file


def green(repo, **fields):
    pull = repo.open(**fields)
    repo.check(pull["head"]["sha"], "test", "success")
    return pull


@pytest.mark.parametrize("credentials", ["app", "token"])
async def test_the_check_follows_the_head(rig, credentials):
    await rig.start(credentials, dashboard_url="https://ave.example/")
    pull = rig.repo.open()
    first = pull["head"]["sha"]
    assert await rig.shown(pull) == "pending"
    rig.repo.check(first, "test", "failure")
    assert await rig.shown(pull) == "failure"
    second = rig.repo.push(pull)
    assert await rig.shown(pull) == "pending"
    rig.repo.check(second, "test", "success")
    assert (await rig.shown(pull), rig.repo.shown(first)) == ("success", "failure")

    body = rig.api.writes[-1][1]
    link = body.get("details_url") or body["target_url"]
    assert link == f"https://ave.example/?pool=web&explain=acme%2Fapi%231%40{second}"
    writes = len(rig.api.writes)
    await rig.sweep()
    assert len(rig.api.writes) == writes


async def test_shadow_mode_advises_and_writes_nothing_to_github(rig):
    deep = {"deep": {"dispatch": "deep.yml"}}
    await rig.start(mode="shadow", verifiers=deep, paths=[{"match": "db/", "required": "deep"}])
    green(rig.repo)
    green(rig.repo, files=["db/schema.sql"], author="stranger")
    await rig.settle()
    assert "accept" in [advice["action"] for advice in rig.outputs("Recommendation")]
    assert any("deep" in plan["verifier_ids"] for plan in rig.outputs("VerificationPlan"))
    assert rig.api.writes == []


async def test_a_push_back_to_an_earlier_commit_finds_its_verdicts(rig):
    await rig.start()
    pull = rig.repo.open()
    first = pull["head"]["sha"]
    await rig.settle()
    second = rig.repo.push(pull)
    await rig.settle()
    rig.repo.push(pull, first)
    rig.repo.check(second, "test", "success")
    assert await rig.shown(first) == "pending"
    rig.repo.check(first, "test", "success")
    assert (await rig.shown(first), rig.repo.shown(second)) == ("success", "pending")


async def test_a_draft_is_judged_only_once_it_is_ready(rig):
    await rig.start()
    pull = green(rig.repo, draft=True)
    assert (await rig.shown(pull), rig.inputs("Candidate")) == ("pending", [])
    rig.repo.set_draft(pull, False)
    assert await rig.shown(pull) == "success"

    sha = rig.repo.push(pull)
    await rig.settle()
    rig.repo.set_draft(pull, True)
    await rig.settle()
    rig.repo.check(sha, "test", "success")
    assert await rig.shown(pull) == "pending"
    rig.repo.set_draft(pull, False)
    assert await rig.shown(pull) == "success"


@pytest.mark.parametrize("pushed", [False, True])
async def test_a_reopened_pull_request_is_judged_again(rig, pushed):
    await rig.start()
    pull = rig.repo.open()
    await rig.settle()
    rig.repo.close(pull)
    assert await rig.shown(pull) == "cancelled"
    rig.repo.reopen(pull)
    if pushed:
        rig.repo.push(pull)
    assert await rig.shown(pull) == "pending"
    rig.repo.check(pull["head"]["sha"], "test", "success")
    assert await rig.shown(pull) == "success"
    assert len(rig.repo.own_runs(pull["head"]["sha"])) == 1


async def test_a_retargeted_commit_loses_its_green_and_its_approval(rig):
    await rig.start(branches="*", paths=[{"match": "db/", "risk": "high"}])
    pull = green(rig.repo, files=["db/schema.sql"], base="scratch")
    rig.repo.review(pull, "alice")
    assert await rig.shown(pull) == "success"
    rig.world.now_s += 5
    rig.repo.retarget(pull, "main")
    assert await rig.shown(pull) == "pending"
    rig.repo.review(pull, "alice")
    assert await rig.shown(pull) == "success"


async def test_no_green_is_earned_against_a_branch_that_is_not_gated(rig):
    await rig.start(risk="medium")
    pull = green(rig.repo, base="scratch")
    rig.repo.review(pull, "alice")
    assert (await rig.shown(pull), rig.inputs("Candidate")) == (None, [])
    rig.world.now_s += 5
    rig.repo.retarget(pull, "main")
    assert await rig.shown(pull) == "pending"


@pytest.mark.parametrize(("pusher", "state"), [("github-merge-queue[bot]", "success"), ("atlas[bot]", None)])
async def test_a_branch_is_a_merge_group_only_if_the_queue_made_it(rig, pusher, state):
    await rig.start("token")
    group = rig.repo.enqueue(green(rig.repo))
    rig.world.outbox.pop()
    rig.repo.emit("push", sender=pusher, ref=rig.repo.groups[group], after=group, deleted=False)
    rig.repo.check(group, "test", "success")
    await rig.settle()
    await rig.sweep()
    assert await rig.shown(group) == state


async def test_retargeting_there_and_back_borrows_no_approval(rig):
    await rig.start(branches="*", risk="medium")
    pull = green(rig.repo)
    await rig.settle()
    rig.repo.retarget(pull, "scratch")
    await rig.settle()
    rig.repo.review(pull, "alice")
    assert await rig.shown(pull) == "success"
    rig.world.now_s += 5
    rig.repo.retarget(pull, "main")
    assert await rig.shown(pull) == "pending"


@pytest.mark.parametrize("objector", ["alice", "judge[bot]"])
async def test_retargeting_escapes_no_objection(rig, objector):
    await rig.start(branches="*", verifiers={"judge": {"review": "judge[bot]"}}, required=["ci", "judge"])
    pull = green(rig.repo)
    rig.repo.review(pull, objector, "CHANGES_REQUESTED")
    assert await rig.shown(pull) == "failure"
    rig.world.now_s += 5
    rig.repo.retarget(pull, "other")
    assert await rig.shown(pull) == "failure"


async def test_a_commit_that_two_pull_requests_share_is_green_only_if_both_are(rig):
    await rig.start(branches="*", paths=[{"match": "db/", "risk": "high"}])
    harmless = green(rig.repo, base="scratch")
    assert await rig.shown(harmless) == "success"
    risky = rig.repo.open(sha=harmless["head"]["sha"], files=["db/schema.sql"])
    assert await rig.shown(risky) == "pending"
    await rig.sweep()
    assert await rig.shown(risky) == "pending"
    rig.repo.close(risky)
    assert await rig.shown(harmless) == "success"


async def test_files_give_features_and_raise_the_risk(rig):
    rig.api.page_size = 2
    rules = [{"match": ["/auth/**", "*.sql"], "risk": "high", "required": "deep"}]
    await rig.start(verifiers={"deep": {"dispatch": "deep.yml"}}, paths=rules, people=["carol"])
    rig.repo.open(files=["src/a.py", file("lib/b.py", 90), "tests/test_a.py"], author="carol")
    rig.repo.open(files=["a.py", "b.py", file("src/login.py", previous_filename="auth/login.py")])
    rig.repo.open(files=[".github/workflows/ci.yml"])
    rig.repo.open(author="Stranger", fork=True)
    await rig.settle()
    plain, moved, workflow, stranger = sorted(rig.inputs("Candidate"), key=lambda event: event["work_unit_id"])
    expected = {"repository": "acme/api", "lines_added": 110, "files": 3, "main_path": "lib", "tests_touched": True}
    assert expected.items() <= plain["features"].items()
    assert (plain["worker_id"], plain["risk"], plain["required_validators"]) == ("person", 0.1, ["ci"])
    assert (moved["risk"], moved["required_validators"], workflow["risk"]) == (0.6, ["ci", "deep"], 0.9)
    assert (stranger["worker_id"], stranger["risk"], stranger["features"]["fork"]) == ("github:stranger", 0.6, True)
    assert (await rig.status())["unmapped"] == [{"kind": "author", "name": "stranger"}]


async def test_a_change_too_large_to_list_meets_every_rule_and_a_wide_matrix_is_read_whole(rig):
    await rig.start(verifiers={"ci": {"check": "test *"}}, paths=[{"match": "db/", "risk": "high"}])
    pull = rig.repo.open(files=[*(f"src/{n}.py" for n in range(3000)), "db/schema.sql"])
    for leg in range(256):
        rig.repo.check(pull["head"]["sha"], f"test {leg}", "success" if leg else "failure")
        rig.repo.check(pull["head"]["sha"], f"other {leg}", "success")
    rig.drop()
    await rig.sweep()
    assert (await rig.shown(pull), rig.inputs("Candidate")[0]["risk"]) == ("failure", 0.9)
    end = rig.runtime.reader.end(rig.pool)
    await rig.sweep()
    assert rig.runtime.reader.end(rig.pool) == end + 1  # the ping, and no fact a second time


async def test_repositories_share_a_pool_and_wait_only_for_their_own_checks(rig):
    links = {"e2e": {"check": "e2e", "repositories": "acme/web"}}
    await rig.start(repositories=["acme/api", "Acme/Web"], verifiers=links)
    web = rig.world.repos["acme/web"]
    here, there = green(rig.repo), green(web)
    assert (await rig.shown(here), web.shown(there["head"]["sha"])) == ("success", "pending")
    web.check(there["head"]["sha"], "e2e", "success")
    await rig.settle()
    assert web.shown(there["head"]["sha"]) == "success"


async def test_a_merge_group_needs_its_pull_requests_accepted_and_its_own_checks(rig):
    await rig.start()
    first, second = green(rig.repo), green(rig.repo)
    ahead = rig.repo.enqueue(first)
    behind = rig.repo.enqueue(second, parent=ahead)
    assert await rig.shown(behind) == "pending"
    rig.repo.check(behind, "test", "success")
    assert (await rig.shown(ahead), rig.repo.shown(behind)) == ("pending", "success")
    rig.repo.review(first, "alice", "CHANGES_REQUESTED")
    assert (await rig.shown(ahead), rig.repo.shown(behind)) == ("failure", "failure")

    rig.repo.dequeue(ahead)
    rig.repo.dequeue(behind)
    again = rig.repo.enqueue(second)
    rig.repo.workflow(again, "ci.yml", "failure", event="merge_group")
    rig.repo.check(again, "test", "failure")
    rig.drop()
    await rig.sweep()
    assert (rig.repo.shown(again), await rig.shown(second)) == ("failure", "success")


@pytest.mark.parametrize("delivered", [True, False])
async def test_a_revert_is_an_incident_until_it_is_reverted(rig, delivered):
    async def incidents():
        if not delivered:
            rig.drop()
            await rig.sweep()
        await rig.settle()
        return [(each["candidate_id"].partition("@")[0], each["retracted"]) for each in rig.inputs("Outcome")]

    await rig.start(incident_labels="Broke-Prod")
    by_commit, by_button, by_label = pulls = [green(rig.repo) for _ in range(3)]
    await rig.settle()
    for pull in pulls:
        rig.repo.merge(pull)
    revert = rig.repo.revert(by_commit["merge_commit_sha"])
    rig.repo.revert("f" * 40)
    undoing = green(rig.repo, body=f"Reverts acme/api#{by_button['number']}")
    assert await incidents() == [("acme/api#1", False)]
    rig.repo.merge(undoing, f"This reverts commit {by_button['merge_commit_sha']}.")
    assert (await incidents())[1:] == [("acme/api#2", False)]
    rig.repo.label(by_label, "docs", "broke-prod")
    assert (await incidents())[2:] == [("acme/api#3", False)]
    rig.repo.revert(revert)
    rig.repo.label(by_label)
    assert sorted((await incidents())[3:]) == [("acme/api#1", True), ("acme/api#3", True)]


async def test_what_was_merged_before_ave_came_is_left_alone(rig):
    old, waiting = green(rig.repo), green(rig.repo)
    rig.repo.merge(old)
    rig.drop()
    await rig.start()
    rig.repo.label(old, "docs")
    assert (await rig.shown(old), await rig.shown(waiting)) == (None, "success")
