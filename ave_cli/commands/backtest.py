"""Show what AVE would have done with recorded verdicts or outcomes, beside the usual fixed rules.

For verdicts it also shows the share that AVE would have decided with no person at each escape target. PATH is one
table, or a folder with verdicts.csv and verifiers.csv, or with outcomes.csv and workers.csv. The engine runs in
memory, or with --data-dir in a local journal, or with --brokers in a running `ave worker --clock events`.
"""

import argparse
import json
import secrets
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from ave_cli import exchanges, plots, sources, table_options
from ave_cli.numbers import between, share
from ave_cli.progress import progress
from ave_core import limits
from ave_core.errors import AveError
from ave_core.policy import PRESETS

if TYPE_CHECKING:
    from ave_adapters.tables.matrices import Outcomes, Verdicts
    from ave_sim.recorded.backtest import Run, Trial
    from ave_sim.recorded.settings import Settings
    from ave_sim.recorded.targets import TargetRun

Played = TypeVar("Played", "Run", "TargetRun")

SEEDS = 5
TARGETS = "0.01,0.02,0.05,0.1,0.2"
_target = share(0.0001)


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("path", type=Path, metavar="PATH")
    add("--json", action="store_true", help="print the report as JSON")
    add("--targets", type=_targets, default=TARGETS, metavar="A,B", help=f"escape targets to try, or none ({TARGETS})")
    add("--false-reject-target", type=_target, default=0.1, metavar="SHARE", help="beside each escape target (0.1)")
    add("--confidence", type=between(0.5, 0.999), default=0.9, help="with which the targets are held (0.9)")
    add("--plot", type=Path, metavar="FILE", help="also draw the share left unread, as .png, .svg or .pdf")
    add(
        "--budget",
        type=between(1 / limits.AMOUNT, limits.AMOUNT),
        help="mean cost an item (two checks of mean cost; for outcomes, half of the best worker's cost)",
    )
    add("--start", choices=("cold", "warm", "both"), default="both", help="with no history, with some, or both (both)")
    add("--history", type=between(0.01, 0.95), default=0.3, help="share of the items known at a warm start (0.3)")
    add("--seeds", type=between(1, 1000), metavar="N", help=f"orders of arrival ({SEEDS}; 1 with a journal or Kafka)")
    add("--jobs", type=between(1, 1000), metavar="N", help="runs at once, in memory (one for each core)")
    add("--preset", choices=PRESETS, default="default", help="the engine's policy (default)")
    add("--risk", type=between(0.0, 1.0), default=0.0, help="of every item; it sets the floor (0)")
    add("--escape-cost", type=between(1e-6, 1e6), default=1.0, metavar="N", help="an escape, in false rejects (1)")
    add("--audit-rate", type=between(0.0, 1.0), default=0.1, help="share of the items whose truth AVE may ask (0.1)")
    add("--attempts", type=between(1, limits.ATTEMPTS), default=3, metavar="N", help="outcomes: tries a task (3)")
    add("--hide-authors", action="store_true", help="verdicts: keep the worker column from the engine")
    add("--panel", metavar="A,B,...", help="also score your own panel, or your workers in the order that you try them")
    add("--accept-on", type=between(1, limits.VERIFIERS), metavar="N", help="accepts that --panel needs (a majority)")
    table_options.add_arguments(parser, outcomes=True)
    sources.add_source(parser, "play through this local journal, which ave-replay and ave explain can then read")


def _targets(text: str) -> tuple[float, ...]:
    return () if text == "none" else tuple(sorted(set(map(_target, text.split(",")))))


def run(args: argparse.Namespace) -> int:
    from ave_adapters.tables.matrices import Verdicts
    from ave_sim.recorded.backtest import Trial, playable, read_playable, report
    from ave_sim.recorded.summary import summarise

    stored = sources.is_named(args)
    matrix = read_playable(args.path, table_options.layout(args))
    settings = _settings(matrix, args)
    plots.check_path(args.plot)
    if args.plot and not (isinstance(matrix, Verdicts) and args.targets):
        raise AveError("--plot draws the escape targets, so it needs a table of verdicts and some --targets")
    count = len(playable(matrix))
    starts = {"cold": 0.0} if args.start != "warm" else {}
    if args.start != "cold" and int(args.history * count):
        starts["warm"] = args.history
    if not starts:
        raise AveError(f"{args.history:.0%} of {count} items leaves no history for a warm start")
    # A name that nobody else has keeps a backtest's events out of every real pool.
    stem = f"backtest-{secrets.token_hex(4)}" if stored else "backtest"
    seeds = range(args.seeds or (1 if stored or matrix.ordered else SEEDS))
    trials = [Trial(seed, known, f"{stem}-{start}-{seed}") for start, known in starts.items() for seed in seeds]
    with progress("playing", sum(count - int(trial.history * count) for trial in trials)) as advance:
        runs = list(_play(matrix, settings, trials, args, advance))
    result, name = report(matrix, settings, runs), args.path.resolve().name
    if isinstance(matrix, Verdicts) and args.targets:
        result["autonomy"] = _play_targets(matrix, settings, max(starts.values()), len(seeds), args)
    print(json.dumps(result, indent=2) if args.json else summarise(name, result))
    if args.plot:
        from ave_sim.recorded.plot import save_plot

        save_plot(name, result["autonomy"], args.plot)
    if stored:
        print(f"recorded in the pools {', '.join(trial.pool for trial in trials)}", file=sys.stderr)
    return 0


def _settings(matrix: "Verdicts | Outcomes", args: argparse.Namespace) -> "Settings":
    from ave_sim.recorded.backtest import default_budget
    from ave_sim.recorded.settings import Settings

    names = [member.name for member in matrix.members]
    wanted = [name.strip() for name in args.panel.split(",")] if args.panel else []
    if unknown := [name for name in wanted if name not in names]:
        raise AveError(f"--panel names {unknown[0]!r}, but the columns are {', '.join(map(repr, names))}")
    if len(set(wanted)) < len(wanted):
        raise AveError("--panel names a column twice")
    if (args.accept_on or 0) > len(wanted):
        raise AveError(f"--accept-on {args.accept_on} needs a --panel of at least that many")
    return Settings(
        budget=args.budget or default_budget(matrix),
        preset=args.preset,
        risk=args.risk,
        escape_cost=args.escape_cost,
        audit_rate=args.audit_rate,
        attempts=args.attempts,
        authors=not args.hide_authors,
        panel=tuple(map(names.index, wanted)),
        accepts_needed=args.accept_on,
    )


def _play(
    matrix: "Verdicts | Outcomes",
    settings: "Settings",
    trials: list["Trial"],
    args: argparse.Namespace,
    advance: Callable[[int], None],
) -> Iterator["Run"]:
    from ave_sim.recorded.backtest import play

    if sources.is_named(args):
        with exchanges.connect(args) as exchange:
            yield from (play(matrix, settings, trial, exchange, advance) for trial in trials)
    else:
        yield from _in_memory(partial(play, matrix, settings), trials, args, advance)


def _play_targets(
    matrix: "Verdicts", settings: "Settings", history: float, seeds: int, args: argparse.Namespace
) -> dict[str, Any]:
    from ave_sim.recorded.backtest import Trial, playable
    from ave_sim.recorded.targets import MOST_ITEMS, Targets, orders, play_target, report_targets

    targets = Targets(args.targets, args.false_reject_target, args.confidence, budgeted=args.budget is not None)
    count = len(playable(matrix))
    scored = min(count - int(history * count), MOST_ITEMS)
    tasks = [(one, Trial(seed, history)) for one in args.targets for seed in range(args.seeds or orders(scored, seeds))]
    with progress("playing the targets", scored * len(tasks)) as advance:
        runs = list(_in_memory(partial(play_target, matrix, settings, targets), tasks, args, advance))
    return report_targets(targets, history, runs)


def _in_memory(
    play: Callable[..., Played], tasks: Sequence[Any], args: argparse.Namespace, advance: Callable[[int], None]
) -> Iterator[Played]:
    from ave_adapters.processes import cores, in_parallel

    jobs = min(args.jobs or cores(), len(tasks))
    if jobs == 1:
        yield from map(partial(play, progress=advance), tasks)
    else:
        for done in in_parallel(play, tasks, jobs):
            advance(done.items)
            yield done
