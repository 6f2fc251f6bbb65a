"""The chance of a defect, given all that is known: a logistic regression on the labelled items.

It starts from the workers' records and the verifiers' evidence as they stand, and labels move it from there. Each
source of effects (a feature, the class, the worker, the votes, the scores) has its own variance, estimated from the
labels, so a useless one fades and a strong one is not held back (MacKay's automatic relevance determination).
"""

from collections import Counter
from collections.abc import Sequence
from itertools import chain

import numpy as np

from ave_core import limits
from ave_core.exact import Array, Real, inverse, logistic, product, total
from ave_core.model import constants
from ave_core.model.items import NO_VERDICT, Features, Items, Labels
from ave_core.model.pooling import estimated_variance, numbered
from ave_core.model.scales import rank, ranks

Value = float | str | bool | None

MOST_VALUES = 32
"""Of one feature that get effects of their own; likewise of classes, workers and verifiers."""
MOST_COLUMNS = 192
_SHIFT, _SLOPE, _WIDE, _DAMNING, _FIRST_TERM = range(5)
"""The first sources of effects, of which the first four have one column each."""


class Term:
    """One feature's effect: a smooth one for its numbers, by their rank, and one for each common other value."""

    def __init__(self, values: Sequence[Value]) -> None:
        numbers = _numbers(values)
        self._ordered = np.sort(numbers[~np.isnan(numbers)])
        others = Counter([values[at] for at in np.flatnonzero(np.isnan(numbers)).tolist()])
        common = [value for value, seen in others.most_common(MOST_VALUES) if 1 < seen < len(values)]
        self._levels = {value: place for place, value in enumerate(common)}
        self._smooth = len(self._ordered) > 1 and self._ordered[0] < self._ordered[-1]
        self.width = self._smooth + len(common)

    def columns(self, values: Sequence[Value]) -> Array:
        numbers, columns = _numbers(values), np.zeros((self.width, len(values)))
        missing = np.isnan(numbers)
        if self._smooth:
            columns[-1] = np.where(missing, 0.0, _normal_score(ranks(numbers, self._ordered)))
        if self._levels:
            places = np.array([self._levels.get(value, -1) for value in values])
            known = np.flatnonzero((places >= 0) & missing)
            columns[places[known], known] = 1.0
        return columns

    def adopt(self, weights: list[float]) -> None:
        self._effects, self._list = dict(zip(self._levels, weights, strict=False)), self._ordered.tolist()
        self._slope = weights[-1] if self._smooth else 0.0

    def effect(self, value: Value) -> float:
        if type(value) is float or type(value) is int:
            return self._slope * _normal_score(rank(value, self._list))
        return self._effects.get(value, 0.0)


def _numbers(values: Sequence[Value]) -> Array:
    return np.array([value if type(value) in (float, int) else np.nan for value in values], dtype=float)


def _normal_score(rank: Real) -> Real:
    """Near the normal quantile of a rank, and within 2.5 of zero, so that no outlier weighs much."""
    centred = 2.0 * rank - 1.0
    return centred * (1.25 + 1.25 * centred * centred * centred * centred)


class Regression:
    def __init__(self, verifiers: int) -> None:
        self.shift, self.slope, self.wide_slope, self.damning_slope = 0.0, 1.0, 0.0, 0.0
        """The correction to the log-odds, the weight of the verifiers' evidence, and what is added to that weight
        for a wide panel, and for evidence against the candidate."""
        self.on_vote = self.on_rank = np.zeros(verifiers)
        """What each verifier's answers mean beyond that evidence."""
        self._terms: dict[tuple[str, str], Term] = {}
        self._slots = np.zeros(0, dtype=np.intp)
        self._weights = np.array([0.0, 1.0, 0.0, 0.0])
        self.brier = 1.0 / 8.0

    def fit(self, items: Items, labels: Labels, evidence: Array, votes: Array, places: Array) -> None:
        room = MOST_COLUMNS
        names = Counter(chain.from_iterable(items.features)).most_common(limits.FEATURES)
        columns = _evidence_columns(items, evidence, votes)
        for source in [("class", ""), ("worker", ""), *(("feature", name) for name, _ in names)]:
            term = Term(values := _values(items, source))
            if 0 < term.width <= room:
                self._terms[source], room = term, room - term.width
                columns.append(term.columns(values))
        answers = np.bincount(items.slot[~items.former], minlength=len(self.on_vote))
        self._slots = (-answers).argsort(kind="stable")[: min(np.count_nonzero(answers), MOST_VALUES)]
        columns += self._answer_columns(items, votes, places)
        self._weights = self._solve(columns, items.prior, labels)
        (self.shift,), (self.slope,), (self.wide_slope,), (self.damning_slope,), *weights, on_vote, on_rank = [
            part.tolist() for part in np.split(self._weights, np.cumsum([len(part) for part in columns[:-1]]))
        ]
        for term, own in zip(self._terms.values(), weights, strict=True):
            term.adopt(own)
        self.on_vote, self.on_rank = np.zeros((2, len(self.on_vote)))
        self.on_vote[self._slots], self.on_rank[self._slots] = on_vote, on_rank

    def log_odds(self, items: Items, evidence: Array, votes: Array, places: Array) -> Array:
        columns = _evidence_columns(items, evidence, votes)
        columns += [term.columns(_values(items, source)) for source, term in self._terms.items()]
        return items.prior + product(
            self._weights, np.concatenate(columns + self._answer_columns(items, votes, places))
        )

    def effects(self, task_class: str, worker_id: str, features: Features) -> tuple[float, dict[str, float]]:
        """What is added to one candidate's log-odds before any verdict, and each feature's part in that."""
        known, moved = self.shift, {}
        for (sort, name), term in self._terms.items():
            if sort == "feature":
                moved[name] = effect = term.effect(features.get(name))
                known += effect
            else:
                known += term.effect(task_class if sort == "class" else worker_id)
        return known, moved

    def weigh(self, evidence: float, answers: int) -> float:
        """What the log likelihood ratio of so many answers adds to the log-odds."""
        slope = self.slope + self.wide_slope * _width(float(answers))
        return evidence * (slope + self.damning_slope if evidence > 0.0 else slope)

    def _answer_columns(self, items: Items, votes: Array, places: Array) -> list[Array]:
        columns = np.zeros((2, len(self._slots) + 1, len(items.prior)))
        row = np.full(len(self.on_vote), -1)
        row[self._slots] = np.arange(len(self._slots))
        row = np.where(items.former, -1, row[items.slot])
        columns[0, row, items.item] = np.where(votes == NO_VERDICT, 0.0, votes - 0.5)
        columns[1, row, items.item] = np.nan_to_num(2.0 * places - 1.0)
        return list(columns[:, :-1])

    def _solve(self, columns: list[Array], offset: Array, labels: Labels) -> Array:
        design, sources = np.concatenate(columns), numbered(n for n, part in enumerate(columns) for _ in part)
        assumed, mean = np.full(sources.size, constants.EFFECT_VARIANCE), np.zeros(len(design))
        corrections = [_SHIFT, _WIDE, _DAMNING]
        if ("class", "") in self._terms:
            corrections.append(_FIRST_TERM)
        assumed[corrections], mean[_SLOPE] = _room_to_correct(labels, logistic(offset + design[_SLOPE])), 1.0
        variance, weights, diagonal = assumed, mean * 0.5, np.eye(len(design))
        for _ in range(constants.FIT_STEPS):
            chance, precision = logistic(offset + product(weights, design)), 1.0 / sources.spread(variance)
            gradient = product(design, labels.weight * (labels.bad - chance)) - precision * (weights - mean)
            scaled = design * np.sqrt(labels.weight * chance * (1.0 - chance))
            covariance = inverse(product(scaled, scaled.T) + diagonal * precision)
            move = (covariance * gradient).cumsum(axis=1)[:, -1]
            weights = weights + move / max(abs(move).max() / 1.5, 1.0)
            learned = sources.sum(1.0 - covariance.diagonal() * precision)
            variance = estimated_variance(sources.sum((weights - mean) * (weights - mean)), learned, assumed)
        # Evidence may count for nothing, but never backwards.
        weights[_SLOPE] = max(weights[_SLOPE], 0.0)
        weights[_WIDE] = max(weights[_WIDE], -weights[_SLOPE])
        weights[_DAMNING] = max(weights[_DAMNING], -weights[_SLOPE] - min(weights[_WIDE], 0.0))
        self.brier = _brier(labels.bad - chance, labels.fair_weight)
        return weights


def _brier(miss: Array, weight: Array) -> float:
    """The mean squared error of some predictions, shrunk toward half that of a coin."""
    return (total(weight * miss * miss) + 1.0) / (total(weight) + 8.0)


def _room_to_correct(labels: Labels, uncorrected: Array) -> float:
    """The variance of the corrections to the evidence's weight, and to the level of all work and of a class.

    The workers' records rest mostly on the verifiers' word, so the worse both predict the labels, the less either is
    believed. Predictions that are no better than a coin get the widest variance.
    """
    against_a_coin = _brier(labels.bad - uncorrected, labels.weight) / 0.25
    return constants.RATE_VARIANCES[-1] * against_a_coin * against_a_coin


def _width(answers: Real) -> Real:
    """From 0 for a single answer toward 1 for many: how much room there is for dependence that the model missed."""
    return abs(answers - 1.0) / (answers + 2.0)


def _evidence_columns(items: Items, evidence: Array, votes: Array) -> list[Array]:
    wide = evidence * _width(np.bincount(items.item, votes != NO_VERDICT, len(evidence)))
    return [column[None] for column in (np.ones(len(evidence)), evidence, wide, np.maximum(evidence, 0.0))]


def _values(items: Items, source: tuple[str, str]) -> Sequence[Value]:
    sort, name = source
    if sort == "feature":
        return [features.get(name) for features in items.features]
    return items.classes if sort == "class" else items.workers
