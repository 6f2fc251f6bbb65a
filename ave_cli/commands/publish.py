"""Write inputs to Kafka, or to the server that is running on a data directory, from files or standard input.

On Kafka each event goes to the topic of its type. From the first control event on, all go to the control topic, which
keeps a fleet and its work in their order. A bad event is reported, and still published, to become a dead letter.
A server gets nothing unless every event is well formed.
"""

import argparse
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from ave_cli import sources
from ave_core.errors import AveError
from streams import settings

_WARNINGS_SHOWN = 10
_REQUEST_EVENTS = 5_000
_REQUEST_BYTES = 8 * 1024 * 1024

Line = tuple[str, bytes]
"""Where an event came from, and its text."""


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="*", metavar="FILE", help="JSON Lines, JSON, YAML, TOML, CSV, or a folder")
    parser.add_argument("--by-type", action="store_true", help="always use each event's own topic, whatever the order")
    sources.add_source(parser, "post to the server on it, as its owner")


def run(args: argparse.Namespace) -> int:
    from ave_adapters.files import read_lines, read_paths

    sources.refuse_both(args)
    lines = read_lines(sys.stdin.buffer) if args.files in ([], ["-"]) else read_paths(args.files)
    count, bad = _to_server(args.data_dir, lines) if args.data_dir else _to_kafka(args, lines)
    tense = "are" if args.data_dir else "will be"
    print(f"published {count} events" + (f"; {bad} {tense} dead letters" if bad else ""), file=sys.stderr)
    return 0


def _to_kafka(args: argparse.Namespace, lines: Iterable[Line]) -> tuple[int, int]:
    from ave_core.events.parsing import Refusal, parse_event
    from streams.client import Client
    from streams.kafka.routing import Router

    router = Router(keep_order=not args.by_type)
    count = bad = 0
    with Client(settings.from_arguments(args)) as client:
        for source, raw in lines:
            event = parse_event(raw)
            topic, readable = router.topic_for(event, raw)
            if isinstance(event, Refusal) and not readable and (bad := bad + 1) <= _WARNINGS_SHOWN:
                print(f"ave publish: {source}: {event.reason!r}", file=sys.stderr)
            client.send(topic, raw, event.pool)
            count += 1
    return count, bad


def _to_server(data_dir: Path, lines: Iterable[Line]) -> tuple[int, int]:
    from ave_cli import remote

    server = remote.required(data_dir)
    count = bad = 0
    for request in list(_checked_requests(lines)):
        try:
            receipt = server.post([raw for _, raw in request])
        except AveError as error:
            raise AveError(f"{error}; the {count} events before {request[0][0]} were published") from None
        for fault in receipt.get("refused", ()):
            if (bad := bad + 1) <= _WARNINGS_SHOWN:
                print(f"ave publish: {request[fault['index']][0]}: {fault['reason']!r}", file=sys.stderr)
        count += len(request)
    return count, bad


def _checked_requests(lines: Iterable[Line]) -> Iterator[list[Line]]:
    from ave_core.events.base import DEFAULT_POOL
    from ave_core.events.parsing import Refusal
    from streams.identity import OPERATOR, Caller
    from streams.identity.posting import admit

    owner = Caller(OPERATOR)
    request: list[Line] = []
    size_bytes = 0
    for source, raw in lines:
        if isinstance(refusal := admit(owner, DEFAULT_POOL, raw), Refusal):
            raise AveError(f"{source}: {refusal.reason!r}; nothing was published")
        request.append((source, raw))
        size_bytes += len(raw)
        if len(request) == _REQUEST_EVENTS or size_bytes >= _REQUEST_BYTES:
            yield request
            request, size_bytes = [], 0
    if request:
        yield request
