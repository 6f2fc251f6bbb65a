"""The best fixed panel and quorum at each budget, and what that choice is worth on items that it has not seen.

Panels grow one verifier at a time. While the panels of one size fit in the beam, the search is exhaustive; beyond
that it extends the most promising. Items are bits, so one word operation tallies 64 of them.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ave_adapters.tables.matrices import ACCEPT, MISSING
from ave_sim.gate_audit.measures import Flags, Floats, Votes

LARGEST_PANEL = 15
WIDEST_BEAM = 512
WORD_OPERATIONS = 20_000_000
"""Roughly what one search may take. It narrows the beam on large matrices."""
FOLDS = 5
MOST_BUDGETS = 16
ROUNDING = 1 + 1e-9

Bits = NDArray[np.uint64]


@dataclass(frozen=True)
class Panel:
    members: tuple[int, ...]
    needed: int
    """It accepts on this many accepts or more, or where some members are silent, on the same share of the rest."""
    cost: float

    def verdicts(self, votes: Votes) -> Votes:
        own = votes[:, self.members]
        cast = (own != MISSING).sum(axis=1)
        accepted = (own == ACCEPT).sum(axis=1) >= _needed_of(cast, self.needed, len(self.members))
        return np.where(cast > 0, accepted, MISSING).astype(np.int8)

    def accepts(self, votes: Votes) -> Flags:
        accepted: Flags = self.verdicts(votes) == ACCEPT
        return accepted

    def losses(self, votes: Votes, good: Flags, escape_cost: float, unanswered_loss: float) -> Floats:
        verdicts = self.verdicts(votes)
        return np.where(verdicts == MISSING, unanswered_loss, losses(verdicts == ACCEPT, good, escape_cost))


def _needed_of(cast: Any, needed: Any, size: int) -> Any:
    """The accepts needed among `cast` votes, by a panel that needs `needed` of `size`."""
    return (needed - 1) * cast // size + 1


@dataclass(frozen=True)
class Search:
    frontier: list[Panel]
    """From the cheapest up; each does better than the one before."""
    exhaustive: bool

    def within(self, budget: float) -> Panel | None:
        return next((panel for panel in reversed(self.frontier) if panel.cost <= budget * ROUNDING), None)


@dataclass(frozen=True)
class Choice:
    budget: float
    panel: Panel
    loss: float
    """On the items that chose the panel, which flatters it."""
    held_out_loss: float
    """Of choosing at this budget without an item's fold, then judging that item."""
    held_out_standard_error: float


def losses(accepted: Flags, good: Flags, escape_cost: float) -> Floats:
    """Each item's loss, in false rejects."""
    return np.where(good, ~accepted, escape_cost * accepted)


def loss_without_panel(good: Flags, escape_cost: float) -> float:
    """The mean loss of accepting everything or of rejecting everything, whichever is less."""
    return min(escape_cost * float((~good).mean()), float(good.mean()))


def on_frontier(costs: Floats, loss: Floats) -> NDArray[np.intp]:
    """The indices, cheapest first, of the entries that no other matches for less or beats for as much."""
    order = np.lexsort((loss, costs))
    best_before = np.minimum.accumulate(np.concatenate([[np.inf], loss[order][:-1]]))
    return order[loss[order] < best_before]


def most_promising(costs: Floats, loss: Floats) -> NDArray[np.intp]:
    """Every index: the frontier first, so that cheap entries survive a cut, and then the rest by loss."""
    dominated = np.ones(len(loss), dtype=bool)
    dominated[on_frontier(costs, loss)] = False
    return np.lexsort((costs, loss, dominated))


def _pack(flags: Flags) -> Bits:
    padded = np.pad(flags, [(0, 0), (0, -flags.shape[1] % 64)])
    return np.ascontiguousarray(np.packbits(padded, axis=1)).view(np.uint64)


class _Tallies:
    """Tallies the votes of every panel in the beam."""

    def __init__(self, votes: Votes, good: Flags, escape_cost: float) -> None:
        def by_truth(flags: Flags) -> Bits:
            return np.hstack([_pack(flags[good].T), _pack(flags[~good].T)])

        self._accepts, self._answers = by_truth(votes == ACCEPT), by_truth(votes != MISSING)
        self.sparse = bool((votes == MISSING).any())
        self.words = self._accepts.shape[1]
        is_good = np.arange(self.words) < math.ceil(good.sum() / 64)
        self._sides = np.column_stack([is_good, ~is_good]).astype(np.float32)
        # Losses are counted from that of answering nothing. An answer is first taken as a rejection, and an accept
        # then takes one from the loss of a good item, or adds to that of a defect.
        self._per_answer = np.array([1.0, 0.0]) - loss_without_panel(good, escape_cost)
        self._per_accept = np.array([-1.0, escape_cost])
        # [panel, k]: the items on which k or more of its members accept, or answer, for k from 0 to its size + 1.
        self._accepting = np.zeros((1, 2, self.words), dtype=np.uint64)
        self._accepting[:, 0] = ~np.uint64(0)
        self._answering = self._accepting.copy()

    def losses_with(self, verifier: int) -> Floats:
        """[panel, accepts needed - 1]: the loss, up to a constant, of each panel with one more member."""
        accepting = _add(self._accepting, self._accepts[verifier])
        if not self.sparse:
            return self._count(accepting) @ self._per_accept
        answering, size = _add(self._answering, self._answers[verifier]), accepting.shape[1]
        passed = accepting.copy()
        for cast in range(1, size):
            enough_accepts = accepting[:, _needed_of(cast, np.arange(1, size + 1), size) - 1]
            passed |= enough_accepts & ~answering[:, cast, None]
        return self._count(passed) @ self._per_accept + self._count(answering[:, :1]) @ self._per_answer

    def _count(self, bits: Bits) -> Floats:
        """The good items and the defects in each set."""
        counts = np.bitwise_count(bits).reshape(-1, self.words) @ self._sides
        return counts.astype(float).reshape(*bits.shape[:2], 2)

    def grow(self, panels: NDArray[np.intp], verifiers: NDArray[np.intp]) -> None:
        """The beam becomes these panels, each with its verifier added."""

        def grown(at_least: Bits, added: Bits) -> Bits:
            middle = _add(at_least[panels], added[verifiers][:, None])
            return np.concatenate([at_least[panels, :1], middle, np.zeros_like(middle[:, :1])], axis=1)

        self._accepting = grown(self._accepting, self._accepts)
        if self.sparse:
            self._answering = grown(self._answering, self._answers)


def search(votes: Votes, good: Flags, costs: Floats, escape_cost: float, budget: float = math.inf) -> Search:
    """Finds the panels within the budget that no cheaper panel matches."""
    tallies, count = _Tallies(votes, good, escape_cost), votes.shape[1]
    largest = min(count, LARGEST_PANEL)
    steps = largest * (largest + 1) // 2 * (1 + tallies.sparse * largest // 3)
    width = max(2, min(WIDEST_BEAM, WORD_OPERATIONS // (count * tallies.words * steps)))
    beam: list[tuple[int, ...]] = [()]
    found: list[tuple[Panel, float]] = []
    exhaustive = True
    for size in range(1, largest + 1):
        scores = np.stack([tallies.losses_with(verifier) for verifier in range(count)], axis=1)
        spend = (costs[np.array(beam, dtype=np.intp)].sum(axis=1)[:, None] + costs).ravel()
        fresh = np.ones((len(beam), count), dtype=bool)
        np.put_along_axis(fresh, np.array(beam, dtype=np.intp), False, axis=1)
        allowed = np.flatnonzero(fresh.ravel() & (spend <= budget * ROUNDING))
        if not allowed.size:
            break
        loss = scores.min(axis=2).ravel()
        # Of equal quorums the strictest is taken, as it lets the fewest defects through.
        needed = size - scores[:, :, ::-1].argmin(axis=2).ravel()
        kept: dict[tuple[int, ...], int] = {}
        for index in allowed[most_promising(spend[allowed], loss[allowed])].tolist():
            members = tuple(sorted((*beam[index // count], index % count)))
            if members not in kept:
                if len(kept) == width:
                    exhaustive = False
                    break
                kept[members] = index
        beam, chosen = list(kept), np.array(list(kept.values()))
        for index in on_frontier(spend[chosen], loss[chosen]):
            members, at = beam[index], chosen[index]
            found.append((Panel(members, int(needed[at]), math.fsum(costs[list(members)])), loss[at]))
        tallies.grow(chosen // count, chosen % count)
    best = on_frontier(np.array([panel.cost for panel, _ in found]), np.array([loss for _, loss in found]))
    return Search([found[index][0] for index in best], exhaustive and (count <= largest or size < largest))


def _add(at_least: Bits, accepts: Bits) -> Bits:
    return at_least[:, 1:] | (at_least[:, :-1] & accepts)


def choose(
    votes: Votes, good: Flags, costs: Floats, escape_cost: float, budgets: Sequence[float], seed: int
) -> tuple[list[Choice], bool]:
    """The best panel at each budget, by default at each cost that buys a better one; and whether all were tried."""
    ceiling = max(budgets, default=math.inf)
    whole = search(votes, good, costs, escape_cost, ceiling)
    if not budgets:
        spaced = np.unique(np.linspace(0, len(whole.frontier) - 1, MOST_BUDGETS).round().astype(int))
        budgets = [whole.frontier[index].cost for index in spaced]
    picks = {budget: panel for budget in sorted(budgets) if (panel := whole.within(budget))}
    held_out = {budget: np.empty(len(good)) for budget in picks}
    unanswered_loss = loss_without_panel(good, escape_cost)
    # Dealing the items out in order of truth gives every fold its share of defects.
    shuffled = np.random.default_rng(seed).permutation(len(good))
    dealt = shuffled[np.argsort(good[shuffled], kind="stable")]
    for fold in range(min(FOLDS, len(good)) if picks else 0):
        test = dealt[fold::FOLDS]
        fitted = search(np.delete(votes, test, axis=0), np.delete(good, test), costs, escape_cost, max(picks))
        for budget, loss in held_out.items():
            panel = fitted.within(budget) or fitted.frontier[0]
            loss[test] = panel.losses(votes[test], good[test], escape_cost, unanswered_loss)
    choices = [
        Choice(
            budget,
            panel,
            float(panel.losses(votes, good, escape_cost, unanswered_loss).mean()),
            float(held_out[budget].mean()),
            float(held_out[budget].std(ddof=1) / math.sqrt(len(good))),
        )
        for budget, panel in picks.items()
    ]
    return choices, whole.exhaustive


def enough(choices: Sequence[Choice], loss_without: float) -> Choice | None:
    """The cheapest choice whose held-out loss is within one standard error of the lowest.

    None unless the lowest beats having no panel by as much.
    """
    if not choices:
        return None
    best = min(choices, key=lambda choice: choice.held_out_loss)
    bar = best.held_out_loss + best.held_out_standard_error
    return next(choice for choice in choices if choice.held_out_loss <= bar) if bar < loss_without else None
