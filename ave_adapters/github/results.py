"""A verifier's verdict on one commit, from all the runs and reviews that GitHub shows for it."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ave_adapters.github.config import Link, name_pattern
from ave_adapters.github.facts import Review, Run, RunState, Stance

_WORST_FIRST: tuple[RunState, ...] = ("failed", "pending", "void", "skipped", "scored", "passed")
_NOT_RUN: tuple[RunState, ...] = ("void", "skipped")
_OF_STANCE: dict[Stance, RunState] = {
    "approved": "passed",
    "objected": "failed",
    "commented": "void",
    "dismissed": "void",
}


class Result(NamedTuple):
    state: RunState
    failures: int = 0
    """How many attempts have failed. A cancelled attempt uses up no run."""
    score: float | None = None
    cost: float | None = None
    failed_runs: tuple[Run, ...] = ()


def result_of(link: Link, runs: Sequence[Run], may_skip: bool = False) -> Result:
    """It fails as soon as one leg does, and passes only once every leg is in."""
    runs = sorted(runs, key=lambda run: run.order)
    workflows = {run.suite: run for run in runs if run.kind == "workflow"}
    own = [run for run in runs if link.takes(run.kind, run.name, run.poster)]
    counted = _legs(own, workflows)
    states = {result.state for result in counted}
    if _more_to_come(link, own, workflows):
        states.add("pending")
    if may_skip and len(states) > 1:
        states.discard("skipped")
    scores = [result.score for result in counted if result.score is not None]
    costs = [result.cost for result in counted if result.cost is not None]
    return Result(
        min(states, key=_WORST_FIRST.index),
        max((result.failures for result in counted), default=0),
        sum(scores) / len(scores) if scores else None,
        sum(costs) if costs else None,
        tuple(run for result in counted for run in result.failed_runs),
    )


def _legs(runs: Sequence[Run], workflows: dict[int | None, Run]) -> list[Result]:
    """The result of each job that counts."""
    attempts: dict[tuple[str, ...], list[Run]] = {}
    for run in runs:
        # A job of the same name in another workflow is another leg, so its green clears nothing.
        workflow = workflows.get(run.suite) if run.suite is not None else None
        attempts.setdefault((run.name, workflow.name, workflow.trigger) if workflow else (run.name,), []).append(run)
    legs = [(each[0].name, _leg(each)) for each in attempts.values()]
    # A push often starts a workflow twice, and one of the two is cancelled or skipped.
    ran = {name for name, result in legs if result.state not in _NOT_RUN}
    return [result for name, result in legs if name not in ran or result.state not in _NOT_RUN]


def _leg(attempts: Sequence[Run]) -> Result:
    """The last verdict stands: a rerun that is skipped, cancelled or still running changes nothing."""
    verdicts: list[Run] = []
    for before, run in zip([None, *attempts], attempts, strict=False):
        repeated_status = run.kind == "status" and before is not None and before.state == run.state
        if run.state in ("passed", "failed", "scored") and not repeated_status:
            verdicts.append(run)
    last = verdicts[-1] if verdicts else attempts[-1]
    failures = sum(run.state == "failed" for run in verdicts)
    return Result(last.state, failures, last.score, last.cost, (last,) if last.state == "failed" else ())


def _more_to_come(link: Link, runs: Sequence[Run], workflows: dict[int | None, Run]) -> bool:
    """A wildcard cannot say how many legs there are, so it waits for the workflow that holds them to end."""
    for pattern in link.names:
        matches = [run for run in runs if name_pattern(pattern).fullmatch(run.name)]
        suites = {run.suite for run in matches if "*" in pattern} & workflows.keys()
        if not matches or any(workflows[suite].state == "pending" for suite in suites):
            return True
    return False


def bot_result(link: Link, reviews: Iterable[Review]) -> Result:
    """A review bot's reviews of one commit, as attempts. One that was dismissed gives no verdict."""
    attempts = []
    for review in sorted(reviews, key=lambda review: review.id):
        if review.login == link.review:
            state = "scored" if review.stance == "commented" and review.score is not None else _OF_STANCE[review.stance]
            attempts.append(Run("review", review.id, review.sha, "", state, score=review.score, cost=review.cost))
    return _leg(attempts) if attempts else Result("pending")
