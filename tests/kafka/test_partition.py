"""Takeover, upgrades and damage, one step at a time."""

import json
from dataclasses import replace

import pytest
from confluent_kafka import TopicPartition
from confluent_kafka.cimpl import NewPartitions

from streams.journal import Damaged
from streams.kafka import topics
from streams.kafka.connections import Unavailable
from streams.kafka.log import Log
from streams.kafka.reader import KafkaReader
from tests import journals
from tests.kafka import stepping
from tests.kafka.helpers import produce

pytestmark = pytest.mark.kafka

TEXTS = journals.log(600)


@pytest.fixture
def source(kafka_settings):
    log = stepping.created(kafka_settings.model_copy(update={"partitions": 1}))
    yield log
    log.close()


def recorded(source):
    return [output for record in KafkaReader(source).records("default") for output in record.outputs]


def test_a_fenced_publisher_publishes_nothing_and_its_successor_rebuilds_the_history(source, kafka_flags, tmp_path):
    stepping.journal(source, "default", TEXTS[:300])
    with stepping.taken_over(source, tmp_path / "old") as old:
        stepping.fold(source, old)
        # Repeats of settled work, which only the history store can recognise.
        later = [*TEXTS[300:], *TEXTS[20:60]]
        stepping.journal(source, "default", later)
        stepping.fold(source, old, commit=False)
        with stepping.taken_over(source, tmp_path / "new") as new:
            with pytest.raises(Unavailable, match="fenced"):
                old.commit(old.seal())
            stepping.fold(source, new)
    frames = [record for _, record in KafkaReader(source).entries("default")]
    assert any(record.reads for record in frames[-2:])
    assert sorted(journals.cli("tail", "--no-follow", *kafka_flags).lines) == sorted(recorded(source))
    decisions = [output for output in recorded(source) if b"DeadLetter" not in output]
    assert decisions == [output for output in journals.direct([*TEXTS[:300], *later]) if b"DeadLetter" not in output]


def test_an_altered_decision_is_named_by_replay_and_stops_a_takeover(source, kafka_flags, tmp_path):
    stepping.journal(source, "default", TEXTS[:200])
    with stepping.taken_over(source, tmp_path) as partition:
        stepping.fold(source, partition)
        stepping.journal(source, "default", TEXTS[200:240])
        stepping.fold(source, partition, commit=False)
        batch = partition.seal()
        (record,) = batch.records
        index = next(n for n, text in enumerate(record.outputs) if b'"status":"routed"' in text)
        altered = list(record.outputs)
        altered[index] = altered[index].replace(b'"worker_id":"w', b'"worker_id":"x')
        partition.commit(batch._replace(records=[replace(record, outputs=altered)]))
    done = journals.cli("replay", *kafka_flags)
    assert done.code == 1 and f"offset {json.loads(altered[index])['offset']}" in done.err
    with pytest.raises(Damaged, match="differ"), stepping.taken_over(source, tmp_path):
        pass


def test_an_upgrade_after_a_clean_stop_marks_the_change_and_keeps_the_old_decisions(source, tmp_path):
    stepping.journal(source, "default", TEXTS[:300])
    with journals.earlier_engine(), stepping.taken_over(source, tmp_path) as partition:
        stepping.fold(source, partition)
        partition.commit(partition.seal(save=True))
    before = recorded(source)
    stepping.journal(source, "default", TEXTS[300:])
    with stepping.taken_over(source, tmp_path) as partition:
        stepping.fold(source, partition)
    assert [manifest.offset for manifest in KafkaReader(source).manifests("default") if manifest.marker] == [300]
    assert recorded(source) == before + journals.direct(TEXTS)[len(before) :]


def test_an_unreadable_manifest_hides_no_record(source, tmp_path):
    stepping.journal(source, "default", TEXTS)
    with stepping.taken_over(source, tmp_path) as partition:
        stepping.fold(source, partition, save_every=4)
    produce(source.settings, topics.MANIFESTS, b"not a manifest", key="default")
    assert recorded(source) == journals.direct(TEXTS)


def test_a_journal_whose_start_was_deleted_is_refused(source, kafka_flags, tmp_path):
    stepping.journal(source, "default", TEXTS[:120])
    with stepping.taken_over(source, tmp_path) as partition:
        stepping.fold(source, partition)
    for answer in source.admin.delete_records([TopicPartition(source.settings.topic("journal"), 0, 1)]).values():
        answer.result()
    done = journals.cli("replay", *kafka_flags)
    assert done.code == 2 and "has lost its messages before offset 1" in done.err


def test_pools_stay_where_they_are_when_partitions_are_added(source):
    stepping.journal(source, "default", TEXTS[:10])
    grown = [NewPartitions(source.settings.topic(name), 4) for name in topics.KEPT]
    for answer in source.admin.create_partitions(grown).values():
        answer.result()
    assert Log(source.settings).partitions == 1
