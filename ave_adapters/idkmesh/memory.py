"""What the adapter remembers. Bindings go to the pool's history on disk; only bounded tables stay in memory."""

from typing import TYPE_CHECKING, Any, TypeVar

import msgspec
from msgspec import Struct

from ave_core.errors import AveError
from ave_core.history import History
from ave_core.timers import lag_of

if TYPE_CHECKING:
    from ave_core import Pool

FORMAT = 1
PREFIX = f"idkmesh/{FORMAT}/"


class Fact(Struct, kw_only=True, omit_defaults=True):
    """A record in the history, which lasts for the pool's outcome horizon."""

    keep_until_s: float = 0.0


class Plan(Struct):
    id: str
    digest: str
    verifier_id: str
    validators: list[str]


class Unit(Fact):
    """One exact content of a work unit, by its digest."""

    id: str
    version: int
    digest: str
    engine_id: str
    revision: str | None
    validators: list[str]
    independent: bool
    risk_class: str
    repository: str | None
    baseline_worker: str | None
    plans: list[Plan] = []
    attempted_revisions: list[str] = []


class Latest(Fact):
    """The digest under which a work unit's id was last seen."""

    digest: str


class Report(Struct):
    """What one verifier made of a manifest."""

    verdict: str
    cost: dict[str, float]


class Manifest(Fact):
    id: str
    digest: str
    unit_digest: str
    attempt: int
    revision: str
    actor_id: str
    worker_id: str
    status: str
    requested_validators: list[str]
    cost: dict[str, float]
    candidate: dict[str, Any] | None
    """The event that it became, which a repeat sends again."""
    reports: dict[str, Report] = {}
    good: dict[str, bool] = {}
    """Later ground truth, by its source."""


class Relation(Fact):
    """What an operator's observation pool says of one worker and one verifier."""

    independent: bool
    shared_model_family: bool


class Connector(Struct):
    """An agent connector, less its settings and credentials."""

    enabled: bool
    family: str | None
    provider: str | None
    tiers: list[str]
    task_classes: list[str]
    tools: list[str]
    max_risk: str
    external: bool
    paid: bool
    capacity: int


class Held(Struct):
    """A document that came before the one it is bound to."""

    parent: str
    label: str
    raw: bytes
    source: str | None
    operator: bool
    until_s: float


class State(Struct):
    format: int = FORMAT
    active: bool = False
    mapping: bytes = b"{}"
    connectors: dict[str, Connector] = {}
    inferred: dict[str, bool] = {}
    """Verifiers whose validators nobody declared. False for one that is known only from a probe."""
    plans: dict[str, list[str]] = {}
    plans_kept: int = 0
    held: dict[str, Held] = {}
    """By the digest of their text, oldest first."""


def load_state(snapshot: bytes | None) -> State:
    try:
        state = msgspec.msgpack.decode(snapshot, type=State) if snapshot else State()
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise AveError(f"the checkpoint's IDKMesh state is damaged: {error}") from error
    if state.format != FORMAT:
        raise AveError(f"the checkpoint's IDKMesh state has format {state.format}; this release reads {FORMAT}")
    return state


F = TypeVar("F", bound=Fact)


def key_of(kind: type[Fact], name: str = "") -> str:
    return f"{PREFIX}{kind.__name__}/{name}"


class Memory:
    """The adapter's view of a pool: its own state and facts, and the engine's state, which it only reads."""

    def __init__(self, pool: "Pool", history: History, state: State) -> None:
        self.state = state
        self.engine = pool.context.state
        self.now_s = self.engine.now_s
        """On the pool's own clock."""
        self.lag_s = 0.0
        """How far that trails the wall during a backlog."""
        self._pool, self._history = pool, history

    def set_clock(self, epoch_s: float | None, received_s: float | None) -> None:
        """The pool's clock moves only after the adapter has run, and an idle pool's may be far behind."""
        self.now_s = self.engine.now_s
        if epoch_s is not None and self.engine.origin_s is not None:
            self.now_s = max(self.now_s, epoch_s - self.engine.origin_s)
        self.lag_s = lag_of(epoch_s, received_s)

    def get(self, kind: type[F], name: str) -> F | None:
        data = self._history.get(key_of(kind, name))
        fact = None if data is None else msgspec.msgpack.decode(data, type=kind)
        return fact if fact is not None and fact.keep_until_s >= self.now_s else None

    def put(self, name: str, fact: Fact) -> None:
        fact.keep_until_s = self.now_s + self.engine.policy.outcome_horizon_s
        self._history.put(key_of(type(fact), name), msgspec.msgpack.encode(fact), self.now_s, fact.keep_until_s)

    def has_unit(self, engine_id: str) -> bool:
        return self._pool.context.find_unit(engine_id) is not None

    def name_plans(self, unit: Unit) -> None:
        """Lets the engine name a unit's plans. Settled units are dropped whenever the table has doubled."""
        state = self.state
        if not unit.plans:
            return
        if len(state.plans) > 2 * state.plans_kept + 1024:
            state.plans = {name: plans for name, plans in state.plans.items() if name in self.engine.units}
            state.plans_kept = len(state.plans)
        state.plans[unit.engine_id] = list(dict.fromkeys(plan.id for plan in unit.plans))
