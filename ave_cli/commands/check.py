"""Say what a fleet file cannot do, and how much its targets leave to AVE.

With --data-dir or --brokers, that share is estimated from the labels that the pool has there.

Exit 0: no errors. 1: some work can never be routed or accepted. 2: the file cannot be read.
"""

import argparse
import json
import sys
from contextlib import closing
from dataclasses import asdict
from pathlib import Path

from ave_adapters.plain_text import plural, show
from ave_cli import sources


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE", help="a fleet file, in YAML or TOML")
    parser.add_argument("--strict", action="store_true", help="exit 1 on warnings too")
    parser.add_argument("--json", action="store_true", help="print the findings as JSON")
    sources.add_source(parser)


def run(args: argparse.Namespace) -> int:
    from ave_adapters.fleet.check import check, reach
    from ave_adapters.fleet.current import journaled
    from ave_adapters.fleet.file import load_fleet

    fleet = load_fleet(args.file)
    findings, pool = check(fleet), None
    if sources.is_named(args):
        with closing(sources.open_reader(args)) as reader:
            pool = journaled(reader, fleet.pool)[0]
    notes = reach(fleet, pool)
    if args.json:
        print(json.dumps([asdict(finding) for finding in findings + notes]))
    else:
        for finding in findings + notes:
            print(f"{finding.level}: {show(finding.message)}")
    errors = sum(finding.level == "error" for finding in findings)
    counts = {"worker": len(fleet.workers), "verifier": len(fleet.verifiers)}
    counts |= {"error": errors, "warning": len(findings) - errors}
    print("ave check: " + ", ".join(plural(n, noun) for noun, n in counts.items()), file=sys.stderr)
    return int(bool(findings if args.strict else errors))
