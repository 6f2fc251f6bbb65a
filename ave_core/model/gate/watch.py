"""Watches for a verifier or a worker that has changed, with Page's CUSUM test (1954) on two kinds of evidence.

Votes need no label, so they show soonest that a verifier has begun to pass or fail everything. Labels show the rest:
work that turns out worse than its prediction, whoever made it or passed it.
"""

from collections.abc import Mapping
from typing import Literal

from msgspec import Struct

from ave_core.records import Side

Sign = Literal["lenient", "harsh", "misses", "worker", "escapes", "false_rejects"]

_ALARM = 20_000.0
"""How many times likelier the recent evidence must be if something changed than if nothing did."""
_LENIENT_ODDS, _HARSH_ODDS, _WORSE_ODDS, _WORKER_ODDS = 1 / 3.5, 8.0, 2.5, 4.0
"""The sizes of change that are looked for, as factors on the odds. Larger ones are found sooner."""
_LEAST_VOTES = 60
_VOTE_MEMORY = 1500
_MOST_WATCHED = 2000


class Suspicion(Struct, array_like=True, gc=False):
    """The evidence for one change, since it last pointed the other way."""

    since_s: float
    since_candidate: int
    ratio: float = 1.0
    trials: int = 0
    expected: float = 0.0
    observed: int = 0


class Change(Struct, tag=True):
    sign: Sign
    subject: str
    """The verifier or worker; empty for the pool as a whole."""
    began_s: float
    began_candidate: int
    noticed_s: float
    noticed_candidate: int
    trials: int
    expected: float
    observed: int

    @property
    def side(self) -> Side:
        """Whose decisions it makes less safe."""
        return "reject" if self.sign in ("harsh", "false_rejects") else "accept"


class Habit(Struct, array_like=True, gc=False):
    votes: int = 0
    rejection_rate: float = 0.5


class Watch(Struct):
    habits: dict[str, Habit] = {}
    """By verifier and by what was said before it, since AVE asks more verifiers about work that looks worse."""
    suspicions: dict[str, Suspicion] = {}
    now_s: float = 0.0
    candidate: int = 0
    alarm: Change | None = None

    def votes(self, rejections: Mapping[str, bool]) -> None:
        """One candidate's votes, in the order in which they were asked for."""
        passed = failed = 0
        for name, rejects in rejections.items():
            key = f"{min(passed, 3)}{min(failed, 2)}{name}"
            habit = self.habits.get(key) or self.habits.setdefault(key, Habit())
            if habit.votes >= _LEAST_VOTES:
                self._weigh("lenient", name, habit.rejection_rate, rejects, _LENIENT_ODDS)
                self._weigh("harsh", name, habit.rejection_rate, rejects, _HARSH_ODDS)
            habit.votes += 1
            habit.rejection_rate += (rejects - habit.rejection_rate) / min(habit.votes + 1, _VOTE_MEMORY)
            passed, failed = passed + (not rejects), failed + rejects

    def defect(self, expected: float, found: bool, worker: str, rejections: Mapping[str, bool]) -> None:
        """A label on work that could have been accepted, and the chance of a defect that earlier labels gave it."""
        self._weigh("escapes", "", expected, found, _WORSE_ODDS)
        self._weigh("worker", worker, expected, found, _WORKER_ODDS)
        for name, rejects in rejections.items():
            if not rejects:
                self._weigh("misses", name, expected, found, _WORSE_ODDS)

    def false_reject(self, expected: float, found: bool) -> None:
        self._weigh("false_rejects", "", expected, found, _WORKER_ODDS)

    def take_alarm(self) -> Change | None:
        """The change that was just noticed, if any. What is usual is then learned afresh."""
        change, self.alarm = self.alarm, None
        if change is not None:
            self.suspicions.clear()
            self.habits.clear()
        return change

    def _weigh(self, sign: Sign, subject: str, expected: float, happened: bool, odds: float) -> None:
        ratio = (odds if happened else 1.0) / (1.0 + expected * (odds - 1.0))
        key = f"{sign} {subject}"
        found = self.suspicions.get(key)
        if found is None:
            if ratio <= 1.0 or len(self.suspicions) >= _MOST_WATCHED:
                return
            found = self.suspicions[key] = Suspicion(self.now_s, self.candidate)
        found.ratio *= ratio
        found.trials += 1
        found.expected += expected
        found.observed += happened
        if found.ratio <= 1.0:
            del self.suspicions[key]
        elif found.ratio >= _ALARM and self.alarm is None:
            when = found.since_s, found.since_candidate, self.now_s, self.candidate
            self.alarm = Change(sign, subject, *when, found.trials, found.expected, found.observed)
