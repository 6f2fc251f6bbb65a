"""A report's tables as rows of text, the first being the heading. The terminal and the page show the same ones."""

from typing import Any

from ave_adapters.plain_text import plural

Rows = list[list[str]]
Json = dict[str, Any]

SWEPT = ("net_utility", "escapes", "false_rejects", "review_cost", "waiting_min")
TITLES = {
    "presets": "Presets",
    "ablation": "Cumulative ablation",
    "overload": "Overload",
    "drift": "Drift",
    "archive": "The archive",
}


def interval(value: Json | None, digits: int, sign: str = "") -> str:
    if value is None:
        return "-"
    margin = "" if value["high"] is None else f" ± {value['high'] - value['mean']:.{digits}f}"
    return f"{value['mean']:{sign}.{digits}f}{margin}"


def title(comparison: Json) -> str:
    study, world = comparison["study"], comparison["world"]
    return TITLES[study] if study == world else f"{TITLES[study]} in {world}"


def preamble(report: Json) -> str:
    seeds = plural(len(report["seeds"]), "seed")
    return (
        f"Synthetic results from engine {report['engine']}: {report['runs']:,} runs on {seeds}, "
        f"of {report['units']:,} work units or a multiple. Sums are per 100 units; ± is a 95% interval over seeds."
    )


def by_policy(comparison: Json, metrics: Json) -> Rows:
    """A row for each policy, and a column for each of `metrics` that arose."""
    rows = comparison["rows"]
    shown = {name: metric for name, metric in metrics.items() if any(row["measures"][name] for row in rows)}
    return [
        ["policy", *(metric["label"] for metric in shown.values())],
        *([row["policy"], *_figures(row["measures"], shown)] for row in rows),
    ]


def by_metric(comparison: Json, metrics: Json) -> Rows:
    columns = by_policy(comparison, metrics)
    columns[0][0] = ""
    return [list(row) for row in zip(*columns, strict=True)]


def mechanisms(assessed: list[Json]) -> Rows:
    rows = [["mechanism", "default", "net utility", "escapes", "should lower", "in", "change", "verdict"]]
    for one in assessed:
        purpose = one["purpose"]
        digits = 3 if purpose["change"] and abs(purpose["change"]["mean"]) < 0.5 else 1
        gains = [interval(one["net_utility"], 1, "+"), interval(one["escapes"], 2, "+")]
        served = [purpose["lowers"].replace("_", " "), purpose["world"], interval(purpose["change"], digits, "+")]
        rows.append([one["mechanism"], "on" if one["in_default"] else "off", *gains, *served, one["verdict"]])
    return rows


def sweep(swept: Json, metrics: Json) -> Rows:
    rows = [["policy", "level", *(metric["label"] for metric in metrics.values())]]
    for policy, series in swept["policies"].items():
        for level, measures in zip(swept["levels"], series, strict=True):
            rows.append([policy, f"{level:g}", *_figures(measures, metrics)])
    return rows


def outcome(judged: Json) -> str:
    return {"pass": "PASS", "fail": "FAIL", "not shown": "FAIL (not shown)"}[judged["outcome"]]


def _figures(measures: Json, metrics: Json) -> list[str]:
    return [interval(measures[name], metric["digits"]) for name, metric in metrics.items()]
