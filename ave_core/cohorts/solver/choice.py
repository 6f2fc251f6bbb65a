"""Each peer's pick: the proven best, or a good one where the proof would hold up the pool for long."""

from contextlib import suppress
from dataclasses import replace

from ave_core.cohorts.solver.exact import best_picks
from ave_core.cohorts.solver.heuristic import improve
from ave_core.cohorts.solver.model import model_of
from ave_core.cohorts.solver.problem import Problem
from ave_core.cohorts.solver.program import Budget, Unsolved
from ave_core.cohorts.solver.shares import best_shares, largest, split_peers, tangle
from ave_core.events.cohorts import limits


def choose(problem: Problem) -> tuple[list[int], bool]:
    """The picks, and whether they are proven best."""
    picks, optimal = _attempt(problem)
    if not optimal and any(problem.rank(picks)[:2]):
        # Caps and minimums outrank the score, and are far easier to settle without it.
        mended, _ = _attempt(_nearest(problem, picks))
        picks = min(picks, improve(problem, mended), key=problem.rank)
    return picks, optimal


def _attempt(problem: Problem) -> tuple[list[int], bool]:
    model, start = model_of(problem), [0] * len(problem.options)
    with suppress(Unsolved):
        shares = best_shares(model)
        start = largest(shares, model)
        if tangle(shares) <= limits.TANGLE:
            gap = _widest_gap(problem, split_peers(shares, model))
            return best_picks(model, Budget(limits.SEARCH_WORK), gap), True
    return improve(problem, start), False


def _widest_gap(problem: Problem, split: int) -> int | None:
    """The search grows steeply with the peers that are split, and with the score that whole picks lose."""
    if split <= limits.SPLIT_PEERS:
        return None
    ranges = [max(scores) - min(scores) for scores in ([option.score for option in own] for own in problem.options)]
    step = max([sum(ranges) // (8 * len(ranges)), *(tally.reward for tally in problem.tallies)])
    return step * limits.GAP_STEPS // split


def _nearest(problem: Problem, picks: list[int]) -> Problem:
    """The same caps and minimums, where the score is the number of these picks that are kept."""
    options = [
        [replace(option, score=int(place == pick)) for place, option in enumerate(own)]
        for own, pick in zip(problem.options, picks, strict=True)
    ]
    return replace(problem, options=options, tallies=[replace(tally, reward=0) for tally in problem.tallies])
