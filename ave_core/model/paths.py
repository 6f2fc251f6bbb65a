"""What each further verdict would be worth, given the verdicts so far.

Verdicts are correlated binary variables. Given the truth, the chance that a verifier rejects is a linear
regression on the verdicts before it (the conditional linear family), updated one verdict at a time as in a
Cholesky factorisation. A verifier that repeats another's errors is then predicted alike whatever the
truth, and so adds nothing. Each path of verdicts is worked out once and kept as a tree until the rates change.

Arrays have a row per truth and a column per verifier. Nothing here points back up its tree, so a tree that is
dropped is freed at once, without the garbage collector.
"""

import math
from functools import lru_cache

import numpy as np

from ave_core.exact import ONE, Array, clip, constants, power
from ave_core.model.overlap import Heard, Overlap
from ave_core.tuning import Tuning

LOOKAHEAD = 4
_GOOD_SHARE, _BAD_SHARE, _LEAST_VARIANCE, _LEAST_MERIT = constants(0.65, 0.35, 0.1, 1e-9)

Step = tuple[int, float, float]
"""A verifier's slot, and its chances of rejecting a good and a defective candidate."""


class Forest:
    """What the paths of every task class share."""

    def __init__(self, overlap: Overlap, favour: Array, burden: Array, tuning: Tuning) -> None:
        self.overlap, self.favour, self.burden, self.tuning = overlap, favour, burden, tuning
        self.entries = 0
        """Counts what the trees hold, so that their owner can bound it."""

    def root(self, reject: Array, strength: Array) -> "Node":
        """The tree of one class, from each verifier's chances of rejecting and the evidence behind them."""
        return Node(_Rates(self, reject, strength), self.overlap.nobody, reject, 1.0)


class _Rates:
    """What all the paths of one task class share."""

    def __init__(self, forest: Forest, reject: Array, strength: Array) -> None:
        variance = reject * (ONE - reject)
        doubt = variance / (strength + ONE)
        self.forest, self.deviation = forest, np.sqrt(variance)
        self.optimism = forest.tuning.verifier_optimism * np.sqrt(doubt[0] + doubt[1])
        self.low = 0.2 * reject
        self.high = ONE - 0.2 * (ONE - reject)
        self.low[1], self.high[1] = np.minimum(self.low[1], self.low[0]), np.maximum(self.high[1], self.high[0])


class Node:
    """The state of knowledge after one path of verdicts."""

    __slots__ = (
        "_chains",
        "_chances",
        "_children",
        "_heard",
        "_merit",
        "_rates",
        "_reject",
        "if_bad",
        "if_good",
        "ratio",
    )

    def __init__(self, rates: _Rates, heard: Heard, reject: Array, ratio: float) -> None:
        self.ratio = ratio
        """How much likelier the path is for a defective candidate than for a good one."""
        self.if_good, self.if_bad = reject.tolist()
        self._rates, self._heard, self._reject = rates, heard, reject
        self._children: dict[int, Node] = {}
        self._chains: dict[int, list[Step]] = {}
        self._chances: dict[int, list[float]] = {}
        self._merit: Array | None = None
        rates.forest.entries += 1

    def ratio_after(self, slot: int, rejects: bool) -> float:
        good, bad = self.if_good[slot], self.if_bad[slot]
        return clip(self.ratio * (bad / good if rejects else (1.0 - bad) / (1.0 - good)), 1e-12, 1e12)

    def after(self, slot: int, rejects: bool) -> "Node":
        child = self._children.get(2 * slot + rejects)
        if child is None:
            rates, overlap = self._rates, self._rates.forest.overlap
            heard, grid = overlap.hear(self._heard, slot), overlap.grid
            said = grid.one if rejects else grid.zero
            surprise = ((said - self._reject) / (rates.deviation * heard.scale)).take(grid.column[slot])
            reject = self._reject + heard.factors[-1] * rates.deviation * surprise
            reject = np.minimum(np.maximum(reject, rates.low), rates.high)
            child = self._children[2 * slot + rejects] = Node(rates, heard, reject, self.ratio_after(slot, rejects))
        return child

    def merit(self) -> Array:
        """Per verifier: the share of the doubt that its verdict would remove, with optimism, per unit of cost."""
        if self._merit is None:
            forest = self._rates.forest
            good, bad = self._reject[0], self._reject[1]
            missed = (ONE - bad) * forest.favour
            bad = ONE - missed / (missed + bad)
            gap = abs(bad - good) + self._rates.optimism * self._heard.unexplained_misses
            rejects = _GOOD_SHARE * good + _BAD_SHARE * bad
            merit = gap * gap / ((rejects * (ONE - rejects) + _LEAST_VARIANCE) * forest.burden) + _LEAST_MERIT
            self._merit = merit / merit.item(merit.argmax())
        return self._merit

    def chances(self, eligible: int) -> list[float]:
        """For each of `slots_of(eligible)`, its chance of being drawn next."""
        found = self._chances.get(eligible)
        if found is None:
            forest, slots = self._rates.forest, slots_of(eligible)
            if len(slots) == 1:
                return [1.0]
            forest.entries += 1
            everyone = power(self.merit(), forest.tuning.verifier_sharpness).tolist()
            weights, uniform = [everyone[slot] + 1e-200 for slot in slots], forest.tuning.uniform_share
            scale, least = (1.0 - uniform) / math.fsum(weights), uniform / len(slots)
            found = self._chances[eligible] = [weight * scale + least for weight in weights]
        return found

    def chain(self, eligible: int) -> list[Step]:
        """The next few verifiers that would be asked, each weakened by its correlation with those before it."""
        steps = self._chains.get(eligible)
        if steps is None:
            forest, merit = self._rates.forest, self.merit().tolist()
            forest.entries += 1
            steps = self._chains[eligible] = []
            ranked = sorted(slots_of(eligible), key=merit.__getitem__, reverse=True)[: 3 * LOOKAHEAD]
            fresh, best = [1.0] * len(merit), ranked[0] if ranked else 0
            while ranked:
                good = self.if_good[best]
                steps.append((best, good, good + (self.if_bad[best] - good) * fresh[best]))
                if len(steps) == LOOKAHEAD:
                    break
                ranked.remove(best)
                novelty, most = forest.overlap.novelty[best], -1.0
                for slot in ranked:
                    left = fresh[slot] = fresh[slot] * novelty[slot]
                    if (worth := merit[slot] * left * left) > most:
                        best, most = slot, worth
        return steps


@lru_cache(maxsize=4096)
def slots_of(bits: int) -> tuple[int, ...]:
    return tuple([slot for slot, digit in enumerate(reversed(bin(bits))) if digit == "1"])
