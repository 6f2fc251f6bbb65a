"""An audit as one figure of four charts."""

import math
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ave_adapters.plain_text import exact_percent
from ave_core.text import printable
from ave_sim.gate_audit.measures import MOST_VOTES, SIZES, independent_errors
from ave_sim.gate_audit.report import Audit

BLUE, ORANGE, GREY = "#0072b2", "#d55e00", "#666666"
MOST_LABELS = 40
STYLE = {
    # A `$` in a verifier's name is not mathematics.
    "text.parse_math": False,
    "font.size": 9,
    "axes.titlesize": 11,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "svg.fonttype": "none",
}


def save_plot(audit: Audit, path: Path) -> None:
    """The file's ending sets its format."""
    with matplotlib.rc_context(STYLE):  # type: ignore[arg-type]
        rows = min(len(audit.names), MOST_LABELS)
        upper = max(4.0, 1.8 + 0.2 * rows)
        figure = Figure(figsize=(12.5, upper + 4), layout="constrained")
        top, bottom = figure.subfigures(2, 1, height_ratios=[upper, 4], squeeze=False)[:, 0]
        (rates, heat), (votes, budgets) = top.subplots(1, 2), bottom.subplots(1, 2)
        order = sorted(range(len(audit.names)), key=lambda i: (audit.verifiers[i]["family"], audit.names[i]))
        _rates(rates, audit, order)
        _correlations(heat, audit, order)
        _effective_votes(votes, audit)
        _budgets(budgets, audit)
        title = f"{_label(audit.gate.gate_id, 80)}: {len(audit.gate.real[1])} {audit.gate.evidence_class} items"
        figure.suptitle(title, fontsize=13, fontweight="bold")
        figure.savefig(path, dpi=110)


def _label(name: str, most: int = 32) -> str:
    return printable(name if len(name) <= most else f"{name[: most - 1]}…")


def _ticks(audit: Audit, order: list[int]) -> tuple[range, list[str]]:
    """Names for every verifier, or for evenly spaced ones where they would overlap."""
    places = range(0, len(order), math.ceil(len(order) / MOST_LABELS))
    return places, [_label(audit.names[order[place]]) for place in places]


def _rates(axes: Axes, audit: Audit, order: list[int]) -> None:
    sides = (("false_accept_rate", "defects accepted", ORANGE, -0.2), ("false_reject_rate", "good rejected", BLUE, 0.2))
    for field, label, colour, shift in sides:
        rates = [audit.verifiers[index][field] or 0 for index in order]
        axes.barh(np.arange(len(order)) + shift, rates, height=0.38, color=colour, label=label)
    axes.set_yticks(*_ticks(audit, order))
    axes.set(title="How each verifier errs", xlim=(0, 1), ylim=(len(order) - 0.5, -0.5))
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, 0), ncols=2, borderaxespad=2.2)


def _correlations(axes: Axes, audit: Audit, order: list[int]) -> None:
    phi = audit.measures.phi[np.ix_(order, order)]
    np.fill_diagonal(phi, np.nan)
    colours = matplotlib.colormaps["RdBu_r"].with_extremes(bad="#cccccc")
    image = axes.imshow(phi, cmap=colours, vmin=-1, vmax=1, aspect="auto")
    axes.figure.colorbar(image, ax=axes, label="correlation of errors (grey: not measurable)")
    axes.set_xticks(*_ticks(audit, order), rotation=45, ha="right", rotation_mode="anchor")
    axes.set_yticks(*_ticks(audit, order))
    axes.set_title("Who errs together")
    if len(order) <= 12:
        for row, column in np.argwhere(~np.isnan(phi)):
            value = phi[row, column]
            ink = "white" if abs(value) > 0.6 else "black"
            axes.text(column, row, f"{value:.2f}", ha="center", va="center", fontsize=7, color=ink)


def _effective_votes(axes: Axes, audit: Audit) -> None:
    found, size = audit.measures, len(audit.names)
    effective = found.effective_votes
    shown = max(size, min(effective or 0, 3 * size)) + 4 >= SIZES
    curve = independent_errors(found.mean_accuracy, audit.quorum)
    label = f"independent verifiers of accuracy {found.mean_accuracy:.2f}"
    axes.plot(SIZES[shown], curve[shown], ".-", color=GREY, label=label)
    bounds = audit.uncertainty["panel_error"]
    if bounds:
        axes.vlines(size, bounds["ci_low"], bounds["ci_high"], color=ORANGE, alpha=0.6)
    interval = f", with its {exact_percent(audit.confidence)} interval" if bounds else ""
    axes.plot(size, found.panel_error, "o", color=ORANGE, label=f"this panel{interval}", clip_on=False)
    if effective is None:
        title = "Effective votes are undefined: no better than chance"
    elif effective >= MOST_VOTES:
        title = "The panel erred too rarely to measure its effective votes"
    else:
        title = f"{size} nominal votes are worth {effective:.2f} independent ones"
        if effective <= SIZES[shown][-1]:
            axes.plot([effective, size], [found.panel_error] * 2, ":", color=ORANGE)
            axes.plot(effective, found.panel_error, "o", color=ORANGE, markerfacecolor="white")
    axes.set(title=title, xlabel="votes", ylabel="panel error", ylim=(0, 1.3 * axes.get_ylim()[1]))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.legend(loc="upper right")


def _budgets(axes: Axes, audit: Audit) -> None:
    best = audit.best_panels
    rows = best["choices"]
    budgets = [row["budget"] for row in rows]
    axes.plot(budgets, [row["loss"] for row in rows], "o--", color=GREY, label="in-sample (flatters)", clip_on=False)
    held_out, errors = [row["held_out_loss"] for row in rows], [row["held_out_standard_error"] for row in rows]
    axes.errorbar(budgets, held_out, errors, fmt="o-", color=BLUE, capsize=3, label="held out, ± one standard error")
    for row in rows:
        if row["enough"]:
            axes.plot(row["budget"], row["held_out_loss"], "*", color=ORANGE, markersize=15, zorder=3, label="enough")
    axes.axhline(min(best["loss_accepting_all"], best["loss_rejecting_all"]), ls=":", color=GREY, label="no panel")
    measure = "error" if audit.escape_cost == 1 else "loss, in false rejects"
    axes.set(title="The best panel at each budget", xlabel="cost per item", ylabel=measure)
    axes.set_xlim(0, 1.08 * max(budgets, default=1) or 1)
    axes.set_ylim(0, 1.35 * axes.get_ylim()[1])
    axes.legend(loc="upper right", ncols=2)
