"""The events of cohorts: what planners and peers publish, and what AVE answers."""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import BaseModel, ConfigDict, Field, JsonValue, field_validator

from ave_core import limits as core_limits
from ave_core.events.base import Control, Count, Input, Name, Output
from ave_core.events.cohorts import limits
from ave_core.events.cohorts.config import CohortConfig, Dimensions
from ave_core.events.cohorts.fields import Document
from ave_core.events.cohorts.peers import Known, Peer, require_distinct

Status = Literal["allocated", "dig_off", "qd_off", "later_generation", "one_peer", "nothing_eligible"]
Launch = Literal["contract", "direct", "retry", "skip"]


class Cohort(Control):
    """The peers of one generation with their own candidate pools. A later generation needs no peers."""

    type: Literal["Cohort"] = "Cohort"
    cohort_id: Name
    generation: Count
    config: CohortConfig
    peers: Annotated[tuple[Peer, ...], Field(max_length=limits.PEERS)] = ()
    known: Known | None = Field(None, description="Known to every peer.")

    @field_validator("peers")
    @classmethod
    def _within_limits(cls, peers: tuple[Peer, ...]) -> tuple[Peer, ...]:
        require_distinct("peer_id", (peer.peer_id for peer in peers))
        if sum(len(peer.candidates) for peer in peers) > limits.CANDIDATES:
            raise ValueError(f"hold more than the limit of {limits.CANDIDATES} candidates")
        return peers


class Agenda(Control):
    """What the peers of a generation plan to do. It replaces that generation's earlier plan."""

    type: Literal["Agenda"] = "Agenda"
    agenda_id: Name
    generation: Count
    peer_contracts: Annotated[tuple[Document, ...], Field(max_length=limits.PEERS)] = Field(
        description="Each has a `peer_id` and may have `planned_dimensions`. Other keys are the planner's."
    )
    diversity_dimensions: Dimensions = Field((), description="By default, those of the latest `Cohort`.")

    @field_validator("peer_contracts")
    @classmethod
    def _name_their_peers(cls, contracts: tuple[dict[str, JsonValue], ...]) -> tuple[dict[str, JsonValue], ...]:
        for position, contract in enumerate(contracts):
            peer_id = contract.get("peer_id")
            if type(peer_id) not in (str, int) or not 0 < len(str(peer_id)) <= core_limits.NAME_CHARS:
                raise ValueError(f"item {position} needs a peer_id of 1 to {core_limits.NAME_CHARS} characters")
        require_distinct("peer_id", (str(contract["peer_id"]) for contract in contracts))
        return contracts


class Finding(Input):
    """What a peer really built."""

    topic: ClassVar[str] = "findings"

    type: Literal["Finding"] = "Finding"
    finding_id: Name
    generation: Count
    peer_id: Name
    design_dimensions: Document | None = None


class Part(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class Exclusion(Part):
    candidate_id: str
    reason: str


class PeerAssignment(Part):
    peer_id: str
    peer_index: int = Field(description="Position among the peers' ids in natural order, from 0.")
    launch: Launch
    reason: str
    selected_candidate_id: str | None = None
    contract: dict[str, Any] | None = None
    prompt: str | None = Field(None, description="Text for the peer's prompt, which carries the final contract.")
    changed_from_local: bool = False
    diagnostic_slot: bool = False
    excluded: tuple[Exclusion, ...] = ()
    warnings: tuple[str, ...] = ()


class MissedTarget(Part):
    name: str
    requested: int
    filled: int
    reason: str


class BrokenCap(Part):
    axis: str
    label: str
    limit: int
    count: int


class Fallback(Part):
    peer_id: str
    peer_index: int
    launch: Launch
    reason: str
    selected_candidate_id: str | None = None


class CohortAllocation(Output):
    """One plan for each peer, and everything that could not hold."""

    topic: ClassVar[str] = "cohort-allocations"

    type: Literal["CohortAllocation"] = "CohortAllocation"
    cohort_id: str
    generation: int
    status: Status
    assignments: list[PeerAssignment]
    missed_targets: list[MissedTarget]
    fallbacks: list[Fallback]
    broken_caps: list[BrokenCap]
    limits: dict[str, int] = Field(description="Most peers on one label, by axis; 0 is unlimited.")
    counts: dict[str, dict[str, int]]
    score: float | None = None
    optimal: bool | None = Field(None, description="False if it was too hard to prove and a heuristic chose.")


class CohortGuidance(Output):
    """Advisory policy for the prompts that plan a later generation."""

    topic: ClassVar[str] = "cohort-guidance"

    type: Literal["CohortGuidance"] = "CohortGuidance"
    cohort_id: str
    generation: int
    policy: dict[str, Any]
    prompts: dict[str, str] = Field(description="Text for the `single_pi`, `multi_pi` and `chair` prompts.")


class DiversityReport(Output):
    """Planned against realised concentration of one generation, after an agenda or a finding."""

    topic: ClassVar[str] = "evidence"

    type: Literal["DiversityReport"] = "DiversityReport"
    generation: int
    diagnostics: dict[str, Any]
    warnings: list[str]


INPUTS = (Cohort, Agenda, Finding)
OUTPUTS = (CohortAllocation, CohortGuidance, DiversityReport)
