"""Compare policies on seeded synthetic worlds, by running the real engine in a closed loop.

With no study named, it compares the presets and runs the calibration check and the falsification tests.
"""

import argparse
import json
import os
import sys
from collections.abc import Collection
from pathlib import Path
from typing import TypeVar

from ave_cli.numbers import between
from ave_cli.progress import progress
from ave_core.errors import AveError

STUDIES = {
    "presets": "every preset, on the whole Pareto vector",
    "ablation": "mechanisms added one by one",
    "mechanisms": "each mechanism left out alone",
    "sweeps": "twelve knobs of the world, turned one at a time",
    "overload": "a surge past review capacity",
    "drift": "verifiers gone lenient, workers gone bad, and their recovery",
    "archive": "rare classes beside a dominant generalist",
    "calibration": "whether p_defect means what it says",
    "falsification": "eight tests of whether AVE is worth having",
}
Name = TypeVar("Name", bound=str)
_USUAL = ("presets", "calibration", "falsification")
_TAKE_WORLDS = ("presets", "ablation", "mechanisms", "calibration")


def configure(parser: argparse.ArgumentParser) -> None:
    listed = "; ".join(f"{name} ({about})" for name, about in STUDIES.items())
    parser.add_argument("studies", nargs="*", metavar="STUDY", help=f"all, or any of: {listed}")
    for flag, meaning in (
        ("--world", f"where to run {', '.join(_TAKE_WORLDS)}; `all` for every world"),
        ("--sweep", "run only this sweep"),
        ("--mechanism", "leave out only this mechanism"),
    ):
        parser.add_argument(flag, action="append", default=[], metavar="NAME", help=f"{meaning} (may be repeated)")
    parser.add_argument("--list", action="store_true", help="list the studies, worlds, sweeps and mechanisms")
    parser.add_argument("--seeds", type=between(1, 1000), default=4, metavar="N", help="how many (default: 4)")
    parser.add_argument("--first-seed", type=between(0, 2**31), default=0, metavar="N", help="(default: 0)")
    parser.add_argument("--units", type=between(10, 100_000), default=500, metavar="N", help="a run (default: 500)")
    parser.add_argument("--jobs", type=between(1, 256), metavar="N", help="processes (default: one for each core)")
    parser.add_argument("--json", action="store_true", help="print JSON in place of the tables")
    parser.add_argument("--html", type=Path, metavar="FILE", help="also write a self-contained page with plots")
    parser.add_argument("--strict", action="store_true", help="exit with 1 if a check or test does not pass")


def run(args: argparse.Namespace) -> int:
    from ave_adapters.processes import cores
    from ave_core.policy import MECHANISMS
    from ave_sim.reports import text
    from ave_sim.studies.plan import Plan
    from ave_sim.studies.runs import Results
    from ave_sim.studies.sweeps import SWEEPS
    from ave_sim.worlds.catalog import WORLDS

    if args.list:
        print(_listing())
        return 0
    implied = [study for study, named in (("sweeps", args.sweep), ("mechanisms", args.mechanism)) if named]
    studies = _chosen("study", args.studies + implied, STUDIES) or (["presets"] if args.world else _USUAL)
    if args.world and not set(studies) & set(_TAKE_WORLDS):
        raise AveError(f"--world applies to {', '.join(_TAKE_WORLDS)}; the other studies have worlds of their own")
    plan = Plan(
        studies,
        [WORLDS[name] for name in _chosen("world", args.world, WORLDS)],
        _chosen("sweep", args.sweep or ["all"], SWEEPS),
        _chosen("mechanism", args.mechanism or ["all"], MECHANISMS),
    )
    if args.html is not None and (args.html.is_dir() or not os.access(args.html.parent, os.W_OK)):
        raise AveError(f"--html {args.html}: should name a file, in a folder that exists and can be written")
    results = Results(plan.cells(), range(args.first_seed, args.first_seed + args.seeds), args.units)
    with progress(f"{len(results):,} runs", len(results)) as advance:
        report = plan.report(results.gather(args.jobs or cores(), advance))
    print(json.dumps(report, indent=2, allow_nan=False) if args.json else text.render(report), flush=True)
    if args.html is not None:
        from ave_sim.reports import page

        args.html.write_text(page.render(report), encoding="utf-8")
        print(f"wrote {args.html}", file=sys.stderr)
    return int(args.strict and not all(claim["passed"] for claim in report["checks"] + report["falsification"]))


def _chosen(kind: str, names: list[str], known: Collection[Name]) -> list[Name]:
    for name in names:
        if name != "all" and name not in known:
            raise AveError(f"there is no {kind} {name!r}; choose from all, {', '.join(known)}")
    return [name for name in known if name in names or "all" in names]


def _listing() -> str:
    from ave_adapters.plain_text import inset
    from ave_sim.studies.mechanisms import PURPOSES
    from ave_sim.studies.sweeps import SWEEPS
    from ave_sim.worlds.catalog import WORLDS

    groups: dict[str, list[tuple[str, str]]] = {
        "Studies": list(STUDIES.items()),
        "Worlds": [(name, world.about) for name, world in WORLDS.items()],
        "Sweeps": [(name, sweep.axis) for name, sweep in SWEEPS.items()],
        "Mechanisms": [(name, f"should lower {aim.lowers} in {aim.world}") for name, aim in PURPOSES.items()],
    }
    return "\n\n".join("\n".join([heading, *inset("<<", rows)]) for heading, rows in groups.items())
