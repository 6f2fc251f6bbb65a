"""The adapter's one task. Every node follows the journal, and the one that folds the pool talks to GitHub."""

import asyncio
import hashlib
import itertools
import logging
import math
import re
import time
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from ave_adapters.fleet.changes import changes_for
from ave_adapters.fleet.current import journaled
from ave_adapters.fleet.file import Fleet
from ave_adapters.github import journal
from ave_adapters.github.client import Client, Credentials, Denied, Unavailable, connected
from ave_adapters.github.facts import Applied, Fact, Pull, Swept, Unmapped
from ave_adapters.github.fetching import Fetcher
from ave_adapters.github.following import Follower, Host
from ave_adapters.github.ledger import Key
from ave_adapters.github.roster import Roster
from ave_adapters.github.sweeping import Sweep, sweep
from ave_adapters.github.visiting import NotYet, Visit
from ave_adapters.github.webhooks import Delivery
from ave_core.errors import AveError
from ave_core.events.parsing import raw_bytes

log = logging.getLogger(__name__)

_BATCH = 16
_IDLE_S = 0.5
_FIRST_RETRY_S, _LAST_RETRY_S = 0.25, 60.0
_PROBLEMS_SHOWN = 20


class Setback(NamedTuple):
    tries: int
    retry_at: float
    problem: str


class Service:
    def __init__(self, fleet: Fleet, roster: Roster, credentials: Credentials | None, host: Host, folder: Path) -> None:
        self._fleet, self._roster, self._credentials, self._host = fleet, roster, credentials, host
        self._config = roster.config
        self._follower = Follower(host, fleet.pool, folder)
        self._client: Client | None = None
        self._fetchers: dict[str, Fetcher] = {}
        self._leading = False
        self._busy = True
        self._setbacks: dict[Key, Setback] = {}
        """Number 0 stands for a repository's sweep, and the empty repository for the task itself."""
        self._sweep_at: dict[str, float] = {}
        self._turns: dict[str, int] = {}
        self._sweeping: dict[str, Sweep] = {}
        self._reported: set[Unmapped] = set()

    async def hear(self, delivery: Delivery) -> None:
        """Returns once the delivery is durable. A repeat writes nothing."""
        ledger = self._follower.ledger
        facts = [fact for fact in delivery.facts if ledger.is_new(delivery.repository, fact, heard=True)]
        if facts:
            await self._follower.send(journal.notes(delivery.repository, facts, heard=True))

    def status(self) -> dict[str, Any]:
        ledger = self._follower.ledger
        problems = [setback.problem for setback in self._setbacks.values() if setback.problem]
        if self._client is not None and self._client.limited_s:
            problems.insert(0, f"GitHub's rate limit holds for another {self._client.limited_s:.0f} s")
        sweeps = len(self._sweeping) + (ledger.sweep_wanted and self._client is not None)
        return {
            "configured": True,
            "mode": self._config.mode,
            "pool": self._fleet.pool,
            "repositories": self._config.repositories,
            "leading": self._leading,
            "offset": ledger.offset,
            "waiting": len(ledger.news) + len(self._setbacks) + sweeps + self._busy if self._leading else 0,
            "problems": list(dict.fromkeys(problems))[:_PROBLEMS_SHOWN],
            "unmapped": [{"kind": each.kind, "name": each.name} for each in self._unmapped()],
        }

    def _unmapped(self) -> list[Unmapped]:
        """Leaves out what the fleet file has mapped since."""
        found = []
        for each in self._follower.ledger.unmapped:
            name, _, poster = each.name.rpartition(" from ")
            links = self._config.verifiers.values()
            is_linked = any(link.takes(link.kind, name, (poster,)) for link in links if link.kind == each.kind)
            if not (self._roster.worker_of(each.name) if each.kind == "author" else is_linked):
                found.append(each)
        return found

    async def run(self) -> None:
        """Until it is cancelled. Whatever fails is tried again."""
        async with AsyncExitStack() as stack:
            if self._credentials is not None:
                connection = connected(self._config.api_url, self._credentials, self._config.write_gap_s)
                client = self._client = await stack.enter_async_context(connection)
                self._fetchers = {name: Fetcher(client, self._config, name) for name in self._config.repositories}
            loaded = False
            while True:
                try:
                    if not loaded:
                        await self._load()
                        loaded = True
                    await self._step()
                    self._setbacks.pop(("", 0), None)
                except Exception as error:
                    if not isinstance(error, AveError):
                        log.exception("GitHub: internal error")
                    self._leading = False  # so that it starts afresh, as after any gap
                    await asyncio.sleep(self._set_back(("", 0), error))

    async def _load(self) -> None:
        await self._follower.load()
        await self._follower.catch_up()
        self._reported = set(self._follower.ledger.unmapped)
        if not self._follower.ledger.offset:  # on Kafka, no worker folds a pool that has no input
            await self._follower.send([{"type": "Tick"}])

    async def _step(self) -> None:
        ledger = self._follower.ledger
        await self._follower.catch_up()
        self._busy = True
        if self._host.leads() and not self._leading:
            await self._take_over()
        self._leading = self._leading and self._host.leads()
        if self._leading:
            await self._sweep()
            if keys := self._next_keys():
                await self._visit(keys)
            await self._finish_sweeps()
            self._report_unmapped()
        await self._follower.save_if_due()
        if not (self._leading and (ledger.news or ledger.sweep_wanted)):
            self._busy = False
            retry_s = min((each.retry_at for each in self._setbacks.values()), default=math.inf) - time.monotonic()
            await self._host.until_past(ledger.offset, min(max(retry_s, 0.01), _IDLE_S))

    async def _take_over(self) -> None:
        ledger = self._follower.ledger
        await self._follower.commit([])  # whatever the last leader sent is then in the ledger
        await self._apply_fleet()
        self._setbacks = {key: setback for key, setback in self._setbacks.items() if not key[0]}
        self._turns, self._sweeping, self._sweep_at = {}, {}, {}
        if self._client is not None:
            ledger.news.clear()  # the sweep finds all of it that still matters
        for repository in self._config.repositories:
            ledger.recheck_reverted(repository)
        self._leading = True

    async def _apply_fleet(self) -> None:
        """Only a file that has changed is applied, so a restart does not undo a change made by hand."""
        digest = hashlib.sha256(b"\n".join(map(raw_bytes, self._fleet.events()))).hexdigest()[:16]
        if digest == self._follower.ledger.applied:
            return
        pool, _ = await self._host.in_thread(journaled, self._host.reader, self._fleet.pool)
        changes = changes_for(self._fleet, pool.context.state)
        events = [msgspec.json.decode(raw_bytes(event)) for event in changes.events]
        await self._follower.commit([*events, *journal.notes("", [Applied(digest)])])
        for line in (*changes.lines, *changes.warnings):
            log.warning("fleet file: %s", line)

    async def _sweep(self) -> None:
        ledger = self._follower.ledger
        wanted, ledger.sweep_wanted = ledger.sweep_wanted, False
        for repository, fetcher in self._fetchers.items():
            setback = self._setbacks.get((repository, 0))
            due_at = setback.retry_at if setback else 0.0 if wanted else self._sweep_at.get(repository, 0.0)
            if time.monotonic() < due_at:
                continue
            turn = self._turns.get(repository)
            try:
                found = await sweep(fetcher, ledger.book(repository), turn, time.time())
            except (Unavailable, Denied, msgspec.ValidationError) as error:
                self._set_back((repository, 0), error)
                continue
            self._setbacks.pop((repository, 0), None)
            self._turns[repository] = (turn or 0) + 1
            self._sweep_at[repository] = time.monotonic() + self._config.reconcile_s
            if unfinished := self._sweeping.get(repository):
                found.numbers.update(unfinished.numbers)
            self._sweeping[repository] = found
            await self._note(repository, found.facts)

    async def _note(self, repository: str, facts: list[Fact]) -> None:
        if new := [fact for fact in facts if self._follower.ledger.is_new(repository, fact)]:
            await self._follower.commit(journal.notes(repository, new))

    async def _finish_sweeps(self) -> None:
        for repository, found in list(self._sweeping.items()):
            if not found.numbers:
                if found.swept != Swept(self._follower.ledger.book(repository).swept_s or 0.0):
                    await self._note(repository, [found.swept])
                del self._sweeping[repository]

    def _next_keys(self) -> list[Key]:
        """News comes first, then what is to be tried again, then what a sweep is working through."""
        ledger, now = self._follower.ledger, time.monotonic()
        for key in [key for key in ledger.news if key[0] not in self._config.repositories]:
            del ledger.news[key]
        retries = (key for key, setback in self._setbacks.items() if key[1] and setback.retry_at <= now)
        swept = ((name, number) for name, found in self._sweeping.items() for number in sorted(found.numbers))
        fresh = (key for key in swept if key not in self._setbacks)
        keys = list(dict.fromkeys(itertools.islice(itertools.chain(ledger.news, retries, fresh), _BATCH)))
        for repository in {key[0] for key in keys if ledger.change(key).queued}:
            # A merge group holds the pull requests ahead of it, so news of one is news of all.
            queued = [(repository, n) for n, change in ledger.book(repository).changes.items() if change.queued]
            keys += [key for key in queued if key not in keys]
        for key in keys:
            ledger.news.pop(key, None)
        return keys

    async def _visit(self, keys: list[Key]) -> None:
        visit = Visit(self._roster, self._host, self._follower, self._client, self._fetchers)
        await visit.run(keys)
        for key in keys:
            if failure := visit.failures.get(key):
                self._set_back(key, failure)
            else:
                self._setbacks.pop(key, None)
            if key[0] in self._sweeping and (failure is None or isinstance(failure, Denied)):
                self._sweeping[key[0]].numbers.discard(key[1])
        pulls = [pull for key in keys if isinstance(pull := self._follower.ledger.change(key).pull, Pull)]
        strangers = {pull.author for pull in pulls if pull.is_open and self._roster.worker_of(pull.author) is None}
        await self._note("", [Unmapped("author", login) for login in sorted(strangers)])

    def _set_back(self, key: Key, error: Exception) -> float:
        """Returns how long to wait. A refusal is tried again slowly, since it takes a person to mend it."""
        earlier = self._setbacks.get(key)
        tries = earlier.tries + 1 if earlier else 1
        longest_s = max(self._config.reconcile_s, _LAST_RETRY_S) if isinstance(error, Denied) else _LAST_RETRY_S
        wait_s = min(_FIRST_RETRY_S * 2 ** min(tries - 1, 20), longest_s)
        problem = "" if isinstance(error, NotYet) else str(error)
        # An outage meets every pull request, and is logged once.
        if problem and not any(_kind_of(problem) == _kind_of(each.problem) for each in self._setbacks.values()):
            log.warning("%s; trying again", problem)
        self._setbacks[key] = Setback(tries, time.monotonic() + wait_s, problem)
        return wait_s

    def _report_unmapped(self) -> None:
        for each in self._follower.ledger.unmapped:
            if each not in self._reported:
                self._reported.add(each)
                effect = "gets the cautious defaults" if each.kind == "author" else "is not evidence"
                log.warning("GitHub: the %s %r is not in the fleet file, and %s", each.kind, each.name, effect)


def _kind_of(problem: str) -> str:
    return re.sub(r"[0-9a-f]{40,}|\d+", "", problem)
