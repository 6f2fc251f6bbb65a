"""The events that the pool is still owed about a pull request.

Each call gives one round. The next round depends on how the pool answers, so the caller repeats it until none is left.
"""

import hashlib
from collections.abc import Iterator, Sequence
from typing import Any

from ave_adapters.github.facts import Note, Review
from ave_adapters.github.features import File, assess
from ave_adapters.github.journal import Event, noted
from ave_adapters.github.records import Head, reverted_in
from ave_adapters.github.results import Result
from ave_adapters.github.reviews import deciding
from ave_adapters.github.situation import Situation
from ave_core import limits

_VERDICTS = {"passed": "accept", "skipped": "skipped", "void": "error", "scored": None}
_ACTIONS = {"approved": "accept", "objected": "reject"}


def owed(now: Situation, files: Sequence[File] | None) -> list[Event]:
    """`files` are those of the pull request's head, where they could be fetched."""
    if events := list(_arrival(now, files)):
        return events
    head = now.change.head
    if head is not None:
        # Objections go first, so that no accept is published only to be revised.
        verdicts = sorted(
            [*_people(now, head), *_machines(now, head)], key=lambda event: event.get("verdict") != "reject"
        )
        if events := [*_audit(now, head), *verdicts] or [*_decision(now, head), *_incident(now, head)]:
            return events
    return list(_departure(now))


def needs_candidate(now: Situation) -> bool:
    """Whether the head is one that the pool should judge, and has never seen."""
    pull = now.pull
    is_ours = now.change.unit is not None or (now.book.began_s is not None and pull.created_s >= now.book.began_s)
    wanted = pull.state == "open" or (pull.state == "merged" and is_ours)
    return wanted and _known_head(now) is None


def _known_head(now: Situation) -> Head | None:
    place = now.pull.sha, now.pull.base
    return next((head for head in now.change.heads.values() if (head.sha, head.base) == place), None)


def _event(now: Situation, fields: Event, **note: Any) -> Event:
    stated = {name: value for name, value in fields.items() if value is not None}
    return noted(stated, Note(now.repository, number=now.pull.number, **note))


def _arrival(now: Situation, files: Sequence[File] | None) -> Iterator[Event]:
    change, known = now.change, _known_head(now)
    returns = known is not None and known.id != change.latest and now.pull.state in ("open", "merged")
    reopens = change.cancelled and now.pull.state == "open"
    if not (returns or reopens or needs_candidate(now)):
        return
    if change.unit is None:
        unit = {"type": "WorkUnit", "work_unit_id": now.unit_id, "task_class": now.repository}
        yield _event(now, unit | {"risk": now.roster.config.risk, "meta": {"url": now.pull.url}})
    elif change.cancelled:
        yield change.unit
    if known is None:
        yield _candidate(now, files)
    elif returns:
        yield known.event | {"supersedes": change.latest}


def _candidate(now: Situation, files: Sequence[File] | None) -> Event:
    pull = now.pull
    digest = pull.sha
    if any(head.sha == pull.sha for head in now.change.heads.values()):  # against another base, it is another change
        digest += f":{hashlib.sha256(pull.base.encode()).hexdigest()[:12]}"
    assessment = assess(now.roster, now.repository, pull, files)
    fields = {
        "type": "Candidate",
        "candidate_id": f"{now.unit_id}@{digest}",
        "work_unit_id": now.unit_id,
        "worker_id": now.roster.worker_of(pull.author) or f"github:{pull.author}",
        "digest": digest,
        "supersedes": now.change.latest or None,
        "risk": assessment.risk,
        "required_validators": assessment.required,
        "features": assessment.features,
        "meta": {"url": pull.url, "title": pull.title},
    }
    return _event(now, fields, sha=pull.sha, base=pull.base)


def _departure(now: Situation) -> Iterator[Event]:
    latest = now.change.heads.get(now.change.latest)
    if latest is None or now.change.cancelled or now.pull.state == "open":
        return
    if latest.action != "accept" and not (now.pull.state == "merged" and latest.action == "reject"):
        yield _event(now, {"type": "Cancel", "work_unit_id": now.unit_id})


def _tell(now: Situation, head: Head, topic: str, says: str, fields: Event) -> Iterator[Event]:
    """The event, unless it is the last thing that was said on its topic."""
    if head.said.get(topic, "") != says:
        digest = {} if fields["type"] == "Outcome" else {"digest": head.event["digest"]}
        yield _event(now, fields | {"candidate_id": head.id} | digest, topic=topic, says=says)


def _verdict(
    now: Situation, head: Head, verifier_id: str, verdict: str | None, run: int, **more: Any
) -> Iterator[Event]:
    fields = {
        "type": "VerificationResult",
        "verifier_id": verifier_id,
        "verdict": verdict,
        "run": min(run, limits.RUNS),
    }
    return _tell(now, head, f"{fields['run']} {verdict} {verifier_id}", "yes", fields | more)


def _machines(now: Situation, head: Head) -> Iterator[Event]:
    for name in now.roster.config.verifiers:
        if name not in now.links:
            if name in head.asked:  # it does not run in this repository, so nobody should wait for it
                yield from _verdict(now, head, name, "error", 1, cost=0)
            continue
        result = now.result(name, head)
        for run in range(1, min(result.failures, limits.RUNS) + 1):
            is_last = result.state == "failed" and run == result.failures
            yield from _verdict(now, head, name, "reject", run, **(_measures(result) if is_last else {}))
        if result.state in _VERDICTS:
            yield from _verdict(now, head, name, _VERDICTS[result.state], result.failures + 1, **_measures(result))
        if head.asked.get(name, 0) > result.failures and not _will_run(now, head, name, result):
            # The pool need not wait for a run that nobody will start. Should a person start it, it still counts.
            yield from _verdict(now, head, name, "error", result.failures + 1, cost=0)


def _will_run(now: Situation, head: Head, verifier_id: str, result: Result) -> bool:
    link, is_live = now.links[verifier_id], now.roster.config.mode == "live"
    if result.state == "failed":
        return is_live and link.rerun
    if result.state != "pending":
        return True
    if now.roster.verifiers[verifier_id].automatic:
        retargeted = now.change.retargeted
        return not (link.review and retargeted and retargeted.sha == head.sha)  # a change of base starts no bot
    return is_live


def _measures(result: Result) -> Event:
    return {"score": result.score, "cost": result.cost}


def _people(now: Situation, head: Head) -> Iterator[Event]:
    """People's reviews as one verifier's verdict. One that answers an escalation or an audit is the truth instead."""
    review = deciding(now.people_on(head))
    verdict = _ACTIONS[review.stance] if review else "error"  # a person's `error` withdraws their verdict
    is_answer = _wants_decision(head) or (head.action, verdict) == ("accept", "accept")
    if head.said.get("people") or not is_answer:
        fields = {"type": "VerificationResult", "verifier_id": now.roster.people, "verdict": verdict}
        yield from _tell(now, head, "people", verdict if review else "", fields)


def _wants_decision(head: Head) -> bool:
    return head.action == "escalate" or head.lapsed or bool(head.said.get("decision"))


def _audit(now: Situation, head: Head) -> Iterator[Event]:
    """A review that was among the evidence cannot also be the test of it, so an audit takes a later one."""
    if head.reviews_before_audit is None:
        return
    review = deciding([review for review in now.people_on(head) if review.id not in head.reviews_before_audit])
    fields = {"type": "Outcome", "source": "audit", "good": review is None or review.stance == "approved"}
    details = _by(review) if review else {"retracted": True}
    yield from _tell(now, head, "audit", review.stance if review else "", fields | details)


def _by(review: Review) -> Event:
    return {"by": review.login, "reason": f"GitHub review {review.id}"}


def _decision(now: Situation, head: Head) -> Iterator[Event]:
    """A review decides where AVE has escalated, and an approval overrules a failure that came before it."""
    standing = now.people_on(head)
    review = deciding(standing)
    action = _ACTIONS[review.stance] if review else ""
    decided, _, decider = head.said.get("decision", "").partition(" ")
    if decided == action and any((each.login, _ACTIONS[each.stance]) == (decider, decided) for each in standing):
        return
    if decided:
        retraction = {"type": "HumanDecision", "action": decided, "by": decider, "retracted": True}
        yield from _tell(now, head, "decision", "", retraction)
    if review is None or now.change.cancelled or (action == "accept" and now.unmet(head)):
        return
    overrules = (head.action, action) == ("reject", "accept") and head.postdates_doubt(review)
    if overrules or _wants_decision(head):
        fields = {"type": "HumanDecision", "action": action} | _by(review)
        yield from _tell(now, head, "decision", f"{action} {review.login}", fields)


def _incident(now: Situation, head: Head) -> Iterator[Event]:
    pull = now.pull
    reverted = pull.state == "merged" and f"#{pull.number}" in reverted_in(now.book)
    reason = "reverted" if reverted else f"labelled {pull.labels[0]}" if pull.labels else None
    fields = {"type": "Outcome", "source": "incident", "good": False, "reason": reason, "retracted": reason is None}
    return _tell(now, head, "incident", "yes" if reason else "", fields)
