"""The roles, and a caller: a role that may be bound to one name and to some pools."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from ave_core.events.base import Input, Output
from ave_core.events.catalog import INPUTS, OUTPUTS

CONTROL = "control"


def _types_on(catalog: Mapping[str, type[Input] | type[Output]], *topics: str) -> frozenset[str]:
    return frozenset(name for name, model in catalog.items() if model.topic in topics)


EVIDENCE = _types_on(OUTPUTS, "evidence")


@dataclass(frozen=True)
class Role:
    name: str
    posts: frozenset[str]
    """Input types."""
    reads: frozenset[str]
    """Output types."""
    channel: str | None = None
    """For the fleet's members and for people: the input topic that the fold treats their own topic as."""

    @property
    def is_member(self) -> bool:
        """A member creates no pool and, once it has a name, posts only as itself and reads only its own part."""
        return self.channel is not None

    @cached_property
    def document_topics(self) -> frozenset[str]:
        """A foreign document may become any event of its topic, so it takes the right to post them all."""
        topics = {model.topic for model in INPUTS.values()}
        return frozenset(topic for topic in topics if _types_on(INPUTS, topic) <= self.posts)


OPERATOR = Role("operator", frozenset(INPUTS), frozenset(OUTPUTS))
VIEWER = Role("viewer", frozenset(), frozenset(OUTPUTS))
PRODUCER = Role("producer", frozenset(INPUTS) - _types_on(INPUTS, CONTROL), frozenset(OUTPUTS) - EVIDENCE)
# A worker that could post verdicts or outcomes would be its own judge.
WORKER = Role("worker", frozenset({"Candidate", "AttemptEnded"}), frozenset({"RouteDecision"}), "candidates")
PEER = Role("peer", frozenset({"Finding"}), frozenset({"CohortAllocation", "CohortGuidance"}), "findings")
VERIFIER = Role("verifier", frozenset({"VerificationResult"}), frozenset({"VerificationPlan"}), "verification-results")
PERSON = Role(
    "person",
    frozenset({"HumanDecision", "Outcome", "VerificationResult"}),
    frozenset({"Recommendation", "VerificationPlan"}),
    CONTROL,
)
ROLES = {role.name: role for role in (WORKER, VERIFIER, PEER, PERSON, PRODUCER, VIEWER, OPERATOR)}


@dataclass(frozen=True)
class Caller:
    role: Role
    name: str | None = None
    """None for a token that a whole role shares, and for the owner's."""
    pools: frozenset[str] | None = None
    """None is every pool."""
    actors: frozenset[str] = frozenset()
    """A worker's other names, in foreign documents."""
    evidence: bool = False
    """It reads all that a viewer does, whatever its role."""
    credential_id: str | None = None

    @property
    def label(self) -> str:
        """Names the sender in the journal. It is no secret."""
        return self.credential_id or self.role.name

    @property
    def described(self) -> str:
        """The subject of a refusal."""
        if self.name is None:
            return f"{'an' if self.role is OPERATOR else 'a'} {self.role.name}'s token"
        return f"the {self.role.name} {self.name!r}"

    @property
    def is_bound(self) -> bool:
        return self.name is not None and self.role.is_member

    @property
    def output_types(self) -> frozenset[str]:
        return VIEWER.reads if self.evidence else self.role.reads

    @property
    def sees_evidence(self) -> bool:
        """Evidence, state and explanations all show which candidates are probes."""
        return self.output_types >= EVIDENCE

    def may_post(self, type_name: str) -> bool:
        return type_name in self.role.posts

    def may_use(self, pool: str) -> bool:
        return self.pools is None or pool in self.pools

    def outside(self, pool: str) -> str:
        """Why it may not use this pool."""
        return f"{self.described} may use only {', '.join(map(repr, sorted(self.pools or ())))}, not {pool!r}"
