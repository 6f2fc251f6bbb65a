"""A pool's evidence as plain data, for people and dashboards. It is for operators, and holds no seed."""

from typing import Any

import msgspec

from ave_core.cohorts import fold as cohorts
from ave_core.decide.danger import risk_floor
from ave_core.decide.tally import independent_families
from ave_core.events.base import RISK_WORDS
from ave_core.lifecycle import accounts, owed, windows
from ave_core.lifecycle.context import Context
from ave_core.model.gate.summary import gate_summary
from ave_core.model.summary import evidence_summary


def report(ctx: Context) -> dict[str, Any]:
    state = ctx.state
    return {
        "pool": state.name,
        "offset": state.offset,
        "policy": msgspec.to_builtins(state.policy),
        "counts": dict(state.counts),
        **windows.vital_signs(ctx),
        "open_units": len(state.units),
        "infeasible": len(state.infeasible),
        "escalated": sum(bool(case.escalation) for case in state.cases.values()),
        "held": state.held_count,
        "owed": owed.summary(state),
        "accounts": accounts.summary(state),
        "worker_shares": _normalised(state.worker_shares),
        "verifier_shares": _normalised(state.verifier_shares),
        **gate_summary(ctx.model, state.now_s, state.origin_s),
        "workers": {name: msgspec.to_builtins(worker) for name, worker in state.workers.items()},
        **evidence_summary(ctx.model),
        "independence_gaps": independence_gaps(ctx),
        "cohorts": cohorts.report(state.cohorts),
    }


def independence_gaps(ctx: Context) -> list[dict[str, Any]]:
    """Each worker and risk band for which too few independent verifier families exist."""
    gaps = []
    for worker in ctx.state.workers.values():
        families = independent_families(ctx.model, worker.id)
        gaps += [
            {"worker_id": worker.id, "family": worker.family, "risk": band, "floor": risk_floor(risk)}
            | {"independent_families": families}
            for band, risk in RISK_WORDS.items()
            if worker.available and risk <= worker.max_risk and families < risk_floor(risk)
        ]
    return gaps


def _normalised(shares: dict[str, float]) -> dict[str, float]:
    whole = sum(shares.values())
    return {family: share / whole for family, share in shares.items()}
