"""Check runs, workflow runs and statuses as evidence, and the verifiers that AVE starts."""

import pytest

OTHER_APP = {"id": 99, "slug": "atlas-agent"}


async def opened(rig, **settings):
    await rig.start(**settings)
    pull = rig.repo.open()
    return pull, pull["head"]["sha"]


async def test_only_the_named_app_and_creator_are_believed(rig):
    pull, sha = await opened(rig, verifiers={"jenkins": {"status": "ci/jenkins", "creator": "Jenkins"}})
    rig.repo.check(sha, "test", "success", OTHER_APP)
    rig.repo.check(sha, "AVE", "success", OTHER_APP)
    rig.repo.status(sha, "ci/jenkins", "success", "atlas[bot]")
    rig.repo.status(sha, "test", "success", "jenkins")
    assert (await rig.shown(pull), rig.inputs("VerificationResult")) == ("pending", [])
    assert {"kind": "check", "name": "test from atlas-agent"} in (await rig.status())["unmapped"]
    rig.repo.check(sha, "test", "success")
    rig.repo.status(sha, "ci/jenkins", "success", "jenkins")
    assert await rig.shown(pull) == "success"


async def test_its_own_check_is_no_evidence_even_under_a_wildcard(rig):
    pull, _ = await opened(rig, verifiers={"ci": {"check": "*", "app": "ave-gate"}})
    await rig.settle()
    rig.repo.review(pull, "alice", "CHANGES_REQUESTED")
    assert await rig.shown(pull) == "failure"
    await rig.sweep()
    assert {result["verifier_id"] for result in rig.inputs("VerificationResult")} == {"people"}


async def test_a_forged_status_is_put_right(rig):
    pull, sha = await opened(rig, credentials="token")
    await rig.settle()
    forged = rig.repo.statuses[sha][0]["description"].replace("]", "999]")
    rig.repo.status(sha, "AVE", "success", "atlas[bot]", description=forged)
    assert await rig.shown(pull) == "pending"


@pytest.mark.parametrize(
    ("conclusions", "states"),
    [
        ("failure success", "failure success"),
        ("failure cancelled success", "failure failure success"),
        ("timed_out failure success", "failure failure failure"),
        ("failure skipped", "failure failure"),
        ("cancelled success", "pending success"),
        ("neutral success", "pending success"),
        ("success failure success", "success failure success"),
        ("success cancelled", "success success"),
    ],
)
@pytest.mark.parametrize("one_by_one", [True, False])
async def test_one_rerun_may_clear_a_flake(rig, conclusions, states, one_by_one):
    pull, sha = await opened(rig)
    for conclusion, state in zip(conclusions.split(), states.split(), strict=True):
        rig.repo.check(sha, "test", conclusion)
        assert not one_by_one or await rig.shown(pull) == state
    assert await rig.shown(pull) == state
    assert len(rig.repo.own_runs(sha)) == 1


async def test_an_app_may_reuse_its_check_run_for_the_rerun(rig):
    pull, sha = await opened(rig, verifiers={"ci": {"check": "test", "app": 99}})
    run = rig.repo.check(sha, "test", "failure", OTHER_APP)
    assert await rig.shown(pull) == "failure"
    rig.world.now_s += 60
    rig.repo.finish(run, "success")
    assert await rig.shown(pull) == "success"


async def test_a_matrix_passes_only_when_its_workflow_has_no_more_legs(rig):
    pull, sha = await opened(rig, verifiers={"ci": {"check": "test (*)"}})
    workflow = rig.repo.workflow(sha, "ci.yml")
    suite = workflow["check_suite_id"]
    rig.repo.check(sha, "test (3.11)", "success", suite=suite)
    assert await rig.shown(pull) == "pending"
    rig.repo.check(sha, "test (3.12)", "failure", suite=suite)
    assert await rig.shown(pull) == "failure"
    rig.repo.set_workflow(workflow, "failure")
    rig.repo.check(sha, "test (3.12)", "success", suite=suite)
    rig.repo.rerun(workflow, "success")
    assert await rig.shown(pull) == "success"


async def test_a_namesake_in_another_workflow_clears_nothing(rig):
    pull, sha = await opened(rig)
    for name, conclusion in (("ci.yml", "failure"), ("mine.yml", "success")):
        rig.repo.check(sha, "test", conclusion, suite=rig.repo.workflow(sha, name, conclusion)["check_suite_id"])
    assert await rig.shown(pull) == "failure"


@pytest.mark.parametrize(("may_skip", "state"), [(True, "success"), (False, "pending")])
async def test_a_skipped_check_blocks_unless_it_may_skip(rig, may_skip, state):
    pull, sha = await opened(rig, verifiers={"e2e": {"check": "e2e"}}, members={"e2e": {"may_skip": may_skip}})
    rig.repo.check(sha, "test", "success")
    rig.repo.check(sha, "e2e", "skipped")
    assert await rig.shown(pull) == state
    assert rig.repo.review_requests == []  # no approval could stand in for it


async def test_attempts_that_were_never_delivered_count_against_the_allowance(rig):
    pull, sha = await opened(rig, verifiers={"ci": {"workflow": ".github/workflows/ci.yml"}})
    await rig.settle()
    run = rig.repo.workflow(sha, "ci.yml", "failure")
    rig.repo.rerun(run, "failure")
    rig.drop()
    rig.repo.rerun(run, "success")
    assert await rig.shown(pull) == "failure"


async def test_a_status_posted_twice_is_one_run(rig):
    pull, sha = await opened(rig, verifiers={"ci": {"status": "build", "creator": "jenkins"}})
    for state in ("pending", "failure", "failure", "pending", "success"):
        rig.repo.status(sha, "build", state, "jenkins")
    assert await rig.shown(pull) == "success"


async def test_checks_and_bots_carry_scores_and_costs(rig):
    bot = {"review": "judge[bot]", "score": r"Confidence: (\d)/5", "passes": "No issues"}
    pull, sha = await opened(rig, verifiers={"judge": bot})
    rig.repo.check(sha, "test", "success", summary="All good.\nave-score: 0.93\nave-cost: 1e999")
    rig.repo.review(pull, "judge[bot]", "COMMENTED", "No issues. Confidence: 4/5 <!-- ave-cost: 0.25 -->")
    assert await rig.shown(pull) == "success"
    told = {
        each["verifier_id"]: (each["verdict"], each["score"], each.get("cost"))
        for each in rig.inputs("VerificationResult")
    }
    assert told == {"ci": ("accept", 0.93, None), "judge": ("accept", 4, 0.25)}


async def test_a_planned_workflow_is_dispatched_once_even_if_the_answer_is_lost(rig):
    rig.api.lose_answer.add("dispatch")
    pull, sha = await opened(rig, verifiers={"deep": {"dispatch": "deep.yml"}}, required=["ci", "deep"])
    rig.repo.check(sha, "test", "success")
    assert await rig.shown(pull) == "pending"
    (run,) = rig.repo.dispatched
    rig.repo.set_workflow(rig.repo.dispatch("deep.yml", sha, ref="work-1"), "success")  # the author's own copy
    assert await rig.shown(pull) == "pending"
    rig.repo.set_workflow(run, "success")
    rig.drop()
    await rig.sweep()
    assert (await rig.shown(pull), [name for name, _ in rig.api.writes].count("dispatch")) == ("success", 1)


async def test_a_strangers_fork_is_run_only_after_an_approval(rig):
    await rig.start(verifiers={"deep": {"dispatch": "deep.yml"}}, required=["ci", "deep"])
    pull = rig.repo.open("stranger", fork=True)
    rig.repo.check(pull["head"]["sha"], "test", "success")
    assert (await rig.shown(pull), rig.repo.dispatched, rig.repo.review_requests) == ("pending", [], [(1, "alice")])
    rig.repo.review(pull, "alice")
    await rig.settle()
    rig.repo.set_workflow(*rig.repo.dispatched, "success")
    assert await rig.shown(pull) == "success"


async def test_it_reruns_a_failed_workflow_where_told_to(rig):
    pull, sha = await opened(rig, verifiers={"ci": {"check": "test", "rerun": True}})
    workflow = rig.repo.workflow(sha, "ci.yml")
    rig.repo.check(sha, "test", "failure", suite=workflow["check_suite_id"])
    assert (await rig.shown(pull), rig.repo.reruns) == ("pending", [])
    rig.repo.set_workflow(workflow, "failure")
    assert (await rig.shown(pull), rig.repo.reruns) == ("pending", [workflow])
    rig.repo.check(sha, "test", "failure", suite=workflow["check_suite_id"])
    rig.repo.set_workflow(workflow, "failure")
    assert (await rig.shown(pull), rig.repo.reruns) == ("failure", [workflow])


async def test_a_planned_bot_is_asked_for_its_review(rig):
    bot = {"verifiers": {"judge": {"review": "judge[bot]"}}, "members": {"judge": {"automatic": False}}}
    pull, sha = await opened(rig, risk="medium", **bot)
    rig.repo.check(sha, "test", "success")
    assert (await rig.shown(pull), rig.repo.review_requests) == ("pending", [(1, "judge[bot]")])
    rig.repo.review(pull, "judge[bot]")
    assert await rig.shown(pull) == "success"
