"""`Gate`: give it checks and a target, and call it on an item."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, Self, TypedDict, Unpack

from ave_core.errors import AveError
from ave_core.events.outputs import Action, Recommendation
from ave_core.library import history as histories
from ave_core.library.answers import Answer, answer_of, feature_of, verdict_of
from ave_core.library.calling import Check, Item, run_all, run_all_now
from ave_core.library.dialogue import ITEM_S, PATIENCE_S, Advice, Dialogue, Event
from ave_core.library.files import write_private

__all__ = ["Check", "Decision", "Gate"]

log = logging.getLogger(__name__)

Checks = Mapping[str, Check[Item] | Callable[[Item], object]]

_UNSPECIFIED = "unspecified"
_DEFAULT_POLICY = {
    "window_s": 60 * ITEM_S,
    "max_wait_s": PATIENCE_S,
    "outcome_horizon_s": PATIENCE_S,
    # Checks beyond the floor take a round each, so fewer rounds would escalate with useful checks still unasked.
    "max_stages": 100,
}


class About(TypedDict, total=False):
    """What a caller may say of an item. None says nothing."""

    id: str | int | None
    task_class: str | None
    worker: str | None
    features: Mapping[str, Any] | None
    risk: float | str | None


@dataclass(frozen=True)
class Decision:
    """True only if the item is accepted."""

    id: str
    action: Action
    """`accept`, `reject`, or `escalate` for an item that needs a person."""
    p_defect: float
    needs_label: bool
    """Whether a person should look at it: it was escalated, or drawn for a spot check."""
    cost: float
    answers: Mapping[str, Answer]
    """Of the checks that were asked, in order."""
    errors: Mapping[str, Exception]
    reasons: Sequence[str]

    def __bool__(self) -> bool:
        return self.action == "accept"


class Gate(Generic[Item]):
    """Accepts or rejects items with as few checks as it needs, and asks for a person where it must.

    Of what it accepts alone, at most `escape_target` is defective. Of what it rejects alone, at most
    `false_reject_target` is good, which is by default the same share. Other keywords are fields of `PolicyUpdate`.
    """

    def __init__(
        self,
        checks: Checks[Item],
        *,
        escape_target: float,
        false_reject_target: float | None = None,
        history: Any = None,
        seed: int = 0,
        **policy: Any,
    ) -> None:
        self._dialogue = Dialogue(seed)
        rejects = escape_target if false_reject_target is None else false_reject_target
        self.configure(**_DEFAULT_POLICY | policy, escape_target=escape_target, false_reject_target=rejects)
        self._register(checks)
        if history is not None:
            self.learn(history)

    def configure(self, **policy: Any) -> None:
        """Changes a target, or another field of `PolicyUpdate`."""
        if budgets := [name for name in policy if name.endswith("_capacity") or name == "pool"]:
            raise AveError(f"{budgets[0]}: a Gate answers every call at once, from one pool; use an Engine for this")
        self._dialogue.send([{"type": "PolicyUpdate", **policy}])

    def _register(self, checks: Checks[Item]) -> None:
        if not isinstance(checks, Mapping) or not checks:
            raise AveError("checks: should be a dict from a name to a function or a Check, with at least one")
        self._checks = {name: given if isinstance(given, Check) else Check(given) for name, given in checks.items()}
        events: list[Event] = []
        for name, check in self._checks.items():
            if not callable(check.function) or not (check.timeout_s is None or check.timeout_s > 0):
                raise AveError(f"the check {name!r} needs a function, and a timeout_s above zero or None")
            facts = {"family": check.family, "kind": check.kind, "cost": check.cost, "timeout_s": PATIENCE_S}
            validators = [name] if check.required else []
            events.append(
                {"type": "Verifier", "verifier_id": name, "available": True, "validators": validators} | facts
            )
        gone = [name for name in self._dialogue.book.checks if name not in checks]
        self._dialogue.send([*events, *({"type": "Verifier", "verifier_id": n, "available": False} for n in gone)])
        self._dialogue.book.checks = list(checks)

    def __call__(self, item: Item, **about: Unpack[About]) -> Decision:
        with self._deciding(about) as round_:
            while checks := round_.wanted():
                round_.report(run_all_now(checks, item))
            return round_.decision()

    async def acall(self, item: Item, **about: Unpack[About]) -> Decision:
        """The same for async callers, who may have many items open at once."""
        with self._deciding(about) as round_:
            while checks := round_.wanted():
                round_.report(await run_all(checks, item))
            return round_.decision()

    @contextmanager
    def _deciding(self, about: About) -> Iterator["_Round[Item]"]:
        if unknown := about.keys() - About.__annotations__.keys():
            raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
        said: dict[str, Any] = {key: value for key, value in about.items() if value is not None}
        unit = {
            "task_class": said.get("task_class", _UNSPECIFIED),
            "risk": said.get("risk", "low"),
            "features": {name: feature_of(value) for name, value in said.get("features", {}).items()} or None,
            "required_validators": [name for name, check in self._checks.items() if check.required],
        }
        name = self._dialogue.open(str(said["id"]) if "id" in said else None, said.get("worker", _UNSPECIFIED), unit)
        round_ = _Round(self._dialogue, self._checks, name)
        try:
            yield round_
        finally:
            self._dialogue.close(name, round_.last)

    def label(self, item: Decision | str | int, good: bool) -> None:
        """Tells the truth about an item, by its decision or its id. A second label corrects the first."""
        try:
            truth = verdict_of(good)
        except ValueError:
            truth = None
        if truth is None:
            raise AveError(f"good: should be True or False, and is {good!r:.60}")
        self._dialogue.label(item.id if isinstance(item, Decision) else str(item), truth)

    def learn(self, history: Any, *, truth: str = "truth", features: Sequence[str] = ()) -> None:
        """Learns from past items: a column for each check, and the truth of a random sample of them."""
        columns, voters = histories.columns_of(history), self._dialogue.book.voters
        found = {name for name in self._checks if histories.votes_in_digits(columns.get(name, ()))}
        items = histories.audit_items(columns, self._checks, found, truth, features, _UNSPECIFIED)
        self._dialogue.send(histories.audit_events(items))
        voters.difference_update(columns)
        voters.update(found)

    @property
    def labels_wanted(self) -> list[str]:
        """The ids of the items that need a label and have none yet, oldest first."""
        return self._dialogue.owed()

    def report(self) -> dict[str, Any]:
        """The evidence so far, as `ave state --json` gives it."""
        return self._dialogue.report()

    def save(self, path: str | Path) -> None:
        """Saves all that was learned, and no item or function. Even a power cut leaves the old file or the new."""
        try:
            write_private(Path(path), self._dialogue.dump())
        except OSError as error:  # It names a draft, which the caller has never heard of.
            raise OSError(error.errno, error.strerror, str(path)) from None

    @classmethod
    def load(cls, path: str | Path, checks: Checks[Item]) -> Self:
        """A check keeps its record by its name. Others may be added, and some left out."""
        gate = cls.__new__(cls)
        try:
            gate._dialogue = Dialogue.restore(Path(path).read_bytes())
        except AveError as error:
            raise AveError(f"{path}: {error}") from None
        gate._register(checks)
        return gate


class _Round(Generic[Item]):
    """One item on its way: the checks that the engine asks for, and their answers."""

    def __init__(self, dialogue: Dialogue, checks: Mapping[str, Check[Item]], name: str) -> None:
        self._dialogue, self._checks, self._name = dialogue, checks, name
        self._asking: list[str] = []
        self._answers: dict[str, Answer] = {}
        self._errors: dict[str, Exception] = {}
        self._cost = 0.0
        self.last: Advice | None = None

    def wanted(self) -> list[Check[Item]]:
        """None once the engine has decided."""
        self._asking = []
        for advice in self._dialogue.advice(self._name):
            self._asking = [] if isinstance(advice, Recommendation) else self._asking + advice.verifier_ids
            self.last = advice
        return [self._checks[name] for name in self._asking]

    def report(self, values: Sequence[object]) -> None:
        events = []
        for name, value in zip(self._asking, values, strict=True):
            answer = self._answers[name] = self._read(name, value)
            self._cost += answer.get("cost", self._checks[name].cost)
            events.append({"type": "VerificationResult", "candidate_id": self._name, "verifier_id": name, **answer})
        self._dialogue.send(events)

    def _read(self, name: str, value: object) -> Answer:
        answer: Answer = {}
        if not isinstance(value, Exception):
            try:
                answer = answer_of(value, votes_in_digits=name in self._dialogue.book.voters)
                value = ValueError(f"it returned {value!r:.60}")
            except ValueError as error:
                value = error
        if "verdict" in answer or "score" in answer:
            return answer
        self._errors[name] = value
        log.warning("the check %r gave no answer on %r: %r", name, self._name, value)
        return answer | {"verdict": "error"}

    def decision(self) -> Decision:
        final = self.last
        assert isinstance(final, Recommendation), "every check that was asked for has answered"
        return Decision(
            id=self._name,
            action=final.action,
            p_defect=final.p_defect,
            needs_label=final.action == "escalate" or final.audit,
            cost=self._cost,
            answers=self._answers,
            errors=self._errors,
            reasons=final.reasons,
        )
