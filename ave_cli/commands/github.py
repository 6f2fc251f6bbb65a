"""Draft a fleet file from a GitHub repository, or import its past pull requests.

Both only read from GitHub, with AVE_GITHUB_TOKEN, or with AVE_GITHUB_APP_ID and AVE_GITHUB_APP_KEY_FILE.
"""

import argparse
import os
import sys
import time
from collections import Counter
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from ave_cli.numbers import between
from ave_cli.progress import progress
from ave_core.errors import AveError

if TYPE_CHECKING:
    from ave_adapters.github.client import Client, Credentials
    from ave_adapters.github.exports import Item
    from ave_adapters.github.history import Label
    from ave_adapters.github.roster import Roster

_LABELS: "dict[Label, str]" = {
    "approved": "approved by someone with write access: good",
    "objected": "changes requested by someone with write access: defective",
    "incident": "reverted or labelled as an incident: defective",
    "merged": "merged unreviewed and never reverted: taken as good in the table, and left out of the evidence",
    "unknown": "closed with no verdict from a person: truth unknown",
}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s init OWNER/REPO [OWNER/REPO ...] [options]\n       %(prog)s import [options]"
    parser.add_argument("action", choices=("init", "import"), help=argparse.SUPPRESS)
    parser.add_argument("repositories", nargs="*", metavar="OWNER/REPO", help="for import, all in the file by default")
    add = parser.add_argument
    add("--fleet", type=Path, default=Path("fleet.yaml"), metavar="FILE", help="to write or read (default: fleet.yaml)")
    add = parser.add_argument_group("init").add_argument
    add("--api-url", metavar="URL", help="for GitHub Enterprise Server, https://HOST/api/v3")
    add = parser.add_argument_group("import").add_argument
    add("--out", type=Path, default=Path("github-history"), metavar="DIR", help="(default: github-history)")
    add("--days", type=between(1, 36_500), default=90, metavar="N", help="how far back to read (default: 90)")
    add("--limit", type=between(1, 10**6), default=1_000, metavar="N", help="the most a repository (default: 1000)")


def run(args: argparse.Namespace) -> int:
    import asyncio

    from msgspec import ValidationError

    from ave_adapters.github.client import APP_ID, APP_KEY, TOKEN, credentials_in
    from ave_adapters.github.config import repository_name

    try:
        repositories = list(dict.fromkeys(map(repository_name, args.repositories)))
    except ValueError as error:
        raise AveError(str(error)) from None
    if (credentials := credentials_in(os.environ)) is None:
        raise AveError(f"set {TOKEN} to a token that can read the repository, or set {APP_ID} and {APP_KEY}")
    try:
        asyncio.run((_init if args.action == "init" else _import)(args, repositories, credentials))
    except (ValidationError, KeyError, TypeError) as error:
        raise AveError(f"the answer is not in the shape of GitHub's API ({error!r}); check the API's address") from None
    return 0


def _say(line: str) -> None:
    print(line, file=sys.stderr, flush=True)


async def _init(args: argparse.Namespace, repositories: list[str], credentials: "Credentials") -> None:
    from ave_adapters.github import drafting
    from ave_adapters.github.client import connected
    from ave_adapters.github.config import API_URL, api_address

    if not repositories:
        raise AveError("name a repository, as in `ave github init OWNER/REPO`")
    if args.fleet.exists() or args.fleet.suffix.lower() not in (".yaml", ".yml"):
        raise AveError(f"{args.fleet} should be a YAML file that does not exist yet; name another with --fleet")
    try:
        api_url = api_address(args.api_url or API_URL)
    except ValueError as error:
        raise AveError(f"--api-url {error}") from None
    async with connected(api_url, credentials, on_limit=_say, patient=True) as client:
        found = await drafting.survey(client, repositories)
    args.fleet.write_text(drafting.draft(found, repositories, api_url), encoding="utf-8")
    for note in found.notes:
        _say(f"note: {note}")
    _say(f"Wrote {args.fleet}. Read it over, then run `ave check {args.fleet}`.")


async def _import(args: argparse.Namespace, repositories: list[str], credentials: "Credentials") -> None:
    from ave_adapters.github import exports
    from ave_adapters.github.client import Unavailable, connected
    from ave_adapters.github.setup import load_roster

    _, roster = load_roster(args.fleet)
    if args.api_url is not None:
        raise AveError(f"import takes its address from `api_url` in {args.fleet}, and not from --api-url")
    if unknown := sorted(set(repositories) - set(roster.config.repositories)):
        raise AveError(f"{unknown[0]} is not among the repositories in {args.fleet}")
    args.out.mkdir(parents=True, exist_ok=True)
    items: list[Item] = []
    async with connected(roster.config.api_url, credentials, on_limit=_say, patient=True) as client:
        try:
            for repository in repositories or roster.config.repositories:
                items += await _read(args, client, roster, repository)
        except Unavailable as error:
            raise AveError(f"{error}. Run the same command again to go on from here") from None
    if not items:
        raise AveError(f"no pull request was closed in the last {args.days} days; see --days")
    items.sort(key=lambda item: item.past.pull.created_s)
    exports.write_tables(args.out, roster, items)
    evidence = exports.write_evidence(args.out, roster.pool, items)
    counts = Counter(item.label for item in items)
    print(f"{len(items)} commits are in {args.out / 'verdicts.csv'}:")
    print(*(f"{counts[label]:>7}  {meaning}" for label, meaning in _LABELS.items() if counts[label]), sep="\n")
    print(f"{evidence} of them are starting evidence, in {args.out / exports.EVIDENCE}.")
    print("A merge with no revert shows only that nobody has found a defect, so escapes are undercounted.")


async def _read(args: argparse.Namespace, client: "Client", roster: "Roster", repository: str) -> "list[Item]":
    from ave_adapters.github import history
    from ave_adapters.github.exports import Item
    from ave_adapters.github.fetching import Fetcher

    fetcher = Fetcher(client, roster.config, repository)
    pulls = await history.closed_pulls(fetcher, time.time() - args.days * 86_400, args.limit)
    saved = history.Progress(args.out / "progress.jsonl")
    known = sum((repository, pull.number) in saved.done for pull in pulls)
    _say(f"{repository}: {len(pulls)} closed pull requests" + (f", {known} of them read before" if known else ""))
    with progress(repository, len(pulls)) as advance:
        pasts = [
            past async for past in history.read_all(fetcher, roster, repository, pulls, saved, partial(advance, 1))
        ]
    reverted = await history.reverted_pulls(fetcher, pulls)
    return [Item(p, row, history.label_of(p, row, p.pull.number in reverted)) for p in pasts for row in p.rows]
