"""The `github` block of a fleet file."""

import re
from functools import cached_property, lru_cache
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from ave_core.events.base import Model, Name, Risk, Seconds
from streams.tls import is_loopback

API_URL = "https://api.github.com"
ACTIONS = "github-actions"
CHECK_NAME = "AVE"
Kind = Literal["check", "workflow", "status", "review", "dispatch"]
KINDS: tuple[Kind, ...] = ("check", "workflow", "status", "review", "dispatch")

_NUMBER = r"(-?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?)"
_PATH_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}


def repository_name(text: str) -> str:
    """GitHub ignores case in names, so they are kept in lower case."""
    if not re.fullmatch(r"[\w-][\w.-]*/(?!\.+$)[\w.-]+", text, re.ASCII):
        raise ValueError(f"{text[:80]!r} should be OWNER/REPO")
    return text.lower()


def web_address(text: str) -> str:
    parts = urlsplit(text)
    if parts.scheme not in ("http", "https") or not parts.hostname or re.search(r"[\s<>@?#{}]", text):
        raise ValueError("should be an http or https address, with no query or password")
    return text.rstrip("/")


def api_address(text: str) -> str:
    parts = urlsplit(web_address(text))
    if parts.scheme == "http" and not is_loopback(parts.hostname or ""):
        raise ValueError("should start with https://, since every request carries a credential")
    return text.rstrip("/")


def _one_or_more(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _captures(pattern: re.Pattern[str]) -> re.Pattern[str]:
    if pattern.groups != 1:
        raise ValueError("should have one group in parentheses, around the number")
    return pattern


Repository = Annotated[Name, AfterValidator(repository_name)]
Login = Annotated[Name, AfterValidator(lambda login: login.removeprefix("@").lower())]
Several = BeforeValidator(_one_or_more)
NumberPattern = Annotated[re.Pattern[str], AfterValidator(_captures)]


@lru_cache(maxsize=4096)
def name_pattern(pattern: str) -> re.Pattern[str]:
    """Only `*` is special, because the names of matrix legs hold brackets of every kind."""
    return re.compile(".*".join(map(re.escape, pattern.split("*"))), re.DOTALL)


def path_pattern(pattern: str) -> str:
    """As in a CODEOWNERS file: a name with no inner slash matches at any depth, and a folder matches all below it."""
    anywhere = "/" not in pattern.rstrip("/")
    parts = re.split(r"(\*\*/|\*\*|\*|\?)", "**/" * anywhere + pattern.strip("/"))
    return "".join(_PATH_WILDCARDS.get(part, re.escape(part)) for part in parts) + "(?:/.*)?"


class Scoped(Model):
    repositories: Annotated[tuple[Repository, ...], Several] = ()

    def covers(self, repository: str) -> bool:
        return not self.repositories or repository in self.repositories


class Link(Scoped):
    """Where on GitHub one verifier's verdicts appear."""

    check: Annotated[tuple[Name, ...], Several] = ()
    app: Annotated[Login, BeforeValidator(str)] = ACTIONS
    workflow: Name | None = None
    status: Annotated[tuple[Name, ...], Several] = ()
    creator: Login | None = None
    review: Login | None = None
    dispatch: Name | None = None
    rerun: bool = False
    passes: re.Pattern[str] | None = None
    score: NumberPattern = re.compile(rf"ave-score:\s*{_NUMBER}")
    cost: NumberPattern = re.compile(rf"ave-cost:\s*{_NUMBER}")

    @model_validator(mode="after")
    def _names_one_source(self) -> Self:
        given = [kind for kind in KINDS if getattr(self, kind)]
        if len(given) != 1:
            raise ValueError(f"should have exactly one of {', '.join(KINDS)}")
        if self.status and self.creator is None:
            raise ValueError("a status needs its `creator`, since anyone who can push can post one of that name")
        for field, kinds in (("app", ["check"]), ("creator", ["status"]), ("passes", ["review"])):
            if field in self.model_fields_set and given != kinds:
                raise ValueError(f"`{field}` goes with `{kinds[0]}`")
        if self.rerun and not (self.on_actions or self.dispatch):
            raise ValueError("`rerun` goes with a check or a workflow of GitHub Actions")
        return self

    @cached_property
    def kind(self) -> Kind:
        return next(kind for kind in KINDS if getattr(self, kind))

    @cached_property
    def names(self) -> tuple[str, ...]:
        """Patterns, each of which must match at least one run. A workflow is known by its file's name."""
        if file := self.workflow or self.dispatch:
            return (file.rpartition("/")[2],)
        return self.check or self.status or ("*",)

    @property
    def on_actions(self) -> bool:
        return bool(self.workflow or (self.check and self.app == ACTIONS))

    def takes(self, kind: Kind, name: str, poster: tuple[str, ...]) -> bool:
        """`poster` holds the names of whoever posted the run: an app's slug and id, or a login."""
        trusted = {"check": self.app, "status": self.creator, "review": self.review}.get(kind)
        if kind != self.kind or (trusted is not None and trusted not in poster):
            return False
        return any(name_pattern(pattern).fullmatch(name) for pattern in self.names)


class PathRule(Scoped):
    match: Annotated[tuple[Name, ...], Several, Field(min_length=1)]
    risk: Risk = 0.0
    required: Annotated[tuple[Name, ...], Several] = ()

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        return re.compile("|".join(map(path_pattern, self.match)), re.DOTALL)


class GitHub(Model):
    repositories: Annotated[tuple[Repository, ...], Several, Field(min_length=1)]
    branches: Annotated[tuple[Name, ...], Several] = ()
    mode: Literal["shadow", "live"] = "shadow"
    api_url: Annotated[str, AfterValidator(api_address)] = API_URL
    dashboard_url: Annotated[str, AfterValidator(web_address)] | None = None
    check_name: Annotated[str, Field(min_length=1, max_length=100)] = CHECK_NAME
    agents: dict[Login, Name] = Field(default_factory=dict)
    people: Annotated[tuple[Login, ...], Several] = ()
    reviewers: Annotated[tuple[Login, ...], Several] = ()
    verifiers: dict[Name, Link] = Field(default_factory=dict)
    required: Annotated[tuple[Name, ...], Several] | None = None
    risk: Risk = 0.3
    unmapped_risk: Risk = 0.6
    workflow_risk: Risk = 0.9
    paths: tuple[PathRule, ...] = ()
    incident_labels: Annotated[tuple[Annotated[Name, AfterValidator(str.lower)], ...], Several] = ()
    reconcile_s: Seconds = 300.0
    write_gap_s: Annotated[float, Field(ge=0, le=60)] = 1.0
    dispatch_wait_s: Seconds = 60.0

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        for scoped in (*self.verifiers.values(), *self.paths):
            if unknown := sorted(set(scoped.repositories) - set(self.repositories)):
                raise ValueError(f"{unknown[0]} is not among the `repositories`")
        if both := sorted(self.agents.keys() & {*self.people, *self.reviewers}):
            raise ValueError(f"{both[0]} is listed as an agent and as a person")
        for name, link in self.verifiers.items():
            if self.check_name in (*link.check, *link.status):
                raise ValueError(f"verifiers.{name}: {self.check_name} is AVE's own check, which is never evidence")
        return self

    def gates(self, branch: str, default_branch: str) -> bool:
        """A green check belongs to the commit. Earned against a scratch branch, it could be spent on another."""
        patterns = map(name_pattern, self.branches)
        return any(pattern.fullmatch(branch) for pattern in patterns) if self.branches else branch == default_branch

    def links(self, repository: str) -> dict[str, Link]:
        return {name: link for name, link in self.verifiers.items() if link.covers(repository)}

    def link_of(self, repository: str, kind: Kind, name: str, poster: tuple[str, ...]) -> Link | None:
        found = (link for link in self.verifiers.values() if link.covers(repository) and link.takes(kind, name, poster))
        return next(found, None)
