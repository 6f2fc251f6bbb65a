"""What the ledger keeps of a candidate, a pull request, a commit and a repository."""

from typing import Any

from msgspec import Struct

from ave_adapters.github.facts import Group, Pull, Review, Run, Started


class Advice(Struct):
    """A `Recommendation` or a `VerificationPlan`, as far as the adapter reads it."""

    type: str
    candidate_id: str
    work_unit_id: str
    offset: int
    reasons: list[str]
    p_defect: float
    action: str = ""
    basis: str = ""
    audit: bool = False
    calibration: str = ""
    verifier_ids: list[str] = []
    automatic: list[str] = []
    revoked_verifiers: list[str] = []
    run: int = 1

    @property
    def withdrawn(self) -> bool:
        return self.basis in ("superseded", "cancelled", "timeout") and self.action == "reject"


class Head(Struct):
    """One candidate: a commit, against one base branch."""

    id: str
    sha: str
    base: str
    event: dict[str, Any]
    said: dict[str, str] = {}
    """The last thing that the pool was told on each topic."""
    advice: Advice | None = None
    """The recommendation that stands."""
    reviews_before_advice: set[int] = set()
    reviews_before_failure: set[int] | None = None
    """Those known when a check or a bot last rejected it. None if none has."""
    reviews_before_audit: set[int] | None = None
    """None unless AVE drew an audit."""
    asked: dict[str, int] = {}
    """The run that each verifier has been asked for."""
    started: dict[str, Started] = {}

    @property
    def action(self) -> str:
        return self.advice.action if self.advice else ""

    @property
    def lapsed(self) -> bool:
        """Nobody answered its escalation in time. A late answer still counts."""
        return self.advice is not None and self.advice.withdrawn and self.advice.basis == "timeout"

    @property
    def audit_owed(self) -> bool:
        return self.reviews_before_audit is not None and not self.said.get("audit")

    def postdates_doubt(self, review: Review) -> bool:
        """Whether the reviewer could see what the commit was rejected for."""
        earlier = self.reviews_before_advice if self.reviews_before_failure is None else self.reviews_before_failure
        return review.id not in earlier

    def was_told(self, verifier_id: str, verdict: str) -> bool:
        return any(topic.partition(" ")[2] == f"{verdict} {verifier_id}" for topic in self.said)


class Change(Struct):
    """One pull request."""

    pull: Pull | None = None
    fetched: bool = False
    seen_s: float = 0.0
    unit: dict[str, Any] | None = None
    cancelled: bool = False
    heads: dict[str, Head] = {}
    latest: str = ""
    reviews: dict[int, Review] = {}
    groups: dict[str, Group] = {}
    retargeted: Pull | None = None
    """The pull request as it was just after its base last changed."""

    @property
    def head(self) -> Head | None:
        """The candidate that the pool last heard of, provided that it is still the pull request's head."""
        head = self.heads.get(self.latest)
        return head if head and self.pull and (head.sha, head.base) == (self.pull.sha, self.pull.base) else None

    @property
    def queued(self) -> list[Group]:
        return [group for group in self.groups.values() if not group.gone and self.pull and self.pull.is_open]


class Commit(Struct):
    seen_s: float = 0.0
    runs: dict[str, Run] = {}
    numbers: set[int] = set()
    """The pull requests that it has been a head or a merge group of."""


class Book(Struct):
    """One repository."""

    changes: dict[int, Change] = {}
    commits: dict[str, Commit] = {}
    landed: dict[str, int] = {}
    reverts: dict[str, set[str]] = {}
    """What says that it reverts each commit or pull request. A pull request is written `#7`."""
    began_s: float | None = None
    swept_s: float | None = None

    def runs(self, sha: str) -> list[Run]:
        return list(self.commits[sha].runs.values()) if sha in self.commits else []

    def note_merge(self, pull: Pull) -> None:
        self.landed |= dict.fromkeys(filter(None, (pull.sha, pull.merge_sha)), pull.number)
        for number in pull.reverts:
            self.reverts.setdefault(f"#{number}", set()).add(f"#{pull.number}")

    def name_of(self, commit_or_pull: str) -> str:
        number = self.landed.get(commit_or_pull)
        return f"#{number}" if number else commit_or_pull


def reverted_in(book: Book) -> set[str]:
    """The pull requests and commits that stand reverted: a revert that was itself reverted does not count."""
    reverters: dict[str, set[str]] = {}
    for target, names in book.reverts.items():
        reverters.setdefault(book.name_of(target), set()).update(map(book.name_of, names))

    def stands_reverted(name: str, path: frozenset[str]) -> bool:
        return any(not stands_reverted(other, path | {name}) for other in reverters.get(name, set()) - path - {name})

    return {name for name in reverters if stands_reverted(name, frozenset())}
