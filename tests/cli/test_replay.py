import json
import shutil
import subprocess
from contextlib import closing

import pytest

from streams.embedded import RocksReader, keys
from streams.journal import Frame
from tests import journals
from tests.journals import cli, direct, log
from tests.streams.journal import contract


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    directory = tmp_path_factory.mktemp("journal")
    journals.store(directory, log())
    return directory


@pytest.fixture
def data(original, tmp_path):
    return shutil.copytree(original, tmp_path / "data")


def replay(directory, *words):
    return cli("replay", "--data-dir", directory, *words)


def between(first, last):
    return [line for line in direct(log()) if first <= json.loads(line)["offset"] <= last]


@pytest.mark.parametrize(("first", "last"), [(0, 599), (333, 599), (160, 160), (155, 421), (590, 9999)])
def test_a_range_prints_what_the_run_did(original, first, last):
    result = replay(original, "--from-offset", first, "--to-offset", last)
    assert (result.code, result.lines) == (0, between(first, last))
    assert f"identical from offset {first} to {min(last, 599)}" in result.err


def test_it_starts_at_the_nearest_checkpoint(data):
    with journals.opened(data) as store:
        store.write({keys.at(keys.FRAME, "default", 280): None})
    assert [replay(data, "--from-offset", first).code for first in (319, 320)] == [1, 0]


def test_it_changes_no_file(data):
    def files():
        return {path: (path.stat().st_mtime_ns, path.stat().st_size) for path in data.rglob("*")}

    before = files()
    assert replay(data).code == 0 and files() == before


@pytest.mark.parametrize("reseal", [True, False])
def test_an_altered_decision_is_named_by_offset_and_field(data, reseal):
    offset = journals.alter_route(data, after=350, reseal=reseal)
    for first in (0, 340):
        result = replay(data, "--from-offset", first)
        assert (result.code, result.lines) == (1, between(first, offset - 1))
        assert f'offset {offset}, field RouteDecision.assignments[0].worker_id: recorded "x' in result.err


def test_an_altered_input_is_noticed_though_it_changes_no_decision(data):
    with journals.opened(data) as store:
        key = keys.at(keys.FRAME, "default", 200)
        old = Frame.decode(store.get(key))
        new = Frame(old.pool, old.received_s, old.seed, [text + b" " for text in old.texts], old.sources)
        store.write({key: new.encode()})
    result = replay(data)
    assert result.code == 1 and "offset 200: the inputs are not those" in result.err


@pytest.mark.parametrize("offset", [0, 200, 560])
def test_a_removed_record_is_noticed(data, offset):
    with journals.opened(data) as store:
        store.write({keys.at(keys.RECORD, "default", offset): None})
    result = replay(data)
    assert result.code == 1 and f"differs at offset {offset}:" in result.err


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--from-offset", "600"], "has offsets 0 to 599"),
        (["--from-offset", "-1"], "not an offset"),
        (["--from-offset", "5", "--to-offset", "4"], "is before"),
        (["--jobs", "0"], "should be a whole number from 1"),
        (["--pool", "other"], "it has 'default'"),
        (["--since", "2025-03-01"], "with its zone"),
        (["--since", "2031-01-01T00:00:00Z"], "no input is in that range"),
        (["--work-unit", "nobody"], "no output in that range is about"),
        (["--brokers", "127.0.0.1:9"], "not both"),
    ],
)
def test_what_cannot_run_exits_2_with_the_cause(original, words, cause):
    result = replay(original, *words)
    assert (result.code, result.out) == (2, "") and cause in result.err


def test_a_time_range_follows_the_pools_clock(original):
    since, until = (journals.stamp(journals.START_S + seconds) for seconds in (50, 80))
    inside = [n for n, text in enumerate(log()) if since[:19] <= json.loads(text).get("at", "")[:19] < until[:19]]
    assert replay(original, "--since", since, "--until", until).lines == between(inside[0], inside[-1])


def test_the_work_unit_filter_keeps_its_candidates_evidence(original):
    outputs = [json.loads(line) for line in replay(original, "--work-unit", "u1").lines]
    everything = [json.loads(line) for line in direct(log())]
    candidates = {output.get("candidate_id") for output in everything if output.get("work_unit_id") == "u1"} - {None}
    assert outputs == [o for o in everything if o.get("work_unit_id") == "u1" or o.get("subject") in candidates]
    assert "EvidenceStateDelta" in {output["type"] for output in outputs}


def test_the_work_unit_filter_leaves_out_the_windows_of_a_pool_of_the_same_name(tmp_path):
    outputs = journals.store(tmp_path, log(pool="u1"))
    assert any(b'"kind":"window"' in line for line in outputs)
    printed = replay(tmp_path, "--work-unit", "u1").lines
    assert printed and not any(b'"kind":"window"' in line for line in printed)


def test_one_pools_fault_stops_no_other(tmp_path):
    journals.store(tmp_path, contract.all_inputs())
    assert replay(tmp_path, "--jobs", 1).lines == direct(contract.all_inputs())
    offset = journals.alter_route(tmp_path, 100, "alpha")
    result = replay(tmp_path, "--jobs", 2)
    assert (result.code, result.out) == (1, replay(tmp_path, "--jobs", 1).out)
    assert f"'alpha' differs at offset {offset}" in result.err and "'b/ü' is identical" in result.err


def test_it_reads_while_a_writer_flushes_and_compacts(tmp_path):
    line = journals.command(
        "run", journals.write_log(tmp_path / "log.jsonl", log(3000)), "--data-dir", tmp_path / "data"
    )
    line[2] = f"""
from ave_adapters import feeding
from streams.embedded import store
feeding.FRAME_INPUTS, store._MIB = 20, 4096
{line[2]}"""
    ends = []
    with subprocess.Popen(line, stdout=subprocess.DEVNULL) as writer:
        while writer.poll() is None:
            if (tmp_path / "data" / "head").exists():
                with closing(RocksReader(tmp_path / "data")) as reader:
                    ends.append(reader.end("default"))
                    covered = [(record.offset, record.end) for _, record in reader.entries("default")]
                assert covered == [(n, n + 20) for n in range(0, ends[-1], 20)]
    assert writer.returncode == 0 and ends == sorted(ends) and len(set(ends)) > 1


def test_a_terminal_is_shown_progress_while_the_outputs_stay_clean(original, monkeypatch):
    monkeypatch.setattr("ave_cli.commands.replay._PROGRESS_INPUTS", 100)
    monkeypatch.setenv("TERM", "xterm")
    result = cli("replay", "--data-dir", original, terminal=True)
    assert "Replaying 600 inputs" in result.err and "100%" in result.err and result.lines == direct(log())
