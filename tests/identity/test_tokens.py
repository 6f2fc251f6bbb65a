"""The owner's token, `ave token`, and the commands that find a running server."""

import json
import os
import re
import socket
import stat
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from unittest.mock import patch
from urllib.parse import urlsplit

import pytest
import trustme

from streams.identity.credentials import TOKEN_PATTERN
from streams.identity.folder import AccessFolder
from tests import journals
from tests.web.servers import FLEET, TOKENS, WITH_TOKENS, Caller, candidate, environment, served, unit


def token(folder, *words):
    return journals.cli("token", *words, "--data-dir", folder)


@contextmanager
def started(folder, tokens=None):
    """`ave serve`. Once it has stopped, `said` is all that it printed."""
    command = journals.command("serve", "--data-dir", folder, "--port", 0)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(command, env=environment(tokens), **pipes) as process:
        try:
            first = process.stdout.readline()
            server = Caller(first.split()[-1], store=["--data-dir", folder])
            server.process = process
            yield server
        finally:
            process.terminate()
        server.said = first + process.stdout.read()


def stored(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_first_start_makes_a_token_and_later_starts_keep_it_out_of_the_log(tmp_path):
    with started(tmp_path) as first:
        assert first.post(unit()).status == 401
        owner = token(tmp_path, "show").out.strip()
        assert token(tmp_path, "link").out.strip() == f"{first.url}#token={owner}"
    assert re.fullmatch(TOKEN_PATTERN, owner) and f"{first.url}#token={owner}\n" in first.said
    (path,) = [path for path, content in stored(tmp_path).items() if owner.encode() in content]
    assert (stat.S_IMODE(path.stat().st_mode), stat.S_IMODE(path.parent.stat().st_mode)) == (0o600, 0o700)

    with started(tmp_path) as second:
        assert Caller(second.url, owner).post([*FLEET, unit()]).status == 200
        worker = second.issued("worker", "w")
        assert worker.post(candidate()).status == 200
        for caller in (worker, Caller(second.url, owner)):
            answer = caller.post(candidate("leak") | {"meta": {"env": f"AVE_TOKEN={worker.token}"}})
            assert (answer.status, worker.token in answer.text) == (400, False)
        # A token read from a file with Windows line ends.
        with socket.create_connection(("127.0.0.1", urlsplit(second.url).port)) as connection:
            connection.sendall(f"GET /v1/pools HTTP/1.1\r\nAuthorization: Bearer {owner}\r\r\n\r\n".encode())
            assert b" 400 " in connection.recv(100)
        shown = Caller(second.url, owner).get("/v1/outputs").text + token(tmp_path, "list", "--json").out
    assert "ave token link" in second.said
    journal = journals.cli("replay", "--data-dir", tmp_path)
    assert journal.code == 0 and not re.search(TOKEN_PATTERN, second.said + shown + journal.out)
    assert [each for each, content in stored(tmp_path).items() if re.search(TOKEN_PATTERN.encode(), content)] == [path]


def test_a_configured_token_replaces_the_made_one_and_is_never_printed_or_journaled(tmp_path):
    made = token(tmp_path, "show").out.strip()
    with started(tmp_path, WITH_TOKENS) as server:
        assert Caller(server.url, made).get("/v1/pools").status == 401
        assert server.using("operator").post(unit(meta=TOKENS["operator"])).status == 400
        assert "AVE_HTTP_TOKEN" in token(tmp_path, "show").err
    assert not any(secret in server.said for secret in (made, *TOKENS.values()))
    assert "Whoever holds AVE_HTTP_VERIFIER_TOKEN can post as any verifier" in server.said


def test_processes_that_start_together_agree_on_one_token(tmp_path):
    with ThreadPoolExecutor(8) as threads:
        made = list(threads.map(lambda _: AccessFolder(tmp_path).make_owner_token(), range(8)))
    assert made.count(True) == 1 and os.listdir(tmp_path / "access") == ["token"]


def test_a_damaged_token_file_lets_nobody_in_until_it_is_replaced(tmp_path):
    with served(tmp_path) as server:
        (tmp_path / "access" / "token").write_text("x")
        assert {Caller(server.url, guess).get("/v1/pools").status for guess in ("x", server.token)} == {503}
        assert token(tmp_path, "rotate").code == 0
        assert server.get("/v1/pools").status == 401
        assert Caller(server.url, token(tmp_path, "show").out.strip()).get("/v1/pools").status == 200


def test_revoking_ends_posts_reads_and_open_streams_at_once(tmp_path):
    with served(tmp_path) as server:
        server.post(FLEET)
        old, new = server.issued("worker", "w"), server.issued("worker", "w")
        old_id, new_id = (json.loads(line)["id"] for line in token(tmp_path, "list", "--json").lines)
        with old.opened("GET", "/v1/outputs", headers={"Accept": "text/event-stream"}) as stream:
            assert token(tmp_path, "revoke", old_id).code == 0
            server.post(unit())
            assert b"RouteDecision" not in stream.read()
        assert (old.post(candidate()).status, old.get("/v1/outputs").status) == (401, 401)
        assert len(new.get("/v1/outputs").json["outputs"]) == 1
        listed = token(tmp_path, "list").out
        assert new_id in listed and old_id not in listed


def test_a_credential_is_revoked_by_its_name_or_by_its_token(tmp_path):
    leaked = token(tmp_path, "issue", "--verifier", "ci").out.strip()
    for role in ("--worker", "--peer", "--person"):
        token(tmp_path, "issue", role, "atlas")
    assert token(tmp_path, "revoke", "atlas", "nobody").code == 2
    assert len(token(tmp_path, "list", "--json").lines) == 4
    done = token(tmp_path, "revoke", "atlas", leaked)
    assert (done.err.count("Revoked"), leaked in done.err, token(tmp_path, "list").out) == (4, False, "")
    assert leaked not in token(tmp_path, "revoke", leaked).err


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["issue"], "exactly one of --worker"),
        (["issue", "atlas"], "--worker NAME"),
        (["issue", "--worker", "a", "--verifier", "a"], "exactly one"),
        (["issue", "--worker", "a", "--worker", "b"], "exactly one"),
        (["issue", "--worker", ""], "--worker should be"),
        (["issue", "--person", "a\nb"], "--person should be"),
        (["issue", "--worker", "a", "--pool", ""], "--pool should be"),
        (["issue", "--worker", "a", "--pool", "p", "--all-pools"], "not both"),
        (["issue", "--verifier", "a", "--evidence"], "must not see probes"),
        (["issue", "--worker", "a", "--kafka-user", "a"], "takes no --data-dir"),
        (["issue", "--person", "a", "--link", "--url", "ave.example"], "--url should"),
        (["revoke"], "say what to revoke"),
    ],
)
def test_a_bad_request_issues_nothing(tmp_path, words, cause):
    done = token(tmp_path, *words)
    assert (done.code, cause in done.err, done.out, stored(tmp_path)) == (2, True, "", {})


def test_a_credential_for_a_pool_that_the_journal_lacks_is_issued_with_a_note(tmp_path):
    with served(tmp_path) as server:
        assert "Note" not in token(tmp_path, "issue", "--worker", "w").err
        server.post([event | {"pool": "web"} for event in FLEET])
        forgetful = token(tmp_path, "issue", "--worker", "w")
        assert (forgetful.code, "no pool 'default' yet. It has web" in forgetful.err) == (0, True)
        assert "Note" not in token(tmp_path, "issue", "--worker", "w", "--pool", "web").err


@pytest.mark.parametrize("words", [["issue", "--viewer", "a"], ["show"]])
def test_a_token_made_before_the_first_start_says_which_server_will_take_it(tmp_path, words):
    folder = tmp_path / "new"
    done = token(folder, *words)
    assert done.code == 0 and f"only on one started with --data-dir {folder}" in done.err
    with started(folder) as server:
        assert Caller(server.url, done.out.strip()).get("/v1/pools").status == 200
        assert "Note" not in token(folder, *words).err


def test_credentials_are_not_kept_where_no_server_would_look(tmp_path):
    for words in (["list"], ["revoke", "a"], ["rotate"]):
        assert "is not a folder" in token(tmp_path / "typo", *words).err
    (tmp_path / "worker-0").mkdir()
    assert "give --brokers" in token(tmp_path, "issue", "--worker", "a").err


@pytest.mark.parametrize("tls", [False, True])
def test_apply_and_publish_find_the_running_server_and_its_token(tmp_path, tls):
    data, fleet, pem = tmp_path / "data", tmp_path / "fleet.yaml", tmp_path / "server.pem"
    fleet.write_text("pool: web\nworkers:\n  w: {family: wf}\n")
    trustme.CA().issue_cert("ave.example").private_key_and_cert_chain_pem.write_to_path(pem)
    good = [json.dumps(each).encode() for each in (unit(pool="web"), unit(pool="web", risk="high"))]
    with served(data, flags=["--http-cert", pem] * tls) as server:
        assert "published 1 event" in journals.cli("apply", fleet, "--data-dir", data).err
        assert "nothing changed" in journals.cli("apply", fleet, "--data-dir", data).err
        done = journals.cli("publish", journals.write_log(tmp_path / "bad.jsonl", [*good, b"{}"]), "--data-dir", data)
        assert (done.code, "bad.jsonl:3" in done.err, server.runtime.reader.end("web")) == (2, True, 1)
        done = journals.cli("publish", journals.write_log(tmp_path / "good.jsonl", good), "--data-dir", data)
        assert "good.jsonl:2" in done.err and "published 2 events; 1 are dead letters" in done.err
        assert server.runtime.reader.end("web") == 3


def test_commands_use_a_configured_token_and_never_a_dead_servers_address(tmp_path):
    events = journals.write_log(tmp_path / "in.jsonl", [json.dumps(unit()).encode()])
    publish = ("publish", events, "--data-dir", tmp_path / "data")
    with started(tmp_path / "data", WITH_TOKENS) as server:
        with patch.dict(os.environ, environment(), clear=True):
            assert "set it for this command too" in journals.cli(*publish).err
        with patch.dict(os.environ, WITH_TOKENS):
            assert journals.cli(*publish).code == 0
            server.process.kill()
            server.process.wait()
            assert "no server is running" in journals.cli(*publish).err
