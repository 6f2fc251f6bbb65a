from collections import Counter

import pytest

from ave_core import route
from tests.core.closed_loop import Loop


def fleet(seed=0, workers=(), **policy):
    loop = Loop(seed, audit_rate=0.2, **policy)
    loop.verifier("tests", kind="test")
    for name, cost in workers:
        loop.worker(name, cost=cost)
    return loop


@pytest.mark.parametrize("seed", range(3))
def test_work_goes_to_the_worker_that_succeeds_in_each_class(seed):
    loop = fleet(seed, [("coder", 1), ("writer", 1)])
    loop.succeeds = lambda worker, kind, hardness: hardness < (0.9 if (worker == "coder") == (kind == "code") else 0.4)
    loop.play(300, ("code", "docs"))
    seen = loop.play(100, ("code", "docs"))
    assert seen["coder", "code"] + seen["writer", "docs"] > 85


def test_the_cheaper_of_two_equal_workers_gets_the_work():
    seen = Counter()
    for seed in range(8):
        loop = fleet(seed, [("dear", 10), ("cheap", 1), ("usual", 3)])
        loop.play(400)
        seen += loop.play(200)
    assert seen["dear"] < 0.1 * 8 * 200


def test_under_a_budget_cheap_workers_go_first_and_the_strong_one_rescues():
    loop = fleet(workers=[("cheap", 0.1), ("strong", 3)], compute_capacity=16)
    loop.succeeds = lambda worker, kind, hardness: hardness < (0.95 if worker == "strong" else 0.65)
    loop.play(300, max_attempts=2)
    seen = loop.play(200, max_attempts=2)
    assert seen["cheap", 1] > 150
    assert seen["accept", True] > 175


def test_recorded_propensities_are_the_frequencies_of_the_picks():
    loop = fleet(workers=[("a", 1), ("b", 1), ("c", 1.2)])
    units = ({"work_unit_id": str(n), "task_class": "code"} for n in range(3000))
    picks = [route(unit, None, loop.engine).assignments[0] for unit in units]
    stated = {pick.worker_id: pick.propensity for pick in picks}
    assert sum(stated.values()) == pytest.approx(1)
    for worker, count in Counter(pick.worker_id for pick in picks).items():
        assert count / len(picks) == pytest.approx(stated[worker], abs=0.03)


@pytest.mark.parametrize(("risk", "cap"), [("low", 0.7), ("high", 0.4)])
def test_a_favourite_family_is_held_to_its_share_of_running_work(risk, cap):
    loop = fleet()
    for name, fit in ("star", 1.0), ("second", 0.2), ("third", 0.2):
        loop.worker(name, skills={"code": fit})
    workers = [loop.unit(f"u{n}", risk=risk).workers[0] for n in range(100)]
    assert workers.count("star") == pytest.approx(100 * cap, abs=1)


def test_the_archive_holds_verified_workers_and_forgets_a_replaced_version():
    loop = fleet(workers=[("able", 1), ("hopeless", 1)])
    loop.succeeds = lambda worker, kind, hardness: worker == "able"
    loop.play(60)
    assert {(cell["worker_id"], *cell["verifier_ids"]) for cell in loop.report()["archive"]} == {("able", "tests")}
    loop.worker("able", version="2")
    assert loop.report()["archive"] == []


def test_the_archive_steers_routing_only_when_switched_on():
    loop = fleet(workers=[("able", 1)])
    loop.play(30)
    assert "archive" not in loop.unit("before").routes[0].reasons[0]
    loop.send("PolicyUpdate", mechanisms={"archive": True})
    assert "archive 1.06" in loop.unit("after").routes[0].reasons[0]
