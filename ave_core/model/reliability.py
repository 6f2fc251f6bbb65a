"""How likely each worker is to succeed at a class of task.

Each (task class, worker) has a Beta posterior. Its prior comes from a random-effects model on the odds:
the class's level, the declared fit, the worker's record in other classes, and its family's record in
this one. Retries have tables of their own, since work that has beaten one worker is harder than the rest.
"""

import copy
import math
from collections.abc import Callable
from functools import cached_property

import numpy as np
from msgspec import Struct, field
from msgspec.structs import replace

from ave_core.exact import ONE, Array, Real, clip, constants, power, soft_exp, total
from ave_core.fleet import UNDECLARED_FIT, Roster

DEEPEST = 2

# Prior variances of the effects, in log-odds. A declared fit leaves less to be learned.
_WORKER_VARIANCE = 1.0
_DECLARED_VARIANCE = 0.08
_FAMILY_VARIANCE = 0.05
_CELL_VARIANCE = 0.08
_FIT_EFFECT = 2.2
_COST_EFFECT = 0.6
"""A dearer worker is presumed somewhat better, until its results say otherwise."""
_FIRST_ODDS = 1.8
_RETRY_ODDS = 0.4
_HALF_LIFE = 600
"""In results of the class."""
_KEPT_ACROSS_VERSIONS = 0.2
_MOST_KEPT = 3.0
_LEAST_CHANCE, _MOST_CHANCE = constants(0.01, 0.99)


def _empty() -> Array:
    return np.zeros(0)


def _outlook(wins: Real, trials: Real, sqrt: Callable[[Real], Real]) -> tuple[Real, Real, Real]:
    mean = wins / trials
    failure = 1.0 - mean
    return mean, failure, mean + sqrt(mean * failure / trials)


def _possible(wins: float, trials: float) -> tuple[float, float]:
    """Fading is reckoned roughly, so taking a result back may take more than is left."""
    if trials < 0.0:
        trials = 0.0
    return 0.0 if wins < 0.0 else trials if wins > trials else wins, trials


class Table(Struct, dict=True):
    """One class of task at one depth of retry. Each array has an entry per worker."""

    odds: float
    trials: Array = field(default_factory=_empty)
    wins: Array = field(default_factory=_empty)
    prior_wins: Array = field(default_factory=_empty)
    prior_trials: Array = field(default_factory=_empty)
    effect_sum: Array = field(default_factory=_empty)
    effect_weight: Array = field(default_factory=_empty)
    """This table's share of the two sums in `Reliability`."""
    all_trials: float = 0.0
    all_wins: float = 0.0
    uncertainty: float = 0.2
    age: int = 0
    fitted_age: int = 0
    fitted_revision: int = -1

    @cached_property
    def outlook(self) -> tuple[Array, Array, Array]:
        """The chances of success and failure, and the first plus a standard deviation, which favours newcomers."""
        return _outlook(self.wins + self.prior_wins, self.trials + self.prior_trials, np.sqrt)

    @cached_property
    def good_until(self) -> int:
        """The age past which it is refitted."""
        return self.fitted_age + 3 + min(self.fitted_age // 16, 60)

    def record(self, slot: int, wins: float, trials: float) -> None:
        """Sets one worker's results, and its entries in the outlook."""
        mean, failure, hope = self.outlook
        self.wins[slot], self.trials[slot] = wins, trials = _possible(wins, trials)
        mean[slot], failure[slot], hope[slot] = _outlook(
            wins + self.prior_wins.item(slot), trials + self.prior_trials.item(slot), math.sqrt
        )

    def posterior(self, slot: int) -> tuple[float, float]:
        """Alpha and beta for one worker."""
        alpha = self.wins.item(slot) + self.prior_wins.item(slot)
        return alpha, self.trials.item(slot) + self.prior_trials.item(slot) - alpha

    def rate(self) -> float:
        return (self.all_wins + 1.3) / (self.all_trials + 2.0)

    def family_posteriors(self, roster: Roster) -> tuple[Array, Array]:
        """Beta(2, 2) plus each family's results."""
        wins = np.bincount(roster.family, self.wins)
        return wins + 2.0, np.bincount(roster.family, self.trials) - wins + 2.0


class Reliability(Struct):
    tables: dict[str, list[Table]] = {}
    effect_sum: Array = field(default_factory=_empty)
    effect_weight: Array = field(default_factory=_empty)
    revision: int = 0
    """Counts changes to the workers that the priors depend on."""
    rescues: dict[str, dict[str, tuple[float, float]]] = {}
    """Family that failed -> family that tried next -> (successes, successes expected)."""
    recent_success: float = 0.6
    usual_success: float = 0.6

    def current(self, task_class: str, depth: int) -> Table | None:
        """The table for such work, unless it has yet to be made or refitted."""
        try:
            table = self.tables[task_class][depth if depth < DEEPEST else DEEPEST]
        except LookupError:
            return None
        return table if table.age <= table.good_until and table.fitted_revision == self.revision else None

    def refitted(self, task_class: str, depth: int, roster: Roster, fading: bool) -> Table:
        tables = self.tables.get(task_class)
        if tables is None:
            tables = self.tables[task_class] = [Table(_FIRST_ODDS)]
        depth = min(depth, DEEPEST)
        while len(tables) <= depth:
            tables.append(Table(tables[-1].odds * _RETRY_ODDS))
        self._refit(tables[depth], task_class, roster, fading)
        return tables[depth]

    def view(self, task_class: str) -> "Reliability":
        """A copy that holds this class alone, and whose tables may be refitted without a trace."""
        tables = self.tables.get(task_class)
        return replace(self, tables={task_class: [copy.copy(table) for table in tables]} if tables else {})

    def credit(self, table: Table, slot: int, success: float, weight: float = 1.0) -> None:
        """Adds a result or, with a weight below zero, takes one back."""
        wins = weight * success
        table.record(slot, table.wins.item(slot) + wins, table.trials.item(slot) + weight)
        table.all_wins, table.all_trials = _possible(table.all_wins + wins, table.all_trials + weight)
        if weight > 0.0:
            table.age += 1
            self.recent_success += 0.05 * (success - self.recent_success)
            self.usual_success += 0.005 * (success - self.usual_success)

    def stagnation(self) -> float:
        fall = self.usual_success - self.recent_success
        return fall if fall > 0.0 else 0.0

    def record_rescue(self, failed: str, family: str, success: float, expected: float) -> None:
        row = self.rescues.setdefault(failed, {})
        won, due = row.get(family, (0.0, 0.0))
        row[family] = (0.995 * won + success, 0.995 * due + expected)

    def independence(self, other: str, roster: Roster) -> Array:
        """Per family: its successes on work that `other` failed, against those expected. Kin start lower."""
        row = self.rescues.get(other, {})
        bonuses = []
        for family in roster.families:
            won, due = row.get(family, (0.0, 0.0))
            bonuses.append((won + 12.0 * (0.8 if family == other else 1.0)) / (due + 12.0))
        return np.array(bonuses)

    def forget(self, slot: int, wholly: bool = False) -> None:
        """A new version keeps only a trace of the old one's record."""
        held = [table for tables in self.tables.values() for table in tables if slot < len(table.trials)]
        trials = math.fsum(table.trials.item(slot) for table in held)
        kept = 0.0 if wholly else min(_KEPT_ACROSS_VERSIONS, _MOST_KEPT / max(trials, 1.0))
        for table in held:
            table.record(slot, table.wins.item(slot) * kept, table.trials.item(slot) * kept)
            table.effect_sum[slot] = table.effect_weight[slot] = 0.0
        if held:
            self.effect_sum[slot] = self.effect_weight[slot] = 0.0

    def _refit(self, table: Table, task_class: str, roster: Roster, fading: bool) -> None:
        vars(table).clear()  # its cached properties
        _widen(table, ("trials", "wins", "effect_sum", "effect_weight"), len(roster.workers))
        _widen(self, ("effect_sum", "effect_weight"), len(roster.workers))
        if fading:
            kept = faded(table.age - table.fitted_age)
            table.trials, table.wins = table.trials * kept, table.wins * kept
            table.all_trials, table.all_wins = table.all_trials * kept, table.all_wins * kept
        table.fitted_age, table.fitted_revision = table.age, self.revision
        other_sum = self.effect_sum - table.effect_sum
        other_weight = self.effect_weight - table.effect_weight
        precision, cost_effect, fit_effect = _assumed(task_class, roster)
        variance = ONE / (other_weight + precision)
        effect = (other_sum + cost_effect) * variance
        shape = soft_exp(effect + fit_effect)
        spread = variance + _CELL_VARIANCE
        for step in range(3):  # Newton steps on the class's level
            mean = _probability(table.odds * shape)
            expected = table.trials * mean
            information, surprise = expected * (ONE - mean), table.wins - expected
            damping = ONE / (ONE + information * spread)
            own_sum, own_weight = surprise * damping, information * damping
            if step < 2:
                move = clip(total(own_sum) / (total(own_weight) + 1.0), -1.0, 1.0)
                table.odds = clip(table.odds * (2.0 + move) / (2.0 - move), 1e-3, 1e3)
        kin_sum = np.bincount(roster.family, own_sum)[roster.family] - own_sum
        kin_weight = np.bincount(roster.family, own_weight)[roster.family] - own_weight
        kin_variance = ONE / (kin_weight + 1.0 / _FAMILY_VARIANCE)
        prior = _probability(table.odds * shape * soft_exp(kin_sum * kin_variance))
        level_variance = 1.0 / (1.0 + total(own_weight))
        outcome_variance = prior * (ONE - prior)
        table.prior_trials = ONE / ((spread + kin_variance + level_variance) * (outcome_variance + 0.02))
        table.prior_wins = table.prior_trials * prior
        table.uncertainty = total(np.sqrt(outcome_variance / (table.prior_trials + table.trials + ONE)))
        table.uncertainty /= max(len(prior), 1)
        damping = ONE / (ONE + information * _CELL_VARIANCE)
        table.effect_weight = information * damping
        table.effect_sum = surprise * damping + effect * table.effect_weight
        self.effect_sum, self.effect_weight = other_sum + table.effect_sum, other_weight + table.effect_weight


def _assumed(task_class: str, roster: Roster) -> tuple[Array, Array, Array]:
    """Before any result: the precision of each worker's effect, and what its cost and its declared fit suggest."""
    found = roster.assumptions.get(task_class)
    if found is None:
        declared = [task_class in worker.skills for worker in roster.workers]
        dearness = (roster.cost - roster.typical_cost) / (roster.cost + roster.typical_cost)
        found = roster.assumptions[task_class] = (
            np.where(declared, 1 / _DECLARED_VARIANCE, 1 / _WORKER_VARIANCE),
            _COST_EFFECT * dearness,
            _FIT_EFFECT * (roster.fit(task_class) - UNDECLARED_FIT),
        )
    return found


def _widen(owner: Table | Reliability, names: tuple[str, ...], size: int) -> None:
    """Gives workers who have joined their entries."""
    for name in names:
        values = getattr(owner, name)
        if len(values) < size:
            setattr(owner, name, np.concatenate([values, np.zeros(size - len(values))]))


def faded(results: int) -> float:
    """What is left of a result's weight after so many more."""
    return power(1.0 - 0.693 / _HALF_LIFE, results)


def _probability(odds: Array) -> Array:
    return np.minimum(np.maximum(odds / (ONE + odds), _LEAST_CHANCE), _MOST_CHANCE)


def spread_of(alpha: float, beta: float) -> float:
    """The standard deviation of a Beta distribution."""
    return math.sqrt(alpha * beta / (alpha + beta + 1.0)) / (alpha + beta)
