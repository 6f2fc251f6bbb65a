"""Replay must not diverge with the interpreter or a query (temporalio/sdk-python#1109, sdk-typescript#1935).

`.ci/checks/replay_anywhere.sh` repeats the first test under other Python versions and CPU features.
"""

import json
import os
import re
import subprocess

import ave_core
from replay.explain import explain
from streams.embedded import Runtime
from tests import journals
from tests.journals import cli, direct, log


def test_another_hash_seed_replays_the_same(tmp_path):
    journals.store(tmp_path, log())
    line = journals.command("replay", "--data-dir", tmp_path)
    result = subprocess.run(line, env=os.environ | {"PYTHONHASHSEED": "4242"}, capture_output=True, check=True)
    assert result.stdout.splitlines() == direct(log())


def test_queries_between_events_change_nothing(tmp_path):
    outputs = []
    with Runtime(tmp_path, "events") as runtime:
        for number, batch in enumerate(journals.batches(log(), 3)):
            outputs += runtime.submit(batch).outputs
            runtime.report("default")
            if number % 50 == 20:
                explain(runtime.reader, "u0")
    assert outputs == direct(log())


def test_a_policy_change_is_in_the_log_and_replays(tmp_path):
    texts = [*log()[:300], b'{"type":"PolicyUpdate","preset":"ave-core"}', *log()[300:]]
    outputs = journals.store(tmp_path, texts)
    result = cli("replay", "--data-dir", tmp_path)
    assert (result.code, result.lines) == (0, outputs) and outputs != direct(log())
    assert json.loads(next(line for line in outputs if b'"offset":300,' in line))["after"]["preset"] == "ave-core"


def test_a_real_change_exits_1_naming_the_first_offset_and_field(tmp_path):
    with journals.earlier_engine(ave_core.ENGINE_VERSION):
        old = journals.store(tmp_path, log())
    first = next(json.loads(ours) for ours, theirs in zip(direct(log()), old, strict=True) if ours != theirs)
    result = cli("replay", "--data-dir", tmp_path)
    assert result.code == 1
    assert re.search(rf"offset {first['offset']}, field {first['type']}\.p_defect: recorded", result.err)
