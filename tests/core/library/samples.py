"""Items, checks and a labeller for a `Gate`, shared by its tests and by `scripts/store_gate.py`."""

import random
from pathlib import Path
from typing import NamedTuple

from ave_core import Check

SAVED = Path(__file__).parents[2] / "fixtures" / "gates"
"""A gate as each release saved it."""
UNLABELLED = "unlabelled"
"""The id of the item for which each saved gate still wants a label."""


class Work(NamedTuple):
    good: bool
    lint: bool
    judge: float


def work(count, seed=0):
    """A cheap check that fails only defects, and most of them, and a dear judge that scores nearly all rightly."""
    rng = random.Random(seed)
    truths = [rng.random() < 0.6 for _ in range(count)]
    return [Work(good, good or rng.random() < 0.2, rng.gauss(4 * good, 1)) for good in truths]


def history(count=600):
    return [{"truth": item.good, "lint": item.lint, "judge": item.judge} for item in work(count, seed=1)]


CHECKS = {"lint": Check(lambda item: item.lint, 0.1, family="lint"), "judge": Check(lambda item: item.judge, 1)}
GOOD = Work(True, True, 5.0)


def play(gate, items):
    decisions = []
    for item in items:
        decisions.append(gate(item))
        if decisions[-1].needs_label:
            gate.label(decisions[-1], item.good)
    return decisions
