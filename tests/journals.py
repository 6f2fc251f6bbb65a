"""A seeded log of realistic inputs, and ways to store and alter it, for the journal's tests and benchmarks."""

import heapq
import io
import itertools
import json
import random
import sys
import threading
from contextlib import closing, contextmanager, redirect_stderr, redirect_stdout
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import ave_core
from ave_cli.main import main, replay_main
from streams.embedded import RocksReader, Runtime, keys
from streams.embedded.store import WritableStore
from streams.journal import Record

START_S = datetime(2025, 3, 1, tzinfo=UTC).timestamp()


def stamp(time_s):
    return datetime.fromtimestamp(time_s, UTC).isoformat()


def fleet_events(pool="default", seed=1, workers=6, verifiers=6, capacity=None, automatic=False, **policy):
    yield {"type": "PolicyUpdate", "pool": pool, "seed": seed, "audit_rate": 0.1, "at": stamp(START_S), **policy}
    for n in range(workers):
        worker = {"type": "Worker", "pool": pool, "worker_id": f"w{n}", "family": f"wf{n % 4}", "timeout_s": 300}
        yield worker if capacity is None else worker | {"capacity": capacity}
    for n in range(verifiers):
        verifier = {"type": "Verifier", "pool": pool, "verifier_id": f"v{n}", "family": f"vf{n % 5}", "timeout_s": 300}
        yield verifier | {"automatic": True} if automatic else verifier


def closed_loop(pool="default", seed=1, workers=6, classes=4, unit_every_s=1, graded=False, **fleet):
    """An endless dated log, as JSON, of a fleet that follows the advice. A tenth of the attempts are abandoned.

    A `graded` one has scores and ten features, and people answer its escalations.
    """
    rng = random.Random(seed)
    engine = ave_core.Engine()
    order = itertools.count()
    agenda = [(START_S, next(order), event) for event in fleet_events(pool, seed, workers, **fleet)]
    units = itertools.count()
    next_unit_s = START_S + 1

    def plan(time_s, **event):
        heapq.heappush(agenda, (time_s, next(order), event | {"pool": pool, "at": stamp(time_s)}))

    while True:
        while not agenda or agenda[0][0] > next_unit_s:
            fields = {
                "task_class": f"class{rng.randrange(classes)}",
                "risk": rng.choice([0.1, 0.3, 0.6]),
                "deadline_s": 900,
            }
            plan(next_unit_s, type="WorkUnit", work_unit_id=f"u{next(units)}", max_attempts=2, **fields)
            next_unit_s += unit_every_s
        now_s, _, event = heapq.heappop(agenda)
        text = json.dumps(event, separators=(",", ":")).encode()
        yield text
        for output in engine.handle(event):
            for delay_s, reply in (_graded_replies if graded else _replies)(output, rng, order):
                plan(round(now_s + delay_s, 3), **reply)


def _replies(output, rng, order):
    """A candidate's id says whether it is good."""
    if output.type == "RouteDecision":
        for assignment in output.assignments:
            if rng.random() >= 0.1:
                name = f"c{next(order)}-{'good' if rng.random() < 0.75 else 'bad'}"
                fields = {"candidate_id": name, "work_unit_id": output.work_unit_id, "worker_id": assignment.worker_id}
                yield rng.uniform(1, 20), {"type": "Candidate", **fields}
    elif output.type == "VerificationPlan":
        for verifier in output.verifier_ids:
            accept = output.candidate_id.endswith("good") == (rng.random() < 0.92)
            fields = {"candidate_id": output.candidate_id, "verifier_id": verifier}
            yield (
                rng.uniform(1, 5),
                {"type": "VerificationResult", "verdict": "accept" if accept else "reject", **fields},
            )
    elif output.type == "Recommendation" and output.audit:
        fields = {"candidate_id": output.candidate_id, "good": output.candidate_id.endswith("good")}
        yield rng.uniform(30, 120), {"type": "Outcome", "source": "audit", **fields}


def _graded_replies(output, rng, order):
    for delay_s, reply in _replies(output, rng, order):
        if reply["type"] == "Candidate":
            lines = round(rng.lognormvariate(4 + reply["candidate_id"].endswith("bad"), 1))
            noise = {f"measure{n}": round(rng.random(), 3) for n in range(7)}
            reply["features"] = {"lines": lines, "area": rng.choice("abcde"), "has_tests": rng.random() < 0.5, **noise}
        elif reply["type"] == "VerificationResult":
            looks = (reply["verdict"] == "accept") + reply["candidate_id"].endswith("good") / 3
            reply["score"] = round(rng.gauss(looks, 0.3), 3)
        yield delay_s, reply
    if output.type == "Recommendation" and output.action == "escalate":
        action = "accept" if output.candidate_id.endswith("good") else "reject"
        yield rng.uniform(10, 30), {"type": "HumanDecision", "candidate_id": output.candidate_id, "action": action}


@cache
def log(count=600, pool="default", seed=1):
    return tuple(itertools.islice(closed_loop(pool, seed), count))


def direct(texts):
    """What the engine, called in a loop, answers."""
    engine = ave_core.Engine()
    return [output.model_dump_json().encode() for text in texts for output in engine.handle(json.loads(text))]


def batches(texts, size):
    items = ((f"log:{number}", text) for number, text in enumerate(texts, 1))
    while batch := list(itertools.islice(items, size)):
        yield batch


def store(directory, texts, size=40, checkpoint_inputs=150, **options):
    """Journals the inputs, and returns their outputs."""
    with Runtime(directory, "events", checkpoint_inputs=checkpoint_inputs, **options) as runtime:
        outputs = [output for batch in batches(texts, size) for output in runtime.submit(batch).outputs]
        runtime.delivered()
    return outputs


def reading(directory):
    return closing(RocksReader(directory))


def recorded(directory, pool="default"):
    with reading(directory) as reader:
        return [output for record in reader.records(pool) for output in record.outputs]


@contextmanager
def opened(directory):
    """The raw store, for a test that damages it."""
    with closing(WritableStore(Path(directory))) as raw:
        yield raw


def alter_route(directory, after=0, pool="default", reseal=True):
    """Changes the worker in a recorded route decision, and returns that decision's offset."""
    with opened(directory) as raw:
        for record in RocksReader(raw).records(pool, after):
            for index, (offset, text) in enumerate(zip(record.output_offsets, record.outputs, strict=True)):
                if offset >= after and b'"status":"routed"' in text:
                    altered = text.replace(b'"worker_id":"w', b'"worker_id":"x')
                    if reseal:
                        outputs = [*record.outputs[:index], altered, *record.outputs[index + 1 :]]
                        sealed = replace(record, outputs=outputs).encode()
                    else:
                        sealed = record.encode().replace(text, altered)
                    assert Record.decode(sealed).intact == reseal
                    raw.write({keys.at(keys.RECORD, pool, record.offset): sealed})
                    return offset
    raise AssertionError("no route decision to alter")


def write_log(path, texts):
    path.write_bytes(b"".join(text + b"\n" for text in texts))
    return path


def command(*words):
    """The command line of `ave` or, if the first word is `replay`, of `ave-replay`."""
    entry, rest = ("replay_main", words[1:]) if words[0] == "replay" else ("main", words)
    return [sys.executable, "-c", f"import sys; from ave_cli.main import {entry}; sys.exit({entry}())", *map(str, rest)]


def cli(*words, terminal=False):
    """Runs the same in this process. With `terminal`, standard error claims to be one."""
    out, err = io.TextIOWrapper(io.BytesIO(), write_through=True), io.StringIO()
    err.isatty = lambda: terminal
    with redirect_stdout(out), redirect_stderr(err):
        try:
            code = replay_main(list(map(str, words[1:]))) if words[0] == "replay" else main(list(map(str, words)))
        except SystemExit as stop:
            code = stop.code
    data = out.buffer.getvalue()
    return SimpleNamespace(code=code, lines=data.splitlines(), out=data.decode(), err=err.getvalue())


@contextmanager
def held_up(name):
    """Makes a pool slow. Gives two events: one is set when its input is begun, and the other lets that finish."""
    step, begun, finish = ave_core.Pool.step, threading.Event(), threading.Event()

    def slowly(pool, *args, **options):
        if pool.name == name:
            begun.set()
            assert finish.wait(60)
        return step(pool, *args, **options)

    with patch.object(ave_core.Pool, "step", slowly):
        try:
            yield begun, finish
        finally:
            finish.set()


@contextmanager
def earlier_engine(version="0.0.9", *, differs=True):
    """Stands in for a release that rounded its probabilities."""
    step = ave_core.Pool.step

    def rounded(pool, *args, **options):
        outputs = step(pool, *args, **options)
        return [
            o.model_copy(update={"p_defect": round(o.p_defect, 2)}) if hasattr(o, "p_defect") else o for o in outputs
        ]

    with (
        patch.object(ave_core, "ENGINE_VERSION", version),
        patch.object(ave_core.Pool, "step", rounded if differs else step),
    ):
        yield
