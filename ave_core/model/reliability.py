"""How likely each worker is to succeed at a class of task.

The log-odds of success are a sum of random effects: the class, the class at this attempt, the worker's family there,
the worker, and the worker there. Its declared skill and its cost set the starting point. Retries have tables of their
own, since work that has beaten one worker is harder than the rest. Only pairs that have results take any room.
"""

import math

import numpy as np
from msgspec import Struct, field

from ave_core.exact import Array, clip, log, logistic, logit, power, total
from ave_core.fleet import UNDECLARED_FIT, Roster
from ave_core.model import constants
from ave_core.model.ledger import is_due
from ave_core.model.pooling import Groups, grouped, numbered, pool

DEEPEST = 2
_FIRST, _EACH_FAILURE = map(log, constants.FIRST_ODDS)
_PER_SKILL, _PER_COST = constants.DECLARED_EFFECTS
_MOST_CACHED = 1_000_000


class Record(Struct, array_like=True, gc=False):
    """One worker's results in one table: all of them, and those that the last fit saw."""

    wins: float = 0.0
    trials: float = 0.0
    fitted_wins: float = 0.0
    fitted_trials: float = 0.0

    def add(self, wins: float, trials: float) -> None:
        """Fading is reckoned roughly, so taking a result back may take more than is left."""
        self.trials = max(self.trials + trials, 0.0)
        self.wins = clip(self.wins + wins, 0.0, self.trials)


class Table(Struct):
    """One class of task after so many failed attempts."""

    records: dict[int, Record] = {}
    """By the worker's slot."""
    whole: Record = field(default_factory=Record)
    age: int = 0
    fitted_age: int = 0


class Reliability(Struct):
    tables: dict[str, list[Table]] = {}
    rescues: dict[str, dict[str, tuple[float, float]]] = {}
    """Family that failed -> family that tried next -> (successes, successes expected)."""
    fresh: int = 0
    fitted: int = 0
    pairs: int = 0
    """Results since the last fit, results before it, and the records that it read."""

    def table(self, task_class: str, depth: int) -> Table:
        tables = self.tables.get(task_class, ())
        return tables[depth] if depth < len(tables) else Table()

    def open(self, task_class: str, depth: int) -> Table:
        tables = self.tables.setdefault(task_class, [])
        tables += [Table() for _ in range(len(tables), depth + 1)]
        return tables[depth]

    def defect_odds(self, task_class: str | None) -> float:
        """The odds that an attempt in the class fails, whoever makes it. None stands for all classes."""
        classes = self.tables.values() if task_class is None else [self.tables.get(task_class, [])]
        wins, losses = constants.FIRST_ODDS[0], 1.0
        for table in [table for tables in classes for table in tables]:
            wins, losses = wins + table.whole.wins, losses + table.whole.trials - table.whole.wins
        return losses / wins

    def is_due(self, table: Table) -> bool:
        """A fit reads every record, so it waits longer where there are many. A young table hurries it.

        Each result counts for its own worker at once, so this fit can wait twice as long as that of the labels.
        """
        if self.fresh < 4:
            return False
        if table.age > 2 * table.fitted_age + 2:
            return self.fresh * 100 > self.pairs
        return is_due(self.fresh / 2, self.fitted) and self.fresh * 10 > self.pairs

    def publish(self, fading: bool) -> None:
        """Fades the results, and marks them as those that the next fit reads."""
        self.fitted, self.fresh, self.pairs = self.fitted + self.fresh, 0, 0
        for table in [table for tables in self.tables.values() for table in tables]:
            kept = faded(table.age - table.fitted_age) if fading else 1.0
            table.fitted_age, self.pairs = table.age, self.pairs + len(table.records)
            for record in (table.whole, *table.records.values()):
                record.wins = record.fitted_wins = record.wins * kept
                record.trials = record.fitted_trials = record.trials * kept

    def forget(self, slot: int, results_kept: float) -> None:
        held = [table for tables in self.tables.values() for table in tables if slot in table.records]
        trials = math.fsum([table.records[slot].trials for table in held])
        kept = results_kept / (trials + constants.KEPT_ACROSS_VERSIONS * 4.0)
        for table in held:
            old = table.records.pop(slot)
            if kept:
                table.records[slot] = Record(*[kept * old.wins, kept * old.trials] * 2)

    def record_rescue(self, failed: str, family: str, success: float, expected: float) -> None:
        row, kept = self.rescues.setdefault(failed, {}), 1.0 - 1.0 / constants.RECORD_MEMORY
        won, due = row.get(family, (0.0, 0.0))
        row[family] = (kept * won + success, kept * due + expected)

    def independence(self, other: str, roster: Roster) -> Array:
        """Per family: its successes on work that `other` failed, against those expected. Kin start lower."""
        row, (strength, kin_share), bonuses = self.rescues.get(other, {}), constants.RESCUE_PRIOR, []
        for family in roster.families:
            won, due = row.get(family, (0.0, 0.0))
            bonuses.append((won + strength * (kin_share if family == other else 1.0)) / (due + strength))
        return np.array(bonuses)


class Outlook:
    """Each worker's Beta posterior in one table: the fitted one, plus its results since."""

    def __init__(self, log_odds: Array, variance: Array, table: Table) -> None:
        mean = np.clip(logistic(log_odds / np.sqrt(1.0 + variance / 2.9)), 0.005, 0.995)
        strength = 1.0 / (variance * (mean * (1.0 - mean) + 0.01))
        self._wins, self._trials, self._records = mean * strength, strength, table.records
        spread = np.sqrt(mean * (1.0 - mean) / strength)
        self._luck = log(1.0 + table.fitted_age / max(len(mean), 1))
        self.mean, self.hope = mean, np.maximum(mean + spread, self._luck / (self._luck + 1.0))
        """The chance of success, and a hopeful one: a standard deviation more, or what the worker's own results in
        the table would come to after a run of luck. The second finds a specialist whose other work is poor."""
        self.uncertainty = total(spread) / max(len(spread), 1)
        for slot in table.records:
            self.update(slot, table)

    def posterior(self, slot: int) -> tuple[float, float]:
        record = self._records.get(slot) or Record()
        alpha = self._wins.item(slot) + record.wins - record.fitted_wins
        beta = self._trials.item(slot) + record.trials - record.fitted_trials - alpha
        return max(alpha, 0.1), max(beta, 0.1)

    def update(self, slot: int, table: Table) -> None:
        self._records = table.records
        alpha, beta = self.posterior(slot)
        self.mean[slot] = mean = alpha / (alpha + beta)
        record = table.records[slot]
        lucky = (record.wins + self._luck) / (record.trials + self._luck + 1.0)
        self.hope[slot] = max(mean + math.sqrt(mean * (1.0 - mean) / (alpha + beta)), lucky)


class Abilities:
    """The effects, fitted by Newton steps that pool the workers' and the tables' in turn."""

    def __init__(self, reliability: Reliability, roster: Roster) -> None:
        self._reliability, self._roster = reliability, roster
        self._dearness = _PER_COST * (roster.cost - roster.typical_cost) / (roster.cost + roster.typical_cost)
        self._outlooks: dict[tuple[str, int], Outlook] = {}
        tables = {
            (name, depth): table
            for name, tables in reliability.tables.items()
            for depth, table in enumerate(tables)
            if table.whole.fitted_trials
        }
        self._tables = {key: number for number, key in enumerate(tables)}
        self._classes = {name: number for number, name in enumerate(dict.fromkeys(name for name, _ in tables))}
        cells = [
            (number, slot, record.fitted_wins, record.fitted_trials, self._assumed(name, depth, slot))
            for number, ((name, depth), table) in enumerate(tables.items())
            for slot, record in table.records.items()
            if record.fitted_trials
        ]
        table, slot, wins, trials, assumed = np.array(cells).reshape(-1, 5).T
        self._table, self._slot = table.astype(np.intp), slot.astype(np.intp)
        self._fit(wins, trials, assumed + self._dearness[self._slot])

    def _assumed(self, task_class: str, depth: int, slot: int) -> float:
        skill = self._roster.workers[slot].skills.get(task_class, UNDECLARED_FIT)
        return _FIRST + depth * _EACH_FAILURE + _PER_SKILL * (skill - UNDECLARED_FIT)

    def _fit(self, wins: Array, trials: Array, assumed: Array) -> None:
        roster, each = self._roster, Groups(np.arange(len(wins)), len(wins))
        families, first = grouped(self._table * len(roster.families) + roster.family[self._slot])
        self._family_table, self._family = self._table[first], roster.family[self._slot[first]]
        classes = numbered(name for name, _ in self._tables)
        nesting = [each, families, Groups(self._family_table, len(self._tables)), classes]
        workers = Groups(self._slot, len(roster.workers))
        *variances, among_workers = constants.WORKER_VARIANCES
        log_odds, ability = logit((wins + 0.5) / (trials + 1.0)), np.zeros(len(wins))
        for _ in range(constants.FIT_STEPS):
            chance = logistic(log_odds)
            information = trials * chance * (1.0 - chance)
            moment = wins - trials * chance + information * (log_odds - assumed)
            levels = pool(moment - information * ability, information, nesting, variances)
            setting = families.spread(levels[1].mean)
            cells, own = pool(
                moment - information * setting, information, [each, workers], [variances[0], among_workers]
            )
            ability = workers.spread(own.mean)
            log_odds = log_odds + np.clip(assumed + setting + cells.mean - log_odds, -2.0, 2.0)
            variances[0] = cells.spread_of_effects(constants.WORKER_VARIANCES[0])
            among_workers = own.spread_of_effects(constants.WORKER_VARIANCES[-1])
        self._levels, self._own, self._variances = levels, own, variances
        kept = 1.0 - cells.learned
        self._log_odds, self._doubt = log_odds, cells.variance + kept * kept * families.spread(levels[1].variance)

    def outlook(self, task_class: str, depth: int) -> Outlook:
        found = self._outlooks.get((task_class, depth))
        if found is None:
            if len(self._outlooks) * len(self._dearness) > _MOST_CACHED or len(self._outlooks) > 8192:
                self._outlooks.clear()
            found = Outlook(*self._predict(task_class, depth), self._reliability.table(task_class, depth))
            self._outlooks[task_class, depth] = found
        return found

    def _predict(self, task_class: str, depth: int) -> tuple[Array, Array]:
        roster, (_, families, tables, classes), variances = self._roster, self._levels, self._variances
        table, known_class = self._tables.get((task_class, depth), -1), self._classes.get(task_class)
        level, doubt = 0.0, variances[2] + variances[3]
        if table >= 0:
            level, doubt = tables.mean.item(table), tables.variance.item(table)
        elif known_class is not None:
            level, doubt = classes.mean.item(known_class), classes.variance.item(known_class) + variances[2]
        setting, unsure = np.full(len(roster.families), level), np.full(len(roster.families), doubt + variances[1])
        seen = np.flatnonzero(self._family_table == table)
        setting[self._family[seen]], unsure[self._family[seen]] = families.mean[seen], families.variance[seen]
        assumed = _FIRST + depth * _EACH_FAILURE + _PER_SKILL * (roster.fit(task_class) - UNDECLARED_FIT)
        log_odds = assumed + self._dearness + setting[roster.family] + self._own.mean
        variance = unsure[roster.family] + self._own.variance + variances[0]
        seen = np.flatnonzero(self._table == table)
        log_odds[self._slot[seen]], variance[self._slot[seen]] = self._log_odds[seen], self._doubt[seen]
        return log_odds, variance


def faded(results: int) -> float:
    """What is left of a result's weight after so many more."""
    return power(1.0 - log(2.0) / constants.MEMORY, results)


def spread_of(alpha: float, beta: float) -> float:
    """The standard deviation of a Beta distribution."""
    return math.sqrt(alpha * beta / (alpha + beta + 1.0)) / (alpha + beta)
