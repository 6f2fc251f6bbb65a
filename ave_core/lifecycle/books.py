"""What a pool keeps for people: running totals for the bill, the audits that are owed, and the escapes.

No decision reads any of it. Every figure in `Totals` is a sum, so a period's are the difference of two states'.
"""

from msgspec import Struct, field

from ave_core.model.gate.escape_rate import Sample


class Work(Struct, gc=False):
    """One worker's attempts in one task class."""

    attempts: int = 0
    spent: float = 0.0
    accepted: int = 0
    rejected: int = 0
    escapes: int = 0


class Checks(Struct):
    """One verifier's runs. A size is a sum of `review_cost`."""

    runs: int = 0
    spent: float = 0.0
    run_size: float = 0.0
    seen_size: float = 0.0
    """Of the candidates that it checked, each counted once."""
    offered_size: float = 0.0
    """Of the candidates that arrived while it was available."""
    rejections: int = 0
    lone: int = 0
    """Rejected candidates that no other verifier rejected."""
    lone_unopposed: int = 0
    """Those of them on which no other verifier gave a verdict."""
    lone_confirmed: int = 0
    """Those of them that a person rejected."""
    lone_audits: Sample = field(default_factory=Sample)
    """The defects among the others."""


class Task(Struct, gc=False):
    """One kind of question put to people."""

    asked: int = 0
    asked_size: float = 0.0
    answered: int = 0
    answered_size: float = 0.0


class Totals(Struct):
    workers: dict[str, dict[str, Work]] = {}
    """By worker and class. Past the limit on rows, the rest stand under an empty name."""
    verifiers: dict[str, Checks] = {}
    decisions: Task = field(default_factory=Task)
    """Escalations, and the decisions that people gave, overrulings included."""
    audits: Task = field(default_factory=Task)
    decided: int = 0
    """Candidates that were accepted, rejected or escalated."""
    alone: int = 0
    escapes: Sample = field(default_factory=Sample)
    false_rejects: Sample = field(default_factory=Sample)
    lost: dict[str, int] = {}
    """Units that expired, by cause."""


class Stretch(Struct, array_like=True, gc=False):
    """Consecutive verdicts of one verifier."""

    from_s: float | None
    to_s: float | None
    verdicts: int = 0
    rejections: int = 0
    suspected: float = 0.0
    """The defects expected among them: the sum of the belief in each candidate before the verdict."""


class OwedAudit(Struct, array_like=True, gc=False):
    work_unit_id: str
    digest: str | None
    task_class: str
    risk: float
    since_s: float
    until_s: float
    """When the pool forgets the candidate, and can no longer take the answer."""
    link: str | None
    title: str | None


class Escape(Struct, array_like=True, gc=False):
    worker_id: str
    found_s: float | None
    found_by: tuple[str, ...]
    passed_by: tuple[str, ...]
    by_person: bool
    link: str | None


class Books(Struct):
    opened_offset: int | None = None
    """Above zero in a pool that an earlier release began. Nothing before it is counted."""
    opened_s: float | None = None
    totals: Totals = field(default_factory=Totals)
    work_rows: int = 0
    unoffered_size: float = 0.0
    """Of the candidates since the verifiers last changed, which is not yet in their `offered_size`."""
    stretches: dict[str, list[Stretch]] = {}
    last_lost_s: float | None = None
    audits: dict[str, OwedAudit] = {}
    dropped_audits: int = 0
    answered_earlier: dict[str, None] = {}
    """Audits that were drawn before the books were opened, and answered since."""
    escapes: dict[str, Escape] = {}
    escaped: int = 0
    """How many stand, those included for which `escapes` has no room."""
