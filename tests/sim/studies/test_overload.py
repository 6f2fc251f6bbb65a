import pytest

from ave_sim.studies.policies import lacking
from ave_sim.studies.promises import LEAST_OVERLOAD, LONGEST_QUEUE_WINDOWS, OVERLOAD, OVERLOADED
from ave_sim.studies.runs import Cell, Results, run_one

UNITS = 600


@pytest.fixture(scope="module")
def results():
    return Results([OVERLOADED], [0, 1], UNITS).gather()


def test_the_surge_is_three_times_capacity_and_forces_shedding(results):
    assert min(results.values(OVERLOADED, "offered_load")) >= LEAST_OVERLOAD
    assert min(results.values(OVERLOADED, "expired")) > 0


@pytest.mark.parametrize("claim", OVERLOAD, ids=lambda claim: claim.text)
def test_under_overload(results, claim):
    outcome, evidence = claim.judge(results)
    assert outcome == "pass", evidence


def test_without_deferral_the_queue_runs_away():
    run = run_one((Cell(OVERLOADED.world, lacking("deferral")), 0, 2 * UNITS))
    assert run.measures["longest_queue_windows"] > LONGEST_QUEUE_WINDOWS
