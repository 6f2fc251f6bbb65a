"""Two things that a data directory's users should not feel: another pool's slow input, and the length of the log.

    python -m benchmarks.embedded stalls
    python -m benchmarks.embedded restart [--inputs 500000 5000000]

`stalls` posts a slow input to one pool of `ave serve`, and gives the longest that posts to another pool took meanwhile.
`restart` gives the CPU time and peak memory of an `ave run` that applies one input to a journal of each length.
"""

import argparse
import itertools
import json
import os
import random
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.cohort_worlds import cohort
from benchmarks.logs import usual
from streams.embedded import Runtime
from tests import journals
from tests.web.servers import FLEET, spawned, unit

RESTARTS = 5


def gate_audit(items):
    rng = random.Random(1)

    def item(number):
        verdicts = {f"v{n}": rng.choice(["accept", "accept", "reject"]) for n in range(3)}
        return {"item_id": f"i{number}", "good": rng.random() < 0.8, "verdicts": verdicts}

    return {"type": "GateAudit", "audit_id": "a", "items": [item(number) for number in range(items)]}


def units(count):
    return [unit(f"u{number}") for number in range(count)]


SLOW_INPUTS = {
    "hard cohort, 512 peers": lambda: [cohort(512, 0, "sprawling")],
    "hard cohort, 1,024 peers": lambda: [cohort(1024, 0, "sprawling")],
    "gate audit, 100,000 items": lambda: [gate_audit(100_000)],
    "49,000 work units": lambda: units(49_000),
    "the same, which then expire": lambda: [FLEET[0] | {"timeout_s": 0.001}, *units(49_000)],
}


def _post_and_settle(server, body, pool):
    """The second post waits for any tick that the first has made due."""
    answer = server.post(body)
    time.sleep(0.5)
    server.post({"type": "Tick", "pool": pool})
    return answer


def stalls(_):
    print(f"{'input':28} its_own_s  longest_other_s  posts")
    names = (f"u{number}" for number in itertools.count())
    with tempfile.TemporaryDirectory() as folder, spawned("serve", "--data-dir", folder) as server:
        server.post([event | {"pool": "other"} for event in FLEET])
        for number, (title, events) in enumerate(SLOW_INPUTS.items()):
            body = json.dumps([event | {"pool": f"slow-{number}"} for event in (*FLEET, *events())]).encode()
            with ThreadPoolExecutor(1) as thread:
                began, waits_s = time.monotonic(), []
                slow = thread.submit(_post_and_settle, server, body, f"slow-{number}")
                while not slow.done():
                    asked = time.monotonic()
                    assert server.post(unit(next(names), pool="other")).status == 200
                    waits_s.append(time.monotonic() - asked)
                    time.sleep(0.02)
            assert slow.result().status == 200, slow.result().text
            print(f"{title:28} {time.monotonic() - began - 0.5:9.2f} {max(waits_s):16.2f} {len(waits_s):6}", flush=True)


def restart(args):
    print("   inputs  cpu_s  peak_mb")
    log, applied = usual(max(args.inputs), "team"), 0
    with tempfile.TemporaryDirectory() as folder:
        for inputs in sorted(args.inputs):
            with Runtime(folder, "events", models=False) as runtime:
                for batch in journals.batches(itertools.islice(log, inputs - applied), 1000):
                    runtime.submit(batch)
                runtime.delivered()
            applied = inputs
            cpu_s, peak_mb = min(_one_input(Path(folder)) for _ in range(RESTARTS))
            print(f"{inputs:9,} {cpu_s:6.2f} {peak_mb:8.0f}", flush=True)


def _one_input(folder):
    """It reads `/proc`, and so needs Linux: the peak that `getrusage` gives a child begins at its parent's."""
    command = journals.command("run", "--clock", "events", "--data-dir", folder)
    report = "import atexit; atexit.register(lambda: print(open('/proc/self/status').read()))"
    command[2] = f"{report}; {command[2]}"
    before = os.times()
    done = subprocess.run(command, input='{"type":"Tick","pool":"team"}', capture_output=True, text=True, check=True)
    after = os.times()
    peak_kb = int(done.stdout.partition("VmHWM:")[2].split()[0])
    return sum(after[2:4]) - sum(before[2:4]), peak_kb / 1000


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("measure", choices=("stalls", "restart"))
    parser.add_argument("--inputs", type=int, nargs="+", default=[500_000, 5_000_000])
    arguments = parser.parse_args()
    {"stalls": stalls, "restart": restart}[arguments.measure](arguments)
