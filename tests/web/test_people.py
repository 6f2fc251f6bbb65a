"""What the server tells people without the page: the webhook, the metrics and the rules that watch them."""

import json
import queue
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from ave_core.errors import AveError
from ave_web import alerts
from ave_web.views.concerns import Concern, of_github
from tests import journals
from tests.people import at, decided, escalated, opening, unit, verdict
from tests.web.servers import served

SECRET = "/services/T0/s3cret"


@contextmanager
def webhook(*statuses):
    """A receiver on loopback. It answers with these statuses first, and keeps the texts that it takes."""
    taken, answers = queue.Queue(), list(statuses)

    class Receiver(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            status = answers.pop(0) if answers else 200
            self.send_response(status)
            self.end_headers()
            if status == 200:
                taken.put(body["text"])

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Receiver) as receiver:
        threading.Thread(target=receiver.serve_forever, args=(0.01,), daemon=True).start()
        settings = {alerts.WEBHOOK: f"http://127.0.0.1:{receiver.server_port}{SECRET}", "no_proxy": "127.0.0.1"}
        try:
            yield settings | {alerts.QUIET: "0", alerts.PUBLIC_URL: "https://ave.example/"}, taken
        finally:
            receiver.shutdown()


def test_the_webhook_hears_of_each_new_question_once_even_if_it_was_down(tmp_path, caplog):
    with webhook(500) as (settings, taken), served(tmp_path, settings) as server:
        server.post([*opening(), *escalated("a")])
        first = taken.get(timeout=60)
        assert "1 escalation unresolved" in first and "https://ave.example/?pool=default&amp;view=inbox" in first
        server.post(escalated("b"))
        assert re.findall("• (.*?),", taken.get(timeout=60)) == ["2 escalations unresolved"]
        server.post(verdict("a", "acept"))
        assert "1 refused post" in taken.get(timeout=60)
    assert taken.empty()
    assert "answered 500" in caplog.text and SECRET not in caplog.text


async def test_a_concern_that_grows_waits_out_the_quiet_time(monkeypatch):
    sent, clock = [], [0.0]

    async def post(_, body):
        sent.append(body["text"].split("• ")[1])

    sender = alerts.Alerts(alerts.Webhook("unused", quiet_s=900), None, None, None)
    monkeypatch.setattr(sender, "_post", post)
    monkeypatch.setattr(alerts, "monotonic", lambda: clock[0])
    for clock[0], count in ((0, 1), (10, 2), (899, 3), (901, 3), (5000, 3), (5010, 0), (5020, 3)):
        await sender._tell(None, "p", [Concern("audits", "warn", f"{count} at {clock[0]}", None, count)][:count])
    assert sent == ["1 at 0", "3 at 901", "3 at 5020"]


def test_a_name_cannot_mention_or_link_in_a_message():
    text = alerts.message("<!channel>", [Concern("lenient", "bad", "@here <https://a.example|x>\n", None)], None)[
        "text"
    ]
    assert not re.search("[<>]|@here", text) and text.count("\n") == 1


@pytest.mark.parametrize(
    "settings",
    [{alerts.WEBHOOK: ""}, {alerts.WEBHOOK: f"hooks{SECRET}"}, {alerts.WEBHOOK: "http://a", alerts.QUIET: "1h"}],
)
def test_a_bad_setting_is_named_and_not_quoted(settings):
    with pytest.raises(AveError, match=f"{[*settings][-1]} should be") as refusal:
        alerts.Webhook.from_environment(settings)
    assert SECRET not in str(refusal.value)


def test_the_shipped_rules_name_only_metrics_and_concerns_that_exist(server):
    away = {"type": "Worker", "worker_id": "agent", "capacity": 0}
    server.post([*opening(audit_rate=1, max_deferred=1), *decided("a"), *at(90, away, unit("x"), unit("y"))])
    families = text_string_to_metric_families(server.get("/metrics").text)
    values = {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}
    assert values["ave_owed", "audits", "default"] == values["ave_units_lost_total", "shed", "default"] == 1
    assert values["ave_owed_oldest_seconds", "audits", "default"] == 90
    assert values["ave_concern", "deferred", "default"] == 1
    root = Path(__file__).parents[2]
    [group] = yaml.safe_load((root / "examples/alerts.yml").read_text())["groups"]
    rules = " ".join(rule["expr"] for rule in group["rules"])
    assert set(re.findall(r"ave_\w+", rules)) <= {key[0] for key in values}
    source = (root / "ave_web/views/concerns.py").read_text()
    kinds = "|".join(re.findall(r'ave_concern\{kind=~?"(.*?)"', rules)).split("|")
    assert [kind for kind in kinds if f'"{kind}"' not in source] == []


def test_a_refusal_is_shown_only_to_those_who_may_see_its_senders_pool(server):
    server.post([event | {"pool": pool} for pool in "ab" for event in opening()])
    assert server.issued("verifier", "ci", pools=["b"]).post(unit("x", pool="a")).status == 403
    seen = {pool: server.get("/v1/attention", pool=pool).json["refusals"]["entries"] for pool in "ab"}
    assert seen["a"] == [] and seen["b"][0]["sender"].startswith("ci (")


@pytest.mark.parametrize(
    ("pools", "post", "seen_by"),
    [
        ("ab", unit("x", pool="b", risk="huge"), {"b", "ab"}),
        ("a", unit("x", pool="b", risk="huge"), {"ab"}),
        ("ab", b"not an event", {"ab"}),
        ("b", b"not an event", {"b", "ab"}),
        ("ab", {"type": "Tick", "pool": "c"}, {"ab"}),
        (None, b"not an event", set()),
        (None, unit("x", pool="c", risk="huge"), set()),
    ],
)
def test_a_viewer_sees_no_refusal_that_may_be_of_another_pool(server, pools, post, seen_by):
    def sees(reader, own):
        return any(reader.get("/v1/attention", pool=pool).json["refusals"]["entries"] for pool in own)

    server.post([event | {"pool": pool} for pool in "ab" for event in opening()])
    assert server.issued("producer", "orchestrator", pools).post(post).status in (400, 403)
    assert {own for own in ("a", "b", "ab") if sees(server.issued("viewer", own, own), own)} == seen_by
    assert sees(server, "ab")


def test_the_github_adapters_troubles_are_concerns():
    status = {"problems": ["its rate limit holds"], "unmapped": [{"kind": "check", "name": "lint"}]}
    assert [each.text.split(": ")[1] for each in of_github(status)] == ["its rate limit holds", "check lint"]


def test_the_routes_give_what_the_commands_print(busy):
    for name, query in (("inbox", {}), ("report", {"since": "2m", "until": "1m"})):
        flags = [word for key, value in query.items() for word in (f"--{key}", value)]
        printed = journals.cli(name, "--json", *flags, *busy.store)
        assert busy.get(f"/v1/{name}", **query).json == json.loads(printed.out)


@pytest.mark.parametrize(
    ("path", "field"),
    [
        ("report?since=soon", "since"),
        ("report?since=1h&until=2h", "until"),
        ("inbox?limit=0", "limit"),
        ("inbox?pool=x", "pool"),
    ],
)
def test_a_bad_request_names_its_field(busy, path, field):
    assert busy.get(f"/v1/{path}").json["field"] == field
