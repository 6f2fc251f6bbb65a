"""However many runs and legs a verifier reports, it has one vote. This derives the vote from them."""

from collections.abc import Collection

from msgspec.structs import replace

from ave_core import limits
from ave_core.events.work import VerificationResult
from ave_core.fleet import VerifierState
from ave_core.lifecycle.context import is_earlier, time_of
from ave_core.records import Run, Vote

_WHOLE = ("",)
"""Stands for the validators of a verifier that has none."""
_WITHIN_A_RUN = {"skipped": 0, "scored": 1, "error": 2, "accept": 3, "reject": 4}
"""The order in which a machine's results of one run are applied, so that red wins whichever came first."""


def run_of(event: VerificationResult, verifier: VerifierState) -> Run:
    verdict = event.verdict or "scored"
    if verdict == "skipped" and not verifier.may_skip:
        verdict = "error"
    names = verifier.validators if event.validators is None else tuple(sorted(set(event.validators)))
    if verdict == "reject":
        names = names or verifier.validators
    elif verdict == "accept" and verifier.validators and not names:  # a green run that skipped everything
        verdict = "error"
    score = event.score if verdict in ("accept", "reject", "scored") else None
    return Run(event.run, verdict, names, score, time_of(event) if verifier.kind == "human" else None)


def add_run(vote: Vote, run: Run, verifier: VerifierState, required: Collection[str]) -> bool:
    """Adds the run and settles the vote. False for a repeat, and for what a person has since replaced."""
    if verifier.kind == "human":
        if vote.runs and not _is_persons_latest(run, vote.runs):
            return False
        overrule(vote, run, verifier)
        return True
    if not vote.runs:
        vote.runs.append(run)
    elif not _merge(vote, run, (*verifier.validators, *required)):
        return False
    _settle_machine(vote, verifier)
    return True


def overrule(vote: Vote, run: Run, person: VerifierState) -> None:
    """Makes the run a person's latest word."""
    number = max(run.number, vote.runs[-1].number) if vote.runs else run.number
    vote.runs = [*vote.runs, replace(run, number=number)][-limits.RUNS :]
    _settle_person(vote, person)


def is_red_in_asked_run(vote: Vote) -> bool:
    return any(run.verdict == "reject" and run.number >= vote.run for run in vote.runs)


def has_legs_outstanding(vote: Vote, verifier: VerifierState, required: Collection[str]) -> bool:
    """Whether the run that was asked for has yet to report on a required validator, or on one that it reruns."""
    if vote.runs[-1].number < vote.run:
        return True
    if not verifier.validators or verifier.kind == "human":
        return False
    reported = set(vote.passed)
    for run in vote.runs:
        if run.number >= vote.run:
            vetoes = run.verdict == "reject" and any(name in required for name in run.validators)
            if vetoes or set(run.validators).isdisjoint(verifier.validators):
                return False
            reported.update(run.validators)
    return any(name not in reported and (name in required or name in vote.failed) for name in verifier.validators)


def _merge(vote: Vote, run: Run, meaningful: Collection[str]) -> bool:
    """Legs of one run with one verdict share a record. Past the limit, only the names that matter are kept."""
    for place, other in enumerate(vote.runs):
        if (other.number, other.verdict) == (run.number, run.verdict):
            names = {*(other.validators or _WHOLE), *(run.validators or _WHOLE)}
            if len(names) > limits.LIST_ITEMS:
                names = names.intersection(meaningful).union(_WHOLE)
            score = run.score if other.score is None else other.score
            if names == set(other.validators or _WHOLE) and score == other.score:
                return False
            vote.runs[place] = replace(other, validators=tuple(sorted(names)), score=score)
            return True
    vote.runs.append(run)
    vote.runs.sort(key=lambda each: (each.number, _WITHIN_A_RUN[each.verdict]))
    return True


def _settle_machine(vote: Vote, verifier: VerifierState) -> None:
    """A pass clears an earlier run's failure, but only within `max_runs`: rerunning until green proves nothing.

    A verifier can vouch only for what it is registered to run, but any failure that it reports stands.
    """
    declared = verifier.validators or _WHOLE
    passed: dict[str, None] = {}
    failed: dict[str, None] = {}
    has_passed, vote.score = False, None
    for run in vote.runs:
        permitted, names = run.number <= verifier.max_runs, run.validators or _WHOLE
        if run.score is not None and (permitted or vote.score is None or run.verdict == "reject"):
            vote.score = run.score
        if run.verdict == "reject":
            failed.update(dict.fromkeys(names))
        elif run.verdict in ("accept", "skipped"):
            vouched = [name for name in names if name in declared]
            passed.update(dict.fromkeys(vouched))
            if run.verdict == "accept":
                has_passed = has_passed or bool(vouched) or not verifier.validators
                if permitted and failed:
                    failed = {name: None for name in failed if name not in (*names, *_WHOLE)}
    vote.passed = tuple([name for name in passed if name not in failed]) if failed else tuple(passed)
    vote.failed = tuple(failed)
    vote.rejects = True if failed else False if has_passed else None


def _is_persons_latest(run: Run, earlier: list[Run]) -> bool:
    """Goes by `run`, then `at`, then arrival. Where those leave doubt, an objection is new and an approval is not."""
    standing = earlier[-1]
    if run.number > standing.number:
        return True
    if _says_the_same(run, standing):
        return False
    dated_later = is_earlier(standing.said_s, run.said_s)
    if run.number < standing.number:
        return dated_later and run.verdict == "reject"
    if dated_later or is_earlier(run.said_s, standing.said_s):
        return dated_later
    said_before = any(other.number == run.number and _says_the_same(run, other) for other in earlier)
    return run.verdict == "reject" or not said_before


def _says_the_same(one: Run, other: Run) -> bool:
    return (one.verdict, one.validators, one.score) == (other.verdict, other.validators, other.score)


def _settle_person(vote: Vote, verifier: VerifierState) -> None:
    """The latest verdict stands, and an `error` dismisses what came before it."""
    passed: dict[str, None] = {}
    vote.rejects, vote.failed = None, ()
    for run in vote.runs:
        vote.score = run.score
        if run.verdict == "reject":
            vote.rejects, vote.failed, passed = True, run.validators or _WHOLE, {}
        elif run.verdict == "error":
            vote.rejects, vote.failed, passed = None, (), {}
        elif run.verdict == "accept" or (run.verdict == "skipped" and not vote.rejects):
            passed.update({name: None for name in run.validators if name in verifier.validators})
            if run.verdict == "accept":
                vote.rejects, vote.failed = False, ()
    vote.passed = tuple(passed)
