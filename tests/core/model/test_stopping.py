"""The stopping rule against brute force: every stopping policy, over the model's whole joint distribution."""

import itertools
import math
import random

import numpy as np
import pytest

from ave_core.decide.stopping import Check, Lookahead, Stakes
from ave_core.model.belief import Node, Tables, Tree
from ave_core.model.fit import Fit
from ave_core.model.items import Items, Labels
from ave_core.model.latent import DIFFICULTY_CHANCES

FAMILY = (0, 0, 1)


def path_chance(rejections, truth, verdicts):
    """Summed over the difficulty and each family's view."""
    whole = 0.0
    for (level, chance), views in itertools.product(enumerate(DIFFICULTY_CHANCES), itertools.product((0, 1), repeat=2)):
        each = [rejections[truth, level, views[FAMILY[slot]], slot] for slot in range(len(verdicts))]
        whole += chance / 4 * math.prod(p if rejects else 1 - p for p, rejects in zip(each, verdicts, strict=True))
    return whole


def policies(path=()):
    """Each is the list of the paths at which it stops."""
    yield [path]
    if len(path) < len(FAMILY):
        for on_pass, on_reject in itertools.product(policies((*path, False)), policies((*path, True))):
            yield on_pass + on_reject


@pytest.mark.parametrize("seed", range(40))
def test_it_finds_the_best_of_all_stopping_policies(seed):
    rng = random.Random(seed)
    nothing = Items.from_table(np.zeros((0, 3), int), np.zeros((0, 3)), [], [], [])
    tables = Tables(Fit(nothing, Labels(np.zeros(0, bool)), ["a", "a", "b"], ["model"] * 3), cautious=False)
    rejections = np.random.default_rng(seed).uniform([[[[0.01]]], [[[0.4]]]], [[[[0.3]]], [[[0.98]]]], (2, 3, 2, 3))
    root, blind = Node.root(Tree(tables, None, rejections)), tables.fit.latent.blind
    stakes = Stakes(rng.choice([1, 3, 30]), person=rng.choice([0.2, math.inf]), limit=rng.choice([0.05, 1.0]))
    checks = [Check(slot, rng.uniform(0.2, 3), counts) for slot, counts in enumerate([True, False, True])]
    price, holding = rng.choice([0.005, 0.05]), rng.choice([0.02, math.inf])
    prior, need = rng.choice([0.01, 0.1, 0.4, 0.8]), rng.randrange(3)

    def loss(path):
        good = (1 - prior) * path_chance(rejections, 0, path)
        bad = prior * (blind * path_chance(rejections, 0, path) + (1 - blind) * path_chance(rejections, 1, path))
        endings = [good + (0 if any(path) else holding * (good + bad)), stakes.person * (good + bad)]
        passes = sum(check.counts and not rejects for check, rejects in zip(checks, path, strict=False))
        if passes >= need and bad / (good + bad) <= stakes.limit:
            endings.append(bad * stakes.escape)
        return min(endings) + (good + bad) * price * sum(check.cost for check in checks[: len(path)])

    best = min(sum(map(loss, policy)) for policy in policies())
    lookahead = Lookahead(stakes, checks, price, holding)
    assert lookahead.least_loss(root, 1 - prior, prior, need, False, checks) == pytest.approx(best)
    assert lookahead.worth_asking(root, prior, need, False) == (best < loss(()))
