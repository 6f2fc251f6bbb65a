import math
import random
from statistics import fmean

import pytest

from ave_core.model.gate.audits import audits_from_format_1
from ave_core.model.gate.escape_rate import Sample
from tests.core.story import Story


def audited(phases, seed, answered=1.0, honest=True):
    """A sample of phases of (decisions, audit rate, defect rate), and the share that were really wrong."""
    rng, sample, defects = random.Random(seed), Sample(), 0
    for count, audit_rate, defect_rate in phases:
        for _ in range(count):
            risk = rng.choice((0.2, 0.2, 0.6, 3.0))
            predicted = defect_rate * (risk if honest else 3.2 - risk)
            chance, wrong = audit_rate * math.sqrt(predicted / defect_rate), rng.random() < defect_rate * risk
            sample.add(predicted)
            defects += wrong
            if rng.random() < chance * answered:
                sample.answer(chance, predicted, wrong)
    return sample, defects / sample.decided


@pytest.mark.parametrize(
    ("phases", "options"),
    [
        ([(150, 0.5, 0.12), (1500, 0.03, 0.005)], {}),
        ([(150, 0.5, 0.01), (1500, 0.05, 0.08)], {}),
        ([(1200, 0.15, 0.05)], {"honest": False}),
        ([(1200, 0.2, 0.05)], {"answered": 0.5}),
    ],
)
def test_it_is_unbiased_and_covers_whatever_the_rates_and_predictions_do(phases, options):
    runs = [audited(phases, seed, **options) for seed in range(200)]
    estimates = [(sample.estimate(), truth) for sample, truth in runs]
    assert fmean(found.low <= truth <= found.high for found, truth in estimates) >= 0.92
    assert fmean(found.rate for found, _ in estimates) == pytest.approx(fmean(truth for _, truth in runs), rel=0.12)


def uniform(hits, trials, chance=1e-6):
    sample = Sample(decided=round(trials / chance))
    sample.answer(chance, 0.0, True, hits)
    sample.answer(chance, 0.0, False, trials - hits)
    return sample


@pytest.mark.parametrize(("hits", "trials"), [(0, 1), (1, 1), (0, 10**7), (3, 40), (40, 40), (10**5, 10**7)])
def test_equal_probabilities_give_wilsons_interval(hits, trials):
    spread = 1.96 * math.sqrt(hits * (trials - hits) / trials + 0.9604)
    wilson = [(hits + 1.9208 + sign * spread) / (trials + 3.8416) for sign in (-1, 1)]
    found = uniform(hits, trials).estimate()
    assert [found.low, found.high] == pytest.approx(wilson, rel=0.002, abs=1e-9)


def test_auditing_everything_leaves_no_doubt():
    found = uniform(3, 40, chance=1.0).estimate()
    assert (found.low, found.high) == pytest.approx((0.075, 0.075))


def test_a_period_is_the_difference_of_two_samples():
    before = uniform(0, 1000, 0.1)
    late_answers = uniform(14, 14, 0.1)
    late_answers.decided = 0
    found = (before + late_answers - before).estimate()
    assert found.rate == 1.0 and 0.7 < found.low < 0.9
    assert (before - before).estimate() is None


def play(story, names, good):
    drawn = []
    for name in names:
        story.submit(name)
        advice = story.answer(name)
        assert advice.action == "accept"
        drawn += [name] * advice.audit
    for name in drawn:
        story.outcome(name, good(name))
    return drawn


def test_the_pools_rate_allows_for_a_change_of_audit_rate():
    story = Story(verifiers=("v", "w"), audit_rate=1.0, escape_cost=0.01)
    play(story, [f"early{number}" for number in range(50)], lambda name: int(name[5:]) % 5 > 0)
    story.send("PolicyUpdate", audit_rate=0.1)
    play(story, [f"late{number}" for number in range(450)], lambda name: True)
    overall = story.report()["audits"]["overall"]
    assert overall["escapes"] / overall["answered"] > 0.07
    assert overall["rate"] == pytest.approx(10 / 500, abs=0.012)
    assert overall["interval"][0] <= 10 / 500 <= overall["interval"][1]


def test_only_the_audits_that_were_drawn_count_and_a_retraction_undoes_one():
    story, names = Story(verifiers=("v", "w"), audit_rate=0.3), [f"c{number}" for number in range(30)]
    drawn = play(story, names, lambda name: True)
    clean = story.report()["audits"]["overall"]
    unasked = [name for name in names if name not in drawn]
    story.outcome(unasked[0], False)
    story.outcome(unasked[1], False, "incident")
    assert story.report()["audits"]["overall"] == clean | {
        "incidents": 1,
        "predicted": pytest.approx(clean["predicted"]),
    }
    story.outcome(drawn[0], False, "incident")
    assert story.report()["audits"]["overall"]["escapes"] == 1
    story.outcome(drawn[0], False, "incident", retracted=True)
    assert story.report()["audits"]["overall"]["interval"] == pytest.approx(clean["interval"])


def test_no_interval_is_claimed_without_answered_audits():
    story = Story(verifiers=("v", "w"), audit_rate=1.0)
    for number in range(10):
        story.submit(f"c{number}")
        story.answer(f"c{number}")
    assert "no audit" in story.report()["audits"]["overall"]["interval_withheld"]
    story.outcome("c0", True)
    overall = story.report()["audits"]["overall"]
    assert overall["interval"] is None and "unanswered" in overall["interval_withheld"]


def test_the_releases_counts_become_a_sample():
    counts = {"accepted": 2000, "drawn": 110, "answered": 100, "escapes": 4, "incidents": 1, "predicted": 50.0}
    stored = audits_from_format_1({"by_risk": [counts, dict.fromkeys(counts, 0)]})
    used, unused = (Sample(**fields).estimate() for fields in stored["samples"])
    assert used.rate == pytest.approx(0.04) and 0.015 < used.low < 0.02 < 0.09 < used.high < 0.1
    assert unused is None
