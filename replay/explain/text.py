"""A story as text."""

from typing import Any

from ave_adapters.plain_text import indent, moment, pairs, show, table

_WORKERS_SHOWN = 12
_ENVELOPE = ("type", "pool", "id", "offset", "at", "reasons", "work_unit_id")


def render(story: dict[str, Any]) -> str:
    """What `explain` returned, for a person."""
    kind = "Work unit" if story["kind"] == "work_unit" else "Candidate"
    lines = [f"{kind} {show(story['id'])} in pool {show(story['pool'])}", *indent(_standing(story["standing"]))]
    lines += [f"Note: {show(note)}" for note in story["notes"]]
    policy: dict[str, Any] = {}
    for step in story["steps"]:
        lines += ["", f"offset {step['offset']}  {_when(step)}  {_cause(step)}"]
        if step["policy"]:
            lines += indent(_policy(policy, step["policy"]))
            policy = step["policy"]
        lines += indent(_decisions(step))
    return "\n".join(lines)


def _standing(standing: dict[str, Any]) -> list[str]:
    lines = [
        f"{show(each['candidate_id'])}: {each['status']}{', escaped' * each['escaped']}; {show(each['text'])}"
        for each in standing["candidates"]
    ]
    unit = standing["unit"]
    return [*lines, f"last routing: {show(unit['status'])}; {show(unit['text'])}"] if unit else lines


def _when(step: dict[str, Any]) -> str:
    if step["time_s"] is not None:
        return moment(step["time_s"])
    dated = (step["input"] or {}).get("at")
    return show(dated) if isinstance(dated, str) else f"received {moment(step['received_s'])}"


def _decisions(step: dict[str, Any]) -> list[str]:
    """Each output, after the working that led to it."""
    lines, pending = [], list(step["working"])
    for output in step["outputs"]:
        if output.get("type") == "RouteDecision":
            leading = [entry for entry in pending if entry["kind"] == "route"][: len(output.get("assignments") or ())]
        else:
            leading = [entry for entry in pending if entry.get("candidate_id", ...) == output.get("candidate_id")]
        pending = [entry for entry in pending if not any(entry is each for each in leading)]
        lines += [*_working(leading), *_output(output)]
    return lines + _working(pending)


def _working(entries: list[dict[str, Any]]) -> list[str]:
    return [line for entry in entries for line in _WORKING.get(entry["kind"], _other)(entry)]


def _cause(step: dict[str, Any]) -> str:
    if step["input"] is None:
        return "the clock moved" if step["cause"] == "Tick" else f"after another input ({show(step['cause'])})"
    fields = {key: value for key, value in step["input"].items() if key not in ("type", "pool", "at")}
    return f"{show(step['input'].get('type'))}: {pairs(fields)}"


def _policy(before: dict[str, Any], after: dict[str, Any]) -> list[str]:
    changed = {key: value for key, value in after.items() if value != before.get(key)}
    if isinstance(switches := changed.pop("mechanisms", None), dict):
        changed["switched off"] = [name for name, on in switches.items() if not on]
    return [f"{'Policy changed' if before else 'Policy in force'}: {pairs(changed)}"]


def _route(entry: dict[str, Any]) -> list[str]:
    eligible = [row for row in entry["workers"] if "excluded" not in row]
    eligible.sort(key=lambda row: (row["worker_id"] != entry["chosen"], -row["probability"]))
    terms = list(eligible[0]["terms"]) if eligible else []
    rows = [
        [row["worker_id"], row["family"], *map(row["terms"].get, terms), row["utility"], row["probability"]]
        for row in eligible[:_WORKERS_SHOWN]
    ]
    details = table(["worker", "family", *terms, "utility", "probability"], rows)
    if len(eligible) > _WORKERS_SHOWN:
        details.append(f"and {len(eligible) - _WORKERS_SHOWN} more that were eligible; --json lists all")
    head = (
        f"Attempt {entry['attempt']}: draw {show(entry['draw'])} at temperature {show(entry['temperature'])}"
        f" picked {show(entry['chosen'])}"
    )
    return [head, *indent(details + _excluded(entry["workers"], "worker_id"))]


def _excluded(rows: list[dict[str, Any]], key: str) -> list[str]:
    by_reason: dict[str, list[str]] = {}
    for row in rows:
        if row.get("excluded"):
            by_reason.setdefault(row["excluded"], []).append(row[key])
    return [f"not eligible, {show(reason)}: {show(names)}" for reason, names in by_reason.items()]


def _danger(entry: dict[str, Any]) -> list[str]:
    head = (
        f"Danger of {show(entry['candidate_id'])} {show(entry['danger'])}: floor {entry['floor']}"
        f" ({show(entry['floor_reason'])}), P(defect) before any check {show(entry['prior'])}"
    )
    return [head, *indent([" + ".join(f"{name} {show(value)}" for name, value in entry["terms"].items())])]


def _review(entry: dict[str, Any]) -> list[str]:
    head = (
        f"Belief in {show(entry['candidate_id'])}: P(defect) {show(entry['p_defect'])}, families passed"
        f" {entry['families_passed']} (floor {entry['floor']}); next: {entry['action']}"
    )
    details = [f"validators still to pass: {show(entry['missing_validators'])}"] if entry["missing_validators"] else []
    if entry["action"] in ("ask", "escalate"):
        columns = ("verifier_id", "family", "cost", "catches", "false_alarms", "merit")
        rows = [
            [*map(row.get, columns), row["verifier_id"] in entry["chosen"]]
            for row in entry["verifiers"]
            if not row["excluded"]
        ]
        details += (
            table(["verifier", "family", "cost", "catches", "false alarms", "merit", "asked"], rows) if rows else []
        )
        details += _excluded(entry["verifiers"], "verifier_id")
    return [head, *indent(details)]


def _other(entry: dict[str, Any]) -> list[str]:
    return [pairs(entry)]


_WORKING = {"route": _route, "danger": _danger, "review": _review}


def _output(output: dict[str, Any]) -> list[str]:
    fields = {key: value for key, value in output.items() if key not in _ENVELOPE and value not in (None, [], {})}
    if isinstance(before := fields.get("before"), dict) and isinstance(after := fields.get("after"), dict):
        del fields["before"], fields["after"]
        for key, value in after.items():
            if key in before and before[key] != value:
                fields[key] = f"[{show(before[key])} -> {show(value)}]"
            elif value is not None:
                fields[key] = value
    reasons = output.get("reasons")
    return [f"=> {show(output.get('type'))}: {pairs(fields)}", *(f"     {show(each)}" for each in reasons or ())]
