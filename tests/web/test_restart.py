import json

from ave_web import embedded
from streams.embedded import Runtime
from tests import journals
from tests.web.servers import FLEET, candidate, served, unit


def test_senders_may_deliver_what_they_held_before_a_downtimes_timeouts_fire(tmp_path, monkeypatch):
    monkeypatch.setattr(embedded, "RESEND_S", 2.0)
    with Runtime(tmp_path, wall=lambda: journals.START_S) as runtime:
        runtime.submit(("test", json.dumps(event).encode()) for event in [*FLEET, unit(), unit("silent")])
    with served(tmp_path, clock="live") as caller:
        assert caller.post([{"type": "Tick"}, candidate()]).status == 200
        routes = caller.get("/v1/outputs", type="RouteDecision", from_=len(FLEET) + 2, wait_s=30).json["outputs"]
    assert [(route["work_unit_id"], route["status"]) for route in routes] == [("silent", "expired")]
