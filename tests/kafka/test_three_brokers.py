"""On a replicated cluster whose defaults would lose data. Its tests are together, since it is slow to start."""

import uuid

import pytest
from confluent_kafka.admin import ConfigResource, ResourceType
from confluent_kafka.cimpl import NewTopic

from ave_core.errors import AveError
from streams.kafka import connections, safeguards, topics
from streams.kafka.worker import Worker
from streams.settings import Settings
from tests.kafka.faults.run import run
from tests.kafka.workers import wait_for

pytestmark = pytest.mark.kafka

TRAFFIC = (*topics.INPUTS, *topics.OUTPUTS)


@pytest.fixture
def settings(brokers):
    return Settings(brokers=brokers.address, prefix=f"t{uuid.uuid4().hex[:8]}.", partitions=1, timeout_s=30)


def values(settings, names, key):
    resources = [ConfigResource(ResourceType.TOPIC, settings.topic(name)) for name in names]
    admin = connections.connect(settings)
    return {answer.result()[key].value for answer in admin.describe_configs(resources).values()}


def made_by_an_earlier_release(settings, name):
    admin = connections.connect(settings)
    admin.create_topics([NewTopic(settings.topic(name), 1, 3)])[settings.topic(name)].result()


def test_the_brokers_defaults_are_overridden_on_new_topics_and_old_ones(settings, tmp_path, monkeypatch):
    made_by_an_earlier_release(settings, "candidates")
    made_by_an_earlier_release(settings, "recommendations")
    with monkeypatch.context() as patch:
        patch.setattr(safeguards, "_override", lambda *_: "not allowed")
        with pytest.raises(AveError, match=r"candidates inherits unclean.*--add-config unclean\S+=false"):
            Worker(settings, tmp_path)
    Worker(settings, tmp_path)
    wait_for(lambda: values(settings, TRAFFIC, "unclean.leader.election.enable") == {"false"}, "clean elections")
    wait_for(lambda: values(settings, TRAFFIC, "retention.bytes") == {"-1"}, "no limit on size")


@pytest.mark.timeout(1200)
def test_nothing_is_lost_doubled_or_wrongly_expired(brokers, settings, tmp_path):
    rounds = [["leader killed"], ["neighbour's open transaction"]]
    settings = settings.model_copy(update={"timeout_s": 10, "partitions": 2})
    summary = run(brokers.nodes, settings, tmp_path, rounds, pools=4, events=3_000, seed=1)
    assert not any(summary["wrong"].values()), summary
    assert summary["outputs"] > 1_000


def test_an_old_admin_client_outlives_the_broker_that_it_used(brokers, settings):
    admin = connections.connect(settings)
    used = brokers.nodes[admin.list_topics(timeout=30).controller_id]
    used.stop()
    try:
        assert topics.find(admin, settings, [topics.JOURNAL]) == {}
    finally:
        used.start()
    wait_for(lambda: len(admin.list_topics(timeout=30).brokers) == 3, "the broker to return")


def test_a_first_start_with_a_broker_down_still_gives_three_replicas(brokers, settings, tmp_path):
    """It comes last, and leaves the broker down."""
    brokers.nodes[3].stop()
    settings = settings.model_copy(update={"brokers": brokers.nodes[1].address})
    admin = connections.connect(settings)
    wait_for(lambda: len(admin.list_topics(timeout=30).brokers) == 2, "Kafka to miss the broker")
    Worker(settings, tmp_path)
    assert {found.replicas for found in topics.find(admin, settings, topics.ALL).values()} == {3}
    assert values(settings, topics.ALL, "min.insync.replicas") == {"2"}
