"""A report's plots, each as SVG text. Bars and bands are 95% intervals."""

import io
import math
from collections.abc import Sequence

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ave_sim.gate_audit.plot import GREY, STYLE
from ave_sim.reports.tables import Json

# Okabe and Ito's colours, which stay apart for colour-blind readers.
_COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9")
_MARKERS = "osD^vP"
_WIDTH = 10.5
_BARS = ("net_utility", "escapes", "false_rejects", "review_cost")

Values = Sequence[Json | None]


def draw(report: Json) -> dict[str, str]:
    """By `comparison N`, `sweep N`, `mechanisms` and `calibration`, for those that the report has."""
    metrics = report["metrics"]
    with matplotlib.rc_context({**STYLE, "svg.fonttype": "path", "svg.hashsalt": "ave"}):  # type: ignore[dict-item]
        figures = {f"comparison {n}": _comparison(one, metrics) for n, one in enumerate(report["comparisons"])}
        figures |= {f"sweep {n}": _sweep(one, metrics) for n, one in enumerate(report["sweeps"])}
        if report["mechanisms"]:
            figures["mechanisms"] = _mechanisms(report["mechanisms"])
        if report["calibration"]:
            figures["calibration"] = _calibration(report["calibration"])
        return {name: _svg(figure) for name, figure in figures.items()}


def _comparison(comparison: Json, metrics: Json) -> Figure:
    rows = comparison["rows"]
    if comparison["study"] == "overload":
        return _overload(rows)
    if comparison["study"] == "drift":
        return _drift(comparison)
    labels = {name: metrics[name]["label"] for name in _BARS}
    if comparison["study"] == "archive":
        labels = {"rare_solved": "rare units solved (%)", "rare_regret": "regret in rare classes"}
        labels["net_utility"] = "net utility"
    panels = {label: [row["measures"][name] for row in rows] for name, label in labels.items()}
    return _dots([row["policy"] for row in rows], panels)


def _mechanisms(assessed: list[Json]) -> Figure:
    names = [one["mechanism"] + ("" if one["in_default"] else " (off)") for one in assessed]
    panels = {
        "net utility, on less off": [one["net_utility"] for one in assessed],
        "escapes, on less off": [one["escapes"] for one in assessed],
    }
    return _dots(names, panels)


def _dots(names: list[str], panels: dict[str, list[Json | None]]) -> Figure:
    figure, row = _figure(len(panels), 0.9 + 0.25 * len(names), sharey=True)
    for axes, (title, values) in zip(row, panels.items(), strict=True):
        axes.errorbar(_means(values), range(len(names)), xerr=_margins(values), fmt="o", color=_COLOURS[0], ms=4)
        axes.axvline(0, color=GREY, linewidth=0.8)
        axes.grid(axis="y", color="#eeeeee")
        axes.set_title(title)
    row[0].set_yticks(range(len(names)), names)
    row[0].set_ylim(len(names) - 0.5, -0.5)
    return figure


def _overload(rows: list[Json]) -> Figure:
    titles = {"queue_windows": "review queue (windows)", "deferred": "deferred units", "review_price": "review price"}
    figure, row = _figure(len(titles), 2.9)
    surge = [n for n, load in enumerate(rows[0]["first_seed_by_window"]["load"]) if load > 1]
    for axes, (name, title) in zip(row, titles.items(), strict=True):
        for colour, one in zip(_COLOURS, rows, strict=False):
            axes.plot(one["first_seed_by_window"][name], color=colour, label=one["policy"])
        if surge:
            axes.axvspan(surge[0], surge[-1], color="#eeeeee", label="surge", zorder=0)
        axes.set(title=title, xlabel="window, on the first seed", xlim=(0, len(rows[0]["first_seed_by_window"][name])))
    _legend(figure, row[0])
    return figure


def _drift(comparison: Json) -> Figure:
    figure, (axes,) = _figure(1, 2.9)
    for colour, one in zip(_COLOURS, comparison["rows"], strict=False):
        shares = one["watched_shares"]
        units = [(step + 0.5) / len(shares) * comparison["units"] for step in range(len(shares))]
        means, margins = _means(shares), _margins(shares)
        low, high = ([mean + side * margin for mean, margin in zip(means, margins, strict=True)] for side in (-1, 1))
        axes.plot(units, means, color=colour, label=one["policy"])
        axes.fill_between(units, low, high, color=colour, alpha=0.15, linewidth=0)
    top = axes.get_ylim()[1]
    for change in comparison["changes"]:
        span = (change[edge] * comparison["units"] for edge in ("start", "end"))
        axes.vlines(list(span), 0, 1, color=GREY, linestyles="dashed", linewidth=1, label="decline and recovery")
    axes.set(title=f"share of the work given to {' and '.join(comparison['watched'])}", xlabel="work units")
    axes.set_ylim(0, min(top, 1.0))
    _legend(figure, axes)
    return figure


def _sweep(sweep: Json, metrics: Json) -> Figure:
    figure, row = _figure(len(_BARS), 2.6)
    for axes, name in zip(row, _BARS, strict=True):
        for colour, marker, (policy, series) in zip(_COLOURS, _MARKERS, sweep["policies"].items(), strict=False):
            values = [measures[name] for measures in series]
            style = {"color": colour, "marker": marker, "ms": 4, "elinewidth": 0.8, "capsize": 2, "label": policy}
            axes.errorbar(sweep["levels"], _means(values), yerr=_margins(values), **style)
        axes.set(title=metrics[name]["label"], xticks=sweep["levels"])
        axes.set_xticklabels([f"{level:g}" for level in sweep["levels"]])
    figure.supxlabel(sweep["axis"], fontsize=9)
    _legend(figure, row[0])
    return figure


def _calibration(worlds: Json) -> Figure:
    columns = min(len(worlds), 4)
    rows = math.ceil(len(worlds) / columns)
    figure = Figure(figsize=(max(_WIDTH / 4 * columns, 4.0), 2.9 * rows), layout="constrained")
    for number, (name, one) in enumerate(worlds.items(), 1):
        axes = figure.add_subplot(rows, columns, number)
        axes.plot((0, 1), (0, 1), color=GREY, linewidth=0.8)
        axes.plot(
            *([b[side] for b in one["bins"]] for side in ("predicted", "observed")), "o-", color=_COLOURS[0], ms=4
        )
        axes.set(title=f"{name}: {one['error']:.3f}", xlabel="p_defect", ylabel="share defective")
    return figure


def _figure(columns: int, height: float, sharey: bool = False) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(_WIDTH, height), layout="constrained")
    return figure, list(figure.subplots(1, columns, sharey=sharey, squeeze=False)[0])


def _legend(figure: Figure, axes: Axes) -> None:
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper right", ncols=6)


def _means(values: Values) -> list[float]:
    return [value["mean"] if value else math.nan for value in values]


def _margins(values: Values) -> list[float]:
    return [value["high"] - value["mean"] if value and value["high"] is not None else 0.0 for value in values]


def _svg(figure: Figure) -> str:
    text = io.StringIO()
    figure.savefig(text, format="svg", metadata={"Date": None, "Creator": None})
    return text.getvalue()
