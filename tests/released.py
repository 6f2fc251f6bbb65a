"""Journals that earlier releases wrote, as stored by `scripts/store_release.py`."""

import itertools
import json
import lzma
import shutil
from contextlib import closing
from pathlib import Path

import msgspec

from streams.kafka import connections, topics
from streams.kafka.log import Log

FOLDER = Path(__file__).parent / "fixtures" / "journals"
POOL, PILED_UP = "team", "piled-up"
PUSHES = 3
INPUTS = 400
"""How many inputs of `POOL` each holds. Work is open at the end."""


def unpacked(name, directory):
    shutil.unpack_archive(FOLDER / f"{name}.zip", directory)
    return directory


def line(pool, **event):
    return json.dumps({**event, "pool": pool}).encode() + b"\n"


def push(number):
    """It adds 256 required validators, each of which takes three kilobytes as JSON."""
    names = [f"{number}-{n}".ljust(512, "\x01") for n in range(256)]
    fields = {"candidate_id": f"c{number}", "work_unit_id": "u", "worker_id": "w", "required_validators": names}
    return line(PILED_UP, type="Candidate", **fields, **({"supersedes": f"c{number - 1}"} if number else {}))


def dump_topics(settings, path):
    """Every message of the kept topics of a journal with one partition."""
    with closing(Log(settings)) as log:
        held = {
            name: [(m.offset(), m.key(), m.value(), m.headers()) for m in log.scan(name, 0, 0, log.end(name, 0))]
            for name in (topics.JOURNAL, topics.DECISIONS, topics.CHECKPOINTS, topics.MANIFESTS)
        }
    path.write_bytes(lzma.compress(msgspec.msgpack.encode(held)))


def restore_topics(name, settings, alter=lambda topic, value: value):
    """Puts each message at its old offset. A gap is where a transaction ended, so one ends there again."""
    topics.ensure(connections.connect(settings), settings)
    held = msgspec.msgpack.decode(lzma.decompress((FOLDER / "kafka" / f"{name}.xz").read_bytes()))
    producer = connections.producer(settings, {"transactional.id": settings.topic("restore"), "retry.backoff.ms": 2})
    connections.introduce(producer, map(settings.topic, held), 30)
    producer.init_transactions(30)
    runs = {topic: _runs(messages) for topic, messages in held.items()}
    _produce(connections.producer(settings), settings, topics.JOURNAL, held[topics.JOURNAL], alter)
    del runs[topics.JOURNAL]
    for transaction in itertools.zip_longest(*runs.values(), fillvalue=[]):
        producer.begin_transaction()
        for topic, messages in zip(runs, transaction, strict=True):
            _produce(producer, settings, topic, messages, alter)
        producer.commit_transaction(30)


def _runs(messages):
    groups = itertools.groupby(enumerate(messages), lambda pair: pair[1][0] - pair[0])
    return [[message for _, message in group] for _, group in groups]


def _produce(producer, settings, topic, messages, alter):
    placed = []
    for _, key, value, headers in messages:
        options = {"headers": dict(headers or ()), "on_delivery": lambda _, sent: placed.append(sent.offset())}
        producer.produce(settings.topic(topic), alter(topic, value), key, partition=0, **options)
    assert producer.flush(30) == 0 and placed == [message[0] for message in messages]


def recorded(reader, pool=POOL, offset=0):
    return [json.loads(text) for record in reader.records(pool, offset) for text in record.outputs]
