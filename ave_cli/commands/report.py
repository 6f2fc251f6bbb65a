"""Say what a period cost and what that bought: spend, savings, the share decided alone, escapes, and each verifier."""

import argparse
import json
import math
from contextlib import closing
from pathlib import Path

from ave_cli import sources


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--pool", help="by default the only one, or `default`")
    add("--since", metavar="WHEN", help="2025-06-01, 2025-06-01T09:00 (UTC), or 7d for seven days ago")
    add("--until", metavar="WHEN", help="the period stops before this; by default it runs to now")
    add("--person-cost", type=_cost, metavar="COST", help="of a decision or an audit; by default a human verifier's")
    add("--json", action="store_true", help="print everything, as JSON")
    add("--html", type=Path, metavar="FILE", help="also write it as one page that needs nothing else")
    sources.add_source(parser)


def _cost(text: str) -> float:
    try:
        cost = float(text)
    except ValueError:
        cost = math.nan
    if not 0 <= cost <= 1e12:
        raise argparse.ArgumentTypeError(f"{text!r} is not a cost: a number from 0")
    return cost


def run(args: argparse.Namespace) -> int:
    from replay.report import as_html, render, report

    with closing(sources.open_reader(args)) as reader:
        found = report(reader, args.pool, args.since, args.until, args.person_cost)
    if args.html:
        args.html.write_text(as_html(found), encoding="utf-8")
    print(json.dumps(found) if args.json else render(found))
    return 0
