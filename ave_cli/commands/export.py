"""Write a journal's decisions about IDKMesh work as adaptive-policy plans, outcomes and a cohort summary."""

import argparse
import json
import sys
from contextlib import closing
from pathlib import Path

from ave_cli import sources
from ave_core.errors import AveError


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, metavar="DIR", help="a new folder (default: JSON Lines on standard output)")
    parser.add_argument("--pool", help="only this pool (default: all)")
    parser.add_argument("--subsystem", choices=["task-routing", "verification-allocation"], help="only these decisions")
    parser.add_argument("--repository", metavar="OWNER/NAME", help="for work units that name none")
    sources.add_source(parser)


def run(args: argparse.Namespace) -> int:
    from ave_adapters.idkmesh.export import ShadowRun, read_decisions
    from replay.walking import choose_pools

    with closing(sources.open_reader(args)) as reader:
        decisions = (each for pool in choose_pools(reader, args.pool) for each in read_decisions(reader.records(pool)))
        shadow = ShadowRun.of((each for each in decisions if args.subsystem in (None, each.subsystem)), args.repository)
    if not shadow.plans:
        raise AveError("; ".join(["the journal has no decision about IDKMesh work to export", *shadow.report()]))
    if args.out is None:
        sys.stdout.writelines(json.dumps(document) + "\n" for document in shadow.documents())
    else:
        shadow.write(args.out)
    for line in shadow.report():
        print(f"ave export: {line}", file=sys.stderr)
    return 0
