"""Writes imported history: tables for `ave backtest`, and starting evidence for a pool."""

import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from ave_adapters.github.history import Label, Past, Row
from ave_adapters.github.roster import Roster
from ave_adapters.plain_text import moment
from ave_adapters.tables.writing import write_table
from ave_core import limits
from ave_core.events.control import Member

EVIDENCE = "evidence.jsonl"
_TRUTH: dict[Label, bool | None] = {
    "incident": False,
    "objected": False,
    "approved": True,
    "merged": True,
    "unknown": None,
}


class Item(NamedTuple):
    past: Past
    row: Row
    label: Label

    @property
    def id(self) -> str:
        return f"{self.past.repository}#{self.past.pull.number}@{self.row.sha}"

    @property
    def is_evidence(self) -> bool:
        """That nobody reverted a change shows only that nobody found a defect, so it earns no verifier any trust."""
        return self.label in ("incident", "objected", "approved") and bool(self.row.verdicts or self.row.scores)


def write_tables(folder: Path, roster: Roster, items: Sequence[Item]) -> None:
    authors = [item.past.pull.author for item in items]
    truths = [_TRUTH[item.label] for item in items]
    columns: dict[str, list[Any]] = {
        "item": [item.id for item in items],
        "truth": [None if truth is None else int(truth) for truth in truths],
        "task_class": [item.past.repository for item in items],
        "worker": [roster.worker_of(login) or f"github:{login}" for login in authors],
        "time": [moment(item.past.pull.created_s) for item in items],
        "ave_label": [item.label for item in items],
        "ave_url": [item.past.pull.url for item in items],
    }
    for part in ("verdicts", "scores", "costs", "features"):
        cells = [getattr(item.row, part) for item in items]
        for name in dict.fromkeys(name for cell in cells for name in cell):
            columns[f"{part}.{name}"] = [cell.get(name) for cell in cells]
    write_table(folder / "verdicts.csv", columns)
    heard = {name for item in items for name in (*item.row.verdicts, *item.row.scores)}
    _write_members(folder / "verifiers.csv", "verifier", {name: roster.verifiers[name] for name in sorted(heard)})
    _write_members(folder / "workers.csv", "worker", roster.workers)


def _write_members(path: Path, heading: str, members: Mapping[str, Member]) -> None:
    if not members:
        return path.unlink(missing_ok=True)
    families = [member.family for member in members.values()]
    costs = [1 if member.cost is None else member.cost for member in members.values()]
    write_table(path, {heading: list(members), "family": families, "cost": costs})


def write_evidence(folder: Path, pool: str, items: Sequence[Item]) -> int:
    """One `GateAudit` of the latest items that are evidence. Returns how many it holds."""
    entries = [
        {"item_id": item.id, "task_class": item.past.repository, "good": _TRUTH[item.label]}
        | {"verdicts": item.row.verdicts, "scores": item.row.scores, "features": item.row.features}
        for item in items
        if item.is_evidence
    ][-limits.GATE_AUDIT_ITEMS // 10 :]
    # Named by the repositories and not the content, so that a pool refuses a second import of the same history.
    name = hashlib.sha256(" ".join(sorted({item.past.repository for item in items})).encode()).hexdigest()[:12]
    audit = {"type": "GateAudit", "pool": pool, "audit_id": f"github-import-{name}", "items": entries}
    (folder / EVIDENCE).write_bytes(msgspec.json.encode(audit) + b"\n" if entries else b"")
    return len(entries)
