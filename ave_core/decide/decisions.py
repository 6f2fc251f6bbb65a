"""A candidate's next step, as the life cycle, the hooks and what-if receive it."""

from typing import Any, Literal

from msgspec import Struct

from ave_core.fleet import VerifierState
from ave_core.records import Side


class Belief(Struct, frozen=True, gc=False):
    p_defect: float
    nominal_votes: int
    effective_votes: float
    """How many independent verdicts the nominal ones are worth."""


class VerifierDraw(Struct):
    chosen: str
    chances: dict[str, float]
    rates: dict[str, tuple[float, ...]]
    """Each verifier's chances of rejecting good and defective work."""


class Step(Struct):
    action: Literal["ask", "wait", "accept", "reject", "escalate"]
    reasons: list[str] = []
    picks: list[tuple[VerifierState, float]] = []
    """Whom to ask, each with the probability of that pick."""
    waits_on: tuple[str, ...] = ()
    """Verifiers that are wanted and have no free slot."""
    basis: str = "evidence"
    belief: Belief = Belief(0.5, 0, 0.0)
    same_stage: bool = False
    """The picks fill gaps in the present stage and begin no new one."""
    open_to: tuple[Side, ...] | None = None
    """The decisions that the rules allowed AVE to make alone, where it came to weigh them."""
    draw: VerifierDraw | None = None
    working: dict[str, Any] | None = None
    """This and the stage's first `draw` are given where the situation asks for them."""
