"""A journal that a release left with open work goes on under this one, whether it was stopped or killed.

What is expected comes from each journal's own record, so these tests hold whatever this engine would have decided.
"""

import json
from collections import Counter
from contextlib import closing
from dataclasses import replace

import pytest

from streams.embedded import Runtime
from streams.journal import Record, recover
from streams.journal.records import RECORD
from streams.kafka.reader import KafkaReader
from tests import journals, released
from tests.journals import cli
from tests.kafka import helpers, stepping
from tests.released import PILED_UP, POOL

KILLED = sorted(path.stem for path in (released.FOLDER / "killed").glob("*.zip"))
ON_KAFKA = sorted(path.stem for path in (released.FOLDER / "kafka").glob("*.xz"))


class Published:
    """What the release's outputs say is under way and is settled."""

    def __init__(self, reader):
        inputs = [json.loads(text) for frame, _ in reader.entries(POOL) for text in frame.texts]
        outputs = released.recorded(reader)
        self.end = reader.end(POOL)
        advice = [output for output in outputs if output["type"] == "Recommendation"]
        self.settled = {each["candidate_id"]: each["action"] for each in advice if each["action"] != "escalate"}
        plans = [output for output in outputs if output["type"] == "VerificationPlan"]
        self.open = {plan["candidate_id"] for plan in plans} - self.settled.keys()
        asked = {(plan["candidate_id"], name) for plan in plans for name in plan["verifier_ids"]}
        answered = {(each["candidate_id"], each["verifier_id"]) for each in inputs if "verdict" in each}
        self.checks = sorted(pair for pair in asked - answered if pair[0] in self.open)
        routes = [output for output in outputs if output["type"] == "RouteDecision"]
        assigned = Counter(
            (route["work_unit_id"], one["worker_id"]) for route in routes for one in route["assignments"]
        )
        done = Counter((each["work_unit_id"], each["worker_id"]) for each in inputs if each["type"] == "Candidate")
        self.attempts = sorted(assigned - done)
        self.a_unit = next(each for each in inputs if each["type"] == "WorkUnit")

    def check_state(self, pool):
        state, report = pool.context.state, pool.report()
        assert sorted((unit.id, name) for unit in state.units.values() for name in unit.running) == self.attempts
        assert state.cases.keys() == self.open
        actions = Counter(self.settled.values())
        assert (report["counts"]["accepted"], report["counts"]["rejected"]) == (actions["accept"], actions["reject"])

    def next_inputs(self):
        """A repeat, a candidate for an attempt under way, and a pass from each check that is still owed."""
        (unit, worker), passes = self.attempts[-1], {"type": "VerificationResult", "verdict": "accept"}
        events = [
            self.a_unit,
            {"type": "Candidate", "candidate_id": "new", "work_unit_id": unit, "worker_id": worker},
            *(passes | {"candidate_id": name, "verifier_id": verifier} for name, verifier in self.checks),
        ]
        return [json.dumps(event | {"pool": POOL}).encode() for event in events]

    def check_advice(self, outputs):
        assert "counted once" in outputs[0]["reasons"][0]
        assert not [output for output in outputs if output["type"] == "DeadLetter"]
        advised = {output["candidate_id"] for output in outputs if "candidate_id" in output}
        assert self.checks and advised == {"new", *(name for name, _ in self.checks)}


@pytest.mark.parametrize("version", KILLED)
def test_a_killed_data_directory_goes_on_from_what_was_published(version, tmp_path):
    released.unpacked(f"killed/{version}", tmp_path)
    with journals.reading(tmp_path) as reader:
        published, last = Published(reader), next(reader.records(POOL, released.INPUTS - 1))
        assert reader.manifests(POOL)[-1].offset < published.end
    assert cli("replay", "--data-dir", tmp_path).code == 0
    with Runtime(tmp_path, wall=lambda: last.received_s + 1) as runtime:
        runtime.look(POOL, published.check_state)
        assert runtime.seconds_to_tick() is not None
        commit = runtime.submit(("test", text) for text in published.next_inputs())
    published.check_advice([json.loads(text) for text in commit.outputs])
    result = cli("replay", "--data-dir", tmp_path)
    assert (result.code, result.lines) == (0, journals.recorded(tmp_path, POOL))
    assert f"release {version} recomputes it" in result.err and f"identical from offset {published.end}" in result.err
    assert "=> Recommendation" in cli("explain", list(published.settled)[-1], "--data-dir", tmp_path).out
    assert json.loads(cli("state", "--json", "--offset", 250, "--data-dir", tmp_path).out)["offset"] == 250
    journals.alter_route(tmp_path, pool=POOL)
    assert cli("replay", "--data-dir", tmp_path).code == 1


@pytest.fixture
def settings(kafka_settings):
    return kafka_settings.model_copy(update={"partitions": 1})


@pytest.mark.kafka
@pytest.mark.parametrize("name", ON_KAFKA)
def test_a_journal_on_kafka_goes_on_from_what_was_published(name, settings, kafka_flags, tmp_path):
    released.restore_topics(name, settings)
    with closing(stepping.created(settings)) as source:
        published = Published(KafkaReader(source))
        assert cli("replay", *kafka_flags).code == 0
        stepping.journal(source, POOL, published.next_inputs())
        with stepping.taken_over(source, tmp_path) as partition:
            published.check_state(partition.folds[POOL].pool)
            stepping.fold(source, partition)
        published.check_advice(released.recorded(KafkaReader(source), POOL, published.end))
    result = cli("replay", "--quiet", *kafka_flags)
    assert (
        result.code == 0 and "not recomputed" in result.err and f"identical from offset {published.end}" in result.err
    )


@pytest.mark.kafka
def test_an_old_record_that_was_altered_on_kafka_is_found(settings, kafka_flags):
    def alter(_, value):
        if not RECORD.holds(value) or not (record := Record.decode(value)).offset <= 150 < record.end:
            return value
        return replace(record, outputs=[text.replace(b'"accept"', b'"reject"') for text in record.outputs]).encode()

    released.restore_topics("0.1.1", settings, alter)
    result = cli("replay", "--quiet", *kafka_flags)
    assert result.code == 1 and "differs at offset" in result.err


@pytest.mark.kafka
def test_a_worker_recovers_a_journal_whose_pushes_made_an_output_too_large(settings, kafka_flags, start_worker):
    released.restore_topics("0.1.1-killed", settings)
    with closing(stepping.created(settings)) as source:
        # The release stopped for good at one of these, and they stayed in the journal.
        stepping.journal(source, PILED_UP, [released.push(number) for number in range(released.PUSHES, 24)], 1)
        worker = start_worker(settings=settings)
        helpers.produce(settings, "work-units", helpers.unit("after", pool=PILED_UP), key=PILED_UP)
        assert helpers.outputs(settings, "RouteDecision", 1, pool=PILED_UP)[0]["work_unit_id"] == "after"
        assert worker.stop() == 0 and recover(KafkaReader(source), PILED_UP).offset > 24
    assert cli("replay", "--quiet", *kafka_flags).code == 0
