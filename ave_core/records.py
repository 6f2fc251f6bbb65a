"""Work units and candidates as the pool holds them: in memory while open, in its history once settled.

They are stored as arrays, so a new field goes last and has a default. None is part of a reference cycle, so the
garbage collector is spared them.
"""

from enum import StrEnum
from typing import Literal, get_args

from msgspec import Struct

from ave_core.policy import RiskBand

Features = dict[str, bool | float | str | None]

Side = Literal["accept", "reject"]
SIDES: tuple[Side, ...] = get_args(Side)
RISK_BANDS: tuple[RiskBand, ...] = get_args(RiskBand)


def risk_band(risk: float) -> int:
    return (risk >= 0.25) + (risk >= 0.5) + (risk >= 0.75)


class UnitStatus(StrEnum):
    NEW = "new"
    DEFERRED = "deferred"
    """In the backlog: no able worker is free, or review or compute is overdrawn."""
    INFEASIBLE = "infeasible"
    """No registered worker could take it. It waits for one."""
    ACTIVE = "active"
    """An attempt is running, or a candidate is open."""
    SOLVED = "solved"
    FAILED = "failed"
    EXPIRED = "expired"
    CANCELLED = "cancelled"


class CandidateStatus(StrEnum):
    CHECKING = "checking"
    """Verifiers are at work on it, or it waits for one to have a free slot."""
    ESCALATED = "escalated"
    """AVE cannot accept it as things stand. A human or later verdicts resolve it."""
    ACCEPTED = "accepted"
    REJECTED = "rejected"
    WITHDRAWN = "withdrawn"
    """Superseded, cancelled or left unanswered: not accepted, and no evidence about its worker."""


OPEN_CANDIDATE = frozenset({CandidateStatus.CHECKING, CandidateStatus.ESCALATED})


class UnitSpec(Struct, array_like=True, frozen=True, gc=False):
    """What the producer said. A repeat of the id must say the same."""

    task_class: str
    risk: float
    value: float
    review_cost: float
    compute_cost: float
    max_attempts: int
    max_parallel: int
    required_capabilities: tuple[str, ...]
    required_validators: tuple[str, ...]
    min_families: int
    novelty: float
    deadline_s: float | None
    human_checkpoint: bool
    features: Features | None = None


class Attempt(Struct, array_like=True, gc=False):
    worker_id: str
    number: int
    epoch: int
    version: str | None
    family: str
    depth: int
    """How many of the unit's attempts had failed before it."""
    started_s: float
    propensity: float | None = None
    """None where AVE did not advise the worker."""
    expires_s: float = 0.0
    crowd: int = 0
    """Attempts by the same family in the same class that were running when it began."""
    reserved: float = 0.0
    """Review cost set aside for its candidate."""
    charged: float = 0.0
    """To the compute budget."""
    cost: float | None = None
    """What it really cost, where its candidate says."""
    billed: float | None = None
    """What the books hold for it, if they count it."""


class Legacy(Struct, array_like=True, frozen=True, gc=False):
    """What a candidate hands down to those that supersede it."""

    risk: float
    required_validators: tuple[str, ...]
    authors: tuple[str, ...]


class Unit(Struct, array_like=True, gc=False):
    id: str
    spec: UnitSpec
    meta: bytes | None
    due_s: float | None
    status: UnitStatus = UnitStatus.NEW
    attempts_used: int = 0
    running: dict[str, Attempt] = {}
    lapsed: dict[str, Attempt] = {}
    """Attempts that ended without a candidate, kept so that a late one is credited properly."""
    open_candidates: list[str] = []
    accepted: list[str] = []
    failed_workers: list[str] = []
    waiting_since_s: float = 0.0
    rank: float = 0.0
    keep_until_s: float = 0.0
    legacy: Legacy | None = None
    """From candidates that came after their successors. Every successor in the unit takes it on."""
    switched_s: float | None = None
    """The `at` of its latest cancellation or reopening. One dated earlier is a repeat."""
    cut_attempts: int = 0
    cut_candidates: tuple[str, ...] = ()
    """What its cancellation cut short, and a reopening gives back."""
    reopened: bool = False


class CandidateSpec(Struct, array_like=True, frozen=True, gc=False):
    work_unit_id: str
    worker_id: str
    digest: str | None
    provenance_anomaly: float
    supersedes: str | None
    risk: float | None
    required_validators: tuple[str, ...]
    review_cost: float | None
    features: Features | None = None


class Run(Struct, array_like=True, frozen=True, gc=False):
    """What a verifier said in one run, of the `validators` that it names or else of the whole candidate."""

    number: int
    verdict: Literal["accept", "reject", "error", "skipped", "scored"]
    """`scored` is a score with no verdict."""
    validators: tuple[str, ...]
    score: float | None = None
    said_s: float | None = None
    """A person's `at`."""


class Ruling(Struct, array_like=True, frozen=True, gc=False):
    """One person's latest `HumanDecision`."""

    accepts: bool
    reason: str | None
    said_s: float | None


class Vote(Struct, array_like=True, gc=False):
    """One verifier's say on one candidate, however many runs it took."""

    epoch: int
    asked: bool
    due_s: float | None = None
    """Set while an answer is awaited, which holds one of the verifier's slots."""
    runs: list[Run] = []
    rejects: bool | None = None
    """None until it has a verdict, and after an error, a skip or a score alone."""
    passed: tuple[str, ...] = ()
    """The validators that it satisfies, by a pass or by a permitted skip."""
    failed: tuple[str, ...] = ()
    asked_s: float = 0.0
    probed: bool = False
    blamed: bool = False
    score: float | None = None
    run: int = 1
    """The latest that was asked for."""
    charged: float = 0.0
    """To the budget, for a run that has yet to report its real cost."""
    cost: float | None = None
    """What its runs really cost, where they said."""


class Booking(Struct, array_like=True, frozen=True, gc=False):
    """What a candidate has added to the books, so that it can be taken out again. No decision reads it."""

    counted: bool
    escalated: bool = False
    decided: bool = False
    needed_nobody: bool = False
    """No person had a part in its first acceptance or rejection."""
    alone: str = ""
    p_defect: float = 0.0
    """As it stood when `alone` last changed."""
    propensity: float | None = None
    audit_good: bool | None = None
    incident: bool = False
    accepted: bool = False
    once_accepted: bool = False
    rejected: bool = False
    by_person: bool = False
    rulings: int = 0
    probe: bool = False
    passed_by: tuple[str, ...] = ()
    rejected_by: tuple[str, ...] = ()

    @property
    def defective(self) -> bool:
        return self.incident or self.audit_good is False

    @property
    def escaped(self) -> bool:
        return self.once_accepted and self.defective and not self.probe


class GateEntry(Struct, array_like=True, frozen=True, gc=False):
    """What a candidate has added to the gate's evidence."""

    p_defect: float
    """From before anybody's word on the truth."""
    open_to: tuple[Side, ...] = ()
    """The decisions that floors, validators and verdicts allowed."""
    alone: Side | Literal[""] = ""
    account: int = 0
    span: int = 0
    """The decision made with no person, and the numbers of the account and the span that hold it."""
    asked: bool = False
    waiting: bool = False
    """It has been escalated, and still is."""
    good: bool | None = None
    """The answer to its audit or escalation."""
    reported: bool = False
    """Somebody who was not asked has said that the decision was wrong."""
    incident: bool = False
    model_labels: int = 0
    """How many labels the model had seen when it made the prediction."""


class Case(Struct, array_like=True, gc=False):
    """A candidate and everything known about it."""

    id: str
    spec: CandidateSpec
    meta: bytes | None
    attempt: Attempt
    authors: tuple[str, ...]
    """Its worker, and the workers of the candidates that it supersedes."""
    task_class: str
    risk: float
    review_cost: float
    required_validators: tuple[str, ...]
    arrived_s: float
    due_s: float | None
    prior: float = 0.5
    """The chance of a defect before any verdict."""
    danger: float = 0.0
    floor: int = 1
    floor_reason: str = ""
    needs_human: bool = False
    status: CandidateStatus = CandidateStatus.CHECKING
    stage: int = 0
    votes: dict[str, Vote] = {}
    review_spent: float = 0.0
    waits_on: tuple[str, ...] = ()
    waiting_since_s: float = 0.0
    escalation: str = ""
    p_defect: float = 0.5
    success: float | None = None
    """What the recommendation made of the worker's attempt, from 0 to 1."""
    audit_propensity: float | None = None
    """Set where an audit was drawn."""
    audit_good: bool | None = None
    incident_good: bool | None = None
    probe: bool = False
    credited: float | None = None
    credited_age: int = 0
    sampled_good: bool | None = None
    """The label under which it stands among the representative outcomes."""
    belief: float | None = None
    """The `p_defect` against which its verdicts were entered in the verifiers' records."""
    keep_until_s: float = 0.0
    revision: int = 0
    """How many recommendations it has had."""
    basis: str = ""
    """That of the latest."""
    features: Features | None = None
    """Its own, laid over its unit's."""
    rulings: dict[str, Ruling] = {}
    """By person, oldest first. The name is empty for a decision with no `by`."""
    answers_escalation: bool = False
    """A ruling came while it was escalated, so that label was collected for certain."""
    audit_by_ruling: bool = False
    """`audit_good` is a ruling that came while the audit was owed."""
    audit_chance: float = 0.0
    """The probability of the audit draw, whichever way it fell. Zero before any."""
    alone: Literal["", "reject", "accept"] = ""
    """What AVE has decided of it with no person. An accept stays, whatever is revised later: it may have merged."""
    alone_before: Literal["", "reject", "accept"] = ""
    """The same for earlier candidates with its digest."""
    judged: bool = False
    """A recommendation of it has been learned from."""
    echo: bool = False
    """Another candidate with its digest stands for it in the evidence."""
    echo_of_defect: bool = False
    successor: str | None = None
    sent_s: float | None = None
    """The `at` of the event that last made it the unit's head."""
    booking: Booking | None = None
    """None if it was settled before the pool kept books."""
    lead: float = 1.0
    """Its odds of a defect over those of its class, by its worker's record."""
    features_note: str = ""
    """Names the features that moved its prior."""

    gate: GateEntry | None = None


def known_bad(case: Case) -> bool:
    return case.probe or case.incident_good is False or case.audit_good is False


def ruling_on(case: Case) -> bool | None:
    """Whether people have decided to accept it. One objection outweighs any number of approvals."""
    return all(ruling.accepts for ruling in case.rulings.values()) if case.rulings else None


def upgraded(case: Case) -> Case:
    """Fills in what follows from the older fields, in a record that releases 0.1 stored."""
    if case.revision == 0:
        case.revision = bool(case.escalation) + (case.status not in OPEN_CANDIDATE)
        case.judged = case.status in (CandidateStatus.ACCEPTED, CandidateStatus.REJECTED)
        if case.judged:
            case.alone = "accept" if case.status is CandidateStatus.ACCEPTED else "reject"
            case.audit_chance = case.audit_propensity or 0.0
        if case.alone == "accept":
            incident = case.incident_good is False
            case.gate = GateEntry(case.p_defect, alone="accept", good=case.sampled_good, incident=incident)
        for vote in case.votes.values():
            if vote.rejects and vote.due_s is not None and vote.run == 1:
                vote.run = vote.runs[-1].number + 1
    return case
