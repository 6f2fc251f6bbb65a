"""Drafts a fleet file from what a repository requires and who has lately worked on it."""

import json
import re
from collections import Counter
from contextlib import aclosing
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from urllib.parse import quote

from msgspec import convert

from ave_adapters.github.client import Client, Denied
from ave_adapters.github.config import ACTIONS, API_URL, CHECK_NAME
from ave_adapters.github.payloads import CheckRun, Status, User, login_of

_PULLS_FOR_AUTHORS, _PULLS_FOR_CHECKS = 100, 10
_MOST_VERIFIERS, _MOST_REVIEWERS = 30, 5
_VENDORS = {"claude": "anthropic", "codex": "openai", "chatgpt": "openai", "gemini": "google", "jules": "google"}
_STATIC = re.compile(r"lint|format|style|mypy|ruff|clippy|type-?check|codeql", re.IGNORECASE)


class Source(NamedTuple):
    kind: str
    name: str
    poster: str


@dataclass
class Survey:
    required: list[tuple[str, str, int | None]] = field(default_factory=list)
    """Each required check's repository, name, and the app that must post it."""
    posted: dict[str, dict[Source, set[str]]] = field(default_factory=dict)
    """By repository, each check with the commits on which it was seen."""
    app_slugs: dict[str, str] = field(default_factory=dict)
    authors: Counter[str] = field(default_factory=Counter)
    reviewers: Counter[str] = field(default_factory=Counter)
    bots: set[str] = field(default_factory=set)
    notes: list[str] = field(default_factory=list)


async def survey(client: Client, repositories: list[str]) -> Survey:
    found = Survey()
    for repository in repositories:
        await _required(client, repository, found)
        count = 0
        async with aclosing(client.items(repository, "/pulls", state="all")) as pulls:
            async for pull in pulls:
                found.authors[_seen(found, pull["user"])] += 1
                if count < _PULLS_FOR_CHECKS:
                    await _verifiers(client, repository, pull, found)
                if (count := count + 1) == _PULLS_FOR_AUTHORS:
                    break
    return found


def _seen(found: Survey, data: Any) -> str:
    user = convert(data, User | None)
    if user is not None and user.type != "User":
        found.bots.add(login_of(user))
    return login_of(user)


async def _required(client: Client, repository: str, found: Survey) -> None:
    """From both branch protection and rulesets. Neither read needs an administrator."""
    branch = quote((await client.get(repository, ""))["default_branch"], safe="/")
    protection = (await client.get(repository, f"/branches/{branch}")).get("protection", {})
    rule = protection.get("required_status_checks") or {}
    checks = dict.fromkeys(rule.get("contexts", ())) | {c["context"]: c.get("app_id") for c in rule.get("checks", ())}
    try:
        async for rule in client.items(repository, f"/rules/branches/{branch}"):
            if rule["type"] == "required_status_checks":
                checks |= {c["context"]: c.get("integration_id") for c in rule["parameters"]["required_status_checks"]}
    except Denied:
        found.notes.append(f"{repository}: its rulesets cannot be read, so checks that they require may be missing")
    checks.pop(CHECK_NAME, None)
    found.required += [(repository, name, app if app and app > 0 else None) for name, app in checks.items()]


async def _verifiers(client: Client, repository: str, pull: Any, found: Survey) -> None:
    sha, posted = pull["head"]["sha"], found.posted.setdefault(repository, {})
    async for data in client.items(repository, f"/commits/{sha}/check-runs", "check_runs"):
        if (run := convert(data, CheckRun)).poster:
            found.app_slugs[run.poster[-1]] = run.poster[0]
            posted.setdefault(Source("check", run.name, run.poster[0]), set()).add(sha)
    async for data in client.items(repository, f"/commits/{sha}/statuses"):
        status = convert(data, Status)
        posted.setdefault(Source("status", status.context, login_of(status.creator)), set()).add(sha)
    async for review in client.items(repository, f"/pulls/{pull['number']}/reviews"):
        login = _seen(found, review["user"])
        if login in found.bots or review["author_association"] in ("OWNER", "MEMBER", "COLLABORATOR"):
            found.reviewers[login] += 1


def _links(found: Survey, repositories: list[str]) -> dict[Source, list[str]]:
    """The repositories of each check. Where none is required, it takes those that ran on every recent commit."""
    links: dict[Source, list[str]] = {}
    for repository in repositories:
        posted = found.posted.get(repository, {})
        required = [(name, app) for where, name, app in found.required if where == repository]
        if required:
            chosen = [_source(found, posted, name, app) for name, app in required]
        else:
            commits = set().union(*posted.values())
            regular = [source for source, seen in posted.items() if seen == commits and source.name != CHECK_NAME]
            chosen = regular[:_MOST_VERIFIERS]
            found.notes.append(
                f"{repository} requires no check, so the draft lists those that ran on every recent commit"
            )
        for source in chosen:
            links.setdefault(source, []).append(repository)
    return links


def _source(found: Survey, posted: dict[Source, set[str]], name: str, app: int | None) -> Source:
    slug = found.app_slugs.get(str(app), str(app)) if app else None
    seen = [
        source
        for source in posted
        if source.name == name and (source.kind == "status" or slug in (None, source.poster))
    ]
    if not seen:
        found.notes.append(f"the required check {name!r} did not run lately; make sure of the app that posts it")
    return max(seen, key=lambda source: len(posted[source]), default=Source("check", name, slug or ACTIONS))


def _name(text: str, taken: set[str]) -> str:
    stem = re.sub(r"[\W_]+", "-", text.lower().removesuffix("[bot]")).strip("-")[:60] or "check"
    name = next(each for each in (stem, *(f"{stem}-{n}" for n in range(2, len(taken) + 3))) if each not in taken)
    taken.add(name)
    return name


def _family(login: str) -> str:
    return next((vendor for word, vendor in _VENDORS.items() if word in login), login.removesuffix("[bot]"))


def _quoted(value: Any) -> str:
    """JSON is YAML too, and keeps a name that holds a colon or a line break one piece of text."""
    text = json.dumps(value, ensure_ascii=False)
    return "".join(char if char.isprintable() else f"\\U{ord(char):08x}" for char in text)


def _entry(name: str, fields: dict[str, Any]) -> str:
    return f"{_quoted(name)}: {{{', '.join(f'{key}: {_quoted(value)}' for key, value in fields.items())}}}"


def draft(found: Survey, repositories: list[str], api_url: str) -> str:
    taken = {"people", "person"}
    agents = {login: _name(login, taken) for login, _ in found.authors.most_common() if login in found.bots}
    verifiers, links, families = [], [], set()
    for (kind, check, poster), where in _links(found, repositories).items():
        name = _name(check, taken)
        member = {"family": "lint", "kind": "static"} if _STATIC.search(check) else {"family": "ci"}
        families.add(member["family"])
        verifiers.append(_entry(name, member))
        scope = {} if len(where) == len(repositories) else {"repositories": where}
        links.append(_entry(name, {kind: check, "app" if kind == "check" else "creator": poster} | scope))
    # A bot may only ever comment, and AVE would wait for its verdict on every commit, so a person decides on it.
    for login in sorted(found.bots & found.reviewers.keys()):
        name = _name(f"{login.removesuffix('[bot]')}-review", taken)
        verifiers.append(f"# {_entry(name, {'family': _family(login)})}")
        links.append(f"# {_entry(name, {'review': login})}")
        found.notes.append(f"{login} reviews pull requests; take the # off its two lines to count its verdicts")
    people = sorted(found.authors.keys() - found.bots - {"ghost"})
    reviewers = [login for login, _ in found.reviewers.most_common() if login not in {*found.bots, "ghost"}]
    risk = "medium" if len(families) > 1 else "low"
    lines = [
        "# A family is whatever makes the same mistakes: give an agent and a review bot the same family",
        "# when they run on one vendor's models. The families below are guesses from the names.",
        "workers:",
        *(f"  {_entry(name, {'family': _family(login), 'max_risk': risk})}" for login, name in agents.items()),
        "\nverifiers:",
        *(f"  {line}" for line in verifiers),
        "\ngithub:",
        f"  repositories: {_quoted(repositories)}",
        *([] if api_url == API_URL else [f"  api_url: {_quoted(api_url)}"]),
        "  mode: shadow  # live posts the check, starts verifiers and asks people",
        f"  risk: {risk}  # low needs one independent family of verifiers, medium two, and high three",
        "  agents:",
        *(f"    {_quoted(login)}: {_quoted(name)}" for login, name in agents.items()),
        "  # Move any login that an agent uses to `agents`: its reviews then no longer count as a person's.",
        f"  people: {_quoted(people)}",
        f"  reviewers: {_quoted(reviewers[:_MOST_REVIEWERS])}  # asked in turn for escalations and audits",
        "  verifiers:",
        *(f"    {line}" for line in links),
    ]
    return "\n".join(lines) + "\n"
