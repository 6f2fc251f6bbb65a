"""Force-pushes, red CI, related reviewers, automatic checks, risky diffs and flakes."""

import pytest

from tests.core.story import HOUR, Story, only

REVIEWERS = ("r1", "r2", "r3")


def with_ci(reviewers=REVIEWERS, **ci):
    story = Story(verifiers=reviewers)
    story.verifier("ci", **{"kind": "test", "validators": ["unit", "lint"]} | ci)
    return story


class TestForcePush:
    def test_the_new_push_does_not_inherit_the_approval(self):
        story = Story(verifiers=REVIEWERS)
        story.submit("pr", digest="aaa")
        assert story.answer("pr").action == "accept"

        pushed = story.candidate("pr-2", "pr", digest="bbb", supersedes="pr")

        assert not pushed.recommendations
        assert only(pushed.plans).digest == "bbb"
        assert pushed.verifiers
        advice = story.answer("pr-2", "reject")
        assert (advice.action, advice.digest) == ("reject", "bbb")
        assert story.actions("pr") == ["accept"]

    def test_checks_of_the_old_push_are_revoked_and_its_votes_do_not_carry_over(self):
        story = Story(verifiers=("r1", "r2"))
        story.submit("pr", digest="aaa", risk="medium")
        story.answer("pr", silent=["r2"])

        pushed = story.candidate("pr-2", "pr", digest="bbb", supersedes="pr")

        old = only(pushed.recommendations)
        assert (old.candidate_id, old.action, old.basis) == ("pr", "reject", "superseded")
        assert old.revoked_verifiers == ("r2",)
        assert story.verdict("pr", "r2").notes
        assert story.answer("pr-2", silent=["r1"]) is None
        assert story.answer("pr-2").action == "accept"
        assert story.record()[0] == 1

    def test_a_successor_costs_no_attempt(self):
        story = Story(verifiers=REVIEWERS)
        story.submit("v0", max_attempts=2)
        for push in range(1, 5):
            story.candidate(f"v{push}", "v0", supersedes=f"v{push - 1}")

        story.answer("v4", "reject")

        assert [one.attempt for route in story.log.routes for one in route.assignments] == [1, 2]

    def test_an_id_cannot_be_reused_for_other_content(self):
        story = Story(verifiers=REVIEWERS)
        story.submit("pr", digest="aaa")
        assert story.candidate("pr", "pr", digest="aaa").notes
        assert "supersedes" in story.candidate("pr", "pr", digest="bbb").refusal
        story.answer("pr")
        assert "supersedes" in story.candidate("pr", "pr", digest="bbb").refusal

    @pytest.mark.parametrize("digest", ["old", None])
    def test_a_verdict_must_carry_the_candidates_digest(self, digest):
        story = Story(verifiers=["r1"])
        story.submit(digest="new")
        assert story.verdict("c", "r1", digest=digest).refusal.startswith("digest:")
        assert story.latest() is None
        assert story.answer().action == "accept"

    def test_a_push_that_arrives_after_its_successor_is_withdrawn(self):
        story = Story(verifiers=REVIEWERS)
        story.unit()
        story.candidate("second", supersedes="first")
        assert only(story.candidate("first").recommendations).basis == "superseded"
        assert story.answer("second").action == "accept"
        assert not story.busy()

    def test_a_candidate_cannot_supersede_itself_or_another_units(self):
        story = Story(verifiers=REVIEWERS)
        story.submit("other")
        story.unit()
        assert story.candidate(supersedes="c").refusal.startswith("supersedes:")
        assert story.candidate(supersedes="other").refusal.startswith("supersedes:")


class TestRedOrSkippedCI:
    def test_three_model_reviewers_cannot_outvote_red_ci(self):
        story = with_ci()
        story.submit(risk="high", required_validators=["unit"])
        story.answer(silent=["ci"])
        for name in REVIEWERS:
            story.verdict("c", name)
        assert story.latest() is None

        advice = only(story.verdict("c", "ci", "reject").recommendations)

        assert (advice.action, advice.basis) == ("reject", "veto")
        assert "unit" in advice.reasons[0]

    @pytest.mark.parametrize("ran", [["lint"], []])
    def test_a_green_run_that_skipped_the_tests_accepts_nothing_until_they_run(self, ran):
        story = with_ci()
        story.submit(required_validators=["unit", "lint"])
        story.verdict("c", "ci", validators=ran)
        story.answer()
        story.wait(2 * HOUR)  # the other validator may be a leg that has yet to report
        advice = story.answer()
        assert advice.action == "escalate"
        assert "unit" in advice.reasons[-1]

        story.verdict("c", "ci", validators=["unit", "lint"])

        assert story.answer().action == "accept"

    def test_a_verifier_cannot_vouch_for_a_validator_that_it_does_not_declare(self):
        story = Story(verifiers=REVIEWERS)
        story.submit(required_validators=["unit"])
        for name in REVIEWERS:
            story.verdict("c", name, validators=["unit"])
        assert story.answer().action == "escalate"

    def test_a_verifier_that_errs_is_replaced_and_not_asked_again(self):
        story = with_ci()
        story.verifier("ci-2", kind="test", validators=["unit"])
        first = story.submit(required_validators=["unit"]).verifiers[0]

        story.verdict("c", first, "error")

        assert story.answer().action == "accept"
        assert story.asked().count("ci") == story.asked().count("ci-2") == 1


class TestWeakOrRelatedReviewers:
    def test_two_linters_do_not_meet_a_floor_of_two(self):
        story = Story()
        for name in ("ruff", "mypy", "pylint"):
            story.verifier(name, kind="static", automatic=True)
        story.submit(risk="medium")
        assert story.answer().action == "escalate"

        story.verifier("reviewer")

        assert story.answer().action == "accept"

    def test_the_authors_own_family_never_counts(self):
        story = Story(verifiers=["r1"])
        story.verifier("sibling", family="ada", automatic=True)
        story.submit(risk="medium")
        advice = story.answer()
        assert advice.action == "escalate"
        assert "independent" in advice.reasons[-1]

    def test_nor_does_it_once_another_model_stands_behind_the_authors_id(self):
        story = Story(verifiers=["r1"])
        story.verifier("sibling", family="ada", automatic=True)
        story.submit(risk="medium")
        story.worker("ada", family="another-vendor")
        assert story.answer().action == "escalate"

    def test_two_reviewers_of_one_family_count_once(self):
        story = Story()
        for name in ("large", "small"):
            story.verifier(name, family="vendor", automatic=True)
        story.submit(risk="medium")
        assert story.answer().action == "escalate"

    def test_a_verdict_that_was_not_asked_for_counts_toward_no_floor(self):
        story = Story(verifiers=["r1"])
        story.verifier("volunteer", available=False)
        story.submit(risk="medium")
        assert story.verdict("c", "volunteer").notes
        assert story.answer().action == "escalate"


class TestAutomaticCI:
    def test_it_is_always_in_the_first_plan_and_marked_as_running_by_itself(self):
        plan = only(with_ci(automatic=True, cost=1000).submit().plans)
        assert "ci" in plan.verifier_ids
        assert plan.automatic == ("ci",)

    def test_a_result_that_beats_its_candidate_counts(self):
        story = with_ci(["r1"], automatic=True)
        story.unit(risk="medium", required_validators=["unit"])
        story.verdict("c", "ci", digest="aaa")

        story.candidate(digest="aaa")

        assert story.answer().action == "accept"
        assert story.asked() == ["r1"]

    def test_an_early_result_for_another_digest_does_not(self):
        story = with_ci([], automatic=True)
        story.unit(required_validators=["unit"])
        story.verdict("c", "ci", digest="old")
        arrived = story.candidate(digest="new")
        assert only(arrived.letters).reason.startswith("digest:")
        assert (arrived.verifiers, arrived.recommendations) == (["ci"], [])

    @pytest.mark.parametrize(
        "objection",
        [
            {"type": "VerificationResult", "verifier_id": "nightly", "verdict": "reject"},
            {"type": "HumanDecision", "action": "reject"},
            {"type": "Outcome", "good": False, "source": "incident"},
        ],
        ids=lambda event: event["type"],
    )
    def test_early_green_ci_does_not_outrun_an_early_objection(self, objection):
        story = with_ci([], automatic=True)
        story.verifier("nightly", kind="test", validators=["unit"], available=False)
        story.unit(required_validators=["unit"])
        story.verdict("c", "ci")
        story.send(objection["type"], candidate_id="c", **objection)

        story.candidate()

        assert story.actions() == ["reject"]


class TestRiskierDiff:
    def test_a_docs_task_that_touches_the_payment_code_gets_the_higher_floor_and_its_tests(self):
        story = with_ci()
        story.unit(risk="low", required_validators=["lint"])
        plan = only(story.candidate(risk="critical", required_validators=["unit"]).plans)
        assert plan.floor >= 3
        assert set(plan.required_validators) == {"lint", "unit"}
        assert story.answer().nominal_votes >= 3

    def test_a_candidate_cannot_talk_its_risk_down(self):
        story = with_ci()
        story.unit(risk="high", required_validators=["unit"])
        plan = only(story.candidate(risk=0, required_validators=[]).plans)
        assert (plan.floor, plan.required_validators) == (3, ("unit",))

    def test_nor_can_a_force_push(self):
        story = with_ci()
        story.unit(risk="low")
        story.candidate(risk="high", required_validators=["unit"])
        plan = only(story.candidate("c2", supersedes="c").plans)
        assert (plan.floor, plan.required_validators) == (3, ("unit",))

    def test_a_predecessor_that_comes_late_still_raises_its_successors(self):
        story = Story(verifiers=REVIEWERS)
        story.verifier("scan", validators=["security"], cost=50)
        story.unit()
        assert only(story.candidate("c2", supersedes="c1").plans).floor == 1

        story.candidate("c1", risk="high", required_validators=["security"])

        assert story.answer("c2", silent=["scan"]) is None
        advice = story.answer("c2", scan="reject")
        assert (advice.basis, advice.floor) == ("veto", 3)

    def test_a_late_predecessor_reaches_past_a_successor_that_is_settled(self):
        story = Story(verifiers=REVIEWERS)
        story.unit()
        story.candidate("c2", supersedes="c1")
        story.answer("c2")
        story.candidate("c1", risk="high")
        assert only(story.candidate("c3", supersedes="c2").plans).floor == 3

    def test_a_large_diff_is_charged_its_own_review_cost(self):
        story = Story(verifiers=["r1"], review_capacity=100, window_s=60)
        story.unit(review_cost=1)
        story.candidate(review_cost=50)
        story.answer()
        story.wait(60)
        assert story.report()["utilization"]["review"] == pytest.approx(0.5)


class TestFlakyCheck:
    def start(self, max_runs=3):
        story = with_ci([], max_runs=max_runs)
        story.submit(required_validators=["unit"])
        return story

    def test_a_failure_is_rerun_and_a_later_pass_is_one_vote(self):
        story = self.start()
        failed = story.verdict("c", "ci", "reject")
        assert not failed.recommendations
        assert (failed.verifiers, only(failed.plans).run) == (["ci"], 2)

        advice = only(story.verdict("c", "ci", "accept", run=2).recommendations)

        assert (advice.action, advice.nominal_votes) == ("accept", 1)

    def test_rejection_comes_with_the_last_run(self):
        story = self.start()
        assert story.answer(ci="reject").basis == "veto"
        assert [plan.run for plan in story.log.plans] == [1, 2, 3]

    def test_rerunning_until_green_proves_nothing(self):
        story = self.start(max_runs=2)
        story.verdict("c", "ci", "reject")
        story.verdict("c", "ci", "accept", run=3)
        assert story.actions() == ["reject"]

    def test_a_rerun_that_never_comes_leaves_the_failure_standing(self):
        story = self.start()
        story.verdict("c", "ci", "reject")
        assert only(story.wait(2 * HOUR).recommendations).basis == "veto"

    def test_the_rest_of_the_first_run_does_not_answer_the_rerun(self):
        story = self.start()
        story.verdict("c", "ci", "reject", validators=["unit"])
        rest = story.verdict("c", "ci", "accept", validators=["lint"], run=1)
        assert not rest.plans and not rest.recommendations
        assert only(story.verdict("c", "ci", run=2).recommendations).action == "accept"

    def test_the_flake_rate_is_learned(self):
        story = with_ci([], max_runs=2)
        for number in range(40):
            story.submit(f"c{number}", required_validators=["unit"])
            story.verdict(f"c{number}", "ci", "reject")
            story.verdict(f"c{number}", "ci", "accept" if number % 4 == 0 else "reject")
        assert story.report()["verifiers"]["ci"]["flake_rate"] == pytest.approx(0.25, abs=0.05)
