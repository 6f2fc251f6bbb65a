"""Plays a fortnight of pull requests against a stand-in for GitHub, and checks every head.

python -m benchmarks.github [--days 14] [--kafka]
"""

import argparse
import asyncio
import resource
import statistics
import sys
import tempfile
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from scripts.kafka_broker import Broker
from streams.settings import Settings
from tests.adapters.github.fortnight.run import Plan, play


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--days", type=float, default=14)
    parser.add_argument("--per-day", type=int, default=300, help="pull requests")
    parser.add_argument("--kills-a-day", type=float, default=2)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--kafka", action="store_true", help="two workers, on a broker that it starts")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="a new folder for the journal and the logs")
    args = parser.parse_args()
    with ExitStack() as stack:
        folder = args.keep or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        folder.mkdir(exist_ok=not args.keep)
        plan = Plan(
            round(args.days * 24), args.per_day, round(args.days * args.kills_a_day), round(args.days * 2), args.seed
        )
        if args.kafka:
            broker = stack.enter_context(Broker(folder / "kafka"))
            plan.kafka = Settings(brokers=broker.address, prefix="github.", partitions=2)
        began = time.monotonic()
        outcome = asyncio.run(play(plan, folder, partial(print, file=sys.stderr, flush=True)))
        servers = resource.getrusage(resource.RUSAGE_CHILDREN)
    for name, count in sorted(outcome.counts.items()):
        print(f"{count:>9,}  {name}")
    cuts = statistics.quantiles(outcome.answers_s, n=100)
    print(f"webhook answers: median {cuts[49]:.3f} s, 99% {cuts[98]:.3f} s, slowest {max(outcome.answers_s):.3f} s")
    print(f"the busiest simulated hour used {outcome.busiest_hour} of GitHub's 5,000 requests")
    print(f"{time.monotonic() - began:.0f} s in all")
    print(f"child processes: {servers.ru_utime + servers.ru_stime:.0f} s of CPU, {servers.ru_maxrss // 1024} MiB")
    print(*outcome.faults[:50], f"{len(outcome.faults)} faults", sep="\n")
    return bool(outcome.faults)


if __name__ == "__main__":
    sys.exit(main())
