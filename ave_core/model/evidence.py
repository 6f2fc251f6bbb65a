"""All that the model has learned, as plain data that a checkpoint stores."""

from typing import Any

from msgspec import Struct, field

from ave_core.model.archive import Archive
from ave_core.model.gate.audits import Audits, audits_from_format_1
from ave_core.model.gate.gate import Gate
from ave_core.model.ledger import Ledger
from ave_core.model.reliability import Reliability
from ave_core.model.trust import Trust


class Typical(Struct):
    """Running means of the work seen, which make prices independent of the operator's units."""

    units: int = 0
    value: float = 1.0
    review_cost: float = 1.0
    compute_cost: float = 1.0
    checks: float = 2.0
    """Review spent on a candidate, in checks of the typical cost."""
    answer_s: float | None = None


class Evidence(Struct):
    reliability: Reliability = field(default_factory=Reliability)
    archive: Archive = field(default_factory=Archive)
    ledger: Ledger = field(default_factory=Ledger)
    trust: dict[str, Trust] = {}
    audits: Audits = field(default_factory=Audits)
    gate: Gate = field(default_factory=Gate)
    typical: Typical = field(default_factory=Typical)


def from_format_1(state: dict[str, Any]) -> dict[str, Any]:
    """The evidence in a checkpoint of releases 0.1, decoded without types, in today's shape."""
    kept = {name: state[name] for name in ("reliability", "archive", "ledger", "trust", "typical")}
    return kept | {"audits": audits_from_format_1(state["audits"])}
