"""One pull request as the ledger has it, with the questions that the other modules ask about it."""

from dataclasses import dataclass
from functools import cached_property

from ave_adapters.github import reviews
from ave_adapters.github.config import Link
from ave_adapters.github.facts import Group, Pull, Review
from ave_adapters.github.records import Book, Change, Head
from ave_adapters.github.results import Result, bot_result, result_of
from ave_adapters.github.roster import Roster


@dataclass
class Situation:
    """It holds only until the ledger next moves."""

    roster: Roster
    repository: str
    book: Book
    change: Change
    pull: Pull

    @property
    def unit_id(self) -> str:
        return f"{self.repository}#{self.pull.number}"

    @cached_property
    def links(self) -> dict[str, Link]:
        return self.roster.config.links(self.repository)

    @property
    def reviewers(self) -> list[str]:
        """Those who can be asked."""
        return [login for login in self.roster.config.reviewers if login != self.pull.author]

    def _reviews_of(self, head: Head) -> list[Review]:
        return [
            each for each in self.change.reviews.values() if each.sha == head.sha and each.login != self.pull.author
        ]

    def _carried(self, given: list[Review]) -> list[Review]:
        """Only objections survive a change of base. A review does not name its base, so its time decides."""
        since_s = self.change.retargeted.updated_s if self.change.retargeted else 0.0
        return [review for review in given if review.submitted_s >= since_s or review.stance == "objected"]

    def is_genuine(self, group: Group) -> bool:
        """Whoever can push may be able to name a branch as the merge queue does."""
        return group.announced or any(run.trigger == "merge_group" for run in self.book.runs(group.sha))

    def people_on(self, head: Head) -> list[Review]:
        return self._carried(reviews.standing(self.roster.config, self.pull, self._reviews_of(head)))

    @property
    def objectors(self) -> list[str]:
        """Those who asked for changes to an earlier commit, and have not looked again."""
        standing = reviews.standing(self.roster.config, self.pull, self.change.reviews.values())
        return [review.login for review in standing if review.stance == "objected" and review.sha != self.pull.sha]

    def lost_approvals(self, head: Head) -> list[str]:
        """The bots whose approval was dismissed after the pool had it. A machine's verdict cannot be taken back."""
        bots = [name for name, link in self.links.items() if link.review and head.was_told(name, "accept")]
        return [] if self.people_on(head) else [name for name in bots if self.result(name, head).state == "void"]

    def result(self, verifier_id: str, head: Head) -> Result:
        link = self.links[verifier_id]
        if link.kind == "review":
            return bot_result(link, self._carried(self._reviews_of(head)))
        return self.result_on(verifier_id, head.sha)

    def result_on(self, verifier_id: str, sha: str) -> Result:
        may_skip = bool(self.roster.verifiers[verifier_id].may_skip)
        return result_of(self.links[verifier_id], self.book.runs(sha), may_skip)

    def satisfies(self, verifier_id: str, result: Result) -> bool:
        """Whether the result lets the verifier's validators count as passed."""
        verifier = self.roster.verifiers[verifier_id]
        if result.state == "skipped":
            return bool(verifier.may_skip)
        return result.state == "passed" and result.failures < (verifier.max_runs or 1)

    def offering(self, validator: str) -> list[str]:
        return [name for name in self.links if validator in (self.roster.verifiers[name].validators or ())]

    def unmet(self, head: Head) -> list[str]:
        """The verifiers of required validators that have not passed. No approval can stand in for them."""
        unmet = []
        for validator in head.event.get("required_validators", ()):
            offering = self.offering(validator)
            if not any(self.satisfies(name, self.result(name, head)) for name in offering):
                unmet += offering
        return list(dict.fromkeys(unmet))

    def awaited(self, head: Head) -> list[str]:
        """The verifiers on GitHub that a plan has asked for, and that have not answered."""
        results = {name: self.result(name, head) for name in head.asked if name in self.links}
        return [name for name, result in results.items() if _is_awaited(result, head.asked[name])]

    def may_run_code(self, head: Head) -> bool:
        """A dispatched workflow has the repository's secrets, so a stranger's fork needs a person's approval first."""
        if not self.pull.fork or self.roster.worker_of(self.pull.author) is not None:
            return True
        review = reviews.deciding(self.people_on(head))
        return review is not None and review.stance == "approved"


def _is_awaited(result: Result, run: int) -> bool:
    return result.state == "pending" or (result.state == "failed" and result.failures < run)
