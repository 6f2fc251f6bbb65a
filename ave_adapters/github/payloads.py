"""GitHub's JSON as facts. Webhooks and the REST API give these objects in the same shape."""

import re
from collections.abc import Iterator
from datetime import datetime
from typing import Annotated, Any

from msgspec import Meta, Struct, convert

from ave_adapters.github.config import GitHub, Kind, Link
from ave_adapters.github.facts import Group, Pull, Revert, Review, Run, RunState, Stance, Unmapped
from ave_core import limits

Sha = Annotated[str, Meta(pattern=r"^[0-9a-f]{40,64}\Z")]
TEXT_CHARS = 255
QUEUE = "gh-readonly-queue/"

_LIST_ITEMS = 30
_STATES: dict[str | None, RunState] = {
    None: "pending",
    "pending": "pending",
    "success": "passed",
    "failure": "failed",
    "timed_out": "failed",
    "skipped": "skipped",
    "neutral": "skipped",
}
_STANCES: dict[str, Stance] = {"approved": "approved", "changes_requested": "objected", "dismissed": "dismissed"}
_ANSWERS: dict[str, Stance] = {"good": "approved", "bad": "objected"}
_ANSWER = re.compile(r"\s*/ave (good|bad)\b", re.IGNORECASE)
_DISPATCHED = re.compile(r"AVE ([0-9a-f]{40,64})")
_GROUP_REF = re.compile(rf"(?:refs/heads/)?{QUEUE}.+/pr-(\d{{1,12}})-([0-9a-f]{{1,64}})")
_REVERTS_COMMIT = re.compile(r"^This reverts commit ([0-9a-f]{40,64})\b", re.MULTILINE)
_REVERTS_PULL = re.compile(r"^Reverts ([\w.-]+/[\w.-]+)?#(\d{1,12})\s*$", re.MULTILINE)


class User(Struct):
    login: str
    type: str = "User"


class Repository(Struct):
    full_name: str
    default_branch: str = ""


class _Named(Struct):
    name: str


class _Branch(Struct):
    ref: str
    sha: Sha
    repo: Repository | None = None


class _Pull(Struct):
    number: int
    state: str
    title: str
    html_url: str
    head: _Branch
    base: _Branch
    created_at: datetime
    updated_at: datetime
    user: User | None = None
    body: str | None = None
    draft: bool = False
    labels: list[_Named] = []
    merged_at: datetime | None = None
    merge_commit_sha: str | None = None


class _Id(Struct):
    id: int | None = None
    slug: str | None = None


class _Output(Struct):
    title: str | None = None
    summary: str | None = None
    text: str | None = None


class CheckRun(Struct):
    id: int
    name: str
    head_sha: Sha
    status: str
    output: _Output
    conclusion: str | None = None
    completed_at: datetime | None = None
    external_id: str | None = None
    app: _Id | None = None
    check_suite: _Id | None = None

    @property
    def poster(self) -> tuple[str, ...]:
        return tuple(str(name).lower() for name in (self.app.slug, self.app.id) if name) if self.app else ()


class Status(Struct):
    id: int
    context: str
    state: str
    description: str | None = None
    target_url: str | None = None
    creator: User | None = None


class _WorkflowRun(Struct):
    id: int
    head_sha: Sha
    path: str
    event: str
    status: str | None = None
    conclusion: str | None = None
    display_title: str = ""
    head_branch: str | None = None
    run_attempt: int = 1
    check_suite_id: int | None = None


class _Review(Struct):
    id: int
    state: str
    user: User | None = None
    body: str | None = None
    commit_id: str | None = None
    submitted_at: datetime | None = None
    author_association: str = ""


def login_of(user: User | None) -> str:
    """A deleted account shows as `ghost`."""
    return user.login.lower() if user else "ghost"


class Reader:
    """Reads one repository's objects. Each method raises `msgspec.ValidationError` on a wrong shape."""

    def __init__(self, config: GitHub, repository: str) -> None:
        self._config, self._repository = config, repository

    def pull(self, data: Any) -> Pull:
        pull = convert(data, _Pull)
        cited = _REVERTS_PULL.findall(pull.body or "")
        reverts = [int(number) for where, number in cited if where.lower() in ("", self._repository)]
        labels = [label.name.lower() for label in pull.labels if label.name.lower() in self._config.incident_labels]
        default_branch = pull.base.repo.default_branch if pull.base.repo else ""
        gated = self._config.gates(pull.base.ref, default_branch)
        merged, closed = gated and pull.merged_at is not None, pull.state == "closed" or not gated
        return Pull(
            number=pull.number,
            state="merged" if merged else "closed" if closed else "draft" if pull.draft else "open",
            sha=pull.head.sha,
            base=pull.base.ref[:TEXT_CHARS],
            author=login_of(pull.user),
            title=pull.title[:TEXT_CHARS],
            url=pull.html_url[: limits.NAME_CHARS],
            created_s=pull.created_at.timestamp(),
            updated_s=pull.updated_at.timestamp(),
            default_branch=default_branch,
            fork=pull.head.repo is None or pull.head.repo.full_name.lower() != self._repository,
            labels=tuple(labels[:_LIST_ITEMS]),
            merge_sha=pull.merge_commit_sha if merged else None,
            reverts=tuple(reverts[:_LIST_ITEMS]),
        )

    def check_run(self, run: CheckRun) -> Run | Unmapped:
        if (link := self._link("check", run.name, run.poster)) is None:
            return _unmapped("check", run.name, run.poster)
        state = _STATES.get(run.conclusion, "void") if run.status == "completed" else "pending"
        score, cost = _numbers(link, f"{run.output.title}\n{run.output.summary}\n{run.output.text}")
        return Run(
            "check",
            run.id,
            run.head_sha,
            run.name[:TEXT_CHARS],
            "scored" if run.conclusion == "neutral" and score is not None else state,
            run.poster,
            ended_s=run.completed_at.timestamp() if run.completed_at and state != "pending" else 0.0,
            suite=run.check_suite.id if run.check_suite else None,
            score=score,
            cost=cost,
        )

    def status(self, status: Status, sha: str) -> Run | Unmapped:
        poster = (login_of(status.creator),)
        if (link := self._link("status", status.context, poster)) is None:
            return _unmapped("status", status.context, poster)
        score, cost = _numbers(link, status.description or "")
        state = _STATES.get(status.state, "void")
        return Run("status", status.id, sha, status.context[:TEXT_CHARS], state, poster, score=score, cost=cost)

    def workflow_run(self, data: Any, default_branch: str) -> Run:
        """A dispatched run is about the commit in its title, provided that the default branch's workflow ran."""
        run = convert(data, _WorkflowRun)
        named = _DISPATCHED.fullmatch(run.display_title)
        checked = named[1] if named and (run.event, run.head_branch) == ("workflow_dispatch", default_branch) else None
        return Run(
            "dispatch" if checked else "workflow",
            run.id,
            checked or run.head_sha,
            run.path.partition("@")[0].rpartition("/")[2][:TEXT_CHARS],
            _STATES.get(run.conclusion, "void") if run.status == "completed" else "pending",
            attempt=run.run_attempt,
            suite=run.check_suite_id,
            trigger=run.event,
        )

    def review(self, data: Any, number: int) -> Review | None:
        """None for a review that is not yet submitted. Only an owner's write access shows in the review itself."""
        review = convert(data, _Review)
        if review.submitted_at is None or not review.commit_id:
            return None
        login, body = login_of(review.user), review.body or ""
        stance = _STANCES.get(review.state.lower(), "commented")
        link = self._link("review", login, (login,))
        if stance == "commented" and link and link.passes and body:
            stance = "approved" if link.passes.search(body) else "objected"
        elif stance == "commented" and not link and (answer := _ANSWER.match(body)):
            stance = _ANSWERS[answer[1].lower()]
        score, cost = _numbers(link, body) if link else (None, None)
        return Review(
            number,
            review.id,
            review.commit_id[:TEXT_CHARS],
            login,
            stance,
            review.submitted_at.timestamp(),
            bot=review.user is None or review.user.type != "User",
            writer=True if review.author_association == "OWNER" else None,
            score=score,
            cost=cost,
        )

    def _link(self, kind: Kind, name: str, poster: tuple[str, ...]) -> Link | None:
        return self._config.link_of(self._repository, kind, name, poster)


def group_of(ref: str, sha: str, gone: bool = False, announced: bool = False) -> Group | None:
    found = _GROUP_REF.fullmatch(ref)
    return Group(int(found[1]), convert(sha, Sha), found[2], gone, announced) if found else None


def reverts_in(sha: str, message: str) -> Iterator[Revert]:
    for target in _REVERTS_COMMIT.findall(message)[:_LIST_ITEMS]:
        yield Revert(convert(sha, Sha), target)


def _unmapped(kind: str, name: str, poster: tuple[str, ...]) -> Unmapped:
    return Unmapped(kind, f"{name[:TEXT_CHARS]} from {poster[0] if poster else 'an unknown app'}")


def _numbers(link: Link, text: str) -> tuple[float | None, float | None]:
    """The score and the cost. One that no event could carry is left out, and the verdict stands."""
    return _number(link.score, text, -limits.MAGNITUDE, limits.MAGNITUDE), _number(link.cost, text, 0, limits.AMOUNT)


def _number(pattern: re.Pattern[str], text: str, least: float, most: float) -> float | None:
    found = pattern.search(text)
    try:
        number = float(found[1]) if found and found[1] else None
    except ValueError:
        return None
    return number if number is not None and least <= number <= most else None
