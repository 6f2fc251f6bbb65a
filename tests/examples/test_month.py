"""The example fleet at work. `AVE_TEST_DAILY=3000` runs it at a large team's volume."""

import json
import os
import subprocess
import sys
from contextlib import closing

import pytest

from streams.kafka.reader import KafkaReader
from tests.examples.coding_team import FLEET_FILE, CodingTeam
from tests.kafka.workers import ROOT, ave, environment, wait_for

DAILY = int(os.environ.get("AVE_TEST_DAILY", 30))
SITUATIONS = {
    *("force-push", "skipped CI", "early result", "riskier diff", "crash", "giving up", "cancellation", "flake"),
    *("silent worker", "silent verifier", "verifier error", "ignored escalation", "revert", "retraction", "duplicate"),
    *("reopening", "return to a commit", "rerun the next morning", "matrix legs", "late red", "overruling"),
}


def assert_idle(report):
    assert not any(report[key] for key in ("open_units", "open_candidates", "running", "deferred", "infeasible"))
    assert not any(member["busy"] for member in (report["workers"] | report["verifiers"]).values())


@pytest.mark.timeout(20 * DAILY)
def test_a_month_through_ave_run(tmp_path):
    team = CodingTeam(days=30, per_day=DAILY).play(tmp_path / "month.jsonl")
    team.assert_nothing_was_stuck()
    team.assert_nobody_was_locked_out()
    assert team.situations.keys() >= SITUATIONS
    rejections = [("reject", basis) for basis in ("evidence", "veto", "superseded", "cancelled", "timeout")]
    assert team.endings.keys() >= {("accept", "evidence"), ("accept", "human"), *rejections}
    assert "stale" in team.calibrations

    command = [sys.executable, "-m", "ave_cli"]
    store = ["--data-dir", tmp_path / "data"]
    with (tmp_path / "outputs.jsonl").open("w+b") as outputs:
        subprocess.run([*command, "run", tmp_path / "month.jsonl", *store], stdout=outputs, cwd=ROOT, check=True)
        outputs.seek(0)
        assert team.heard(outputs)
    assert_idle(json.loads(subprocess.check_output([*command, "state", "--json", *store], cwd=ROOT)))


@pytest.mark.parametrize("seed", range(3))
def test_a_month_of_one_agent_and_ten_pull_requests_a_day(seed, tmp_path):
    team = CodingTeam(days=30, per_day=10, seed=seed, agents=["claude-agent"]).play(tmp_path / "month.jsonl")
    team.assert_nothing_was_stuck()
    team.assert_nobody_was_locked_out()
    assert_idle(team.engine.pool().report())


@pytest.mark.kafka
def test_a_day_through_kafka(kafka_settings, start_worker, tmp_path):
    start_worker("--clock", "events")
    team = CodingTeam(days=1, per_day=max(DAILY, 300)).play(tmp_path / "day.jsonl")
    team.assert_nothing_was_stuck()

    assert ave(kafka_settings, "publish", tmp_path / "day.jsonl").returncode == 0

    with closing(KafkaReader(kafka_settings)) as reader:
        wait_for(lambda: reader.end("default") == len(team.referee.sent), "the day's decisions", 300)
    published = ave(kafka_settings, "tail", "--no-follow").stdout.splitlines(keepends=True)
    published.sort(key=lambda line: [int(part) for part in json.loads(line)["id"].split(":")[1:]])
    assert team.heard(line.encode() for line in published)
    state = ave(kafka_settings, "state", "--json")
    assert state.returncode == 0, state.stderr
    assert_idle(json.loads(state.stdout))


@pytest.mark.kafka
def test_the_fleet_file_the_producer_and_the_consumer_on_kafka(kafka_settings, start_worker, tmp_path):
    def apply(path):
        done = ave(kafka_settings, "apply", path)
        assert done.returncode == 0, done.stderr
        return done.stderr.splitlines()

    def example(name):
        script = ROOT / "examples" / name
        return subprocess.check_output(
            [sys.executable, script], env=environment(kafka_settings), text=True, timeout=120
        )

    assert apply(FLEET_FILE)[-1] == "ave apply: published 13 events"
    assert apply(FLEET_FILE) == ["ave apply: nothing changed"], "although no worker has read them yet"
    start_worker()
    example("producer.py")
    assert sorted(line.split()[:2] for line in example("consumer.py").splitlines()) == [
        ["escalate", f"issue-{number}"]
        for number in (101, 102, 103)  # a new pool has yet to earn its target
    ]

    edited = tmp_path / "fleet.yaml"
    edited.write_text(FLEET_FILE.read_text().replace("cost: 0.3", "cost: 0.4"))
    assert apply(edited) == ["change worker 'qwen-local': cost 0.3 -> 0.4", "ave apply: published 1 event"]
    assert apply(edited) == ["ave apply: nothing changed"]
