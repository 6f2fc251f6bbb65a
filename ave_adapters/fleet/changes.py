"""The fewest events that make a pool what its fleet file says."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import msgspec

from ave_adapters.fleet.file import Fleet
from ave_core.events.base import Input
from ave_core.events.control import Member, PolicyUpdate, Verifier, Worker
from ave_core.fleet import TIMEOUT_S, MemberState, VerifierState, WorkerState
from ave_core.lifecycle import control
from ave_core.lifecycle.state import PoolState
from ave_core.policy import NO_TARGET, TARGET_NAMES, Policy, switches


@dataclass
class Changes:
    events: list[Input] = field(default_factory=list)
    lines: list[str] = field(default_factory=list)
    """Each event in words."""
    warnings: list[str] = field(default_factory=list)

    def add(self, event: Input, line: str) -> None:
        self.events.append(event)
        self.lines.append(line)


def changes_for(fleet: Fleet, state: PoolState, keep_others: bool = False) -> Changes:
    """Within each section that the file has, an omitted field returns to its default and an omitted member retires."""
    found = Changes()
    if "policy" in fleet.sections:
        _policy(found, fleet, state.policy)
    for name, verifier in fleet.verifiers.items():
        _member(found, verifier, VerifierState(id=name, slot=0, family=""), state.verifiers.get(name))
    for name, worker in fleet.workers.items():
        _member(found, worker, WorkerState(id=name, slot=0, family=""), state.workers.get(name))
    # Last, so that their replacements are already there.
    if "workers" in fleet.sections and not keep_others:
        for name in _dropped(state.workers, fleet.workers):
            found.add(Worker(pool=fleet.pool, worker_id=name, available=False), f"retire worker {name!r}")
    if "verifiers" in fleet.sections and not keep_others:
        for name in _dropped(state.verifiers, fleet.verifiers):
            found.add(Verifier(pool=fleet.pool, verifier_id=name, available=False), f"retire verifier {name!r}")
    return found


def _dropped(registered: Mapping[str, MemberState], listed: Mapping[str, Member]) -> list[str]:
    return [name for name, member in registered.items() if member.available and name not in listed]


def _policy(found: Changes, fleet: Fleet, current: Policy) -> None:
    wanted = msgspec.structs.replace(Policy(), **control.changes(fleet.policy, Policy()))
    overlay = fleet.policy.mechanisms or {}
    wanted.mechanisms = switches(wanted.preset) | overlay
    new = {name: value for name, value in msgspec.structs.asdict(wanted).items() if value != getattr(current, name)}
    if not new:
        return
    shown = {name: (getattr(current, name), value) for name, value in new.items() if name != "mechanisms"}
    new |= {name: NO_TARGET for name in TARGET_NAMES if name in new and new[name] is None}
    if "preset" not in new:
        shown |= {n: (was, not was) for n, was in current.mechanisms.items() if was != wanted.mechanisms[n]}
    if "preset" in new or "mechanisms" in new:  # a preset resets every switch
        new |= {"preset": wanted.preset, "mechanisms": overlay}
    found.add(PolicyUpdate(pool=fleet.pool, **new), f"change policy: {_steps(shown)}")


def _member(found: Changes, event: Member, blank: MemberState, current: MemberState | None) -> None:
    kind = event.type.lower()
    subject = f"{kind} {blank.id!r}"
    if current is None:
        return found.add(event, f"add {subject}")
    wanted = msgspec.structs.replace(blank, **control.changes(event, blank))
    if wanted.timeout_s is None and current.timeout_s is not None:
        wanted.timeout_s = wanted.patience_s() if isinstance(wanted, VerifierState) else TIMEOUT_S
    steps = {}
    for name in type(event).model_fields:
        old, new = getattr(current, name, None), getattr(wanted, name, None)
        if old != new and new is None and name != "capacity":
            found.warnings.append(f"{subject} keeps its {name} {old!r}, which can be changed but not unset")
        elif old != new:
            steps[name] = old, new
    if steps:
        fields = {"pool": event.pool, f"{kind}_id": blank.id} | {name: new for name, (_, new) in steps.items()}
        found.add(type(event).model_validate(fields), f"change {subject}: {_steps(steps)}")


def _steps(steps: dict[str, tuple[Any, Any]]) -> str:
    def show(name: str, value: Any) -> str:
        if value is None:
            return "unlimited" if name.endswith("capacity") else "unset"
        return f"{value:g}" if isinstance(value, float) else repr(list(value) if isinstance(value, tuple) else value)

    return ", ".join(f"{name} {show(name, old)} -> {show(name, new)}" for name, (old, new) in steps.items())
