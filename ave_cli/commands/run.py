"""Fold events from files or standard input into a durable local journal, and print the outputs as JSON Lines.

An output is printed only once it is on disk. A run of files that was cut short goes on where it stopped.
"""

import argparse
import logging
import signal
import sys
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

from ave_adapters.plain_text import plural
from ave_core.errors import AveError

if TYPE_CHECKING:
    from streams.embedded import Clock, Commit, Runtime

log = logging.getLogger(__name__)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "files",
        nargs="*",
        type=Path,
        metavar="FILE",
        help="JSON Lines, JSON, YAML, TOML or CSV, or a folder of them; with none or -, JSON Lines on standard input",
    )
    parser.add_argument("--data-dir", type=Path, required=True, metavar="DIR", help="where the journal is kept")
    parser.add_argument(
        "--clock",
        choices=("live", "events"),
        help="follow the wall clock (the default for standard input) or the events' `at` (the default for dated files)",
    )
    parser.add_argument("--again", action="store_true", help="apply the files even if an earlier run already has")


def run(args: argparse.Namespace) -> int:
    from ave_adapters.feeding import feed_files, feed_stream
    from ave_adapters.files import read_lines
    from streams.embedded import Runtime

    logging.basicConfig(format="ave run: %(message)s")
    files = [path for path in args.files if path != Path("-")]
    if files and files != args.files:
        raise AveError("give files or standard input, not both; run the files first")
    for path in files:
        if not path.exists():
            raise AveError(f"{path}: no such file or folder")
    tally: Counter[str] = Counter()
    clock: Clock = args.clock or ("events" if files else "live")
    with Runtime(args.data_dir, clock, models=False) as runtime, _Stop() as stop:
        if unprinted := runtime.undelivered():
            log.warning("the last run may not have printed its final outputs; they follow, with the same ids")
            _print(runtime, unprinted)
        if files:
            commits = feed_files(runtime, files, again=args.again, undated_is_now=not args.clock, stopped=stop.asked)
        else:
            # Python would wait at exit for a thread that is blocked on sys.stdin itself.
            stdin = open(sys.stdin.fileno(), "rb", closefd=False)  # noqa: SIM115
            commits = feed_stream(runtime, read_lines(stdin), stop.asked)
        for commit in commits:
            _print(runtime, commit)
            for record in commit:
                tally["input"] += record.end - record.offset
                tally.update(record.output_types)
        for line in runtime.waiting():
            log.warning("%s", line)
    inputs = tally.pop("input", 0)
    kinds = ", ".join(f"{count:,} {kind}" for kind, count in sorted(tally.items())) or "no outputs"
    print(f"ave run: {plural(inputs, 'input')}; {kinds}", file=sys.stderr)
    return 128 + stop.number if stop.number else 0


def _print(runtime: "Runtime", commit: "Commit") -> None:
    if commit:
        sys.stdout.buffer.write(b"\n".join([*commit.outputs, b""]))
        sys.stdout.buffer.flush()
        runtime.delivered()


class _Stop:
    """Lets the batch in hand finish after a first SIGINT or SIGTERM. A second ends the run at once."""

    def __enter__(self) -> "_Stop":
        self.number = 0
        self._before = {number: signal.signal(number, self._ask) for number in (signal.SIGINT, signal.SIGTERM)}
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._before.items():
            signal.signal(number, handler)

    def asked(self) -> bool:
        return bool(self.number)

    def _ask(self, number: int, _: object) -> None:
        if self.number:
            raise KeyboardInterrupt
        self.number = number
