import msgspec
import pytest

from ave_core import Engine
from ave_core.cohorts import fold
from ave_core.errors import Refused
from ave_core.events.cohorts import limits
from ave_core.events.cohorts.events import Agenda, Finding
from tests.core.cohorts.builders import cohort, converging


def agenda(*losses, generation=1, agenda_id="a"):
    contracts = [
        {"peer_id": f"p{n}", "task": "anything", "planned_dimensions": {"loss": loss}} for n, loss in enumerate(losses)
    ]
    return {
        "type": "Agenda",
        "agenda_id": agenda_id,
        "generation": generation,
        "peer_contracts": contracts,
        "diversity_dimensions": ["Loss"],
    }


def finding(n, loss, generation=1):
    names = {"finding_id": f"f{generation}.{n}", "peer_id": f"p{n}", "design_dimensions": loss and {"loss": loss}}
    return {"type": "Finding", "generation": generation, **names}


def generations(*events):
    engine = Engine()
    for event in events:
        assert all(output.type != "DeadLetter" for output in engine.handle(event))
    return engine.pool("default").report()["cohorts"]["generations"]


def test_planned_against_realised():
    findings = [finding(0, "L1"), finding(1, "l1"), finding(2, None), finding(9, "l1")]
    assert generations(agenda("l1", "l2", "huber", "huber"), *findings) == [
        {
            "generation": 1,
            "plans": 4,
            "findings": 4,
            "pairing_coverage": 0.75,
            "plans_without_finding": 1,
            "findings_without_plan": 1,
            "axes": {
                "loss": {
                    "planned": {
                        "hhi": 0.375,
                        "sample_size": 4,
                        "missing_rate": 0,
                        "dominant": "huber",
                        "dominant_share": 0.5,
                    },
                    "realised": {
                        "hhi": 1,
                        "sample_size": 3,
                        "missing_rate": 0.25,
                        "dominant": "l1",
                        "dominant_share": 1,
                    },
                    "pairs": 2,
                    "pairs_changed": 1,
                    "hhi_change": 0.625,
                    "drift": "collapsed",
                    "trend": None,
                }
            },
        }
    ]


def test_a_finding_is_never_filled_from_its_plan():
    axis = generations(agenda("l1"), finding(0, None))[0]["axes"]["loss"]
    assert (axis["realised"]["hhi"], axis["realised"]["missing_rate"], axis["drift"]) == (None, 1, None)


def test_drift_and_trend():
    events = []
    for number, (planned, built) in enumerate([("aa", "aa"), ("aa", "ab"), ("ab", "cd"), ("ab", "cc")], 1):
        events.append(agenda(*planned, generation=number, agenda_id=planned + built))
        events += [finding(n, loss, number) for n, loss in enumerate(built)]
    assert [(one["axes"]["loss"]["drift"], one["axes"]["loss"]["trend"]) for one in generations(*events)] == [
        ("preserved", None),
        ("broadened", "broadening"),
        ("preserved", "steady"),
        ("collapsed", "narrowing"),
    ]


def test_findings_may_arrive_before_their_agenda():
    events = [agenda("l1", "l2"), finding(0, "l1"), finding(1, 0.5)]
    assert generations(*events) == generations(*reversed(events))


def test_bad_planned_values_only_warn():
    event = agenda({"nested": 1}, " ", "l1", "l1")
    event["peer_contracts"][2]["planned_dimensions"] = {"colour": "red"}
    del event["peer_contracts"][3]["planned_dimensions"]
    assert Engine().handle(event)[0].warnings == [
        "p0: planned_dimensions.loss is nested",
        "p1: planned_dimensions.loss is blank",
        "p2: planned_dimensions.loss is missing",
        "p2: planned_dimensions.colour is not a declared dimension",
        "p3: planned_dimensions is missing",
    ]


def test_an_allocation_is_the_plan_of_its_generation_on_the_six_labels():
    built = {
        "type": "Finding",
        "finding_id": "f",
        "generation": 0,
        "peer_id": "peer_0",
        "design_dimensions": {"Mechanism family": "attn"},
    }
    (first,) = generations(cohort(*converging(2), qd={"label_synonyms": {"attn": "attention"}}), built)
    family = first["axes"]["mechanism_family"]
    assert (len(first["axes"]), family["planned"]["hhi"], family["pairs"], family["pairs_changed"]) == (6, 0.5, 1, 0)


@pytest.mark.parametrize(
    ("event", "changed"),
    [
        (cohort(*converging()), {"generation": 1}),
        (agenda("l1"), {"peer_contracts": []}),
        (finding(0, "l1"), {"generation": 2}),
    ],
)
def test_a_repeat_counts_once_and_a_reused_id_is_refused(event, changed):
    engine = Engine()
    assert engine.handle(event)
    before = engine.pool("default").report()["cohorts"]
    reordered = {"peers": event["peers"][::-1]} if "peers" in event else {}
    assert engine.handle(event | reordered | {"meta": "again"}) == []
    assert "was already used for other content" in engine.handle(event | changed)[0].reason
    assert engine.pool("default").report()["cohorts"] == before


def test_the_state_is_bounded_and_survives_a_snapshot(monkeypatch):
    for name in ("GENERATIONS", "REMEMBERED_IDS", "FINDINGS_PER_GENERATION"):
        monkeypatch.setattr(limits, name, 3)
    state = fold.CohortState()

    def apply(event):
        nonlocal state
        state = msgspec.msgpack.decode(msgspec.msgpack.encode(state), type=fold.CohortState)
        fold.apply(state, {"Agenda": Agenda, "Finding": Finding}[event["type"]](**event), lambda *_, **__: None)

    for number in range(5):
        apply(agenda("l1", generation=number, agenda_id=f"{9 - number}"))
    assert sorted(state.seen) == [f"agenda_id '{n}'" for n in "567"]
    for number in (100, 101, 102):
        apply(finding(0, "l1", number))
    assert sorted(state.generations) == [3, 4, 102]
    with pytest.raises(Refused, match="older than the 3 generations"):
        apply(finding(0, "l1", 0))
    for n in range(3):
        apply(finding(n, "l1", 4))
    with pytest.raises(Refused, match="limit of 3 findings"):
        apply(finding(3, "l1", 4))
