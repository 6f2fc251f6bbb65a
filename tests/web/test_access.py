import json
import os
import ssl
import urllib.request
from unittest.mock import patch

import pytest
import trustme

from ave_web.routes import ROUTES
from tests import journals
from tests.web.servers import FLEET, TOKENS, Caller, candidate, environment, served, unit

SEED = 987_654_321_987
VERDICT = {"type": "VerificationResult", "candidate_id": "c", "verifier_id": "v0", "verdict": "accept"}
OUTCOME = {"type": "Outcome", "candidate_id": "c", "good": True, "source": "audit"}
GUARDED = [route for route in ROUTES if route.needs not in ("nothing", "signature")]


@pytest.mark.parametrize(
    ("tokens", "cause"),
    [
        ({"AVE_HTTP_TOKEN": ""}, "at least 16"),
        ({"AVE_HTTP_TOKEN": "short"}, "at least 16"),
        (dict.fromkeys(["AVE_HTTP_TOKEN", "AVE_HTTP_WORKER_TOKEN"], TOKENS["worker"]), "its own token"),
    ],
)
def test_unsafe_tokens_stop_the_command_before_it_touches_the_folder(tmp_path, tokens, cause):
    with patch.dict(os.environ, environment(tokens), clear=True):
        result = journals.cli("serve", "--data-dir", tmp_path / "data", "--port", 0)
    assert (result.code, cause in result.err, (tmp_path / "data").exists()) == (2, True, False)
    assert TOKENS["worker"] not in result.err


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://other.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
    ],
)
def test_another_page_can_neither_post_nor_read(server, headers):
    for route in GUARDED:
        answer = server.send(
            route.method, route.path, json.dumps(unit()), headers | {"Content-Type": "application/json"}
        )
        assert (answer.status, answer.json["field"]) == (403, next(iter(headers)))
        assert "Access-Control-Allow-Origin" not in answer.headers
    assert server.runtime.pools() == []


def test_the_types_that_a_form_can_send_are_refused(server):
    for content_type in ("text/plain", "application/x-www-form-urlencoded", "multipart/form-data", ""):
        answer = server.post(unit(), content_type)
        assert (answer.status, answer.json["field"]) == (415, "Content-Type")


def test_the_servers_own_page_gets_in_by_any_loopback_name(server):
    for host in ("localhost:9000", "[::1]:9000", "127.0.0.1"):
        assert server.post(unit(), headers={"Host": host, "Origin": f"http://{host}"}).status == 200


def test_by_default_only_the_page_and_the_health_checks_are_open(server):
    for caller in (server.anonymous, Caller(server.url, "a-wrong-token-of-some-length"), Caller(server.url, "é")):
        assert {caller.send(route.method, route.path).status for route in GUARDED} == {401}
    assert server.anonymous.get("/v1/pools", token=server.token).status == 401, "an address ends up in logs"
    assert {server.anonymous.get(path).status for path in ("/", "/healthz", "/readyz", "/openapi.json")} == {200}
    assert server.get("/v1/pools", {"Host": "ave.example"}).json["role"] == "operator"


@pytest.mark.parametrize(
    ("event", "roles"),
    [
        ({"type": "PolicyUpdate", "audit_rate": 0}, {"operator"}),
        ({"type": "Tick"}, {"operator"}),
        (FLEET[1], {"operator"}),
        ({"gate_id": "a foreign document for the control topic"}, {"operator"}),
        (unit(), {"operator", "producer"}),
        (OUTCOME, {"operator", "producer"}),
        (candidate(), {"operator", "producer", "worker"}),
        (VERDICT, {"operator", "producer", "verifier"}),
    ],
)
def test_each_role_posts_only_its_own_events(locked, event, roles):
    assert {role for role in TOKENS if locked.using(role).post(event).status != 403} == roles


def test_a_forbidden_event_cannot_ride_in_a_batch(locked):
    answer = locked.using("worker").post([candidate(), VERDICT])
    assert (answer.status, answer.json["field"], answer.json["index"]) == (403, "type", 1)
    assert locked.runtime.pools() == []


def test_seeds_and_probes_stay_out_of_what_the_fleet_reads(locked):
    operator = locked.using("operator")
    operator.post([{"type": "PolicyUpdate", "seed": SEED}, *FLEET, {"type": "Probe", "candidate_id": "c"}])
    seen = [locked.using("producer").post(unit()), locked.using("worker").post(candidate())]
    assert seen[1].json["outputs"] == [], "a worker is not told who will check it"
    seen += [locked.using("verifier").post(VERDICT | {"verifier_id": f"v{n}"}) for n in range(3)]
    readable = {
        "producer": {"RouteDecision", "VerificationPlan", "Recommendation"},
        "worker": {"RouteDecision"},
        "verifier": {"VerificationPlan"},
    }
    for role, types in readable.items():
        caller = locked.using(role)
        seen.append(caller.get("/v1/outputs"))
        assert {output["type"] for output in seen[-1].json["outputs"]} == types
        assert caller.get("/v1/outputs", type="EvidenceStateDelta").status == 403
        assert {caller.get(route.path).status for route in ROUTES if route.needs == "evidence"} == {403}
    assert not any("probe" in answer.text.lower() for answer in seen)
    evidence = [
        locked.using("viewer").get(path) for path in ("/v1/outputs", "/v1/state", "/v1/explain?id=c", "/metrics")
    ]
    assert all("probe" in answer.text.lower() for answer in evidence)
    assert not any(str(SEED) in answer.text for answer in seen + evidence)


def test_a_refused_control_document_is_not_republished(locked):
    locked.using("operator").post({"gate_id": "g", "candidates": [{"id": "known-bad-7", "is_probe": True}]})
    letters = locked.using("producer").get("/v1/outputs", type="DeadLetter")
    assert [letter["raw_encoding"] for letter in letters.json["outputs"]] == ["withheld"]
    assert "known-bad-7" not in letters.text


def test_https(tmp_path):
    authority, trusting = trustme.CA(), ssl.create_default_context()
    authority.configure_trust(trusting)
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / "server.pem")
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=trusting))
    with served(tmp_path / "data", flags=["--http-cert", tmp_path / "server.pem"]) as server:
        assert server.url.startswith("https://")
        with direct.open(server.url + "healthz") as answer:
            assert json.load(answer) == {"healthy": True}
