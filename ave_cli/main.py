"""Entry points. A command's module is imported only when it runs, which keeps `ave --help` quick."""

import argparse
import atexit
import gc
import importlib
import io
import os
import sys
from collections.abc import Sequence

DISTRIBUTION = "ave"

COMMANDS = {
    "demo": "Run the whole loop on a simulated fleet, then replay it",
    "run": "Fold events from files or standard input into a durable local journal",
    "serve": "The same over HTTP, with the dashboard",
    "worker": "The same on Kafka",
    "publish": "Write inputs to Kafka or to a running server",
    "tail": "Follow outputs on Kafka",
    "token": "Issue, list and revoke credentials, or print the dashboard's link",
    "github": "Draft a fleet file from a GitHub repository, or import its past pull requests",
    "inbox": "List the escalations, audits and reviews that people still owe",
    "report": "Say what was spent in a period, and what it bought",
    "check": "Say what a fleet file cannot do, before any work arrives",
    "apply": "Publish what changed in a fleet file",
    "explain": "Tell the story of a work unit or candidate",
    "state": "Show the evidence, now or at an offset",
    "simulate": "Compare policies on synthetic worlds",
    "backtest": "Compare policies on recorded verdicts or outcomes",
    "gate-audit": "Measure a panel of verifiers against known answers",
    "triage": "Say which rows of a table of judges' scores a person must read",
    "allocate": "Allocate one plan to each peer of a cohort",
    "export": "Write decisions as IDKMesh adaptive-policy documents",
}


def main(argv: Sequence[str] | None = None) -> int:
    """The `ave` command."""
    words = list(sys.argv[1:] if argv is None else argv)
    parser = argparse.ArgumentParser(
        prog="ave",
        description="Advice on who attempts work, who verifies it, and when to slow down.",
        epilog="`ave COMMAND --help` lists a command's options. `ave-replay` checks a journal.",
    )
    parser.add_argument("--version", action="store_true", help="print the version and exit")
    if words == ["--version"]:
        from importlib.metadata import version

        print(f"ave {version(DISTRIBUTION)}")
        return 0
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        commands.add_parser(name, help=summary)
    if not words or words[0] not in COMMANDS:
        parser.parse_args(words)
    return _run(f"ave {words[0]}", words[0].replace("-", "_"), words[1:])


def replay_main(argv: Sequence[str] | None = None) -> int:
    """The `ave-replay` command."""
    return _run("ave-replay", "replay", sys.argv[1:] if argv is None else argv)


def _run(prog: str, module: str, words: Sequence[str]) -> int:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # the arrays are small, and idle threads spin
    gc.set_threshold(20_000)  # the fold makes no cycles, and most of a batch is freed before the collector looks
    atexit.register(gc.freeze)  # collecting the libraries' cycles at exit would take a tenth of a short command
    from ave_core.errors import AveError

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name that the terminal cannot show is no reason to fail
    command = importlib.import_module(f"ave_cli.commands.{module}")
    parser = argparse.ArgumentParser(prog=prog, description=command.__doc__)
    command.configure(parser)
    try:
        return int(command.run(parser.parse_intermixed_args(words)))
    except BrokenPipeError:
        # The reader left, as `head` does. Keep Python's final flush from failing too.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (AveError, OSError) as error:
        cause = f"{error.filename}: {error.strerror}" if isinstance(error, OSError) and error.filename else error
        print(f"{prog}: {cause}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
