import json
import random
import time
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import patch

import jsonschema
import pytest
from prometheus_client.parser import text_string_to_metric_families

import ave_core
from ave_core import Pool
from ave_web.routes import ROUTES
from ave_web.views import scanning, series
from ave_web.views.follower import Follower
from replay.explain import explain
from replay.state import state
from tests import journals
from tests.web.servers import FLEET, served, unit

STREAM = {"Accept": "text/event-stream"}


def recorded(server, *types):
    return [output for output in map(json.loads, server.outputs) if not types or output["type"] in types]


def windows(server):
    return [output["after"] for output in recorded(server, "EvidenceStateDelta") if output["kind"] == "window"]


def searched(server, **query):
    found, before = [], None
    while True:
        page = server.get("/v1/decisions", before=before, **query).json
        found += page["decisions"]
        if (before := page["next"]) is None:
            return [output["id"] for output in found]


def next_event(stream):
    fields = dict(line.decode().rstrip().split(": ", 1) for line in iter(stream.readline, b"\n"))
    return fields["id"], json.loads(fields.get("data", "null"))


@pytest.mark.parametrize("budget_s", [scanning.BUDGET_S, 0])
def test_pages_of_any_size_give_each_output_once(busy, budget_s):
    rng, found, page = random.Random(1), [], {"next": 0, "more": True}
    with patch.object(scanning, "BUDGET_S", budget_s):
        while page["more"]:
            page = busy.get("/v1/outputs", from_=page["next"], limit=rng.choice([1, 2, 300])).json
            found += page["outputs"]
    assert (found, page["next"]) == (recorded(busy), 3000)


def test_outputs_are_filtered_by_type(busy):
    page = busy.get("/v1/outputs", type="Recommendation,RouteDecision", limit=10_000).json
    assert page["outputs"] == recorded(busy, "Recommendation", "RouteDecision")


def test_a_long_poll_waits_for_its_own_type_even_in_a_pool_that_is_yet_to_come(server):
    with ThreadPoolExecutor(1) as threads:
        waiting = threads.submit(server.get, "/v1/outputs", type="RouteDecision", wait_s=50)
        server.post(FLEET)
        time.sleep(0.2)
        assert not waiting.done()
        server.runtime.submit([("not over HTTP", json.dumps(unit()).encode())])
        assert [output["work_unit_id"] for output in waiting.result(20).json["outputs"]] == ["u"]


def test_a_stream_follows_and_resumes(server):
    server.post([*FLEET, unit("old")])
    with server.opened("GET", "/v1/outputs?from=end", headers=STREAM) as stream:
        assert next_event(stream) == (str(len(FLEET) + 1), None)
        server.post(unit("line\nbreak"))
        last, output = next_event(stream)
    server.post(unit("missed"))
    with server.opened("GET", "/v1/outputs?from=end", headers=STREAM | {"Last-Event-ID": last}) as stream:
        assert (output["work_unit_id"], next_event(stream)[1]["work_unit_id"]) == ("line\nbreak", "missed")


def test_state_and_explanations_are_the_commands_own(busy):
    reader = busy.runtime.reader
    for offset in (None, 1234):
        assert busy.get("/v1/state", offset=offset).json == json.loads(json.dumps(state(reader, "default", offset)))
    assert busy.get("/v1/explain", id="u7").json == json.loads(json.dumps(explain(reader, "u7")))


def test_a_follower_keeps_step_with_the_writer(server):
    follower = Follower(server.runtime.reader, "default")
    for batch in journals.batches(journals.log(3000), 450):
        server.runtime.submit(batch)
        assert follower.look(Pool.report) == server.runtime.report("default")


def test_a_follower_reports_nothing_that_disagrees_with_the_record(server):
    follower, (first, second) = Follower(server.runtime.reader, "default"), journals.batches(journals.log(600), 300)
    server.runtime.submit(first)
    assert follower.look(Pool.report)["offset"] == 300
    with journals.earlier_engine(ave_core.ENGINE_VERSION):
        server.runtime.submit(second)
    assert follower.look(Pool.report) is None


def test_an_id_in_two_pools_asks_for_the_pool(server):
    server.post([unit("a/b?c#d", pool="one"), unit("a/b?c#d", pool="two")])
    answer = server.get("/v1/explain", id="a/b?c#d")
    assert (answer.status, answer.json["field"]) == (400, "pool")
    assert server.get("/v1/explain", id="a/b?c#d", pool="two").json["pool"] == "two"


@pytest.mark.parametrize(
    ("path", "status", "field"),
    [
        ("/v1/outputs?from=-1", 400, "from"),
        ("/v1/outputs?from=99999999999999999999", 400, "from"),
        ("/v1/outputs?limit=0", 400, "limit"),
        ("/v1/outputs?wait_s=nan", 400, "wait_s"),
        ("/v1/outputs?type=WorkUnit", 400, "type"),
        ("/v1/outputs?form=3", 400, "form"),
        ("/v1/outputs?pool=a&pool=b", 400, "pool"),
        ("/v1/state?pool=", 400, "pool"),
        ("/v1/state?pool=nowhere", 404, "pool"),
        ("/v1/state?pool=%ff%00", 404, "pool"),
        ("/v1/state?offset=3001", 400, "offset"),
        ("/v1/explain", 400, "id"),
        ("/v1/explain?id=nothing", 404, "id"),
        ("/v1/decisions?kind=maybe", 400, "kind"),
        ("/v1/series?span_s=0", 400, "span_s"),
        ("/v1/events", 405, "method"),
        ("/static/../server.py", 404, "path"),
    ],
)
def test_a_bad_request_names_its_field(busy, path, status, field):
    answer = busy.get(path)
    assert (answer.status, answer.json["field"]) == (status, field)


@pytest.mark.parametrize("budget_s", [scanning.BUDGET_S, 0])
def test_a_search_goes_back_through_the_whole_journal(busy, budget_s):
    verdicts = recorded(busy, "Recommendation")[::-1]
    with patch.object(scanning, "BUDGET_S", budget_s):
        assert searched(busy, kind="reject", limit=7) == [o["id"] for o in verdicts if o["action"] == "reject"]
        assert searched(busy, kind="accept", q="-BAD") == [
            o["id"] for o in verdicts if o["action"] == "accept" and o["candidate_id"].endswith("-bad")
        ]
        assert searched(busy, from_=2500, limit=1) == [
            o["id"]
            for o in recorded(busy, "RouteDecision", "VerificationPlan", "Recommendation")[::-1]
            if o["offset"] >= 2500
        ]


def test_a_search_reads_text_as_text(server):
    server.post([*FLEET, unit('Größe "x"\\'), unit("other", meta={"action": "accept", "pr": 4711})])
    assert [len(searched(server, q=words)) for words in ('GRÖßE "x"\\', "4711 routed", "propensity", ".*")] == [
        1,
        1,
        0,
        0,
    ]


def test_the_series_is_each_windows_evidence(busy):
    answer, signs = busy.get("/v1/series").json, windows(busy)
    assert (answer["complete"], answer["windows"]) == (True, len(signs))
    for name in ("time_s", "temperature", "effective_votes", "audited_accepts"):
        assert answer["columns"][name] == [each[name] for each in signs]
    recent = busy.get("/v1/series", span_s=150).json["columns"]["time_s"]
    assert recent == [each["time_s"] for each in signs if each["time_s"] >= signs[-1]["time_s"] - 150]


def test_a_long_series_is_read_in_steps_and_merged_within_its_bound(server):
    server.post([*FLEET, {"type": "PolicyUpdate", "review_capacity": 5, "at": journals.stamp(journals.START_S)}])
    view = series.Series(server.runtime.reader, "default")
    with patch.object(scanning, "BUDGET_S", 0), patch.object(series, "MOST_ROWS", 100):
        for part in (range(1, 700), range(700, 1001)):
            server.post([unit(f"u{n}", at=journals.stamp(journals.START_S + 60 * n)) for n in part])
            assert not view.read(series.Stretch(), 50)["complete"]
        answer = next(each for _ in range(9) if (each := view.read(series.Stretch(), 50))["complete"])
    times = answer["columns"]["time_s"]
    assert (answer["windows"], times[-1]) == (1000, journals.START_S + 60_000)
    assert 10 < len(times) <= 50
    assert times == sorted(set(times))


def test_an_altered_record_is_not_served_as_fact(tmp_path):
    journals.store(tmp_path, journals.log(600))
    journals.alter_route(tmp_path, 100, reseal=False)
    with served(tmp_path) as server:
        answer = server.get("/v1/outputs")
    assert answer.status == 503
    assert "does not match its hash" in answer.json["error"]


def test_metrics(server):
    pool = 'a "pool"\n'
    server.post([event | {"pool": pool} for event in (*FLEET, unit())])
    families = text_string_to_metric_families(server.get("/metrics").text)
    values = {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}
    assert values["ave_inputs_total", pool] == values["ave_http_events_total",] == len(FLEET) + 1
    assert values["ave_running", pool] == values["ave_http_requests_total", "/v1/events", "200"] == 1
    assert values["ave_consumer_lag", "", "input"] == 0


def test_answers_match_the_openapi_description(busy):
    document = busy.get("/openapi.json").json

    def check(value, content):
        schema = content["content"]["application/json"]["schema"] | {"components": document["components"]}
        jsonschema.Draft202012Validator(schema).validate(value)

    queries = {"/v1/explain": {"id": "u7"}, "/v1/outputs": {"from": 2950}}
    for route in ROUTES:
        if route.method == "GET" and route.path != "/metrics":
            answer = busy.get(route.path, **queries.get(route.path, {}))
            check(answer.json, document["paths"][route.path]["get"]["responses"][str(answer.status)])
    posting = document["paths"]["/v1/events"]["post"]
    check([*FLEET, unit()], posting["requestBody"])
    check(busy.post(unit(risk=2)).json, posting["responses"]["4XX"])
    with pytest.raises(jsonschema.ValidationError):
        check(unit(risk=2), posting["requestBody"])
