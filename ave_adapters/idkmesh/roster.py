"""Registers workers and verifiers from an operator's documents. The mapping file has the last word."""

from typing import Any

from ave_adapters.idkmesh.fleet_documents import ConnectorDocument, MappingDocument, ObservationPoolDocument
from ave_adapters.idkmesh.memory import Connector, Memory, Relation
from ave_core import limits
from ave_core.errors import Refused
from ave_core.events.base import RISK_WORDS

UNKNOWN_VERIFIER_FAMILY = "unknown"
UNKNOWN_WORKER_FAMILY = "unknown-worker"
PRIVATE_DATA = ("data:confidential", "data:restricted")
_UNIT_KINDS = "coding testing review benchmarking documentation research integration governance other".split()  # noqa: SIM905
_VERIFIER_KINDS = {"human": "human", "system": "test"}

Event = dict[str, Any]


class Roster:
    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._use(MappingDocument.model_validate_json(memory.state.mapping))
        self.pending: dict[str, list[str]] = {}
        """The validators of verifiers registered for this input, which the engine has not applied yet."""

    def _use(self, mapping: MappingDocument) -> None:
        self.mapping = mapping
        self._workers_by_actor = {actor: name for name, worker in mapping.workers.items() for actor in worker.actors}

    def worker_id(self, actor_id: str) -> str:
        return self._workers_by_actor.get(actor_id, actor_id)

    def has_verifier(self, name: str) -> bool:
        return name in self.pending or name in self._memory.engine.verifiers

    def are_kin(self, worker_id: str, verifier_id: str) -> bool:
        """Whether the engine already knows them for one family."""
        engine = self._memory.engine
        worker, verifier = engine.workers.get(worker_id), engine.verifiers.get(verifier_id)
        return worker is not None and verifier is not None and worker.family == verifier.family

    def relation(self, worker_id: str, verifier_id: str) -> Relation | None:
        return self._memory.get(Relation, _pair(worker_id, verifier_id))

    def on_mapping(self, mapping: MappingDocument) -> list[Event]:
        state = self._memory.state
        state.mapping = mapping.model_dump_json(exclude_unset=True).encode()
        self._use(mapping)
        events = [self._worker(name) for name in dict.fromkeys([*state.connectors, *mapping.workers])]
        return events + [self._verifier(name) for name in mapping.verifiers]

    def on_connectors(self, documents: list[ConnectorDocument]) -> list[Event]:
        """Only agents attempt work. The other kinds are their tools."""
        agents = {document.id: document for document in documents if document.kind == "agent"}
        if len({document.id for document in documents}) < len(documents):
            raise Refused("id: two connectors share one")
        if len(agents.keys() | self._memory.state.connectors.keys()) > limits.WORKERS:
            raise Refused(f"the limit of {limits.WORKERS} workers is reached")
        return [self._connector(document) for document in agents.values()]

    def _connector(self, document: ConnectorDocument) -> Event:
        connectors, families = self._memory.state.connectors, document.independence
        connectors[document.id] = Connector(
            enabled=document.enabled,
            family=families.agent_family or families.provider_family,
            provider=families.provider_family,
            tiers=list(document.capabilities.tiers),
            task_classes=document.task_classes,
            tools=document.capabilities.tools,
            max_risk=document.max_risk,
            external=document.policy.external_processing,
            paid=document.policy.project_spend_usd_max > 0,
            capacity=document.policy.max_concurrency,
        )
        return self._worker(document.id)

    def on_author(self, worker_id: str) -> list[Event]:
        """A worker that is known only from its manifests is learned about, but given no work."""
        workers = self._memory.engine.workers
        return [] if worker_id in workers or len(workers) >= limits.WORKERS else [self._worker(worker_id)]

    def capabilities(self, name: str) -> list[str]:
        connector, mapped = self._memory.state.connectors.get(name), self.mapping.workers.get(name)
        own = [*connector.tools, *(() if connector.external else PRIVATE_DATA)] if connector else []
        return list(dict.fromkeys([*own, *((mapped and mapped.capabilities) or ())]))

    def _worker(self, name: str) -> Event:
        event: Event = {"type": "Worker", "worker_id": name}
        connector, mapped = self._memory.state.connectors.get(name), self.mapping.workers.get(name)
        if name not in self._memory.engine.workers:
            event |= {"family": UNKNOWN_WORKER_FAMILY, "available": bool(mapped and mapped.capabilities is not None)}
        if connector is not None:
            event |= {
                "available": connector.enabled,
                "capacity": connector.capacity,
                "max_risk": RISK_WORDS[connector.max_risk],
                "hosted": connector.external,
                "skills": self._skills(connector),
            }
            event |= {key: value for key in ("family", "provider") if (value := getattr(connector, key))}
        if mapped is not None:
            event |= mapped.model_dump(exclude_none=True, exclude={"actors"})
        if connector is not None:
            event["capabilities"] = self.capabilities(name)
        return event

    def _skills(self, connector: Connector) -> dict[str, float]:
        if not connector.task_classes:
            return {}
        others = dict.fromkeys(map(self.mapping.task_class, _UNIT_KINDS), 0.0)
        return others | dict.fromkeys(map(self.mapping.task_class, connector.task_classes), 1.0)

    def on_observation_pool(self, pool: ObservationPoolDocument) -> list[Event]:
        events = []
        worker_id = self.worker_id(pool.worker_id)
        for seen in pool.verifier_candidates:
            independent, shared = seen.independence.independent_from_worker, seen.independence.shared_model_family
            if shared or not independent or self.relation(worker_id, seen.id):
                self._memory.put(_pair(worker_id, seen.id), Relation(independent, shared))
            events.append(
                self._verifier(
                    seen.id,
                    family=seen.family,
                    provider=seen.provider_family,
                    cost=seen.review_units,
                    validators=seen.supported_validator_ids,
                    available=seen.available and not seen.reliability.known_bad_probe_breaches,
                )
            )
        return events

    def on_plan(self, name: str, validators: list[str]) -> list[Event]:
        """An evaluator plan or verifier plan says that its verifier runs these."""
        return self._widen(name, validators, None)

    def on_result(self, name: str, actor_type: str, validators: list[str]) -> list[Event]:
        """Where nobody has declared a verifier's validators, its results show them."""
        if self.has_verifier(name) and name not in self._memory.state.inferred:
            return []
        return self._widen(name, validators, _VERIFIER_KINDS.get(actor_type))

    def on_probe(self, name: str) -> list[Event]:
        """A breach must be remembered, but a probe is no reason to ask its verifier about real work."""
        if self.has_verifier(name):
            return []
        event = self._verifier(name, available=False)
        if name in self._memory.state.inferred:
            self._memory.state.inferred[name] = False
        return [event]

    def _widen(self, name: str, validators: list[str], kind: str | None) -> list[Event]:
        inferred, known = self._memory.state.inferred, self._memory.engine.verifiers.get(name)
        if (mapped := self.mapping.verifiers.get(name)) and mapped.validators is not None:
            return []
        before = self.pending.get(name, list(known.validators) if known else None)
        after = list(dict.fromkeys([*(before or ()), *validators]))[: limits.LIST_ITEMS]
        dormant = inferred.get(name) is False
        if after == before and not dormant:
            return []
        event = self._verifier(name, kind=kind if before is None else None, available=dormant or None)
        if dormant:
            inferred[name] = True
        self.pending[name] = after
        return [event | {"validators": after}]

    def _verifier(self, name: str, **declared: Any) -> Event:
        inferred, mapped = self._memory.state.inferred, self.mapping.verifiers.get(name)
        event: Event = {"type": "Verifier", "verifier_id": name}
        if not self.has_verifier(name):
            event["family"] = UNKNOWN_VERIFIER_FAMILY
            # Past the limit the engine refuses the event, and nothing of it may stay here.
            if len(self._memory.engine.verifiers) + len(self.pending) < limits.VERIFIERS:
                self.pending[name], inferred[name] = [], True
        event |= {key: value for key, value in declared.items() if value is not None}
        if mapped is not None:
            event |= mapped.model_dump(exclude_none=True)
        if "validators" in event:
            inferred.pop(name, None)
        return event


def _pair(worker_id: str, verifier_id: str) -> str:
    return f"{len(worker_id)} {worker_id} {verifier_id}"
