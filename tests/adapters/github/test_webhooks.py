"""`POST /v1/github`: signatures, odd payloads, and deliveries with no API behind them."""

import asyncio
import importlib
import json
import random
from urllib.parse import urlencode

import pytest

from ave_adapters.github import service
from ave_adapters.github.config import GitHub
from ave_adapters.github.webhooks import EVENTS, read_delivery
from tests.adapters.github.rig import REPO, SECRET, payload, signed
from tests.adapters.github.standin import shapes
from tests.adapters.github.standin.world import World
from tests.web.servers import served


async def test_a_delivery_without_the_right_signature_is_refused(rig):
    await rig.start()
    rig.repo.open()
    body = payload(*rig.drop()[0])
    right, name = signed("pull_request", body), "X-Hub-Signature-256"
    end = rig.runtime.reader.end(rig.pool)
    for headers in (
        {key: value for key, value in right.items() if key != name},
        signed("pull_request", body, "another secret"),
        signed("pull_request", body + b" "),
        right | {name: ""},
        right | {name: "sha256=é"},
        right | {name: right[name].replace("sha256", "sha1")},
    ):
        status, answer = await rig.post("pull_request", body, headers)
        assert (status, answer["field"]) == (401, name)
    assert rig.runtime.reader.end(rig.pool) == end
    assert await rig.post("pull_request", body) == (202, {"taken": 1})


async def test_odd_deliveries_are_refused_or_ignored_by_name(rig):
    await rig.start()
    here = {"repository": {"full_name": REPO}}
    for event, data, status, words in [
        ("pull_request", b"{", 400, "should be JSON"),
        ("pull_request", b"\xff\xfe", 400, "should be JSON"),
        ("pull_request", b"[" * 200_000, 400, "should be JSON"),
        ("pull_request", [], 400, "not a pull_request payload"),
        ("pull_request", here, 400, "has no 'pull_request'"),
        ("check_run", here | {"check_run": {"id": "one"}}, 400, "$.id"),
        ("", here, 400, "X-GitHub-Event"),
        ("star", here, 202, "no use for star"),
        ("push", {"repository": {"full_name": "acme/other"}}, 202, "acme/other is not among"),
    ]:
        got, answer = await rig.post(event, data if isinstance(data, bytes) else json.dumps(data).encode())
        assert got == status and words in json.dumps(answer), answer


async def test_githubs_default_form_encoding_is_read(rig):
    await rig.start()
    pull = rig.repo.open(title="Ünï & çödé + 100%")
    body = urlencode({"payload": payload(*rig.drop()[0]).decode()}).encode()
    await rig.post("", body, signed("pull_request", body) | {"Content-Type": "application/x-www-form-urlencoded"})
    assert (await rig.shown(pull), rig.inputs("Candidate")[0]["meta"]["title"]) == ("pending", pull["title"])


async def test_the_answer_does_not_wait_for_a_write_that_hangs(rig, monkeypatch):
    await rig.start()
    released, hear = asyncio.Event(), service.Service.hear

    async def slowly(*given):
        await released.wait()
        await hear(*given)

    monkeypatch.setattr(service.Service, "hear", slowly)
    pull = rig.repo.open()
    await rig.deliver(rig.drop())
    released.set()
    await rig.until(lambda _: rig.repo.shown(pull["head"]["sha"]))


@pytest.mark.parametrize("event", [event for event in EVENTS if event not in ("push", "status")])
def test_every_published_action_is_understood(event):
    world = World(REPO)
    repo = world.repos[REPO]
    pull = repo.open()
    repo.review(pull, "alice")
    repo.check(pull["head"]["sha"], "test", "success")
    repo.workflow(pull["head"]["sha"], "ci.yml", "success")
    repo.enqueue(pull)
    config = GitHub(repositories=[REPO], verifiers={"ci": {"check": "test"}})
    data = next(data for name, data in world.outbox if name == event)
    actions = importlib.import_module(f"githubkit_schemas.v2022_11_28.webhooks.{event}").action_types
    for action, model in actions.items():
        if isinstance(model, type):
            body = shapes.published(model.__name__, data | {"action": action})
            assert read_delivery(config, event, json.loads(body)).facts, action


@pytest.mark.parametrize("seed", range(3))
async def test_with_no_credentials_any_order_of_deliveries_gives_the_same_advice(rig, seed):
    await rig.start(None, mode="shadow")
    flaky, pushed = rig.repo.open(), rig.repo.open()
    for conclusion in ("failure", "success"):
        rig.repo.finish(rig.repo.check(flaky["head"]["sha"], "test"), conclusion)
    rig.repo.check(pushed["head"]["sha"], "test", "success")
    rig.world.now_s += 2
    rig.repo.check(rig.repo.push(pushed), "test", "failure")
    deliveries = rig.drop() * 2
    random.Random(seed).shuffle(deliveries)
    for delivery in deliveries:
        await rig.deliver([delivery])
        await rig.settle()
    standing = {each["digest"]: each["action"] for each in rig.outputs("Recommendation")}
    assert [standing[pull["head"]["sha"]] for pull in (flaky, pushed)] == ["accept", "reject"]
    assert rig.api.counts["requests"] == 0


@pytest.mark.parametrize(("secret", "statuses"), [(None, (404, 404)), (SECRET, (202, 401))])
def test_a_server_with_no_fleet_file_takes_nothing(tmp_path, monkeypatch, secret, statuses):
    monkeypatch.delenv("AVE_GITHUB_WEBHOOK_SECRET", raising=False)
    with served(tmp_path, secret and {"AVE_GITHUB_WEBHOOK_SECRET": secret}) as server:
        answers = [
            server.anonymous.send("POST", "/v1/github", b"{}", signed("ping", b"{}", key)) for key in (SECRET, "no")
        ]
        assert tuple(answer.status for answer in answers) == statuses
        assert (server.get("/v1/github").json, server.runtime.pools()) == ({"configured": False}, [])
