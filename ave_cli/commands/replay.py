"""Recompute a journal's outputs, print them as `ave run` did, and compare them with the record.

Exit 0: identical. Exit 1: they differ, and the first offset and field are named. Exit 2: could not run.
What another release decided is checked against the hash chain, and printed as it was recorded.
With --policy, say instead what another policy would have changed.
"""

import argparse
import logging
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from ave_cli import sources
from ave_cli.numbers import between
from ave_cli.progress import progress
from ave_core.errors import AveError

if TYPE_CHECKING:
    from replay.parallel import Selection
    from replay.verify import Verdict

_PROGRESS_INPUTS = 10_000


def configure(parser: argparse.ArgumentParser) -> None:
    sources.add_source(parser)
    parser.add_argument("--pool", help="one pool; by default all")
    parser.add_argument("--from-offset", type=sources.offset, default=0, metavar="N", help="the first input (0)")
    parser.add_argument("--to-offset", type=sources.offset, metavar="M", help="the last input, included")
    parser.add_argument("--since", type=_time, metavar="TIME", help="start once the pool's clock reaches this time")
    parser.add_argument("--until", type=_time, metavar="TIME", help="stop before it reaches this one")
    parser.add_argument("--work-unit", metavar="ID", help="print only the outputs about this work unit")
    parser.add_argument("--quiet", action="store_true", help="compare without printing the outputs")
    parser.add_argument("--jobs", type=between(1, 1_000), metavar="N", help="pools at once (default: one a core)")
    parser.add_argument("--policy", type=Path, action="append", metavar="FILE", help="what if this policy had run?")
    parser.add_argument("--json", action="store_true", help="with --policy: one JSON line for each pool and policy")


def run(args: argparse.Namespace) -> int:
    logging.basicConfig(format="ave-replay: %(message)s")
    if args.json and not args.policy:
        raise AveError("--json goes with --policy; a replay's outputs are JSON already")
    try:
        with _selection(args) as chosen:
            return _what_if(chosen, args) if args.policy else _verify(chosen, args)
    except (AveError, OSError):
        raise
    except Exception:
        # Python would exit with 1, which here means that the journal differs.
        logging.exception("could not run")
        return 2


@contextmanager
def _selection(args: argparse.Namespace) -> "Iterator[Selection]":
    """The offsets that the options select in each pool. Selecting nothing is an error, not a pass."""
    from replay.parallel import Selection
    from replay.verify import Span
    from replay.walking import choose_pools

    if args.to_offset is not None and args.to_offset < args.from_offset:
        raise AveError(f"--to-offset {args.to_offset} is before --from-offset {args.from_offset}")
    span = Span(args.from_offset, args.to_offset, args.since, args.until)
    reopen = sources.reader_factory(args)
    with closing(reopen()) as reader:
        pools = choose_pools(reader, args.pool)
        ranges = {pool: offsets for pool in pools if (offsets := span.offsets(reader, pool))}
        if not ranges:
            held = "; ".join(f"pool {pool!r} has offsets 0 to {reader.end(pool) - 1}" for pool in pools[:10])
            raise AveError(f"no input is in that range: {held or 'the journal is empty'}")
        yield Selection(reader, reopen, ranges, args.jobs)


def _what_if(chosen: "Selection", args: argparse.Namespace) -> int:
    from ave_cli.what_if import compare

    return compare(chosen, args)


def _verify(chosen: "Selection", args: argparse.Namespace) -> int:
    from replay.pools import verify_pools

    out = None if args.quiet else sys.stdout.buffer
    shown = chosen.inputs >= _PROGRESS_INPUTS and (args.quiet or not sys.stdout.isatty())
    with progress(f"Replaying {chosen.inputs:,} inputs", chosen.inputs, shown) as advance:
        verdicts = verify_pools(chosen, out, advance, args.work_unit)
    sys.stdout.flush()
    for verdict in verdicts:
        for line in _summary(verdict):
            print(f"ave-replay: {line}", file=sys.stderr)
    if any(verdict.difference for verdict in verdicts):
        return 1
    if args.work_unit is not None and out is not None and not any(verdict.emitted for verdict in verdicts):
        raise AveError(f"no output in that range is about a work unit {args.work_unit!r}")
    return 0


def _summary(verdict: "Verdict") -> list[str]:
    lines = []
    for stretch in verdict.stretches:
        span, outputs = f"from offset {stretch.offsets[0]} to {stretch.offsets[-1]}", f"{stretch.outputs:,} outputs"
        if not stretch.recomputed:
            lines.append(
                f"pool {verdict.pool!r} matches its hash chain {span}, but was not recomputed: engine {stretch.engine}"
                f" decided it, and release {stretch.engine} recomputes it. {outputs}"
            )
        elif verdict.difference is None:
            lines.append(f"pool {verdict.pool!r} is identical {span}: {outputs}")
    if verdict.difference is not None:
        return [*lines, str(verdict.difference)]
    return [*lines[:-1], f"{lines[-1]}, chain hash {verdict.link.hex()}"]


def _time(text: str) -> float:
    try:
        moment = datetime.fromisoformat(text.upper())
    except ValueError:
        moment = None
    if moment is None or moment.tzinfo is None:
        raise argparse.ArgumentTypeError(f"{text!r} is not a time with its zone, such as 2027-01-05T09:00:00Z")
    return moment.timestamp()
