"""Where a candidate stands: who has spoken, what counts toward its floor, and the belief that follows."""

from ave_core.decide.rules import is_barred, unknown_authors
from ave_core.exact import with_odds
from ave_core.model.belief import Node
from ave_core.model.model import Model
from ave_core.model.panel import NOBODY, Slots, kin_of
from ave_core.records import Case


class Tally:
    """Verifiers are given by their slots, and families by `Panel.family`."""

    def __init__(self, model: Model, case: Case) -> None:
        panel = self.panel = model.panel
        self.barred, self.kin, self.strangers = _separation(model, case)
        self.answers = panel.heard(case, model.verifiers, self.barred | panel.quarantined)
        self._case = case
        self._node: Node | None = None
        self.spent: list[int] = []
        """Those who have been asked or have spoken."""
        self.pending: list[int] = []
        self.volunteers: list[int] = []
        """Those who passed it unasked."""
        self.missing = list(case.required_validators)
        for name, vote in case.votes.items():
            slot = model.verifiers[name].slot
            self.spent.append(slot)
            if vote.due_s is not None:
                self.pending.append(slot)
            elif not vote.asked and vote.rejects is False:
                self.volunteers.append(slot)
            if self.missing and vote.asked and slot not in self.barred:
                self.missing = [validator for validator in self.missing if validator not in vote.passed]
        self.rejecters: list[str] = []
        self.passed: set[int] = set()
        """The families whose passes count."""
        self.human_passed = False
        for slot, rejects, _ in self.answers:
            name = panel.verifiers[slot].id
            vote = case.votes[name]
            if vote.rejects is None and slot not in panel.fit.scales.understood:
                continue  # a score alone is no vote until labels have shown what it means
            if rejects:
                self.rejecters.append(name)
            elif vote.asked and slot not in self.kin:
                self.passed.add(panel.family[slot])
                self.human_passed = self.human_passed or (slot in panel.people and vote.rejects is False)

    @property
    def node(self) -> Node:
        """The belief, which is worked out only where a step needs it."""
        if self._node is None:
            self._node = self.panel.belief(self._case.task_class, self.kin, self.answers)
        return self._node

    @property
    def p_defect(self) -> float:
        return with_odds(self._case.prior, self.node.factor())

    def counted(self, families: set[int]) -> int:
        """How many of these count toward a floor. Any one model family may be an unknown author's."""
        if not self.strangers:
            return len(families)
        return len(families) - min(self.strangers, len(families & self.panel.model_families))


def _separation(model: Model, case: Case) -> tuple[Slots, Slots, int]:
    """The verifiers that may not check it, those of its authors' families, and how many authors are unknown."""
    key = case.authors, case.attempt.family
    found = model.panel.memo.get(key)
    if found is None:
        strangers = len(unknown_authors(case, model))
        found = barred_from(model, case.authors), kin_of(case, model.workers, model.panel), strangers
        if len(case.authors) == 1 and not strangers:  # strangers' ids are without bound
            model.panel.memo[key] = found
    return found


def barred_from(model: Model, authors: tuple[str, ...]) -> Slots:
    verifiers, separated = model.verifiers, model.policy.separate_operators or model.policy.separate_providers
    suspects = verifiers if separated else verifiers.keys() & authors
    return frozenset([verifiers[name].slot for name in suspects if is_barred(verifiers[name], authors, model)])


def independent_families(model: Model, worker_id: str) -> int:
    """How many families could count toward a floor for this worker's candidates."""
    panel = model.panel
    kin = panel.declared.get(model.workers[worker_id].family, NOBODY)
    return len({panel.family[slot] for slot in panel.usable - barred_from(model, (worker_id,)) - kin})
