"""What the audits show, as plain data for people."""

from typing import Any

import msgspec

from ave_core.events.outputs import Calibration
from ave_core.model.gate.audits import MEASURED_LABELS, Escapes
from ave_core.model.gate.escape_rate import escape_rate
from ave_core.model.model import Model
from ave_core.records import RISK_BANDS


def calibration(model: Model) -> Calibration:
    return "stale" if model.evidence.audits.stale else "measured" if model.fit.labels >= MEASURED_LABELS else "prior"


def gate_summary(model: Model) -> dict[str, Any]:
    audits = model.evidence.audits
    return {
        "calibration": calibration(model),
        "audits": {
            "drawn": audits.drawn,
            "answered": audits.answered,
            "labels": model.fit.labels,
            "by_risk": {band: _escapes(model, [tally]) for band, tally in zip(RISK_BANDS, audits.by_risk, strict=True)},
            "overall": _escapes(model, audits.by_risk),
        },
    }


def audit_signs(model: Model) -> dict[str, Any]:
    """The gate's part of a window's vital signs."""
    by_risk = model.evidence.audits.by_risk
    return {
        "audited_accepts": sum(tally.answered for tally in by_risk),
        "audited_escapes": sum(tally.escapes for tally in by_risk),
    }


def _escapes(model: Model, tallies: list[Escapes]) -> dict[str, Any]:
    tally = Escapes(*map(sum, zip(*map(msgspec.structs.astuple, tallies), strict=True)))
    return msgspec.structs.asdict(tally) | escape_rate(tally, model.evidence.audits.stale)
