"""A cluster that AVE does not have to itself: quotas, other producers, administrators and a provider's limits."""

import base64
import os
import random
import time
from contextlib import closing

import pytest
from confluent_kafka.cimpl import NewPartitions, NewTopic

from ave_core.errors import AveError
from streams.client import Client
from streams.kafka import connections, safeguards, topics
from streams.kafka.log import Log
from streams.kafka.reader import KafkaReader
from streams.kafka.worker import Worker
from tests.kafka import neighbours
from tests.kafka.helpers import FLEET, outputs, produce, table, unit
from tests.kafka.workers import wait_for

pytestmark = pytest.mark.kafka

BACKLOG_UNITS = int(os.environ.get("AVE_QUOTA_UNITS", "700"))


def noise(size_bytes, seed=0):
    """Text that does not compress."""
    return base64.b64encode(random.Random(seed).randbytes(size_bytes * 3 // 4)).decode()


def test_a_backlog_under_a_quota_is_journaled_once_and_decided_bit_by_bit(kafka_settings, start_worker):
    topics.ensure(connections.connect(kafka_settings), kafka_settings)
    produce(kafka_settings, "control", *FLEET, *(unit(f"u{n}", meta=noise(5_000, n)) for n in range(BACKLOG_UNITS)))
    reader, ends, total = KafkaReader(kafka_settings), set(), BACKLOG_UNITS + len(FLEET)
    with neighbours.quota(kafka_settings, 2**20):
        worker = start_worker("--clock", "events", settings=kafka_settings.model_copy(update={"timeout_s": 3}))
        wait_for(lambda: ends.add(reader.end("default")) or total in ends, "every decision", 550)
    partition = topics.partition_of("default", kafka_settings.partitions)
    frames = [frame for frame, _ in reader.entries("default")]
    assert reader.log.end(topics.JOURNAL, partition) == len(frames) and sum(map(len, frames)) == total
    assert len(ends - {0}) > 1, worker.log


def test_a_result_behind_an_open_transaction_counts_and_a_lone_open_message_stops_nothing(kafka_settings, start_worker):
    worker = start_worker(settings=kafka_settings.model_copy(update={"timeout_s": 3}))
    produce(kafka_settings, "control", FLEET[0] | {"timeout_s": 2}, FLEET[1])
    with neighbours.open_transaction(kafka_settings, "candidates", b"never committed"):
        produce(kafka_settings, "control", unit("before", pool="other"))
        assert outputs(kafka_settings, "RouteDecision", 1, pool="other")
        with Client(kafka_settings) as client:
            client.publish(unit("u", max_attempts=2))
            client.flush()
            client.publish({"type": "Candidate", "candidate_id": "c", "work_unit_id": "u", "worker_id": "a"})
        time.sleep(3)
        produce(kafka_settings, "control", {"type": "Tick"})
        worker.wait_for(lambda: "has left a transaction open on" in worker.log, "the warning")
    (plan,) = outputs(kafka_settings, "VerificationPlan", 1)
    routes = outputs(kafka_settings, "RouteDecision", 1, pool="default")
    assert [route["status"] for route in routes if route["offset"] <= plan["offset"]] == ["routed"]


def test_workers_start_and_fill_their_tables_after_partitions_are_added_to_the_journal(kafka_settings, start_worker):
    admin, journal = connections.connect(kafka_settings), kafka_settings.topic(topics.JOURNAL)
    topics.ensure(admin, kafka_settings)
    admin.create_partitions([NewPartitions(journal, 8)])[journal].result()
    wait_for(lambda: topics.find(admin, kafka_settings, ["journal"])["journal"].partitions == 8, "the partitions")
    worker, pools = start_worker(), {"default", "alpha", "b/ü"}
    produce(kafka_settings, "control", *(unit("u", pool=pool) for pool in pools))
    assert {route["pool"] for route in outputs(kafka_settings, "RouteDecision", 3)} == pools
    worker.wait_for(lambda: table(kafka_settings, "prices").keys() == pools, "the tables")
    with closing(Log(kafka_settings)) as source:
        assert [source.end(topics.JOURNAL, partition) for partition in range(2, 8)] == [0] * 6
    assert "partitions [0, 1]\n" in worker.log


def managed(settings, cap_bytes):
    return settings.model_copy(update={"prefix": f"managed-{cap_bytes}-{settings.prefix}"})


@pytest.mark.parametrize(("cap_bytes", "fitted_bytes"), [(8 * 2**20, 8 * 2**20), (2_097_164, 2 * 2**20)])
def test_topics_are_fitted_to_a_cap_on_messages(kafka_settings, tmp_path, cap_bytes, fitted_bytes):
    worker = Worker(managed(kafka_settings, cap_bytes), tmp_path)
    limits = safeguards.message_limits(worker.log, [topics.JOURNAL, *topics.INPUTS, *topics.OUTPUTS])
    assert set(limits.values()) == {fitted_bytes}


def test_under_a_cap_an_event_that_the_journal_cannot_hold_is_refused_by_name(kafka_settings, start_worker):
    settings = managed(kafka_settings, 2**20)
    start_worker(settings=settings)
    produce(settings, "control", unit("large", meta=noise(900_000)), unit("small"))
    assert "max.message.bytes" in outputs(settings, "DeadLetter", 1)[0]["reason"]
    assert outputs(settings, "RouteDecision", 1)[0]["work_unit_id"] == "small"


def test_too_few_brokers_are_refused_unless_the_risk_is_accepted(kafka_settings):
    several = kafka_settings.model_copy(update={"brokers": f"{kafka_settings.brokers},{kafka_settings.brokers}"})
    admin = connections.connect(several)
    with pytest.raises(AveError, match=r"need 3 brokers.*replication_factor = 1"):
        topics.ensure(admin, several)
    assert topics.find(admin, several, topics.ALL) == {}
    topics.ensure(admin, several.model_copy(update={"replication_factor": 1}), topics.KEPT)
    assert {found.replicas for found in topics.ensure(admin, several).values()} == {1}


def test_the_printed_commands_ask_for_the_replicas(kafka_settings):
    settings = kafka_settings.model_copy(update={"replication_factor": 3})
    with pytest.raises(AveError) as refused:
        topics.ensure(connections.connect(settings), settings)
    commands = str(refused.value).splitlines()[1:]
    assert len(commands) == len(topics.ALL)
    assert all("--replication-factor 3 " in line and "min.insync.replicas=2" in line for line in commands)


def test_unclean_election_that_was_set_on_an_input_topic_is_refused(kafka_settings, tmp_path):
    admin, topic = connections.connect(kafka_settings), kafka_settings.topic("outcomes")
    admin.create_topics([NewTopic(topic, 1, 1, config={"unclean.leader.election.enable": "true"})])[topic].result()
    with pytest.raises(AveError, match=r"outcomes has unclean.leader.election.enable=true"):
        Worker(kafka_settings, tmp_path)
