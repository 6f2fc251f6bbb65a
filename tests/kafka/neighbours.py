"""What others do to a shared cluster: an administrator sets a quota, and a producer leaves a transaction open."""

import socket
import struct
from contextlib import contextmanager

from streams.kafka import connections

_ALTER_CLIENT_QUOTAS = 49


def _string(text):
    return struct.pack(">h", len(text)) + text.encode()


def _set_quota(address, bytes_per_s):
    """librdkafka has no call for this, and Kafka's own tool takes seconds to start, so it is one request by hand."""
    header = struct.pack(">hhi", _ALTER_CLIENT_QUOTAS, 0, 1) + _string("tests")
    entity = struct.pack(">i", 1) + _string("client-id") + _string("ave")
    change = (
        struct.pack(">i", 1) + _string("producer_byte_rate") + struct.pack(">d?", bytes_per_s or 0, not bytes_per_s)
    )
    request = header + struct.pack(">i", 1) + entity + change + struct.pack(">?", False)
    host, port = address.split(":")
    with socket.create_connection((host, int(port)), 120) as link, link.makefile("rb") as answers:
        link.sendall(struct.pack(">i", len(request)) + request)
        answer = answers.read(int.from_bytes(answers.read(4)))
    *_, error = struct.unpack_from(">iiih", answer)
    assert error == 0, answer


@contextmanager
def quota(settings, bytes_per_s):
    """Each broker then holds all of AVE's producers together to that rate."""
    address = settings.brokers.split(",")[0]
    _set_quota(address, bytes_per_s)
    try:
        yield
    finally:
        _set_quota(address, None)


@contextmanager
def open_transaction(settings, topic, *values, commit=False):
    options = {"transactional.id": settings.topic("neighbour"), "client.id": "neighbour"}
    producer = connections.producer(settings, options)
    connections.introduce(producer, [settings.topic(topic)], 60)
    producer.init_transactions(120)
    producer.begin_transaction()
    for value in values:
        producer.produce(settings.topic(topic), value)
    assert producer.flush(60) == 0
    try:
        yield
    finally:
        (producer.commit_transaction if commit else producer.abort_transaction)(120)
