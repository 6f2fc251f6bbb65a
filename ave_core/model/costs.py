"""What checks and attempts really cost, where their reports say."""

from msgspec import Struct

from ave_core.model import constants


class Cost(Struct, array_like=True, gc=False):
    """One member's recent reports. A size is a unit's `review_cost` or `compute_cost`."""

    declared: float
    """Its declared cost at the time. Declaring another starts afresh."""
    rate: float
    """The cost per unit of size, as the decisions last saw it."""
    spent: float = 0.0
    size: float = 0.0

    def add(self, cost: float, size: float) -> bool:
        """True where the rate has moved enough for decisions to hear of it."""
        kept = 1.0 - 1.0 / constants.RECORD_MEMORY
        self.spent, self.size = kept * self.spent + cost, kept * self.size + size
        moved = abs(self.spent / self.size - self.rate) > constants.REFRESH[0] * self.rate
        if moved:
            self.rate = self.spent / self.size
        return moved
