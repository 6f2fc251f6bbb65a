"""What a fleet cannot do. The file is loaded into an engine in memory, which is then asked."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Literal

from ave_adapters.fleet.file import Fleet
from ave_core import Engine, Pool, route
from ave_core.decide.tally import barred_from
from ave_core.events.control import Member, PolicyUpdate, Worker
from ave_core.events.outputs import Recommendation, VerificationPlan
from ave_core.events.work import Cancel, Candidate, VerificationResult, WorkUnit
from ave_core.model.gate.summary import missing_kind
from ave_core.policy import NO_TARGET, TARGET_NAMES, Policy
from ave_core.report import independence_gaps
from ave_core.text import listed

_BUDGETS = ("review_capacity", "compute_capacity", "human_capacity")


@dataclass(frozen=True)
class Finding:
    level: Literal["error", "warning", "note"]
    """An error is work that can never be routed, or never accepted on its verdicts."""
    code: str
    message: str


def check(fleet: Fleet) -> list[Finding]:
    """Errors first."""
    engine = _loaded(fleet)
    pool = engine.pool(fleet.pool)
    found = [*_members(fleet), *_policy(fleet, pool), *_floors(fleet, pool)]
    for name, unit in fleet.work.items():
        found += _rehearse(fleet, engine, name, unit)
    return sorted(found, key=lambda finding: finding.level)


def reach(fleet: Fleet, pool: Pool | None = None) -> list[Finding]:
    """What the file's targets would leave to AVE, by the labels of a scratch copy of its pool, or in a new pool."""
    known = pool is not None and pool.offset > 0
    if pool is None or not known:
        pool = _loaded(fleet).pool(fleet.pool)
    elif "policy" in fleet.sections:
        wanted: dict[str, Any] = {name: getattr(fleet.policy, name) or NO_TARGET for name in TARGET_NAMES}
        wanted |= {
            "risk_targets": fleet.policy.risk_targets or {},
            "confidence": fleet.policy.confidence or Policy().confidence,
        }
        pool.step([PolicyUpdate(pool=fleet.pool, **wanted)])
    sentences = pool.report()["gate"]["summary"]
    if sentences and not known:
        kind = missing_kind(pool.context.state.verifiers.values())
        sentences.append(
            "A new pool decides 0% of its work alone. To estimate the share that it can reach, run `ave backtest` on "
            f"past work, or give --data-dir or --brokers once it has labels. Adding a {kind} is likeliest to raise it."
        )
    return [Finding("note", "target", sentence) for sentence in sentences]


def _serves(member: Member) -> bool:
    return member.available is not False and (member.capacity != 0 or bool(getattr(member, "automatic", False)))


def _loaded(fleet: Fleet, humans: bool = True) -> Engine:
    """The fleet with all the time in the world: whoever serves at all has a free slot, and no budget binds."""
    engine = Engine()
    engine.handle(fleet.policy.model_copy(update=dict.fromkeys(_BUDGETS)))
    for member in (*fleet.verifiers.values(), *fleet.workers.values()):
        serves = _serves(member) and (humans or getattr(member, "kind", None) != "human")
        engine.handle(member.model_copy(update={"available": serves, "capacity": None}))
    return engine


def _names(names: Iterable[str]) -> str:
    return listed(list(dict.fromkeys(names)))


def _members(fleet: Fleet) -> Iterator[Finding]:
    ceilings = [1.0 if w.max_risk is None else w.max_risk for w in fleet.workers.values() if _serves(w)]
    if not ceilings:
        yield Finding("error", "no-worker", "no worker is available, so no work can be routed")
    elif max(ceilings) < 0.9:
        yield Finding("warning", "risk-ceiling", f"no worker takes work above risk {max(ceilings):g}")
    if not any(map(_serves, fleet.verifiers.values())):
        yield Finding("error", "no-verifier", "no verifier is available, so every candidate escalates")
    if names := [name for name, v in fleet.verifiers.items() if v.automatic and v.capacity is not None]:
        yield Finding("warning", "automatic-capacity", f"capacity does not limit the automatic {_names(names)}")


def _policy(fleet: Fleet, pool: Pool) -> Iterator[Finding]:
    policy = pool.context.policy
    for name in _BUDGETS:
        if getattr(fleet.policy, name) == 0 and policy.mechanisms["deferral"]:
            only_checkpoints = name == "human_capacity" and not policy.has_target()
            work = "work with a human checkpoint" if only_checkpoints else "all work"
            yield Finding("error", "no-budget", f"{name} is 0, so {work} is deferred until it expires")
    if not policy.mechanisms["floors"]:
        yield Finding("warning", "floors-off", "floors are off, so one family's pass can accept work of any risk")
    if not policy.audit_rate:
        sources = "gate audits and the labels that a target needs" if policy.has_target() else "gate audits"
        yield Finding("warning", "no-audits", f"audit_rate is 0, so only {sources} can measure the verifiers")
    members = [*fleet.workers.items(), *fleet.verifiers.items()]
    for field in ("operator", "provider"):
        setting = f"separate_{field}s"
        if getattr(policy, setting) and (names := [name for name, m in members if getattr(m, field) is None]):
            yield Finding("warning", "separation", f"{setting} does not cover {_names(names)}: no {field} is given")


def _floors(fleet: Fleet, pool: Pool) -> Iterator[Finding]:
    if not pool.context.on["floors"]:
        return
    gaps = independence_gaps(pool.context)
    for (risk, floor, families), names in _by_floor(gaps).items():
        yield Finding(
            "error",
            "floor",
            f"{risk} risk work by {_names(names)} needs {floor} independent verifier "
            f"{'family' if floor == 1 else 'families'} and has {families}; add a verifier of another family"
            + (", or lower max_risk" if floor > 1 else ""),
        )
    known = {(gap["worker_id"], gap["risk"]) for gap in gaps}
    machines = independence_gaps(_loaded(fleet, humans=False).pool(fleet.pool).context)
    for (risk, *_), names in _by_floor(g for g in machines if (g["worker_id"], g["risk"]) not in known).items():
        yield Finding("warning", "human-floor", f"all {risk} risk work by {_names(names)} waits for a human verifier")


def _by_floor(gaps: Iterable[dict[str, Any]]) -> dict[tuple[str, int, int], list[str]]:
    grouped = defaultdict(list)
    for gap in gaps:
        grouped[gap["risk"], gap["floor"], gap["independent_families"]].append(gap["worker_id"])
    return dict(grouped)


def _rehearse(fleet: Fleet, engine: Engine, name: str, unit: WorkUnit) -> Iterator[Finding]:
    """Has one of each group of able workers deliver such work, and every verifier pass it."""
    offered = {one for verifier in fleet.verifiers.values() if _serves(verifier) for one in verifier.validators or ()}
    if missing := [validator for validator in unit.required_validators if validator not in offered]:
        yield Finding("error", "validator", f"work {name} requires {_names(missing)}, which no verifier offers")
        return
    decision = route(unit, None, engine)
    if decision.status != "routed":
        yield Finding("error", "infeasible", f"work {name} cannot be routed: {decision.reasons[-1]}")
        return
    unit = unit.model_copy(update={"human_checkpoint": False, "max_attempts": 1, "max_parallel": 1})
    stuck: dict[str, list[str]] = defaultdict(list)
    for alike in _alike(fleet, engine.pool(fleet.pool), unit):
        if reason := _obstacle(engine.pool(fleet.pool), unit, alike[0]):
            stuck[reason] += [worker.worker_id for worker in alike]
    for reason, names in stuck.items():
        yield Finding("error", "escalates", f"work {name} by {_names(names)} always escalates: {reason}")


def _alike(fleet: Fleet, pool: Pool, unit: WorkUnit) -> Iterable[list[Worker]]:
    """The able workers, grouped so that the same verifiers may check all of a group."""
    groups = defaultdict(list)
    able = pool.context.model.roster.able(unit.required_capabilities, unit.risk)
    for (name, worker), is_able in zip(fleet.workers.items(), able, strict=True):
        if is_able and _serves(worker):
            groups[barred_from(pool.context.model, (name,)), pool.context.state.workers[name].family].append(worker)
    return groups.values()


def _obstacle(pool: Pool, unit: WorkUnit, worker: Worker) -> str | None:
    name = f"rehearsal {pool.offset}"
    candidate = Candidate(candidate_id=name, work_unit_id=name, worker_id=worker.worker_id)
    outputs = pool.step([unit.model_copy(update={"work_unit_id": name}), candidate])
    while not (advice := next((output for output in outputs if isinstance(output, Recommendation)), None)):
        asked = [one for plan in outputs if isinstance(plan, VerificationPlan) for one in plan.verifier_ids]
        assert asked, "with free slots, a candidate is either being checked or decided"
        outputs = pool.step([VerificationResult(candidate_id=name, verifier_id=v, verdict="accept") for v in asked])
    if advice.action == "accept":
        return None
    pool.step([Cancel(work_unit_id=name)])
    return None if advice.basis == "doubt" else advice.reasons[-1]  # labels can lift a doubt
