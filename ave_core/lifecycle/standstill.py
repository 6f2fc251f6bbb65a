"""What stands still in a pool, for an operator: units that wait, held events, and the defects that escaped."""

import heapq
from collections.abc import Iterable
from itertools import islice
from typing import Any

import msgspec
from pydantic_core import from_json

from ave_core.decide.routing import hindrance
from ave_core.lifecycle.context import Context

Listing = dict[str, Any]
"""How many there are, in `total`, and the first few, in `entries`."""


def listings(ctx: Context, limit: int) -> dict[str, Listing]:
    state = ctx.state
    deferred = (unit_id for lane in state.backlog.lanes.values() for _, unit_id in lane)
    latest_escapes = islice(reversed(state.books.escapes.items()), limit)
    return {
        "deferred": {"total": state.backlog.size, "entries": _waiting(ctx, deferred, limit)},
        "infeasible": {"total": len(state.infeasible), "entries": _waiting(ctx, state.infeasible, limit)},
        "held": {"total": state.held_count, "entries": list(islice(_held(ctx), limit))},
        "escapes": {
            "total": state.books.escaped,
            "entries": [{"candidate_id": name} | msgspec.structs.asdict(escape) for name, escape in latest_escapes],
        },
    }


def _waiting(ctx: Context, unit_ids: Iterable[str], limit: int) -> list[dict[str, Any]]:
    """Those that have waited longest. Units with the same needs share a reason, which is worked out once."""
    state, entries = ctx.state, []
    reasons: dict[object, str] = {}
    for unit in heapq.nsmallest(limit, map(state.units.__getitem__, unit_ids), key=lambda unit: unit.waiting_since_s):
        needs = unit.spec.required_capabilities, unit.spec.risk, unit.spec.human_checkpoint
        if needs not in reasons:
            reasons[needs] = hindrance(unit, ctx.situation(), ctx.model)[1]
        entry = {"work_unit_id": unit.id, "task_class": unit.spec.task_class, "reason": reasons[needs]}
        entries.append(entry | {"since_s": state.epoch_s(unit.waiting_since_s)})
    return entries


def _held(ctx: Context) -> Iterable[dict[str, Any]]:
    state = ctx.state
    for parent, events in reversed(state.held.items()):
        until_s = state.epoch_s(state.timers["h" + parent])
        for held in events:
            yield {"type": from_json(held.raw)["type"], "waits_for": parent, "source": held.source, "until_s": until_s}
