"""Fixtures for the browser tests: a page, and a pool of its own on `ave serve` or on `ave worker`."""

import os
import re
import subprocess
import uuid
from contextlib import closing, contextmanager
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from streams.settings import Settings
from tests import journals
from tests.kafka.workers import WorkerProcess, wait_for
from tests.web import chromium
from tests.web.servers import TOKENS, WITH_TOKENS, Caller, environment

expect.set_options(timeout=30_000)

RUNTIMES = ["embedded", pytest.param("kafka", marks=pytest.mark.kafka)]


@pytest.fixture(scope="module")
def browser():
    if not chromium.find():
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("needs Chromium on PATH")
    with chromium.launched() as running:
        yield running


@contextmanager
def tab_in(browser, **options):
    """The test fails if the page throws, breaks its content policy, or asks anything of another machine."""
    faults = []
    with closing(browser.new_context(**{"viewport": {"width": 1440, "height": 900}} | options)) as context:
        tab = context.new_page()
        tab.on("pageerror", faults.append)
        tab.on("console", lambda m: m.type == "error" and "Failed to load" not in m.text and faults.append(m.text))
        tab.on("request", lambda r: r.url.startswith("http://127.0.0.1:") or faults.append(r.url))
        yield tab
    assert faults == []


@pytest.fixture
def page(browser):
    with tab_in(browser) as tab:
        yield tab


@contextmanager
def running(request, runtime, folder, port=0):
    """A server over a new journal, with a caller that holds the operator's token."""
    if runtime == "embedded":
        command = journals.command("serve", "--data-dir", folder, "--clock", "events", "--port", port)
        with subprocess.Popen(command, env=environment(WITH_TOKENS), stderr=subprocess.PIPE, text=True) as process:
            try:
                url = next(found[0] for line in process.stderr if (found := re.search(r"http://\S+", line)))
                yield Caller(url, TOKENS["operator"], ["--data-dir", folder])
            finally:
                process.kill()
        return
    prefix = f"t{uuid.uuid4().hex[:8]}."
    settings = Settings(brokers=request.getfixturevalue("broker").address, prefix=prefix, partitions=1, timeout_s=30)
    worker = WorkerProcess(settings, folder, ["--clock", "events", "--port", str(port)], env=WITH_TOKENS)
    worker.start()
    try:
        worker.wait_until_ready()
        store = ["--brokers", settings.brokers, "--prefix", prefix]
        yield Caller(re.search(r"http://\S+", worker.log)[0], TOKENS["operator"], store)
    finally:
        worker.kill()


@pytest.fixture(scope="module", params=RUNTIMES)
def host(request, tmp_path_factory):
    with running(request, request.param, tmp_path_factory.mktemp("host")) as caller:
        yield caller


class Team:
    """One pool on a server."""

    def __init__(self, server, pool=None):
        self.server, self.pool = server, pool or f"team-{uuid.uuid4().hex[:6]}"

    def offset(self):
        return self.server.get("/v1/attention", pool=self.pool).json.get("offset", 0)

    def post(self, *stories):
        """Returns once the pool has applied the events, in order."""
        # Kafka keeps a request's order only if it has a control event.
        events = [event | {"pool": self.pool} for story in (*stories, [{"type": "Tick"}]) for event in story]
        end = self.offset() + len(events)
        answer = self.server.post(events)
        assert answer.status in (200, 202), answer.text
        wait_for(lambda: self.offset() >= end, "the pool to apply the events")
        return self

    def link(self, token=None, **place):
        return f"{self.server.url}?{urlencode({'pool': self.pool} | place)}#token={token or self.server.token}"

    def inputs(self, candidate_id):
        steps = self.server.get("/v1/explain", pool=self.pool, id=candidate_id).json["steps"]
        return [step["input"] for step in steps if step["input"]]


@pytest.fixture
def team(host):
    return Team(host)


def card(page, title):
    return page.locator("article", has=page.get_by_role("heading", name=title))


def tile(page, label):
    return page.locator(".tile", has_text=label)


def concerns(page):
    return page.get_by_label("Needs attention")
