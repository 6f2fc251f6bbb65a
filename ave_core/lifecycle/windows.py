"""The end of a window: prices move, debt is paid down, and the pool's vital signs are published."""

import math
from typing import Any

from ave_core.decide import routing
from ave_core.lifecycle import accounts
from ave_core.lifecycle.context import Context
from ave_core.model import learning
from ave_core.model.gate.summary import audit_signs
from ave_core.model.summary import probe_signs
from ave_core.prices import Resource

_SHARE_MEMORY = 0.9
_SHARES_KEPT = 100.0
"""Attempts or checks. Fewer do not fade, so that a slow pool's shares still rest on something."""


def resources(ctx: Context) -> dict[str, Resource]:
    return {"review": ctx.state.review, "compute": ctx.state.compute, "human": ctx.state.human}


def close_windows(ctx: Context) -> None:
    """Closes every window that the clock has passed, the idle ones in one step."""
    state, policy = ctx.state, ctx.policy
    windows = max(int((state.now_s - state.window_start_s) / policy.window_s), 1)
    state.window_start_s += windows * policy.window_s
    before = {"prices": {name: resource.price for name, resource in resources(ctx).items()}}
    for resource in resources(ctx).values():
        resource.close(windows, policy.target_utilization, ctx.model.plain, ctx.on["prices"])
    learning.window_closed(ctx.model, state.now_s)
    ctx.delta("window", state.name, before, vital_signs(ctx), f"{windows} window{'s' * (windows > 1)} closed")
    for shares in (state.worker_shares, state.verifier_shares):
        if math.fsum(shares.values()) > _SHARES_KEPT:
            for family in shares:
                shares[family] *= _SHARE_MEMORY
    ctx.may_route = True


def is_quiet(ctx: Context) -> bool:
    """True where closing a window would move no price and free no work."""
    return all(resource.at_rest() for resource in resources(ctx).values())


def vital_signs(ctx: Context) -> dict[str, Any]:
    state, named = ctx.state, resources(ctx)
    return {
        "time_s": None if state.origin_s is None else state.origin_s + state.now_s,
        "prices": {name: resource.price for name, resource in named.items()},
        "utilization": {name: resource.utilization for name, resource in named.items()},
        "verification_debt": state.review.debt,
        "temperature": routing.usual_temperature(ctx.situation(), ctx.model),
        **accounts.signs(state),
        "deferred": state.backlog.size,
        "running": state.running,
        "open_candidates": len(state.cases),
        "worker_concentration": concentration(state.worker_shares),
        "verifier_concentration": concentration(state.verifier_shares),
        "nominal_votes": state.evidence.audits.nominal_votes,
        "effective_votes": state.evidence.audits.effective_votes,
        **probe_signs(ctx.model),
        **audit_signs(ctx.model),
    }


def concentration(shares: dict[str, float]) -> float | None:
    """The Herfindahl-Hirschman index of recent work by family: 1 is a monoculture."""
    whole = math.fsum(shares.values())
    return math.fsum([share * share for share in shares.values()]) / (whole * whole) if whole else None
