"""Run a simulated fleet through the embedded journal, say what happened, and replay the log.

The same seed gives the same log. Run again on one directory, it goes on from where that log ends.
"""

import argparse
import shlex
import signal
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from ave_cli import serving
from ave_cli.numbers import between
from ave_cli.progress import progress

if TYPE_CHECKING:
    from ave_cli.demo.play import Demo

_SERVED_UNITS = 100_000
_WARM_UP_WINDOWS = 30
_SERVED_STEP_S = 0.15


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--data-dir", type=Path, metavar="DIR", help="keep the log here (default: discard it)")
    parser.add_argument("--seed", type=between(0, 2**31), default=1, help="of the fleet and the engine (default: 1)")
    parser.add_argument("--units", type=between(50, 100_000), default=1000, help="work units (default: 1000)")
    parser.add_argument("--serve", action="store_true", help="keep the fleet at work behind the dashboard until Ctrl-C")
    serving.add_arguments(parser)


def run(args: argparse.Namespace) -> int:
    from ave_cli.demo.play import Demo
    from ave_cli.demo.summary import summarise
    from streams.embedded import Runtime

    with ExitStack() as stack:
        folder = args.data_dir or stack.enter_context(tempfile.TemporaryDirectory(prefix="ave-demo-"))
        runtime = stack.enter_context(Runtime(folder, "events", seed=args.seed))
        if args.serve:
            _serve(Demo(runtime, args.seed, args.units, rounds=_SERVED_UNITS // args.units), args)
            return 0
        demo = Demo(runtime, args.seed, args.units)
        if demo.resumed:
            print(f"The log already held {demo.resumed:,} of this demo's inputs, and they were not applied again.\n")
        _play(demo)
        print(summarise(demo.fleet, demo.news), end="\n\n", flush=True)
        if not _replay(demo):
            return 1
        print(_next_steps(demo, args.data_dir))
    return 0


def _serve(demo: "Demo", args: argparse.Namespace) -> None:
    """Runs ahead so that no chart starts empty, and then at about a simulated minute a second."""
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with suppress(KeyboardInterrupt):
            serving.listener(args)  # refuses bad options before anything is journaled
            while len(demo.fleet.seen.windows) < _WARM_UP_WINDOWS and demo.step():
                pass
            with serving.in_background(demo.runtime, args):
                print("A simulated fleet is at work. Ctrl-C stops it.", file=sys.stderr, flush=True)
                while demo.step():
                    time.sleep(_SERVED_STEP_S)
                print("The fleet has finished its work. The dashboard stays up.", file=sys.stderr, flush=True)
                signal.pause()
    finally:
        signal.signal(signal.SIGTERM, before)


def _play(demo: "Demo") -> None:
    jobs, shown = demo.fleet.seen.jobs, 0
    with progress("working", demo.fleet.units) as advance:
        while demo.step():
            advance(len(jobs) - shown)
            shown = len(jobs)


def _replay(demo: "Demo") -> bool:
    from ave_cli.demo.play import POOL
    from replay.verify import verify

    reader = demo.runtime.reader
    with progress("replaying", reader.end(POOL)) as advance:
        verdict = verify(reader, POOL, advance=advance)
    if verdict.difference is not None:
        print(f"Replay differs at offset {verdict.difference.offset}: {verdict.difference.detail}")
        return False
    print(f"Replay: {verdict.inputs:,} inputs gave the same {verdict.outputs:,} outputs again, byte for byte.")
    return True


def _next_steps(demo: "Demo", folder: Path | None) -> str:
    if folder is None:
        return (
            "\nTo keep the log and question its decisions: ave demo --data-dir ave-data\nTo watch it: ave demo --serve"
        )
    where = f"--data-dir {shlex.quote(str(folder))}"
    lines = ["", "Next"]
    for escape in demo.fleet.seen.incidents[:1]:
        lines.append(f"  ave explain {escape.id} {where}  # why a reported defect was accepted")
    lines += [f"  ave state {where}  # what AVE has learned", f"  ave-replay --from-offset 0 {where}  # check the log"]
    return "\n".join(lines)
