"""Run a node on Kafka: create the topics, sequence the inputs, fold the journal, publish the advice.

Start the same command on more machines, or again on this one, to share the pools.
"""

import argparse
import os
import sys
from pathlib import Path

from ave_cli import github_serving, serving
from streams import settings

_SWITCH_INTERVAL_S = 0.001
"""The sequencer and the publishers are threads, and each call to Kafka makes them wait this long for a busy fold."""
_REPLICAS_HELP = (
    "of new topics (default: the journal's; for a new journal 3, or 1 on a single broker given by one address."
    " Any other cluster of fewer than three brokers needs this option)"
)


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--data-dir", type=Path, default=Path("ave-worker"), metavar="DIR", help="for caches (default: ave-worker)")
    add("--clock", choices=("live", "events"), default="live", help="the broker's time, or each event's `at`")
    add("--output-format", choices=("json", "avro", "confluent"), default="json", help="on the output topics")
    add("--partitions", type=int, metavar="N", help="of a new journal: the most workers that can share it (default: 8)")
    add("--replication-factor", type=int, metavar="N", help=_REPLICAS_HELP)
    add("--verbose", action="store_true", help="log Faust and the Kafka clients too")
    settings.add_arguments(parser)
    serving.add_arguments(parser, optional=True)
    github_serving.add_arguments(parser)


def run(args: argparse.Namespace) -> int:
    import asyncio
    import logging

    given = settings.from_arguments(args, partitions=args.partitions, replication_factor=args.replication_factor)
    level = logging.INFO if args.verbose else logging.CRITICAL
    logging.basicConfig(level=level, format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("streams").setLevel(logging.DEBUG if args.verbose else logging.INFO)

    from ave_core.errors import AveError
    from streams.kafka.worker import Worker

    services = serving.worker_services(args)
    sys.setswitchinterval(_SWITCH_INTERVAL_S)
    worker = Worker(given, args.data_dir, args.clock == "live", args.output_format)
    status = 0
    try:
        asyncio.new_event_loop().run_until_complete(worker.run(services))
    except (AveError, OSError) as error:
        print(f"ave worker: {error}", file=sys.stderr)
        status = 2
    except Exception:
        logging.getLogger("streams").exception("stopping on an internal error; nothing that was published is affected")
        status = 1
    # A thread that is still waiting for a dead broker would otherwise keep the process, and its partitions, alive.
    sys.stderr.flush()
    os._exit(status)
