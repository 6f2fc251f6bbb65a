"""A request that is slow to decide holds up its own pool alone."""

import time
from concurrent.futures import ThreadPoolExecutor

from tests import journals
from tests.kafka.workers import wait_for
from tests.web.servers import FLEET, served, unit


def into(pool, *events):
    return [event | {"pool": pool} for event in events]


def test_other_pools_are_answered_and_time_out_while_a_large_request_is_decided(tmp_path):
    large = into("slow", *(unit(f"u{n}") for n in range(400)))
    with served(tmp_path, clock="live") as server, ThreadPoolExecutor(2) as threads:
        with journals.held_up("slow") as (begun, _):
            first = threads.submit(server.post, large)
            begun.wait()
            behind = threads.submit(server.post, into("slow", unit("behind")))
            time.sleep(0.3)
            answer = server.post(into("team", FLEET[0] | {"timeout_s": 0.1}, unit()))
            assert answer.json["outputs"][-1]["status"] == "routed"
            wait_for(lambda: server.runtime.report("team")["running"] == 0, "the timeout")
            assert not first.done() and not behind.done()
        assert (first.result().json["accepted"], behind.result().json["offsets"]) == (400, [400])


def test_the_timeouts_of_a_pool_with_much_open_work_hold_up_no_other(tmp_path, monkeypatch):
    monkeypatch.setattr("streams.journal.fold.LARGE_OPEN_WORK", 1)
    monkeypatch.setattr("ave_web.embedded.RESEND_S", 0)
    wall_s = [journals.START_S]
    with served(tmp_path, clock="live", wall=lambda: wall_s[0]) as server:
        server.post(into("slow", FLEET[0] | {"timeout_s": 10}, unit("one"), unit("two")))
        with journals.held_up("slow") as (begun, _):
            wall_s[0] += 11
            assert begun.wait(60)
            assert server.post(into("team", FLEET[0], unit())).json["outputs"][-1]["status"] == "routed"
        assert server.runtime.report("slow")["running"] == 0
