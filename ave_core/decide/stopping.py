"""Whether another check is worth its price: optimal stopping by backward induction, a few verdicts ahead.

`good` and `bad` are the joint probabilities of a path of verdicts and each truth, so that branches simply add.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

from msgspec import Struct

from ave_core.model.belief import Node


class Stakes(Struct, frozen=True, gc=False):
    """What each ending loses, in the unit in which checks are priced."""

    escape: float
    """If a defect is accepted."""
    false_reject: float = 1.0
    """If good work is turned down."""
    person: float = math.inf
    """If a person decides it."""
    before_person: float = 0.0
    """What may be spent on checks of work that would go to a person, though their votes alone could not save that.
    Their scores may, and otherwise the person's answer is a label for each of them."""


class Check(NamedTuple):
    slot: int
    price: float
    counts: bool
    """Whether its pass would add a family toward the floor."""


class Lookahead(Struct, gc=False):
    stakes: Stakes
    checks: Sequence[Check]
    """They are asked in this order, for as long as that pays."""
    holding: float
    """The price of holding back work that nobody has rejected, on top of a false reject. Infinite if it may not be."""

    def worth_asking(self, node: Node, p_defect: float, need: int, rejected: bool) -> bool:
        """`need` is how many more families must pass it, and `rejected` whether it may be rejected as things stand."""
        now = self.ending(1.0 - p_defect, p_defect, need, rejected)
        return self.least_loss(node, 1.0 - p_defect, p_defect, need, rejected) < now

    def ending(self, good: float, bad: float, need: int, rejected: bool) -> float:
        """The loss of the best ending that is allowed."""
        stakes = self.stakes
        turning_down = good * stakes.false_reject + (0.0 if rejected else (good + bad) * self.holding)
        return min(bad * stakes.escape if need <= 0 else math.inf, turning_down, (good + bad) * stakes.person)

    def least_loss(self, node: Node, good: float, bad: float, need: int, rejected: bool, asked: int = 0) -> float:
        stopping = self.ending(good, bad, need, rejected)
        if asked == len(self.checks):
            return stopping
        slot, price, counts = self.checks[asked]
        going_on = (good + bad) * price
        if going_on >= stopping:
            return stopping
        alarm, catch = node.chances(slot)
        last = asked + 1 == len(self.checks)  # the belief after the last check is never consulted
        passed = node if last else node.after(slot, False)
        going_on += self.least_loss(
            passed, good * (1.0 - alarm), bad * (1.0 - catch), need - counts, rejected, asked + 1
        )
        if going_on >= stopping:
            return stopping
        going_on += self.least_loss(
            node if last else node.after(slot, True), good * alarm, bad * catch, need, True, asked + 1
        )
        return min(going_on, stopping)
