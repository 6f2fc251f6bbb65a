"""Allocate one plan to each peer of a cohort. The report goes to standard output and a summary to standard error."""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path

from ave_adapters.plain_text import plural
from ave_cli.cohort_files import layout, writing
from ave_cli.cohort_files.reading import Folder, read_folder
from ave_cli.cohort_files.transaction import commit
from ave_core.cohorts.allocation import Allocation, allocate
from ave_core.cohorts.prompts import planner_prompts, soft_policy
from ave_core.text import printable

_NOT_ALLOCATED = {
    "dig_off": "dig_lite is absent, off or out of scope for this generation, so peers launch directly",
    "qd_off": "quality_diversity is absent or off for generation 0, so local choices stand",
    "later_generation": "only generation 0 is allocated, so local choices stand",
    "one_peer": "one peer has a plan, so its local choice stands",
    "nothing_eligible": "no candidate is eligible",
}
_NOTES_SHOWN = 20


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", metavar="DIR", type=Path, help="holds one sub-folder for each peer")
    parser.add_argument("--config", metavar="FILE", type=Path, help="the task file (DIR/task.yaml, else the defaults)")
    parser.add_argument("--generation", metavar="N", type=int, default=0, help="the absolute generation (0)")
    parser.add_argument("--dry-run", action="store_true", help="print the report and write nothing")
    parser.add_argument("--event", metavar="COHORT_ID", help="only print the folder as a Cohort event with this id")


def run(args: argparse.Namespace) -> int:
    folder = read_folder(args.folder, args.config, args.generation, args.event)
    if args.event is not None:
        sys.stdout.buffer.write(folder.cohort.model_dump_json(exclude_unset=True).encode() + b"\n")
        return 0
    allocation = allocate(folder.cohort)
    report = writing.report(allocation)
    if policy := soft_policy(folder.cohort.config, args.generation):
        report["guidance"] = {"policy": policy, "prompts": planner_prompts(policy)}
    text = writing.as_yaml(report)
    changed = commit(writing.changes(folder, allocation, text), folder.root / layout.REPORT, args.dry_run)
    notes = list(_notes(folder, allocation))
    for note in notes[:_NOTES_SHOWN]:
        print(printable(note), file=sys.stderr)
    if len(notes) > _NOTES_SHOWN:
        print(f"and {len(notes) - _NOTES_SHOWN} more, all in the report", file=sys.stderr)
    print(f"{'Would change' if args.dry_run else 'Changed'} {plural(changed, 'file')}.", file=sys.stderr)
    sys.stdout.buffer.write(text)
    return 0


def _notes(folder: Folder, allocation: Allocation) -> Iterator[str]:
    if allocation.status == "allocated":
        planned = [one for one in allocation.assignments if one.contract]
        yield f"Allocated {len(planned)} peers; {sum(one.changed_from_local for one in planned)} changed their plan."
    else:
        yield f"No allocation: {_NOT_ALLOCATED[allocation.status]}."
    if allocation.optimal is False:
        yield "This cohort is too hard to solve exactly, so a heuristic chose: a better allocation may exist."
    if folder.skipped:
        yield f"Not peers: {', '.join(folder.skipped)}"
    for cap in allocation.broken_caps:
        yield f"Broken cap: {cap.count} peers on {cap.axis} {cap.label}, limit {cap.limit}"
    for target in allocation.missed_targets:
        yield f"Missed target: {target.name} has {target.filled} of {target.requested}; {target.reason}"
    for fallback in allocation.fallbacks:
        yield f"Fallback: {fallback.peer_id}: {fallback.reason}"
    for one in allocation.assignments:
        if one.warnings:
            yield f"Warning: {one.peer_id}: {'; '.join(one.warnings)}"
