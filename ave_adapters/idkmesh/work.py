"""Turns work units, evaluator plans, manifests and results into events. Each is checked before anything changes."""

from typing import Any

from ave_adapters.idkmesh import bindings
from ave_adapters.idkmesh.baseline import baseline_worker
from ave_adapters.idkmesh.digests import short
from ave_adapters.idkmesh.memory import Latest, Manifest, Memory, Plan, Report, Unit
from ave_adapters.idkmesh.roster import PRIVATE_DATA, Event, Roster
from ave_adapters.idkmesh.work_documents import (
    EvaluatorPlanDocument,
    ManifestDocument,
    ResultDocument,
    WorkUnitDocument,
)
from ave_core import limits
from ave_core.errors import Refused

PLANS_PER_UNIT = 32
_VOTES = {"accept_candidate": "accept", "reject_candidate": "reject"}
_COSTS = {"compute_units": "compute_units", "human_minutes": "human_attention_units"}
_OTHER_REVISION_ANOMALY = 0.5


class Missing(Exception):
    """The document is bound to one that has not come yet."""


def unit_key(unit_id: str) -> str:
    return f"work unit {unit_id}"


def manifest_key(manifest_id: str) -> str:
    return f"manifest {manifest_id}"


class Work:
    def __init__(self, memory: Memory, roster: Roster) -> None:
        self._memory, self._roster = memory, roster

    def on_unit(self, document: WorkUnitDocument, digest: str) -> list[Event]:
        memory, mapping, policy = self._memory, self._roster.mapping, document.verification_policy
        capabilities = _capabilities(document)
        unit = memory.get(Unit, digest)
        if unit is None:
            # Content changes without a version bump, and each content is a unit of its own.
            taken = memory.get(Latest, document.id) is not None or memory.has_unit(document.id)
            unit = Unit(
                id=document.id,
                version=document.version,
                digest=digest,
                engine_id=f"{document.id}@{short(digest)}" if taken else document.id,
                revision=document.provenance.source_revision,
                validators=list(dict.fromkeys(item.id for item in document.validators if item.required)),
                independent=policy.independent_from_worker,
                risk_class=document.security.risk_class,
                repository=document.repository or mapping.repository,
                baseline_worker=baseline_worker(document, memory.state.connectors, self._roster),
            )
        self._keep(unit)
        memory.put(unit.id, Latest(digest))
        failure = document.failure_semantics
        event = {
            "type": "WorkUnit",
            "work_unit_id": unit.engine_id,
            "task_class": mapping.task_class(document.kind),
            "risk": unit.risk_class,
            "max_attempts": min(failure.max_attempts, limits.ATTEMPTS) if failure.retryable else 1,
            "required_capabilities": capabilities,
            "required_validators": unit.validators,
            "min_families": max(1, policy.minimum_independent_verifiers, policy.quorum or 0),
            # These strategies are stated in prose, which only a person can apply.
            "human_checkpoint": policy.strategy in ("threshold", "custom"),
            "meta": {"idkmesh": {"work_unit_id": unit.id, "work_unit_version": unit.version, "digest": digest}},
        }
        return [event]

    def on_plan(self, document: EvaluatorPlanDocument, digest: str) -> list[Event]:
        binding, validators = document.binding, document.required_validator_ids
        unit = self._unit(bindings.PLAN_RULE, binding.work_unit_id, binding.work_unit_digest)
        bindings.check_plan(document, unit)
        if all(plan.digest != digest for plan in unit.plans):
            unit.plans.append(Plan(document.id, digest, document.verifier.id, validators))
        if len(unit.plans) > PLANS_PER_UNIT or len(_required_validators(unit)) > limits.LIST_ITEMS:
            raise Refused(f"the limit of {PLANS_PER_UNIT} plans or {limits.LIST_ITEMS} validators a unit is reached")
        unit.revision = binding.source_revision
        self._keep(unit)
        return self._roster.on_plan(document.verifier.id, validators)

    def on_manifest(self, document: ManifestDocument, digest: str, operator: bool) -> list[Event]:
        provenance = document.provenance
        unit = self._unit(bindings.MANIFEST_RULE, document.work_unit_id, provenance.work_unit_digest)
        known = self._memory.get(Manifest, document.id)
        if known is not None:
            if known.digest != digest:
                raise Refused(f"id: already names a manifest with the digest {known.digest}; this one has {digest}")
            return [known.candidate] if known.candidate else []
        bindings.check_manifest(document, unit)
        worker_id, revision = self._roster.worker_id(document.worker.id), provenance.source_revision
        event: Event = {"work_unit_id": unit.engine_id, "worker_id": worker_id}
        if document.status == "succeeded":
            event |= {"type": "Candidate", "candidate_id": document.id, "digest": digest}
            event["required_validators"] = _required_validators(unit)
            event["provenance_anomaly"] = 0.0 if unit.revision in (None, revision) else _OTHER_REVISION_ANOMALY
        else:
            event |= {"type": "AttemptEnded", "reason": "gave_up" if document.status == "failed" else "infra"}
        manifest = Manifest(
            id=document.id,
            digest=digest,
            unit_digest=unit.digest,
            attempt=document.attempt,
            revision=revision,
            actor_id=document.worker.id,
            worker_id=worker_id,
            status=document.status,
            requested_validators=document.verification_request.expected_validator_ids,
            cost=_cost(document.resources),
            candidate=event if document.status == "succeeded" else None,
        )
        self._memory.put(manifest.id, manifest)
        # Two are enough to show that no plan can match them all.
        unit.attempted_revisions = list(dict.fromkeys([*unit.attempted_revisions, revision]))[:2]
        self._keep(unit)
        return [*(self._roster.on_author(worker_id) if operator else ()), event]

    def on_result(self, document: ResultDocument, digest: str, operator: bool) -> list[Event]:
        manifest = self._memory.get(Manifest, document.result_manifest_id)
        try:
            unit = self._unit(bindings.RESULT_RULE, document.work_unit_id, document.provenance.work_unit_digest)
        except Missing:
            if manifest is None:
                raise Missing(manifest_key(document.result_manifest_id)) from None
            raise Refused(f"{bindings.RESULT_RULE}: manifest {manifest.id} is for another work unit") from None
        if manifest is None:
            raise Missing(manifest_key(document.result_manifest_id))
        bindings.check_result(document, manifest, unit)
        roster, verifier_id = self._roster, document.verifier.id
        independent, shared = document.independence.independent_from_worker, document.independence.shared_model_family
        if relation := roster.relation(manifest.worker_id, verifier_id):
            independent, shared = independent and relation.independent, shared or relation.shared_model_family
        is_author = verifier_id == manifest.actor_id or roster.worker_id(verifier_id) == manifest.worker_id
        # A probe is no vote on this worker, so it needs no independence.
        bindings.check_independence(
            document, unit, is_author=is_author, independent=independent or document.seeded_negative
        )
        if document.seeded_negative:
            return self._probe(document, digest, operator)
        bindings.check_verdict(document, manifest, unit)
        if manifest.candidate is None:
            raise Refused(f"manifest {manifest.id} has the status {manifest.status}, so there is no candidate to judge")
        return self._vote(document, manifest, operator, related=shared or not independent)

    def _vote(self, document: ResultDocument, manifest: Manifest, operator: bool, related: bool) -> list[Event]:
        verifier, verdict = document.verifier, _verdict(document)
        if len(manifest.reports) < limits.VERIFIERS:
            earlier = manifest.reports.get(verifier.id)
            if earlier is None or earlier.verdict == "error":
                manifest.reports[verifier.id] = Report(verdict, _cost(document.resources))
                self._memory.put(manifest.id, manifest)
        meta = {
            "id": document.id,
            "status": document.status,
            "recommendation": document.decision_support.recommendation,
        }
        if verdict == "accept" and related and not self._roster.are_kin(manifest.worker_id, verifier.id):
            # The engine would take this pass for an independent family's.
            verdict, meta["not_counted"] = "error", "the verifier is related to the worker"
        event = {
            "type": "VerificationResult",
            "candidate_id": manifest.id,
            "verifier_id": verifier.id,
            "verdict": verdict,
            "digest": manifest.digest,
            "validators": document.checks_that("failed") if verdict == "reject" else document.passed,
            "meta": {"idkmesh": meta},
        }
        checked = [check.id for check in document.checks]
        return [*(self._roster.on_result(verifier.id, verifier.type, checked) if operator else ()), event]

    def _probe(self, document: ResultDocument, digest: str, operator: bool) -> list[Event]:
        """One known-bad item with this verifier's verdict alone. It can only lower the trust in that verifier."""
        verifier_id, verdict = document.verifier.id, _verdict(document)
        if verdict == "error":
            raise Refused("a seeded negative that neither accepts nor rejects says nothing about its verifier")
        if not operator and not self._roster.has_verifier(verifier_id):
            raise Refused(f"a seeded negative measures its verifier, and no operator has registered {verifier_id}")
        item = {"item_id": document.id, "good": False, "probe": True, "verdicts": {verifier_id: verdict}}
        event = {"type": "GateAudit", "audit_id": f"seeded-negative-{digest}", "items": [item]}
        return [*self._roster.on_probe(verifier_id), event | {"meta": {"idkmesh": {"seeded_negative": document.id}}}]

    def _unit(self, rule: str, unit_id: str, digest: str) -> Unit:
        if (unit := self._memory.get(Unit, digest)) is not None:
            return unit
        if (latest := self._memory.get(Latest, unit_id)) is not None:
            bindings.require_same(rule, "work_unit_digest", digest, unit_key(unit_id), latest.digest)
        raise Missing(unit_key(unit_id))

    def _keep(self, unit: Unit) -> None:
        self._memory.put(unit.digest, unit)
        self._memory.name_plans(unit)


def _capabilities(document: WorkUnitDocument) -> list[str]:
    """Security demands become capabilities, so that the engine's hard filter applies them."""
    security, names = document.security, list(document.requirements.capabilities)
    if (data := f"data:{security.data_classification}") in PRIVATE_DATA:
        names.append(data)
    if security.minimum_worker_trust in ("trusted", "attested"):
        names.append(f"trust:{security.minimum_worker_trust}")
    if document.requirements.resources.gpu == "required":
        names.append("gpu")
    if len(names) > limits.LIST_ITEMS:
        raise Refused(f"requirements.capabilities: more than the limit of {limits.LIST_ITEMS}")
    return list(dict.fromkeys(names))


def _required_validators(unit: Unit) -> list[str]:
    """Never those that a manifest requests: a worker does not choose its evaluator."""
    return list(dict.fromkeys([*unit.validators, *(name for plan in unit.plans for name in plan.validators)]))


def _verdict(document: ResultDocument) -> str:
    """`error` is the engine's word for an answer that is no vote."""
    finished = document.status in ("passed", "failed")
    return _VOTES.get(document.decision_support.recommendation, "error") if finished else "error"


def _cost(resources: dict[str, Any]) -> dict[str, float]:
    given = {name: resources.get(key) for key, name in _COSTS.items()}
    return {name: float(n) for name, n in given.items() if isinstance(n, int | float) and 0 <= n <= limits.AMOUNT}
