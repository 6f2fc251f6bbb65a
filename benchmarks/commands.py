"""CPU seconds of the commands, on a small and a large input, each the least of several runs. Then Avro, in µs a record.

python -m benchmarks.commands
"""

import csv
import json
import shutil
import tempfile
import time
from functools import partial
from pathlib import Path

import yaml

from ave_core.events.parsing import parse_event
from benchmarks.journal import timed
from streams.codecs import Decoder, encode_input, encode_output
from tests import journals
from tests.adapters.idkmesh import documents

EXAMPLES = Path(__file__).parents[1] / "examples"
ONE_STUDY = ("simulate", "presets", "--world", "base", "--seeds", 1, "--jobs", 1)
INPUTS = 10_000


def report(label, *words, repeats=3, writes=None):
    """`writes` is a folder that each run must start without."""
    costs = []
    for _ in range(repeats):
        if writes is not None:
            shutil.rmtree(writes, ignore_errors=True)
        costs.append(timed(*words)["cpu_s"])
    print(json.dumps({"command": label, "cpu_s": round(min(costs), 2)}), flush=True)


def saved_four_ways(folder, texts):
    events = list(map(json.loads, texts))
    with (folder / "log.csv").open("w", newline="") as out:
        rows = csv.DictWriter(out, list(dict.fromkeys(key for event in events for key in event)))
        rows.writeheader()
        rows.writerows(events)
    (folder / "log.yaml").write_text(yaml.safe_dump(events))
    tables = ("".join(f"{key} = {json.dumps(value)}\n" for key, value in event.items()) for event in events)
    (folder / "log.toml").write_text("".join(f"[[events]]\n{table}" for table in tables))
    journals.write_log(folder / "log.jsonl", texts)
    return [folder / f"log.{suffix}" for suffix in ("csv", "yaml", "toml", "jsonl")]


def mesh_folder(folder, units):
    """A file for each document: the fleet's two, and four for each unit."""
    found = [documents.connector(), documents.observation_pool("checker")]
    for number in range(units):
        made = documents.manifest(work := documents.unit(f"shop/u{number}"))
        found += [work, documents.plan(work), made, documents.result(work, made)]
    folder.mkdir()
    for number, document in enumerate(found):
        (folder / f"{number}.json").write_text(json.dumps(document, indent=2))
    return folder


def large_fleet(path):
    workers = {f"w{n}": {"family": f"f{n % 20}", "operator": f"o{n % 7}", "capacity": 3} for n in range(1_000)}
    verifiers = {f"v{n}": {"family": f"f{n % 12}", "validators": [f"check{n % 4}"]} for n in range(100)}
    work = {f"k{n}": {"risk": n / 100, "required_validators": [f"check{n % 4}"]} for n in range(100)}
    path.write_text(yaml.safe_dump({"workers": workers, "verifiers": verifiers, "work": work}))
    return path


def commands(folder):
    data, out, policy = folder / "data", folder / "out", folder / "policy.json"
    source = ("--data-dir", data)
    policy.write_text('{"escape_cost": 10}')
    report("ave --help", "--help")
    for inputs in (1, INPUTS):
        for path in saved_four_ways(folder, journals.log(inputs)):
            report(f"ave run, {inputs:,} in {path.suffix}", "run", path, *source, writes=data)
        report("ave-replay of that", "replay", "--quiet", *source)
    report("a what-if on it", "replay", "--policy", policy, *source)
    for units in (1, 2_000):
        mesh = mesh_folder(folder / f"mesh{units}", units)
        report(f"ave run, {4 * units + 2:,} IDKMesh files", "run", mesh, *source, writes=data)
        report("ave export of that", "export", "--out", out, *source, writes=out)
    for size, fleet in (("4", EXAMPLES / "fleet.yaml"), ("1,000", large_fleet(folder / "fleet.yaml"))):
        report(f"ave check, {size} workers", "check", fleet)
        report("ave apply of that", "apply", fleet, *source, writes=data)
    report("ave simulate, 100 units", *ONE_STUDY, "--units", 100)
    report("ave simulate, 5,000 units", *ONE_STUDY, "--units", 5_000, repeats=1)


def avro():
    texts, decoder = journals.log(INPUTS), Decoder()

    def each(label, convert, items):
        began = time.process_time()
        results = list(map(convert, items))
        print(json.dumps({"avro": label, "cpu_us": round(1e6 * (time.process_time() - began) / len(items), 1)}))
        return results

    inputs = each("write an input", partial(encode_input, avro=True), list(map(parse_event, texts)))
    each("read an input", decoder.decode, inputs)
    outputs = each("write an output", partial(encode_output, avro=True), journals.direct(texts))
    each("read an output", decoder.decode_output, outputs)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        commands(Path(name))
    avro()
