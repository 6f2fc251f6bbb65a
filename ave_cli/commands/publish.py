"""Write inputs to Kafka, from files or standard input.

Each event goes to the topic of its type. From the first control event on, all go to the control topic, which
keeps a fleet and its work in their order. A bad event is reported, and still published, to become a dead letter.
"""

import argparse
import sys

from streams import settings

_WARNINGS_SHOWN = 10


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="*", metavar="FILE", help="JSON Lines, JSON, YAML, TOML, CSV, or a folder")
    parser.add_argument("--by-type", action="store_true", help="always use each event's own topic, whatever the order")
    settings.add_arguments(parser)


def run(args: argparse.Namespace) -> int:
    from ave_adapters.files import read_lines, read_paths
    from ave_core.events.parsing import Refusal, parse_event
    from streams.client import Client
    from streams.kafka.routing import Router

    router = Router(keep_order=not args.by_type)
    count = bad = 0
    with Client(settings.from_arguments(args)) as client:
        from_stdin = args.files in ([], ["-"])
        for source, raw in read_lines(sys.stdin.buffer) if from_stdin else read_paths(args.files):
            event = parse_event(raw)
            topic, readable = router.topic_for(event, raw)
            if isinstance(event, Refusal) and not readable and (bad := bad + 1) <= _WARNINGS_SHOWN:
                print(f"ave publish: {source}: {event.reason!r}", file=sys.stderr)
            client.send(topic, raw, event.pool)
            count += 1
    print(f"published {count} events" + (f"; {bad} will be dead letters" if bad else ""), file=sys.stderr)
    return 0
