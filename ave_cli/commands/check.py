"""Say what a fleet file cannot do, before any work arrives.

Exit 0: no errors. 1: some work can never be routed or accepted. 2: the file cannot be read.
"""

import argparse
import json
import sys
from dataclasses import asdict
from pathlib import Path


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE", help="a fleet file, in YAML or TOML")
    parser.add_argument("--strict", action="store_true", help="exit 1 on warnings too")
    parser.add_argument("--json", action="store_true", help="print the findings as JSON")


def run(args: argparse.Namespace) -> int:
    from ave_adapters.fleet.check import check
    from ave_adapters.fleet.file import load_fleet
    from replay.rendering import show

    fleet = load_fleet(args.file)
    findings = check(fleet)
    if args.json:
        print(json.dumps([asdict(finding) for finding in findings]))
    else:
        for finding in findings:
            print(f"{finding.level}: {show(finding.message)}")
    errors = sum(finding.level == "error" for finding in findings)
    counts = {"worker": len(fleet.workers), "verifier": len(fleet.verifiers)}
    counts |= {"error": errors, "warning": len(findings) - errors}
    print("ave check: " + ", ".join(f"{n} {noun}{'s' * (n != 1)}" for noun, n in counts.items()), file=sys.stderr)
    return int(bool(findings if args.strict else errors))
