"""Whether a restart, and a takeover with an empty disk, cost more as the log grows. It needs Linux, Java and Maven.

    python -m benchmarks.kafka.growth [--inputs 500000 5000000] [--folded 50000]

One pool's usual log is folded for `--folded` inputs. The rest of each size is made by publishing those decision
records and checkpoints again and again, with new history keys each time, which takes a tenth of the time. The
decisions, checkpoints, manifests and local store then have their true sizes. The journal and the output topics,
which a start does not read, do not. Give `--folded` the largest size to fold every input.
"""

import argparse
import itertools
import json
import os
import shutil
import statistics
import tempfile
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

from benchmarks.kafka.rig import WORKER, Rig, peak_mb
from benchmarks.logs import usual
from scripts.kafka_broker import STOCK_JVM, Broker
from streams.kafka import topics
from streams.kafka.log import Log
from tests.kafka import stepping

TURNS = 5
FRAME_INPUTS = 500


def write_log(source, folder, texts, inputs):
    """Leaves in `folder` the store of a worker that has seen it all. Returns how many outputs were published."""
    stepping.journal(source, "default", texts, FRAME_INPUTS)
    with stepping.taken_over(source, folder) as partition:
        batches, outputs, end = [], 0, source.end(topics.JOURNAL, 0)
        for message in source.scan(topics.JOURNAL, 0, 0, end):
            partition.apply(message.offset(), message.value())
            if partition.full or partition.position == end or partition.folds["default"].checkpoint_due:
                batch = partition.seal(save=partition.position == end)
                partition.commit(batch)
                outputs += sum(len(record.outputs) for record in batch.records)
                if inputs > len(texts):
                    batches.append(batch)
        partition.publisher._send_outputs = lambda records: None
        for lap, batch in itertools.product(range(1, inputs // len(texts)), batches):
            records = [with_new_keys(record, lap) for record in batch.records]
            for write in (write for record in records for write in record.writes):
                partition.history.of("default").put(*write)
            partition.history.seal()
            partition.commit(batch._replace(records=records))
    return outputs


def with_new_keys(record, lap):
    return replace(record, writes=[write._replace(key=f"{write.key}/{lap}") for write in record.writes])


def start(rig, name):
    """From the worker's start to its decision on an input that was waiting."""
    wall_s = rig.restart(b'{"type":"WorkUnit","work_unit_id":"%s","task_class":"class0"}' % name.encode())
    return {"wall_s": wall_s, "cpu_s": rig.cpu_s(), "peak_mb": peak_mb(rig.processes[0].pid)}


def recovery_cpu_s(source, folder):
    """The part of a start that could depend on the log, without Python's start or Faust's."""
    began = time.process_time()
    with stepping.taken_over(source, folder):
        return time.process_time() - began


def medians(turns):
    return {name: round(statistics.median(turn[name] for turn in turns), 2) for name in turns[0]}


def measure(rig, texts, inputs):
    with closing(Log(rig.settings)) as source:
        name = f"{source.found[topics.DECISIONS].id.replace('/', '_')}-0"
        kept = rig.folder.with_suffix(".store")
        outputs = write_log(source, kept, texts[:inputs], inputs)
        recoveries = [
            {"restart": recovery_cpu_s(source, kept), "takeover": recovery_cpu_s(source, kept.with_suffix(f".{turn}"))}
            for turn in range(TURNS)
        ]
    store = rig.folder / "ave-worker" / "worker-0" / "history" / name
    rig.folder.mkdir()
    shutil.copytree(kept, store)
    with rig.running(*WORKER):
        rig.wait(lambda: "worker ready" in rig.log and rig.seen >= outputs)
        restarts = [start(rig, f"restart-{turn}") for turn in range(TURNS)]
        rig.while_stopped = lambda: shutil.rmtree(store)
        takeovers = [start(rig, f"takeover-{turn}") for turn in range(TURNS)]
        filled = rig.log.count("caught up") + 1
        rig.wait(lambda: rig.log.count("caught up") >= filled)
        filling = {"cpu_s": round(rig.cpu_s(), 1), "peak_mb": round(peak_mb(rig.processes[0].pid))}
    found = {"restart": medians(restarts), "takeover": medians(takeovers), "recovery_cpu_s": medians(recoveries)}
    return {"inputs": inputs, "folded": min(inputs, len(texts)), **found, "until_the_store_is_full": filling}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--inputs", type=int, nargs="+", default=[500_000, 5_000_000])
    parser.add_argument("--folded", type=int, default=50_000)
    args = parser.parse_args()
    texts = list(usual(args.folded))
    with tempfile.TemporaryDirectory() as name, Broker(Path(name, "broker"), jvm=STOCK_JVM) as broker:
        for inputs in args.inputs:
            print(json.dumps(measure(Rig(broker, Path(name), partitions=1), texts, inputs)), flush=True)


if __name__ == "__main__":
    main()
