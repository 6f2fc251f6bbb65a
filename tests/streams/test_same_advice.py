"""Every ordinary pull request gets the engine's own outputs by each way in, in a named pool.

Stories that wait for hours follow their dates. The rest are told on the live clock too.
"""

import json

import pytest

from ave_core.events.catalog import OUTPUTS
from streams.client import Client
from streams.kafka.reader import KafkaReader
from tests import journals
from tests.core.lifecycle.cases import SCENARIOS
from tests.kafka import helpers
from tests.kafka.workers import wait_for
from tests.web import servers

clocks = pytest.mark.parametrize("clock", ["events", "live"])


def stories(clock):
    """Each one's events, in a pool that has its name."""
    told = {name: scenario.in_pool(name) for name, scenario in SCENARIOS.items()}
    return {name: events for name, events in told.items() if clock == "events" or all("at" not in e for e in events)}


def texts(clock):
    return [json.dumps(event).encode() for events in stories(clock).values() for event in events]


def by_pool(outputs):
    """Less what depends on the way in: where an input came from, and the ticks and windows of the wall clock."""
    pools = {}
    for output in sorted(outputs, key=lambda output: [*map(int, output["id"].split(":")[-2:])]):
        if output.get("kind") != "window":
            pools.setdefault(output["pool"], []).append(output | {"source": None, "id": None, "offset": None})
    return pools


def check(clock, outputs):
    pools = by_pool(outputs)
    assert pools == by_pool(map(json.loads, journals.direct(texts(clock))))
    for name in stories(clock):
        SCENARIOS[name].check(pools[name])


@clocks
def test_through_ave_run(clock, tmp_path):
    log = journals.write_log(tmp_path / "log.jsonl", texts(clock))
    result = journals.cli("run", log, "--clock", clock, "--data-dir", tmp_path / "data")
    check(clock, map(json.loads, result.lines))
    assert journals.cli("replay", "--data-dir", tmp_path / "data").lines == result.lines


@clocks
def test_through_ave_serve_one_post_at_a_time(clock, tmp_path):
    with servers.spawned("serve", "--clock", clock, "--data-dir", tmp_path) as server:
        answers = [server.post(text).json for text in texts(clock)]
    check(clock, [output for answer in answers for output in answer["outputs"]])
    assert journals.cli("replay", "--quiet", "--data-dir", tmp_path).code == 0


@pytest.mark.kafka
@clocks
def test_through_kafka(clock, tmp_path, kafka_settings, kafka_flags, start_worker):
    start_worker("--clock", clock)
    assert journals.cli("publish", journals.write_log(tmp_path / "log.jsonl", texts(clock)), *kafka_flags).code == 0
    reader = KafkaReader(kafka_settings)
    for name, events in stories(clock).items():
        wait_for(lambda name=name, events=events: reader.end(name) >= len(events), f"the pool {name!r}")
    batches = Client(kafka_settings).batches(OUTPUTS, follow=False)
    check(clock, [json.loads(text) for batch in batches for text in batch])
    assert journals.cli("replay", "--quiet", *kafka_flags).code == 0


@pytest.mark.kafka
def test_a_worker_fires_a_named_pools_timeout_with_no_dead_letter(kafka_settings, start_worker):
    start_worker()
    fleet = {"type": "Worker", "pool": "team", "worker_id": "w", "family": "f", "timeout_s": 0.5}
    helpers.produce(kafka_settings, "control", fleet, helpers.unit("u", pool="team"), key="team")
    assert [route["status"] for route in helpers.outputs(kafka_settings, "RouteDecision", 2)] == ["routed", "expired"]
    assert not any(Client(kafka_settings).batches(["DeadLetter"], follow=False))
