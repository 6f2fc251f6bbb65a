"""The engine's CPU time on the usual log, beside release 0.1.1, and with scores, features and a target.

    python -m benchmarks.engine [--inputs 60000]

Each contender has a process of its own, and folds a log that follows its own advice. They take turns of 500 inputs.
The release is taken from this repository's history.
"""

import argparse
import gc
import itertools
import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

RELEASE = "02b94bc"
ROOT = Path(__file__).parents[1]
TURN_INPUTS = 500
GRADED = {"graded": True, "escape_target": 0.02}


def fold_in_turns(inputs, options):
    """Runs in the contender's process, with its tree on the path. Each line read starts a turn."""
    from ave_core import Engine
    from tests import journals

    texts = list(itertools.islice(journals.closed_loop(workers=24, **options), inputs))
    handle, clock = Engine().handle, time.thread_time
    gc.collect()
    gc.freeze()  # a real pool does not hold its log
    print("ready", flush=True)
    for start, _ in zip(range(0, inputs, TURN_INPUTS), sys.stdin, strict=False):
        turn, times = texts[start : start + TURN_INPUTS], [clock()]
        for text in turn:
            handle(text)
            times.append(clock())
        longest_s = max(after - before for before, after in itertools.pairwise(times))
        print(json.dumps([times[-1] - times[0], longest_s, sum(b'"WorkUnit"' in text for text in turn)]), flush=True)


def start(tree, inputs, options):
    command = [sys.executable, "-P", __file__, "--inputs", str(inputs), "--fold", json.dumps(options)]
    environment = os.environ | {"PYTHONPATH": str(tree), "OPENBLAS_NUM_THREADS": "1"}
    return subprocess.Popen(command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def measure(inputs):
    with ExitStack() as stack:
        release = stack.enter_context(tempfile.TemporaryDirectory())
        archive = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, check=True, capture_output=True).stdout
        subprocess.run(["tar", "-x", "-C", release], input=archive, check=True)
        cases = {"0.1.1": (release, {}), "now": (ROOT, {}), "now, graded": (ROOT, GRADED)}
        players = {name: stack.enter_context(start(tree, inputs, options)) for name, (tree, options) in cases.items()}
        assert all(player.stdout.readline() == "ready\n" for player in players.values())
        turns = {name: [] for name in players}
        for _ in range(0, inputs, TURN_INPUTS):
            for name, player in players.items():
                print(file=player.stdin, flush=True)
                turns[name].append(json.loads(player.stdout.readline()))
    for name, found in turns.items():
        cpu_s, longest_s, units = zip(*found, strict=True)
        yield {
            "engine": name,
            "us an input": round(sum(cpu_s) / inputs * 1e6, 1),
            "us a unit": round(sum(cpu_s) / sum(units) * 1e6),
            "longest input, ms": round(max(longest_s) * 1e3, 1),
        }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--inputs", type=int, default=60_000)
    parser.add_argument("--fold", type=json.loads, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.fold is not None:
        fold_in_turns(args.inputs, args.fold)
    else:
        for row in measure(args.inputs):
            print(json.dumps(row), flush=True)
