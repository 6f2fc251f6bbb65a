"""What the journal says of each pull request: what GitHub showed, what the pool was told, and what it advised."""

from typing import Any

from msgspec import Struct, field, structs

from ave_adapters.github import facts
from ave_adapters.github.facts import Fact, Group, Note, Pull, Review, Run, Started
from ave_adapters.github.records import Advice, Book, Change, Commit, Head, reverted_in

_MOST_UNMAPPED = 200
"""Of each kind."""
KEPT_S = 90 * 86_400.0
"""How long a closed pull request is remembered, so that a revert finds it."""
_RUNS_KEPT_S = 2 * 86_400.0

Key = tuple[str, int]
"""A repository and a pull request's number."""


class Ledger(Struct):
    offset: int = 0
    """Where in the journal to go on from."""
    link: bytes = b""
    origin: str = ""
    """Tells this journal from one that was started afresh, whose offsets are not comparable."""
    applied: str = ""
    books: dict[str, Book] = {}
    unmapped: list[facts.Unmapped] = []
    news: dict[Key, bool] = field(default_factory=dict)
    """The pull requests to look at, oldest first. True where GitHub has news, and False where only the pool has."""
    sweep_wanted: bool = False

    def book(self, repository: str) -> Book:
        return self.books.get(repository) or self.books.setdefault(repository, Book())

    def change(self, key: Key) -> Change:
        changes = self.book(key[0]).changes
        return changes.get(key[1]) or changes.setdefault(key[1], Change())

    def is_new(self, repository: str, fact: Fact, heard: bool = False) -> bool:
        book = self.book(repository)
        change = book.changes.get(getattr(fact, "number", 0)) or Change()
        match fact:
            case Pull() if change.pull is not None:
                return fact.updated_s >= change.pull.updated_s and (
                    fact != change.pull or not (heard or change.fetched)
                )
            case Run():
                return fact.sha not in book.commits or fact.key not in book.commits[fact.sha].runs
            case Review():
                return _merged(change.reviews.get(fact.id), fact, heard) != change.reviews.get(fact.id)
            case Group():
                return change.groups.get(fact.sha) != fact
            case facts.Revert():
                return fact.sha not in book.reverts.get(fact.target, ())
            case facts.Unmapped():
                return fact not in self.unmapped and sum(e.kind == fact.kind for e in self.unmapped) < _MOST_UNMAPPED
            case _:
                return True

    def learn(self, note: Note, now_s: float) -> None:
        for fact in note.facts:
            for number in self._learn(self.book(note.repository), fact, note, now_s):
                self.change((note.repository, number)).seen_s = now_s
                if note.heard:
                    self.news[note.repository, number] = True

    def _learn(self, book: Book, fact: Fact, note: Note, now_s: float) -> list[int]:
        """Returns the pull requests that the fact bears on."""
        match fact:
            case Pull():
                return self._learn_pull(note, fact, now_s)
            case Run():
                commit = _commit(book, fact.sha, now_s)
                commit.runs[fact.key] = fact
                return sorted(commit.numbers)
            case Review():
                reviews = self.change((note.repository, fact.number)).reviews
                reviews[fact.id] = _merged(reviews.get(fact.id), fact, note.heard)
                return [fact.number]
            case Group():
                self.change((note.repository, fact.number)).groups[fact.sha] = fact
                _commit(book, fact.sha, now_s).numbers.add(fact.number)
                return [fact.number]
            case facts.Revert():
                book.reverts.setdefault(fact.target, set()).add(fact.sha)
                self.sweep_wanted |= fact.target not in book.landed
                self.recheck_reverted(note.repository)
            case facts.Landed():
                book.landed[fact.sha] = fact.number
                self.recheck_reverted(note.repository)
            case facts.Recheck(sha=str(sha)):
                return sorted(book.commits[sha].numbers) if sha in book.commits else []
            case facts.Recheck():
                self.sweep_wanted = True
            case facts.Unmapped() if self.is_new(note.repository, fact):
                self.unmapped.append(fact)
            case facts.Swept():
                book.began_s, book.swept_s = book.began_s or fact.until_s, fact.until_s
            case Started() if head := self.change((note.repository, fact.number)).heads.get(fact.candidate_id):
                head.started[fact.task] = fact
            case facts.Applied():
                self.applied = fact.digest
        return []

    def _learn_pull(self, note: Note, pull: Pull, now_s: float) -> list[int]:
        book, change = self.book(note.repository), self.change((note.repository, pull.number))
        if not _replaces(change, pull, note.heard):
            return [pull.number]
        if change.pull is not None and change.pull.base != pull.base:
            change.retargeted = pull
        change.pull, change.fetched = pull, not note.heard
        _commit(book, pull.sha, now_s).numbers.add(pull.number)
        if pull.state == "merged":
            book.note_merge(pull)
            if pull.reverts:
                self.recheck_reverted(note.repository)
        return [pull.number]

    def recheck_reverted(self, repository: str) -> None:
        book = self.book(repository)
        reverted = reverted_in(book)
        for name in {book.name_of(target) for target in book.reverts}:
            change = book.changes.get(int(name[1:])) if name.startswith("#") else None
            if change and change.head and bool(change.head.said.get("incident")) != (name in reverted):
                self.news.setdefault((repository, int(name[1:])), False)

    def told(self, note: Note, event: dict[str, Any]) -> None:
        """One of the adapter's own events. It counts as told even if the pool refused it, so it is not sent again."""
        change = self.change((note.repository, note.number))
        if event["type"] == "WorkUnit":
            change.unit, change.cancelled = event, False
        elif event["type"] == "Cancel":
            change.cancelled = True
        elif event["type"] == "Candidate":
            name = change.latest = event["candidate_id"]
            change.heads.setdefault(name, Head(name, note.sha, note.base, event))
        if note.topic and (about := change.heads.get(event.get("candidate_id", ""))):
            about.said[note.topic] = note.says
            if (
                event["type"] == "VerificationResult"
                and note.topic != "people"
                and event.get("verdict") in ("reject", None)
            ):
                about.reviews_before_failure = set(change.reviews)

    def advised(self, advice: Advice) -> None:
        repository, _, number = advice.work_unit_id.partition("#")
        changes = self.books[repository].changes if repository in self.books else {}
        change = changes.get(int(number)) if number.isdecimal() else None
        if change is None or (head := change.heads.get(advice.candidate_id)) is None:
            return
        for name in advice.revoked_verifiers:
            head.asked.pop(name, None)
        if advice.type == "VerificationPlan":
            head.asked |= dict.fromkeys(advice.verifier_ids, advice.run)
            if head.action == "reject":  # it has been taken up again
                head.advice = None
        else:
            head.advice, head.reviews_before_advice = advice, set(change.reviews)
            if advice.audit and head.reviews_before_audit is None:
                head.reviews_before_audit = set(change.reviews)
        self.news.setdefault((repository, int(number)), False)

    def forget_old(self, now_s: float) -> None:
        for book in self.books.values():
            open_now = {number for number, change in book.changes.items() if change.pull and change.pull.is_open}
            book.changes = {n: c for n, c in book.changes.items() if n in open_now or c.seen_s > now_s - KEPT_S}
            book.landed = {sha: n for sha, n in book.landed.items() if n in book.changes or sha in book.reverts}
            book.commits = {
                sha: commit
                for sha, commit in book.commits.items()
                if commit.numbers & open_now or commit.seen_s > now_s - _RUNS_KEPT_S
            }


def _commit(book: Book, sha: str, now_s: float) -> Commit:
    commit = book.commits.get(sha) or book.commits.setdefault(sha, Commit())
    commit.seen_s = now_s
    return commit


def _replaces(change: Change, pull: Pull, heard: bool) -> bool:
    """GitHub's times are in whole seconds. Within one, what was fetched beats what was heard."""
    if change.pull is None:
        return True
    if pull.updated_s == change.pull.updated_s:
        return not (heard and change.fetched)
    return pull.updated_s > change.pull.updated_s


def _merged(known: Review | None, review: Review, heard: bool) -> Review:
    """A dismissal is final, and a late delivery of the review itself must not undo it."""
    if known is None:
        return review
    dismissed = "dismissed" in (known.stance, review.stance)
    latest = known if heard else review
    writer = review.writer if known.writer is None else known.writer
    return structs.replace(latest, stance="dismissed" if dismissed else latest.stance, writer=writer)
