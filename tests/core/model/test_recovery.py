"""The model recovers the parameters of worlds that follow it, and reads scores and features."""

import numpy as np
import pytest

from ave_core.model.belief import Node, Tables, Tree
from ave_core.model.fit import Fit
from ave_core.model.items import Items, Labels
from ave_core.model.pooling import Groups, pool

ALARMS, CATCHES = np.array([0.03, 0.10, 0.20, 0.06]), np.array([0.9, 0.6, 0.8, 0.4])


def table(rejects, scores=None, features=None, classes=None):
    scores, size = np.full(rejects.shape, np.nan) if scores is None else scores, len(rejects)
    return Items.from_table(
        rejects.astype(int), scores, classes or [None] * size, [None] * size, features or [{}] * size
    )


def fitted(items, bad, families="abcd", **labels):
    return Fit(items, Labels(bad, **labels), list(families), ["model"] * len(families))


def independent(rng, size, blind=0.0):
    bad = rng.random(size) < 0.4
    visible = bad & (rng.random(size) >= blind)
    return bad, rng.random((size, 4)) < np.where(visible[:, None], CATCHES, ALARMS)


def log_loss(p_defect, bad):
    return -np.log(np.where(bad, p_defect, 1 - p_defect)).mean()


@pytest.mark.parametrize("seed", range(3))
def test_error_rates(seed):
    bad, rejects = independent(np.random.default_rng(seed), 3000)
    alarms, catches = Tables(fitted(table(rejects), bad), cautious=False).overall
    assert alarms == pytest.approx(ALARMS, abs=0.025)
    assert catches == pytest.approx(CATCHES, abs=0.045)


def test_error_rates_from_labels_that_were_collected_unevenly():
    rng = np.random.default_rng(0)
    bad, rejects = independent(rng, 12_000)
    chance = np.where(rejects.sum(axis=1) == 1, 1.0, 0.1)  # the doubtful ones go to people
    seen = rng.random(len(bad)) < chance
    alarms, catches = Tables(fitted(table(rejects[seen]), bad[seen], propensity=chance[seen]), False).overall
    assert alarms == pytest.approx(ALARMS, abs=0.03)
    assert catches == pytest.approx(CATCHES, abs=0.06)


@pytest.mark.parametrize("blind", [0.0, 0.15, 0.3])
def test_the_share_of_defects_that_fool_everybody(blind):
    bad, rejects = independent(np.random.default_rng(1), 3000, blind)
    fit = fitted(table(rejects), bad)
    assert fit.latent.blind == pytest.approx(blind, abs=0.05)
    passed = ~rejects.any(axis=1)
    assert fit.p_defect(table(rejects))[passed].sum() == pytest.approx(bad[passed].sum(), rel=0.3, abs=5)


def test_few_labels_show_a_classs_defect_rate_where_the_verifiers_are_useless():
    def learned(seed):
        rng, classes = np.random.default_rng(seed), ["hard", "easy"] * 20
        bad = rng.random(40) < np.where(np.array(classes) == "hard", 0.95, 0.1)
        fit = fitted(table(rng.random((40, 4)) < 0.5, classes=classes), bad)
        return fit.p_defect(table(np.full((2, 4), -1), classes=["hard", "easy"]))

    hard, easy = np.mean([learned(seed) for seed in range(10)], axis=0)
    assert hard > 0.8 and easy < 0.25


def test_a_verifier_that_repeats_another_adds_nothing():
    bad, rejects = independent(np.random.default_rng(2), 1500)
    rejects[:, 3] = rejects[:, 1]
    fit = fitted(table(rejects), bad)
    alone, twins, strangers = fit.p_defect(table(np.array([[-1, 0, -1, -1], [-1, 0, -1, 0], [-1, 0, 0, -1]])))
    assert fit.family.tolist() == [0, 1, 2, 1]
    assert twins == pytest.approx(alone, rel=0.15)
    assert strangers < alone / 2


def test_rates_that_differ_by_class():
    rng = np.random.default_rng(3)
    bad, rejects = independent(rng, 2000)
    docs = rng.random(2000) < 0.5
    rejects[docs, 0] = rng.random(docs.sum()) < 0.03
    tables = Tables(fitted(table(rejects, classes=["docs" if one else "code" for one in docs]), bad), False)
    catch = {name: Node.root(Tree(tables, name, tables.rejections(name))).chances(0)[1] for name in ("docs", "code")}
    assert catch == pytest.approx({"docs": 0.03, "code": 0.9}, abs=0.06)


def graded(rng, size):
    bad = rng.random(size) < 0.4
    opinions = rng.normal(size=(size, 4)) + 1.3 * bad[:, None]
    return bad, opinions > 0.65, opinions


@pytest.mark.parametrize("rescale", [lambda x: x, lambda x: -x, lambda x: np.exp(9 * x), lambda x: 5 - np.rint(x)])
@pytest.mark.parametrize("with_verdicts", [True, False])
def test_scores_beat_votes_on_any_scale_and_in_either_direction(rescale, with_verdicts):
    bad, rejects, opinions = graded(np.random.default_rng(4), 4000)
    said, scores = rejects if with_verdicts else np.full(rejects.shape, -1), rescale(opinions)
    by_votes = fitted(table(rejects[:600]), bad[:600]).p_defect(table(rejects[600:]))
    by_scores = fitted(table(said[:600], scores[:600]), bad[:600]).p_defect(table(said[600:], scores[600:]))
    assert log_loss(by_scores, bad[600:]) < 0.9 * log_loss(by_votes, bad[600:])


@pytest.mark.parametrize("labels", [30, 600])
def test_scores_that_say_nothing_do_little_harm(labels):
    rng = np.random.default_rng(5)
    bad, rejects = independent(rng, 3000)
    noise = rng.random(rejects.shape)
    by_votes = fitted(table(rejects[:labels]), bad[:labels]).p_defect(table(rejects))
    with_noise = fitted(table(rejects[:labels], noise[:labels]), bad[:labels]).p_defect(table(rejects, noise))
    assert log_loss(with_noise, bad) < log_loss(by_votes, bad) + 0.03


def test_features_of_every_sort_among_useless_ones():
    rng = np.random.default_rng(6)
    size, repo, tested = rng.normal(size=3000), rng.integers(3, size=3000), rng.random(3000) < 0.5
    bad = rng.random(3000) < 1 / (1 + np.exp(1 - 0.8 * size - (repo == 2) + tested))
    features = [
        {"lines": float(np.exp(4 * size[n])), "repo": "abc"[repo[n]], "tested": bool(tested[n]), "id": f"pr-{n}"}
        | {f"noise {k}": float(rng.random()) for k in range(10) if rng.random() < 0.8}
        for n in range(3000)
    ]
    regression = fitted(table(np.full((3000, 4), -1), features=features), bad).regression

    def contrast(name, high, low):
        return np.subtract(*(regression.effects("any", "any", {name: value})[1][name] for value in (high, low)))

    assert contrast("lines", float(np.exp(4)), float(np.exp(-4))) == pytest.approx(1.6, abs=0.35)
    assert contrast("repo", "c", "a") == pytest.approx(1.0, abs=0.3)
    assert contrast("tested", True, False) == pytest.approx(-1.0, abs=0.3)
    assert max(abs(contrast(f"noise {k}", 0.85, 0.15)) for k in range(10)) < 0.4


def test_one_answer_at_a_time_gives_the_belief_of_the_whole_table():
    rng = np.random.default_rng(7)
    bad, rejects, opinions = graded(rng, 500)
    fit = fitted(table(rejects, opinions), bad, "aabc")
    tables, prior = Tables(fit, False), np.exp(fit.regression.shift)
    for said, scores, wanted in zip(rejects[:40], opinions, fit.p_defect(table(rejects, opinions)), strict=False):
        node = Node.root(Tree(tables, None, tables.rejections(None)))
        for slot in rng.permutation(4).tolist():
            vote, rank = fit.scales.of(slot, None).read(scores[slot], bool(said[slot]))
            node = node.after(slot, vote, int(rank * 12))
        assert prior * node.factor() == pytest.approx(wanted / (1 - wanted), rel=0.3)


def test_pooling_gives_the_exact_posterior():
    rng = np.random.default_rng(8)
    member, group = rng.integers(6, size=40), np.array([0, 0, 0, 1, 1, 2])
    information, value = rng.uniform(0.1, 3, 40), rng.normal(size=40)
    found = pool(information * value, information, [Groups(member, 6), Groups(group, 3)], [0.3, 0.7])[0]
    prior = 0.3 * np.eye(6) + 0.7 * (group[:, None] == group)
    covariance = np.linalg.inv(np.linalg.inv(prior) + np.diag(np.bincount(member, information)))
    assert found.mean == pytest.approx(covariance @ np.bincount(member, information * value))
    assert found.variance == pytest.approx(covariance.diagonal())
