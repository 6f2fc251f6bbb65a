"""List what people owe a pool: escalations, reviews and audits, the most urgent first. Or answer one of them."""

import argparse
import getpass
import json
import sys
from contextlib import closing
from pathlib import Path
from typing import Any

from ave_cli import direct, remote, sources
from ave_cli.numbers import between
from ave_core.errors import AveError
from streams import settings

_SHOWN = 50
_ANSWERS = {
    "accept": "accept an escalated candidate, or approve one in a review",
    "reject": "reject one",
    "good": "answer an audit: the candidate is good",
    "defect": "answer an audit: it has a defect",
}


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--pool", help="by default the only one, or `default`")
    add("--limit", type=between(1, 2**31), metavar="N", help=f"of each kind (default: {_SHOWN}; with --json, all)")
    add("--json", action="store_true", help="print the lists as JSON")
    answering = parser.add_argument_group("answering", "With no server running, the outputs are printed as JSON Lines.")
    one = answering.add_mutually_exclusive_group()
    for word, about in _ANSWERS.items():
        one.add_argument(f"--{word}", metavar="ID", help=about)
    answering.add_argument("--by", metavar="NAME", help="who answers (default: your login name)")
    answering.add_argument("--reason", metavar="TEXT", help="why")
    sources.add_source(parser)


def run(args: argparse.Namespace) -> int:
    from replay.inbox import answer_to, inbox, render

    word = next((word for word in _ANSWERS if getattr(args, word) is not None), None)
    if word is None and (args.by or args.reason):
        raise AveError("--by and --reason go with an answer: --accept, --reject, --good or --defect")
    with closing(sources.open_reader(args)) as reader:
        owed = inbox(reader, args.pool, None if word else args.limit or (None if args.json else _SHOWN))
    if word is None:
        print(json.dumps(owed) if args.json else render(owed))
    else:
        _send(args, answer_to(owed, getattr(args, word), word, args.by or getpass.getuser(), args.reason))
    return 0


def _send(args: argparse.Namespace, event: dict[str, Any]) -> None:
    if args.data_dir is None:
        from streams.client import Client

        with Client(settings.from_arguments(args)) as client:
            client.publish(event)
        return print("Sent. It leaves the inbox once a worker has applied it.", file=sys.stderr)
    if server := remote.running(args.data_dir):
        refusals = [each["reason"] for each in server.post([event])["refused"]]
    else:
        refusals = _to_directory(args.data_dir, event)
    if refusals:
        raise AveError(refusals[0])
    print("Answered.", file=sys.stderr)


def _to_directory(data_dir: Path, event: dict[str, Any]) -> list[str]:
    """Says why it was refused, if it was. A pool in the past stays there, since the rest of its log may follow."""
    from streams.journal import Timeline

    with direct.writing(data_dir) as runtime:
        live_pools = [event["pool"]] if runtime.timeline(event["pool"]) is Timeline.PRESENT else []
        outputs = runtime.submit([("ave inbox", json.dumps(event).encode())], live_pools=live_pools).outputs
        direct.print_lines(outputs)
    return [output["reason"] for output in map(json.loads, outputs) if output["type"] == "DeadLetter"]
