"""Each peer on its own: which candidates it may take, and which it would take without a cohort."""

import math
from dataclasses import dataclass
from fractions import Fraction

from ave_core.cohorts import contracts
from ave_core.cohorts.duplicates import KnownWork
from ave_core.cohorts.labels import FALSIFIER, snake
from ave_core.cohorts.paths import PathRules
from ave_core.cohorts.profiles import Profile, Profiler
from ave_core.events.cohorts.config import DigLite, Innovation
from ave_core.events.cohorts.events import Cohort
from ave_core.events.cohorts.peers import Known, Peer, Review

INVALID = "invalid contract"
_NO_FLAW = frozenset(("", "none", "n_a"))


@dataclass(frozen=True, slots=True)
class Entry:
    profile: Profile
    quality: int
    fits: bool
    objection: str | None
    """Why it may not be chosen."""


@dataclass(slots=True)
class Seat:
    """A peer, screened."""

    peer: Peer
    index: int
    entries: list[Entry]
    """Best first."""
    authored: Entry | None
    """The candidate of the authored contract, unless that contract may not launch."""
    warnings: list[str]
    diagnostic_slot: bool = False
    local: Entry | None = None

    @property
    def eligible(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.objection is None]


def diagnostic_slots(innovation: Innovation, peers: int) -> int:
    """How many peers may do diagnostic work; 0 where slots are not in force."""
    if not (innovation.enabled and innovation.enforce_forward_slots):
        return 0
    fraction = Fraction(str(innovation.max_diagnostic_fraction))
    by_share = max(1, math.floor(fraction * peers)) if fraction else 0
    return min(filter(None, (innovation.max_diagnostic_peers, by_share)), default=0)


class Screen:
    """One cohort's rules for candidates and contracts."""

    def __init__(self, cohort: Cohort, dig: DigLite) -> None:
        config = cohort.config
        self._dig, self._profiler, self._paths = dig, Profiler(config.qd, dig), PathRules(dig.disallowed_file_rules)
        diverse = config.allocates(cohort.generation) or config.guides(cohort.generation)
        self._rejects_duplicates = diverse and dig.diversity.reject_near_duplicate
        self._known = self._known_work(cohort.known)

    def seats(self, peers: list[Peer]) -> list[Seat]:
        """Screens the peers, hands out the diagnostic slots, and makes each local choice."""
        seats = [self._seat(peer, index) for index, peer in enumerate(peers)]
        planned = [seat for seat in seats if seat.authored or seat.eligible]
        asking = [seat for seat in planned if self._asks_for_slot(seat.peer)]
        others = [seat for seat in reversed(planned) if not self._asks_for_slot(seat.peer)]
        slots = diagnostic_slots(self._dig.innovation, len(planned))
        for seat in (asking + others)[:slots]:
            seat.diagnostic_slot = True
        for seat in planned:
            seat.local = seat.authored or _local_choice(seat, slots > 0)
        return seats

    def problems(self, contract: contracts.Contract, profile: Profile) -> list[str]:
        stated = contract.get("diversity_cell")
        cell = self._profiler.cell(stated) if isinstance(stated, dict) else None
        return contracts.problems(contract, profile, self._dig.contract, cell)

    def _asks_for_slot(self, peer: Peer) -> bool:
        return peer.diagnostic_requested or self._profiler.asks_for_diagnosis(peer.lane)

    def _known_work(self, known: Known | None) -> list[KnownWork]:
        if known is None or not self._rejects_duplicates:
            return []
        return [KnownWork(known, self._profiler, self._dig.diversity.duplicate_threshold)]

    def _seat(self, peer: Peer, index: int) -> Seat:
        reviews = {review.candidate_id: review for review in peer.reviews}
        lane, known = self._profiler.lane(peer.lane), self._known + self._known_work(peer.known)
        entries, authored, warnings = [], None, []
        others = [("", "")] * (len(peer.candidates) - 1)
        for candidate in peer.candidates:
            profile, review = self._profiler.profile(candidate), reviews.get(candidate.candidate_id)
            fits = all(label in wanted for label, wanted in zip(profile.cell, lane, strict=True) if wanted)
            objection = self._objection(profile, review, fits, known)
            stands = False
            if peer.contract is not None and profile.id == peer.authored_id:
                unsafe = self._paths.objection(map(str, contracts.listed(peer.contract, "files_to_modify")))
                unsafe = unsafe or self._paths.objection(candidate.implementation_sketch.files_to_modify)
                found = [f"cannot launch: {unsafe}"] if unsafe else self.problems(peer.contract, profile)
                warnings += [f"authored contract: {problem}" for problem in found]
                stands = not unsafe
            if not (objection or stands):
                built = contracts.build(profile, index, "", others)
                if found := contracts.problems(built, profile, self._dig.contract, profile.cell):
                    objection = f"{INVALID}: {'; '.join(found)}"
            entries.append(Entry(profile, review.scores.quality if review else -12, fits, objection))
            authored = entries[-1] if stands else authored
        entries.sort(key=lambda entry: -entry.quality)
        return Seat(peer, index, entries, authored, warnings + self._pool_warnings(entries, reviews))

    def _objection(self, profile: Profile, review: Review | None, fits: bool, known: list[KnownWork]) -> str | None:
        if review is None:
            return "unreviewed"
        if flaws := [flaw for flaw in review.fatal_flaws if snake(flaw) not in _NO_FLAW]:
            return f"fatal flaw: {flaws[0]}"
        if forbidden := self._paths.objection(profile.candidate.implementation_sketch.files_to_modify):
            return forbidden
        if not (fits or self._dig.diversity.allow_adjacent_lane_fallback):
            return "outside the lane"
        return next(filter(None, (work.objection(profile) for work in known)), None)

    def _pool_warnings(self, entries: list[Entry], reviews: dict[str, Review]) -> list[str]:
        if not entries:
            return []
        cells = [entry.profile.cell for entry in entries]
        sizes = (
            ("candidates", len(entries), self._dig.candidate_count),
            ("mechanism families", len({cell[0] for cell in cells}), self._dig.min_mechanism_families),
            ("intervention surfaces", len({cell[1] for cell in cells}), self._dig.min_intervention_surfaces),
        )
        warnings = [
            f"the pool has {size} of the {least} {what} required" for what, size, least in sizes if size < least
        ]
        if not any(cell[0] == FALSIFIER or cell[2] == "falsify" for cell in cells):
            warnings.append("the pool has no falsifying candidate")
        strays = sorted(reviews.keys() - {entry.profile.id for entry in entries})
        return warnings + [f"the review of {stray!r} matches no candidate" for stray in strays]


def _local_choice(seat: Seat, slots_in_force: bool) -> Entry:
    def preference(entry: Entry) -> tuple[bool, bool, int]:
        return entry.fits, slots_in_force and entry.profile.diagnostic == seat.diagnostic_slot, entry.quality

    return max(seat.eligible, key=preference)
