"""What people owe a pool: escalations, reviews and audits, the most urgent first."""

from typing import Any

import msgspec

from ave_adapters.plain_text import indent, plural, show
from ave_core.errors import AveError
from ave_core.lifecycle.owed import AUDIT_REASON, MOST_AUDITS
from ave_core.links import pointer_in
from ave_core.text import duration
from replay.report.periods import present
from replay.state import only_pool, pool_at
from streams.journal import JournalReader

KINDS = ("escalations", "reviews", "audits")

Entry = dict[str, Any]


def inbox(reader: JournalReader, pool: str | None = None, limit: int | None = None) -> Entry:
    name = only_pool(reader, pool)
    found, notes = pool_at(reader, name, None)
    owed: Entry = found.inbox(limit) | {"notes": notes}
    return completed(reader, name, owed, earlier_audits(reader, name, owed["opened_offset"]), limit)


def earlier_audits(reader: JournalReader, pool: str, stop: int) -> list[Entry]:
    """The audits that an earlier release asked for before `stop` and had no answer to. It kept no list of them."""
    asked: dict[str, Entry] = {}
    answered: set[str] = set()
    time_s = None
    for record in reader.records(pool) if stop else ():
        if record.offset >= stop:
            break
        for text in record.outputs:
            if b'"audit":true' in text or b'"reasons":["audit ' in text or b'"kind":"window"' in text:
                output = msgspec.json.decode(text)
                if output.get("audit"):
                    asked[output["candidate_id"]] = _earlier_entry(output, time_s)
                elif output.get("kind") == "window":
                    if time_s is None:  # those before the first window are dated by it
                        asked = {
                            name: each | {"since_s": output["after"].get("time_s")} for name, each in asked.items()
                        }
                    time_s = output["after"].get("time_s")
                elif output.get("kind") == "outcome" and output["reasons"][0].startswith("audit "):
                    retracted = output["reasons"][0].startswith("audit retracted")
                    (answered.discard if retracted else answered.add)(output["subject"])
    return [entry for name, entry in asked.items() if name not in answered][-MOST_AUDITS:]


def _earlier_entry(advice: Entry, since_s: float | None) -> Entry:
    link, title = pointer_in(advice.get("meta"))
    entry = {key: advice.get(key) for key in ("candidate_id", "work_unit_id", "digest", "task_class", "risk")}
    return entry | {"reason": AUDIT_REASON, "link": link, "title": title, "since_s": since_s, "until_s": None}


def completed(reader: JournalReader, pool: str, owed: Entry, earlier: list[Entry], limit: int | None) -> Entry:
    """The pool's own lists, with the audits from before it kept any, and with each entry's age."""
    now_s, answered = present(reader, pool, owed["time_s"]), set(owed["answered_earlier"])
    forgotten_s = now_s - owed["horizon_s"]
    earlier = [
        one for one in earlier if one["candidate_id"] not in answered and (one["since_s"] or now_s) > forgotten_s
    ]
    lists = {kind: owed[kind] for kind in KINDS} | {"audits": [*earlier, *owed["audits"]][:limit]}
    notes = list(owed.get("notes", ()))
    if dropped := owed["dropped_audits"]:
        notes.append(
            f"The inbox keeps the latest {MOST_AUDITS:,} audits. {plural(dropped, 'older one')} left it unanswered."
        )
    return {
        "pool": pool,
        "offset": owed["offset"],
        "now_s": now_s,
        **{kind: [aged(each, now_s) for each in entries] for kind, entries in lists.items()},
        "totals": owed["totals"] | {"audits": owed["totals"]["audits"] + len(earlier)},
        "notes": notes,
    }


def aged(entry: Entry, now_s: float) -> Entry:
    """With `age_s` and `left_s`, which are None in a pool that has never been told the time."""
    since_s, until_s = entry.get("since_s"), entry.get("until_s")
    return entry | {
        "age_s": None if since_s is None else max(now_s - since_s, 0.0),
        "left_s": None if until_s is None else max(until_s - now_s, 0.0),
    }


_HOW = {
    "escalations": "answer with --accept ID or --reject ID",
    "reviews": "answer with --accept ID or --reject ID",
    "audits": "shown without AVE's advice; answer with --good ID or --defect ID",
}


def render(owed: Entry) -> str:
    total = sum(owed["totals"].values())
    lines = [f"Pool {show(owed['pool'])}: {f'{total:,} owed' if total else 'nothing is owed'}"]
    lines += [f"Note: {show(note)}" for note in owed["notes"]]
    for kind in filter(owed["totals"].get, KINDS):
        lines += ["", f"{kind.capitalize()}, {owed['totals'][kind]:,} ({_HOW[kind]})"]
        lines += indent(line for entry in owed[kind] for line in _lines(entry))
        if rest := owed["totals"][kind] - len(owed[kind]):
            lines.append(f"  and {rest:,} more; --limit shows them")
    return "\n".join(lines)


def _lines(entry: Entry) -> list[str]:
    facts = [
        entry["task_class"],
        entry["risk"] and f"{entry['risk']} risk",
        entry["age_s"] is not None and f"waiting {duration(entry['age_s'])}",
        entry["left_s"] is not None and f"{duration(entry['left_s'])} left",
    ]
    unmet = entry.get("unmet_validators")
    details = [
        entry["title"],
        entry["reason"] != AUDIT_REASON and entry["reason"],
        unmet and f"it cannot be accepted until these pass: {', '.join(unmet)}",
        entry["link"],
    ]
    head = f"{show(entry['candidate_id'])}  {show([fact for fact in facts if fact] or '')}".rstrip()
    return [head, *(f"    {show(detail)}" for detail in details if detail)]


def answer_to(owed: Entry, candidate_id: str, word: str, by: str, reason: str | None) -> Entry:
    """The event that answers an entry with `accept`, `reject`, `good` or `defect`."""
    escalations, reviews, audits = ([e for e in owed[kind] if e["candidate_id"] == candidate_id] for kind in KINDS)
    about, who = {"pool": owed["pool"], "candidate_id": candidate_id}, {"by": by, "reason": reason}
    if word in ("good", "defect"):
        if audits:
            return {"type": "Outcome", **about, "source": "audit", "good": word == "good", **who}
    elif escalations:
        if word == "accept" and (unmet := escalations[0]["unmet_validators"]):
            raise AveError(f"{show(candidate_id)} cannot be accepted until these pass: {show(unmet)}")
        return {"type": "HumanDecision", **about, "action": word, "digest": escalations[0]["digest"], **who}
    elif reviews:
        own = reviews if len(reviews) == 1 else [each for each in reviews if each["verifier_id"] == by]
        if not own:
            raise AveError(f"say whose review this is with --by: {show([each['verifier_id'] for each in reviews])}")
        asked = {key: own[0][key] for key in ("verifier_id", "digest", "run")}
        return {"type": "VerificationResult", **about, **asked, "verdict": word, "meta": who}
    if escalations or reviews or audits:
        raise AveError(f"answer {show(candidate_id)} with {'--good or --defect' if audits else '--accept or --reject'}")
    raise AveError(
        f"nothing is owed on {show(candidate_id)} in pool {show(owed['pool'])}; `ave explain` says where it stands. "
        "To overrule it, or to decide it after its time ran out, open its explanation on the dashboard"
    )
