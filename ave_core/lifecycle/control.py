"""The operator's events: policy, workers and verifiers. Each change is published, so none is silent."""

from typing import Any

from ave_core import limits
from ave_core.errors import Refused
from ave_core.events.base import Input
from ave_core.events.control import Member, PolicyUpdate, Verifier, Worker
from ave_core.fleet import GROUPINGS, TIMEOUT_S, MemberState, VerifierState, WorkerState, adopt_spellings
from ave_core.lifecycle import accounts, early, review, truth, units, waits
from ave_core.lifecycle.context import Context
from ave_core.model import learning
from ave_core.policy import NO_TARGET, TARGET_NAMES, Policy, switches
from ave_core.text import spelling

_NOT_SETTINGS = frozenset({*Input.model_fields, "worker_id", "verifier_id", "seed", "mechanisms"})
_GATE_SETTINGS = frozenset({*TARGET_NAMES, "risk_targets", "confidence", "audit_rate"})
_NULL_IS_UNLIMITED = frozenset({"capacity", "review_capacity", "compute_capacity", "human_capacity"})


def changes(event: Input, current: object) -> dict[str, Any]:
    """The fields that the event sets to something new."""
    found = {}
    for name in type(event).model_fields:
        if name in event.model_fields_set and name not in _NOT_SETTINGS:
            value = getattr(event, name)
            given = value is not None or name in _NULL_IS_UNLIMITED
            if name in TARGET_NAMES and value == NO_TARGET:
                value = None
            if given and not _same(name, value, getattr(current, name)):
                found[name] = dict(value) if isinstance(value, dict) else value
    return found


def _same(field: str, value: object, current: object) -> bool:
    if field in GROUPINGS and isinstance(value, str) and isinstance(current, str):
        return spelling(value) == spelling(current)
    return value == current


def policy_changes(event: PolicyUpdate, policy: Policy) -> dict[str, Any]:
    """The same for a policy, whose switches are the preset's with the event's laid over them."""
    new = changes(event, policy)
    mechanisms = (switches(event.preset) if event.preset else policy.mechanisms) | (event.mechanisms or {})
    if mechanisms != policy.mechanisms:
        new["mechanisms"] = mechanisms
    return new


def _apply(target: object, new: dict[str, Any]) -> dict[str, Any]:
    """Sets the fields, and returns what they were."""
    old = {name: getattr(target, name) for name in new}
    for name, value in new.items():
        setattr(target, name, value)
    return old


def on_policy(ctx: Context, event: PolicyUpdate) -> None:
    state, policy = ctx.state, ctx.policy
    new = policy_changes(event, policy)
    old = _apply(policy, new)
    if event.seed is not None:
        state.seed = event.seed
    state.review.capacity = policy.review_capacity
    state.compute.capacity = policy.compute_capacity
    state.human.capacity = policy.human_capacity
    ctx.policy_changed()
    reason = "policy updated" if event.seed is None else "policy updated, with a seed"
    ctx.delta("policy", state.name, old, new, reason, event.meta)
    if not new.keys().isdisjoint(_GATE_SETTINGS):
        state.evidence.gate.follow(policy, state.now_s)
        ctx.announce_gate_news()
    waits.policy_changed(ctx, old)
    units.shed(ctx)
    review.reconsider(ctx)
    ctx.may_route = True


def _register(event: Member, name: str, count: int, limit: int) -> dict[str, Any]:
    if event.family is None:
        raise Refused(f"family: is required, since {name} is not registered yet")
    if count >= limit:
        raise Refused(f"the limit of {limit} {event.type.lower()}s is reached")
    return {"id": name, "slot": count, "family": event.family}


def _update(ctx: Context, member: MemberState, event: Member, known: bool) -> tuple[dict[str, Any], bool]:
    """Applies the event. Returns what changed, and whether something else now stands behind the id."""
    new = changes(event, member)
    if event.cost is not None and not member.cost_stated:
        member.cost_stated, new["cost"] = True, event.cost
    if known and not new:
        ctx.note(member.id, "nothing changed", event)
        return new, False
    old = _apply(member, new)
    if not known or not new.keys().isdisjoint(GROUPINGS):
        adopt_spellings(member, [*ctx.state.workers.values(), *ctx.state.verifiers.values()])
    renewed = known and ("version" in new or "family" in new)
    member.epoch += renewed
    reason = "a new version: its evidence shrinks toward the prior" if renewed else "updated" if known else "registered"
    kind: Any = event.type.lower()
    ctx.delta(
        kind, member.id, old if known else {}, new if known else {"family": member.family, **new}, reason, event.meta
    )
    return new, renewed


def on_worker(ctx: Context, event: Worker) -> None:
    state, name = ctx.state, event.worker_id
    known = name in state.workers
    if not known:
        _seat_worker(ctx, event)
    worker = state.workers[name]
    patience_s = worker.timeout_s or TIMEOUT_S
    new, renewed = _update(ctx, worker, event, known)
    if known and not new:
        return
    ctx.model.worker_changed(worker, renewed=renewed, priors=not known or "skills" in new or "cost" in new)
    if known and "timeout_s" in new:
        waits.attempts_extended(ctx, name, (worker.timeout_s or TIMEOUT_S) - patience_s)
    if not known:
        review.reconsider(ctx, author=name)
    if not known or "capabilities" in new or "max_risk" in new:
        units.reconsider(ctx, narrowed=known or len(state.workers) == 1)
    ctx.may_route = True


def _seat_worker(ctx: Context, event: Worker) -> None:
    """At the limit, a newcomer takes the slot of a retired worker, whose record is forgotten."""
    workers, name = ctx.state.workers, event.worker_id
    retired = None
    if len(workers) >= limits.WORKERS:
        retired = next((worker for worker in workers.values() if not worker.available and not worker.busy), None)
    slot = len(workers) if retired is None else retired.slot
    workers[name] = WorkerState(**_register(event, name, slot, limits.WORKERS))
    if retired is not None:
        ctx.model.worker_removed(workers.pop(retired.id))
        in_order = sorted(workers.items(), key=lambda item: item[1].slot)
        workers.clear()
        workers.update(in_order)


def on_verifier(ctx: Context, event: Verifier) -> None:
    state, name = ctx.state, event.verifier_id
    known = name in state.verifiers
    was_available = known and state.verifiers[name].available
    if not known:
        state.verifiers[name] = VerifierState(**_register(event, name, len(state.verifiers), limits.VERIFIERS))
    patience_s = state.verifiers[name].patience_s()
    new, renewed = _update(ctx, state.verifiers[name], event, known)
    if known and not new:
        return
    accounts.verifier_changed(state, name, was_available)
    if renewed or not known:
        ctx.timers.clear("q" + name)
    ctx.model.verifier_changed(state.verifiers[name], fresh=renewed or not known)
    waits.checks_extended(ctx, name, state.verifiers[name].patience_s() - patience_s)
    if not known:
        truth.apply_kept_probes(ctx, name)
    review.reconsider(ctx)
    ctx.released.extend(early.take(ctx, "verifier", name))


def on_quarantine_end(ctx: Context, verifier_id: str) -> None:
    learning.quarantine_ended(ctx.model, verifier_id, ctx.state.now_s)
    ctx.delta("verifier", verifier_id, {"quarantined": True}, {"quarantined": False}, "back on probation")
    review.reconsider(ctx)
