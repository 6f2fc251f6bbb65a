"""Reads a cohort's folder into a `Cohort` event. Each fault is named with its file and field."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from ave_adapters.files import load_document
from ave_cli.cohort_files import layout
from ave_core.errors import AveError
from ave_core.events.cohorts import limits
from ave_core.events.cohorts.config import CohortConfig, DigLite, QualityDiversity
from ave_core.events.cohorts.events import Cohort
from ave_core.events.cohorts.peers import Known, Peer
from ave_core.events.parsing import describe

ModelT = TypeVar("ModelT", bound=BaseModel)
_CONTEXT_KEYS = ("lane", "known", "diagnostic_requested", "planning")
_FAULTS_SHOWN = 20


@dataclass(frozen=True)
class Folder:
    root: Path
    cohort: Cohort
    authored: dict[str, bytes]
    """Each peer's own contract, as it was saved."""
    skipped: list[str]
    """Sub-folders that hold no peer."""


def read_folder(root: Path, task: Path | None, generation: int, cohort_id: str | None = None) -> Folder:
    if not root.is_dir():
        raise AveError(f"{root}: is not a folder")
    config = _config(task or root / layout.TASK, required=task is not None)
    names = _peer_folders(root) if config.dig_runs(generation) else []
    peers, authored, faults = [], {}, []
    for name in names:
        try:
            source = _authored_contract(root / name)
            peers.append(_peer(root / name, name, source))
            if source:
                authored[name] = source.read_bytes()
        except AveError as error:
            faults.append(str(error))
    if faults:
        more = [f"and {len(faults) - _FAULTS_SHOWN} more"] if len(faults) > _FAULTS_SHOWN else []
        raise AveError("\n".join(faults[:_FAULTS_SHOWN] + more))
    fields: dict[str, Any] = {"cohort_id": cohort_id or root.resolve().name, "generation": generation}
    if (known := root / layout.KNOWN).exists():
        fields["known"] = _checked(Known, _mapping(known), known)
    cohort = _checked(Cohort, {"type": "Cohort", **fields, "config": config, "peers": peers}, root)
    tops = {name.partition("/")[0] for name in names}
    others = (path.name for path in root.iterdir() if names and path.is_dir() and not path.name.startswith("."))
    return Folder(root, cohort, authored, sorted(set(others) - tops))


def _config(path: Path, required: bool) -> CohortConfig:
    if not (required or path.exists()):
        return CohortConfig(quality_diversity=QualityDiversity(), dig_lite=DigLite())
    task = _mapping(path)
    return _checked(CohortConfig, {key: task[key] for key in CohortConfig.model_fields if key in task}, path)


def _peer_folders(root: Path) -> list[str]:
    def fail(error: OSError) -> None:
        raise error

    names = []
    for parent, folders, files in os.walk(root, onerror=fail):
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name != "__MACOSX")
        for file in sorted(files):
            meant = file.lower().replace(".yml", ".yaml")
            if meant in layout.PEER_FILES and meant not in files:
                raise AveError(f"{Path(parent, file)}: would not be read; rename it to {meant}")
        if Path(parent) != root and layout.PEER_FILES.intersection(files):
            names.append(Path(parent).relative_to(root).as_posix())
            folders.clear()
        if len(names) > limits.PEERS:
            raise AveError(f"{root}: holds more than the limit of {limits.PEERS} peers")
    if not names:
        raise AveError(f"{root}: has no peers; each peer needs a sub-folder with {layout.POOL} and {layout.REVIEWS}")
    return names


def _authored_contract(folder: Path) -> Path | None:
    """The file that holds the peer's own contract: after an allocation, the copy that was set aside."""
    selected, local = folder / layout.CONTRACT, folder / layout.LOCAL_CONTRACT
    if not selected.exists() or layout.is_untouched(content := selected.read_bytes()):
        return local if local.exists() else None
    resaved = b"cohort_qd_changed" in content and local.exists() and local.read_bytes() != content
    if layout.STAMP in content or resaved:
        raise AveError(
            f"{selected}: was edited after it was allocated; "
            f"move it over {layout.LOCAL_CONTRACT} to keep the edits, or delete it"
        )
    return selected


def _peer(folder: Path, name: str, contract: Path | None) -> Peer:
    """Adds one file at a time, so that a fault is laid to the file that brought it."""
    context = folder / layout.CONTEXT
    stated = _mapping(context) if context.exists() else {}
    if unknown := [key for key in stated if key not in _CONTEXT_KEYS]:
        raise AveError(f"{context}: {unknown[0]}: unknown field")
    peer = _checked(Peer, {"peer_id": name, **stated}, context if stated else folder)
    fields = {key: getattr(peer, key) for key in peer.model_fields_set}
    # Only a peer that reports on its planning may lack files.
    may_lack = peer.planning is not None or (folder / layout.FAILURE).exists()
    for key, path in (("candidates", folder / layout.POOL), ("reviews", folder / layout.REVIEWS)):
        if path.exists() or not may_lack:
            peer = _checked(Peer, {**fields, key: _listed(path, key)}, path)
            fields[key] = getattr(peer, key)
    return _checked(Peer, {**fields, "contract": _mapping(contract)}, contract) if contract else peer


def _listed(path: Path, key: str) -> object:
    document = load_document(path)
    if isinstance(document, list):
        return document
    if not isinstance(document, dict) or key not in document:
        raise AveError(f"{path}: {key}: is required")
    return document[key]


def _mapping(path: Path) -> dict[str, Any]:
    document = load_document(path)
    if not isinstance(document, dict):
        raise AveError(f"{path}: should be a mapping of keys to values")
    return document


def _checked(model: type[ModelT], data: dict[str, Any], path: Path) -> ModelT:
    try:
        return model.model_validate(data)
    except ValidationError as error:
        raise AveError(f"{path}: {describe(error)}") from None
