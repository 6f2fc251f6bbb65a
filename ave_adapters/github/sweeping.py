"""Finds what deliveries that never came would have said."""

from typing import NamedTuple

from msgspec import structs

from ave_adapters.github.facts import Fact, Swept
from ave_adapters.github.fetching import Fetcher
from ave_adapters.github.records import Book, Change

_QUIET_S = 86_400.0
_QUIET_TURNS = 12
"""An open pull request that has had no news for a day is looked at in one sweep of so many."""
_COMMIT_LAG_S = 86_400.0
"""A commit may be pushed some time after the date that it bears."""


class Sweep(NamedTuple):
    numbers: set[int]
    """The pull requests to look at."""
    facts: list[Fact]
    swept: Swept
    """To be journaled once they all have been."""


async def sweep(fetcher: Fetcher, book: Book, turn: int | None, now_s: float) -> Sweep:
    """`turn` is None after a gap, when nothing may be put off."""
    numbers, until_s = await _changed(fetcher, book, after_gap=turn is None)
    if turn is None:
        numbers |= {pull.number async for pull in fetcher.pulls("open")}
    for number, change in book.changes.items():
        # A check's ending does not move the pull request's `updated_at`.
        is_due = turn is None or change.seen_s > now_s - _QUIET_S or (number + turn) % _QUIET_TURNS == 0
        if change.pull is not None and change.pull.is_open and is_due:
            numbers.add(number)
    present = {group.sha: group for group in await fetcher.groups()}
    known = {group.sha: group for change in book.changes.values() for group in change.queued}
    groups = [group for sha, group in present.items() if sha not in known]
    gone = [group for sha, group in known.items() if sha not in present]
    reverts = [] if book.swept_s is None else await fetcher.reverts(max(book.swept_s - _COMMIT_LAG_S, 0.0))
    facts: list[Fact] = [*groups, *(structs.replace(group, gone=True) for group in gone), *reverts]
    commits = {name for target, names in book.reverts.items() for name in (target, *names) if not name.startswith("#")}
    commits |= {sha for revert in reverts for sha in (revert.sha, revert.target)}
    facts += [await fetcher.landed(sha) for sha in sorted(commits - book.landed.keys())]
    return Sweep(numbers | {group.number for group in groups}, facts, Swept(until_s))


async def _changed(fetcher: Fetcher, book: Book, after_gap: bool) -> tuple[set[int], float]:
    """Those that changed since the last sweep, and when the latest did."""
    numbers, until_s = set(), book.swept_s or 1.0
    async for pull in fetcher.pulls("all", book.swept_s or 0.0):
        until_s = max(until_s, pull.updated_s)
        if book.swept_s is None:  # what was closed before AVE came is for `ave github import`
            break
        change = book.changes.get(pull.number) or Change()
        if after_gap or pull != change.pull:
            numbers.add(pull.number)
    return numbers, until_s
