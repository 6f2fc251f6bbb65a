"""What AVE should start on GitHub for a pull request: verifiers, reruns, and requests to people."""

from collections.abc import Iterator
from typing import Any, NamedTuple
from urllib.parse import quote

from ave_adapters.github.checks import needs_person
from ave_adapters.github.facts import Run
from ave_adapters.github.records import Head
from ave_adapters.github.situation import Situation


class Task(NamedTuple):
    name: str
    """It is done once for each candidate."""
    path: str
    body: dict[str, Any]
    repeatable: bool = True
    """Whether sending it twice has the effect of sending it once."""


def tasks(now: Situation, head: Head) -> list[Task]:
    """Those that are wanted and not yet done."""
    if now.pull.state != "open":
        return []
    wanted = [*_verifiers(now, head), *_people(now, head)]
    return [task for task in wanted if not (task.name in head.started and head.started[task.name].done)]


def dispatch_task(verifier_id: str) -> str:
    return f"dispatch {verifier_id}"


def _verifiers(now: Situation, head: Head) -> Iterator[Task]:
    if head.action in ("accept", "reject"):
        return
    runs = now.book.runs(head.sha)
    for name in now.awaited(head):
        link, result = now.links[name], now.result(name, head)
        if result.state == "failed" and link.rerun:
            yield from _reruns(runs, {run.suite for run in result.failed_runs})
        elif link.dispatch and now.may_run_code(head):
            if not any(link.takes(run.kind, run.name, ()) for run in runs):
                path = f"/actions/workflows/{quote(link.names[0], safe='')}/dispatches"
                body = {"ref": now.pull.default_branch, "inputs": {"sha": head.sha}}
                yield Task(dispatch_task(name), path, body, repeatable=False)
        elif link.review and not now.roster.verifiers[name].automatic:
            yield _review_request(now, f"ask {name} for run {head.asked[name]}", [link.review])


def _reruns(runs: list[Run], suites: set[int | None]) -> Iterator[Task]:
    """Only a workflow run that has ended can be rerun."""
    attempts = [run for run in runs if run.kind in ("workflow", "dispatch") and run.suite in suites]
    for run in {run.id: run for run in sorted(attempts, key=lambda run: run.order)}.values():
        if run.state == "failed":
            path = f"/actions/runs/{run.id}/rerun-failed-jobs"
            yield Task(f"rerun {run.id} after attempt {run.attempt}", path, {}, repeatable=False)


def _people(now: Situation, head: Head) -> Iterator[Task]:
    if head.action == "accept" and (objectors := now.objectors):
        yield _review_request(now, "ask the objectors", objectors)
    deciding = needs_person(now, head)
    if now.reviewers and (deciding or head.audit_owed):
        # One person is enough, and the turn goes round by the pull request's number.
        turn = now.reviewers[now.pull.number % len(now.reviewers)]
        yield _review_request(now, "ask for a decision" if deciding else "ask for an audit", [turn])


def _review_request(now: Situation, name: str, logins: list[str]) -> Task:
    teams = [login.partition("/")[2] for login in logins if "/" in login]
    body = {"reviewers": [login for login in logins if "/" not in login], "team_reviewers": teams}
    return Task(name, f"/pulls/{now.pull.number}/requested_reviewers", body)
