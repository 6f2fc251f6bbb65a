"""Advice that can be revised: what it says, and what it leaves in the evidence and the budgets."""

import pytest

from ave_core import Engine, select_verifiers
from ave_core.errors import AveError
from tests.core.lifecycle.cases import SCENARIOS
from tests.core.story import DAY, HOUR, Story, at, only


@pytest.mark.parametrize("name", SCENARIOS)
def test_an_ordinary_pull_request_gets_the_right_advice(name):
    scenario, engine = SCENARIOS[name], Engine()
    outputs = [output.model_dump() for event in scenario.in_pool("team") for output in engine.handle(event)]
    scenario.check(outputs)


def accepted(**policy):
    story = Story(verifiers=["v"], **policy)
    story.submit(digest="d", meta={"url": "pull/1"})
    assert story.answer().action == "accept"
    return story


def decide(story, action, candidate="c", **fields):
    return story.send("HumanDecision", candidate_id=candidate, action=action, **fields)


class TestEvidenceCountsOnce:
    def test_however_often_the_advice_changes(self):
        story = accepted(audit_rate=1)
        for action in ("reject", "accept", "reject"):
            decide(story, action)
        audits = story.report()["audits"]
        assert story.record() == pytest.approx((1, 0), abs=0.01)
        assert (audits["drawn"], audits["answered"], audits["overall"]["accepted"]) == (1, 1, 1)
        assert [advice.audit for advice in story.log.recommendations] == [True, False, False, False]

    def test_under_however_many_ids_a_commit_comes(self):
        story = accepted(audit_rate=1)
        for name in ("second", "third"):
            assert only(story.candidate(name, "c", digest="d").recommendations).action == "accept"
        assert (story.record()[0], story.report()["audits"]["drawn"]) == (1, 1)

    def test_what_a_person_decided_is_not_audited(self):
        story = Story(verifiers=["v"], audit_rate=1)
        story.submit(human_checkpoint=True)
        story.answer()
        assert not only(decide(story, "accept").recommendations).audit

    def test_a_later_outcome_revises_nothing(self):
        story = accepted()
        story.outcome("c", False, "incident")
        story.verifier("late")
        story.verdict("c", "late")
        assert story.actions() == ["accept"]

    def test_an_audit_that_is_answered_before_it_is_drawn_is_answered(self):
        story = Story(verifiers=["v"], audit_rate=1)
        for number in range(40):
            story.submit(name := f"c{number}")
            story.outcome(name, True)
            story.answer(name)
        report = story.report()
        assert (report["audits"]["drawn"], report["audits"]["answered"]) == (40, 40)
        assert report["calibration"] != "stale"


class TestWhatTheAdviceSays:
    def test_a_revision_carries_the_link_and_who_decided_and_why(self):
        advice = only(decide(accepted(), "reject", by="owner", reason="wrong table").recommendations)
        assert (advice.meta, advice.reasons) == ({"url": "pull/1"}, ["owner rejected it: wrong table"])

    def test_a_rejection_first_names_who_rejected(self):
        story = Story(verifiers=["v"])
        story.submit()
        assert story.answer(default="reject").reasons[0] == "v rejected it"

    def test_a_known_defect_changes_the_advice_and_not_the_belief(self):
        story = Story(verifiers=["v"])
        before = only(story.submit().plans).p_defect
        advice = only(story.outcome("c", False, "incident").recommendations)
        assert (advice.action, advice.reasons) == ("reject", ["an incident found a defect in it"])
        assert advice.p_defect == pytest.approx(before, abs=0.1)

    def test_a_probe_is_named_to_operators_alone(self):
        story = Story(verifiers=["v"])
        story.send("Probe", candidate_id="c")
        story.submit()
        advice = story.answer()
        assert (advice.action, advice.p_defect) == ("reject", accepted().latest().p_defect)
        assert "it is a probe" in story.log.of("EvidenceStateDelta", kind="probe")[-1].reasons[0]

    def test_an_unknown_author_is_named_and_registering_it_resolves_the_doubt(self):
        story = Story(verifiers=["v"])
        story.unit()
        story.candidate(worker="newcomer")
        assert "newcomer is unknown" in story.answer().reasons[0]
        story.worker("newcomer")
        assert story.actions() == ["escalate", "accept"]

    def test_two_model_families_meet_a_floor_of_one_whoever_wrote_it(self):
        story = Story(verifiers=["v1", "v2"])
        story.unit()
        story.candidate(worker="newcomer")
        assert (story.answer().action, sorted(story.asked())) == ("accept", ["v1", "v2"])


def test_green_work_is_never_rejected_however_weak_the_checks_have_proved():
    story = Story(verifiers=["v"])
    items = [{"item_id": str(n), "good": n % 2 == 0, "verdicts": {"v": "accept"}} for n in range(200)]
    story.send("GateAudit", audit_id="blind", items=items)
    story.submit()
    assert story.answer().action == "escalate"


def test_a_revised_rejection_sends_the_unit_to_another_worker_and_an_overruling_calls_it_back():
    story = Story(workers=["ada", "bob"], verifiers=["v"])
    story.submit(max_attempts=2)
    story.answer()
    (retry,) = decide(story, "reject").workers
    assert only(decide(story, "accept").recommendations).revoked_workers == (retry,)
    assert not story.busy()


class TestReopening:
    def test_an_attempt_that_was_cut_short_is_made_again(self):
        story = Story()
        story.unit()
        story.send("Cancel", work_unit_id="u")
        assert story.unit().workers == ["ada"]

    def test_an_event_from_before_the_cancellation_reopens_nothing(self):
        story = Story()
        story.unit()
        story.wait(60)
        story.send("Cancel", work_unit_id="u")
        assert not story.unit(at=at(0)).routes

    def test_nor_does_an_old_cancellation_close_it_again(self):
        story = Story()
        story.unit()
        story.send("Cancel", work_unit_id="u")
        story.wait(60)
        story.unit()
        assert not story.send("Cancel", work_unit_id="u", at=at(0)).routes


def test_a_worker_cannot_supersede_a_rivals_candidate_in_either_order():
    story = Story(workers=["ada", "bob"], verifiers=["v"])
    story.unit()
    story.candidate("first")
    assert "another worker's" in story.candidate("grab", worker="bob", by="bob", supersedes="first").refusal
    story.candidate("early", worker="bob", by="bob", supersedes="second")
    assert not story.candidate("second").recommendations


def test_the_hooks_refuse_a_critical_unit_restated_as_low_risk():
    story = Story(verifiers=["v"])
    story.unit(risk="critical")
    candidate = {"candidate_id": "c", "work_unit_id": "u", "worker_id": "ada"}
    with pytest.raises(AveError, match="already names a different work unit"):
        select_verifiers(candidate, {"work_unit_id": "u", "task_class": "code", "risk": "low"}, story.engine)


class TestOneHugeCost:
    @pytest.mark.parametrize("where", ["unit", "candidate", "result", "attempt"])
    def test_it_holds_up_others_for_about_an_hour_at_most(self, where):
        story = Story(verifiers=["v"], review_capacity=10, compute_capacity=10)
        story.unit(**{"review_cost": 1e9, "compute_cost": 1e9} if where == "unit" else {})
        story.candidate(**{"candidate": {"review_cost": 1e9}, "attempt": {"cost": 1e9}}.get(where, {}))
        story.verdict("c", "v", **{"cost": 1e9} if where == "result" else {})
        assert not story.unit("next").workers
        assert story.wait(1.1 * HOUR).workers == ["ada"]

    def test_and_not_at_all_once_it_is_cancelled(self):
        story = Story(verifiers=["v"], review_capacity=10)
        story.unit()
        story.candidate(review_cost=1e9)
        story.send("Cancel", work_unit_id="u")
        assert story.unit("next").workers == ["ada"]


class TestAChangedWaitReachesWorkThatIsWaiting:
    def waiting(self):
        story = Story(verifiers=["v"], max_wait_s=2 * DAY)
        story.submit(human_checkpoint=True)
        story.answer()
        story.unit("stuck", required_capabilities=["gpu"])
        story.wait(DAY)
        return story

    def test_shorter(self):
        outputs = self.waiting().send("PolicyUpdate", max_wait_s=HOUR)
        assert (only(outputs.routes).cause, only(outputs.recommendations).basis) == ("waited", "timeout")

    def test_longer(self):
        story = self.waiting()
        story.send("PolicyUpdate", max_wait_s=9 * DAY)
        quiet, due = story.wait(7 * DAY), story.wait(2 * DAY)
        assert not quiet.routes and not quiet.recommendations
        assert due.routes and due.recommendations

    def test_for_members_and_held_events(self):
        story = Story(verifiers=["v"])
        story.submit()
        story.unit("running")
        story.verdict("unknown", "v")
        story.worker("ada", timeout_s=DAY)
        story.verifier("v", timeout_s=DAY)
        story.send("PolicyUpdate", early_hold_s=DAY)
        assert {output.type for output in story.wait(2 * HOUR)} == {"EvidenceStateDelta"}
