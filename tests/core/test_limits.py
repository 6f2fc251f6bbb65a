"""Input at a limit is taken, and input past it is refused by name. The large tables' limits are lowered."""

import json
from functools import reduce

import pytest

from ave_core import Engine, limits
from tests.core.story import HOUR, Story, only

UNIT = {"type": "WorkUnit", "work_unit_id": "u", "task_class": "code"}
RESULT = {"type": "VerificationResult", "candidate_id": "c", "verifier_id": "v", "verdict": "accept"}
DECISION = {"type": "HumanDecision", "candidate_id": "c", "action": "accept"}
TESTED_APART = {"GATE_AUDIT_ITEMS", "MAGNITUDE", "RULINGS", "REMEMBERED_PER_UNIT"}


def push(story, number, **fields):
    story.unit()
    return story.candidate(f"c{number}", supersedes=f"c{number - 1}" if number else None, **fields)


FIELDS = {
    "NAME_CHARS": ("work_unit_id", lambda n: UNIT | {"work_unit_id": "x" * n}),
    "LIST_ITEMS": ("required_validators", lambda n: UNIT | {"required_validators": list(map(str, range(n)))}),
    "META_BYTES": ("meta", lambda n: UNIT | {"meta": "x" * (n - 2)}),
    "NESTING": ("meta", lambda n: UNIT | {"meta": reduce(lambda inner, _: [inner], range(n), 0)}),
    "AMOUNT": ("value", lambda n: UNIT | {"value": n}),
    "ATTEMPTS": ("max_attempts", lambda n: UNIT | {"max_attempts": n}),
    "RUNS": ("run", lambda n: RESULT | {"run": n}),
    "FEATURES": ("features", lambda n: UNIT | {"features": dict.fromkeys(map(str, range(n)), 1)}),
    "REASON_CHARS": ("reason", lambda n: DECISION | {"reason": "x" * n}),
    "EVENT_BYTES": ("the event", lambda n: json.dumps(UNIT).ljust(n)),
}

TABLES = {
    "POOLS": lambda story, n: story.worker("w", pool=f"p{n}" if n else "default"),
    "WORKERS": lambda story, n: story.worker(f"w{n}"),
    "VERIFIERS": lambda story, n: story.verifier(f"v{n}"),
    "TASK_CLASSES": lambda story, n: story.unit(f"u{n}", task_class=f"k{n}"),
    "OPEN_UNITS": lambda story, n: story.unit(f"u{n}"),
    "OPEN_CANDIDATES": lambda story, n: story.unit() and story.candidate(f"c{n}"),
    "REQUIRED_VALIDATORS": lambda story, n: push(story, n, required_validators=[f"v{n}"]),
    "AUTHORS": lambda story, n: push(story, n, worker=f"w{n}"),
    "CANDIDATES_PER_DIGEST": lambda story, n: push(story, n, digest="same"),
    "EARLY_EVENTS": lambda story, n: story.verdict(f"c{n}", "v"),
}


def test_every_limit_is_tested():
    assert {name for name in vars(limits) if name.isupper()} == {*FIELDS, *TABLES, *TESTED_APART}


@pytest.mark.parametrize("name", FIELDS)
def test_a_field(name):
    (field, make), limit = FIELDS[name], getattr(limits, name)
    assert "DeadLetter" not in [output.type for output in Engine().handle(make(limit))]
    letter = only(Engine().handle(make(limit + 1)))
    assert letter.reason.startswith(field)
    assert str(int(limit)) in letter.reason


@pytest.mark.parametrize("name", TABLES)
def test_a_table(name, monkeypatch):
    story = Story(workers=())
    monkeypatch.setattr(limits, name, 3)
    for number in range(3):
        assert not TABLES[name](story, number).letters
    assert "limit of 3" in TABLES[name](story, 3).refusal


def test_a_score():
    assert only(Engine().handle(RESULT | {"score": limits.MAGNITUDE})).type != "DeadLetter"
    assert only(Engine().handle(RESULT | {"score": 2 * limits.MAGNITUDE})).reason.startswith("score")


def test_a_gate_audit():
    items = [{"item_id": "i", "good": True, "verdicts": {}}] * (limits.GATE_AUDIT_ITEMS + 1)
    assert str(limits.GATE_AUDIT_ITEMS) in Story().send("GateAudit", audit_id="a", items=items).refusal


def test_any_number_of_legs_takes_bounded_room_and_a_last_red_one_still_counts():
    story = Story()
    story.verifier("ci", validators=["unit"], automatic=True)
    story.submit(required_validators=["unit"])
    story.answer()
    for number in range(2 * limits.LIST_ITEMS):
        story.verdict("c", "ci", validators=[f"leg {number}"])
    story.verdict("c", "ci", "reject", validators=["unit"])
    assert story.actions() == ["accept", "reject"]
    assert all(len(run.validators) <= limits.LIST_ITEMS for run in story.case().votes["ci"].runs)


def test_no_chain_of_pushes_makes_a_large_output():
    story = Story(verifiers=["v"])
    story.submit("c0")
    for push in range(1, 19):
        names = [f"{push} {number}".ljust(limits.NAME_CHARS) for number in range(limits.LIST_ITEMS)]
        story.candidate(f"c{push}", "c0", supersedes=f"c{push - 1}", required_validators=names)
    assert "limit of 512 required validators" in story.log.letters[0].reason
    assert max(len(output.model_dump_json()) for output in story.log) < 400_000


def test_only_so_many_peoples_decisions_are_kept_and_an_objection_outlasts_approvals(monkeypatch):
    story = Story(verifiers=["v"])
    story.submit()
    story.answer()
    monkeypatch.setattr(limits, "RULINGS", 2)
    for person, action in [("a", "accept"), ("b", "accept"), ("c", "reject"), ("d", "reject"), ("e", "reject")]:
        story.send("HumanDecision", candidate_id="c", action=action, by=person)
    assert (story.latest().action, len(story.case().rulings)) == ("reject", 2)


def test_a_unit_remembers_only_so_many_candidates(monkeypatch):
    story = Story(verifiers=["v"])
    story.unit()
    monkeypatch.setattr(limits, "REMEMBERED_PER_UNIT", 2)
    for number in range(8):
        story.candidate(f"c{number}")
        story.answer(f"c{number}", default="reject" if number % 2 else "accept")
    unit = story.engine.pool().context.find_unit("u")
    assert (unit.accepted, len(unit.failed_workers)) == (["c4", "c6"], 2)


def test_a_retired_worker_gives_up_its_place_and_not_its_record(monkeypatch):
    story = Story(workers=["ada", "bob"], verifiers=["v"])
    monkeypatch.setattr(limits, "WORKERS", 2)
    story.unit()
    story.candidate(worker="ada")
    story.answer()
    assert "limit of 2" in story.worker("cy").refusal
    story.worker("ada", available=False)
    story.worker("bob", available=False)

    assert not story.worker("cy").letters

    assert (list(story.report()["workers"]), story.record("cy")) == (["cy", "bob"], (0, 0))
    assert story.unit("next").workers == ["cy"]
    assert not story.outcome("c", False, "incident").letters


def test_pools_that_hold_nothing_use_up_no_limit(monkeypatch):
    story = Story()
    monkeypatch.setattr(limits, "POOLS", 2)
    for number in range(5):
        assert not story.send("Tick", pool=f"empty {number}").letters
    assert not story.worker("w", pool="second").letters
    assert story.worker("w", pool="third").letters
    story.worker("w", pool="second", available=False)
    assert not story.worker("w", pool="third").letters


def test_settled_work_makes_room(monkeypatch):
    story = Story()
    monkeypatch.setattr(limits, "OPEN_UNITS", 1)
    story.unit("first")
    assert story.unit("second").letters
    story.wait(2 * HOUR)
    assert story.unit("second").workers == ["ada"]


def test_past_the_backlogs_bound_the_least_valuable_work_is_shed_openly():
    story = Story(max_deferred=2)
    story.worker("ada", capacity=20)
    for number in range(20):
        story.unit(f"running{number}")
    story.unit("cheap", value=0.1)
    story.unit("dear", value=10)
    shed = story.unit("usual").routes[-1]
    assert (shed.work_unit_id, shed.status, shed.cause) == ("cheap", "expired", "shed")


def test_amounts_too_small_to_divide_by_count_as_zero():
    story = Story()
    story.verifier("v", cost=5e-324)
    story.submit(review_cost=5e-324, compute_cost=5e-324, value=5e-324)
    assert story.answer().action == "accept"


def test_a_refusal_is_short_and_speaks_json():
    unit, deep = {"type": "WorkUnit", "work_unit_id": "u", "task_class": "code"}, {}
    for _ in range(1000):
        deep = {"a": deep}
    assert len(Engine().handle(unit | {"meta": deep})[0].reason) < 200
    assert Engine().handle(unit | {"required_validators": "ci"})[0].reason == "required_validators: should be a list"
