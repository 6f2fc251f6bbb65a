"""A delivery as facts."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from msgspec import ValidationError, convert

from ave_adapters.github import payloads
from ave_adapters.github.config import GitHub
from ave_adapters.github.facts import Fact, Recheck, Run
from ave_adapters.github.payloads import CheckRun, Reader, Repository, Sha, Status, User
from ave_core.errors import AveError

EVENTS = ("pull_request", "pull_request_review", "check_run", "workflow_run", "status", "merge_group", "push")
_QUEUE_BOT = "github-merge-queue[bot]"
_WAKING = ("ping", "installation", "installation_repositories")


class Delivery(NamedTuple):
    repository: str = ""
    facts: tuple[Fact, ...] = ()
    ignored: str = ""
    """Why it holds no fact."""


def read_delivery(config: GitHub, event: str, data: Any) -> Delivery:
    """Raises `AveError` for a payload that is not in the shape of its event."""
    if event in _WAKING:
        return Delivery(facts=(Recheck(),))
    if event not in EVENTS:
        return Delivery(ignored=f"AVE has no use for {event[:80]} events")
    try:
        repository = convert(data["repository"], Repository)
        name = repository.full_name.lower()
        if name not in config.repositories:
            return Delivery(ignored=f"{name[:200]} is not among the fleet file's repositories")
        facts = tuple(fact for fact in _facts(config, repository, event, data) if fact is not None)
    except (ValidationError, KeyError, TypeError) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else error
        raise AveError(f"is not a {event} payload: {cause}") from None
    return Delivery(name, facts, "" if facts else f"nothing in this {event} event bears on a decision")


def _facts(config: GitHub, repository: Repository, event: str, data: Any) -> Iterable[Fact | None]:
    read = Reader(config, repository.full_name.lower())
    match event:
        case "pull_request":
            return [read.pull(data["pull_request"])]
        case "pull_request_review":
            pull = read.pull(data["pull_request"])
            return [pull, read.review(data["review"], pull.number)]
        case "check_run":
            run = convert(data["check_run"], CheckRun)
            if run.name == config.check_name:
                return [Recheck(run.head_sha)] if data["action"] == "rerequested" else []
            return [read.check_run(run)]
        case "status":
            status, sha = convert(data, Status), convert(data["sha"], Sha)
            status.creator = convert(data["sender"], User)
            # Anyone who can push can post a status under AVE's name, and AVE then puts its own back.
            return [Recheck(sha) if status.context == config.check_name else read.status(status, sha)]
        case "workflow_run":
            attempt = read.workflow_run(data["workflow_run"], repository.default_branch)
            return [attempt] if is_wanted(config, repository.full_name.lower(), attempt) else []
        case "merge_group":
            group = data["merge_group"]
            gone = data["action"] == "destroyed"
            return [payloads.group_of(group["head_ref"], group["head_sha"], gone, announced=True)]
        case "push" if convert(data["ref"], str).startswith(f"refs/heads/{payloads.QUEUE}"):
            # Only Apps get `merge_group` events.
            sha, by_queue = data["before" if data["deleted"] else "after"], data["sender"]["login"] == _QUEUE_BOT
            return [payloads.group_of(data["ref"], sha, bool(data["deleted"]), announced=True)] if by_queue else []
        case _:
            commits = data["commits"] if data["ref"] == f"refs/heads/{repository.default_branch}" else []
            return [fact for commit in commits for fact in payloads.reverts_in(commit["id"], commit["message"])]


def is_wanted(config: GitHub, repository: str, workflow_run: Run) -> bool:
    """Any workflow run may tell which workflow a check run belongs to, and whether more legs are to come."""
    links = config.links(repository).values()
    if workflow_run.kind == "workflow":
        return any(link.on_actions for link in links)
    return any(link.takes("dispatch", workflow_run.name, ()) for link in links)
