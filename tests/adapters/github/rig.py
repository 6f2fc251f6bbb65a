"""AVE beside the stand-in, and the deliveries between them."""

import argparse
import asyncio
import hashlib
import hmac
import json
import os
import time
from contextlib import AsyncExitStack, asynccontextmanager
from unittest.mock import patch

import aiohttp

from ave_cli import github_serving, serving
from ave_web.embedded import EmbeddedBackend
from streams.embedded import Runtime
from tests.adapters.github.standin import shapes
from tests.adapters.github.standin.api import TOKEN, StandIn, app_key_pem
from tests.adapters.github.standin.world import AVE_APP, World

SECRET = "the-secret-of-the-webhook"
OWNER = "owner-0123456789abcdef"
REPO = "acme/api"


def environment(folder, credentials="app"):
    given = {"AVE_GITHUB_WEBHOOK_SECRET": SECRET, "AVE_HTTP_TOKEN": OWNER}
    if credentials == "app":
        (folder / "app.pem").write_bytes(app_key_pem())
        given |= {"AVE_GITHUB_APP_ID": str(AVE_APP["id"]), "AVE_GITHUB_APP_KEY_FILE": str(folder / "app.pem")}
    elif credentials == "token":
        given["AVE_GITHUB_TOKEN"] = TOKEN
    return {
        name: value for name, value in os.environ.items() if not name.startswith(("AVE_GITHUB", "AVE_HTTP"))
    } | given


def fleet(api_url, members=None, pool="web", policy=None, **github):
    """One agent and one required check, at a risk for which that check is enough."""
    block = {
        "repositories": [REPO],
        "api_url": api_url,
        "mode": "live",
        "risk": "low",
        "write_gap_s": 0,
        "dispatch_wait_s": 0.05,
        "reconcile_s": 86_400,
        "agents": {"atlas[bot]": "atlas"},
        "reviewers": ["alice"],
    }
    links = {"ci": {"check": "test"}} | github.pop("verifiers", {})
    return {
        "pool": pool,
        "policy": {"audit_rate": 0} | (policy or {}),
        "workers": {"atlas": {"family": "atlas"}},
        "verifiers": {name: {"family": name} | (members or {}).get(name, {}) for name in [*links, *(members or ())]},
        "github": block | github | {"verifiers": links},
    }


def signed(event, body, secret=SECRET):
    signature = hmac.new(secret.encode(), body, hashlib.sha256).hexdigest()
    return {"X-GitHub-Event": event, "X-Hub-Signature-256": f"sha256={signature}", "Content-Type": "application/json"}


def payload(event, data):
    return shapes.published(shapes.webhook_model(event, data["action"]), data)


async def get(session, url, **query):
    async with session.get(url, params=query, headers={"Authorization": f"Bearer {OWNER}"}) as response:
        assert response.status == 200, await response.text()
        return await response.json()


class Rig:
    def __init__(self, folder, api, session):
        self.folder, self.api, self.session = folder, api, session
        self.world, self.repo = api.world, api.world.repos[REPO]
        self._server = AsyncExitStack()
        self.runtime = None

    async def start(self, credentials="app", wall=time.time, **settings):
        """Starts, or starts again, on the same data directory."""
        await self.stop()
        document = fleet(self.api.url, **settings)
        self.pool = document["pool"]
        (self.folder / "fleet.json").write_text(json.dumps(document))
        parser = argparse.ArgumentParser()
        serving.add_arguments(parser)
        github_serving.add_arguments(parser)
        args = parser.parse_args(["--port", "0", "--fleet", str(self.folder / "fleet.json")])
        args.data_dir = self.folder / "data"
        with patch.dict(os.environ, environment(self.folder, credentials), clear=True):
            self.runtime = self._server.enter_context(Runtime(args.data_dir, "live", seed=1, wall=wall))
            server = serving.serving(EmbeddedBackend(self.runtime), serving.listener(args), args)
            self.url = await self._server.enter_async_context(server)
        await self.settle()

    async def stop(self):
        await self._server.aclose()

    async def post(self, event, body, headers=None):
        async with self.session.post(
            f"{self.url}v1/github", data=body, headers=headers or signed(event, body)
        ) as answer:
            return answer.status, await answer.json()

    async def deliver(self, deliveries):
        for event, data in deliveries:
            status, answer = await self.post(event, payload(event, data))
            assert status == 202, answer

    def drop(self):
        """Loses the deliveries that are due, and returns them."""
        lost, self.world.outbox[:] = self.world.outbox[:], []
        return lost

    async def status(self):
        return await get(self.session, f"{self.url}v1/github")

    async def until(self, holds):
        async with asyncio.timeout(120):
            while not holds(status := await self.status()):
                assert not self.api.faults, self.api.faults[0]
                await asyncio.sleep(0.005)
        return status

    async def settle(self):
        """Delivers all that is due, and waits until AVE has nothing left to do."""
        while True:
            await self.deliver(self.drop())
            await self.until(lambda s: s["leading"] and not s["waiting"] and s["offset"] == self._end())
            if not self.world.outbox:
                return

    def _end(self):
        return self.runtime.reader.end(self.pool)

    async def sweep(self):
        await self.post("ping", b"{}")
        await self.settle()

    async def shown(self, pull_or_sha):
        await self.settle()
        return self.repo.shown(pull_or_sha if isinstance(pull_or_sha, str) else pull_or_sha["head"]["sha"])

    def output(self, pull):
        return self.repo.own_runs(pull["head"]["sha"])[-1]["output"]

    def inputs(self, kind):
        events = [json.loads(text) for frame, _ in self.runtime.reader.entries(self.pool) for text in frame.texts]
        return [event for event in events if event["type"] == kind]

    def outputs(self, *kinds):
        records = self.runtime.reader.records(self.pool) if self.runtime else ()
        outputs = [json.loads(text) for record in records for text in record.outputs]
        return [output for output in outputs if output["type"] in kinds]


@asynccontextmanager
async def rigged(folder):
    """At the end, the stand-in must have seen no fault, and the pool must have refused nothing."""
    async with StandIn(World(REPO, "acme/web")).running() as api, aiohttp.ClientSession() as session:
        rig = Rig(folder, api, session)
        try:
            yield rig
            assert not api.faults, api.faults[0]
            refused = [letter["reason"] for letter in rig.outputs("DeadLetter")]
            assert not refused, refused
        finally:
            await rig.stop()
