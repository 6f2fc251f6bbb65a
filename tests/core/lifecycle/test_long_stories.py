"""New models, crashes, cancellations, slow humans, reverts and unanswered audits."""

import pytest

from tests.core.story import DAY, HOUR, MINUTE, Story, only

REVIEWERS = ("r1", "r2", "r3")


def deliver(story, count, prefix="c", **fields):
    """Good work, passed by everyone who is asked. Returns the recommendations."""
    advice = []
    for number in range(count):
        story.submit(f"{prefix}{number}", **fields)
        advice.append(story.answer(f"{prefix}{number}"))
    return advice


class TestNewModel:
    def test_a_worker_does_not_inherit_the_old_models_trust(self):
        story = Story(verifiers=REVIEWERS)
        story.worker("ada", version="1")
        deliver(story, 50)
        earned, _ = story.record()

        delta = only(story.worker("ada", version="2"))

        assert (delta.before, delta.after) == ({"version": "1"}, {"version": "2"})
        assert story.record()[0] < earned / 4

    def test_registering_the_same_version_again_forgets_nothing(self):
        story = Story(verifiers=REVIEWERS)
        story.worker("ada", version="1")
        deliver(story, 10)
        earned = story.record()
        assert story.worker("ada", version="1").notes
        assert story.record() == earned

    def test_a_late_incident_is_the_old_versions(self):
        story = Story(verifiers=REVIEWERS)
        story.worker("ada", version="1")
        deliver(story, 5)
        story.worker("ada", version="2")
        deliver(story, 5, "new")
        earned = story.record()

        delta = only(story.outcome("c0", False, "incident"))

        assert delta.after["version"] == "1"
        assert story.record() == pytest.approx(earned)

    def test_an_old_versions_incident_shows_the_distrust_that_it_adds_to_the_reviewer(self):
        story = Story(verifiers=["r1"])
        deliver(story, 1)
        story.worker("ada", version="2")
        delta = only(story.outcome("c0", False, "incident"))
        assert delta.before["distrust"]["r1"] < delta.after["distrust"]["r1"]

    def test_work_in_flight_stays_the_old_versions(self):
        story = Story(verifiers=REVIEWERS)
        story.worker("ada", version="1")
        story.unit()
        story.worker("ada", version="2")
        story.candidate()
        assert story.answer().action == "accept"
        assert story.record() == (0, 0)

    def test_a_verifiers_measured_accuracy_shrinks_toward_the_prior(self):
        story = Story(verifiers=REVIEWERS)
        story.verifier("r1", version="1")
        prior = story.report()["verifiers"]["r1"]["miss_rate"]
        story.gate_audit("golden", REVIEWERS, 600)
        measured = story.report()["verifiers"]["r1"]
        assert measured["miss_rate"] < prior

        story.verifier("r1", version="2")

        renewed = story.report()["verifiers"]["r1"]
        assert renewed["miss_rate"] > measured["miss_rate"]
        assert renewed["labelled_defects"] < measured["labelled_defects"] / 2


class TestCrashOrCancellation:
    def test_a_crash_frees_the_slot_at_once_and_is_no_mark_against_the_worker(self):
        story = Story(verifiers=REVIEWERS)
        story.worker("ada", capacity=1)
        story.unit("first")
        assert only(story.unit("second").routes).status == "deferred"

        crashed = story.send("AttemptEnded", work_unit_id="first", worker_id="ada", reason="infra")

        first, second = crashed.routes
        assert (first.status, first.cause, first.revoked_workers) == ("expired", "attempts", ("ada",))
        assert (second.work_unit_id, second.status) == ("second", "routed")
        assert story.record() == (0, 0)

    def test_giving_up_counts_as_a_failure_and_the_unit_is_retried(self):
        story = Story(workers=("ada", "bob"))
        quitter = only(story.unit(max_attempts=2).workers)
        retry = story.send("AttemptEnded", work_unit_id="u", worker_id=quitter, reason="gave_up")
        assert only(only(retry.routes).assignments).attempt == 2
        assert story.record(quitter) == (1, 0)

    def test_a_repeated_report_does_not_end_the_next_attempt(self):
        story = Story()
        story.unit(max_attempts=3)
        crash = {"work_unit_id": "u", "worker_id": "ada", "reason": "infra", "attempt": 1}
        assert story.send("AttemptEnded", **crash).workers == ["ada"]
        assert story.send("AttemptEnded", **crash).notes
        assert story.busy() == {"ada": 1}

    def test_a_cancellation_names_every_worker_and_verifier_that_may_stop(self):
        story = Story(workers=("ada", "bob"), verifiers=REVIEWERS)
        story.unit(max_attempts=2, max_parallel=2)
        asked = story.candidate().verifiers

        cancelled = story.send("Cancel", work_unit_id="u")

        route, advice = only(cancelled.routes), only(cancelled.recommendations)
        assert (route.status, route.cause, route.revoked_workers) == ("expired", "cancelled", ("bob",))
        assert (advice.action, advice.basis, list(advice.revoked_verifiers)) == ("reject", "cancelled", asked)
        assert not story.busy()
        assert story.record() == (0, 0)
        assert story.candidate("late", worker="bob").notes
        assert "reopening" in only(story.wait(2 * HOUR).letters).reason
        assert story.send("Cancel", work_unit_id="u").notes

    def test_an_accepted_candidate_revokes_the_parallel_attempt(self):
        story = Story(workers=("ada", "bob"), verifiers=REVIEWERS)
        story.unit(max_attempts=2, max_parallel=2)
        story.candidate()
        assert story.answer().revoked_workers == ("bob",)
        assert "solved" in story.send("Cancel", work_unit_id="u").refusal


class TestSlowOrHumanReview:
    def test_a_silent_worker_is_replaced_after_its_own_timeout(self):
        story = Story()
        story.worker("ada", timeout_s=10 * MINUTE)
        story.unit(max_attempts=2)
        story.worker("ada", available=False)
        story.worker("bob")
        assert not story.wait(9 * MINUTE).routes
        retry = only(story.wait(2 * MINUTE).routes)
        assert (retry.revoked_workers, retry.assignments[0].worker_id) == (("ada",), "bob")

    def test_a_silent_verifier_is_replaced_and_silence_accepts_nothing(self):
        story = Story()
        for name in REVIEWERS:
            story.verifier(name, timeout_s=5 * MINUTE)
        story.submit()
        for _ in REVIEWERS:
            story.wait(6 * MINUTE)
        assert sorted(story.asked()) == list(REVIEWERS)
        assert story.actions() == ["escalate"]
        assert not story.busy()

    def test_a_human_has_seven_days(self):
        story = Story()
        story.verifier("maintainer", kind="human")
        story.submit()
        assert not story.wait(7 * DAY - HOUR).recommendations
        assert only(story.wait(2 * HOUR).recommendations).revoked_verifiers == ("maintainer",)

    def test_a_late_verdict_resolves_an_escalation(self):
        story = Story(verifiers=["r1"])
        story.submit()
        story.wait(2 * HOUR)
        story.verdict("c", "r1")
        assert story.actions() == ["escalate", "accept"]

    @pytest.mark.parametrize("action", ["accept", "reject"])
    @pytest.mark.parametrize("unit", [{"human_checkpoint": True}, {"risk": "high"}], ids=["checkpoint", "floor"])
    def test_a_human_resolves_an_escalation_and_may_think_again(self, unit, action):
        story = Story(verifiers=["r1"])
        story.submit(**unit)
        story.answer()
        story.wait(3 * DAY)

        advice = only(story.send("HumanDecision", candidate_id="c", action=action).recommendations)

        assert (advice.action, advice.basis) == (action, "human")
        assert story.send("HumanDecision", candidate_id="c", action=action).notes
        other = "reject" if action == "accept" else "accept"
        assert only(story.send("HumanDecision", candidate_id="c", action=other).recommendations).revision == 3
        assert story.actions() == ["escalate", action, other]
        assert story.record() == (1, other == "accept")

    def test_a_human_cannot_stand_in_for_a_required_validator(self):
        story = Story(verifiers=["r1"])
        story.submit(required_validators=["unit"])
        assert story.answer().action == "escalate"
        assert "unit" in story.send("HumanDecision", candidate_id="c", action="accept").refusal

    def test_nor_accept_while_a_second_runner_of_it_is_red_and_being_rerun(self):
        story = Story()
        story.verifier("linux", validators=["unit"], automatic=True)
        story.verifier("windows", validators=["unit"], automatic=True, max_runs=2)
        story.submit(required_validators=["unit"], deadline_s=MINUTE)
        story.verdict("c", "linux")
        story.verdict("c", "windows", "reject")
        assert only(story.wait(2 * MINUTE).recommendations).action == "escalate"
        assert "unit" in story.send("HumanDecision", candidate_id="c", action="accept").refusal

    def test_a_human_may_stop_a_candidate_that_is_being_checked_but_not_wave_it_through(self):
        story = Story(verifiers=["r1"])
        story.submit(digest="aaa")
        assert "checking" in story.send("HumanDecision", candidate_id="c", action="accept").refusal
        assert "digest" in story.send("HumanDecision", candidate_id="c", action="reject", digest="old").refusal
        stopped = story.send("HumanDecision", candidate_id="c", action="reject")
        assert only(stopped.recommendations).revoked_verifiers == ("r1",)

    def test_an_escalation_that_nobody_resolves_ends_as_a_rejection(self):
        story = Story(verifiers=["r1"])
        story.submit(human_checkpoint=True)
        story.answer()
        advice = only(story.wait(8 * DAY).recommendations)
        assert (advice.action, advice.basis) == ("reject", "timeout")
        assert story.record() == (0, 0)

    @pytest.mark.parametrize("freed_first", [True, False])
    def test_a_stage_is_completed_when_a_busy_verifier_comes_free(self, freed_first):
        story = Story(max_stages=1)
        story.verifier("busy", capacity=1)
        story.submit("other")
        story.verifier("r1")
        story.verifier("r2")
        assert sorted(story.submit(risk="high").verifiers) == ["r1", "r2"]
        story.verdict("c", "r1")
        if not freed_first:
            story.verdict("c", "r2")

        story.verdict("other", "busy")

        story.answer()
        assert story.actions() == ["accept"]


class TestRevertWeeksLater:
    def merged(self, **policy):
        story = Story(verifiers=["r1"], mechanisms={"fading": False}, **policy)
        story.submit()
        assert story.answer().action == "accept"
        return story

    def test_it_still_reaches_the_worker_and_the_reviewer_who_passed_it(self):
        story = self.merged()
        story.wait(80 * DAY)
        assert story.report()["open_units"] == story.report()["open_candidates"] == 0

        delta = only(story.outcome("c", False, "incident"))

        assert (delta.after["worker_id"], delta.after["task_class"]) == ("ada", "code")
        assert story.record() == pytest.approx((1, 0))
        assert story.report()["verifiers"]["r1"]["distrust"] > 0
        assert story.actions() == ["accept"]

    @pytest.mark.parametrize("order", [1, -1])
    def test_an_incident_overrides_a_good_audit_until_it_is_retracted(self, order):
        story = self.merged(audit_rate=1)
        for good, source in [(True, "audit"), (False, "incident")][::order]:
            story.outcome("c", good, source)
        assert story.record() == pytest.approx((1, 0))
        assert story.report()["audits"]["overall"]["escapes"] == 1

        story.outcome("c", False, "incident", retracted=True)

        assert story.record() == pytest.approx((1, 1))
        overall = story.report()["audits"]["overall"]
        assert (overall["escapes"], overall["incidents"]) == (0, 0)

    @pytest.mark.parametrize(("policy", "days"), [({}, 91), ({"outcome_horizon_s": DAY}, 2)])
    def test_past_the_horizon_it_is_refused(self, policy, days):
        story = self.merged(**policy)
        earned = story.record()
        story.wait(days * DAY)
        story.outcome("c", False, "incident")
        assert "candidate c" in only(story.wait(2 * HOUR).letters).reason
        assert story.record() == earned


class TestUnansweredAudits:
    def audited(self, count=100):
        story = Story(verifiers=REVIEWERS, audit_rate=1)
        for number in range(count):
            good = number % 4 != 3
            story.submit(f"c{number}")
            advice = story.answer(f"c{number}", "accept" if good else "reject")
            assert advice.audit and advice.audit_propensity == 1
            story.outcome(f"c{number}", good)
            story.wait(MINUTE)
        return story

    def test_calibration_goes_from_prior_to_measured_to_stale_and_back(self):
        story = self.audited()
        assert [story.latest(name).calibration for name in ("c0", "c99")] == ["prior", "measured"]
        assert story.report()["audits"]["overall"]["interval"]

        deliver(story, 50, "ignored")
        story.wait(14 * DAY)

        assert only(deliver(story, 1, "then")).calibration == "stale"
        overall = story.report()["audits"]["overall"]
        assert not overall["interval"] and overall["interval_withheld"]
        for number in range(50):
            story.outcome(f"ignored{number}", True)
        assert only(deliver(story, 1, "again")).calibration == "measured"

    def test_panels_stop_shrinking_since_no_verifier_is_thought_better_than_its_kind(self):
        untried = Story(verifiers=REVIEWERS).report()["verifiers"]
        story = self.audited()
        story.gate_audit("golden", REVIEWERS, 600)
        assert all(row["miss_rate"] < untried[name]["miss_rate"] for name, row in story.report()["verifiers"].items())

        deliver(story, 50, "ignored")
        story.wait(14 * DAY)

        for name, row in story.report()["verifiers"].items():
            assert row["miss_rate"] >= untried[name]["miss_rate"] - 1e-9

    def test_audits_that_ave_did_not_draw_measure_nothing(self):
        story = Story(verifiers=REVIEWERS, audit_rate=0)
        for advice in deliver(story, 60):
            assert not advice.audit
            story.outcome(advice.candidate_id, True)
        story.wait(HOUR)
        report = story.report()
        assert (report["calibration"], report["audits"]["labels"]) == ("prior", 0)
        assert not report["audits"]["overall"]["interval"]
