"""What GitHub showed, cut down to what a decision needs. Facts are journaled, so a field is only ever added."""

from typing import Literal

from msgspec import Struct

from ave_adapters.github.config import Kind

RunState = Literal["pending", "passed", "failed", "skipped", "void", "scored"]
"""`void` is a run that ended with no verdict, such as a cancelled one. `scored` gave a score alone."""
Stance = Literal["approved", "objected", "commented", "dismissed"]


class _Fact(Struct, frozen=True, omit_defaults=True, tag_field="fact"):
    """Times are in seconds since the epoch, on GitHub's clock unless the field says otherwise."""


class Pull(_Fact, frozen=True, tag="pull"):
    number: int
    state: Literal["open", "draft", "closed", "merged"]
    """One whose base is a branch that AVE does not gate counts as closed."""
    sha: str
    base: str
    author: str
    title: str
    url: str
    created_s: float
    updated_s: float
    default_branch: str
    fork: bool = False
    labels: tuple[str, ...] = ()
    merge_sha: str | None = None
    reverts: tuple[int, ...] = ()

    @property
    def is_open(self) -> bool:
        return self.state in ("open", "draft")


class Run(_Fact, frozen=True, tag="run"):
    """One attempt of a check run, a workflow run or a commit status, on one commit."""

    kind: Kind
    id: int
    sha: str
    name: str
    state: RunState
    poster: tuple[str, ...] = ()
    attempt: int = 1
    ended_s: float = 0.0
    suite: int | None = None
    trigger: str = ""
    score: float | None = None
    cost: float | None = None

    @property
    def key(self) -> str:
        """Some apps reuse a check run for its rerun, so each ending is a fact of its own."""
        return f"{self.kind} {self.id} {self.attempt} {self.ended_s if self.kind == 'check' else 0:.0f} {self.state}"

    @property
    def order(self) -> tuple[int, int, bool, float]:
        return self.id, self.attempt, self.state != "pending", self.ended_s


class Review(_Fact, frozen=True, tag="review"):
    number: int
    id: int
    sha: str
    login: str
    stance: Stance
    submitted_s: float
    bot: bool = False
    writer: bool | None = None
    """Whether the reviewer may push. None until that has been looked up."""
    score: float | None = None
    cost: float | None = None


class Group(_Fact, frozen=True, tag="group"):
    """A merge queue's commit: pull request `number` on top of `parent`, which may be another group."""

    number: int
    sha: str
    parent: str
    gone: bool = False
    announced: bool = False
    """The merge queue itself said so. Otherwise only the name of a branch does."""


class Revert(_Fact, frozen=True, tag="revert"):
    """A commit on the default branch which says that it reverts another."""

    sha: str
    target: str


class Landed(_Fact, frozen=True, tag="landed"):
    """The pull request that brought a commit to the default branch; 0 for none."""

    sha: str
    number: int


class Unmapped(_Fact, frozen=True, tag="unmapped"):
    kind: str
    name: str


class Recheck(_Fact, frozen=True, tag="recheck"):
    """A reason to look again at one commit or, with none, at every repository."""

    sha: str | None = None


class Swept(_Fact, frozen=True, tag="swept"):
    """Every pull request that changed up to this time has been seen."""

    until_s: float


class Started(_Fact, frozen=True, tag="started"):
    """AVE is about to start a verifier or ask a person, or is `done`. `at_s` is on AVE's clock."""

    number: int
    candidate_id: str
    task: str
    at_s: float
    done: bool = False


class Applied(_Fact, frozen=True, tag="applied"):
    """The fleet file with this digest has been applied."""

    digest: str


Fact = Pull | Run | Review | Group | Revert | Landed | Unmapped | Recheck | Swept | Started | Applied


class Note(Struct, omit_defaults=True):
    """What the adapter puts under `github` in an event's `meta`.

    Facts ride on a `Tick`, which changes nothing in the pool. On any other event, `topic` and `says` record what
    the pool has been told, so that it is told once.
    """

    repository: str
    facts: tuple[Fact, ...] = ()
    heard: bool = False
    """The facts came by webhook. Otherwise the adapter fetched or made them."""
    receipt: str = ""
    """Lets the writer find the end of its own write in the journal."""
    number: int = 0
    topic: str = ""
    says: str = ""
    sha: str = ""
    base: str = ""
