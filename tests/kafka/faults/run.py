"""Seeded faults against two workers on three real brokers, or on one.

python -m tests.kafka.faults.run --faults 200 --events 100000 --pools 8 --seed 1
"""

import argparse
import itertools
import json
import random
import statistics
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from scripts.kafka_broker import Broker, Brokers
from streams.settings import Settings
from tests.kafka.faults.catalog import DEATHS, FAULTS, OTHERS, REPLICATED, SLOW
from tests.kafka.faults.cluster import Cluster

ROUND_S = 11
RECREATE = "input topic created again"


def schedule(rng, count, replicated=True):
    """Rounds of faults, in which every kind comes up. Most deaths cost the store too, and most the survivor."""
    rounds = []
    for lap in itertools.count():
        names = [*DEATHS, *OTHERS, *(SLOW if lap % 2 == 0 else ())]
        names += [*REPLICATED, *REPLICATED] if replicated else []
        names.remove(RECREATE)
        rng.shuffle(names)
        for name in names:
            faults = [RECREATE] * (rng.random() < 0.5) + [name]
            if name not in SLOW:
                faults += [rng.choice(["deleted store", "damaged store"])] * (name in DEATHS and rng.random() < 0.8)
                faults += ["kill -9 at any moment"] * (rng.random() < 0.7)
            rounds.append(faults)
            if sum(map(len, rounds)) >= count:
                return rounds


def inflict(cluster, rounds, rng):
    """Returns the seconds from each death until every pool had decided on an input published after it."""
    resumed = {"one worker survived": [], "none survived": []}
    cluster.settle()
    cluster.ask_every_pool()()
    for number, names in enumerate(rounds, 1):
        cluster.feed.allowed = cluster.feed.total * (number + 1) // len(rounds)
        began = time.monotonic()
        for name in names:
            FAULTS[name](cluster, rng)
        dead = sum(not worker.alive for worker in cluster.workers)
        answered = cluster.ask_every_pool()
        cluster.revive()
        seconds = answered()
        if dead > ("worker leaves and joins" in names):
            resumed["one worker survived" if dead == 1 else "none survived"].append(seconds)
        cluster.settle()
        took = f"resumed in {seconds:.1f} s; round {time.monotonic() - began:.1f} s; {cluster.feed.count} inputs"
        print(f"{number}/{len(rounds)} {' + '.join(names)}: {took}", file=sys.stderr, flush=True)
    return resumed


def run(nodes, settings, folder, rounds, *, pools, events, seed):
    per_s = events / (len(rounds) * ROUND_S) * 1.5
    began = time.monotonic()
    with Cluster(nodes, settings, folder, pools, events, per_s, seed) as cluster:
        resumed = inflict(cluster, rounds, random.Random(seed))
        wrong, totals = cluster.audit()
    kinds = Counter(name for names in rounds for name in names)
    waits = {
        case: {"count": len(times), "median": round(statistics.median(times), 1), "max": round(max(times), 1)}
        | {"over 15": sum(seconds > 15 for seconds in times)}
        for case, times in resumed.items()
        if times
    }
    summary = {"seed": seed, "faults": kinds.total(), "kinds": kinds, **totals, "wrong": wrong, "resumed_s": waits}
    return summary | {"minutes": round((time.monotonic() - began) / 60, 1)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in {"faults": 200, "events": 1_000_000, "pools": 8, "partitions": 4, "seed": 1}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--brokers", type=int, choices=(1, 3), default=3)
    parser.add_argument("--only", nargs="+", choices=FAULTS, metavar="FAULT", help="just these, in this order")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="a new folder in which to leave the logs and data")
    args = parser.parse_args()
    replicated = args.brokers > 1
    rounds = [[name] for name in args.only or ()] or schedule(random.Random(args.seed), args.faults, replicated)
    with tempfile.TemporaryDirectory() as scratch:
        folder = args.keep or Path(scratch)
        with (Brokers if replicated else Broker)(folder / "kafka") as kafka:
            settings = Settings(brokers=kafka.address, partitions=args.partitions)
            nodes = kafka.nodes if replicated else {1: kafka}
            summary = run(nodes, settings, folder, rounds, pools=args.pools, events=args.events, seed=args.seed)
    print(json.dumps(summary, indent=2))
    return int(any(summary["wrong"].values()))


if __name__ == "__main__":
    sys.exit(main())
