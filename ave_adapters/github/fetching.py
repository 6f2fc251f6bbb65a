"""Reads the present state from GitHub's API, as facts."""

import time
from collections.abc import AsyncGenerator, Container
from contextlib import aclosing
from typing import Any, NamedTuple
from urllib.parse import quote

from msgspec import convert, structs

from ave_adapters.github import payloads
from ave_adapters.github.client import Client, Denied
from ave_adapters.github.config import GitHub
from ave_adapters.github.facts import Fact, Group, Landed, Pull, Revert, Review, Run
from ave_adapters.github.features import File
from ave_adapters.github.payloads import CheckRun, Reader, Status
from ave_adapters.github.reviews import may_be_person
from ave_adapters.github.webhooks import is_wanted
from ave_adapters.plain_text import moment

_ACCESS_KEPT_S = 300.0
_EARLIER_ATTEMPTS = 10
_NO_SUCH_COMMIT = (404, 422)
"""A commit may be gone after a force-push, or never have been in this repository."""


class Shown(NamedTuple):
    """What a commit shows."""

    facts: list[Fact]
    own: CheckRun | Status | None
    """AVE's check as it stands."""


class Fetcher:
    """One repository's reads."""

    def __init__(self, client: Client, config: GitHub, repository: str) -> None:
        self._client, self._config, self._repository = client, config, repository
        self._read = Reader(config, repository)
        self._links = list(config.links(repository).values())
        self._writers: dict[str, tuple[bool, float]] = {}

    def _items(self, path: str, key: str | None = None, **query: Any) -> AsyncGenerator[Any, None]:
        return self._client.items(self._repository, path, key, **query)

    async def pull(self, number: int) -> Pull:
        return self._read.pull(await self._client.get(self._repository, f"/pulls/{number}"))

    async def pulls(self, state: str, since_s: float = 0.0) -> AsyncGenerator[Pull, None]:
        """Those that changed at or after `since_s`, the most recently changed first."""
        async with aclosing(self._items("/pulls", state=state, sort="updated", direction="desc")) as items:
            async for data in items:
                if (pull := self._read.pull(data)).updated_s < since_s:
                    return
                yield pull

    async def files(self, number: int) -> list[File]:
        return [convert(data, File) async for data in self._items(f"/pulls/{number}/files")]

    async def reviews(self, pull: Pull) -> list[Review]:
        found = [self._read.review(data, pull.number) async for data in self._items(f"/pulls/{pull.number}/reviews")]
        reviews = []
        for review in filter(None, found):
            counts = review.stance != "commented" and may_be_person(self._config, pull, review)
            reviews.append(structs.replace(review, writer=await self._may_push(review.login)) if counts else review)
        return reviews

    async def _may_push(self, login: str) -> bool:
        if self._writers.get(login, (False, 0.0))[1] <= time.monotonic():
            try:
                access = await self._client.get(self._repository, f"/collaborators/{quote(login, safe='')}/permission")
            except Denied as error:
                if error.status != 404:
                    raise
                access = {"permission": "none"}
            self._writers[login] = access["permission"] in ("admin", "write"), time.monotonic() + _ACCESS_KEPT_S
        return self._writers[login][0]

    async def commit(self, sha: str, known: Container[str] = (), posting: bool = False) -> Shown:
        """`known` are the keys of runs already seen. With `posting`, it also finds AVE's own check."""
        kinds, name = {link.kind for link in self._links}, self._config.check_name
        facts: list[Fact] = []
        own: list[CheckRun | Status] = []
        # Workflows come first: one that has ended then has all its jobs in the list that follows.
        if any(link.on_actions for link in self._links):
            async for data in self._items("/actions/runs", "workflow_runs", head_sha=sha):
                facts += await self._attempts(data, "", known)
        if "check" in kinds or (posting and self._client.is_app):
            async for data in self._items(f"/commits/{sha}/check-runs", "check_runs", filter="all"):
                if (run := convert(data, CheckRun)).name != name:
                    facts.append(self._read.check_run(run))
                elif posting and self._client.is_app and await self._client.own_name() in run.poster:
                    own.append(run)
        if "status" in kinds or (posting and not self._client.is_app):
            async for data in self._items(f"/commits/{sha}/statuses"):
                if (status := convert(data, Status)).context != name:
                    facts.append(self._read.status(status, sha))
                elif not self._client.is_app:
                    own.append(status)
        return Shown(facts, max(own, key=lambda posted: posted.id, default=None))

    async def past_commit(self, sha: str) -> list[Fact]:
        try:
            return (await self.commit(sha)).facts
        except Denied as error:
            if error.status not in _NO_SUCH_COMMIT:
                raise
            return []

    async def dispatched(self, file: str, pull: Pull, since_s: float, known: Container[str]) -> list[Run]:
        """The latest run of a workflow that was dispatched for the pull request's head."""
        query = {"event": "workflow_dispatch", "created": f">={moment(since_s)}"}
        path = f"/actions/workflows/{quote(file, safe='')}/runs"
        async with aclosing(self._items(path, "workflow_runs", **query)) as items:
            async for data in items:
                run = self._read.workflow_run(data, pull.default_branch)
                if (run.kind, run.sha) == ("dispatch", pull.sha):
                    return await self._attempts(data, pull.default_branch, known)
        return []

    async def _attempts(self, data: Any, default_branch: str, known: Container[str]) -> list[Run]:
        """A list shows a workflow run's last attempt alone, and earlier failures count against the allowance."""
        runs = [latest := self._read.workflow_run(data, default_branch)]
        if not is_wanted(self._config, self._repository, latest):
            return []
        if self._config.link_of(self._repository, latest.kind, latest.name, ()):
            for attempt in range(1, min(latest.attempt, _EARLIER_ATTEMPTS)):
                endings = [structs.replace(latest, attempt=attempt, state=end) for end in ("failed", "passed", "void")]
                if not any(ending.key in known for ending in endings):
                    earlier = await self._client.get(self._repository, f"/actions/runs/{latest.id}/attempts/{attempt}")
                    runs.append(self._read.workflow_run(earlier, default_branch))
        return runs

    async def groups(self) -> list[Group]:
        refs = await self._client.get(self._repository, f"/git/matching-refs/heads/{payloads.QUEUE.rstrip('/')}")
        return [group for ref in refs if (group := payloads.group_of(ref["ref"], ref["object"]["sha"]))]

    async def reverts(self, since_s: float) -> list[Revert]:
        commits = self._items("/commits", since=moment(since_s))
        return [fact async for each in commits for fact in payloads.reverts_in(each["sha"], each["commit"]["message"])]

    async def landed(self, sha: str) -> Landed:
        try:
            pulls = [self._read.pull(data) async for data in self._items(f"/commits/{sha}/pulls")]
        except Denied as error:
            if error.status not in _NO_SUCH_COMMIT:
                raise
            pulls = []
        return Landed(sha, next((pull.number for pull in pulls if pull.state == "merged"), 0))
