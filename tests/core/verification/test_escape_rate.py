import math
import random
from functools import cache
from statistics import fmean

import pytest

from ave_core.model.gate.audits import Escapes
from ave_core.model.gate.escape_rate import confidence_sequence, escape_rate
from tests.core.story import Story

interval = cache(confidence_sequence)


def ever_missed(rate, seed, bounds):
    rng, hits = random.Random(seed), 0
    for trials in range(1, 301):
        hits += rng.random() < rate
        low, high = bounds(hits, trials)
        if not low <= rate <= high:
            return True
    return False


def wilson(hits, trials):
    spread = 1.96 * math.sqrt(hits * (trials - hits) / trials + 0.96)
    return (hits + 1.92 - spread) / (trials + 3.84), (hits + 1.92 + spread) / (trials + 3.84)


@pytest.mark.parametrize("rate", [0.005, 0.03, 0.3])
def test_it_holds_the_rate_at_every_look_where_a_fixed_interval_would_not(rate):
    assert fmean(ever_missed(rate, seed, interval) for seed in range(500)) <= 0.05
    assert fmean(ever_missed(rate, seed, wilson) for seed in range(500)) > 0.1


@pytest.mark.parametrize(("hits", "trials"), [(0, 1), (1, 1), (0, 10**7), (3, 40), (40, 40), (10**5, 10**7)])
def test_it_holds_the_observed_rate_and_stays_within_bounds(hits, trials):
    low, high = confidence_sequence(hits, trials)
    assert 0 <= low <= hits / trials <= high <= 1
    assert (low == 0, high == 1) == (hits == 0, hits == trials)


def test_it_narrows_as_audits_come():
    widths = [high - low for low, high in (confidence_sequence(2 * n, 100 * n) for n in (1, 10, 100))]
    assert widths[0] > 2 * widths[1] > 4 * widths[2] and widths[2] < 0.012


@pytest.mark.parametrize(
    ("tally", "stale", "why"),
    [
        (Escapes(accepted=50, drawn=2), False, "no audit"),
        (Escapes(drawn=30, answered=10), False, "unanswered"),
        (Escapes(drawn=30, answered=30), True, "unanswered"),
    ],
)
def test_no_interval_is_claimed_without_answered_audits(tally, stale, why):
    found = escape_rate(tally, stale)
    assert found["interval"] is None and why in found["interval_withheld"]


def test_only_the_audits_that_were_drawn_count():
    story, audited = Story(verifiers=("v", "w"), audit_rate=0.3), []
    for number in range(30):
        story.submit(name := f"c{number}")
        advice = story.answer(name)
        assert advice.action == "accept"
        audited += [name] * advice.audit
    for name in audited:
        story.outcome(name, name != audited[0])
    unasked = [f"c{number}" for number in range(30) if f"c{number}" not in audited]
    story.outcome(unasked[0], False)
    story.outcome(unasked[1], False, "incident")
    (low,) = [tally for tally in story.engine.pool().context.state.evidence.audits.by_risk if tally.accepted]
    assert escape_rate(low, False) == {
        "rate": 1 / len(audited),
        "interval": confidence_sequence(1, len(audited)),
        "interval_withheld": None,
    }
