"""Shadow prices and debt for the scarce resources: review, compute and human attention."""

from msgspec import Struct

from ave_core.exact import clip, power

DEBT_WINDOWS = 4.0
"""New work waits while more than this many windows of capacity are already spoken for."""

_CREDIT_WINDOWS = 3.0
_STEP, _PUBLISHED_STEP = 0.1, 0.32
_MOST_PRICE = 4.0
_FIRST_STEP = 4.0
_BLOCKED = 0.4
_PAYBACK = 0.02
_SURGE = 0.08
_DOUBLINGS = 2.0
_MOST_UTILIZATION = 1e6


class Resource(Struct):
    """Capacity is a long-run mean, so what one window overspends, later ones pay back."""

    capacity: float | None = None
    price: float = 0.0
    utilization: float = 0.0
    spent: float = 0.0
    """In the current window, counting what is reserved for work under way."""
    debt: float = 0.0
    """Spent in earlier windows beyond their capacity."""
    excess: float = 0.0
    """Windows of capacity spent beyond the target so far; below zero, a credit."""
    busy_windows: int = 0

    def admits(self) -> bool:
        return self.capacity is None or self.debt + self.spent < DEBT_WINDOWS * self.capacity

    def at_rest(self) -> bool:
        return self.spent == 0.0 and self.price == 0.0 and self.debt == 0.0

    def scarcity(self) -> float:
        """How many times its base price a unit costs now. A burst raises it before the window ends."""
        if self.capacity is None:
            return 1.0
        owed = (self.debt + self.spent) / self.capacity if self.capacity else DEBT_WINDOWS
        return power(2.0, _DOUBLINGS * (self.price + _SURGE * clip(owed - 1.0, 0.0, DEBT_WINDOWS)))

    def close(self, windows: int, target: float, published: bool, priced: bool) -> None:
        """Ends the current window, and the idle ones after it in one step."""
        blocking = not self.admits()
        spent, self.spent = self.spent, 0.0
        if self.capacity is None:
            self.price = self.utilization = self.debt = self.excess = 0.0
            return
        used = spent / self.capacity if self.capacity else _MOST_UTILIZATION * (spent > 0.0)
        used = clip(used, -_MOST_UTILIZATION, _MOST_UTILIZATION)
        self.utilization = max(used, 0.0) / windows
        self.debt = max(self.debt + spent - windows * self.capacity, 0.0)
        error = used - target
        step = usual_step = _PUBLISHED_STEP if published else _STEP
        if not published:
            self.excess = clip(self.excess + used - windows * target, -_CREDIT_WINDOWS, DEBT_WINDOWS)
            error = error / max(used, 1.0) + _PAYBACK * self.excess
            error += _BLOCKED * blocking  # deferral holds spending at capacity, which hides the demand
            self.busy_windows += spent > 0.0
            step = max(step, _FIRST_STEP / max(self.busy_windows, 1))  # a new pool has far to go
        price = clip(self.price + step * error, 0.0, _MOST_PRICE)
        self.price = max(price - usual_step * target * (windows - 1), 0.0) if priced else 0.0
