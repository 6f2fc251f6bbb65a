"""Past pull requests as rows of history: each judged commit, its verdicts, and what is known of its truth."""

from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import aclosing
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from ave_adapters.github import reviews
from ave_adapters.github.facts import Pull, Review, Run
from ave_adapters.github.features import Features, assess
from ave_adapters.github.fetching import Fetcher
from ave_adapters.github.records import Book, reverted_in
from ave_adapters.github.results import Result, bot_result, result_of
from ave_adapters.github.roster import Roster

Label = Literal["incident", "objected", "approved", "merged", "unknown"]


class Row(Struct):
    sha: str
    stance: str
    """What people with write access last said of this commit, if anything."""
    verdicts: dict[str, str]
    scores: dict[str, float]
    costs: dict[str, float]
    features: Features


class Past(Struct):
    """One closed pull request: its last commit, and each earlier one that a person judged."""

    repository: str
    pull: Pull
    settings: str
    """A digest of what the rows depend on in the fleet file."""
    rows: list[Row]


class Progress:
    """The pull requests read so far, one to a line, so that an import can be stopped and run again."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.done: dict[tuple[str, int], Past] = {}
        for line in path.read_bytes().splitlines() if path.exists() else ():
            try:
                past = msgspec.json.decode(line, type=Past)
            except msgspec.DecodeError:
                continue  # cut short by a crash, so it is read again
            self.done[past.repository, past.pull.number] = past

    def add(self, past: Past) -> None:
        self.done[past.repository, past.pull.number] = past
        with self._path.open("ab") as file:
            file.write(b"\n" + msgspec.json.encode(past))


async def closed_pulls(fetcher: Fetcher, since_s: float, limit: int) -> list[Pull]:
    found: dict[int, Pull] = {}
    async with aclosing(fetcher.pulls("closed", since_s)) as pulls:
        async for pull in pulls:
            found.setdefault(pull.number, pull)
            if len(found) == limit:
                break
    return list(found.values())


async def read_past(fetcher: Fetcher, roster: Roster, repository: str, pull: Pull, settings: str) -> Past:
    by_commit: dict[str, list[Review]] = {pull.sha: []}
    for review in await fetcher.reviews(pull):
        by_commit.setdefault(review.sha, []).append(review)
    rows = []
    for sha, its_reviews in by_commit.items():
        deciding = reviews.deciding(reviews.standing(roster.config, pull, its_reviews))
        if sha != pull.sha and deciding is None:
            continue
        runs = [fact for fact in await fetcher.past_commit(sha) if isinstance(fact, Run)]
        results = dict(_results(roster, repository, runs, [each for each in its_reviews if each.login != pull.author]))
        # GitHub lists the files of the last commit alone.
        files = await fetcher.files(pull.number) if sha == pull.sha else None
        rows.append(
            Row(
                sha,
                deciding.stance if deciding else "",
                {name: verdict for name, result in results.items() if (verdict := _verdict(roster, name, result))},
                {name: result.score for name, result in results.items() if result.score is not None},
                {name: result.cost for name, result in results.items() if result.cost is not None},
                assess(roster, repository, pull, files).features,
            )
        )
    return Past(repository, pull, settings, rows)


def _results(roster: Roster, repository: str, runs: list[Run], reviews: list[Review]) -> Iterable[tuple[str, Result]]:
    for name, link in roster.config.links(repository).items():
        may_skip = bool(roster.verifiers[name].may_skip)
        yield name, bot_result(link, reviews) if link.review else result_of(link, runs, may_skip)


def _verdict(roster: Roster, verifier_id: str, result: Result) -> str | None:
    if result.state == "passed" and result.failures < (roster.verifiers[verifier_id].max_runs or 1):
        return "accept"
    return "reject" if result.failures else None


async def reverted_pulls(fetcher: Fetcher, pulls: list[Pull]) -> set[int]:
    book = Book()
    merged = [pull for pull in pulls if pull.state == "merged"]
    for pull in merged:
        book.note_merge(pull)
    for revert in await fetcher.reverts(min(pull.created_s for pull in merged)) if merged else ():
        book.reverts.setdefault(revert.target, set()).add(revert.sha)
        for sha in {revert.sha, revert.target} - book.landed.keys():
            book.landed[sha] = (await fetcher.landed(sha)).number
    return {int(name[1:]) for name in reverted_in(book) if name.startswith("#")}


def label_of(past: Past, row: Row, reverted: bool) -> Label:
    """Where the truth of a row comes from. An incident outweighs an approval."""
    is_last = row.sha == past.pull.sha
    if is_last and (reverted or past.pull.labels):
        return "incident"
    if row.stance:
        return "approved" if row.stance == "approved" else "objected"
    return "merged" if is_last and past.pull.state == "merged" else "unknown"


async def read_all(
    fetcher: Fetcher, roster: Roster, repository: str, pulls: list[Pull], progress: Progress, step: Callable[[], None]
) -> AsyncIterator[Past]:
    """A pull request is read again only if it, or the fleet file, has changed."""
    settings = roster.digest
    for pull in pulls:
        past = progress.done.get((repository, pull.number))
        if past is None or (past.pull, past.settings) != (pull, settings):
            progress.add(past := await read_past(fetcher, roster, repository, pull, settings))
        step()
        yield past
