"""Deferred work units, in the order in which they will be routed.

Units that need the same kind of worker share a lane, so a lane whose first unit cannot be placed is passed
over whole. Value buys a bounded head start, so waiting overcomes it; and every fourth turn goes to the class
that has waited longest for one, so that each class keeps a share.
"""

from bisect import bisect_left, insort

from msgspec import Struct

from ave_core.records import Unit, risk_band

HEAD_START_WINDOWS = 30.0
_FAIR_TURN = 4

Lane = tuple[str, int, bool, tuple[str, ...]]


def lane_of(unit: Unit) -> Lane:
    spec = unit.spec
    return spec.task_class, risk_band(spec.risk), spec.human_checkpoint, spec.required_capabilities


class Backlog(Struct):
    lanes: dict[Lane, list[tuple[float, str]]] = {}
    size: int = 0
    turns: int = 0
    last_turn: dict[str, int] = {}

    def add(self, unit: Unit, now_s: float, window_s: float, typical_value: float) -> None:
        worth = unit.spec.value / (unit.spec.value + typical_value) if unit.spec.value else 0.0
        unit.rank = now_s - HEAD_START_WINDOWS * window_s * worth
        insort(self.lanes.setdefault(lane_of(unit), []), (unit.rank, unit.id))
        self.size += 1

    def remove(self, unit: Unit) -> None:
        key = lane_of(unit)
        lane = self.lanes[key]
        del lane[bisect_left(lane, (unit.rank, unit.id))]
        self.size -= 1
        if not lane:
            del self.lanes[key]

    def next_lane(self, lanes: list[Lane]) -> Lane:
        if self.turns % _FAIR_TURN == _FAIR_TURN - 1:
            return min(lanes, key=lambda key: (self.last_turn.get(key[0], -1), self.lanes[key][0]))
        return min(lanes, key=lambda key: self.lanes[key][0])

    def served(self, lane: Lane) -> None:
        self.last_turn[lane[0]] = self.turns
        self.turns += 1

    def least_wanted(self) -> str:
        """The last unit of the longest lane."""
        return max(self.lanes.values(), key=lambda lane: (len(lane), lane[-1]))[-1][1]
