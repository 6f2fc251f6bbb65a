"""Seeded mutation fuzzing of everything that reads outside bytes. AVE_FUZZ_SECONDS sets the total time."""

import contextlib
import copy
import json
import logging
import os
import random
import time
from itertools import count

import pytest

from ave_adapters.files import read_paths
from ave_adapters.idkmesh.export import ShadowRun, read_decisions
from ave_core.errors import AveError
from ave_core.events.parsing import parse_event
from streams.codecs import Decoder, encode_input
from streams.codecs.avro import WriterSchema
from streams.codecs.errors import Undecodable
from streams.codecs.schemas import avro_schema
from tests.adapters.files.test_inputs import SAVED
from tests.adapters.idkmesh import documents as mesh
from tests.streams.codecs.records import EVENTS, confluent

SECONDS = float(os.environ.get("AVE_FUZZ_SECONDS", 0))
SPLICES = [
    b"\x00",
    b"\xff" * 9,
    b"\xfe\xff\xff\xff\xff\xff\xff\xff\x7f",
    b"\\ud800",
    b"1e999",
    b"9" * 5000,
    b"[" * 3000,
]
SPLICES += [
    b'"',
    b"\n",
    b"\r",
    b",",
    b".",
    b": ",
    b"&a ",
    b"*a",
    b"<<: ",
    b"!!int ",
    b"{}",
    b"\xc3\x01",
    b"\xef\xbb\xbf",
]
VALUES = [
    None,
    True,
    0,
    -1,
    2**70,
    10**400,
    1.5,
    float("nan"),
    "",
    "x" * 600,
    "\ud800",
    "null",
    "_unreadable",
    [],
    {},
    [[]],
    [{}],
]
VALUES += [
    "record",
    "array",
    "map",
    "fixed",
    "enum",
    "bytes",
    "WorkUnit",
    mesh.WORKER,
    {"type": "long", "logicalType": "date"},
]
VALUES += [
    {"type": "bytes", "logicalType": "decimal", "precision": 4},
    {"type": "long", "logicalType": "timestamp-micros"},
]


def mutated_bytes(rng, raw):
    data = bytearray(raw)
    for _ in range(rng.randint(1, 3)):
        at = rng.randint(0, len(data))
        end = at + rng.choice([0, 1, 1, 2, 8, len(data)])
        data[at:end] = rng.choice([b"", rng.randbytes(1), rng.randbytes(4), rng.choice(SPLICES), data[at:end] * 2])
    return bytes(data)


def mutated_value(rng, value):
    """A copy with one part replaced, removed or added."""
    parent = value = copy.deepcopy(value)
    while True:
        key = rng.choice(list(parent) if isinstance(parent, dict) else range(len(parent)))
        if not (parent[key] and isinstance(parent[key], dict | list) and rng.random() < 0.8):
            break
        parent = parent[key]
    if rng.random() < 0.15:
        del parent[key]
    elif isinstance(parent, dict) and rng.random() < 0.1:
        parent[rng.choice(["pool", "type", "idkmesh", "aliases", "default", "logicalType"])] = rng.choice(VALUES)
    else:
        parent[key] = rng.choice(VALUES)
    return value


def run_cases(name, case, quick):
    """`quick` cases, or else as many as fit in a quarter of the long run."""
    end_s = time.monotonic() + SECONDS / 4
    for seed in count():
        if seed >= quick and time.monotonic() >= end_s:
            return print(f"{name}: {seed} cases")
        started_s = time.process_time()
        try:
            case(random.Random(seed))
        except BaseException as error:
            error.add_note(f"seed {seed}")
            raise
        assert time.process_time() - started_s < 2, f"seed {seed} is too slow"


@pytest.fixture(autouse=True)
def quiet():
    logging.disable()
    yield
    logging.disable(logging.NOTSET)


def test_records(registry):
    decoder, records = Decoder(registry.config), []
    for event in map(parse_event, EVENTS):
        avro = encode_input(event, avro=True)
        records += [encode_input(event), avro, confluent(registry.add(avro_schema(event.type)), avro[10:])]

    def case(rng):
        pool = mesh.Mesh()
        for _ in range(20):
            raw = rng.choice(records)
            # The header is mostly kept, since an unknown id costs a request and tests nothing new.
            keep = 5 if raw[0] == 0 and rng.random() < 0.98 else 0
            decoded = decoder.decode(raw[:keep] + mutated_bytes(rng, raw[keep:]))
            if decoded.refusal is None:
                pool.send(decoded.text)

    run_cases("records, 20 a case", case, 100)


def test_writer_schemas():
    pairs = [(avro_schema(event.type), encode_input(event, avro=True)[10:]) for event in map(parse_event, EVENTS)]

    def case(rng):
        schema, body = rng.choice(pairs)
        with contextlib.suppress(Undecodable):
            writer = WriterSchema(json.dumps(mutated_value(rng, schema)))
            parse_event(writer.read_json(body if rng.random() < 0.7 else mutated_bytes(rng, body)))

    run_cases("writer schemas", case, 1000)


def test_files(tmp_path):
    saved = SAVED | {"unit.json": json.dumps(mesh.manifest(mesh.unit()), indent=1)}

    def case(rng):
        name = rng.choice(list(saved))
        (tmp_path / name).write_bytes(mutated_bytes(rng, saved[name].encode()))
        with contextlib.suppress(AveError):
            for _, raw in read_paths([tmp_path / name]):
                parse_event(raw)

    run_cases("files", case, 1000)


def test_idkmesh_documents():
    work = mesh.unit()
    made = mesh.manifest(work)
    names = mesh.mapping(workers={"w": {"actors": ["a"], "capabilities": []}}, verifiers={"checker": {"family": "f"}})
    documents = [names, [mesh.connector()], mesh.observation_pool("v"), mesh.votes(), work, mesh.plan(work), made]
    documents += [mesh.result(work, made), mesh.seeded(work, made)]

    def case(rng):
        pool = mesh.Mesh()
        for document in rng.sample(documents, len(documents)) * 2:
            raw = json.dumps(mutated_value(rng, document) if rng.random() < 0.3 else document).encode()
            channel = rng.choice([None, None, None, "control", "candidates", "verification-results"])
            pool.send(mutated_bytes(rng, raw) if rng.random() < 0.05 else raw, channel=channel)
        pool.restart()
        json.dumps(ShadowRun.of(read_decisions(pool.records)).documents(), allow_nan=False)

    run_cases("IDKMesh documents, 18 a case", case, 100)
