"""Watches for a verifier or a worker that has changed, with Page's CUSUM test (1954) on two kinds of evidence.

Votes need no label, so they show soonest that a verifier has begun to pass or fail everything, or that a worker's
candidates fail more. Labels show the rest: work that turns out worse than its prediction, whoever made or passed it.
"""

from collections.abc import Mapping
from typing import Literal

from msgspec import Struct

from ave_core.records import Side

Sign = Literal["lenient", "harsh", "lapse", "misses", "slump", "worker", "escapes", "false_rejects"]
OF_A_VERIFIER = ("lenient", "harsh", "lapse")
"""The signs that point at a verifier, and not at the work."""

_ALARM = 50_000.0
"""How many times likelier the recent evidence must be if something changed than if nothing did."""
_LENIENT_ODDS, _HARSH_ODDS, _WORSE_ODDS, _WORKER_ODDS = 0.25, 8.0, 2.5, 4.0
"""The sizes of change that are looked for, as factors on the odds. Larger ones are found sooner."""
_LEAST_VOTES, _VOTE_MEMORY = 100, 1500
_LAPSE_CHANCE, _LAPSE_PACE = 0.7, 0.4
"""Each verdict adds to the evidence of a lapse as far as its chance is above the first: 100 suffice at certainty."""
_MOST_WATCHED = 2000
_LONGEST_WAIT_S = 7200.0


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
    """How often some votes have lately been rejections."""

    votes: int = 0
    rejection_rate: float = 0.5
    usual_rate: float = 0.5
    """For a worker: what the same verifiers would have rejected of anybody's work."""

    def add(self, rejects: bool, usual: float = 0.5) -> None:
        self.votes += 1
        weight = 1.0 / min(self.votes + 1, _VOTE_MEMORY)
        self.rejection_rate += weight * (rejects - self.rejection_rate)
        self.usual_rate += weight * (usual - self.usual_rate)


class Ballot(Struct, array_like=True, gc=False):
    arrived_s: float
    task_class: str
    worker: str
    rejections: dict[str, bool] | None = None
    """None while the candidate is being checked."""
    unconditional: int = 0
    """So many of the first votes were asked for whatever anybody else said."""


class Watch(Struct):
    ballots: dict[str, Ballot] = {}
    """Votes are read in the order in which their candidates arrived, since those that fail tend to finish first."""
    habits: dict[str, dict[str, Habit]] = {}
    """By verifier, and then by the passes before its vote and the task class."""
    worker_habits: dict[str, Habit] = {}
    suspicions: dict[str, Suspicion] = {}
    lapsed: list[str] = []
    """Verifiers whose present lapse has been announced."""
    now_s: float = 0.0
    candidate: int = 0
    alarm: Change | None = None

    def arrived(self, candidate_id: str, task_class: str, worker: str, now_s: float) -> None:
        """`worker` is empty for an author who is not registered."""
        self.ballots[candidate_id] = Ballot(now_s, task_class, worker)

    def checked(self, candidate_id: str, rejections: dict[str, bool], unconditional: int) -> None:
        """Takes the votes in the order asked, up to the first rejection. Those after it are no fair sample."""
        if (ballot := self.ballots.get(candidate_id)) is not None:
            ballot.rejections, ballot.unconditional = rejections, unconditional
        while self.ballots:
            name, first = next(iter(self.ballots.items()))
            overdue = len(self.ballots) > _MOST_WATCHED or self.now_s - first.arrived_s > _LONGEST_WAIT_S
            if first.rejections is None and not overdue:
                return
            del self.ballots[name]
            for passes, (verifier, rejects) in enumerate((first.rejections or {}).items()):
                self._vote(first, verifier, passes, rejects)

    def _vote(self, ballot: Ballot, verifier: str, passes: int, rejects: bool) -> None:
        """Which work gets a later check moves with the limits, so those votes serve only to compare workers."""
        habits, setting = self.habits.setdefault(verifier, {}), f"{passes} {ballot.task_class}"
        habit = habits.get(setting) or habits.setdefault(setting, Habit())
        if habit.votes >= _LEAST_VOTES:
            if passes < ballot.unconditional:
                self._weigh("lenient", verifier, habit.rejection_rate, rejects, _LENIENT_ODDS)
                self._weigh("harsh", verifier, habit.rejection_rate, rejects, _HARSH_ODDS)
            if ballot.worker:
                self._vote_on(ballot.worker, habit.rejection_rate, rejects)
        habit.add(rejects)

    def _vote_on(self, worker: str, usual: float, rejects: bool) -> None:
        habit = self.worker_habits.get(worker) or self.worker_habits.setdefault(worker, Habit())
        if habit.votes >= _LEAST_VOTES:
            expected = min(usual * habit.rejection_rate / habit.usual_rate, 1.0)
            self._weigh("slump", worker, expected, rejects, _WORKER_ODDS)
        habit.add(rejects, usual)

    def lapse(self, verifier: str, chance: float) -> None:
        """`chance` is the model's, from the other verifiers' verdicts, that this one has stopped looking."""
        if verifier in self.lapsed:
            if chance < 0.05:
                self.lapsed.remove(verifier)
        elif chance > _LAPSE_CHANCE or f"lapse {verifier}" in self.suspicions:
            self._count("lapse", verifier, 1.0 + _LAPSE_PACE * (chance - _LAPSE_CHANCE), 0.0, False)

    def defect(self, expected: float, found: bool, worker: str, rejections: Mapping[str, bool]) -> None:
        """A label on work that could have been accepted, and the chance of a defect that earlier labels gave it."""
        self._weigh("worker", worker, expected, found, _WORKER_ODDS)
        self._weigh("escapes", "", expected, found, _WORSE_ODDS)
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
            self.worker_habits.clear()
            if change.sign in ("lenient", "lapse", "misses") and change.subject not in self.lapsed:
                self.lapsed.append(change.subject)
        return change

    def _weigh(self, sign: Sign, subject: str, expected: float, happened: bool, odds: float) -> None:
        self._count(sign, subject, (odds if happened else 1.0) / (1.0 + expected * (odds - 1.0)), expected, happened)

    def _count(self, sign: Sign, subject: str, ratio: float, expected: float, happened: bool) -> None:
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
