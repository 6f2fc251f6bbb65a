"""What an allocation changes in a cohort's folder."""

import json
import re
from pathlib import Path
from typing import Any

import yaml

from ave_cli.cohort_files import layout
from ave_cli.cohort_files.reading import Folder
from ave_cli.cohort_files.transaction import Changes, current
from ave_core.cohorts.allocation import Allocation
from ave_core.cohorts.labels import AXES, CELL_AXES
from ave_core.events.cohorts.events import PeerAssignment
from ave_core.events.cohorts.peers import Peer

_AUTHOR = {"written_by": "ave allocate"}


class _Dumper(yaml.CSafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


# YAML 1.2 readers take `1e3` and `08` for numbers, so text like that is quoted too.
_Dumper.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"[-+]?[0-9.]+([eE][-+]?[0-9]+)?\Z"), list("+-.0123456789")
)


def as_yaml(data: dict[str, Any]) -> bytes:
    return yaml.dump(data, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=120, encoding="utf-8")


def report(allocation: Allocation) -> dict[str, Any]:
    """The content of `dig_cohort_allocation.yaml`."""
    return {
        "enabled": allocation.status == "allocated",
        "status": allocation.status,
        "peer_count": sum(one.contract is not None for one in allocation.assignments),
        "score": allocation.score,
        "optimal": allocation.optimal,
        "limits": allocation.limits,
        "counts": allocation.counts,
        "broken_caps": [one.model_dump() for one in allocation.broken_caps],
        "missed_targets": [one.model_dump() for one in allocation.missed_targets],
        "fallbacks": [one.model_dump() for one in allocation.fallbacks],
        "assignments": [_row(one) for one in allocation.assignments if one.contract is not None],
    }


def changes(folder: Folder, allocation: Allocation, report_yaml: bytes) -> Changes:
    """In order of writing: an authored contract is set aside before it is replaced, and the report comes last."""
    wanted: Changes = {}
    if allocation.status == "dig_off":
        return wanted
    peers = {peer.peer_id: peer for peer in folder.cohort.peers}
    for assignment in allocation.assignments:
        name = assignment.peer_id
        wanted |= _peer_files(folder.root / name, peers[name], assignment, folder.authored.get(name))
    wanted[folder.root / layout.REPORT] = report_yaml if allocation.status == "allocated" else None
    return wanted


def _peer_files(folder: Path, peer: Peer, assignment: PeerAssignment, authored: bytes | None) -> Changes:
    files: Changes = {}
    if assignment.contract == peer.contract:
        files[folder / layout.CONTRACT] = authored
    else:
        if authored is not None:
            files[folder / layout.LOCAL_CONTRACT] = authored
        files[folder / layout.CONTRACT] = layout.stamped(as_yaml(assignment.contract)) if assignment.contract else None
    files[folder / layout.PROMPT] = assignment.prompt.encode() if assignment.prompt else None
    earlier = current(folder / layout.FAILURE)
    if earlier is None or json.dumps(_AUTHOR)[1:-1].encode() in earlier:
        files[folder / layout.FAILURE] = _failure(peer, assignment) if assignment.launch in ("direct", "skip") else None
    return files


def _failure(peer: Peer, assignment: PeerAssignment) -> bytes:
    told = assignment.model_dump(include={"peer_id", "peer_index", "launch", "reason", "excluded", "warnings"})
    used = peer.planning.model_dump(exclude={"errors"}) if peer.planning else {}
    return json.dumps(_AUTHOR | told | used, indent=2, ensure_ascii=False).encode() + b"\n"


def _row(assignment: PeerAssignment) -> dict[str, Any]:
    contract = assignment.contract or {}
    labels = contract.get("canonical_labels")
    labels = labels if isinstance(labels, dict) else {}
    canonical_cell = {axis: labels.get(f"canonical_{axis}") for axis in CELL_AXES}
    return {
        "peer_index": assignment.peer_index,
        "peer_id": assignment.peer_id,
        "selected_candidate_id": assignment.selected_candidate_id,
        "variant_name": contract.get("variant_name"),
        "changed_from_local": assignment.changed_from_local,
        "reason": assignment.reason,
        "diversity_cell": canonical_cell if labels else contract.get("diversity_cell"),
        **{axis: labels.get(f"canonical_{axis}", contract.get(axis)) for axis in AXES[3:]},
        "raw_and_canonical_labels": labels,
        **assignment.model_dump(
            mode="json", include={"diagnostic_slot", "excluded", "warnings"}, exclude_defaults=True
        ),
    }
