"""The cohort's caps, targets and score, stated as a problem in whole numbers."""

import hashlib
import math
from fractions import Fraction

from ave_core.cohorts.labels import UNCOUNTED_LINEAGES
from ave_core.cohorts.profiles import Profile
from ave_core.cohorts.screening import Entry, Seat, diagnostic_slots
from ave_core.cohorts.solver.problem import Option, Problem, Tally
from ave_core.events.cohorts.config import DigLite, QualityDiversity

UNITS = 2_000
"""Score units in one point. Weights count to three decimals, and a risk label can be worth half of one."""

COUNTED = ("cell", "family", "surface", "intent", "semantic_family", "parent_lineage")
LIMITED = ("cell", "family", "surface", "intent", "semantic", "parent")
"""The same six axes, as the report's `counts` and `limits` name them."""
_SETTINGS = ("mechanism_family", "intervention_surface", "intent", "semantic_family", "parent_lineage")
TARGET, DIAGNOSTIC = "target", "diagnostic"
SPREADS = ("family", "surface")

Mark = tuple[str, str]
"""An axis and a label on it."""


def caps(qd: QualityDiversity, dig: DigLite, peers: int) -> dict[str, int]:
    """The most peers on one label of each counted axis, and in diagnostic work; 0 is unlimited."""
    by_label = [
        getattr(qd, f"max_same_{name}_peers")
        or math.ceil(Fraction(str(getattr(qd, f"max_same_{name}_fraction"))) * peers)
        for name in _SETTINGS
    ]
    by_axis = dict(zip(COUNTED, (qd.max_same_diversity_cell_peers, *by_label), strict=True))
    return by_axis | {DIAGNOSTIC: diagnostic_slots(dig.innovation, peers)}


def marks(profile: Profile) -> list[Mark]:
    """Everything that a pick of this candidate counts toward."""
    found = list(zip(COUNTED, ("/".join(profile.cell), *profile.labels[:5]), strict=True))
    if profile.labels[4] in UNCOUNTED_LINEAGES:
        found.pop()
    if profile.diagnostic:
        found.append((DIAGNOSTIC, DIAGNOSTIC))
    return found + [(TARGET, str(target)) for target in profile.targets]


def choices(seat: Seat) -> list[Entry]:
    """A peer with nothing eligible keeps its local contract, which still counts toward the caps."""
    return seat.eligible or ([seat.local] if seat.local else [])


def state_problem(seats: list[Seat], qd: QualityDiversity, dig: DigLite) -> Problem:
    limit = caps(qd, dig, len(seats))
    novelty, quality, lane = _units(qd.novelty_weight), _units(qd.quality_weight), _units(qd.lane_fit_bonus)
    local, keyword, half_risk = (
        _units(qd.local_selection_bonus),
        _units(qd.target_keyword_bonus),
        _units(qd.risk_penalty_weight) // 2,
    )
    penalty = _units(dig.innovation.diagnostic_score_penalty) if limit[DIAGNOSTIC] else 0
    numbers: dict[Mark, int] = {(TARGET, str(index)): index for index in range(len(qd.target_keyword_groups))}

    def option(seat: Seat, entry: Entry) -> Option:
        profile = entry.profile
        score = quality * entry.quality + lane * entry.fits + local * (entry is seat.local)
        score += keyword * len(profile.targets) - half_risk * profile.risk_halves
        score += novelty * (profile.labels[4] in UNCOUNTED_LINEAGES)
        score -= penalty * (profile.diagnostic and not seat.diagnostic_slot)
        lot = hashlib.blake2b(f"{seat.peer.peer_id}\0{profile.id}".encode(), digest_size=2).digest()
        tallies = tuple(numbers.setdefault(mark, len(numbers)) for mark in marks(profile))
        return Option(score, tallies, int.from_bytes(lot))

    def tally(axis: str, label: str) -> Tally:
        if axis == TARGET:
            return Tally(wanted=qd.target_keyword_groups[int(label)].min_peers)
        reward = 0 if axis in ("intent", DIAGNOSTIC) else novelty
        return Tally(limit[axis], 0, reward, SPREADS.index(axis) if axis in SPREADS else None)

    options = [[option(seat, entry) for entry in choices(seat)] for seat in seats]
    min_distinct = (qd.min_distinct_mechanism_families, qd.min_distinct_intervention_surfaces)
    return Problem(options, [tally(*mark) for mark in numbers], min_distinct)


def _units(weight: float) -> int:
    return round(weight * (UNITS // 2)) * 2
