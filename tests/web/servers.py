"""Servers on loopback for the tests, in this process or as `ave` commands, and a small client."""

import argparse
import http.client
import json
import os
import re
import subprocess
from contextlib import closing, contextmanager
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch
from urllib.parse import urlencode, urlsplit

from ave_cli import serving
from ave_web.access import SHARED_ROLES
from streams.embedded import Runtime
from streams.identity.folder import AccessFolder
from tests import journals

TOKENS = {role.name: f"{role.name}-0123456789abcdef" for role in SHARED_ROLES.values()}
WITH_TOKENS = {variable: TOKENS[role.name] for variable, role in SHARED_ROLES.items()}
FLEET = [
    {"type": "Worker", "worker_id": "w", "family": "wf"},
    *({"type": "Verifier", "verifier_id": f"v{n}", "family": f"vf{n}"} for n in range(3)),
]


def unit(name="u", **fields):
    return {"type": "WorkUnit", "work_unit_id": name, "task_class": "code", "risk": "low", **fields}


def candidate(name="c", of="u"):
    return {"type": "Candidate", "candidate_id": name, "work_unit_id": of, "worker_id": "w"}


class Caller:
    def __init__(self, url, token=None, store=()):
        """`store` is the flags that tell `ave token` where this server's credentials are."""
        self.url, self.token, self.store = url, token, store

    @property
    def link(self):
        """For a browser."""
        return f"{self.url}#token={self.token}"

    @property
    def anonymous(self):
        return Caller(self.url)

    def using(self, role):
        return Caller(self.url, TOKENS[role])

    def issued(self, role, name, pools=("default",), evidence=False, flags=()):
        """A caller with a credential of its own. `pools=None` is every pool."""
        scope = ["--all-pools"] if pools is None else [f"--pool={pool}" for pool in pools]
        done = journals.cli(
            "token", "issue", f"--{role}={name}", *scope, *["--evidence"] * evidence, *flags, *self.store
        )
        assert done.code == 0, done.err
        return Caller(self.url, done.lines[0].decode(), self.store)

    @contextmanager
    def opened(self, method, path, body=None, headers=None):
        signed = {"Authorization": f"Bearer {self.token}"} if self.token else {}
        with closing(http.client.HTTPConnection(urlsplit(self.url).netloc, timeout=60)) as connection:
            connection.request(method, path, body, signed | (headers or {}))
            yield connection.getresponse()

    def send(self, method, path, body=None, headers=None):
        with self.opened(method, path, body, headers) as response:
            text = response.read().decode()
        data = json.loads(text) if response.headers.get_content_type() == "application/json" else None
        return SimpleNamespace(status=response.status, headers=response.headers, text=text, json=data)

    def get(self, path, headers=None, **query):
        query = {name.rstrip("_"): value for name, value in query.items() if value is not None}
        return self.send("GET", f"{path}?{urlencode(query)}" if query else path, headers=headers)

    def post(self, events, content_type="application/json", headers=None):
        body = events if isinstance(events, bytes) else json.dumps(events).encode()
        return self.send("POST", "/v1/events", body, {"Content-Type": content_type} | (headers or {}))


def options(*words):
    parser = argparse.ArgumentParser()
    parser.add_argument("--data-dir", type=Path)
    serving.add_arguments(parser)
    return parser.parse_args(["--port", "0", *map(str, words)])


def environment(tokens=None):
    return {name: value for name, value in os.environ.items() if not name.startswith("AVE_HTTP_")} | (tokens or {})


@contextmanager
def served(folder, tokens=None, clock="events", flags=(), **settings):
    """Gives a caller with the owner's token, unless `tokens` sets that."""
    with (
        patch.dict(os.environ, environment(tokens), clear=True),
        Runtime(folder, clock, **settings) as runtime,
        serving.in_background(runtime, options("--data-dir", folder, *flags)) as url,
    ):
        caller = Caller(url, AccessFolder(Path(folder)).owner_token(), ["--data-dir", folder])
        caller.runtime = runtime
        yield caller


@contextmanager
def spawned(*words):
    """Runs an `ave` command that serves, and gives a caller with the owner's token, and its `process`."""
    command = journals.command(*words, "--port", 0)
    with subprocess.Popen(
        command, env=environment(), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            said = []
            while not (said and (found := re.search(r"http://\S+", said[-1]))):
                said.append(process.stderr.readline())
                assert said[-1], "".join(said)
            token = re.search(r"#token=(\S+)", process.stderr.readline())
            folder = words[words.index("--data-dir") + 1] if "--data-dir" in words else None
            caller = Caller(
                found[0], token[1] if token else AccessFolder(Path(folder)).owner_token(), ["--data-dir", folder]
            )
            caller.process = process
            yield caller
        finally:
            process.terminate()
            try:
                process.wait(30)
            finally:
                process.kill()
