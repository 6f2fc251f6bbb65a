import json
import re
import signal
import subprocess
import sys
import time

from ave_cli.demo.play import POOL, Demo
from ave_cli.main import main
from streams.embedded import Runtime

SMALL = ["--units", "60"]


def outputs_in(folder):
    with Runtime(folder, "events") as runtime:
        return [output for record in runtime.reader.records(POOL) for output in record.outputs]


def test_the_default_demo_replays_and_leaves_an_incident_to_investigate(tmp_path, capsys):
    assert main(["demo", "--data-dir", str(tmp_path)]) == 0
    printed = capsys.readouterr().out
    assert "byte for byte" in printed
    assert re.search(r"accepted below a floor +0\n", printed)
    story = ["labels now show", "fjord-review", "labels no longer show", "labels now show"]
    assert re.search(".*".join(story), printed, re.DOTALL), "autonomy is earned, lost and regained"
    assert float(re.search(r"were defective: ([\d.]+)%", printed)[1]) <= 5
    escape = re.search(r"ave explain (\S+)", printed)[1]
    about = [
        one for one in map(json.loads, outputs_in(tmp_path)) if escape in (one.get("candidate_id"), one.get("subject"))
    ]
    assert any(one.get("action") == "accept" for one in about)
    assert any("incident found a defect" in one["reasons"] for one in about)
    assert main(["explain", escape, "--data-dir", str(tmp_path)]) == 0


def test_a_run_cut_short_or_repeated_gives_the_same_log(tmp_path, capsys):
    whole, cut = tmp_path / "whole", tmp_path / "cut"
    assert main(["demo", *SMALL, "--data-dir", str(whole)]) == 0
    summary = capsys.readouterr().out.split("Next")[0]
    with Runtime(cut, "events", seed=1) as runtime:
        demo = Demo(runtime, units=60)
        assert all(demo.step() for _ in range(25))
    for _ in range(2):
        assert main(["demo", *SMALL, "--data-dir", str(cut)]) == 0
        assert summary in capsys.readouterr().out
        assert outputs_in(cut) == outputs_in(whole)


def test_another_seed_is_refused_and_the_log_kept(tmp_path, capsys):
    assert main(["demo", *SMALL, "--data-dir", str(tmp_path)]) == 0
    before = outputs_in(tmp_path)
    assert main(["demo", *SMALL, "--seed", "2", "--data-dir", str(tmp_path)]) == 2
    assert "name a new directory" in capsys.readouterr().err
    assert outputs_in(tmp_path) == before


def test_a_real_journal_gets_no_made_up_work(tmp_path, capsys):
    with Runtime(tmp_path, "events") as runtime:
        runtime.submit([("test", b'{"type": "Tick"}')])
    assert main(["demo", "--data-dir", str(tmp_path)]) == 2
    assert "not the demo's" in capsys.readouterr().err
    assert outputs_in(tmp_path) == []


def test_a_visitors_events_disturb_neither_the_fleet_nor_a_later_run(tmp_path):
    visitor = [
        {"type": "Worker", "worker_id": "guest", "family": "guest", "cost": 0.01},
        {"type": "WorkUnit", "work_unit_id": "mine", "task_class": "bugfix", "max_attempts": 3},
        {"type": "Candidate", "candidate_id": "mine-1", "work_unit_id": "mine", "worker_id": "guest"},
    ]
    with Runtime(tmp_path, "events", seed=1) as runtime:
        demo = Demo(runtime, units=60)
        demo.step()
        runtime.submit([("http", json.dumps(event | {"pool": POOL}).encode()) for event in visitor])
        assert all(demo.step() for _ in range(30))
    assert main(["demo", *SMALL, "--data-dir", str(tmp_path)]) == 0


def test_serving_goes_on_from_a_finished_demo_and_stops_cleanly(tmp_path):
    command = ["demo", *SMALL, "--data-dir", str(tmp_path)]
    assert main(command) == 0
    before = outputs_in(tmp_path)
    served = [sys.executable, "-m", "ave_cli", *command, "--serve", "--port", "0"]
    with subprocess.Popen(served, stderr=subprocess.PIPE, text=True) as process:
        try:
            assert "http://127.0.0.1:" in process.stderr.readline()
            assert "#token=" in process.stderr.readline()
            assert "at work" in process.stderr.readline()
            head = (tmp_path / "head").read_bytes()
            while (tmp_path / "head").read_bytes() == head and process.poll() is None:
                time.sleep(0.05)
        finally:
            process.send_signal(signal.SIGTERM)
    assert process.returncode == 0
    after = outputs_in(tmp_path)
    assert len(after) > len(before)
    assert after[: len(before)] == before
    assert main(command) == 0
