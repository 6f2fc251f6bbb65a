"""IDKMesh's deterministic connector router, as far as the documents reveal it, for comparison in a shadow run.

Health, load and actual cost are facts of their runtime, so every enabled connector counts as healthy and free.
"""

from collections.abc import Mapping

from ave_adapters.idkmesh.fleet_documents import RISK_CLASSES
from ave_adapters.idkmesh.memory import Connector
from ave_adapters.idkmesh.roster import Roster
from ave_adapters.idkmesh.work_documents import WorkUnitDocument

DEFAULT_TIER = "T1"


def baseline_worker(unit: WorkUnitDocument, connectors: Mapping[str, Connector], roster: Roster) -> str | None:
    """The eligible connector with the smallest tier surplus, then unpaid, then local, then first by id."""
    mapping = roster.mapping
    task_class = mapping.task_class(unit.kind)
    needed_tier = mapping.tiers.get(task_class, DEFAULT_TIER)
    risks = RISK_CLASSES[RISK_CLASSES.index(unit.security.risk_class) :]
    needed = set(unit.requirements.capabilities)
    ranked = []
    for name, connector in connectors.items():
        tier = min((tier for tier in connector.tiers if tier >= needed_tier), default=None)
        if (
            connector.enabled
            and tier is not None
            and connector.max_risk in risks
            and (not connector.task_classes or task_class in map(mapping.task_class, connector.task_classes))
            and needed.issubset(roster.capabilities(name))
        ):
            ranked.append((tier, connector.paid, connector.external, name))
    return min(ranked)[-1] if ranked else None
