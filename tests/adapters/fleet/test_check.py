import re

import pytest

from ave_adapters.fleet.check import check, reach
from ave_adapters.fleet.file import fleet_of
from benchmarks.team import Team

SOUND = {
    "workers": {"ada": {"family": "a"}},
    "verifiers": {"ci": {"family": "ci", "validators": ["unit"]}, "r1": {"family": "b"}, "r2": {"family": "c"}},
}


def findings(**changes):
    document = SOUND | {name: SOUND.get(name, {}) | entries for name, entries in changes.items()}
    return [f"{found.level} {found.code}: {found.message}" for found in check(fleet_of(document, "fleet"))]


def test_a_sound_fleet_has_no_findings():
    work = {"code": {"risk": "critical", "required_validators": ["unit"], "human_checkpoint": True}}
    assert findings(work=work) == []


@pytest.mark.parametrize(
    "verifiers",
    [
        {"r2": {"family": "a"}},
        {"r2": {"family": "b"}},
        {"r2": {"family": "c", "capacity": 0}},
        {"r2": {"family": "c", "available": False}},
        {"r1": {"family": "b", "kind": "static"}, "r2": {"family": "c", "kind": "static"}},
    ],
    ids=["the author's family", "one family", "no slots", "away", "two linters"],
)
def test_a_floor_that_no_panel_can_meet(verifiers):
    high, critical = findings(verifiers=verifiers)
    assert high.startswith("error floor: high risk work by ada needs 3 independent verifier families and has 2")
    assert "critical risk" in critical
    lowered = findings(verifiers=verifiers, workers={"ada": {"family": "a", "max_risk": "medium"}})
    assert lowered == ["warning risk-ceiling: no worker takes work above risk 0.3"]


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"work": {"ui": {"required_validators": ["e2e"]}}}, "error validator: work ui requires e2e, which no"),
        ({"work": {"ml": {"required_capabilities": ["gpu"]}}}, "error infeasible: work ml cannot be routed"),
        (
            {"work": {"core": {"min_families": 4}}},
            "error escalates: work core by ada always escalates: 3 independent families",
        ),
        (
            {
                "verifiers": {"ada": {"family": "x", "validators": ["e2e"]}},
                "work": {"ui": {"required_validators": ["e2e"]}},
            },
            "error escalates: work ui by ada always escalates: the required e2e has not passed",
        ),
        ({"workers": {"ada": {"family": "a", "capacity": 0}}}, "error no-worker"),
        ({"policy": {"review_capacity": 0}}, "error no-budget"),
        ({"policy": {"audit_rate": 0}}, "warning no-audits"),
        ({"policy": {"preset": "capability-static"}}, "warning floors-off"),
        ({"policy": {"separate_operators": True}}, "warning separation: separate_operators does not cover ada, ci"),
        ({"verifiers": {"r3": {"family": "d", "automatic": True, "capacity": 0}}}, "warning automatic-capacity"),
    ],
)
def test_each_finding(changes, expected):
    (found,) = findings(**changes)
    assert found.startswith(expected)


def test_only_the_workers_that_are_separated_from_a_validator_are_stuck():
    operators = {"ada": "acme", "bob": "zenith", "cy": "acme"}
    found = findings(
        policy={"separate_operators": True},
        workers={name: {"family": name, "operator": operator} for name, operator in operators.items()},
        verifiers={"browser": {"family": "x", "operator": "acme", "validators": ["e2e"]}},
        work={"ui": {"required_validators": ["e2e"]}},
    )
    assert [line.partition(" always")[0] for line in found if "escalates" in line] == [
        "error escalates: work ui by ada, cy"
    ]


def test_a_floor_that_only_a_human_completes_is_a_warning():
    assert findings(verifiers={"r2": {"family": "c", "kind": "human"}})[0].startswith("warning human-floor")


def test_a_fleet_of_nobody():
    codes = [found.code for found in check(fleet_of({"policy": {}, "work": {"code": None}}, "fleet"))]
    assert codes == ["no-worker", "no-verifier", "infeasible"]


def test_a_target_is_rehearsed_without_errors_and_says_how_many_labels_it_needs():
    fleet = fleet_of(SOUND | {"policy": {"escape_target": 0.02}, "work": {"code": {"risk": "high"}}}, "fleet")
    assert check(fleet) == []
    needs, share = (note.message for note in reach(fleet))
    assert "at least 114 more" in needs and "0% of its work" in share


def test_a_files_target_is_tried_on_the_pools_labels():
    team = Team(0)
    team.send(team.gate_audit(600))
    (note,) = reach(fleet_of({"policy": {"escape_target": 0.05}}, "fleet"), team.engine.pool())
    assert re.match(r"At the escape target of 5%, AVE can accept [6-9]\d% of the work alone", note.message)
