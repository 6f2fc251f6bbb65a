"""What needs a person, worked out once from a pool's report for the page, the webhook and the metrics."""

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from ave_adapters.plain_text import plural
from ave_core.model.gate.wording import target_name
from ave_core.text import duration
from ave_web.backend import Report
from replay.report.lenience import lenient_spells

RECENT_S = 24 * 3600.0
"""For how long something that happened stays a concern."""

Severity = Literal["bad", "warn"]
_TARGET_TROUBLES: dict[str, tuple[str, Severity, str]] = {
    "over_target": ("over", "bad", "has been exceeded"),
    "target_unaudited": ("unanswered", "bad", "cannot be held while its audits go unanswered"),
    "target_out_of_reach": ("out_of_reach", "warn", "is out of these verifiers' reach, so people decide"),
}
"""By the kind of concern: the target's status, and what to say of it."""


class Concern(NamedTuple):
    kind: str
    severity: Severity
    text: str
    view: str | None
    """The page's view that has the details."""
    mark: int = 0
    """It rises when there is more of this than before, which is worth another alert."""


def concerns(report: Report, now_s: float) -> list[Concern]:
    """The worst first."""
    found = [*_owed(report, now_s), *_quality(report, now_s), *_flow(report, now_s), *_verifiers(report, now_s)]
    return sorted(found, key=lambda concern: concern.severity != "bad")


def _is_recent(time_s: float | None, now_s: float) -> bool:
    return time_s is None or now_s - time_s < RECENT_S


def _owed(report: Report, now_s: float) -> Iterator[Concern]:
    for kind, verb in (("escalations", "unresolved"), ("reviews", "owed"), ("audits", "owed")):
        if (owed := report["owed"][kind])["count"]:
            oldest = "" if owed["oldest_s"] is None else f", the oldest for {duration(now_s - owed['oldest_s'])}"
            yield Concern(kind, "warn", f"{plural(owed['count'], kind[:-1])} {verb}{oldest}", "inbox", owed["asked"])
    if report["calibration"] == "stale":
        yield Concern("stale", "bad", "Audits are going unanswered, so AVE cannot measure its escape rate", "inbox")


def _quality(report: Report, now_s: float) -> Iterator[Concern]:
    owed, gate = report["owed"], report["gate"]
    for kind, (status, severity, verb) in _TARGET_TROUBLES.items():
        if rows := [row for row in gate["targets"] if row["status"] == status]:
            names = [target_name(row["side"], row["scope"], row["target"]) for row in rows]
            yield Concern(kind, severity, f"{_some(names).capitalize()} {verb}", None, len(rows))
    if gate["people_behind"]:
        yield Concern("people_behind", "bad", "New work is deferred until people catch up", "inbox")
    if changes := [each for each in gate["changes"] if _is_recent(each["noticed_s"], now_s)]:
        yield Concern("shift", "warn", changes[-1]["text"], "verifiers", int(changes[-1]["noticed_s"] or 0))
    if owed["escaped"] and _is_recent(owed["last_escape_s"], now_s):
        yield Concern("escapes", "bad", f"{plural(owed['escaped'], 'defect')} escaped so far", None, owed["escaped"])


def _flow(report: Report, now_s: float) -> Iterator[Concern]:
    accounts, deferred = report["accounts"], report["deferred"]
    if (lost := accounts["lost"]) and _is_recent(accounts["last_lost_s"], now_s):
        total, shed = sum(lost.values()), lost.get("shed", 0)
        parts = " and ".join(
            f"{count:,} {word}" for count, word in ((shed, "shed"), (total - shed, "expired")) if count
        )
        text = f"Work is being lost: {parts} so far, of {plural(report['counts'].get('units', total), 'unit')}"
        yield Concern("lost", "bad" if shed else "warn", text, "load", total)
    if deferred and not (report["running"] or report["open_candidates"]):
        yield Concern("deferred", "bad", f"{plural(deferred, 'unit')} deferred, and nothing is running", "load", 1)
    elif deferred > report["running"] + report["open_candidates"]:
        yield Concern("deferred", "warn", f"{plural(deferred, 'unit')} deferred, more than are under way", "load")
    if count := report["infeasible"]:
        text = f"{plural(count, 'unit')} that no worker can take"
        yield Concern("infeasible", "warn", text, "load", report["counts"].get("infeasible", 0))
    if (capacity := report["policy"]["review_capacity"]) is not None and report["verification_debt"] > capacity:
        yield Concern("debt", "warn", "Verification debt is above one window's capacity", "load")
    if count := report["counts"].get("dead_letters"):
        yield Concern("dead_letters", "warn", plural(count, "dead letter"), "refused", count)
    if count := report["held"]:
        yield Concern("held", "warn", f"{plural(count, 'event')} held for something that has not arrived", "refused")


def _verifiers(report: Report, now_s: float) -> Iterator[Concern]:
    verifiers = report["verifiers"]
    spells = lenient_spells(report["accounts"]["stretches"])
    lenient = [name for name, spell in spells.items() if _is_recent(spell["to_s"], now_s)]
    if names := [name for name, row in verifiers.items() if row["quarantined"]]:
        yield Concern("quarantine", "bad", f"In quarantine: {_some(names)}", "verifiers", len(names))
    if lenient:
        yield Concern("lenient", "bad", f"Went lenient: {_some(lenient)}", "verifiers", len(lenient))
    if names := [name for name, row in verifiers.items() if row["drifted"] and name not in lenient]:
        yield Concern("changed", "warn", f"Behaviour has changed: {_some(names)}", "verifiers", len(names))
    if uncovered := len({gap["worker_id"] for gap in report["independence_gaps"]}):
        text = f"Too few independent verifiers for {plural(uncovered, 'worker')}"
        yield Concern("independence", "warn", text, "verifiers", uncovered)


def of_github(status: dict[str, Any]) -> Iterator[Concern]:
    if problems := status["problems"]:
        yield Concern("github", "bad", f"GitHub: {_some(problems)}", None, len(problems))
    if names := [f"{each['kind']} {each['name']}" for each in status["unmapped"]]:
        yield Concern(
            "unmapped", "warn", f"Seen on GitHub, and not in the fleet file: {_some(names)}", None, len(names)
        )


def _some(names: list[str]) -> str:
    return ", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else "")
