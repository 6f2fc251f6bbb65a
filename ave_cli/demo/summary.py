"""What the demo's fleet went through, for someone who has never seen AVE."""

from collections import Counter
from collections.abc import Sequence
from statistics import fmean

from ave_adapters.plain_text import inset, wrapped
from ave_cli.demo.world import ESCAPE_TARGET
from ave_sim.worlds.fleet import Fleet
from ave_sim.worlds.observations import Observations
from ave_sim.worlds.spec import Change

_PARTS, _BAR_WIDTH = 10, 30


def summarise(fleet: Fleet, news: Sequence[tuple[int, str]]) -> str:
    seen, world = fleet.seen, fleet.world
    lines = [
        f"A simulated fleet of {len(world.workers)} workers and {len(world.verifiers)} verifiers was given "
        f"{len(seen.jobs):,} work units over {seen.arrivals_s / 60:.0f} simulated minutes.",
        f"AVE was told that at most {ESCAPE_TARGET:.0%} of what it accepts with no person may be defective.",
        *_declines(fleet),
        "",
        *_autonomy(seen, fleet.units),
        *(line for units, text in news for line in wrapped(f"At unit {units:,}, AVE said: {text}.", "  ", "    ")),
        "",
        *inset("<><", _results(seen)),
        "",
        "Who got most first attempts",
        *inset("<<>", _favourites(seen)),
    ]
    for change in world.changes:
        if change.kind == "load" and change.amount > 1:
            lines += ["", *_surge(seen, change)]
    return "\n".join(lines)


def _autonomy(seen: Observations, units: int) -> list[str]:
    rows = []
    for part in range(_PARTS):
        rulings = [one for one in seen.rulings if int(one.product.job.progress * _PARTS + 1e-9) == part]
        share = fmean([one.by_engine for one in rulings] or [0.0])
        span = f"units {part * units // _PARTS + 1:,} to {(part + 1) * units // _PARTS:,}"
        rows.append([span, f"{share:.0%}", "#" * round(share * _BAR_WIDTH)])
    defects = [not one.product.good for one in seen.rulings if one.by_engine and one.accepted]
    return [
        "Candidates that AVE decided without asking a person",
        *inset("<><", rows),
        f"  It accepted {len(defects):,} alone, and {sum(defects):,} of them were defective: "
        f"{fmean(defects or [0.0]):.1%}.",
    ]


def _results(seen: Observations) -> list[list[str]]:
    defects = [ruling for ruling in seen.rulings if not ruling.product.good]
    escaped = sum(ruling.merged for ruling in defects)
    caught = sum(not ruling.accepted for ruling in defects)
    good = len(seen.rulings) - len(defects)
    turned_down = sum(ruling.product.good and not ruling.accepted for ruling in seen.rulings)
    solved = sum(ruling.merged and ruling.product.good for ruling in seen.rulings)
    checks = len(seen.checks) / max(len(seen.rulings), 1)
    return [
        ["units solved", f"{solved:,}", f"of {len(seen.jobs):,}, in {len(seen.attempts):,} attempts"],
        ["defects caught", f"{caught:,}", f"of {len(defects):,}, at {checks:.1f} checks a candidate"],
        ["defects escaped", f"{escaped:,}", f"{len(seen.incidents):,} of them later reported as incidents"],
        ["good work rejected", f"{turned_down:,}", f"of {good:,} good candidates"],
        ["accepted below a floor", f"{sum(ruling.below_floor for ruling in seen.rulings):,}", ""],
        ["events refused", f"{seen.counts['dead_letters']:,}", "a misspelt field becomes a dead letter"],
        ["escalated to a person", f"{seen.counts['escalations']:,}", ""],
        ["random audits", f"{seen.counts['audits']:,}", ""],
    ]


def _favourites(seen: Observations) -> list[list[str]]:
    by_class: dict[str, Counter[str]] = {}
    for routing in seen.routings:
        by_class.setdefault(routing.job.task_class.name, Counter())[routing.worker_id] += 1
    return [
        [name, worker, f"{times / tally.total():.0%}"]
        for name, tally in sorted(by_class.items())
        for worker, times in tally.most_common(1)
    ]


def _declines(fleet: Fleet) -> list[str]:
    return [
        f"{', '.join(change.subjects)} went lenient for a while, from unit {change.start * fleet.units:,.0f} "
        f"to {change.end * fleet.units:,.0f}, and nobody said so."
        for change in fleet.world.changes
        if change.kind == "decline"
    ]


def _surge(seen: Observations, change: Change) -> list[str]:
    prices = [window.signs["prices"]["review"] for window in seen.windows] or [0.0]
    return [
        f"Later, work arrived {change.amount:g} times as fast.",
        f"  {len(seen.deferred):,} units were deferred and {len(seen.expired):,} expired. "
        f"The price of review peaked at {max(prices):.2f} and ended at {prices[-1]:.2f}.",
    ]
