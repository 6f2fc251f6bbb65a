"""One look at a batch of pull requests: fetch, journal, tell the pool, start what it asks for, and post the check."""

import asyncio
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from msgspec import ValidationError

from ave_adapters.github import checks, journal, starting, telling
from ave_adapters.github.client import Client, Denied, Unavailable
from ave_adapters.github.facts import Fact, Group, Pull, Started
from ave_adapters.github.features import File
from ave_adapters.github.fetching import Fetcher, Shown
from ave_adapters.github.following import Follower, Host
from ave_adapters.github.ledger import Key
from ave_adapters.github.posting import Poster
from ave_adapters.github.records import Change, Head
from ave_adapters.github.roster import Roster
from ave_adapters.github.situation import Situation
from ave_core.errors import AveError

_ROUNDS = 12
_CLOCK_SKEW_S = 600.0


class NotYet(AveError):
    """Nothing is wrong, but the pull request needs another look soon."""


@dataclass
class Fetched:
    facts: list[Fact]
    pull: Pull
    files: list[File] | None = None
    shown: dict[str, Shown] = field(default_factory=dict)


@dataclass
class Visit:
    """With no `client`, it goes by the webhooks alone."""

    roster: Roster
    host: Host
    follower: Follower
    client: Client | None
    fetchers: Mapping[str, Fetcher]
    failures: dict[Key, AveError] = field(default_factory=dict)
    _fetched: dict[Key, Fetched] = field(default_factory=dict)

    async def run(self, keys: Sequence[Key]) -> None:
        if self.client is not None:
            await asyncio.gather(*map(self._try_fetch, keys))
            keys = [key for key in keys if key in self._fetched]
            await self._journal([(key[0], fact) for key in keys for fact in self._fetched[key].facts])
        keys = await self._tell(keys)
        if self.client is None or self.roster.config.mode != "live":
            return
        for key in keys:
            # People are asked before the check turns green, since a merge may follow at once.
            with self._noting_failure(key):
                await self._start(self.client, key)
        posted: set[tuple[str, str]] = set()
        for key in keys:
            with self._noting_failure(key):
                for sha, shown in self._fetched[key].shown.items():
                    if (key[0], sha) not in posted:
                        posted.add((key[0], sha))
                        await self._post(self.client, key, sha, shown)

    @contextmanager
    def _noting_failure(self, key: Key) -> Iterator[None]:
        try:
            yield
        except (Unavailable, Denied, NotYet) as error:
            self.failures[key] = error
        except (ValidationError, KeyError, TypeError) as error:
            self.failures[key] = Unavailable(f"cannot make sense of GitHub's answer about {key[0]}#{key[1]}: {error!r}")

    def _situation(self, key: Key) -> Situation | None:
        ledger = self.follower.ledger
        change = ledger.change(key)
        return None if change.pull is None else Situation(self.roster, key[0], ledger.book(key[0]), change, change.pull)

    def _current(self, key: Key) -> Situation | None:
        """None where a webhook has overtaken what was fetched. That webhook brings another visit."""
        now = self._situation(key)
        if now is None or self.client is None or now.pull == self._fetched[key].pull:
            return now
        if not self.follower.ledger.news.get(key):
            self.failures[key] = NotYet("the API is behind the webhooks")
        return None

    async def _try_fetch(self, key: Key) -> None:
        with self._noting_failure(key):
            self._fetched[key] = await self._fetch(key)

    async def _fetch(self, key: Key) -> Fetched:
        fetcher, ledger = self.fetchers[key[0]], self.follower.ledger
        book, change = ledger.book(key[0]), ledger.change(key)
        pull = await fetcher.pull(key[1])
        found = Fetched([pull], pull)
        if telling.needs_candidate(Situation(self.roster, key[0], book, change, pull)):
            found.files = await fetcher.files(pull.number)
            again = await fetcher.pull(pull.number)
            if (again.sha, again.base) != (pull.sha, pull.base):
                raise NotYet("it was pushed to while its files were read")
        elif change.unit is None and not pull.is_open:
            return found
        live = self.roster.config.mode == "live"
        for sha in (pull.sha, *(group.sha for group in change.queued)):
            known = book.commits[sha].runs if sha in book.commits else {}
            found.shown[sha] = await fetcher.commit(sha, known, posting=live)
            found.facts += found.shown[sha].facts
        found.facts += await self._dispatched(key, change, pull)
        found.facts += await fetcher.reviews(pull)
        return found

    async def _dispatched(self, key: Key, change: Change, pull: Pull) -> list[Fact]:
        """A dispatched run belongs to the default branch, so the head's own lists do not show it."""
        known = {run.key for run in self.follower.ledger.book(key[0]).runs(pull.sha)}
        facts: list[Fact] = []
        for name, link in self.roster.config.links(key[0]).items():
            task = starting.dispatch_task(name)
            times_s = [h.started[task].at_s for h in change.heads.values() if h.sha == pull.sha and task in h.started]
            if times_s:
                facts += await self.fetchers[key[0]].dispatched(
                    link.names[0], pull, min(times_s) - _CLOCK_SKEW_S, known
                )
        return facts

    async def _journal(self, facts: Sequence[tuple[str, Fact]]) -> None:
        new: dict[str, dict[Fact, None]] = {}
        for repository, fact in facts:
            if self.follower.ledger.is_new(repository, fact):
                new.setdefault(repository, {})[fact] = None
        if new:
            await self.follower.commit(note for name, each in new.items() for note in journal.notes(name, each))

    async def _tell(self, keys: Sequence[Key]) -> Sequence[Key]:
        """Returns those about which the pool has now heard everything."""
        news = self.follower.ledger.news
        for _ in range(_ROUNDS):
            owed = {}
            for key in keys:
                if news.get(key) is False:  # this very visit deals with the pool's answer
                    del news[key]
                now = self._current(key)
                if now and (events := telling.owed(now, self._fetched[key].files if self.client else None)):
                    owed[key] = events
            if not owed:
                break
            await self.follower.commit(event for events in owed.values() for event in events)
        for key in owed:
            self.failures[key] = AveError(f"the pool does not take the events about {key[0]}#{key[1]}")
        return [key for key in keys if key not in owed]

    async def _start(self, client: Client, key: Key) -> None:
        """The intent is journaled first. If the result never is, the next visit looks before it sends again."""
        now = self._current(key)
        head = now.change.head if now else None
        if now is None or head is None:
            return
        for task in starting.tasks(now, head):
            if not self.host.leads():
                return
            if not task.repeatable:
                intent = head.started.get(task.name)
                if intent is not None and time.time() - intent.at_s < self.roster.config.dispatch_wait_s:
                    raise NotYet("a run that may have been started has not appeared yet")
                await client.pause()
                await self._note_started(key, head, task.name, done=False)
            await client.write("POST", key[0], task.path, task.body)
            await self._note_started(key, head, task.name, done=True)

    async def _note_started(self, key: Key, head: Head, task: str, done: bool) -> None:
        await self._journal([(key[0], Started(key[1], head.id, task, time.time(), done))])

    async def _post(self, client: Client, key: Key, sha: str, shown: Shown) -> None:
        await client.pause()
        await self.follower.catch_up()
        ledger = self.follower.ledger
        book = ledger.book(key[0])
        sharing = [(key[0], number) for number in sorted(book.commits[sha].numbers)] if sha in book.commits else []
        wanted = self._wanted(sharing, sha)
        if wanted is None or not self.host.leads():
            return
        if wanted.state == "success" and any(other in ledger.news or self._is_owed(other) for other in sharing):
            ledger.news.setdefault(key, False)  # the news may be a red check that the pool has yet to hear
            return
        await Poster(client, self.roster.config.check_name, ledger.origin, ledger.offset).show(
            key[0], sha, wanted, shown.own
        )

    def _is_owed(self, key: Key) -> bool:
        now = self._situation(key) if key in self._fetched else None
        return now is not None and bool(telling.owed(now, None))

    def _wanted(self, sharing: Sequence[Key], sha: str) -> checks.Check | None:
        situations = [now for key in sharing if (now := self._situation(key))]
        groups = [(now, each) for now in situations for each in now.change.queued if each.sha == sha]
        wanted = [checks.group_check(now, g, list(self._ahead(now, g))) for now, g in groups if now.is_genuine(g)]
        heads = [now for now in situations if now.pull.sha == sha]
        wanted += [checks.head_check(now) for now in heads if now.pull.is_open]
        wanted = wanted or [checks.head_check(now) for now in heads if now.change.unit is not None or len(heads) == 1]
        return checks.worst(wanted) if wanted else None

    def _ahead(self, now: Situation, group: Group) -> Iterator[Situation]:
        """The pull requests that are before this one in the merge queue, and so in its group."""
        queued = {each.sha: each for change in now.book.changes.values() for each in change.queued}
        while parent := queued.pop(group.parent, None):
            group = parent
            if ahead := self._situation((now.repository, group.number)):
                yield ahead
