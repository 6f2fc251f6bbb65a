"""From a cohort to one final contract for each peer."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

import msgspec

from ave_core.cohorts import contracts
from ave_core.cohorts.audit import Audit
from ave_core.cohorts.prompts import contract_prompt
from ave_core.cohorts.scoring import COUNTED, DIAGNOSTIC, LIMITED, UNITS, caps, choices, state_problem
from ave_core.cohorts.screening import INVALID, Entry, Screen, Seat
from ave_core.events.cohorts.config import DigLite
from ave_core.events.cohorts.events import (
    BrokenCap,
    Cohort,
    Exclusion,
    Fallback,
    Launch,
    MissedTarget,
    PeerAssignment,
    Status,
)
from ave_core.events.cohorts.peers import Peer
from ave_core.text import natural


class Allocation(msgspec.Struct):
    """The fields of a `CohortAllocation`."""

    cohort_id: str
    generation: int
    status: Status
    assignments: list[PeerAssignment] = []
    missed_targets: list[MissedTarget] = []
    fallbacks: list[Fallback] = []
    broken_caps: list[BrokenCap] = []
    limits: dict[str, int] = {}
    counts: dict[str, dict[str, int]] = {}
    score: float | None = None
    optimal: bool | None = None


@contextmanager
def _collector_paused() -> Iterator[None]:
    """A large cohort makes many objects and next to no cycles; scanning them would add a third to the time."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


@_collector_paused()
def allocate(cohort: Cohort) -> Allocation:
    """A pure function of the cohort, whatever the order of its peers."""
    peers = sorted(cohort.peers, key=lambda peer: natural(peer.peer_id))
    dig = cohort.config.dig_lite
    if dig is None or not cohort.config.dig_runs(cohort.generation):
        direct = [_without_planning(peer, index) for index, peer in enumerate(peers)]
        return Allocation(cohort.cohort_id, cohort.generation, "dig_off", direct)
    seats = Screen(cohort, dig).seats(peers)
    planned = [seat for seat in seats if seat.local]
    result = Allocation(cohort.cohort_id, cohort.generation, _status(cohort, planned))
    picks = _pick_together(planned, cohort, dig, result) if result.status == "allocated" else {}
    for seat in seats:
        if seat.local is None:
            assignment = _after_failure(seat, dig)
            why: str | None = assignment.reason
        else:
            pick, reason, over_cap = picks.get(seat.index, (seat.local, "local_choice", []))
            assignment = _with_contract(seat, pick, seat.local, reason, dig, allocated=bool(picks))
            why = _why_fallback(seat, pick, over_cap, allocated=bool(picks))
        result.assignments.append(assignment)
        if why:
            named = assignment.model_dump(include={"peer_id", "peer_index", "launch", "selected_candidate_id"})
            result.fallbacks.append(Fallback(reason=why, **named))
    return result


def _status(cohort: Cohort, planned: list[Seat]) -> Status:
    if not cohort.config.allocates(cohort.generation):
        return "later_generation" if cohort.generation else "qd_off"
    if not any(seat.eligible for seat in planned):
        return "nothing_eligible"
    return "one_peer" if len(planned) == 1 else "allocated"


def _pick_together(
    seats: list[Seat], cohort: Cohort, dig: DigLite, result: Allocation
) -> dict[int, tuple[Entry, str, list[str]]]:
    """By peer index: the pick, its reason and the broken caps that it counts toward. Totals go into `result`."""
    from ave_core.cohorts.solver.choice import choose

    qd = cohort.config.qd
    problem, limit = state_problem(seats, qd, dig), caps(qd, dig, len(seats))
    places, result.optimal = choose(problem)
    picks = [choices(seat)[place] for seat, place in zip(seats, places, strict=True)]
    audit = Audit(seats, picks, qd, limit)
    result.score = -problem.rank(places)[2] / UNITS
    result.limits = {
        name: limit[axis] for name, axis in zip((*LIMITED, DIAGNOSTIC), (*COUNTED, DIAGNOSTIC), strict=True)
    }
    result.counts, result.broken_caps, result.missed_targets = (
        audit.counts(),
        audit.broken_caps(),
        audit.missed_targets(),
    )
    reasons = audit.reasons()
    return {seat.index: (picks[place], reasons[place], audit.over_cap(place)) for place, seat in enumerate(seats)}


def _with_contract(seat: Seat, pick: Entry, local: Entry, reason: str, dig: DigLite, allocated: bool) -> PeerAssignment:
    kept = seat.peer.contract if pick is seat.authored else None
    contract = kept
    if contract is None:
        passed_over = (
            "the cohort as a whole does better without it" if allocated else "it ranked below the local choice"
        )
        others = sorted((entry for entry in seat.entries if entry is not pick), key=lambda entry: bool(entry.objection))
        rejected = [
            (entry.profile.id, entry.objection or f"quality {entry.quality}; {passed_over}") for entry in others
        ]
        contract = contracts.build(pick.profile, seat.index, f"{reason}; quality {pick.quality}", rejected)
    if allocated or kept is None:
        contract = contracts.annotated(contract, pick.profile, local.profile.id, allocated, reason)
    return PeerAssignment(
        peer_id=seat.peer.peer_id,
        peer_index=seat.index,
        launch="contract",
        reason=reason,
        selected_candidate_id=pick.profile.id,
        contract=contract,
        prompt=contract_prompt(contract) if dig.inject_contract_into_prompt else None,
        changed_from_local=pick is not local,
        diagnostic_slot=seat.diagnostic_slot,
        excluded=_exclusions(seat),
        warnings=tuple(seat.warnings),
    )


def _why_fallback(seat: Seat, pick: Entry, over_cap: list[str], allocated: bool) -> str | None:
    causes = []
    if seat.peer.contract is not None and seat.authored is None:
        causes.append("unsafe_local_contract: it names a forbidden path, so it was replaced")
    if pick.objection:
        causes.append(f"no_valid_alternative: kept the local contract despite {pick.objection}")
    if over_cap:
        causes.append(f"over_cap: {', '.join(over_cap)}")
    if allocated and pick is seat.local and (over_cap or len(choices(seat)) == 1):
        invalid = (entry for entry in seat.entries if (entry.objection or "").startswith(INVALID))
        causes += [f"invalid_override: {entry.profile.id!r} has an {entry.objection}" for entry in invalid]
    return "; ".join(causes) or None


def _after_failure(seat: Seat, dig: DigLite) -> PeerAssignment:
    """A peer with no usable plan tries again while it reports budget left, and then goes without."""
    used = seat.peer.planning
    launch: Launch = "direct" if dig.fallback_to_direct_on_failure else "skip"
    if used and used.attempts < dig.max_attempts and used.runtime_minutes < dig.max_total_runtime_minutes:
        launch = "retry"
    return PeerAssignment(
        peer_id=seat.peer.peer_id,
        peer_index=seat.index,
        launch=launch,
        reason=f"planning_failed: {'no candidate is eligible' if seat.entries else 'there are no candidates'}",
        excluded=_exclusions(seat),
        warnings=(*seat.warnings, *(used.errors if used else ())),
    )


def _without_planning(peer: Peer, index: int) -> PeerAssignment:
    unused = ("its candidates were not used: dig_lite is absent, off or out of scope",) if peer.candidates else ()
    return PeerAssignment(peer_id=peer.peer_id, peer_index=index, launch="direct", reason="dig_off", warnings=unused)


def _exclusions(seat: Seat) -> tuple[Exclusion, ...]:
    return tuple(Exclusion(candidate_id=one.profile.id, reason=one.objection) for one in seat.entries if one.objection)
