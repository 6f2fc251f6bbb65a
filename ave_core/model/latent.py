"""How verdicts come about: a latent-factor model, fitted to labelled items by expectation-maximisation.

Given the truth, a verifier rejects with probability `logistic(rate + common * difficulty + shared * view)`. The
item's difficulty sways every verifier, and a family's view of it sways that family (Qu, Tan and Kutner, 1996). A
score's rank follows the same form on a channel of its own. A `blind` share of the defects looks just like good work.

Arrays over the hidden states have the axes (truth, difficulty, view, ...). Truth 0 is good and 1 is defective.
"""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from msgspec import Struct

from ave_core.exact import Array, exp, log, logistic, logit, softplus, total
from ave_core.model import constants
from ave_core.model.items import NO_VERDICT, Items, Labels
from ave_core.model.pooling import Groups, grouped, numbered, pool

DIFFICULTY_CHANCES = (0.3, 0.4, 0.3)
_DIFFICULTY = np.array([-1.0, 0.0, 1.0]).reshape(3, 1, 1) / np.sqrt(0.6)  # three points with a variance of one
_VIEW = np.array([[-1.0], [1.0]])
_CHANCES = np.array(DIFFICULTY_CHANCES).reshape(-1, 1)
_LOGISTIC_VARIANCE = 2.9
_BLIND, _BLIND_CHANCES = np.array(list(constants.BLIND_SHARES.items())).T
_ASSUMED_BLIND = total(_BLIND * _BLIND_CHANCES)

CHANNELS = 3
"""For each verifier: its vote, its score's rank on a pass, and that on a rejection."""


class Habits(Struct):
    """Parameters with a row for each truth and a column for each channel."""

    rate: Array
    """Nearly the log-odds of a rejection over all hidden states, whatever the loadings."""
    common: Array
    shared: Array

    def stretch(self) -> Array:
        return np.sqrt(1.0 + (self.common * self.common + self.shared * self.shared) / _LOGISTIC_VARIANCE)

    def log_odds(self) -> Array:
        """Of a rejection, in each hidden state."""
        centre = (self.stretch() * self.rate)[:, None, None]
        return centre + self.common[:, None, None] * _DIFFICULTY + self.shared[:, None, None] * _VIEW


def over_states(values: Array) -> Array:
    """The sum over difficulty and view."""
    views = values[:, :, 0] + values[:, :, 1]
    return views[:, 0] + views[:, 1] + views[:, 2]


def marginal(chances: Array) -> Array:
    return over_states(chances * (_CHANCES / 2.0)[:, None])


@lru_cache(maxsize=64)
def _assumed_rate(kind: str, common: float, shared: float) -> tuple[float, float]:
    """The rates at which a verifier errs as often as its kind is assumed to."""
    (alarm, miss), blind = constants.KIND_ERRORS[kind], _ASSUMED_BLIND
    wanted = logit(np.array([[alarm], [(1.0 - miss - blind * alarm) / (1.0 - blind)]]))
    habits = Habits(wanted, np.full((2, 1), common), np.full((2, 1), shared))
    for _ in range(constants.FIT_STEPS):
        habits.rate = habits.rate + wanted - logit(marginal(logistic(habits.log_odds())))
    return habits.rate.item(0), habits.rate.item(1)


class Readings:
    """Votes and ranks as binomial counts. A cell is one channel's in a class, and a block one family's on an item.

    A replaced version is another member of its family, so its channels follow those of the present ones.
    """

    def __init__(self, items: Items, votes: Array, ranks: Array, family: Array, score_trials: float) -> None:
        voted, ranked = np.flatnonzero(votes != NO_VERDICT), np.flatnonzero(~np.isnan(ranks))
        answer = np.concatenate([voted, ranked])
        member = items.slot[answer] + len(family) * items.former[answer]
        channel = CHANNELS * member + np.concatenate([0 * voted, 1 + votes[ranked]])
        self.hits = np.concatenate([votes[voted], score_trials * ranks[ranked]])
        self.class_names = list(dict.fromkeys(items.classes))
        item, kin = items.item[answer], items.kin[answer]
        classes = numbered(items.classes).index[item]
        self.cells, first = grouped((channel * len(self.class_names) + classes) * 2 + kin)
        self.channel, self.task_class, self.kin = channel[first], classes[first], kin[first]
        self.votes = self.channel % CHANNELS == 0
        self.trials = np.where(self.votes, 1.0, score_trials)
        self.blocks, first = grouped(item * len(family) + family[items.slot[answer]])
        self.block_items, self.items = Groups(item[first], len(items.classes)), Groups(item, len(items.classes))

    def log_odds(self, habits: Habits) -> Array:
        """In each state and cell, from the cells' habits."""
        log_odds = habits.log_odds()
        log_odds[1] -= constants.KIN_LENIENCY * (self.kin & self.votes)
        return log_odds


class Posterior:
    """What the readings say of each item's hidden state."""

    def __init__(self, readings: Readings, log_odds: Array, blind: float) -> None:
        cells, self._readings = readings.cells, readings
        each = readings.hits * cells.spread(log_odds) - cells.spread(readings.trials * softplus(log_odds))
        blocks = readings.blocks.sum(each)
        self._view = blocks[:, :, 1] - blocks[:, :, 0]
        self._states = readings.block_items.sum(blocks[:, :, 0] + softplus(self._view)) + log(_CHANCES)
        self._whole = self._states[:, 0]
        for more in self._states.swapaxes(0, 1)[1:]:
            self._whole = self._whole + softplus(more - self._whole)
        self.blind, self.visible = blind, self._whole[1] - self._whole[0]
        """The log likelihood ratio of a visible defect against good work."""

    def seen(self) -> Array:
        """The chance that a defect here would be a visible one."""
        return logistic(self.visible - logit(self.blind))

    def evidence(self) -> Array:
        """The log likelihood ratio of any defect against good work."""
        return log(self.blind) + softplus(self.visible - logit(self.blind))

    def blind_share(self, defects: Array) -> float:
        """Its posterior mean, from the items' weights as defects."""
        each = log(_BLIND)[:, None] + softplus(self.visible - logit(_BLIND)[:, None])
        support = (each * defects).cumsum(axis=1)[:, -1]
        chances = _BLIND_CHANCES * exp(np.maximum(support - support.max(), -30.0))
        return total(chances * _BLIND) / total(chances)

    def weights(self, truths: Array) -> Array:
        """Each reading's weight in each state, from its item's weight under each truth."""
        difficulty = exp(np.maximum(self._states - self._whole[:, None], -30.0)) * truths[:, None]
        blocks = self._readings.block_items.spread(difficulty)
        harsh = blocks * logistic(self._view)
        return self._readings.blocks.spread(np.stack([blocks - harsh, harsh], axis=2))


class Latent:
    """The fitted model. `family` numbers each verifier's family."""

    def __init__(self, family: Array, kinds: Sequence[str], *, correlated: bool) -> None:
        self.family, self.channels = family, CHANNELS * len(kinds)
        common, shared = constants.LOADINGS if correlated else (0.0, 0.0)
        rates = [rate for kind in kinds for rate in (_assumed_rate(kind, common, shared), (0.0, 0.0), (0.0, 0.0))]
        rate = np.array(2 * rates).reshape(-1, 2).T
        self.assumed = self.habits = Habits(rate, np.full(rate.shape, common), np.full(rate.shape, shared))
        self.doubt = np.full(rate.shape, sum(constants.RATE_VARIANCES[1:]))
        """The variance of each rate."""
        self.blind = _ASSUMED_BLIND
        self.assumed_catch = np.array([1.0 - constants.KIND_ERRORS[kind][1] for kind in kinds])
        self.class_rates: dict[str | None, Array] = {}
        self._sorts = numbered(2 * [sort for kind in kinds for sort in (kind, "pass", "rejection")])
        self._families, first = grouped(np.tile(family.repeat(CHANNELS), 2) * self._sorts.size + self._sorts.index)
        self._family_sorts = Groups(self._sorts.index[first], self._sorts.size)

    def habits_in(self, task_class: str | None, cautious: bool) -> Habits:
        rate, common, shared = (
            self.class_rates.get(task_class, self.habits.rate),
            self.habits.common,
            self.habits.shared,
        )
        if cautious:
            common, shared = np.maximum(common, self.assumed.common), np.maximum(shared, self.assumed.shared)
        return Habits(rate[:, : self.channels], common[:, : self.channels], shared[:, : self.channels])

    def evidence(self, readings: Readings) -> Array:
        rates = np.array([self.class_rates.get(name, self.habits.rate) for name in readings.class_names])
        return Posterior(readings, readings.log_odds(self._of_cells(readings, rates)), self.blind).evidence()

    def fit(self, readings: Readings, labels: Labels, *, correlations: bool) -> Array:
        """Learns from labelled readings. Returns each item's evidence as if the fit had not seen its label."""
        rates = _RateFit(readings, labels, self.assumed.rate, [self._families, self._family_sorts])
        channels = Groups(readings.channel, 2 * self.channels)
        if correlations:  # from zero, loadings would never move
            self.habits = Habits(self.habits.rate, *(np.full(rates.overall.shape, x) for x in constants.LOADINGS))
            # The first steps set aside what may be blind defects, or the rates would explain them away.
            self.blind = _BLIND.item(-1)
        for step in range(constants.FIT_STEPS):
            cells = Habits(rates.cells, channels.spread(self.habits.common), channels.spread(self.habits.shared))
            log_odds = readings.log_odds(cells)
            posterior, chance = Posterior(readings, log_odds, self.blind), logistic(log_odds)
            defects = labels.fair_weight * labels.bad
            truths = np.array([labels.fair_weight - defects, defects * posterior.seen()])
            weights = posterior.weights(truths)
            expected = readings.cells.sum(weights) * readings.trials * chance
            surprise, information = readings.cells.sum(weights * readings.hits) - expected, expected * (1.0 - chance)
            stretch = cells.stretch()
            rates.step(over_states(surprise) * stretch, over_states(information) * stretch * stretch)
            if correlations:
                self._step_loadings(channels, cells, surprise, information)
            if correlations and step == constants.FIT_STEPS // 2 - 1:
                self.blind = posterior.blind_share(defects)
        self.habits.rate, self.doubt = rates.overall, rates.doubt
        self.class_rates = dict(zip(readings.class_names, rates.by_class(), strict=True))
        # A first-order leave-one-out correction: each label has pulled the rates its own way.
        pull = over_states(weights * (readings.hits - readings.cells.spread(readings.trials * chance)))
        pulled = readings.items.sum(pull * pull * readings.cells.spread(rates.cell_doubt * stretch * stretch))
        posterior.visible = posterior.visible + (pulled[0] - pulled[1]) / np.maximum(truths[0] + truths[1], 1e-9)
        return posterior.evidence()

    def _of_cells(self, readings: Readings, class_rates: Array) -> Habits:
        rate = class_rates[readings.task_class, :, readings.channel].T
        return Habits(rate, self.habits.common[:, readings.channel], self.habits.shared[:, readings.channel])

    def _step_loadings(self, channels: Groups, cells: Habits, surprise: Array, information: Array) -> None:
        via_stretch, moved = cells.rate / (cells.stretch() * _LOGISTIC_VARIANCE), []
        for now, assumed, node in (
            (cells.common, self.assumed.common, _DIFFICULTY),
            (cells.shared, self.assumed.shared, _VIEW),
        ):
            slope = node + (via_stretch * now)[:, None, None]
            known = over_states(information * slope * slope)
            moment = over_states(surprise * slope) + known * (now - channels.spread(assumed))
            moved.append(
                assumed + pool(moment, known, [channels, self._sorts], constants.RATE_VARIANCES[-1:] * 2)[0].mean
            )
        self.habits = Habits(self.habits.rate, *moved)


class _RateFit:
    """The rates: kind + family + verifier + class + verifier in the class, by Newton steps with partial pooling."""

    def __init__(self, readings: Readings, labels: Labels, assumed: Array, above: list[Groups]) -> None:
        self._readings, self._assumed = readings, assumed
        pairs, first = grouped(readings.channel * len(readings.class_names) + readings.task_class)
        self._channels = Groups(readings.channel[first], assumed.shape[1])
        self._classes = Groups(readings.task_class[first], len(readings.class_names))
        self._nesting, self._votes = [pairs, self._channels, *above], readings.votes[first]
        weights = readings.items.spread(labels.fair_weight * np.array([~labels.bad, labels.bad]))
        self._counts = pairs.sum(readings.cells.sum(weights) * readings.trials)
        hits, counts = self._channels.sum(pairs.sum(readings.cells.sum(weights * readings.hits))), self._counts
        self.overall = logit((hits + 4.0 * logistic(assumed)) / (self._channels.sum(counts) + 4.0))
        self.cells = self.overall[:, readings.channel]
        # A class differs from the mean of the classes, so one that holds all the labels does not differ at all.
        self._apart = 1.0 - counts / (self._channels.spread(self._channels.sum(counts)) + 1.0)
        in_class = self._classes.sum(counts[0] + counts[1])
        self._class_apart = 1.0 - in_class / (total(in_class) + 1.0)
        self._variances, self._class_variance = list(constants.RATE_VARIANCES), constants.RATE_VARIANCES[0]
        self._hardness = np.zeros((2, self._classes.size))

    def step(self, surprise: Array, information: Array) -> None:
        pairs, channels, classes = self._nesting[0], self._channels, self._classes
        moment = pairs.sum(surprise + information * (self.cells - self._assumed[:, self._readings.channel]))
        information, variance = pairs.sum(information), self._variances[0] * self._apart
        rest = (moment - information * channels.spread(self.overall - self._assumed)) * self._votes
        each = Groups(np.arange(pairs.size), pairs.size)
        hard = pool(
            rest, information * self._votes, [each, classes], [variance, self._class_variance * self._class_apart]
        )[1]
        self._hardness, shift = hard.mean, classes.spread(hard.mean) * self._votes
        levels = pool(
            moment - information * shift, information, [each, *self._nesting[1:]], [variance, *self._variances[1:]]
        )
        self._class_variance = hard.spread_of_effects(constants.RATE_VARIANCES[0])
        self._variances = [one.spread_of_effects(x) for one, x in zip(levels, constants.RATE_VARIANCES, strict=True)]
        self.overall, self.doubt, self._own = self._assumed + levels[1].mean, levels[1].variance, levels[0].effect
        wanted = pairs.spread(channels.spread(self._assumed) + levels[0].mean + shift)
        self.cells = self.cells + np.clip(wanted - self.cells, -2.0, 2.0)
        self.cell_doubt = pairs.spread(levels[0].variance)

    def by_class(self) -> Array:
        """With the axes (class, truth, channel)."""
        votes = np.arange(self.overall.shape[1]) % CHANNELS == 0
        rates = self.overall + self._hardness.T[:, :, None] * votes
        rates[self._classes.index, :, self._channels.index] += self._own.T
        return rates
