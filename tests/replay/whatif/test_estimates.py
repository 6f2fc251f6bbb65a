import random
from collections import Counter
from statistics import fmean

import pytest

from ave_core.records import CandidateStatus
from ave_core.shadow import Draw
from replay.whatif.estimators import Row, Sample
from replay.whatif.facts import Facts, Fate
from replay.whatif.measures import Audits, Measure, choice_of

SUCCESS = {"a": 0.8, "b": 0.3, "c": 0.5}
LOGGED = {"a": 0.7, "b": 0.3}


def draw(chosen, logged, other):
    """The engine's expectations are wrong on purpose."""
    return Draw(chosen, logged, other, {}, {"a": (0.4,), "b": (0.9,), "c": (0.1,)})


def measured(other, *, logged=LOGGED, size=400, audit=1.0, answered=1.0, seed=0, left_out=()):
    rng, facts, rows = random.Random(seed), Facts(), []
    for number in range(size):
        (chosen,) = rng.choices(list(logged), list(logged.values()))
        drawn, bad = rng.random() < audit, rng.random() > SUCCESS[chosen]
        audited = drawn and rng.random() < answered
        fate = Fate(str(number), "u", 1, CandidateStatus.ACCEPTED, 0.1, {}, False, drawn, audited, audited and bad)
        facts.fates[fate.id], facts.audit_chances[fate.id] = fate, audit
        rows.append((choice_of(draw(chosen, logged, other)), fate))
    measure = Measure("good", True, Audits(facts))
    for choice, fate in rows:
        measure.add_draw(choice, fate, True, (1.0,))
    return measure.report(Counter(left_out))


def holds(bounds, truth):
    return bounds["interval"][0] <= truth <= bounds["interval"][1]


def test_both_estimators_by_hand():
    rows = [
        Row(0, 1, weight=2.0, weight_square=1.0, predicted=0.5, direct=0.6),
        Row(1, 0, weight=0.5, weight_square=1.0, predicted=0.2, direct=0.4),
    ]
    sample = Sample(rows, takes_audits=False)
    assert sample.self_normalised().value == pytest.approx(2 / 2.5)
    assert sample.doubly_robust().value == pytest.approx((0.6 + 2 * 0.5 + 0.4 - 0.5 * 0.2) / 2)
    assert sample.effective_size == pytest.approx(2 / (4.25 / 2.5))


def test_the_estimates_are_right_on_average_and_cover_though_the_model_is_wrong():
    reports = [measured({"a": 0.3, "b": 0.7}, size=250, audit=0.5, answered=0.8, seed=seed) for seed in range(80)]
    for column, truth in (("self_normalised", 0.45), ("doubly_robust", 0.45), ("logged", 0.65), ("change", -0.2)):
        assert fmean(report[column]["estimate"][0] for report in reports) == pytest.approx(truth, abs=0.025)
        assert fmean(holds(report[column], truth) for report in reports) >= 0.93
        assert fmean(report[column]["interval"][1] - report[column]["interval"][0] for report in reports) < 0.45


def test_the_same_policy_has_the_full_sample_and_no_change():
    report = measured(LOGGED)
    assert report["effective_sample_size"] == pytest.approx(400)
    assert report["change"]["interval"] == pytest.approx([0, 0])


def test_a_choice_that_the_log_could_not_make_counts_both_ways():
    report = measured({"a": 0.8, "c": 0.2}, size=2000)
    least, most = report["doubly_robust"]["estimate"]
    assert (least, most - least) == (pytest.approx(0.64, abs=0.03), pytest.approx(0.2))
    assert holds(report["self_normalised"], 0.74)


@pytest.mark.parametrize(
    ("other", "options", "why"),
    [
        ({"c": 0.9, "a": 0.1}, {}, "could not have made 90%"),
        ({"b": 1.0}, {"logged": {"a": 1 - 1e-9, "b": 1e-9}}, "could not have made 100%"),
        ({"a": 0.5, "b": 0.5}, {"logged": {"a": 0.999, "b": 0.001}, "size": 100}, "too few decisions like"),
        (LOGGED, {"audit": 0.01}, "too few audits"),
        (LOGGED, {"audit": 0.0}, "no chance of an audit"),
        (LOGGED, {"answered": 0.3}, "accepted candidates went unanswered"),
        (LOGGED, {"size": 0}, "no such decision"),
        (LOGGED, {"left_out": {"the logged probability is zero": 200}}, "200 of them since the logged probability"),
    ],
)
def test_it_says_why_the_log_cannot_answer(other, options, why):
    report = measured(other, **options)
    assert why in report["cannot_answer"]
    assert report["doubly_robust"] is report["self_normalised"] is None


def test_an_outcome_never_seen_is_not_ruled_out():
    mean = Sample([Row(n, 1, truth=0, belief=0.0) for n in range(100)], takes_audits=True).doubly_robust()
    assert (mean.value, mean.margin) == (0, pytest.approx(0.038, abs=0.001))


def test_checks_that_share_an_audit_count_once():
    assert Sample([Row(n // 4, 1) for n in range(100)], takes_audits=True).effective_size == pytest.approx(25)
