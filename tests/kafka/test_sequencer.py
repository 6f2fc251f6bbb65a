import json
import threading
import time
from contextlib import contextmanager

import pytest
from confluent_kafka.schema_registry import SchemaRegistryClient, header_schema_id_serializer
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

from ave_core import limits
from ave_core.events.base import RESERVED_POOL
from streams.codecs import Decoder, RegistryUnavailable
from streams.codecs.schemas import avro_schema
from streams.journal import Frame
from streams.kafka import connections, inputs, topics
from streams.kafka.log import Log
from streams.kafka.sequencer import Sequencer
from tests.kafka import stepping
from tests.kafka.helpers import produce, unit
from tests.kafka.workers import wait_for
from tests.streams.codecs.records import confluent
from tests.streams.codecs.registry_server import running_registry

pytestmark = pytest.mark.kafka


@pytest.fixture
def source(kafka_settings):
    return stepping.created(kafka_settings.model_copy(update={"partitions": 1}))


@contextmanager
def sequencing(source, message_bytes=connections.MESSAGE_BYTES):
    sequencer = Sequencer(source, True, message_bytes)
    thread = threading.Thread(target=sequencer.run)
    thread.start()
    try:
        yield
    finally:
        sequencer.stop()
        thread.join()


def journaled(source, count):
    """Each input's pool, text, clock and refusal, once there are that many."""

    def read():
        frames = [Frame.decode(m.value()) for m in source.scan(topics.JOURNAL, 0, 0, source.end(topics.JOURNAL, 0))]
        rows = [(f.pool, f.texts[n], f.watermarks_s[n], f.refusals.get(n)) for f in frames for n in range(len(f))]
        return len(rows) >= count and rows

    return wait_for(read, f"{count} inputs to be journaled")


def test_a_backlog_is_merged_in_the_order_of_arrival_even_when_one_topic_is_far_longer(source, monkeypatch):
    monkeypatch.setattr(inputs, "TAKE_MESSAGES", 50)
    monkeypatch.setattr(inputs, "HELD_MESSAGES", 100)
    sent = []
    for topic, count in [("candidates", 3000), ("work-units", 1), ("control", 500), ("candidates", 1), ("outcomes", 9)]:
        events = [{"n": len(sent) + n, "padding": "x" * 500} for n in range(count)]
        produce(source.settings, topic, *events, timestamp=1)
        sent += events
        time.sleep(0.01)
    sent_s = time.time()
    with sequencing(source):
        rows = journaled(source, len(sent))
    assert [json.loads(text) for _, text, _, _ in rows] == sent
    clock = [now_s for _, _, now_s, _ in rows]
    assert clock == sorted(clock) and sent_s - 120 < clock[0] and clock[-1] < sent_s


def test_a_transactional_producers_markers_and_aborted_events_hold_nothing_up(source):
    producer = connections.producer(source.settings, {"transactional.id": source.settings.topic("theirs")})
    producer.init_transactions(30)
    for name, finish in [("kept", producer.commit_transaction), ("aborted", producer.abort_transaction)]:
        producer.begin_transaction()
        producer.produce(source.settings.topic("work-units"), json.dumps(unit(name)))
        producer.flush(30)
        finish(30)
    produce(source.settings, "control", unit("later"))
    with sequencing(source):
        assert [json.loads(row[1])["work_unit_id"] for row in journaled(source, 2)] == ["kept", "later"]


def test_input_past_a_limit_is_refused_and_the_rest_goes_on(source, monkeypatch):
    monkeypatch.setattr(limits, "POOLS", 2)
    large = unit("large", pool="a", meta="x" * 900_000)
    produce(source.settings, "work-units", large, *(unit("u", pool=pool) for pool in "bca"))
    with sequencing(source, message_bytes=1_000_000):
        rows = [(pool, refusal) for pool, _, _, refusal in journaled(source, 4)]
    assert [pool for pool, refusal in rows if refusal is None] in (["a", "b"], ["b", "a"])
    refusals = {pool: refusal for pool, refusal in rows if refusal}
    assert "max.message.bytes" in refusals["a"] and "limit of 2 pools" in refusals[RESERVED_POOL]


def test_an_empty_pool_gives_up_its_place_at_the_limit(source, monkeypatch, tmp_path):
    monkeypatch.setattr(limits, "POOLS", 2)
    produce(source.settings, "control", {"type": "Tick", "pool": "empty"}, unit("u", pool="busy"))
    with sequencing(source):
        journaled(source, 2)
        with stepping.taken_over(source, tmp_path) as partition:
            stepping.fold(source, partition)
        produce(source.settings, "control", unit("u", pool="third"))
        journaled(source, 3)
        with stepping.taken_over(source, tmp_path) as partition:
            stepping.fold(source, partition)
        produce(source.settings, "control", unit("u", pool="fourth"))
        assert [row[0] for row in journaled(source, 4)[2:]] == ["third", RESERVED_POOL]


def test_a_schema_id_in_a_header_is_read(source):
    with running_registry() as registry:
        client, place = SchemaRegistryClient(registry.config), SerializationContext("t", MessageField.VALUE, [])
        options = {"schema.id.serializer": header_schema_id_serializer, "subject.name.strategy.type": "TOPIC"}
        fields = {"work_unit_id": "u", "task_class": "code"}
        body = AvroSerializer(client, json.dumps(avro_schema("WorkUnit")), conf=options)(fields, place)
        produce(source.settings, "work-units", body, unit("plain"), headers=place.headers)
        produce(source.settings, "work-units", body, headers={"__value_schema_id": confluent(1, b"")})
        produce(source.settings, "work-units", body, headers={"__value_schema_id": b"\x01" + bytes(16)})
        with sequencing(Log(source.settings.model_copy(update={"registry_url": registry.config["url"]}))):
            rows = journaled(source, 4)
    expected = [{"type": "WorkUnit", **fields}, unit("plain"), {"type": "WorkUnit", **fields}]
    assert [json.loads(text) for _, text, _, refusal in rows if refusal is None] == expected
    assert ["does not know schema id" in refusal for *_, refusal in rows if refusal] == [True]


def test_a_registry_outage_delays_an_input_and_refuses_nothing(source, monkeypatch):
    decode, outage = Decoder.decode, [RegistryUnavailable("down")] * 2

    def flaky(decoder, raw):
        if b"second" in raw and outage:
            raise outage.pop()
        return decode(decoder, raw)

    monkeypatch.setattr(Decoder, "decode", flaky)
    produce(source.settings, "work-units", unit("first"), b" " + json.dumps(unit("second")).encode(), unit("third"))
    with sequencing(source):
        rows = [(json.loads(text)["work_unit_id"], refusal) for _, text, _, refusal in journaled(source, 3)]
    assert rows == [("first", None), ("second", None), ("third", None)] and not outage
