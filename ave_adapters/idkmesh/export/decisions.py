"""Pairs each recorded decision with the baseline's choice and with what really happened.

Everything comes from the decision records: the outputs, and the facts that the adapter stored beside them.
"""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import msgspec

from ave_adapters.idkmesh.memory import Manifest, Unit, key_of
from streams.journal import Damaged, Record

Subsystem = Literal["task-routing", "verification-allocation"]
Result = Literal["succeeded", "failed", "rejected", "abstained", "unknown"]


class Observed(NamedTuple):
    """What the shadowed process did."""

    choice: str
    at_s: float
    result: Result
    escaped: bool | None
    cost: dict[str, float]
    manifest: Manifest


@dataclass(frozen=True)
class Decision:
    subsystem: Subsystem
    output: dict[str, Any]
    at_s: float
    engine: str
    unit: Unit
    manifest: Manifest | None
    """The candidate that a verification plan is for."""
    shadow: str | None
    baseline: str | None
    propensities: list[float]
    observed: Observed | None

    @property
    def revision(self) -> str | None:
        return self.manifest.revision if self.manifest else self.unit.revision


class _Recorded(NamedTuple):
    output: dict[str, Any]
    at_s: float
    engine: str


def read_decisions(records: Iterable[Record]) -> Iterator[Decision]:
    """One pool's decisions about IDKMesh work: each unit's first route and each candidate's first panel."""
    journal = _Journal()
    for record in records:
        journal.add(record)
    first_manifests: dict[str, Manifest] = {}
    for manifest in journal.manifests.values():
        first_manifests.setdefault(manifest.unit_digest, manifest)
    for unit in journal.units.values():
        if recorded := journal.routes.get(unit.engine_id):
            yield journal.routing(recorded, unit, first_manifests.get(unit.digest))
    for manifest in journal.manifests.values():
        if (recorded := journal.panels.get(manifest.id)) and recorded.output["digest"] == manifest.digest:
            yield journal.verification(recorded, journal.units[manifest.unit_digest], manifest)


class _Journal:
    def __init__(self) -> None:
        self.units: dict[str, Unit] = {}
        self.manifests: dict[str, Manifest] = {}
        self.routes: dict[str, _Recorded] = {}
        self.panels: dict[str, _Recorded] = {}
        self._engine_ids: set[str] = set()
        self._changed_s: dict[str, float] = {}

    def add(self, record: Record) -> None:
        if not record.intact:
            raise Damaged(f"pool {record.pool!r}, offset {record.offset}: the decision record does not match its hash")
        for write in record.writes:
            if write.key.startswith(key_of(Unit)):
                unit = msgspec.msgpack.decode(write.value, type=Unit)
                self.units[unit.digest] = unit
                self._engine_ids.add(unit.engine_id)
            elif write.key.startswith(key_of(Manifest)):
                manifest = msgspec.msgpack.decode(write.value, type=Manifest)
                self.manifests[manifest.id], self._changed_s[manifest.id] = manifest, record.received_s
        for kind, text in zip(record.output_types, record.outputs, strict=True) if self.units else ():
            if kind in ("RouteDecision", "VerificationPlan"):
                self._note(_Recorded(json.loads(text), record.received_s, record.engine))

    def _note(self, recorded: _Recorded) -> None:
        """Keeps the first decision, or the first that chose somebody if that one had to wait."""
        output = recorded.output
        if output["work_unit_id"] not in self._engine_ids:
            return
        if output["type"] == "RouteDecision":
            table, name, picks = self.routes, output["work_unit_id"], "assignments"
            opening = any(assignment["attempt"] == 1 for assignment in output[picks])
        else:
            table, name, picks = self.panels, output["candidate_id"], "verifier_ids"
            opening = bool(output[picks]) and output["stage"] == 1
        if name not in table or (opening and not table[name].output[picks]):
            table[name] = recorded

    def routing(self, recorded: _Recorded, unit: Unit, manifest: Manifest | None) -> Decision:
        picks = recorded.output["assignments"][:1]
        observed = None
        if manifest is not None:
            observed = self._observed(manifest, _worker(manifest.worker_id), manifest.cost)
        return Decision(
            "task-routing",
            *recorded,
            unit=unit,
            manifest=None,
            shadow=_worker(picks[0]["worker_id"]) if picks else None,
            baseline=_worker(unit.baseline_worker) if unit.baseline_worker else None,
            propensities=[pick["propensity"] for pick in picks],
            observed=observed,
        )

    def verification(self, recorded: _Recorded, unit: Unit, manifest: Manifest) -> Decision:
        observed = None
        if manifest.reports:
            costs = [report.cost for report in manifest.reports.values()]
            measured = set(costs[0]).intersection(*costs)
            cost = {key: sum(each[key] for each in costs) for key in measured}
            observed = self._observed(manifest, _portfolio(manifest.reports), cost)
        chosen = recorded.output["verifier_ids"]
        return Decision(
            "verification-allocation",
            *recorded,
            unit=unit,
            manifest=manifest,
            shadow=_portfolio(chosen) if chosen else None,
            baseline=_portfolio(plan.verifier_id for plan in unit.plans) if unit.plans else None,
            propensities=recorded.output["propensities"],
            observed=observed,
        )

    def _observed(self, manifest: Manifest, choice: str, cost: dict[str, float]) -> Observed:
        result = _result(manifest)
        # A verification result is never ground truth, so without an `Outcome` an escape is unmeasured.
        escaped = result == "succeeded" and not all(manifest.good.values()) if manifest.good else None
        return Observed(choice, self._changed_s[manifest.id], result, escaped, cost, manifest)


def _result(manifest: Manifest) -> Result:
    verdicts = {report.verdict for report in manifest.reports.values()}
    if manifest.status != "succeeded":
        return "failed"
    if "reject" in verdicts:
        return "rejected"
    return "succeeded" if "accept" in verdicts else "abstained" if verdicts else "unknown"


def _worker(name: str) -> str:
    return f"connector:{name}"


def _portfolio(names: Iterable[str]) -> str:
    return "portfolio:" + "+".join(sorted(set(names)))
