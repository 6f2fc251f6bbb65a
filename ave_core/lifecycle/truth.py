"""Ground truth: outcomes, probes and gate audits."""

from hashlib import blake2b
from typing import Any

from ave_core import limits
from ave_core.errors import Refused
from ave_core.events.control import GateAudit, Probe
from ave_core.events.work import Outcome
from ave_core.lifecycle import early, review
from ave_core.lifecycle.context import Context
from ave_core.model import learning
from ave_core.model.gate import observing
from ave_core.model.summary import error_rates
from ave_core.records import OPEN_CANDIDATE, Case

_BREACH, _CATCH = "x", "."
_PROBES_KEPT = 10_000


def on_outcome(ctx: Context, event: Outcome) -> None:
    case = ctx.find_case(event.candidate_id)
    if case is None:
        return early.hold(ctx, event, "candidate", event.candidate_id)
    record_outcome(ctx, case, event)
    if case.status in OPEN_CANDIDATE and not event.good and not event.retracted:
        review.review(ctx, case)


def record_outcome(ctx: Context, case: Case, event: Outcome) -> None:
    good = None if event.retracted else event.good
    earlier = case.audit_good if event.source == "audit" else case.incident_good
    if good == earlier:
        return ctx.note(case.id, "no such outcome stands", event) if event.retracted else ctx.repeat(case.id, event)
    audits = ctx.state.evidence.audits
    reason = f"{event.source} {'retracted' if good is None else 'found it good' if good else 'found a defect'}"
    if event.source == "incident":
        case.incident_good = good
    else:
        case.audit_good, case.audit_by_ruling = good, False
        if case.audit_propensity is not None:
            audits.heard(earlier, good)
        elif case.status not in OPEN_CANDIDATE:
            reason += "; AVE did not draw this audit, so it can only count against verifiers"
    if event.by is not None:
        reason += f"; reported by {event.by}"
    if event.reason:
        reason += f": {event.reason}"
    before, after = ctx.learn(case)
    if audits.stale:
        learning.refresh(ctx.model, ctx.state.now_s)
    ctx.count("outcomes")
    after["propensity"] = case.attempt.propensity
    ctx.delta("outcome", case.id, before, after, reason, event.meta)
    if case.status not in OPEN_CANDIDATE:
        ctx.shelve(case)


def answer_audit(ctx: Context, case: Case, good: bool | None) -> None:
    """A person who decides a candidate has looked at it, which is all that its audit asks."""
    earlier, case.audit_good, case.audit_by_ruling = case.audit_good, good, True
    ctx.state.evidence.audits.heard(earlier, good)


def on_probe(ctx: Context, event: Probe) -> None:
    name = event.candidate_id
    case = ctx.find_case(name)
    if ctx.marked("probe", name) is not None if case is None else case.probe:
        return ctx.repeat(name, event)
    ctx.count("probes")
    change: learning.Change = {}, {}
    if case is None:
        ctx.mark("probe", name)
    else:
        case.probe = True
        change = ctx.learn(case)
        if case.status not in OPEN_CANDIDATE:
            ctx.shelve(case)
    ctx.delta("probe", name, *change, "known to be bad: it will not be accepted, or count for its worker", event.meta)


def on_gate_audit(ctx: Context, event: GateAudit) -> None:
    state = ctx.state
    content = blake2b(
        event.model_dump_json(include={"items"}, exclude=_unset(event)).encode(), digest_size=16
    ).hexdigest()
    if (earlier := ctx.marked("gate audit", event.audit_id)) is not None:
        if earlier != content:
            raise Refused(f"audit_id: {event.audit_id} already names a different gate audit")
        return ctx.repeat(event.audit_id, event)
    _check_items(event)
    ctx.mark("gate audit", event.audit_id, content)
    before = error_rates(ctx.model)
    taken = learning.gate_audit(ctx.model, event, content, ctx.dice)
    _apply_probes(ctx, event)
    ctx.announce_quarantines()
    learning.refresh(ctx.model, state.now_s)
    observing.gate_audit(ctx.model, event.items, ctx.model.held_out(event), state.now_s)
    ctx.announce_gate_news()
    reason = f"learned from {taken} of {len(event.items)} items"
    ctx.delta("gate_audit", event.audit_id, before, error_rates(ctx.model), reason, event.meta)
    review.reconsider(ctx)


def _unset(event: GateAudit) -> dict[str, Any]:
    """The optional fields that no item uses. Leaving them out keeps the digests of stored gate audits valid."""
    unused = {name for name in ("scores", "features") if not any(getattr(item, name) for item in event.items)}
    return {"items": {"__all__": unused}}


def _apply_probes(ctx: Context, event: GateAudit) -> None:
    """The latest probe verdicts of a verifier that is not registered are kept for when it is."""
    waiting: dict[str, list[str]] = {}
    for item in event.items:
        for name, word in sorted(item.verdicts.items()) if item.probe else ():
            if name in ctx.state.verifiers:
                learning.probed(ctx.model, name, word == "accept")
            else:
                waiting.setdefault(name, []).append(_BREACH if word == "accept" else _CATCH)
    for name, marks in waiting.items():
        earlier = ctx.marked("probe verdicts", name) or ""
        ctx.mark("probe verdicts", name, "".join([earlier, *marks])[-_PROBES_KEPT:])


def apply_kept_probes(ctx: Context, verifier_id: str) -> None:
    for mark in ctx.marked("probe verdicts", verifier_id) or "":
        learning.probed(ctx.model, verifier_id, mark == _BREACH)
    ctx.announce_quarantines()


def _check_items(event: GateAudit) -> None:
    seen: set[str] = set()
    for index, item in enumerate(event.items):
        if item.item_id in seen:
            raise Refused(f"items.{index}.item_id: an earlier item has the same id")
        if item.probe and item.good:
            raise Refused(f"items.{index}.good: a probe is known to be bad")
        seen.add(item.item_id)
    if len({item.task_class for item in event.items}) > limits.TASK_CLASSES:
        raise Refused(f"items: more than the limit of {limits.TASK_CLASSES} task classes")
