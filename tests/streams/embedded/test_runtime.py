import json
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import ave_core
from ave_core import limits
from ave_core.errors import AveError
from replay.verify import verify
from streams.embedded import Runtime, keys
from streams.journal import Manifest
from tests import journals
from tests.streams.journal.contract import all_inputs

POOL = "team"


def send(runtime, *events):
    commit = runtime.submit(
        ("test", json.dumps({"pool": POOL} | event if event else event).encode()) for event in events
    )
    return [json.loads(output) for output in commit.outputs]


def unit(name, **fields):
    return {"type": "WorkUnit", "work_unit_id": name, "task_class": "code", **fields}


WORKER = {"type": "Worker", "worker_id": "w", "family": "f", "timeout_s": 100}


@pytest.mark.parametrize("size", [7, 5000])
def test_outputs_of_several_pools_come_in_the_order_of_their_inputs(tmp_path, monkeypatch, size):
    monkeypatch.setattr("streams.journal.frames.FRAME_INPUTS", 100)
    assert journals.store(tmp_path, all_inputs(), size) == journals.direct(all_inputs())


def test_a_second_writer_is_refused_until_the_first_has_gone(tmp_path):
    with Runtime(tmp_path) as first:
        with pytest.raises(AveError, match="in use by another AVE process"):
            Runtime(tmp_path)
        assert send(first, WORKER)
    with Runtime(tmp_path) as second:
        assert second.pools() == [POOL]


def test_only_its_owner_can_read_the_journal(tmp_path):
    Runtime(tmp_path).close()
    assert (tmp_path / "journal").stat().st_mode & 0o077 == 0


def test_a_pool_past_the_limit_is_refused_and_the_others_go_on(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "POOLS", 2)
    with Runtime(tmp_path) as runtime:
        send(runtime, [], WORKER | {"pool": "a"}, WORKER | {"pool": "b"})
    with Runtime(tmp_path) as runtime:
        letter, routed = send(runtime, unit("u", pool="c"), unit("u", pool="a"))
        assert (letter["pool"], routed["status"]) == ("_unreadable", "routed")
        assert "limit of 2 pools" in letter["reason"]
        assert verify(runtime.reader, "_unreadable").difference is None


def test_empty_pools_do_not_use_up_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "POOLS", 2)
    strays = [{"type": "Tick", "pool": f"stray-{n}"} for n in range(5)] + [{"type": "Wroker", "pool": "typo"}]
    with Runtime(tmp_path) as runtime:
        outputs = send(runtime, *strays, WORKER | {"pool": "a"})
        assert [(output["pool"], output["type"]) for output in outputs][-2:] == [
            ("typo", "DeadLetter"),
            ("a", "EvidenceStateDelta"),
        ]
    with Runtime(tmp_path, "events") as runtime:
        fleets = [WORKER | {"pool": pool} for pool in ("stray-0", "stray-1", "b")]
        assert [output["pool"] for output in send(runtime, *fleets)] == ["stray-0", "_unreadable", "_unreadable"]
        assert runtime.report("stray-1")["offset"] == 1
    assert journals.cli("replay", "--data-dir", tmp_path).code == 0


def test_a_slow_input_holds_up_its_own_pool_alone(tmp_path):
    with Runtime(tmp_path) as runtime, journals.held_up("slow") as (begun, finish), ThreadPoolExecutor(1) as thread:
        slow = thread.submit(send, runtime, WORKER | {"pool": "slow"})
        begun.wait()
        assert send(runtime, WORKER, unit("u"))[-1]["status"] == "routed"
        assert runtime.tick() == [] and runtime.pools() == [POOL] and not slow.done()
        finish.set()
        assert slow.result()[0]["pool"] == "slow"
    assert journals.cli("replay", "--data-dir", tmp_path).code == 0


def test_a_start_reads_one_manifest_however_many_there_are(tmp_path, monkeypatch):
    journals.store(tmp_path, journals.log(600, POOL), 20, checkpoint_inputs=20)
    read, decode = [], Manifest.decode
    monkeypatch.setattr(Manifest, "decode", lambda sealed: read.append(sealed) or decode(sealed))
    with Runtime(tmp_path) as runtime:
        runtime.tick()
        assert send(runtime, WORKER) and len(read) == 1


def test_the_demo_runs_where_there_is_no_fcntl(tmp_path):
    line = journals.command("demo", "--data-dir", tmp_path / "demo")
    line[2] = f"import os, sys; sys.modules['fcntl'] = None; del os.pwrite; {line[2]}"
    result = subprocess.run(line, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    assert journals.cli("state", "--data-dir", tmp_path / "demo").code == 0


def test_a_batch_that_fails_half_way_leaves_no_trace(tmp_path, monkeypatch):
    texts, step = journals.log(200, POOL), ave_core.Pool.step
    first, second = journals.batches(texts, 100)
    with Runtime(tmp_path, "events") as runtime:
        outputs = runtime.submit(first).outputs
        with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
            patch.setattr(
                ave_core.Pool, "step", lambda pool, *a, **k: step(pool, *a, **k) * (1 // (pool.offset != 150))
            )
            runtime.submit(second)
        assert outputs + runtime.submit(second).outputs == journals.direct(texts)


def test_asking_for_an_unknown_pool_is_an_error_that_creates_none(tmp_path):
    with Runtime(tmp_path) as runtime:
        with pytest.raises(AveError, match="no pool 'x'"):
            runtime.report("x")
        assert runtime.pools() == []


def test_threads_may_submit_at_once(tmp_path):
    with Runtime(tmp_path) as runtime:
        send(runtime, WORKER)
        work = [lambda t=t: [send(runtime, unit(f"u{t}-{n}")) for n in range(20)] for t in range(4)]
        threads = [threading.Thread(target=each) for each in work]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
        verdict = verify(runtime.reader, POOL)
    assert (verdict.inputs, verdict.difference) == (81, None)


def test_expired_history_is_deleted_without_changing_a_decision(tmp_path):
    texts = (b'{"type":"PolicyUpdate","pool":"team","outcome_horizon_s":20}', *journals.log(2500, POOL))
    assert journals.store(tmp_path, texts) == journals.direct(texts)
    with journals.reading(tmp_path) as reader:
        written = {write.key for record in reader.records(POOL) for write in record.writes}
    with journals.opened(tmp_path) as store:
        assert 0 < len(list(store.scan(keys.HISTORY))) < len(written) / 3
