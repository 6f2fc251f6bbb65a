"""Asks another policy what it would do at each of a pool's decisions, from the state in which that was made.

A `Shadow` is the pool's observer, so it hears of each decision before the decision takes effect. It works on
views of the state and changes nothing.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from ave_core.decide import routing
from ave_core.decide.autonomy import audit_chance
from ave_core.decide.danger import Assessment, assess
from ave_core.decide.decisions import Step
from ave_core.decide.situation import Situation
from ave_core.decide.step import next_step
from ave_core.events.control import PolicyUpdate
from ave_core.lifecycle import control
from ave_core.lifecycle.context import decode_case, decode_unit
from ave_core.model.model import Model
from ave_core.policy import Policy
from ave_core.pool import Pool
from ave_core.records import Case, Unit


@dataclass(frozen=True)
class Alternative:
    """Settings to lay over whatever policy is in force, and the workers and verifiers to do without."""

    update: PolicyUpdate
    without: frozenset[str] = frozenset()

    def over(self, policy: Policy) -> Policy:
        return replace(policy, **control.policy_changes(self.update, policy))


@dataclass(slots=True)
class Draw:
    """A random choice of a worker or a verifier, with both policies' probabilities by id."""

    chosen: str
    logged: dict[str, float]
    other: dict[str, float]
    costs: dict[str, float]
    rates: dict[str, tuple[float, ...]]
    """What the engine expected: a worker's reliability, or a verifier's false-alarm and catch rates."""


@dataclass(slots=True)
class Routing:
    offset: int
    work_unit_id: str
    attempt: int
    draw: Draw
    """Its `other` is empty where the other policy would have routed nobody then."""


@dataclass(slots=True)
class Review:
    """A decision on a candidate: to ask, accept, reject or escalate."""

    offset: int
    work_unit_id: str
    candidate_id: str
    p_defect: float
    steps: tuple[Step, Step]
    """The logged one and the other policy's, as in the pairs below."""
    floors: tuple[int, int]
    audit_rates: tuple[float, float]
    draw: Draw | None
    """The stage's first, where both policies draw a verifier."""


@dataclass(slots=True)
class _Followed:
    """An open candidate as the other policy sees it. One of its stages may span several logged ones."""

    assessment: Assessment
    stages_behind: int = 0
    stage: int = 0
    stage_ends_at: int = 0
    """How many checks will have been asked for once its latest stage is full."""

    def step(self, case: Case, replacing: bool, situation: Situation, model: Model, without: frozenset[str]) -> Step:
        votes = {name: vote for name, vote in case.votes.items() if name not in without}
        asked = sum([vote.asked for vote in votes.values()])
        filling = asked < self.stage_ends_at
        if filling:
            self.stages_behind = case.stage - self.stage
        seen = replace(case, votes=votes, stage=case.stage - self.stages_behind)
        self.assessment.apply_to(seen)
        step = next_step(seen, situation, model, replacing)
        if step.picks and not filling:
            self.stage, self.stage_ends_at = seen.stage, asked + len(step.picks)
        return step


class _View:
    """The situation and the model with another policy in force."""

    def __init__(self, name: str, alternative: Alternative) -> None:
        self._name, self._alternative, self.without = name, alternative, alternative.without
        self._policy = Policy()

    def model(self, real: Model) -> Model:
        return real.under(self._name, self._over(real.policy), self.without)

    def situation(self, real: Situation) -> Situation:
        policy = self._over(real.policy)
        return replace(
            real,
            policy=policy,
            review=replace(real.review, capacity=policy.review_capacity),
            compute=replace(real.compute, capacity=policy.compute_capacity),
            human=replace(real.human, capacity=policy.human_capacity),
        )

    def _over(self, real: Policy) -> Policy:
        """The same object for as long as it is the same policy, so that the model keeps what it fitted."""
        if (policy := self._alternative.over(real)) != self._policy:
            self._policy = policy
        return self._policy


class Shadow:
    """Tells `hear` the number of each alternative and its answer, for each decision from offset `start` on.

    A candidate that was already under review at `start` is left out.
    """

    def __init__(
        self, alternatives: Sequence[Alternative], hear: Callable[[int, Routing | Review], None], start: int = 0
    ) -> None:
        self._views = [_View(f"alternative {number}", each) for number, each in enumerate(alternatives)]
        self._hear, self._start = hear, start
        self._followed: dict[str, list[_Followed]] = {}

    def attach(self, pool: Pool) -> None:
        self._pool = pool
        pool.context.observer = self

    def routed(self, unit: Unit, pick: routing.Pick, situation: Situation, model: Model) -> None:
        if self._pool.offset < self._start:
            return
        costs = {name: unit.spec.compute_cost * worker.cost for name, worker in model.workers.items()}
        means = routing.expected_success(unit, model)
        rates: dict[str, tuple[float, ...]] = {name: (mean,) for name, mean in means.items()}
        for number, view in enumerate(self._views):
            allowed = model.workers.keys() - view.without
            other = routing.route(unit, view.situation(situation), view.model(model), allowed)
            draw = Draw(pick.worker.id, _worker_chances(pick), _worker_chances(other), costs, rates)
            self._hear(number, Routing(self._pool.offset, unit.id, unit.attempts_used + 1, draw))

    def assessed(self, case: Case, unit: Unit, assessment: Assessment, model: Model) -> None:
        if self._pool.offset >= self._start:
            others = [assess(case, unit.spec, view.model(model)) for view in self._views]
            self._followed[case.id] = [_Followed(other) for other in others]

    def stepped(self, case: Case, step: Step, replacing: bool, situation: Situation, model: Model) -> None:
        everyone = self._followed.get(case.id)
        if everyone is None or step.action == "wait":
            return
        if step.action in ("accept", "reject"):
            del self._followed[case.id]
        logged_audit = audit_chance(case, step, situation, model)
        for number, (view, followed) in enumerate(zip(self._views, everyone, strict=True)):
            there, its_model = view.situation(situation), view.model(model)
            other = followed.step(case, replacing, there, its_model, view.without)
            review = Review(
                offset=self._pool.offset,
                work_unit_id=case.spec.work_unit_id,
                candidate_id=case.id,
                p_defect=step.belief.p_defect,
                steps=(step, other),
                floors=(case.floor, followed.assessment.floor),
                audit_rates=(logged_audit, audit_chance(case, other, there, its_model)),
                draw=_verifier_draw(case, step, other, model),
            )
            self._hear(number, review)


def _worker_chances(pick: routing.Pick | None) -> dict[str, float]:
    rows = pick.working["workers"] if pick is not None and pick.working is not None else ()
    return {row["worker_id"]: row["probability"] for row in rows if row.get("probability")}


def _verifier_draw(case: Case, logged: Step, other: Step, model: Model) -> Draw | None:
    if logged.draw is None or other.draw is None:
        return None
    for step, draw in ((logged, logged.draw), (other, other.draw)):
        if all(verifier.id != draw.chosen for verifier, _ in step.picks):
            return None  # it was put off to a later stage
    costs = {name: case.review_cost * verifier.cost for name, verifier in model.verifiers.items()}
    return Draw(logged.draw.chosen, logged.draw.chances, other.draw.chances, costs, logged.draw.rates)


def settled(key: str, value: bytes) -> Unit | Case | None:
    """The work unit or candidate in one write to a pool's history, if it holds either."""
    return decode_unit(value) if key.startswith("u") else decode_case(value) if key.startswith("c") else None
