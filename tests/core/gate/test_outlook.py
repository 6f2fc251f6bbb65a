import random
from statistics import NormalDist

import numpy as np
import pytest

from ave_core.model.gate.books import Account, Labels
from ave_core.model.gate.curve import BINS, EDGES, bin_of
from ave_core.model.gate.outlook import Outlook
from ave_core.model.gate.quantiles import count_bound, normal_quantile


def labelled(count, truth, seed=0):
    """Predictions spread evenly over the bins from 0.1% to 50%, of which `truth` gives the real chance."""
    rng, book = random.Random(seed), Labels()
    for _ in range(count):
        place = rng.randrange(bin_of(0.001), bin_of(0.5))
        book.offer(place)
        book.label(place, rng.random() < truth(EDGES[place]), 1.0)
    return book


def outlook(book, target=0.02, confidence=0.9, **account):
    return Outlook(Account("accept", "pool", target, **account), [book], confidence, 0.0)


TRUTHS = {
    "honest": lambda p: p,
    "overconfident": lambda p: min(4 * p, 0.9),
    "blind to some defects": lambda p: 0.015 + p,
    "useless": lambda p: 0.03,
    "backwards": lambda p: 0.001 / p / 4,
}


@pytest.mark.parametrize("name", TRUTHS)
def test_the_cut_holds_the_target_whatever_the_predictions_are_worth(name):
    over = 0
    for seed in range(40):
        places = range(bin_of(0.001), outlook(labelled(500, TRUTHS[name], seed)).cut())
        over += bool(places) and np.mean([TRUTHS[name](EDGES[place]) for place in places]) > 0.02
    assert over <= 6


def test_the_cut_widens_with_labels_and_narrows_with_confidence_and_debt():
    few, many = (labelled(count, TRUTHS["honest"]) for count in (300, 10_000))
    assert outlook(few).cut() < outlook(many).cut() <= outlook(many).reach()
    assert outlook(few, confidence=0.999).cut() < outlook(few, confidence=0.6).cut()
    assert outlook(many, alone=1000.0, wrong=35.0, offered=1000.0).cut() < outlook(many).cut()


def test_a_clean_record_must_be_long_enough():
    assert outlook(labelled(100, lambda p: 0.0)).cut() == 0
    assert outlook(labelled(400, lambda p: 0.0)).cut() > bin_of(0.02)


def test_labels_overrule_a_gloomy_model_only_when_there_are_enough():
    few, many = (outlook(labelled(count, lambda p: p / 5)).curve.rates[bin_of(0.02)] for count in (150, 10_000))
    assert few > 0.015 and many < 0.007


def test_a_good_past_buys_no_reckless_future():
    found = outlook(labelled(5000, TRUTHS["honest"]), alone=1e6)
    assert found.errors[found.cut()] <= 0.02 * found.shares[found.cut()]


def test_room_to_spare_is_not_spent_on_decisions_that_are_probably_wrong():
    book = labelled(2000, lambda p: p / 10)
    book.offer(bin_of(0.9))
    book.label(bin_of(0.9), True, 30.0)
    assert outlook(book, target=0.3).cut() <= bin_of(0.9)


@pytest.mark.parametrize("wrong", [0.0, 1.0])
@pytest.mark.parametrize("place", [0, BINS - 1])
def test_extreme_records_give_finite_numbers(place, wrong):
    book = Labels()
    book.offer(place)
    book.label(place, bool(wrong), 1e6)
    found = outlook(book)
    assert np.isfinite(found.excess()).all() and found.cut() == (0 if wrong else place + 1)


def test_quantiles():
    for share in (0.5, 0.9, 0.999):
        assert normal_quantile(share) == pytest.approx(NormalDist().inv_cdf(share), abs=5e-4)
    # The 90th percentiles of the gamma distributions of shape 2 and 20.
    assert count_bound(np.array([2.0, 20.0]), np.array([2.0, 20.0]), 0.9) == pytest.approx([3.890, 25.903], rel=0.01)
