"""`ave github init`, `ave github import`, and the `github` block as the other commands read it."""

import asyncio
import csv
import json
import os
from unittest.mock import patch

import pytest

from ave_adapters.fleet.file import fleet_of, load_fleet
from ave_core.errors import AveError
from tests import journals
from tests.adapters.github.rig import REPO, environment, fleet
from tests.adapters.github.test_pull_requests import green

NOWHERE = "http://127.0.0.1:1"
"""For files that are only read: these commands fail before they connect."""


async def ave(rig, *words, credentials="token"):
    with patch.dict(os.environ, environment(rig.folder, credentials), clear=True):
        return await asyncio.to_thread(journals.cli, *words)


@pytest.mark.parametrize("credentials", ["token", "app"])
async def test_init_drafts_a_file_that_checks_clean(rig, credentials):
    repo, odd = rig.repo, 'test (3.12, "x": y) # 😀'
    repo.required_checks = [{"context": odd, "app_id": 15368}, {"context": "AVE", "app_id": 4242}]
    repo.ruleset_checks = [{"context": "ci/lint"}]
    for author in ("claude[bot]", "Carol"):
        pull = repo.open(author)
        repo.check(pull["head"]["sha"], odd, "success")
        repo.check(pull["head"]["sha"], odd, "success", {"id": 9, "slug": "impostor"})
        repo.status(pull["head"]["sha"], "ci/lint", "success", "jenkins")
        repo.review(pull, "alice")
        repo.review(pull, "coderabbitai[bot]", "COMMENTED")
    green(rig.world.repos["acme/web"])
    path = rig.folder / "fleet.yaml"
    words = ("github", "init", "Acme/API", "acme/web", "--fleet", path, "--api-url", rig.api.url)
    done = await ave(rig, *words, credentials=credentials)
    assert done.code == 0 and "coderabbitai[bot] reviews" in done.err, done.err

    roster = load_fleet(path).github
    links = {(link.names[0], link.creator or link.app, *link.repositories) for link in roster.config.verifiers.values()}
    assert links == {
        (odd, "github-actions", REPO),
        ("ci/lint", "jenkins", REPO),
        ("test", "github-actions", "acme/web"),
    }
    assert (roster.config.mode, roster.config.people, roster.config.reviewers) == ("shadow", ("carol",), ("alice",))
    assert roster.workers[roster.worker_of("claude[bot]")].family == "anthropic"
    assert (journals.cli("check", path).code, rig.api.writes) == (0, [])
    again = await ave(rig, *words)
    assert again.code == 2 and "does not exist yet" in again.err


async def test_init_names_what_is_wrong(rig):
    words = ("github", "init", "--fleet", rig.folder / "fleet.yaml", "--api-url", rig.api.url)
    assert "404 Not Found; check the name" in (await ave(rig, *words, "acme/missing")).err
    assert "should be OWNER/REPO" in (await ave(rig, *words, "acme/..")).err
    assert "set AVE_GITHUB_TOKEN" in (await ave(rig, *words, REPO, credentials=None)).err
    assert not (rig.folder / "fleet.yaml").exists()


def make_history(repo):
    approved, unreviewed, reverted, fixed, abandoned = (green(repo) for _ in range(5))
    for pull in (approved, reverted):
        repo.review(pull, "alice")
    repo.review(unreviewed, "reader")
    repo.review(fixed, "bob", "CHANGES_REQUESTED")
    repo.check(repo.push(fixed), "test", "success", summary="ave-score: 0.5")
    repo.review(fixed, "bob")
    for pull in (approved, unreviewed, reverted, fixed):
        repo.merge(pull)
    repo.revert(reverted["merge_commit_sha"])
    repo.check(abandoned["head"]["sha"], "test", "failure")
    repo.close(abandoned)
    green(repo)


async def test_import_resumes_and_gives_history_and_evidence(rig):
    make_history(rig.repo)
    rig.api.page_size = 2
    path, out = rig.folder / "fleet.json", rig.folder / "history"
    path.write_text(json.dumps(fleet(rig.api.url)))
    words, served = ("github", "import", "--fleet", path, "--out", out), []

    def refuse_the_third(endpoint):
        served.append(endpoint)
        rig.api.forbidden = {"files"} if served.count("files") == 3 else set()

    rig.api.before, rig.api.failing = refuse_the_third, 1
    assert (await ave(rig, *words)).code == 2
    with (out / "progress.jsonl").open("ab") as progress:
        progress.write(b'\n{"repository": "acme/')
    done = await ave(rig, *words)
    assert (done.code, served.count("files")) == (0, 6) and "2 of them read before" in done.err

    rows = list(csv.DictReader((out / "verdicts.csv").read_text().splitlines()))
    assert [(row["ave_label"], row["truth"], row["verdicts.ci"]) for row in rows] == [
        ("approved", "1", "accept"),
        ("merged", "1", "accept"),
        ("incident", "0", "accept"),
        ("approved", "1", "accept"),
        ("objected", "0", "accept"),
        ("unknown", "", "reject"),
    ]
    items = json.loads((out / "evidence.jsonl").read_text())["items"]
    assert [item["good"] for item in items] == [True, False, True, False]
    ran = journals.cli("run", path, out / "evidence.jsonl", "--data-dir", rig.folder / "data")
    assert b"learned from 4 of 4 items" in ran.lines[-1]
    played = journals.cli("backtest", out, "--seeds", 1, "--jobs", 1, "--start", "cold")
    assert played.code == 0, played.err


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"mod": "live"}, "mod: unknown field"),
        ({"repositories": ["https://github.example/acme/api"]}, "should be OWNER/REPO"),
        ({"api_url": "http://github.example"}, "should start with https://"),
        ({"agents": {"bot": "nobody"}}, "not among the fleet's `workers`"),
        ({"people": ["Atlas[bot]"]}, "as an agent and as a person"),
        ({"required": ["tests"]}, "'tests' is required, and no verifier lists it"),
        ({"verifiers": {"ci": {"status": "build"}}}, "needs its `creator`"),
        ({"verifiers": {"ci": {"check": "AVE"}}}, "AVE's own check"),
        ({"verifiers": {"ci": {"check": "a", "review": "b"}}}, "exactly one of"),
        ({"verifiers": {"ci": {"check": "a", "score": "no group"}}}, "one group"),
        ({"paths": [{"match": "db/", "repositories": "acme/other"}]}, "not among the `repositories`"),
    ],
)
def test_a_mistake_in_the_block_is_named(settings, words):
    document = fleet(NOWHERE, **{name: value for name, value in settings.items() if name != "api_url"})
    document["github"]["api_url"] = settings.get("api_url", NOWHERE)
    with pytest.raises(AveError) as refusal:
        fleet_of(document, "fleet.yaml")
    assert words in str(refusal.value)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"AVE_GITHUB_WEBHOOK_SECRET": None}, "set AVE_GITHUB_WEBHOOK_SECRET"),
        ({"AVE_GITHUB_WEBHOOK_SECRET": " "}, "is empty"),
        ({"AVE_GITHUB_APP_ID": None}, "set either"),
        ({"AVE_GITHUB_APP_ID": None, "AVE_GITHUB_APP_KEY_FILE": None}, "live mode posts to GitHub"),
        ({"AVE_GITHUB_APP_KEY_FILE": "-----BEGIN hush"}, "should name a readable file"),
    ],
)
def test_serve_refuses_an_environment_that_cannot_work(tmp_path, changes, words):
    (tmp_path / "fleet.json").write_text(json.dumps(fleet(NOWHERE)))
    given = {name: value for name, value in (environment(tmp_path) | changes).items() if value is not None}
    with patch.dict(os.environ, given, clear=True):
        done = journals.cli("serve", "--data-dir", tmp_path / "data", "--fleet", tmp_path / "fleet.json", "--port", 0)
    assert done.code == 2 and words in done.err and "hush" not in done.err
    assert not (tmp_path / "data").exists()
