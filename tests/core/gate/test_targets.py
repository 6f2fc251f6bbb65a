import copy
import random

import pytest

from ave_core import Pool
from ave_core.events.parsing import parse_event
from benchmarks.team import Conditions, Team, error_rate, share_alone

TARGET = 0.05


def team_with_history(seed=0, **conditions):
    team = Team(seed, Conditions(**conditions), escape_target=TARGET, false_reject_target=0.2)
    team.send(team.gate_audit(500))
    return team


def accepted(requests):
    return sum(one.decided_alone("accept") for one in requests) / len(requests)


def row(team, side="accept"):
    return next(one for one in team.report()["gate"]["targets"] if one["side"] == side)


def heard(team, kind):
    """A list that gathers the team's outputs of one type from now on."""
    found = []
    team.listener = lambda event, outputs: found.extend(output for output in outputs if output.type == kind)
    return found


def test_a_new_pool_escalates_everything_and_earns_its_autonomy():
    team = Team(0, escape_target=TARGET, false_reject_target=0.2)
    deltas = heard(team, "EvidenceStateDelta")
    first = team.play(25)
    assert {(one.advice.action, one.advice.basis) for one in first} == {("escalate", "doubt")}
    assert row(team)["status"] == "learning" and 30 < row(team)["more_labels"] <= 45
    later = team.play(775)
    assert share_alone(later[-300:]) > 0.6 and error_rate(later) <= TARGET
    assert row(team)["status"] == "holding"
    assert row(team)["share"] == pytest.approx(accepted(later[-200:]), abs=0.15)
    assert any(delta.kind == "gate" and delta.after.get("earned") for delta in deltas)
    assert team.checks.total() < 0.9 * 3 * 800, "checks are bought only where they may save a person"


def test_audits_are_likelier_near_the_limit_and_drawn_at_their_stated_probability():
    advice = [one.advice for one in team_with_history().play(500) if one.decided_alone("accept")]
    advice.sort(key=lambda one: one.p_defect)
    assert 0.02 <= advice[0].audit_propensity < advice[-1].audit_propensity / 2
    assert sum(one.audit for one in advice) == pytest.approx(sum(one.audit_propensity for one in advice), rel=0.5)


def test_a_gate_audit_earns_autonomy_on_the_first_day():
    team = team_with_history()
    assert "every verifier is asked" in team.report()["gate"]["summary"][0]
    assert accepted(team.play(60)) > 0.4
    assert "every verifier is asked" not in team.report()["gate"]["summary"][0]


def test_a_gate_audit_that_a_model_could_only_memorise_earns_none():
    team, rng = Team(0, escape_target=TARGET), random.Random(0)
    audit = team.gate_audit(300)
    for item in audit["items"]:
        item.update(good=rng.random() > 0.2, features={f"noise{n}": rng.random() for n in range(30)})
    team.send(audit)
    assert accepted(team.play(20)) == 0
    assert row(team)["status"] == "out_of_reach" and "cannot accept" in team.report()["gate"]["summary"][0]


def test_people_who_are_often_wrong_put_a_strict_target_out_of_reach():
    team = Team(0, Conditions(people_wrong=0.15), escape_target=0.03)
    assert accepted(team.play(500)) < 0.05
    assert row(team)["status"] == "out_of_reach"


def test_a_sliver_that_no_labels_would_win_is_not_called_learning():
    team = Team(1, Conditions(people_wrong=0.05), escape_target=0.02, false_reject_target=0.1)
    team.play(1500), team.play(1500)
    assert row(team)["status"] == "out_of_reach" and row(team)["safest_rate"] > 0.02


@pytest.mark.parametrize(
    ("change", "subject"),
    [({"sharpness": {"review": 0.0}}, "review"), ({"defect_rates": {"ada": 0.7, "bo": 0.12, "cy": 0.2}}, "ada")],
)
def test_a_change_is_named_and_dated_and_the_gate_tightens_to_pay_back_its_escapes(change, subject):
    team = team_with_history(sharpness={"review": 3.5}, defect_rates={"ada": 0.1, "bo": 0.15, "cy": 0.25})
    before = team.play(700)
    assert not team.report()["gate"]["changes"]
    vars(team.conditions).update(change)
    team.play(900)
    found = team.report()["gate"]["changes"][0]
    assert found["subject"] == subject and subject in found["text"]
    assert 500 < found["began_candidate"] < found["noticed_candidate"]
    after = team.play(900)
    assert accepted(after) < accepted(before) - 0.2
    assert accepted(after) * error_rate(after) < 0.6 * accepted(before) * TARGET


def test_a_lapsed_reviewers_high_score_earns_no_more_than_its_pass():
    def belief(score, lapse_odds):
        team = team_with_history(sharpness={"review": 3.5})
        team.engine.pool().context.model.evidence.trust["review"].seen.lapse_odds = lapse_odds
        team.send({"type": "Verifier", "verifier_id": "review", "automatic": True})
        one = team.draw()
        one.results = {"tests": {"verdict": "reject"}, "review": {"verdict": "accept", "score": score}}
        team.draw = lambda: one
        return team.play(1)[0].advice.p_defect

    assert belief(7.0, lapse_odds=0.0) < belief(4.0, lapse_odds=0.0)
    assert belief(7.0, lapse_odds=100.0) == belief(4.0, lapse_odds=100.0)


def test_a_batch_whose_failures_finish_first_is_no_change():
    team = team_with_history()
    team.play(150)
    waiting = []
    team._result = lambda candidate, verifier: waiting.append((candidate, verifier)) or {"type": "Tick"}
    team.play(400)
    while waiting:
        batch = [Team._result(team, *asked) for asked in waiting]
        waiting.clear()
        for result in sorted(batch, key=lambda result: result["verdict"] == "accept"):
            team.send(result)
    assert not team.report()["gate"]["changes"]


def test_unanswered_audits_wind_autonomy_down_slowly_and_answers_restore_it():
    team = team_with_history(per_day=30.0)
    before = accepted(team.play(200))
    team.conditions.audits_answered = team.conditions.escalations_answered = 0.0
    team.play(75)
    assert accepted(team.play(15)) > before - 0.3 and row(team)["share"] > before - 0.1, "a weekend changes nothing"
    shares = []
    for _ in range(4):
        team.play(150)
        shares.append(row(team)["share"])
    assert row(team)["status"] == "unanswered"
    assert shares[0] > before / 2 and shares[-1] < before / 2
    team.conditions.audits_answered = team.conditions.escalations_answered = 1.0
    team.play(200)
    assert row(team)["share"] > before - 0.2


def test_reported_escapes_tighten_the_gate_though_no_audit_found_them():
    team = team_with_history()
    unaudited = [one for one in team.play(300) if one.decided_alone("accept") and not one.advice.audit]
    share = row(team)["share"]
    for one in unaudited[:40]:
        team.send({"type": "Outcome", "candidate_id": one.name, "good": False, "source": "incident"})
    assert row(team)["status"] == "over" and row(team)["share"] < share - 0.15


def test_routing_waits_for_people_who_are_behind():
    team = Team(0, Conditions(escalations_answered=0.0), escape_target=TARGET, false_reject_target=0.1)
    routes = heard(team, "RouteDecision")
    requests = team.play(50)
    assert {route.status for route in routes} == {"routed"}
    team.send({"type": "WorkUnit", "work_unit_id": "next", "task_class": "code"})
    assert routes[-1].status == "deferred" and "human attention" in routes[-1].reasons[-1]
    assert team.report()["gate"]["people_behind"]
    team.send({"type": "HumanDecision", "candidate_id": requests[0].name, "action": "reject"})
    assert (routes[-1].work_unit_id, routes[-1].status) == ("next", "routed")


def test_a_risk_class_earns_its_own_target():
    team = team_with_history()
    team.send({"type": "PolicyUpdate", "risk_targets": {"medium": {"escape_target": 0.001}}})
    assert accepted(team.play(30)) > 0.4
    team.conditions.risk = "medium"
    assert accepted(team.play(30)) == 0
    team.send({"type": "PolicyUpdate", "risk_targets": {}})
    assert accepted(team.play(30)) > 0.3


def test_only_the_word_none_lifts_a_target():
    team = Team(0, escape_target=TARGET)
    team.send({"type": "PolicyUpdate", "escape_target": None})
    assert accepted(team.play(10)) == 0
    team.send({"type": "PolicyUpdate", "escape_target": "none"})
    assert accepted(team.play(10)) > 0.5 and team.report()["gate"]["status"] is None


@pytest.mark.parametrize("value", [0, 1, 2, "2%", -0.1])
def test_a_target_that_is_no_share_is_refused_by_name(value):
    (letter,) = Team(0).engine.handle({"type": "PolicyUpdate", "escape_target": value})
    assert "escape_target" in letter.reason and "0.02 for 2%" in letter.reason


def test_a_restored_pool_decides_as_one_that_never_stopped():
    team = team_with_history()
    team.play(150)
    original = team.engine.pool()
    twin = Pool.restore(original.snapshot(), copy.deepcopy(original.context.history))
    twin.report()

    def compare(event, outputs):
        assert [one.model_dump_json() for one in twin.step([parse_event(event)])] == [
            one.model_dump_json() for one in outputs
        ]

    team.listener = compare
    team.play(150)
    assert twin.snapshot() == original.snapshot()
