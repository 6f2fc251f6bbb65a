"""Cuts advice down to one member's own part, so that it learns nothing of who else works or checks."""

from collections.abc import Callable
from typing import Any, NamedTuple

import msgspec

from streams.identity.roles import Caller

Fields = dict[str, Any]


def _only(name: str, names: list[str]) -> list[str]:
    return [name] if name in names else []


def _entries(entries: list[Fields], key: str, name: str) -> list[Fields]:
    return [entry for entry in entries if entry[key] == name]


def _workers_in(route: Fields) -> set[str]:
    return {*(assignment["worker_id"] for assignment in route["assignments"]), *route["revoked_workers"]}


def _own_route(route: Fields, name: str) -> Fields:
    return route | {
        "assignments": _entries(route["assignments"], "worker_id", name),
        "revoked_workers": _only(name, route["revoked_workers"]),
        "reasons": [],
    }


def _verifiers_in(plan: Fields) -> set[str]:
    return {*plan["verifier_ids"], *plan["revoked_verifiers"]}


def _own_plan(plan: Fields, name: str) -> Fields:
    picks = zip(plan["verifier_ids"], plan["propensities"], strict=False)
    return plan | {
        "verifier_ids": _only(name, plan["verifier_ids"]),
        "propensities": [propensity for verifier, propensity in picks if verifier == name],
        "automatic": _only(name, plan["automatic"]),
        "revoked_verifiers": _only(name, plan["revoked_verifiers"]),
        "revoked_workers": [],
        "reasons": [],
    }


def _peers_in(allocation: Fields) -> set[str]:
    return {entry["peer_id"] for entry in (*allocation["assignments"], *allocation["fallbacks"])}


def _own_allocation(allocation: Fields, name: str) -> Fields:
    return allocation | {
        "assignments": _entries(allocation["assignments"], "peer_id", name),
        "fallbacks": _entries(allocation["fallbacks"], "peer_id", name),
        "missed_targets": [],
        "broken_caps": [],
        "counts": {},
    }


class Addressed(NamedTuple):
    names: Callable[[Fields], set[str]]
    """The members that an output of this type concerns."""
    part: Callable[[Fields, str], Fields]


ADDRESSED = {
    "RouteDecision": Addressed(_workers_in, _own_route),
    "VerificationPlan": Addressed(_verifiers_in, _own_plan),
    "CohortAllocation": Addressed(_peers_in, _own_allocation),
}
"""Any other type that a member may read is for its whole role."""


def _for_people(recommendation: bytes) -> bytes | None:
    """Only what is asked of people, or follows from their word. The reasons of the rest could give a probe away."""
    fields = msgspec.json.decode(recommendation)
    if fields["action"] == "escalate" or fields["basis"] == "human":
        return recommendation
    return msgspec.json.encode(fields | {"reasons": []}) if fields["audit"] else None


def type_of(output: bytes) -> str:
    """An output's `type` is its first field."""
    return output.split(b'"', 4)[3].decode()


def view(caller: Caller, output: bytes) -> bytes | None:
    """What the caller may read of an output in one of its pools, if anything."""
    kind = type_of(output)
    if kind not in caller.output_types:
        return None
    if caller.name is None or not caller.is_bound or caller.evidence:
        return output
    if kind not in ADDRESSED:
        return _for_people(output) if kind == "Recommendation" else output
    fields, addressed = msgspec.json.decode(output), ADDRESSED[kind]
    return msgspec.json.encode(addressed.part(fields, caller.name)) if caller.name in addressed.names(fields) else None
