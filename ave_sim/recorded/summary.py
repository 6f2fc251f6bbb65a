"""A backtest's report as text."""

from collections.abc import Iterator
from typing import Any

from ave_adapters.plain_text import exact_percent, figure, inset, plural
from ave_core.text import printable

Json = dict[str, Any]

MEMBERS_SHOWN = 5
_BAR_WIDTH = 20
_COLUMNS = {
    "verdicts": {"error": 3, "loss": 3, "escapes": 1, "false_rejects": 1, "cost": 2, "calls": 2},
    "outcomes": {"solved": 3, "cost": 2, "attempts": 2},
}


def summarise(name: str, report: Json) -> str:
    settings, seeds = report["settings"], len(report["starts"][0]["runs"])
    role = "verifier" if report["kind"] == "verdicts" else "worker"
    order = f"means of {seeds} orders of arrival, ± their standard deviation" if seeds > 1 else "one order of arrival"
    if report["ordered"]:
        order = f"in the order of their times; means of {seeds} seeds" if seeds > 1 else "in the order of their times"
    heading = [
        f"{printable(name)}: {plural(report['items'], 'item')}, {plural(report['members'], role)}",
        f"Preset {settings['preset']}, budget {settings['budget']:.4g} an item; {order}",
    ]
    closing = [
        "Rules in hindsight were chosen on the very items that score them; no one could pick them in advance.",
        *(f"Note: {printable(note)}." for note in report["notes"]),
    ]
    targets = [_targets(report["autonomy"])] if "autonomy" in report else []
    sections = [heading, *targets, *(_start(start, report) for start in report["starts"]), closing]
    return "\n\n".join("\n".join(lines) for lines in sections)


def _targets(autonomy: Json) -> list[str]:
    rows = [["escape target", "unread", "", "escalated", "audited", "escapes", "false rejects", "cost"]]
    for row in autonomy["rows"]:
        shares = [f"{row[name]:.0%}" for name in ("alone", "escalated", "audited")]
        rates = ["-" if row[name] is None else f"{row[name]:.1%}" for name in ("escape_rate", "false_reject_rate")]
        bar = "#" * round(_BAR_WIDTH * row["alone"])
        rows.append([exact_percent(row["escape_target"]), shares[0], bar, *shares[1:], *rates, f"{row['cost']:.3g}"])
    return [
        f"With a person to ask: {_known(autonomy)}, {plural(autonomy['scored_items'], 'item')} scored",
        *inset(">><>>>>>", rows),
        "  Unread items were decided alone and not audited. `ave report` counts the audited ones as decided alone too.",
        "  Escapes and false rejects are shares of what AVE accepted and rejected alone.",
        f"  The false reject target is {exact_percent(autonomy['false_reject_target'])}, "
        f"and the confidence {exact_percent(autonomy['confidence'])}.",
        *(f"  {line}" for row in autonomy["rows"] for line in _overruns(row, autonomy)),
    ]


def _overruns(row: Json, autonomy: Json) -> Iterator[str]:
    """One error among a few decisions is a large share, so a rate over its target comes with their number."""
    sides = (
        ("escapes", row["escape_rate"], row["escape_target"], "accepted"),
        ("false rejects", row["false_reject_rate"], autonomy["false_reject_target"], "rejected"),
    )
    for errors, rate, target, decided in sides:
        if rate is not None and rate > target:
            count = row[decided] * autonomy["scored_items"]
            where = f"In the row for {exact_percent(row['escape_target'])}"
            yield f"{where}, {errors} are over their target: {rate * count:.1f} of {count:,.0f} {decided} alone a run."


def _known(start: Json) -> str:
    return f"{start['history']:.0%} known beforehand" if start["history"] else "nothing known beforehand"


def _start(start: Json, report: Json) -> list[str]:
    columns = dict(_COLUMNS[report["kind"]])
    if report["settings"]["escape_cost"] == 1:
        columns.pop("loss", None)
    if report["settings"]["budget"] < 0.1:
        columns["cost"] = 5
    leading = next(iter(columns))
    rows = [["policy", *(name.replace("_", " ") for name in columns), "usual choice"]]
    for policy in start["policies"]:
        cells = [figure(policy[name], digits) for name, digits in columns.items()]
        if (spread := policy["standard_deviation"][leading]) is not None:
            cells[0] += f" ± {spread:.3f}"
        rows.append([policy["policy"], *cells, policy["members"]])
    return [
        f"{start['start'].capitalize()} start: {_known(start)}, {plural(start['scored_items'], 'item')} scored",
        *inset(f"<{'>' * len(columns)}<", rows),
        *(f"  {printable(line)}" for line in _remarks(start, report)),
    ]


def _remarks(start: Json, report: Json) -> list[str]:
    ours, calibration = start["policies"][0], start["calibration"]
    uses = [f"{name} {rate:.2f}" for name, rate in start["uses_per_item"].items()]
    more = f", and {len(uses) - MEMBERS_SHOWN} more" if len(uses) > MEMBERS_SHOWN else ""
    lines = [f"AVE's uses an item: {', '.join(uses[:MEMBERS_SHOWN]) or 'none'}{more}."]
    if report["kind"] == "verdicts" and calibration["count"]:
        lines += [
            f"AVE asked in {ours['stages']:.1f} stages and was told the truth of {ours['audits']:.0f} audited items.",
            f"Calibration error of p_defect {calibration['error']:.3f}; escapes predicted "
            f"{calibration['predicted_escapes']:.1f}, actual {calibration['actual_escapes']:.1f}.",
        ]
    if ours["escalated"] or ours["undecided"]:
        lines.append(f"Scored as not accepted: {ours['escalated']:.1f} escalated, {ours['undecided']:.1f} undecided.")
    if ours["escalated"] > start["scored_items"] / 2:
        lines += [
            "Nobody answers an escalation in these runs, so AVE's row says little. It escalates where no panel meets",
            "the floor of --risk, and where verifiers give only scores and it has too few labels to read them.",
        ]
    if start["over_budget"]:
        lines.append(f"AVE went over the budget by {ours['cost'] / report['settings']['budget'] - 1:.0%}.")
    return lines
