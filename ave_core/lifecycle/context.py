"""What every step of the life cycle is handed: the state, the history, the model and the outputs so far."""

from collections import deque
from collections.abc import Mapping, Sequence
from typing import Any

import msgspec
from pydantic_core import from_json, to_json

from ave_core.decide.situation import Situation
from ave_core.draws import Dice
from ave_core.events.base import Input, Output
from ave_core.events.outputs import DeltaKind, EvidenceStateDelta
from ave_core.history import History
from ave_core.lifecycle import accounts
from ave_core.lifecycle.observer import Observer
from ave_core.lifecycle.precedent import Precedent
from ave_core.lifecycle.state import PoolState
from ave_core.model import learning
from ave_core.model.gate import observing
from ave_core.model.gate.summary import announcement
from ave_core.model.model import Model
from ave_core.records import Case, Unit, upgraded
from ave_core.timers import Timers

_encode = msgspec.msgpack.Encoder().encode
decode_unit = msgspec.msgpack.Decoder(Unit).decode
decode_case = msgspec.msgpack.Decoder(Case).decode
_decode_mark = msgspec.msgpack.Decoder(tuple[float, str]).decode


class Context:
    def __init__(self, state: PoolState, history: History) -> None:
        self.state = state
        self.history = history
        self.model = Model(state.evidence, state.workers, state.verifiers, state.policy)
        self.timers = Timers(state.timers)
        self.outputs: list[Output] = []
        self.observer: Observer | None = None
        self.precedent: Precedent | None = None
        """Set while an input that another engine version decided is applied again."""
        self.source: str | None = None
        self.lag_s = 0.0
        """How far the clock trails the wall while a backlog is worked off. Nobody hears of advice any sooner."""
        self.evaluator_plans: Mapping[str, Sequence[str]] = {}
        self.released: deque[tuple[Input, str | None]] = deque()
        """Held events whose parent has come."""
        self.may_route = False
        """Something has changed that could let deferred work through."""
        self.freed_verifiers: dict[str, None] = {}
        self.policy_changed()
        accounts.open_books(state)

    def policy_changed(self) -> None:
        self.policy = self.state.policy
        self.on = self.policy.mechanisms
        self.dice = Dice(self.state.seed)
        self.model.policy_changed()

    @property
    def wall_s(self) -> float:
        """The pool's time at which others hear of this step. Every wait for them counts from here."""
        return self.state.now_s + self.lag_s

    def situation(self) -> Situation:
        state = self.state
        return Situation(
            policy=self.policy,
            dice=self.dice,
            wall_s=state.now_s + self.lag_s,
            review=state.review,
            compute=state.compute,
            human=state.human,
            running=state.running,
            running_by_family=state.running_by_family,
            running_by_niche=state.running_by_niche,
            people_behind=self.model.has_target
            and (not state.human.admits() or state.evidence.gate.people_are_behind(self.policy, state.now_s)),
            explain=self.observer is not None,
        )

    def learn(self, case: Case) -> learning.Change:
        """Brings the evidence up to date with the case."""
        observing.update(self.model, case, self.state.now_s)
        self.announce_gate_news()
        change = learning.learn(self.model, case, self.state.now_s)
        self.announce_quarantines()
        return change

    def announce_quarantines(self) -> None:
        while self.model.newly_quarantined:
            name = self.model.newly_quarantined.pop(0)
            self.timers.set("q" + name, self.state.now_s + self.policy.quarantine_s)
            self.delta("verifier", name, {"quarantined": False}, {"quarantined": True}, "it keeps passing probes")

    def announce_gate_news(self) -> None:
        gate = self.state.evidence.gate
        while gate.news:
            subject, facts, reason = announcement(gate.news.pop(0), self.state.origin_s)
            self.delta("gate", subject or self.state.name, {}, facts, reason)

    def emit(self, model: type[Output], **fields: Any) -> None:
        self.publish(model, fields)

    def publish(self, model: type[Output], fields: dict[str, Any]) -> None:
        """Adds an output. It is `emit` for the frequent ones, where passing many keywords would cost as much again.

        A field that is left to its default costs less than one that is given, so callers add the rare ones as needed.
        """
        name = fields["pool"] = self.state.name
        offset = fields["offset"] = self.state.offset
        fields["id"] = f"{name}:{offset}:{len(self.outputs)}"
        self.outputs.append(model.__pydantic_validator__.validate_python(fields))

    def delta(self, kind: DeltaKind, subject: str, before: Any, after: Any, reason: str, meta: Any = None) -> None:
        fields = {"kind": kind, "subject": subject, "before": before, "after": after, "reasons": [reason]}
        if meta is not None:
            fields["meta"] = meta
        self.publish(EvidenceStateDelta, fields)

    def note(self, subject: str, reason: str, event: Input) -> None:
        """Answers an event that is in order but changes nothing."""
        self.delta("note", subject, {}, {}, reason, event.meta)

    def repeat(self, subject: str, event: Input) -> None:
        self.count("duplicates")
        self.note(subject, f"a repeat of an earlier {event.type}, counted once", event)

    def count(self, name: str) -> None:
        counts = self.state.counts
        counts[name] = counts.get(name, 0) + 1

    def find_unit(self, unit_id: str) -> Unit | None:
        unit = self.state.units.get(unit_id)
        if unit is None and (data := self.history.get("u" + unit_id)) is not None:
            unit = decode_unit(data)
            return unit if unit.keep_until_s >= self.state.now_s else None
        return unit

    def find_case(self, candidate_id: str) -> Case | None:
        case = self.state.cases.get(candidate_id)
        if case is None and (data := self.history.get("c" + candidate_id)) is not None:
            case = upgraded(decode_case(data))
            return case if case.keep_until_s >= self.state.now_s else None
        return case

    def shelve(self, record: Unit | Case) -> None:
        """Writes a settled record to the history, where it stays for the outcome horizon."""
        if isinstance(record, Case):
            accounts.settled(self.state, record)
        record.keep_until_s = self.state.now_s + self.policy.outcome_horizon_s
        key = ("u" if isinstance(record, Unit) else "c") + record.id
        self.history.put(key, _encode(record), self.state.now_s, record.keep_until_s)

    def mark(self, kind: str, subject: str, value: str = "") -> None:
        """Remembers a small fact for the outcome horizon."""
        until_s = self.state.now_s + self.policy.outcome_horizon_s
        self.history.put(f"m{kind} {subject}", _encode((until_s, value)), self.state.now_s, until_s)

    def marked(self, kind: str, subject: str) -> str | None:
        data = self.history.get(f"m{kind} {subject}")
        if data is None:
            return None
        until_s, value = _decode_mark(data)
        return value if until_s >= self.state.now_s else None


def pack_meta(event: Input) -> bytes | None:
    return None if event.meta is None else to_json(event.meta)


def echo_meta(fields: dict[str, Any], packed: bytes | None) -> dict[str, Any]:
    if packed is not None:
        fields["meta"] = from_json(packed)
    return fields


def time_of(event: Input) -> float | None:
    return None if event.at is None else event.at.timestamp()


def is_earlier(one_s: float | None, other_s: float | None) -> bool:
    """Whether two events' own dates show that the first was sent before the second."""
    return one_s is not None and other_s is not None and one_s < other_s
