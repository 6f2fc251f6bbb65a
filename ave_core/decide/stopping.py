"""Whether another check is worth its price: optimal stopping by backward induction, a few verdicts ahead.

`good` and `bad` are the joint probabilities of a path of verdicts and each truth, so that branches simply add.
"""

import math
from collections.abc import Sequence

from msgspec import Struct

from ave_core.model.belief import Node
from ave_core.model.constants import LOOKAHEAD


class Stakes(Struct, frozen=True, gc=False):
    """What each ending loses, in the unit in which checks are priced."""

    escape: float
    """If a defect is accepted."""
    false_reject: float = 1.0
    """If good work is turned down."""
    person: float = math.inf
    """If a person decides it."""
    asks_all_first: bool = False
    """Whether work that would go to a person gets more checks, up to that person's price, even where their votes alone
    could not settle it. Their scores may, and otherwise the person's answer is a label for each of them."""
    limit: float = 1.0
    """The highest chance of a defect at which it may be accepted."""


class Check(Struct, gc=False):
    slot: int
    cost: float
    counts: bool
    """Whether its pass would add a family toward the floor."""


class Lookahead(Struct, gc=False):
    stakes: Stakes
    checks: Sequence[Check]
    """They are asked in this order, for as long as that pays."""
    price: float
    """Of a unit of cost."""
    holding: float
    """The price of holding back work that nobody has rejected, on top of a false reject. Infinite if it may not be."""

    def worth_asking(self, node: Node, p_defect: float, need: int, rejected: bool) -> bool:
        """`need` is how many more families must pass it, and `rejected` whether it may be rejected as things stand."""
        good, bad = 1.0 - p_defect, p_defect
        if need:  # a floor beyond the horizon is taken as met there
            need = min(need, LOOKAHEAD, sum([check.counts for check in self.checks]))
        now = self.ending(good, bad, need, rejected)
        # What pays with a short look pays with a longer one, and the short look is much the cheaper.
        for checks in (self.checks[: max(need, 1)], self.checks):
            if self.least_loss(node, good, bad, need, rejected, checks) < now:
                return True
        return False

    def ending(self, good: float, bad: float, need: int, rejected: bool) -> float:
        """The loss of the best ending that is allowed."""
        stakes = self.stakes
        loss = good * stakes.false_reject + (0.0 if rejected else (good + bad) * self.holding)
        if need <= 0 and bad * stakes.escape < loss and bad <= stakes.limit * (good + bad):
            loss = bad * stakes.escape
        by_person = (good + bad) * stakes.person
        return by_person if by_person < loss else loss

    def least_loss(
        self, node: Node, good: float, bad: float, need: int, rejected: bool, checks: Sequence[Check]
    ) -> float:
        stopping = self.ending(good, bad, need, rejected)
        if not checks:
            return stopping
        check, rest = checks[0], checks[1:]
        going_on = (good + bad) * self.price * check.cost
        if going_on >= stopping:
            return stopping
        alarm, catch = node.chances(check.slot)
        after = node.after(check.slot, False) if rest else node  # the belief after the last check is never consulted
        going_on += self.least_loss(
            after, good * (1.0 - alarm), bad * (1.0 - catch), need - check.counts, rejected, rest
        )
        if going_on >= stopping:
            return stopping
        after = node.after(check.slot, True) if rest else node
        return min(going_on + self.least_loss(after, good * alarm, bad * catch, need, True, rest), stopping)
