import json

import pytest

from ave_cli.main import main
from streams.embedded import Runtime
from tests.examples.coding_team import FLEET_FILE


@pytest.fixture
def ave(capfd):
    def run(*words):
        status = main([str(word) for word in words])
        out, err = capfd.readouterr()
        return status, out.splitlines(), err.splitlines()

    return run


def test_the_example_fleet_is_sound(ave):
    status, out, err = ave("check", FLEET_FILE, "--strict")
    assert (status, err) == (0, ["ave check: 4 workers, 8 verifiers, 0 errors, 0 warnings"])
    assert all(line.startswith("note: ") for line in out)


def test_checks_exit_status_tells_errors_from_warnings_and_from_an_unreadable_file(ave, tmp_path):
    path = tmp_path / "fleet.yaml"
    assert ave("check", path)[0] == 2
    path.write_text(FLEET_FILE.read_text().replace("audit_rate: 0.03", "audit_rate: 0"))
    assert (ave("check", path)[0], ave("check", path, "--strict")[0]) == (0, 1)
    path.write_text('workers: {"red\\e[31m": {family: f}}')
    status, out, _ = ave("check", path)
    assert status == 1
    assert "red\\x1b[31m" in out[1]
    assert json.loads(ave("check", path, "--json")[1][0])[0]["code"] == "no-verifier"


@pytest.mark.parametrize("first", ["apply", "run"])
def test_applying_again_publishes_only_what_changed(ave, tmp_path, first):
    store, edited = ("--data-dir", tmp_path / "data"), tmp_path / "fleet.yaml"
    assert len(ave(first, FLEET_FILE, *store)[1]) == 13
    assert ave("apply", FLEET_FILE, *store) == (0, [], ["ave apply: nothing changed"])
    edited.write_text(FLEET_FILE.read_text().replace('"32b"', '"72b"'))

    status, out, err = ave("apply", edited, *store)

    assert (status, err[0]) == (0, "change worker 'qwen-local': version '32b' -> '72b'")
    assert [(output["offset"], output["after"]) for output in map(json.loads, out)] == [(13, {"version": "72b"})]


def test_a_dry_run_prints_the_events_and_writes_nothing_even_beside_a_running_writer(ave, tmp_path):
    data = tmp_path / "data"
    _, events, _ = ave("apply", FLEET_FILE, "--data-dir", data, "--dry-run")
    assert not data.exists()
    data.mkdir()
    assert ave("apply", FLEET_FILE, "--data-dir", data, "--dry-run")[:2] == (0, events)
    with Runtime(data) as runtime:
        runtime.submit([("test", event.encode()) for event in events[:-1]])
        assert ave("apply", FLEET_FILE, "--data-dir", data, "--dry-run")[:2] == (0, events[-1:])
        assert ave("apply", FLEET_FILE, "--data-dir", data)[0] == 2


def test_apply_prints_the_advice_that_a_new_worker_releases(ave, tmp_path):
    with Runtime(tmp_path / "data") as runtime:
        runtime.submit([("test", b'{"type": "WorkUnit", "work_unit_id": "u", "task_class": "docs"}')])
        runtime.delivered()
    _, out, _ = ave("apply", FLEET_FILE, "--data-dir", tmp_path / "data")
    assert [output["status"] for output in map(json.loads, out) if output["type"] == "RouteDecision"] == ["routed"]


def test_a_faulty_file_applies_nothing(ave, tmp_path):
    (tmp_path / "fleet.yaml").write_text("workers: {a: {family: f}, b: {}}")
    status, _, err = ave("apply", tmp_path / "fleet.yaml", "--data-dir", tmp_path / "data")
    assert status == 2
    assert "workers.b: family: is required" in err[0]
    assert not (tmp_path / "data").exists()
