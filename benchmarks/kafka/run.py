"""AVE on a real Kafka broker, beside its peers. It needs Linux, Java and Maven.

    python -m benchmarks.kafka.run [stream] [policy] [latency] [workers] [--quix-python PATH]

Quix Streams wants an older confluent-kafka than AVE does, so by default uv runs it in an environment of its own.
"""

import argparse
import itertools
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import ave_core
from benchmarks.kafka.rig import WORKER, Rig
from benchmarks.logs import usual
from scripts.kafka_broker import STOCK_JVM, Broker, classpath

CONTENDERS = str(Path(__file__).with_name("contenders.py"))
POOLS = [f"pool-{n}" for n in range(8)]
PEERS = ("kafka_streams", "quix", "faust_trivial")
TURNS = 5
"""After one that is not counted."""
WARM_UP = 2_000
PACED_WARM_UP = 2_000
"""Faust sleeps for a second after it joins its group."""


def in_turns(contenders):
    """Each one's turn of median CPU time. A contender is a running rig, its inputs and each input's number of outputs.

    They take turns, so that all meet the same machine, and a broker that is as warm.
    """
    costs = {name: [] for name in contenders}
    for rig, texts, outputs_of in contenders.values():
        rig.push(texts[:WARM_UP], sum(outputs_of[:WARM_UP]))
    for turn in range(1 + TURNS):
        for name, (rig, texts, outputs_of) in contenders.items():
            size = (len(texts) - WARM_UP) // (1 + TURNS)
            part = slice(WARM_UP + turn * size, WARM_UP + (turn + 1) * size)
            costs[name].append(rig.push(texts[part], sum(outputs_of[part])))
    return {name: sorted(turns[1:])[TURNS // 2] for name, turns in costs.items()}


def stream(new_rig, args):
    """The stream layer around a fold that counts and echoes 100-byte events in 8 pools."""
    shape = b'{"type":"WorkUnit","pool":"%s","work_unit_id":"unit-%08d","task_class":"code","risk":0.25}'
    keys = itertools.cycle(pool.encode() for pool in POOLS)
    texts = [(key, shape % (key, n)) for n, key in zip(range(int(1_800_000 * args.scale)), keys, strict=False)]
    peers = {
        "ave_trivial": (lambda: (sys.executable, CONTENDERS, "ave_trivial"), 1),
        "kafka_streams": (args.kafka_streams, 1),
        "quix": (lambda: (args.quix(), CONTENDERS, "quix"), 1),
        "faust_trivial": (lambda: (sys.executable, CONTENDERS, "faust_trivial"), 30),
    }
    contenders = {}
    with ExitStack() as stack:
        for name in ("ave_trivial", *args.peers):
            command, share = peers[name]
            program, *words = command()
            rig = stack.enter_context(new_rig().running(*words, program=program))
            some = texts[: WARM_UP + len(texts) // share]
            contenders[name] = rig, some, [1] * len(some)
        costs = in_turns(contenders)
    ratios = {f"{name} / ave": round(cost.cpu_us / costs["ave_trivial"].cpu_us, 2) for name, cost in costs.items()}
    return {name: cost._asdict() for name, cost in costs.items()} | {"cpu ratios": ratios}


def in_a_loop(texts):
    """The engine's CPU time for each input after the warm-up, from JSON text to models, and each one's outputs."""
    handle = ave_core.Engine().handle
    counts = [len(handle(text)) for text in texts[:WARM_UP]]
    began = time.process_time()
    counts += [len(handle(text)) for text in texts[WARM_UP:]]
    return round((time.process_time() - began) / (len(texts) - WARM_UP) * 1e6, 1), counts


def policy(new_rig, args):
    """The default policy on the log of a fleet that follows its advice, with one worker process."""
    texts = list(usual(WARM_UP + int(150_000 * args.scale)))
    engine_us, counts = in_a_loop(texts)
    keyed = [(b"default", text) for text in texts]
    with (
        new_rig().running(*WORKER) as worker,
        new_rig(by_type=True).running(*WORKER) as on_own_topics,
        new_rig().running(CONTENDERS, "faust_engine") as agent,
    ):
        some = keyed[: WARM_UP + len(keyed) // 4]
        rigs = {"ours": (worker, keyed, counts), "spread": (on_own_topics, keyed, counts)}
        ours, spread, theirs = in_turns(rigs | {"theirs": (agent, some, counts)}).values()
    return {
        "engine in a loop, cpu_us": engine_us,
        "ave worker": ours._asdict(),
        "ave worker, each input on its own topic": spread._asdict(),
        "per-record Faust agent": theirs._asdict(),
        "cpu_us over the engine": round(ours.cpu_us - engine_us, 1),
        "cpu ratio, Faust / ave": round(theirs.cpu_us / ours.cpu_us, 2),
    }


def _paced(rig, texts, outputs_of, per_s):
    """Sends at a steady rate, after a backlog and a paced warm-up."""
    rig.push([(b"default", text) for text in texts[:WARM_UP]], sum(outputs_of[:WARM_UP]))
    sent, heard = {}, []
    rig.on_outputs = lambda messages: heard.append((time.monotonic(), messages))
    began = time.monotonic()
    for number, text in enumerate(texts[WARM_UP:]):
        time.sleep(max(0.0, began + number / per_s - time.monotonic()))
        if number == PACED_WARM_UP:
            cpu_s = rig.cpu_s()
        if number >= PACED_WARM_UP and text.startswith(b'{"type":"WorkUnit"'):
            sent[_unit(json.loads(text))] = time.monotonic()
        rig.send(text)
    rig.wait_for_outputs(sum(outputs_of))
    time.sleep(0.5)
    cpu_us = (rig.cpu_s() - cpu_s) / (len(texts) - WARM_UP - PACED_WARM_UP) * 1e6
    waits_ms = []
    for heard_at, messages in heard:
        for output in (json.loads(message.value()) for message in messages):
            if output["type"] in ("RouteDecision", "WorkUnit") and _unit(output) in sent:
                waits_ms.append((heard_at - sent.pop(_unit(output))) * 1000)
    assert not sent
    cuts = statistics.quantiles(waits_ms, n=100)
    return {"units": len(waits_ms), "p50_ms": round(cuts[49], 1), "p99_ms": round(cuts[98], 1), "cpu_us": round(cpu_us)}


def _unit(event):
    return event["pool"], event["work_unit_id"]


def _in_pools(pools, inputs):
    """A log of its own for each pool, merged at random, and each input's number of outputs."""
    logs = [usual(inputs // len(pools), pool, seed) for seed, pool in enumerate(pools, 1)]
    turns = logs * (inputs // len(pools))
    random.Random(0).shuffle(turns)
    texts = list(map(next, turns))
    return texts, in_a_loop(texts)[1]


def latency(new_rig, args):
    """From publishing a work unit to consuming its committed decision, at 1,000 inputs a second on their own topics."""
    inputs, figures = WARM_UP + PACED_WARM_UP + int(30_000 * args.scale), {}
    # The first pass shows a broker whose JVM is still compiling, if this row runs alone.
    for name, pools in {"1 pool, first pass": 1, "1 pool": 1, "8 pools": 8, "100 pools": 100}.items():
        texts, counts = _in_pools([f"pool-{n}" for n in range(pools)], inputs)
        with new_rig(by_type=True).running(*WORKER) as rig:
            figures[name] = _paced(rig, texts, counts, 1_000)
    with new_rig().running(CONTENDERS, "bare_hop") as rig:
        return figures | {"bare hop": _paced(rig, texts, [1] * len(texts), 1_000)}


def workers(new_rig, args):
    """Eight pools under one worker process and under two."""
    texts, counts = _in_pools(POOLS, int(300_000 * args.scale) + WARM_UP)
    keyed = [(b"default", text) for text in texts]
    costs = {}
    for copies in (1, 2):
        with new_rig().running(*WORKER, copies=copies) as rig:
            rig.wait(lambda rig=rig, copies=copies: rig.log.count("worker ready") >= copies)
            costs[copies] = in_turns({copies: (rig, keyed, counts)})[copies]
    gain = round(costs[2].per_s / costs[1].per_s, 2)
    return {"one": costs[1]._asdict(), "two": costs[2]._asdict(), "throughput, two / one": gain}


ROWS = {row.__name__: row for row in (stream, policy, latency, workers)}


def _quix_environment(folder):
    subprocess.run(["uv", "venv", "-q", "--python", sys.executable, folder], check=True)
    subprocess.run(["uv", "pip", "install", "-q", "--python", folder, "quixstreams"], check=True)
    return str(folder / "bin" / "python")


def _kafka_streams(folder):
    jars, source = classpath("kafka-streams"), Path(__file__).with_name("CountAndEcho.java")
    subprocess.run(["javac", "-proc:none", "-cp", jars, "-d", folder, source], check=True)
    quiet = "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"
    return "java", quiet, "-cp", os.pathsep.join([jars, str(folder)]), source.stem


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("rows", nargs="*", metavar="ROW", default=list(ROWS), help=", ".join(ROWS))
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies the number of events")
    parser.add_argument("--quix-python", metavar="PATH", help="a Python that has quixstreams")
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=PEERS, help="of the row `stream`")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, Broker(Path(scratch, "kafka"), jvm=STOCK_JVM) as broker:
        args.quix = lambda: args.quix_python or _quix_environment(Path(scratch, "quix"))
        args.kafka_streams = lambda: _kafka_streams(Path(scratch, "streams"))
        for name in args.rows:
            result = ROWS[name](partial(Rig, broker, Path(scratch)), args)
            print(json.dumps({"row": name, "load": round(os.getloadavg()[0], 1), **result}), flush=True)


if __name__ == "__main__":
    main()
