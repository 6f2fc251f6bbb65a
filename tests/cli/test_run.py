import json
import os
import signal
import subprocess

import pytest

from streams.embedded import Runtime
from tests import journals
from tests.journals import cli, direct, log, write_log

WORKER = b'{"type":"Worker","pool":"team","worker_id":"w","family":"f","timeout_s":0.5}\n'
UNIT = b'{"type":"WorkUnit","pool":"team","work_unit_id":"u","task_class":"code"}\n'


@pytest.fixture
def run(tmp_path):
    return lambda *words: cli("run", *words, "--data-dir", tmp_path / "data")


def test_files_give_the_engines_outputs_across_runs(tmp_path, run):
    parts = [write_log(tmp_path / f"{n}.jsonl", log()[n : n + 200]) for n in (0, 200, 400)]
    first, second = run(parts[0]), run(*parts[1:])
    assert first.lines + second.lines == direct(log())
    assert "400 inputs" in second.err


def test_a_file_that_has_grown_goes_on_where_it_stopped(tmp_path, run, caplog):
    lines = [line for end in (200, 200, 600) for line in run(write_log(tmp_path / "a.jsonl", log()[:end])).lines]
    assert lines == direct(log())
    assert "skipping the first 200 inputs" in caplog.text


def test_a_file_with_new_content_is_applied_whole(tmp_path, run):
    path = tmp_path / "a.jsonl"
    assert run(write_log(path, log()[:100])).lines + run(write_log(path, log()[100:])).lines == direct(log())


def test_a_policy_file_takes_effect_again_after_another(tmp_path, run):
    strict, lax = (write_log(tmp_path / f"{n}.json", [b'{"type":"PolicyUpdate","escape_cost":%d}' % n]) for n in (9, 1))
    assert [json.loads(run(path).out)["after"]["escape_cost"] for path in (strict, lax, strict)] == [9, 1, 9]


def test_again_applies_a_file_a_second_time(tmp_path, run):
    path = write_log(tmp_path / "a.jsonl", [WORKER, UNIT])
    run(path)
    assert "2 inputs" in run(path, "--again").err


def test_a_bad_line_is_a_dead_letter_that_names_its_place(tmp_path, run):
    result = run(write_log(tmp_path / "a.jsonl", [WORKER.strip(), UNIT.replace(b"task_", b"").strip(), b"\xff{", UNIT]))
    outputs = [json.loads(line) for line in result.lines]
    assert [output.get("source", "")[-9:] for output in outputs] == ["", "a.jsonl:2", "a.jsonl:3", ""]
    assert "task_class: is required" in outputs[1]["reason"] and outputs[3]["status"] == "routed"
    assert result.code == cli("replay", "--data-dir", tmp_path / "data").code == 0


def test_a_file_name_that_is_not_utf8_is_still_a_source(tmp_path, run):
    assert "\\\\udcff" in run(write_log(tmp_path / os.fsdecode(b"\xff.jsonl"), [b"{}"])).out


def test_a_missing_file_applies_nothing(tmp_path, run):
    result = run(write_log(tmp_path / "a.jsonl", [WORKER]), tmp_path / "typo.jsonl")
    assert (result.code, result.out) == (2, "") and "typo.jsonl" in result.err
    assert not (tmp_path / "data").exists()


def test_standard_input_is_live_and_holds_the_directory_until_stopped(tmp_path, run):
    line = journals.command("run", "--data-dir", tmp_path / "data")
    with subprocess.Popen(line, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdin.write(WORKER + UNIT)
        process.stdin.flush()
        printed = [process.stdout.readline()]
        second = run(write_log(tmp_path / "a.jsonl", [WORKER]))
        while b'"revoked_workers":["w"]' not in printed[-1]:
            printed.append(process.stdout.readline())
            assert printed[-1]
        replayed = cli("replay", "--data-dir", tmp_path / "data")
        process.send_signal(signal.SIGTERM)
        assert process.wait() == 128 + signal.SIGTERM
    assert second.code == 2 and "in use" in second.err
    assert replayed.code == 0 and replayed.out.encode().startswith(b"".join(printed))
    with journals.reading(tmp_path / "data") as reader:
        assert reader.manifests("team")[-1].offset == reader.end("team")


def test_standard_input_with_the_events_clock_equals_a_file(tmp_path):
    line = journals.command("run", "-", "--clock", "events", "--data-dir", tmp_path)
    result = subprocess.run(line, input=b"\n".join(log()), capture_output=True, check=True)
    assert result.stdout.splitlines() == direct(log())


def test_results_that_wait_in_the_pipe_come_before_the_timeouts_of_a_downtime(tmp_path):
    with Runtime(tmp_path, wall=lambda: journals.START_S) as runtime:
        runtime.submit([("test", text) for text in (WORKER, UNIT, UNIT.replace(b'"u"', b'"silent"'))])
        runtime.delivered()
    backlog = (
        b'{"type":"Tick","pool":"team"}\n' * 5000
        + b'{"type":"Candidate","pool":"team","candidate_id":"c","work_unit_id":"u","worker_id":"w"}'
    )
    line = journals.command("run", "--data-dir", tmp_path)
    printed = subprocess.run(line, input=backlog, capture_output=True, check=True).stdout
    routes = [output for output in map(json.loads, printed.splitlines()) if output["type"] == "RouteDecision"]
    assert [(route["work_unit_id"], route["status"]) for route in routes] == [("silent", "expired")]
    assert cli("replay", "--data-dir", tmp_path).code == 0


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_replay_prints_several_pools_in_the_order_of_the_run(tmp_path, run, jobs):
    lines = [json.dumps(json.loads(text) | {"pool": pool}).encode() for text in log() for pool in ("z", "a")]
    printed = run(write_log(tmp_path / "a.jsonl", [*lines[:7], b"{", *lines[7:]])).out
    printed += run(write_log(tmp_path / "b.jsonl", [WORKER.strip(), b"{"])).out
    assert cli("replay", "--jobs", jobs, "--data-dir", tmp_path / "data").out == printed
    later = [line for line in printed.splitlines() if json.loads(line)["offset"] >= 300]
    assert cli("replay", "--from-offset", 300, "--data-dir", tmp_path / "data").out.splitlines() == later
