"""Times `ave run`, `ave-replay`, restart, `ave explain` and `ave state` beside the engine called in a loop.

    python -m benchmarks.journal [--inputs 1000000] [--log FILE]

The log is a closed loop of one pool with 24 workers. Costs per input compare CPU time, summed over all threads, in
turns of 1,000 inputs. The others are whole commands, start-up included.
"""

import argparse
import itertools
import json
import os
import resource
import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

from ave_adapters.feeding import feed_files
from ave_core import Engine
from benchmarks.logs import usual
from replay.verify import verify
from streams.embedded import Runtime, keys
from tests import journals

ROUND_INPUTS = 30_000


def write_log(path, inputs, cached=None):
    with path.open("wb") as out:
        if cached is None:
            out.writelines(text + b"\n" for text in usual(inputs))
        else:
            with cached.open("rb") as lines:
                out.writelines(itertools.islice(lines, inputs))
    return path


class Baseline:
    """The engine in a loop. It takes turns with the work being timed, so that both meet the same machine."""

    def __init__(self, texts):
        self._texts, self._handle = iter(texts), Engine().handle
        self.engine_s, self._start_s = 0.0, time.process_time()

    def advance(self, inputs):
        start_s = time.thread_time()
        for text in itertools.islice(self._texts, inputs):
            self._handle(text)
        self.engine_s += time.thread_time() - start_s

    def excess_s(self):
        return time.process_time() - self._start_s - 2 * self.engine_s


def per_input(folder, log, inputs, rounds=5):
    """Median CPU microseconds an input."""
    log = write_log(folder / "round.jsonl", inputs, log)
    texts, data, costs = log.read_bytes().splitlines(), folder / "round", []
    with open(os.devnull, "wb") as out:

        def emit(outputs):
            return out.write(b"\n".join(outputs))

        for _ in range(rounds):
            shutil.rmtree(data, ignore_errors=True)
            baseline = Baseline(texts)
            with Runtime(data, "events", models=False) as runtime:
                for commit in feed_files(runtime, [log]):
                    emit(commit.outputs)
                    baseline.advance(sum(record.end - record.offset for record in commit))
            run_s, baseline = baseline.excess_s(), Baseline(texts)
            with journals.reading(data) as reader:
                assert verify(reader, "default", emit=emit, advance=baseline.advance).difference is None
            costs.append((baseline.engine_s, run_s, baseline.excess_s()))
    names = ("engine_us", "run_over_engine_us", "replay_over_engine_us")
    columns = zip(names, zip(*costs, strict=True), strict=True)
    return {name: 1e6 * statistics.median(column) / len(texts) for name, column in columns}


def timed(*words):
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    result = subprocess.run(journals.command(*words), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, check=False)
    wall_s, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    assert result.returncode == 0, result.stderr
    return {"cpu_s": after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, "wall_s": wall_s}


def slowest(*commands):
    return max((timed(*words) for words in commands), key=lambda cost: cost["cpu_s"])


def commands(folder, log, data, inputs):
    """On the journal of a log. Each figure is the slowest of several cases."""
    source = ("--data-dir", data)
    figures = {"disk_bytes_per_input": sum(path.stat().st_size for path in data.rglob("*")) / inputs}
    with log.open("rb") as lines:
        units = [json.loads(line)["work_unit_id"] for line in lines if b'"WorkUnit"' in line]
    figures["replay_last_1000"] = slowest(*[("replay", "--from-offset", max(inputs - 1001, 0), *source)] * 3)
    figures["explain"] = slowest(*(("explain", units[len(units) * n // 12], *source) for n in range(12)))
    figures["state"] = slowest(*(("state", "--offset", inputs * n // 4 - 1, *source) for n in (1, 2, 3, 4)))
    tick = journals.write_log(folder / "tick.jsonl", [b'{"type":"Tick"}'])
    with journals.opened(data) as store:
        store.write({keys.manifest("default", inputs): None})
    figures["restart_without_last_checkpoint"] = timed("run", tick, *source)
    figures["restart"] = timed("run", tick, "--again", *source)
    return figures


def measure(inputs, cached=None):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        log, some = write_log(folder / "log.jsonl", inputs, cached), min(inputs, ROUND_INPUTS)
        figures = {"inputs": inputs} | per_input(folder, log, some)
        figures["run"] = timed("run", log, "--data-dir", folder / "data")
        return figures | commands(folder, log, folder / "data", inputs)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--inputs", type=int, default=1_000_000)
    parser.add_argument("--log", type=Path, help="a log from `benchmarks.memory --keep-log`, to save making one")
    args = parser.parse_args()
    print(json.dumps(measure(args.inputs, args.log), indent=1))
