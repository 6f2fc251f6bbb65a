from itertools import combinations

import numpy as np
import pytest

from ave_sim.gate_audit.panels import Panel, choose, enough, loss_without_panel, search


def noisy(seed, rows, error_rates):
    rng = np.random.default_rng(seed)
    good = rng.random(rows) < 0.5
    return (good[:, None] ^ (rng.random((rows, len(error_rates))) < error_rates)).astype(np.int8), good


@pytest.mark.parametrize("seed", range(12))
def test_the_search_finds_what_trying_every_panel_finds(seed):
    rng = np.random.default_rng(seed)
    votes, good = noisy(seed, int(rng.integers(2, 200)), rng.uniform(0.1, 0.6, 6))
    votes[rng.random(votes.shape) < (0, 0.05, 0.3, 0.7)[seed % 4]] = -1
    costs, escape_cost = rng.choice([0, 0.1, 1, 2.5], 6), (1, 4, 0.3)[seed % 3]
    every = [
        Panel(members, needed, costs[list(members)].sum())
        for size in range(1, 7)
        for members in combinations(range(6), size)
        for needed in range(1, size + 1)
    ]
    unanswered = loss_without_panel(good, escape_cost)
    loss = {panel: panel.losses(votes, good, escape_cost, unanswered).sum() for panel in every}
    whole = search(votes, good, costs, escape_cost)
    assert whole.exhaustive
    for budget in {panel.cost for panel in every}:
        best = min(value for panel, value in loss.items() if panel.cost <= budget + 1e-9)
        for found in (whole.within(budget), search(votes, good, costs, escape_cost, budget).within(budget)):
            assert found.cost <= budget + 1e-9
            assert found.losses(votes, good, escape_cost, unanswered).sum() == pytest.approx(best)


def test_a_beam_finds_the_good_few_among_many_and_says_that_it_was_one():
    votes, good = noisy(0, 600, [0.45] * 37 + [0.12] * 3)
    result = search(votes, good, np.ones(40), 1, budget=3)
    assert (result.within(3), result.exhaustive) == (Panel((37, 38, 39), 2, 3), False)


def test_on_pure_noise_only_the_in_sample_figure_is_fooled():
    choices, _ = choose(*noisy(0, 200, [0.5] * 10), np.ones(10), 1, [5], seed=0)
    assert choices[0].loss < 0.42
    assert choices[0].held_out_loss == pytest.approx(0.5, abs=0.07)


def test_enough_stops_where_more_money_stops_helping():
    choices, _ = choose(*noisy(1, 2000, [0.1] * 3 + [0.5] * 4), np.ones(7), 1, [1, 3, 7], seed=0)
    assert enough(choices, 0.5).budget == 3
    assert enough(choices, 0.01) is None


def test_dear_escapes_raise_the_quorum():
    votes, good = noisy(2, 2000, [0.2] * 3)
    assert [search(votes, good, np.ones(3), cost).within(3).needed for cost in (1, 20)] == [2, 3]


def test_a_budget_below_every_verifier_buys_nothing():
    assert choose(*noisy(0, 20, [0.1, 0.1]), np.ones(2), 1, [0.5], seed=0)[0] == []
