"""What a verifier's scores mean. Only their order is used, so any scale and either direction will do.

A score is read as a vote and a rank. The vote is the verifier's own verdict or, where it gave none, the side of a
learned cut on which the score falls. The rank places the score among those that came with the same vote, from 0 for
the most reassuring to 1 for the most suspicious, so it says only what the vote does not.
"""

import math
from bisect import bisect_left, bisect_right

import numpy as np

from ave_core.exact import Array, count, total
from ave_core.model.constants import LEAST_SAMPLE, SIGNIFICANT
from ave_core.model.items import NO_VERDICT, Items
from ave_core.model.pooling import numbered


def ranks(values: Array, ordered: Array) -> Array:
    """Where each value falls in an ordered sample, strictly between 0 and 1. Ties share the middle."""
    below = ordered.searchsorted(values, "left") + ordered.searchsorted(values, "right")
    return (below + 1.0) / (2.0 * len(ordered) + 2.0)


def rank(value: float, ordered: list[float]) -> float:
    return (bisect_left(ordered, value) + bisect_right(ordered, value) + 1.0) / (2.0 * len(ordered) + 2.0)


class Scale:
    """One verifier's scores in one class or in all, turned by `sign` so that higher is more suspicious."""

    def __init__(self, sign: float, scores: Array, rejects: Array, suspect: Array) -> None:
        self.sign, turned = sign, sign * scores
        order = turned.argsort(kind="stable")
        ordered = turned[order]
        ends = np.flatnonzero(ordered[:-1] < ordered[1:])
        self.cut: float = ordered.item(ends[abs(ends + 1 - count(~suspect)).argmin()] if len(ends) else 0)
        """As many scores lie above it as were suspect. A cut chosen to fit the labels best would flatter any score."""
        votes = self._votes(turned, rejects)[order]
        self._sides = ordered[~votes], ordered[votes]
        self._lists = [side.tolist() for side in self._sides]

    def read(self, score: float, rejects: bool | None) -> tuple[bool, float]:
        turned = self.sign * score
        vote = turned > self.cut if rejects is None else rejects
        return vote, rank(turned, self._lists[vote])

    def read_all(self, scores: Array, rejects: Array) -> tuple[Array, Array]:
        turned = self.sign * scores
        votes = self._votes(turned, rejects)
        return votes, np.where(votes, ranks(turned, self._sides[1]), ranks(turned, self._sides[0]))

    def _votes(self, turned: Array, rejects: Array) -> Array:
        return np.where(rejects == NO_VERDICT, turned > self.cut, rejects == 1)


class Scales:
    """The scales of every verifier that has given scores on labelled items."""

    def __init__(self, items: Items, bad: Array) -> None:
        self._scales: dict[tuple[int, str | None], Scale] = {}
        self.understood: set[int] = set()
        """The verifiers whose scores have shown their direction."""
        suspect = np.where(items.rejects == NO_VERDICT, bad[items.item], items.rejects == 1)
        for slot, everywhere, by_class in _scored(items):
            own = {name: at for name, at in by_class.items() if name is not None and len(at) >= LEAST_SAMPLE}
            rest = [at for name, at in by_class.items() if name not in own]
            samples = [*own.values(), np.concatenate(rest)] if rest else list(own.values())
            direction = _direction([(items.score[at], suspect[at]) for at in samples])
            if abs(direction) >= SIGNIFICANT:
                self.understood.add(slot)
            for name, at in ({None: everywhere} | own).items():
                sign = 1.0 if direction > 0.0 else -1.0
                self._scales[slot, name] = Scale(sign, items.score[at], items.rejects[at], suspect[at])

    def of(self, slot: int, task_class: str | None) -> Scale | None:
        return self._scales.get((slot, task_class)) or self._scales.get((slot, None))

    def read(self, items: Items) -> tuple[Array, Array]:
        """Each answer's vote (or `NO_VERDICT`) and rank (or NaN)."""
        votes, places = items.rejects.copy(), np.full(len(items.rejects), np.nan)
        for slot, _, by_class in _scored(items):
            for name, at in by_class.items():
                if (scale := self.of(slot, name)) is not None:
                    votes[at], places[at] = scale.read_all(items.score[at], items.rejects[at])
        return votes, places


def _scored(items: Items) -> list[tuple[int, Array, dict[str | None, Array]]]:
    """Each verifier's answers that have scores, in all and by class. Another version may have had another scale."""
    scored = np.flatnonzero(~np.isnan(items.score) & ~items.former)
    if not len(scored):
        return []
    classes = numbered(items.classes).index[items.item]
    found = []
    for own in _split(scored, items.slot):
        by_class = {items.classes[items.item[at[0]]]: at for at in _split(own, classes)}
        found.append((items.slot.item(own[0]), own, by_class))
    return found


def _split(places: Array, keys: Array) -> list[Array]:
    places = places[keys[places].argsort(kind="stable")]
    return np.split(places, np.flatnonzero(np.diff(keys[places])) + 1)


def _direction(samples: list[tuple[Array, Array]]) -> float:
    """By how many standard errors the suspect score higher: Wilcoxon's rank-sum test, stratified by class."""
    lead = variance = 0.0
    for scores, suspect in samples:
        centred, share = ranks(scores, np.sort(scores)) - 0.5, count(suspect) / len(suspect)
        lead += total(centred[suspect])
        variance += total(centred * centred) * share * (1.0 - share)
    return lead / math.sqrt(variance) if variance else 0.0
