"""Cohort allocation: `speed` times whole events, and `caps` counts broken caps and missed targets on feasible cohorts.

python -m benchmarks.cohorts speed
python -m benchmarks.cohorts caps --cohorts 1000
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from resource import RUSAGE_CHILDREN, getrusage

from ave_core import Engine
from ave_core.cohorts.scoring import state_problem
from ave_core.cohorts.screening import Screen
from ave_core.events.cohorts.events import Cohort
from benchmarks.cohort_worlds import SHAPES, breaches, cohort, write_folder

SIZES = (8, 16, 32, 64, 128, 256, 512)


def through_engine(event):
    """CPU seconds from the event's JSON to the allocation's JSON, contracts and prompts included."""
    text = json.dumps(event)
    start = time.process_time()
    allocation = Engine().handle(text)[0]
    allocation.model_dump_json()
    return time.process_time() - start, allocation


def through_files(event):
    with tempfile.TemporaryDirectory() as folder:
        write_folder(event, Path(folder))
        before = getrusage(RUSAGE_CHILDREN)
        subprocess.run([sys.executable, "-m", "ave_cli", "allocate", folder], check=True, capture_output=True)
        after = getrusage(RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def speed(args):
    through_engine(cohort(8, 0))
    print("peers shape       median_s  worst_s  over_1s  optimal  ave_allocate_s")
    for peers in args.peers or (8, 64, 512):
        for shape in args.shapes or SHAPES:
            runs = (through_engine(cohort(peers, seed, shape)) for seed in range(args.seeds))
            times, optimal = zip(*((seconds, allocation.optimal) for seconds, allocation in runs), strict=True)
            times = f"{statistics.median(times):8.3f} {max(times):8.3f} {sum(one > 1 for one in times):8}"
            files = through_files(cohort(peers, 0, shape))
            print(f"{peers:5} {shape:11} {times} {sum(optimal):5}/{args.seeds} {files:13.2f}", flush=True)


def greedy_breaks_a_cap(event):
    """Whether taking the best pair within the caps, with no backtracking, strands a peer. It ignores the minimums."""
    parsed = Cohort.model_validate(event)
    dig = parsed.config.dig_lite
    problem = state_problem(Screen(parsed, dig).seats(list(parsed.peers)), parsed.config.qd, dig)
    counts, waiting = Counter(), dict(enumerate(problem.options))
    while waiting:
        full = {index for index, count in counts.items() if count == problem.tallies[index].cap}
        waiting = {peer: [one for one in own if full.isdisjoint(one.tallies)] for peer, own in waiting.items()}
        if not all(waiting.values()):
            return True
        peer, option = max(
            ((peer, option) for peer, own in waiting.items() for option in own),
            key=lambda pair: pair[1].score + sum(problem.tallies[i].reward for i in pair[1].tallies if i not in counts),
        )
        counts.update(option.tallies)
        del waiting[peer]
    return False


def caps(args):
    sizes, shapes = args.peers or SIZES, args.shapes or ("loose", "tight")
    kinds = [(peers, shape) for peers in sizes for shape in shapes]
    print("peers shape    cohorts  breached  not_optimal  worst_s  greedy_breaks_a_cap (first seeds)")
    failures = 0
    for number, (peers, shape) in enumerate(kinds):
        seeds = range(len(range(number, args.cohorts, len(kinds))))
        breached = inexact = greedy = worst = 0
        for seed in seeds:
            event = cohort(peers, seed, shape)
            seconds, allocation = through_engine(event)
            breached += bool(breaches(event, allocation) or allocation.broken_caps or allocation.missed_targets)
            inexact += not allocation.optimal
            greedy += seed < args.seeds and greedy_breaks_a_cap(event)
            worst = max(worst, seconds)
        failures += breached
        greedy = f"{greedy:6}/{min(args.seeds, len(seeds))}"
        print(f"{peers:5} {shape:9} {len(seeds):6} {breached:9} {inexact:12} {worst:8.2f} {greedy}", flush=True)
    return failures > 0


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("measure", choices=("speed", "caps"))
    parser.add_argument("--peers", type=int, nargs="+")
    parser.add_argument("--shapes", choices=SHAPES, nargs="+")
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--cohorts", type=int, default=1000)
    arguments = parser.parse_args()
    sys.exit({"speed": speed, "caps": caps}[arguments.measure](arguments))
