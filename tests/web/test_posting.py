import gzip
import json
import signal
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import patch

import pytest

from ave_core import limits
from ave_core.errors import AveError
from ave_core.events.work import WorkUnit
from ave_web import intake, writer
from ave_web.embedded import EmbeddedBackend
from streams.codecs.encoder import encode_input
from streams.embedded.store import WritableStore
from tests import journals
from tests.web.servers import FLEET, candidate, served, spawned, unit

TWO = [json.dumps(unit(name)).encode() for name in ("a", "é")]


def test_http_gives_the_engines_own_decisions(server):
    texts = journals.log(600)
    answers = [server.post(b"\n".join(texts[n : n + 70]), intake.LINES).json for n in range(0, 600, 70)]
    assert [output for each in answers for output in each["outputs"]] == list(map(json.loads, journals.direct(texts)))
    assert [offset for each in answers for offset in each["offsets"]] == list(range(600))


@pytest.mark.parametrize(
    ("body", "content_type"),
    [
        (b"[%b]" % b",".join(TWO), "application/json"),
        (b"\xef\xbb\xbf [\r\n%b\r\n]\r\n" % b",\r\n".join(TWO), "Application/JSON; charset=utf-8"),
        (b"\n".join(TWO), "application/json"),
        (b"\xef\xbb\xbf" + b"\r\n\r\n".join(TWO) + b"\r\n", "application/jsonl"),
    ],
)
def test_every_way_of_writing_a_batch_reads_alike(server, body, content_type):
    assert [output["work_unit_id"] for output in server.post(body, content_type).json["outputs"]] == ["a", "é"]


def test_one_event_may_be_indented_compressed_or_avro(server):
    answers = [
        server.post(json.dumps(unit("a"), indent=2).encode()),
        server.post(gzip.compress(json.dumps(unit("b")).encode()), headers={"Content-Encoding": "gzip"}),
        server.post(encode_input(WorkUnit(work_unit_id="c", task_class="code"), avro=True), intake.AVRO),
    ]
    assert [answer.json["outputs"][0]["work_unit_id"] for answer in answers] == ["a", "b", "c"]


@pytest.mark.parametrize(
    ("body", "field"),
    [
        (unit(risk=7), "risk"),
        (unit(rsik=0.1), "rsik"),
        ({"type": "WorkUnit", "task_class": "code"}, "work_unit_id"),
        ({"type": "Nonsense"}, "type"),
        ({}, "type"),
        (unit(pool="_unreadable"), "pool"),
        ([unit("fine"), unit(value="dear")], "value"),
        (b"", "body"),
        (b"[]", "body"),
        (b"[1]", "body"),
        (b'"text"', "body"),
        (b'{"type": "WorkUnit", ', "body"),
        (b'{"type": "Tick", "meta": "\xff"}', "body"),
        (b'["\xff"]', "body"),
        (json.dumps(unit()).encode("utf-16"), "body"),
        pytest.param(b"[" * 100_000, "body", id="deep"),
    ],
)
def test_a_bad_event_is_named_by_its_field_and_nothing_is_taken(server, body, field):
    answer = server.post(body)
    assert (answer.status, answer.json["field"]) == (400, field)
    assert answer.json["error"].startswith(f"{field}: ")
    assert server.runtime.pools() == []


def test_each_bad_event_of_a_batch_is_listed(server):
    answer = server.post([unit("a"), unit("b", risk=2), unit("c"), unit("d", value=-1)])
    assert [(fault["index"], fault["field"]) for fault in answer.json["refused"]] == [(1, "risk"), (3, "value")]


def test_the_limits_are_named(server):
    declared = server.post(b"", headers={"Content-Length": str(intake.BODY_BYTES + 1)})
    inflated = server.post(gzip.compress(b" " * (intake.BODY_BYTES + 9), 1), headers={"Content-Encoding": "gzip"})
    many = server.post(b"{}\n" * (intake.REQUEST_EVENTS + 1), intake.LINES)
    for answer in (declared, inflated, many):
        assert (answer.status, answer.json["field"]) == (413, "body")
        assert "limit" in answer.json["error"]


def test_what_only_the_pool_can_refuse_is_a_dead_letter(server):
    server.post([*FLEET, unit()])
    alone, mixed = server.post(unit(value=9)), server.post([unit("other"), unit(value=9)])
    assert (alone.status, alone.json["accepted"], alone.json["outputs"][0]["type"]) == (422, 0, "DeadLetter")
    assert (mixed.status, mixed.json["accepted"], mixed.json["refused"][0]["index"]) == (200, 1, 1)
    assert server.post(unit()).status == 200, "sending an event again is harmless"


def test_a_pool_past_the_limit_is_refused_alone(server):
    with patch.object(limits, "POOLS", 1):
        answer = server.post([unit("a"), unit("b", pool="extra"), unit("c")]).json
    assert answer["offsets"] == [0, 0, 1]
    assert [(fault["index"], fault["field"]) for fault in answer["refused"]] == [(1, "pool")]


def test_concurrent_posts_share_commits_and_each_gets_its_own_outputs(server):
    def post(number):
        return server.post([unit(f"u{number}", pool=pool) for pool in ("ab", "ba")[number % 2]]).json["outputs"]

    write = WritableStore.write
    with (
        patch.object(WritableStore, "write", lambda *given: (time.sleep(0.02), write(*given))),
        ThreadPoolExecutor(16) as threads,
    ):
        answers = list(threads.map(post, range(64)))
    for number, outputs in enumerate(answers):
        wanted = [(f"u{number}", pool) for pool in ("ab", "ba")[number % 2]]
        assert [(output["work_unit_id"], output["pool"]) for output in outputs] == wanted
    assert server.runtime.commits < 32


def test_a_failed_write_is_not_acknowledged_and_the_server_recovers(server):
    server.post(FLEET)
    with patch.object(WritableStore, "write", side_effect=AveError("No space left on device")):
        answer = server.post(unit())
    assert (answer.status, answer.headers["Retry-After"]) == (503, "1")
    assert server.get("/healthz").status == 503
    assert server.post(unit()).json["offsets"] == [len(FLEET)]
    assert server.get("/healthz").status == 200


def test_a_full_queue_sheds_posts_openly(server):
    entered, release, write = threading.Event(), threading.Event(), WritableStore.write

    def stuck(*given):
        entered.set()
        release.wait(30)
        write(*given)

    with patch.object(WritableStore, "write", stuck), patch.object(writer, "WAITING_EVENTS", 1):
        with ThreadPoolExecutor(1) as threads:
            first = threads.submit(server.post, unit("a", meta="m" * EmbeddedBackend.inline_bytes))
            entered.wait(30)
            second, waited = server.post(unit("b")), not first.done()
            release.set()
        assert (first.result().status, second.status, waited) == (200, 503, True)
    assert server.runtime.reader.end("default") == 1


def test_the_live_clock_fires_timers_with_no_input(tmp_path):
    with served(tmp_path, clock="live") as server:
        server.post([*FLEET, unit(deadline_s=0.2)])
        later = server.get("/v1/outputs", from_=len(FLEET) + 1, type="RouteDecision", wait_s=30).json
    assert [output["status"] for output in later["outputs"]] == ["expired"]


def test_an_answered_post_survives_a_kill_and_replays(tmp_path):
    with spawned("serve", "--data-dir", tmp_path) as server:
        told = server.post([*FLEET, unit(), candidate()]).json["outputs"]
        server.process.kill()
    with spawned("serve", "--data-dir", tmp_path) as server:
        assert server.get("/v1/outputs").json["outputs"] == told
        with server.opened("GET", "/v1/outputs", headers={"Accept": "text/event-stream"}) as stream:
            server.process.send_signal(signal.SIGINT)
            assert stream.read().count(b"data: ") == len(told), "a stop ends each stream cleanly"
        assert server.process.wait(30) == 0
    assert journals.cli("replay", "--from-offset", 0, "--data-dir", tmp_path).code == 0


def test_a_port_in_use_is_named(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = journals.cli("serve", "--data-dir", tmp_path, "--port", taken.getsockname()[1])
    assert result.code == 2
    assert "already in use" in result.err
