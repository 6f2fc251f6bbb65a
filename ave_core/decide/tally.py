"""Where a candidate stands: who has spoken, what counts toward its floor, and the belief that follows."""

from ave_core.decide.rules import is_barred, unknown_authors
from ave_core.exact import with_odds
from ave_core.model.model import Model
from ave_core.model.paths import Node
from ave_core.records import Case


class Tally:
    """Sets of verifiers are bit masks over their slots, and sets of families are masks of `Overlap.group`."""

    __slots__ = (
        "barred",
        "dissent",
        "dissenting",
        "human_passed",
        "kin",
        "missing",
        "model_families",
        "node",
        "p_defect",
        "panels",
        "passed",
        "pending",
        "rejecters",
        "spent",
        "strangers",
        "volunteers",
        "voters",
    )

    def __init__(self, model: Model, case: Case) -> None:
        panels = self.panels = model.panels
        self.barred, self.kin = separation(model, case.authors)
        worker = model.workers.get(case.spec.worker_id)
        if worker is not None and worker.family != case.attempt.family:  # the family that did the work
            self.kin |= sum([1 << v.slot for v in panels.verifiers if v.family == case.attempt.family])
        self.node: Node = panels.root(case.task_class)
        self.voters: list[int] = []
        self.pending: list[int] = []
        self.spent = self.passed = self.dissent = self.dissenting = 0
        """Verifiers not to be asked (again), families that passed it, rejections, and their families."""
        self.volunteers = 0
        """Verifiers that passed it unasked."""
        self.human_passed = False
        self.missing = list(case.required_validators)
        self.rejecters: list[str] = []
        self.strangers = len(unknown_authors(case, model))
        self.model_families = 0
        for verifier in panels.verifiers if self.strangers else ():
            self.model_families |= panels.overlap.group[verifier.slot] * (verifier.kind == "model")
        verifiers = model.verifiers
        for verifier_id, vote in case.votes.items():
            slot = verifiers[verifier_id].slot
            bit = 1 << slot
            self.spent |= bit
            if not vote.asked and vote.rejects is False:
                self.volunteers |= bit
            if vote.due_s is not None:
                self.pending.append(slot)
            elif vote.rejects:
                self.dissent += 1
                self.dissenting |= panels.overlap.group[slot]
                self.rejecters.append(verifier_id)
                self._hear(slot, True)
            elif vote.rejects is not None:
                independent = not bit & (self.barred | self.kin | panels.quarantined)
                if independent:
                    self._hear(slot, False)
                if vote.asked and independent:
                    self.passed |= panels.overlap.group[slot]
                    self.human_passed |= bool(bit & panels.human_bits)
            if vote.passed and vote.asked and self.missing and not bit & self.barred:
                self.missing = [name for name in self.missing if name not in vote.passed]
        self.p_defect = panels.fit.recalibration.p_defect(with_odds(case.prior, self.node.ratio))

    def counted(self, families: int) -> int:
        """How many of these count toward a floor. Any one model family may be an unknown author's."""
        return families.bit_count() - min(self.strangers, (families & self.model_families).bit_count())

    def _hear(self, slot: int, rejects: bool) -> None:
        self.voters.append(slot)
        self.node = self.node.after(slot, rejects)


def separation(model: Model, authors: tuple[str, ...]) -> tuple[int, int]:
    """The verifiers that may not check these workers' work, and those of their families, which never count."""
    panels = model.panels
    found = panels.separation.get(authors)
    if found is None:
        workers = [model.workers[name] for name in authors if name in model.workers]
        families = {worker.family for worker in workers}
        barred = kin = 0
        for verifier in panels.verifiers:
            if is_barred(verifier, authors, model):
                barred |= 1 << verifier.slot
            if verifier.family in families:
                kin |= 1 << verifier.slot
        found = barred, kin
        if len(authors) == len(workers) == 1:  # strangers' ids are without bound
            panels.separation[authors] = found
    return found
