import math
import random
import statistics
from itertools import combinations, islice

import numpy as np
import pytest

from ave_sim.gate_audit.bootstrap import resamples, uncertainty
from ave_sim.gate_audit.measures import Sample, blind_spot, effective_votes, heuristic_votes, votes_ceiling


def random_votes(seed, rows=40, size=5, missing=0.0):
    rng = np.random.default_rng(seed)
    good = rng.random(rows) < 0.5
    wrong = (rng.random((rows, size)) < 0.15) | (rng.random((rows, 1)) < 0.1)
    return np.where(rng.random((rows, size)) < missing, -1, good[:, None] ^ wrong).astype(np.int8), good


def binomial_error(size, accuracy, quorum):
    short = range(math.floor(quorum * size) + 1)
    return math.fsum(math.comb(size, k) * accuracy**k * (1 - accuracy) ** (size - k) for k in short)


@pytest.mark.parametrize("seed", range(20))
def test_measures_agree_with_their_definitions(seed):
    votes, good = random_votes(seed, rows=8 + 4 * seed, missing=0.2 * (seed % 2))
    quorum = (0.5, 0.3, 0.8)[seed % 3]
    found = Sample(votes, good, quorum, by_seats=True).measure()
    errors = [{row: int(vote != good[row]) for row, vote in enumerate(column) if vote >= 0} for column in votes.T]
    correlations = []
    for a, b in combinations(errors, 2):
        sides = [[side[row] for row in sorted(a.keys() & b.keys())] for side in (a, b)]
        if all(len(set(side)) == 2 for side in sides):
            correlations.append(statistics.correlation(*sides))
    assert found.skipped_pairs == 10 - len(correlations)
    assert found.mean_correlation == (
        pytest.approx(statistics.fmean(correlations), abs=1e-12) if correlations else None
    )
    assert found.accuracy.tolist() == pytest.approx([1 - statistics.fmean(e.values()) for e in errors], abs=1e-12)
    assert found.panel_error == np.mean(((votes == 1).sum(axis=1) > quorum * 5) != good)


@pytest.mark.parametrize(
    ("size", "accuracy", "quorum"), [(3, 0.8, 0.5), (9, 0.6, 0.5), (151, 0.55, 0.5), (5, 0.9, 0.4)]
)
def test_independent_verifiers_are_worth_their_number(size, accuracy, quorum):
    assert effective_votes(binomial_error(size, accuracy, quorum), accuracy, quorum) == pytest.approx(size, abs=1e-9)


def test_effective_votes_between_and_beyond_the_sizes():
    assert effective_votes((0.2 + 0.104) / 2, 0.8, 0.5) == pytest.approx(2)
    assert [effective_votes(*case, 0.5) for case in [(0.3, 0.8), (0, 0.8), (0, 1), (0.1, 0.5)]] == [1, 199, 1, None]


def test_ceiling_and_heuristic():
    assert votes_ceiling(0.8, 0.52) == pytest.approx(3)
    assert [votes_ceiling(0.8, 0), votes_ceiling(0.8, None), votes_ceiling(0.5, 0.3)] == ["unbounded", None, None]
    assert [heuristic_votes(5, 0.25), heuristic_votes(5, 0), heuristic_votes(5, None)] == [2.5, None, None]


def test_the_blind_spot_is_the_defects_that_nobody_rejected():
    votes = np.array([[1, 1], [1, -1], [1, 0], [0, 0], [-1, -1], [1, 1]], dtype=np.int8)
    spot = blind_spot(votes, np.array([False] * 5 + [True]))
    assert (spot.missed, spot.defects, spot.rate_if_independent) == (2, 4, 0.75 * 0.5)
    assert (spot.ci_low, spot.ci_high) == pytest.approx((0.15, 0.85), abs=0.001)
    assert blind_spot(votes, np.ones(6, dtype=bool)) is None


@pytest.mark.parametrize("rows", [5, 16, 17, 1000])
def test_resamples_are_those_of_the_standard_generator(rows):
    generator = random.Random(7)
    for draw in islice(resamples(rows, 7), 20):
        assert draw.tolist() == [generator.randrange(rows) for _ in range(rows)]


def test_a_resample_measures_as_a_matrix_of_its_rows_would():
    votes, good = random_votes(3, missing=0.1)
    draw = next(resamples(len(good), 0))
    merged, direct = Sample(votes, good, 0.5).measure(draw), Sample(votes[draw], good[draw], 0.5).measure()
    np.testing.assert_array_equal(merged.phi, direct.phi)
    assert (merged.panel_error, merged.effective_votes) == (direct.panel_error, direct.effective_votes)


def test_the_interval_of_the_error_has_the_binomial_width():
    block = uncertainty(Sample(*random_votes(0, rows=2000), 0.5), 500, 0, 0.95)["panel_error"]
    reach = 1.96 * math.sqrt(block["point"] * (1 - block["point"]) / 2000)
    assert (block["ci_low"], block["ci_high"]) == pytest.approx(
        (block["point"] - reach, block["point"] + reach), abs=0.003
    )


def test_undefined_replicates_are_counted_and_tiny_samples_get_no_interval():
    good = np.array([True, False] * 3)
    perfect = np.column_stack([good, good]).astype(np.int8)
    correlation = uncertainty(Sample(perfect, good, 0.5), 100, 0, 0.95)["mean_pairwise_error_correlation"]
    assert (correlation["ci_low"], correlation["replicates_undefined"]) == (None, 100)
    tiny = uncertainty(Sample(perfect[:4], good[:4], 0.5), 100, 0, 0.95)
    assert (tiny["sufficient_for_inference"], tiny["panel_error"]) == (False, None)
