"""The verifiers as decisions see them: the fit, with the evidence against each laid over it."""

import math
from collections.abc import Mapping
from functools import cached_property

import numpy as np

from ave_core.exact import clip, exp, total, with_odds
from ave_core.fleet import VerifierState, WorkerState
from ave_core.model import constants
from ave_core.model.belief import GRADES, Node, Tables, Tree
from ave_core.model.latent import CHANNELS
from ave_core.model.trust import Trust, lapses
from ave_core.records import Case, Vote

Slots = frozenset[int]
NOBODY: Slots = frozenset()
Heard = tuple[int, bool, int | None]
"""A verifier's slot, whether it rejects, and the grade of its score."""

_MOST_CACHED = 1_000_000
"""Nodes, times the verifiers that each may hold figures for."""


class Panel:
    """Lists and arrays have an entry for each verifier's slot."""

    def __init__(self, tables: Tables, verifiers: list[VerifierState], trust: Mapping[str, Trust]) -> None:
        self.tables, self.fit, self.verifiers, self.family = tables, tables.fit, verifiers, tables.family
        trusts = [trust[verifier.id] for verifier in verifiers]
        self.everybody = frozenset(range(len(verifiers)))
        self.quarantined = frozenset(slot for slot, one in enumerate(trusts) if one.quarantined)
        self.usable = frozenset(one.slot for one in verifiers if one.available) - self.quarantined
        self.people = frozenset(one.slot for one in verifiers if one.kind == "human")
        self.automatic = [one.slot for one in verifiers if one.automatic and one.slot in self.usable]
        self.limited = [one for one in verifiers if one.capacity is not None and not one.automatic]
        self.model_families = frozenset(self.family[one.slot] for one in verifiers if one.kind == "model")
        self.declared: dict[str, Slots] = {}
        for one in verifiers:
            self.declared[one.family] = self.declared.get(one.family, NOBODY) | {one.slot}
        self.lapse = lapses(trusts)
        self.discount = [
            1.0 - (1.0 - constants.LAPSE_LOSS * lapse) * (1.0 - one.stray_discount())
            for lapse, one in zip(self.lapse, trusts, strict=True)
        ]
        """The share of its discrimination that each is not credited with."""
        best, worst = constants.AGREEMENT_LOSS
        self.agreement = clip((worst - self.fit.regression.brier) / (worst - best), 0.0, 1.0)
        """How far the labels have borne out what the verifiers agree on."""
        self._weigh_agreement(trusts)
        self.memo: dict[object, tuple[Slots, Slots, int]] = {}
        self._roots: dict[tuple[str | None, Slots], Node] = {}
        self._walks = 0

    def _weigh_agreement(self, trusts: list[Trust]) -> None:
        """One Newton step from the labelled rates. What favours a verifier only gets it asked sooner."""
        records = [[(one.verdicts, one.rejections) for one in (t.seen.on_good, t.seen.on_defects)] for t in trusts]
        verdicts, rejections = self.agreement * np.array(records).reshape(-1, 2, 2).T
        rate, doubt = self.tables.overall, self.fit.latent.doubt[:, : CHANNELS * len(trusts) : CHANNELS]
        surprise, information = rejections - verdicts * rate, verdicts * rate * (1.0 - rate)
        kept = 1.0 / (1.0 + information * doubt)
        # A shared blind spot is invisible to agreement, so it only compares catch rates. Their level is the labels'.
        surprise[1] -= information[1] * total(surprise[1] * kept[1]) / (total(information[1] * kept[1]) + 1e-9)
        shift = surprise * doubt * kept
        self.harsher = (
            surprise[0] * shift[0] > 4.0 * constants.SIGNIFICANT * constants.SIGNIFICANT * information[0] * doubt[0]
        )
        against = np.array([np.maximum(shift[0], 0.0), np.minimum(shift[1], 0.0)])
        hope = constants.OPTIMISM * np.sqrt(doubt * kept) * np.array([[-1.0], [1.0]])
        self._against, favour, hope = exp(np.clip([against, shift - against, hope], -3.0, 3.0))
        self.hope: list[list[float]] = (favour * hope).T.tolist()
        """Factors on the odds of a false alarm and of a catch, for choosing whom to ask."""

    def root(self, task_class: str | None, kin: Slots = NOBODY) -> Node:
        """The belief before any answer. `kin` are the verifiers of the author's family."""
        if task_class not in self.fit.latent.class_rates:
            task_class = None
        found = self._roots.get((task_class, kin))
        if found is None:
            chances = with_odds(self.tables.rejections(task_class), self._against[:, None, None])
            if kin:
                chances[1][..., list(kin)] = with_odds(chances[1][..., list(kin)], exp(-constants.KIN_LENIENCY))
            chances[1] -= np.array(self.discount) * np.maximum(chances[1] - chances[0], 0.0)
            found = self._roots[task_class, kin] = Node.root(Tree(self.tables, task_class, chances))
        return found

    @cached_property
    def overall(self) -> list[tuple[float, float]]:
        """Each verifier's chances of rejecting good work and a defect, over all classes."""
        return list(map(self.root(None).chances, range(len(self.verifiers))))

    def heard(self, case: Case, verifiers: Mapping[str, VerifierState], distrusted: Slots) -> list[Heard]:
        """The candidate's answers, in the order asked. A rejection is heard even from the `distrusted`."""
        answers = []
        for name, vote in case.votes.items():
            if vote.due_s is None:
                slot = verifiers[name].slot
                rejects, grade = (vote.rejects, None) if vote.score is None else self._read(slot, case, vote)
                if rejects or (rejects is not None and slot not in distrusted):
                    answers.append((slot, rejects, grade))
        return answers

    def belief(self, task_class: str, kin: Slots, answers: list[Heard]) -> Node:
        self._bound()
        node = self.root(task_class, kin)
        for slot, rejects, grade in answers:
            node = node.after(slot, rejects, grade)
        return node

    def _read(self, slot: int, case: Case, vote: Vote) -> tuple[bool | None, int | None]:
        scale = self.fit.scales.of(slot, case.task_class)
        if scale is None or vote.score is None or vote.epoch != self.verifiers[slot].epoch:
            return vote.rejects, None
        rejects, rank = scale.read(vote.score, vote.rejects)
        is_distrusted = self.discount[slot] >= 0.5  # then its score says no more than its discounted vote
        return rejects, None if is_distrusted else int(rank * GRADES)

    def _bound(self) -> None:
        self._walks += 1
        if self._walks % 64 == 0:
            nodes = sum([1 + root.tree.nodes for root in self._roots.values()])
            if nodes * (len(self.verifiers) + 20) > _MOST_CACHED:
                self._roots.clear()

    def effective_votes(self, node: Node) -> float:
        """How many independent verdicts those heard are worth: n squared over the sum of their correlations."""
        found: float | None = node.memo.get("effective votes")
        if found is None:
            slots, shared = [verdict.slot for verdict in node.verdicts], self.fit.pairs.shared_misses
            found = len(slots) * len(slots) / math.fsum([shared[a][b] for a in slots for b in slots]) if slots else 0.0
            node.memo["effective votes"] = found
        return found


def kin_of(case: Case, workers: Mapping[str, WorkerState], panel: Panel) -> Slots:
    """The verifiers of the families that wrote the candidate, or those that it supersedes."""
    families = [workers[name].family for name in case.authors if name in workers]
    if case.spec.worker_id in workers:
        families.append(case.attempt.family)  # it may have changed family since
    return NOBODY.union(*[panel.declared.get(family, NOBODY) for family in families])
