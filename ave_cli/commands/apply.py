"""Make a pool what its fleet file says, by publishing only what differs.

A field that the file leaves out returns to its default. A worker or verifier that it leaves out is retired: it
gets no new work, and keeps its evidence for when it returns. A section that it leaves out is left alone.
"""

import argparse
import sys
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from ave_adapters.plain_text import plural, show
from ave_cli import direct, remote, sources
from ave_core.errors import AveError
from streams import settings

if TYPE_CHECKING:
    from ave_adapters.fleet.changes import Changes
    from ave_adapters.fleet.file import Fleet
    from ave_core.lifecycle.state import PoolState


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE", help="a fleet file, in YAML or TOML")
    parser.add_argument("--dry-run", action="store_true", help="print the events as JSON Lines, and publish nothing")
    parser.add_argument("--keep-others", action="store_true", help="retire nobody whom the file leaves out")
    sources.add_source(parser)


def run(args: argparse.Namespace) -> int:
    from ave_adapters.fleet.check import check
    from ave_adapters.fleet.file import load_fleet
    from ave_core.events.parsing import raw_bytes

    fleet = load_fleet(args.file)
    if args.data_dir is None and settings.names_kafka(args):
        changes = _to_kafka(args, fleet)
    else:
        sources.reader_factory(args)  # refuses both journals, and neither
        if args.dry_run:
            changes = _preview(args, fleet)
        elif server := remote.running(args.data_dir):
            changes = _to_server(args, fleet, server)
        else:
            changes = _to_directory(args, fleet)
    if args.dry_run:
        direct.print_lines([raw_bytes(event) for event in changes.events])
    notes = [f"warning: {warning}" for warning in changes.warnings]
    if {"workers", "verifiers"} <= fleet.sections and not args.keep_others:  # else it is only part of the fleet
        notes += [f"warning: {show(finding.message)}" for finding in check(fleet)]
    count = len(changes.events)
    done = f"{'would publish' if args.dry_run else 'published'} {plural(count, 'event')}"
    print(*changes.lines, *notes, f"ave apply: {done if count else 'nothing changed'}", sep="\n", file=sys.stderr)
    return 0


def _compare(args: argparse.Namespace, fleet: "Fleet", state: "PoolState") -> "Changes":
    from ave_adapters.fleet.changes import changes_for
    from ave_core import limits

    for title, names, limit in (
        ("workers", {*state.workers, *fleet.workers}, limits.WORKERS),
        ("verifiers", {*state.verifiers, *fleet.verifiers}, limits.VERIFIERS),
    ):
        if len(names) > limit:
            raise AveError(f"{args.file}: with its retired {title}, the pool would pass the limit of {limit}")
    return changes_for(fleet, state, args.keep_others)


def _preview(args: argparse.Namespace, fleet: "Fleet") -> "Changes":
    """Takes no lock, so it works beside `ave run` and `ave serve`."""
    from ave_adapters.fleet.current import journaled

    if not (args.data_dir / "journal").exists():
        return _compare(args, fleet, journaled(None, fleet.pool)[0].context.state)
    with closing(sources.open_reader(args)) as reader:
        return _compare(args, fleet, journaled(reader, fleet.pool)[0].context.state)


def _to_directory(args: argparse.Namespace, fleet: "Fleet") -> "Changes":
    """Prints the outputs as `ave run` does, since a new worker or verifier can release waiting work."""
    from ave_adapters.fleet.current import journaled
    from ave_core.events.parsing import raw_bytes

    with direct.writing(args.data_dir) as runtime:
        changes = _compare(args, fleet, journaled(runtime.reader, fleet.pool)[0].context.state)
        direct.print_lines(runtime.submit([(str(args.file), raw_bytes(event)) for event in changes.events]).outputs)
    return changes


def _to_server(args: argparse.Namespace, fleet: "Fleet", server: remote.Server) -> "Changes":
    from ave_core.events.parsing import raw_bytes

    if server.get("/v1/pools")["runtime"] == "kafka":
        raise AveError(f"{args.data_dir} is a Kafka worker's, and holds no journal to compare with; give --brokers")
    changes = _preview(args, fleet)
    if changes.events:
        receipt = server.post([raw_bytes(event) for event in changes.events])
        direct.print_lines([msgspec.json.encode(output) for output in receipt.get("outputs", ())])
    return changes


def _to_kafka(args: argparse.Namespace, fleet: "Fleet") -> "Changes":
    from ave_adapters.fleet.current import on_kafka
    from streams.client import Client

    cluster = settings.from_arguments(args)
    changes = _compare(args, fleet, on_kafka(cluster, fleet.pool))
    if changes.events and not args.dry_run:
        with Client(cluster) as client:
            client.publish_in_order(changes.events)
    return changes
