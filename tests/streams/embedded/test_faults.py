"""What `ave run` does when its process, its disk or its files fail."""

import resource
import signal
import subprocess
import sys

import pytest

from ave_core.errors import AveError
from streams.embedded import RocksReader, Runtime, keys
from streams.journal import Damaged
from tests import journals
from tests.journals import cli

KILLER = """
import os, pydoc, signal, sys
from ave_cli.main import main
from ave_adapters import feeding
from streams.embedded import Runtime

owner, name, when, count = pydoc.locate(sys.argv[1]), sys.argv[2], sys.argv[3], int(sys.argv[4])
real, calls = getattr(owner, name), []
feeding.FRAME_INPUTS = 50
Runtime.__init__.__kwdefaults__["checkpoint_inputs"] = 120

def dying(*args, **kwargs):
    calls.append(None)
    if len(calls) == count and when == "before":
        os.kill(os.getpid(), signal.SIGKILL)
    result = real(*args, **kwargs)
    if len(calls) == count:
        os.kill(os.getpid(), signal.SIGKILL)
    return result

setattr(owner, name, dying)
sys.exit(main(sys.argv[5:]))
"""

STEPS = {
    "creating the store": ("streams.embedded.store.WritableStore", "write", "before", 1),
    "folding": ("ave_core.pool.Pool", "step", "after", 230),
    "checkpointing": ("streams.journal.fold.Fold", "checkpoint", "after", 2),
    "before the write": ("streams.embedded.store.WritableStore", "write", "before", 6),
    "after the write": ("streams.embedded.store.WritableStore", "write", "after", 6),
    "before printing": ("ave_cli.commands.run", "_print", "before", 5),
    "after printing": ("streams.embedded.runtime.Runtime", "delivered", "before", 5),
    "between commits": ("streams.embedded.runtime.Runtime", "delivered", "after", 5),
    "closing": ("streams.embedded.runtime.Runtime", "close", "before", 1),
}


def killed(step, *words):
    line = [sys.executable, "-c", KILLER, *map(str, (*STEPS[step], *words))]
    result = subprocess.run(line, capture_output=True, timeout=120, check=False)
    assert result.returncode == -signal.SIGKILL, result.stderr
    return result.stdout.splitlines()


def finish(printed, log, data):
    """Checks that what was printed is durable, and runs the file again. Returns all that was printed."""
    assert journals.recorded(data)[: len(printed)] == printed
    result = cli("run", log, "--data-dir", data)
    assert result.code == 0
    assert journals.recorded(data) == journals.direct(journals.log())
    assert cli("replay", "--data-dir", data).code == 0
    return printed + result.lines


@pytest.mark.parametrize("step", STEPS)
def test_kill_9_at_each_step_of_a_commit_loses_and_changes_nothing(tmp_path, step):
    log, data = journals.write_log(tmp_path / "log.jsonl", journals.log()), tmp_path / "data"
    printed = finish(killed(step, "run", log, "--data-dir", data), log, data)
    expected = journals.direct(journals.log())
    assert list(dict.fromkeys(printed)) == expected
    assert len(printed) == len(expected) or step == "after printing"


def test_a_full_disk_stops_the_run_which_goes_on_once_there_is_room(tmp_path):
    log, data = journals.write_log(tmp_path / "log.jsonl", journals.log()), tmp_path / "data"
    small = journals.command("run", log, "--data-dir", data)
    small[2] = f"""
import resource, ave_adapters.feeding
ave_adapters.feeding.FRAME_INPUTS = 50
resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))
{small[2]}"""
    result = subprocess.run(small, capture_output=True, timeout=120, check=False)
    assert result.returncode == 2 and b"File too large" in result.stderr and b"Traceback" not in result.stderr
    assert result.stdout
    assert finish(result.stdout.splitlines(), log, data) == journals.direct(journals.log())


def test_a_server_takes_input_again_after_a_full_disk(tmp_path):
    first, second = journals.batches(journals.log(), 300)
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    with Runtime(tmp_path, "events") as runtime:
        outputs = runtime.submit(first).outputs
        resource.setrlimit(resource.RLIMIT_FSIZE, (sum(map(len, outputs)) * 2, before[1]))
        try:
            with pytest.raises(AveError, match="cannot use"):
                runtime.submit(second)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, before)
        assert outputs + runtime.submit(second).outputs == journals.direct(journals.log())


@pytest.fixture
def crashed(tmp_path):
    """A store whose commits are still in RocksDB's log."""
    killed(
        "closing", "run", journals.write_log(tmp_path / "log.jsonl", journals.log()), "--data-dir", tmp_path / "data"
    )
    return tmp_path / "data"


def flip(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 0xFF
    path.write_bytes(data)


def halve(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


@pytest.mark.parametrize("harm", [flip, halve, lambda path: path.unlink()], ids=["flipped", "cut short", "deleted"])
def test_commits_lost_from_the_log_are_never_decided_again(crashed, harm):
    harm(max((crashed / "journal").glob("*.log"), key=lambda path: path.stat().st_size))
    for opener in (RocksReader, Runtime, Runtime):
        with pytest.raises(Damaged, match="backup"):
            opener(crashed)


@pytest.mark.parametrize("pattern", ["CURRENT", "MANIFEST-*", "*.sst", "*.blob"])
def test_a_missing_file_is_refused_and_the_rest_are_kept(tmp_path, pattern):
    journals.store(tmp_path, journals.log())
    next((tmp_path / "journal").glob(pattern)).unlink()
    left = {path for path in (tmp_path / "journal").iterdir() if path.suffix in (".sst", ".blob")}
    assert cli("replay", "--data-dir", tmp_path).code in (1, 2)
    assert cli("run", journals.write_log(tmp_path / "more.jsonl", journals.log(20)), "--data-dir", tmp_path).code == 2
    assert all(path.exists() for path in left)


def test_a_deleted_journal_is_not_quietly_started_again(tmp_path):
    journals.store(tmp_path, journals.log(50))
    (tmp_path / "journal").rename(tmp_path / "elsewhere")
    with pytest.raises(Damaged, match="has lost data"):
        Runtime(tmp_path)


@pytest.mark.parametrize("kind", [keys.CHUNK, keys.MANIFEST])
@pytest.mark.parametrize("value", [b"rubbish", None])
def test_damaged_checkpoints_are_rebuilt_from_the_frames(tmp_path, kind, value):
    texts = journals.log()
    outputs = journals.store(tmp_path, texts[:400])
    with journals.opened(tmp_path) as store:
        store.write({key: value for key, _ in list(store.scan(kind))[1:]})
    assert outputs + journals.store(tmp_path, texts[400:]) == journals.direct(texts)


def test_recovery_refuses_a_record_that_the_engine_would_not_have_made(crashed):
    journals.alter_route(crashed, after=0)
    with journals.opened(crashed) as store:
        store.write({key: None for key, _ in store.scan(keys.MANIFEST)})
    with pytest.raises(Damaged, match="differ from the recomputed"), Runtime(crashed) as runtime:
        runtime.report("default")
