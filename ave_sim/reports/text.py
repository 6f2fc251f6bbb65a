"""The report for a terminal."""

from ave_adapters.plain_text import inset, wrapped
from ave_sim.reports import tables
from ave_sim.reports.tables import Json, Rows

_MOST_COLUMNS = 5


def render(report: Json) -> str:
    metrics = report["metrics"]
    chief = {name: metrics[name] for name in tables.SWEPT}
    parts = [wrapped(tables.preamble(report))]
    for comparison in report["comparisons"]:
        few = len(comparison["rows"]) <= _MOST_COLUMNS
        rows = tables.by_metric(comparison, metrics) if few else tables.by_policy(comparison, chief)
        parts.append([f"{tables.title(comparison)}: {comparison['about']}", *_aligned(rows)])
    for sweep in report["sweeps"]:
        parts.append([f"Sweep of {sweep['sweep']}: {sweep['axis']}", *_aligned(tables.sweep(sweep, chief))])
    if report["mechanisms"]:
        rows = tables.mechanisms(report["mechanisms"])
        parts.append(["Each mechanism, on less off", *inset("<<>><<><", rows)])
    for heading, claims in (("Checks", report["checks"]), ("Falsification tests", report["falsification"])):
        if claims:
            parts.append([heading, *(line for claim in claims for line in _claim(claim))])
    return "\n\n".join("\n".join(part) for part in parts)


def _aligned(rows: Rows) -> list[str]:
    return inset("<" + ">" * (len(rows[0]) - 1), rows)


def _claim(claim: Json) -> list[str]:
    indent = " " * 8
    evidence = wrapped(claim["evidence"], indent, indent)
    return [f"  {tables.outcome(claim)}  {claim['claim']}", *evidence]
