"""Where a story's candidates and its unit stand now. The page and `ave explain` both show this, and derive nothing."""

from dataclasses import dataclass, field
from typing import Any

from ave_adapters.plain_text import percent
from ave_core.lifecycle.precedent import WITHDRAWALS

Fields = dict[str, Any]

_ADVICE, _FINDINGS = ("VerificationPlan", "Recommendation"), ("outcome", "probe")
_BY_RULING = ", by a person's decision"
_STATUSES = {"accept": "accepted", "reject": "rejected", "escalate": "escalated"}


@dataclass(slots=True)
class _Candidate:
    id: str
    status: str = "checking"
    advice: Fields = field(default_factory=dict)
    """The latest plan or recommendation."""
    person: Fields = field(default_factory=dict)
    """The `HumanDecision` behind it, if one is."""
    audit_drawn: bool = False
    probe: bool = False
    outcomes: dict[str, str] = field(default_factory=dict)
    """The finding that stands, by source, in the pool's own words."""
    once_accepted: bool = False

    def follow(self, output: Fields, cause: Fields) -> None:
        if output["type"] == "Recommendation":
            basis = output.get("basis")
            self.status = "withdrawn" if basis in WITHDRAWALS else _STATUSES.get(output.get("action", ""), "checking")
            self.person = cause if basis == "human" and cause.get("type") == "HumanDecision" else {}
            self.audit_drawn |= bool(output.get("audit"))
            self.advice = output
        elif output["type"] == "VerificationPlan":
            self.status, self.advice, self.person = "checking", output, {}
        elif output.get("kind") == "probe":
            self.probe = True
        elif output.get("kind") == "outcome":
            source, _, finding = "".join(output.get("reasons", ())[:1]).partition(" ")
            if finding.startswith("retracted"):
                self.outcomes.pop(source, None)
            elif source in ("audit", "incident"):
                self.outcomes[source] = finding
        self.once_accepted |= self.status == "accepted"

    def ruled(self, decision: Fields) -> None:
        """A person's decision answers an audit that is owed."""
        if self.audit_drawn and self.outcomes.get("audit", _BY_RULING).endswith(_BY_RULING):
            finding = "found it good" if decision.get("action") == "accept" else "found a defect"
            self.outcomes["audit"] = finding + _BY_RULING
            if decision.get("retracted"):
                del self.outcomes["audit"]

    @property
    def defects(self) -> list[str]:
        return [source for source, finding in self.outcomes.items() if finding.startswith("found a defect")]


def standing(steps: list[Fields]) -> Fields:
    candidates: dict[str, _Candidate] = {}
    routing = None
    for step in steps:
        cause, refused = step["input"] or {}, any(each.get("type") == "DeadLetter" for each in step["outputs"])
        if cause.get("type") == "HumanDecision" and not refused and cause["candidate_id"] in candidates:
            candidates[cause["candidate_id"]].ruled(cause)
        for output in step["outputs"]:
            if output.get("type") == "RouteDecision":
                routing = output
            elif output.get("type") in _ADVICE or output.get("kind") in _FINDINGS:
                name = output.get("candidate_id", output.get("subject"))
                candidates.setdefault(name, _Candidate(name)).follow(output, cause)
    return {
        "candidates": [_described(each) for each in candidates.values() if each.advice],
        "unit": routing and _unit(routing),
    }


def _unit(routing: Fields) -> Fields:
    workers = [each["worker_id"] for each in routing.get("assignments", ())]
    what = f"to {', '.join(workers)}" if workers else "; ".join(routing.get("reasons", ()))
    text = f"{what}, at offset {routing.get('offset')}"
    return {"work_unit_id": routing.get("work_unit_id"), "status": routing.get("status"), "text": text}


def _described(candidate: _Candidate) -> Fields:
    advice = candidate.advice
    return {
        "candidate_id": candidate.id,
        "status": candidate.status,
        **{key: advice.get(key) for key in ("basis", "revision", "offset", "digest", "p_defect")},
        "audit_owed": candidate.audit_drawn and "audit" not in candidate.outcomes,
        "defects": candidate.defects,
        "escaped": candidate.once_accepted and bool(candidate.defects) and not candidate.probe,
        "actions": _actions(candidate),
        "text": "; ".join(_clauses(candidate)),
    }


def _actions(candidate: _Candidate) -> list[str]:
    """What a person may still do about it."""
    actions = ["accept", "reject"]
    if candidate.advice.get("basis") != "timeout":  # a decision still counts after AVE gave up waiting for it
        actions = {"accepted": ["reject"], "rejected": ["accept"], "withdrawn": []}.get(candidate.status, actions)
    if candidate.defects or candidate.probe:  # the pool accepts nothing that it knows to be bad
        actions = [action for action in actions if action != "accept"]
    if "incident" in candidate.defects:
        return [*actions, "retract"]
    return [*actions, "report"] if candidate.status in ("accepted", "rejected") else actions


def _clauses(candidate: _Candidate) -> list[str]:
    advice = candidate.advice
    if advice["type"] == "VerificationPlan":
        why = f"asked {', '.join(advice.get('verifier_ids', ())) or 'nobody yet'}"
    elif advice.get("basis") == "evidence":
        why = f"P(defect) {percent(advice.get('p_defect'))}"
    elif advice.get("basis") == "human":
        why = f"decided by {_signature(candidate.person) or 'a person'}"
    else:
        why = "".join(advice.get("reasons", ())[-1:])
    clauses = [f"{why}, at offset {advice.get('offset')}"]
    if advice.get("revision", 1) > 1:
        clauses.append(f"revision {advice['revision']}")
    if candidate.probe:
        clauses.append("it is a probe")
    if candidate.audit_drawn and "audit" not in candidate.outcomes:
        clauses.append("an audit is owed")
    return clauses + [f"an {source} {finding}" for source, finding in candidate.outcomes.items()]


def _signature(event: Fields) -> str:
    by, reason = event.get("by"), event.get("reason")
    return f"{by or 'a person'} ({reason})" if reason else str(by or "")
