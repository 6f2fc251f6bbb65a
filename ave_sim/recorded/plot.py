"""A backtest's escape targets as one figure: what each leaves to people, and how well it was held."""

import math
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator, PercentFormatter

from ave_adapters.plain_text import exact_percent
from ave_core.text import printable
from ave_sim.gate_audit.plot import BLUE, GREY, ORANGE, STYLE


def save_plot(name: str, autonomy: dict[str, Any], path: Path) -> None:
    """The file's ending sets its format."""
    rows = autonomy["rows"]
    targets = [row["escape_target"] for row in rows]
    with matplotlib.rc_context(STYLE):  # type: ignore[arg-type]
        figure = Figure(figsize=(10, 3.8), layout="constrained")
        shares, rates = figure.subplots(1, 2)
        shares.plot(targets, [row["alone"] for row in rows], "o-", color=BLUE, label="unread")
        shares.plot(targets, [row["escalated"] for row in rows], "s-", color=ORANGE, label="escalated")
        shares.plot(targets, [row["audited"] for row in rows], "^-", color=GREY, label="audited")
        shares.set(title="Share of the work", ylim=(-0.02, 1.02))
        escapes = [math.nan if row["escape_rate"] is None else row["escape_rate"] for row in rows]
        rates.plot(targets, targets, "--", color=GREY, label="the target")
        rates.plot(targets, escapes, "o-", color=BLUE, label="what happened")
        rates.set(title="Defective, of what AVE accepted alone", ylim=(0, None))
        for axes in (shares, rates):
            axes.set(xscale="log", xlabel="escape target")
            axes.set_xticks(targets, [exact_percent(target) for target in targets])
            axes.xaxis.set_minor_locator(NullLocator())
            axes.yaxis.set_major_formatter(PercentFormatter(1.0))
            axes.legend()
        figure.suptitle(f"{printable(name)[:80]}: {autonomy['scored_items']:,} items", fontsize=13, fontweight="bold")
        figure.savefig(path, dpi=110)
