"""Kafka Connect's and CloudEvents' envelopes give what the bare events give, by every way in."""

import base64
import json

import pytest

from ave_core import Engine
from tests import journals
from tests.kafka import helpers
from tests.web import servers

POOL = "team"
FLEET = [
    {"type": "PolicyUpdate", "pool": POOL, "seed": 1},
    {"type": "Worker", "pool": POOL, "worker_id": "w", "family": "f"},
]
ROW = {"type": "WorkUnit", "pool": POOL, "work_unit_id": "row", "task_class": "fix"}
CHANGE = {"before": None, "after": ROW, "op": "c"}


def connect(payload):
    return {"schema": {"type": "struct"}, "payload": payload}


def cloud(**attributes):
    return {"specversion": "1.0", "id": "1", "source": "/ci", "type": "com.example.WorkUnit", **attributes}


def without(name, event):
    return {key: value for key, value in event.items() if key != name}


WRAPPERS = [
    connect,
    lambda event: connect(event | {"risk": None}),
    lambda event: connect(json.dumps(event)),
    lambda event: cloud(data=without("type", event)),
    lambda event: cloud(data=without("pool", event), pool=POOL, type="anything"),
    lambda event: cloud(data_base64=base64.b64encode(json.dumps(event).encode()).decode()),
    lambda event: cloud(data=connect(event)),
]
UNITS = [ROW | {"work_unit_id": f"u{number}"} for number in range(len(WRAPPERS))]
WRAPPED = [wrap(unit) for wrap, unit in zip(WRAPPERS, UNITS, strict=True)]


def texts(events):
    return [json.dumps(event).encode() for event in events]


def expected():
    return [json.loads(text) for text in journals.direct(texts([*FLEET, *UNITS]))]


@pytest.mark.parametrize("form", [dict, json.dumps])
def test_the_engine_opens_them(form):
    engine = Engine()
    outputs = [output for event in (*FLEET, *WRAPPED) for output in engine.handle(form(event))]
    assert [output.model_dump(mode="json") for output in outputs] == expected()
    assert [output.status for output in outputs[2:]] == ["routed"] * len(WRAPPED)


def test_a_cloud_events_time_dates_an_event_that_has_no_date():
    engine = Engine()
    engine.handle(cloud(data=ROW, time=journals.stamp(journals.START_S)))
    assert engine.pool(POOL).now_s == journals.START_S


@pytest.mark.parametrize(
    ("event", "cause"),
    [
        (CHANGE, "Debezium change record"),
        (connect(CHANGE), "Debezium change record"),
        (cloud(data=connect(CHANGE)), "Debezium change record"),
        (connect(None), "payload: a Kafka Connect envelope"),
        (cloud(data=[ROW]), "data: a CloudEvent"),
        (cloud(data_base64="?"), "not valid base64"),
        (connect(without("task_class", ROW)), "task_class: is required"),
    ],
)
def test_a_refusal_names_what_it_is(event, cause):
    [letter] = Engine().handle(event)
    assert cause in letter.reason


def test_ave_run_opens_them(tmp_path):
    log = journals.write_log(tmp_path / "log.jsonl", texts([*FLEET, *WRAPPED, CHANGE]))
    *outputs, letter = map(json.loads, journals.cli("run", log, "--data-dir", tmp_path / "data").lines)
    assert outputs == expected() and "Debezium" in letter["reason"]


def test_the_server_opens_them(tmp_path):
    with servers.served(tmp_path, clock="live") as server:
        assert server.post([*FLEET, *WRAPPED]).json["outputs"] == expected()
        refused = server.post(CHANGE)
    assert refused.status == 400 and "Debezium" in refused.json["error"]


@pytest.mark.kafka
def test_a_worker_opens_them(kafka_settings, start_worker):
    start_worker()
    helpers.produce(kafka_settings, "control", *FLEET, key=POOL)
    helpers.outputs(kafka_settings, "EvidenceStateDelta", len(FLEET))
    helpers.produce(kafka_settings, "work-units", *WRAPPED, CHANGE, key=POOL)
    assert helpers.outputs(kafka_settings, "RouteDecision", len(UNITS)) == expected()[len(FLEET) :]
    assert "Debezium" in helpers.outputs(kafka_settings, "DeadLetter", 1)[0]["reason"]
