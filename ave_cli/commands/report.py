"""Say what a period cost and what that bought: spend, savings, the share decided alone, escapes, and each verifier."""

import argparse
import json
from contextlib import closing
from pathlib import Path

from ave_cli import sources
from ave_cli.numbers import between


def configure(parser: argparse.ArgumentParser) -> None:
    add, cost = parser.add_argument, between(0.0, 1e12)
    add("--pool", help="by default the only one, or `default`")
    add("--since", metavar="WHEN", help="2025-06-01, 2025-06-01T09:00 (UTC), or 7d for seven days ago")
    add("--until", metavar="WHEN", help="the period stops before this; by default it runs to now")
    add("--person-cost", type=cost, metavar="COST", help="of a decision or an audit; by default a human verifier's")
    add("--json", action="store_true", help="print everything, as JSON")
    add("--html", type=Path, metavar="FILE", help="also write it as one page that needs nothing else")
    sources.add_source(parser)


def run(args: argparse.Namespace) -> int:
    from replay.report import as_html, render, report

    with closing(sources.open_reader(args)) as reader:
        found = report(reader, args.pool, args.since, args.until, args.person_cost)
    if args.html:
        args.html.write_text(as_html(found), encoding="utf-8")
    print(json.dumps(found) if args.json else render(found))
    return 0
