"""One document's way in: who may send it, whether it is well formed, and what was waiting for it."""

import hashlib
import json
from typing import Any, TypeVar

import msgspec
from pydantic import BaseModel, ValidationError

from ave_adapters.files.documents import unique_keys
from ave_adapters.idkmesh import fleet_documents as fleet
from ave_adapters.idkmesh import work_documents as work
from ave_adapters.idkmesh.digests import digest
from ave_adapters.idkmesh.kinds import Kind, kind_of, kind_of_text
from ave_adapters.idkmesh.memory import Held, Memory
from ave_adapters.idkmesh.roster import Event, Roster
from ave_adapters.idkmesh.waiting import WaitingRoom
from ave_adapters.idkmesh.work import Missing, Work, manifest_key, unit_key
from ave_core import limits
from ave_core.errors import Refused
from ave_core.events.base import Input
from ave_core.events.parsing import Refusal, describe, parse_event
from streams.idkmesh import unwrap

M = TypeVar("M", bound=BaseModel)
Items = list[Input | Refusal]

_NOT_INPUT = {
    Kind.CANDIDATE_REFERENCE: "names no work unit or worker, so there is nothing to advise on; send its ResultManifest",
    Kind.REPORT: "describes other documents and is not evidence itself; send the votes or results behind it",
}
_REGISTRATIONS = ("Worker", "Verifier")


class Intake:
    def __init__(self, memory: Memory, room: WaitingRoom) -> None:
        self._memory, self._room = memory, room
        self._roster = Roster(memory)
        self._work = Work(memory, self._roster)

    def take(self, kind: Kind, raw: bytes, channel: str | None, source: str | None) -> Items:
        if channel not in (None, "control", kind.topic):
            return [self._refusal(kind, f"{kind.value}: belongs on the {kind.topic} topic, not {channel}", raw)]
        self._roster.pending.clear()
        items = self._apply(raw, channel in (None, "control"), source, waited=False)
        # Registrations go first, so that a candidate is planned with the verifiers that its results have shown.
        return sorted(items, key=lambda item: isinstance(item, Refusal) or item.type not in _REGISTRATIONS)

    def expire(self, held: Held) -> Refusal:
        reason = f"{held.label} (from {held.source}): {held.parent} did not arrive in time"
        return self._refusal(kind_of_text(held.raw), reason, held.raw, held.source)

    def _apply(self, raw: bytes, operator: bool, source: str | None, waited: bool) -> Items:
        kind, label = None, "document"
        try:
            document = _parse(raw)
            kind = kind_of(document)
            assert kind is not None, "only documents of a known kind are taken"
            label = _label(kind, document)
            try:
                events, parent = self._events(kind, document, operator)
            except Missing as missing:
                until_s = self._memory.now_s + self._memory.lag_s + self._memory.engine.policy.early_hold_s
                self._room.hold(Held(str(missing), label, raw, source, operator, until_s))
                return []
        except Refused as refusal:
            origin = f" (from {source})" if waited and source else ""
            return [self._refusal(kind, f"{label}{origin}: {refusal}", raw, source)]
        items = [parse_event(event | {"pool": self._memory.engine.name}) for event in events]
        released = self._room.take(parent) if parent else []
        # Manifests must find their unit's evaluator plans in force.
        for held in sorted(released, key=lambda held: not held.label.startswith(Kind.EVALUATOR_PLAN.value)):
            items += self._apply(held.raw, held.operator, held.source, waited=True)
        return items

    def _events(self, kind: Kind, document: Any, operator: bool) -> tuple[list[Event], str | None]:
        """The document's events, and the name under which others may be waiting for it."""
        match kind:
            case Kind.WORK_UNIT:
                unit = _read(work.WorkUnitDocument, document)
                return self._work.on_unit(unit, _digest(document)), unit_key(unit.id)
            case Kind.MANIFEST:
                manifest = _read(work.ManifestDocument, document)
                return self._work.on_manifest(manifest, _digest(document), operator), manifest_key(manifest.id)
            case Kind.RESULT:
                return self._work.on_result(_read(work.ResultDocument, document), _digest(document), operator), None
            case Kind.EVALUATOR_PLAN:
                return self._work.on_plan(_read(work.EvaluatorPlanDocument, document), _digest(document)), None
        return self._fleet_events(kind, document), None

    def _fleet_events(self, kind: Kind, document: Any) -> list[Event]:
        roster = self._roster
        match kind:
            case Kind.MAPPING:
                return roster.on_mapping(_read(fleet.MappingDocument, document))
            case Kind.CONNECTORS:
                return roster.on_connectors(_connectors(document))
            case Kind.OBSERVATION_POOL:
                return roster.on_observation_pool(_read(fleet.ObservationPoolDocument, document))
            case Kind.VERIFIER_PLAN:
                plan = _read(fleet.VerifierPlanDocument, document)
                return roster.on_plan(plan.verifier.id, [check.id for check in plan.checks])
            case Kind.GATE_AUDIT:
                return [_gate_audit(_read(fleet.GateAuditDocument, document))]
        raise Refused(_NOT_INPUT[kind])

    def _refusal(self, kind: Kind | None, reason: str, raw: bytes, source: str | None = None) -> Refusal:
        """Operators' documents can hold hidden plans, known answers and credentials, so they are never echoed."""
        secret = kind is None or kind.topic == "control" or work.SEEDED_NEGATIVE.encode() in raw
        return Refusal(reason.encode(errors="backslashreplace").decode(), raw, self._memory.engine.name, secret, source)


def _parse(raw: bytes) -> Any:
    """Python's own parse, on which IDKMesh computes its digests."""
    try:
        return unwrap(json.loads(raw, object_pairs_hook=unique_keys))
    except ValueError as error:
        raise Refused(str(error)) from None


def _digest(document: Any) -> str:
    try:
        return digest(document)
    except ValueError:
        raise Refused("holds NaN or an infinite number, which JSON does not have") from None


def _read(model: type[M], document: Any) -> M:
    try:
        return model.model_validate(document)
    except ValidationError as error:
        raise Refused(describe(error)) from None


def _connectors(document: Any) -> list[fleet.ConnectorDocument]:
    entries = document if isinstance(document, list) else [document]
    profiles = [_read(fleet.ConnectorDocument, entry) for entry in entries]
    try:
        fleet.require_distinct("connector id", (profile.id for profile in profiles))
    except ValueError as error:
        raise Refused(str(error)) from None
    return profiles


def _label(kind: Kind, document: Any) -> str:
    name = document.get("id", document.get("gate_id")) if isinstance(document, dict) else None
    return f"{kind.value} {name[: limits.NAME_CHARS]}" if isinstance(name, str) else kind.value


def _gate_audit(audit: fleet.GateAuditDocument) -> Event:
    """Ordered and named by its items, as `ave gate-audit` does it, so that the same votes count once."""
    items = [
        {"item_id": candidate.id, "good": candidate.ground_truth == "accept"}
        | ({"probe": True} if candidate.probe else {})
        | {"verdicts": {verifier.id: verifier.verdicts[candidate.id] for verifier in audit.verifiers}}
        for candidate in sorted(audit.candidates, key=lambda candidate: hashlib.sha256(candidate.id.encode()).digest())
    ]
    content = hashlib.sha256(msgspec.json.encode(items, order="sorted")).hexdigest()
    meta = {"idkmesh": {"gate_id": audit.gate_id, "evidence_class": audit.evidence_class}}
    return {"type": "GateAudit", "audit_id": f"audit-{content[:24]}", "items": items, "meta": meta}
