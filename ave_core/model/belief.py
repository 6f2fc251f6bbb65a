"""The belief about one candidate's hidden state, updated one answer at a time.

Candidates of a class meet the same answers again and again, so each path of answers is worked out once and kept in a
tree. A list over the states has the three difficulties of good work, and then those of a visible defect.
"""

from collections.abc import Sequence
from functools import cached_property
from operator import mul, truediv
from typing import Any

import numpy as np
from msgspec import Struct

from ave_core.exact import Array, clip, exp, log, logistic, softplus
from ave_core.model.fit import Fit
from ave_core.model.latent import CHANNELS, DIFFICULTY_CHANCES, marginal

States = list[float]
Views = Sequence[States]
"""In each state: if the family takes the mild view of the item, and if it takes the harsh one."""

GRADES = 12
"""A score's rank is rounded to so many steps."""
_RANKS = (np.arange(GRADES) + 0.5) / GRADES
_UNDECIDED = [0.5] * 6


class Verdict(Struct, gc=False):
    """An answer as it was heard, with its verifier's chances of rejecting given the answers before it."""

    slot: int
    rejects: bool
    alarm: float
    catch: float
    ratio: float
    """How much likelier those earlier answers are for a defect."""


class Tables:
    """A fit's probabilities in each state, worked out as they are needed."""

    def __init__(self, fit: Fit, cautious: bool) -> None:
        """A `cautious` table credits no verifier with more catches or independence than its kind is assumed to have."""
        self.fit, self._cautious = fit, cautious
        self.on_vote, self.on_rank = fit.regression.on_vote.tolist(), fit.regression.on_rank.tolist()
        self.family: list[int] = fit.family.tolist()
        self._log_odds: dict[str | None, Array] = {}
        self._ranks: dict[tuple[str | None, int, bool], list[Views]] = {}

    def log_odds(self, task_class: str | None) -> Array:
        found = self._log_odds.get(task_class)
        if found is None:
            habits = self.fit.latent.habits_in(task_class, self._cautious)
            found = self._log_odds[task_class] = habits.log_odds()
        return found

    def rejections(self, task_class: str | None) -> Array:
        chances = logistic(self.log_odds(task_class)[..., ::CHANNELS])
        if self._cautious:
            chances[1] *= np.minimum(self.fit.latent.assumed_catch / marginal(chances)[1], 1.0)
        return chances

    @cached_property
    def overall(self) -> Array:
        """Each verifier's chances of rejecting good work and a defect, by the labels alone."""
        (alarm, catch), blind = marginal(self.rejections(None)), self.fit.latent.blind
        return np.array([alarm, catch + blind * (alarm - catch)])

    def rank_likelihood(self, task_class: str | None, slot: int, rejects: bool, grade: int) -> Views:
        found = self._ranks.get((task_class, slot, rejects))
        if found is None:
            log_odds = self.log_odds(task_class)[..., CHANNELS * slot + 1 + rejects, None]
            likelihood = exp(self.fit.score_trials * np.maximum(_RANKS * log_odds - softplus(log_odds), -10.0))
            found = self._ranks[task_class, slot, rejects] = as_views(likelihood)
        return found[grade]


def as_views(chances: Array) -> list[Views]:
    """For each entry of the last axis of an array over the states."""
    return list(chances.transpose(3, 2, 0, 1).reshape(-1, 2, 6).tolist())


class Tree:
    """What the paths of one task class share. Lists have an entry for each verifier."""

    def __init__(self, tables: Tables, task_class: str | None, rejections: Array) -> None:
        self.tables, self.task_class, self.family, self.blind = (
            tables,
            task_class,
            tables.family,
            tables.fit.latent.blind,
        )
        self.answers = as_views(1.0 - rejections), as_views(rejections)
        """The chances of a pass, and of a rejection."""
        self.unswayed = [views[0] for views in as_views((rejections + rejections[:, :, ::-1]) / 2.0)]
        """The chances of a rejection while none of its family has spoken."""
        self.nodes = 0


class Node:
    __slots__ = ("_chances", "_children", "_factor", "_harsh", "_mass", "_nudge", "memo", "ratio", "tree", "verdicts")

    def __init__(
        self, tree: Tree, mass: States, harsh: dict[int, States], nudge: float, verdicts: tuple[Verdict, ...]
    ) -> None:
        self.tree, self._mass, self._nudge, self.verdicts = tree, mass, nudge, verdicts
        self.ratio = tree.blind + (1.0 - tree.blind) * (mass[3] + mass[4] + mass[5]) / (mass[0] + mass[1] + mass[2])
        """How much likelier the answers are for a defect than for good work."""
        self._harsh = harsh
        """For each family that has spoken: the chance, in each state, that it takes the harsh view."""
        self._children: dict[tuple[int, bool, int | None], Node] = {}
        self._chances: dict[int, tuple[float, float]] = {}
        self._factor = 0.0
        self.memo: dict[Any, Any] = {}
        """For what decisions derive from this node."""

    @classmethod
    def root(cls, tree: Tree) -> "Node":
        return cls(tree, [*DIFFICULTY_CHANCES, *DIFFICULTY_CHANCES], {}, 0.0, ())

    def factor(self) -> float:
        """By how much the answers multiply the odds of a defect."""
        if not self._factor:
            log_odds = self.tree.tables.fit.regression.weigh(log(self.ratio), len(self.verdicts)) + self._nudge
            self._factor = exp(clip(log_odds, -20.0, 20.0))
        return self._factor

    def chances(self, slot: int) -> tuple[float, float]:
        """That this verifier would now reject good work, and a defect."""
        found = self._chances.get(slot)
        if found is None:
            tree, (g0, g1, g2, d0, d1, d2) = self.tree, self._mass
            shares = self._harsh.get(tree.family[slot])
            p0, p1, p2, p3, p4, p5 = (
                tree.unswayed[slot] if shares is None else map(_mix, *tree.answers[1][slot], shares)
            )
            good, alarms, blind = g0 + g1 + g2, g0 * p0 + g1 * p1 + g2 * p2, tree.blind
            catches = blind * alarms + (1.0 - blind) * (d0 * p3 + d1 * p4 + d2 * p5)
            found = self._chances[slot] = alarms / good, catches / (blind * good + (1.0 - blind) * (d0 + d1 + d2))
        return found

    def after(self, slot: int, rejects: bool, grade: int | None = None) -> "Node":
        """`grade` is the rank of the score that came with the vote, in steps of one in `GRADES`."""
        child = self._children.get((slot, rejects, grade))
        if child is None:
            child = self._children[slot, rejects, grade] = self._update(slot, rejects, grade)
        return child

    def _update(self, slot: int, rejects: bool, grade: int | None) -> "Node":
        """Bayes's rule."""
        tree, family = self.tree, self.tree.family[slot]
        tree.nodes += 1
        (mild, harsh), nudge = tree.answers[rejects][slot], self._nudge + tree.tables.on_vote[slot] * (rejects - 0.5)
        if grade is not None:
            if_mild, if_harsh = tree.tables.rank_likelihood(tree.task_class, slot, rejects, grade)
            mild, harsh = list(map(mul, mild, if_mild)), list(map(mul, harsh, if_harsh))
            nudge += tree.tables.on_rank[slot] * ((2 * grade + 1) / GRADES - 1.0)
        shares = self._harsh.get(family, _UNDECIDED)
        likelihood = list(map(_mix, mild, harsh, shares))
        mass = list(map(mul, self._mass, likelihood))
        if min(mass) < 1e-100:  # after very many verdicts
            mass = [max(one / max(mass), 1e-90) for one in mass]
        views = self._harsh | {family: list(map(truediv, map(mul, shares, harsh), likelihood))}
        return Node(tree, mass, views, nudge, (*self.verdicts, Verdict(slot, rejects, *self.chances(slot), self.ratio)))


def _mix(mild: float, harsh: float, share: float) -> float:
    return mild + share * (harsh - mild)
