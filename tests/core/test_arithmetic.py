"""The exact arithmetic and the draws, on which replay across machines rests."""

import math
import random
import statistics

import numpy as np
import pytest

from ave_core.draws import Dice
from ave_core.exact import exp, inverse, log, logistic, power, product, softplus


@pytest.mark.parametrize("seed", range(5))
def test_power_and_log_agree_with_the_platform(seed):
    rng = random.Random(seed)
    for _ in range(200):
        base, exponent = rng.uniform(1e-3, 50), rng.randrange(640) / 64
        assert power(base, exponent) == pytest.approx(base**exponent, rel=1e-12)
        assert power(np.array([base]), exponent)[0] == power(base, exponent)
        assert log(base) == pytest.approx(math.log(base), abs=1e-11)


def test_the_array_functions_agree_with_the_platform():
    x = np.linspace(-40, 40, 1001)
    assert exp(x) == pytest.approx(np.exp(x), rel=1e-8)
    assert exp(x).tolist() == [exp(one) for one in x.tolist()]
    assert log(np.exp(x)) == pytest.approx(x, abs=1e-11)
    assert logistic(x) == pytest.approx(1 / (1 + np.exp(-x)), rel=1e-3, abs=2e-7)
    assert softplus(x) == pytest.approx(np.logaddexp(0, x), abs=1e-3)


def test_a_product_is_the_same_in_any_order_and_an_inverse_undoes_it():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(5000, 7))
    square, shuffled = product(x.T, x), rng.permutation(x)
    assert (square == product(shuffled.T, shuffled)).all()
    assert square == pytest.approx(x.T @ x, abs=0.02)
    assert inverse(square) @ square == pytest.approx(np.eye(7), abs=1e-9)


@pytest.mark.parametrize(("a", "b"), [(2, 2), (1, 9), (40, 12)])
def test_beta_draws_have_the_right_mean_and_variance(a, b):
    draws = [Dice(3).beta(a, b, str(n)) for n in range(2000)]
    assert statistics.fmean(draws) == pytest.approx(a / (a + b), abs=0.015)
    assert statistics.variance(draws) == pytest.approx(a * b / (a + b) ** 2 / (a + b + 1), rel=0.15)


def test_a_draw_depends_on_its_seed_and_label_alone():
    used = Dice(1)
    used.uniform("something else")
    assert used.uniform("audit c1") == Dice(1).uniform("audit c1")
    assert len({Dice(1).uniform("audit c1"), Dice(2).uniform("audit c1"), Dice(1).uniform("audit c2")}) == 3
