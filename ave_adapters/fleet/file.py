"""Reads a fleet file into the control events that it stands for."""

from collections.abc import Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from ave_adapters.files.documents import load_document
from ave_adapters.files.fields import as_meant
from ave_adapters.github.config import GitHub
from ave_adapters.github.roster import Roster, roster_of
from ave_adapters.idkmesh.kinds import kind_of
from ave_core import limits
from ave_core.errors import AveError
from ave_core.events.base import DEFAULT_POOL, Input
from ave_core.events.control import PolicyUpdate, Verifier, Worker
from ave_core.events.parsing import Refusal, describe, parse_event
from ave_core.events.work import WorkUnit

Event = TypeVar("Event", bound=Input)

_SECTIONS = ("pool", "policy", "workers", "verifiers", "work", "github")
_MOST = {"workers": limits.WORKERS, "verifiers": limits.VERIFIERS, "work": limits.TASK_CLASSES}
_PROBLEMS_SHOWN = 20


@dataclass(frozen=True)
class Fleet:
    pool: str
    policy: PolicyUpdate
    workers: dict[str, Worker]
    verifiers: dict[str, Verifier]
    work: dict[str, WorkUnit]
    """The kinds of work that the fleet is meant for. They are only checked against it, and never published."""
    sections: frozenset[str]
    """Those that the file has. It says nothing about the others."""
    github: Roster | None = None

    def events(self) -> list[Input]:
        """Verifiers come before workers, since a new worker may be given deferred work at once."""
        policy = [self.policy] if self.policy.model_fields_set - {"type", "pool"} else []
        return [*policy, *self.verifiers.values(), *self.workers.values()]


def is_fleet(document: Any) -> bool:
    """Tells a fleet from the events and the IDKMesh documents that a file may hold instead."""
    if not isinstance(document, dict) or "type" in document:
        return False
    return not document.keys().isdisjoint(("workers", "verifiers", "policy", "github")) and kind_of(document) is None


def load_fleet(path: str | Path) -> Fleet:
    return fleet_of(load_document(path), str(path))


def fleet_of(document: Any, source: str) -> Fleet:
    """Raises `AveError`, naming every entry and field at fault."""
    if not isinstance(document, dict) or "type" in document or document.keys() <= {"pool"}:
        raise AveError(f"{source}: a fleet file is a mapping with `workers`, `verifiers` and `policy`")
    pool = document.get("pool")
    tick = parse_event(as_meant({"type": "Tick", "pool": DEFAULT_POOL if pool is None else pool}))
    if isinstance(tick, Refusal):
        raise AveError(f"{source}: {tick.reason}")
    reader = _Reader(tick.pool)
    for key in document:
        if key not in _SECTIONS and not key.startswith("x-"):  # `x-` keys hold YAML anchors
            reader.problems.append(f"{key[:80]!r} is not a section{_guess(key, _SECTIONS)}")
    policy = reader.event(PolicyUpdate, "policy", document.get("policy"), {})
    workers = reader.section(Worker, "workers", "worker_id", document.get("workers"))
    verifiers = reader.section(Verifier, "verifiers", "verifier_id", document.get("verifiers"))
    work = reader.section(WorkUnit, "work", "work_unit_id", document.get("work"))
    github = None if reader.problems else reader.github(document.get("github"), workers, verifiers)
    if policy is None or reader.problems:
        shown = reader.problems[:_PROBLEMS_SHOWN]
        if rest := len(reader.problems) - len(shown):
            shown.append(f"and {rest} more")
        raise AveError(f"{source}: " + "\n  ".join(shown))
    sections = frozenset(name for name in _SECTIONS if document.get(name) is not None)
    members = (github.workers, github.verifiers) if github else (workers, verifiers)
    return Fleet(tick.pool, policy, *members, work, sections, github)


class _Reader:
    def __init__(self, pool: str) -> None:
        self.pool = pool
        self.problems: list[str] = []

    def section(self, model: type[Event], title: str, id_field: str, entries: Any) -> dict[str, Event]:
        events: dict[str, Event] = {}
        if isinstance(entries, dict | list) and len(entries) > _MOST[title]:
            self.problems.append(f"{title}: more than the limit of {_MOST[title]}")
            return events
        for name, fields in self._entries(title, id_field, entries):
            where = f"{title}.{name}" if name.isprintable() and len(name) <= 80 else f"{title}.{name[:80]!r}"
            if name in events:
                self.problems.append(f"{where}: appears twice")
            if model is WorkUnit and isinstance(fields, dict | None):
                fields = {"task_class": name} | (fields or {})
            if event := self.event(model, where, fields, {id_field: name}):
                events[name] = event
        return events

    def github(self, block: Any, workers: dict[str, Worker], verifiers: dict[str, Verifier]) -> Roster | None:
        if block is None:
            return None
        try:
            roster = roster_of(GitHub.model_validate(_without_blanks(block)), self.pool, workers, verifiers)
        except ValidationError as error:
            self.problems.append(f"github: {describe(error)}")
            return None
        self.problems += roster.faults()
        return roster

    def _entries(self, title: str, id_field: str, entries: Any) -> Iterator[tuple[str, Any]]:
        """A section maps ids to fields, or lists entries that hold their own id."""
        if isinstance(entries, dict):
            yield from entries.items()
        elif isinstance(entries, list):
            for number, entry in enumerate(entries, 1):
                key = id_field if isinstance(entry, dict) and id_field in entry else "id"
                if isinstance(entry, dict) and type(entry.get(key)) in (str, int):
                    yield str(entry[key]), {name: value for name, value in entry.items() if name != key}
                else:
                    self.problems.append(f"{title}: entry {number} should be a mapping with an `id`")
        elif entries is not None:
            self.problems.append(f"{title}: should map each id to its fields")

    def event(self, model: type[Event], where: str, fields: Any, identity: dict[str, str]) -> Event | None:
        if not isinstance(fields, dict | None):
            self.problems.append(f"{where}: should be a mapping of fields")
            return None
        fields = {name: value for name, value in (fields or {}).items() if value is not None}
        allowed = [name for name in model.model_fields if name not in (*Input.model_fields, *identity)]
        faults = [fault for name, value in fields.items() if (fault := _fault(name, value, allowed))]
        if "family" in allowed and "family" not in fields:
            faults.append("family: is required")
        if not faults:
            try:
                pool = {} if self.pool == DEFAULT_POOL else {"pool": self.pool}
                return model.model_validate(as_meant({"type": model.__name__, **pool, **identity, **fields}))
            except ValidationError as error:
                faults = [describe(error)]
        self.problems.append(f"{where}: {'; '.join(faults)}")
        return None


def _without_blanks(block: Any) -> Any:
    """A key with nothing after it is as good as absent."""
    return {key: value for key, value in block.items() if value is not None} if isinstance(block, dict) else block


def _fault(name: str, value: Any, allowed: list[str]) -> str | None:
    if name not in allowed:
        return f"{name[:80]!r} is not a field{_guess(name, allowed)}"
    if name == "seed":
        return "seed: is a secret, since it foretells verifiers and audits; send it in a PolicyUpdate of its own"
    if name == "version" and isinstance(value, float):
        return "version: put it in quotes, since 4.1 and 4.10 are the same number"
    return None


def _guess(word: str, known: list[str] | tuple[str, ...]) -> str:
    close = get_close_matches(word[:80].lower(), known, n=1)
    return f" (did you mean {close[0]}?)" if close else f" (expected {', '.join(known)})"
