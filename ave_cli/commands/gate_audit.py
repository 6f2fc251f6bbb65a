"""Measure a panel of verifiers against known answers.

FILE is a table of verdicts or scores with their truth, a folder that holds one, or an IDKMesh vote document. With
--data-dir or --brokers, the labelled items also go to a pool as its starting evidence.
"""

import argparse
import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from ave_cli import exchanges, plots, sources, table_options
from ave_cli.numbers import between
from ave_core import limits
from ave_core.errors import AveError

if TYPE_CHECKING:
    from ave_sim.gate_audit.gate import Gate

IDKMESH_FORMATS = ("report", "report-v0.2", "dependence")
FORMATS = ("text", "json", *IDKMESH_FORMATS)


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("file", type=Path, metavar="FILE")
    add("--format", choices=FORMATS, default="text", help="json has everything; the last three are IDKMesh's reports")
    add("--json", dest="format", action="store_const", const="json", help="the same as --format json")
    add("--plot", type=Path, metavar="FILE", help="also draw the audit, as .png, .svg or .pdf")
    add("--quorum", type=between(0.0, 1.0, below=True), help="accept on more than this share (the file's, or 0.5)")
    add(
        "--budget",
        type=between(0.0, limits.AMOUNT),
        action="append",
        default=[],
        help="find the best panel within this cost an item; may be repeated (each cost that buys a better panel)",
    )
    add(
        "--escape-cost",
        type=between(1e-6, 1e6),
        default=1.0,
        metavar="N",
        help="in choosing panels, an escaped defect weighs as N false rejects (1)",
    )
    add("--replicates", type=between(100, 100_000), metavar="N", help="of the bootstrap (2000; 200 on large files)")
    add("--confidence", type=between(0.5, 1.0, below=True), default=0.95, help="of the bootstrap's intervals (0.95)")
    add("--seed", type=between(0, 2**32 - 1), default=0, help="of the bootstrap and the cross-validation (0)")
    add("--pool", help="the pool that gets the evidence (default)")
    sources.add_source(parser, "feed the audit to a pool in this local journal")
    table_options.add_arguments(parser)


def run(args: argparse.Namespace) -> int:
    from ave_sim.gate_audit.gate import read_gate
    from ave_sim.gate_audit.report import Audit
    from ave_sim.gate_audit.summary import summarise

    plots.check_path(args.plot)
    feeding = sources.is_named(args)
    if args.pool is not None and not feeding:
        raise AveError("--pool needs --data-dir or --brokers, to say where the pool is")
    gate = read_gate(args.file, table_options.layout(args))
    quorum = gate.quorum if args.quorum is None else args.quorum
    by_seats = args.format in IDKMESH_FORMATS
    audit = Audit(gate, quorum, args.replicates, args.seed, args.confidence, args.escape_cost, args.budget, by_seats)
    if args.plot:
        from ave_sim.gate_audit.plot import save_plot

        save_plot(audit, args.plot)
    if feeding:
        _feed(gate, args)
    if args.format == "text":
        print(summarise(audit))
    elif args.format == "json":
        print(json.dumps(audit.everything(), indent=2))
    elif args.format == "dependence":
        print(json.dumps(audit.dependence(), indent=2))
    else:
        print(json.dumps(audit.report(intervals=args.format == "report-v0.2"), indent=2))
    return 0


def _feed(gate: "Gate", args: argparse.Namespace) -> None:
    import numpy as np

    from ave_core.events.base import DEFAULT_POOL
    from ave_core.events.parsing import Refusal, parse_event
    from ave_core.text import printable
    from ave_sim.gate_audit.gate import audit_events

    pool, matrix = DEFAULT_POOL if args.pool is None else args.pool, gate.verdicts
    events = [event | {"pool": pool} for event in audit_events(matrix, np.arange(len(matrix.items)))]
    if isinstance(first := parse_event(events[0]), Refusal):
        raise AveError(first.reason)
    remarks = []
    if args.data_dir:
        remarks = _feed_locally(args.data_dir, pool, events, [member.name for member in matrix.members])
    else:
        from streams import settings
        from streams.client import Client

        with Client(settings.from_arguments(args)) as client:
            client.publish_in_order(events)
    print(f"sent {len(matrix.items)} {gate.evidence_class} items to the pool {pool!r}", file=sys.stderr)
    for remark in remarks:
        print(f"  {printable(remark)}", file=sys.stderr)


def _feed_locally(data_dir: Path, pool: str, events: list[exchanges.Event], verifiers: list[str]) -> list[str]:
    """Returns what the pool made of them."""
    with exchanges.local_runtime(data_dir) as runtime:
        outputs = exchanges.submit(runtime, "ave gate-audit", events)
        remarks = [
            reason for output in outputs if output["type"] == "EvidenceStateDelta" for reason in output["reasons"]
        ]
        if exchanges.asks_for_action(outputs):
            remarks.append("this changed the advice on open work; the next `ave run` prints it")
        else:
            runtime.delivered()
        registered = runtime.report(pool)["verifiers"]
    if refused := [output["reason"] for output in outputs if output["type"] == "DeadLetter"]:
        raise AveError(f"the pool refused {len(refused)} of {len(events)} parts of the audit: {refused[0]}")
    if strangers := [name for name in verifiers if name not in registered]:
        remarks.append(f"not yet registered there, so not yet asked: {', '.join(strangers)}")
    return remarks
