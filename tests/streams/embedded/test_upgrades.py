"""A new engine version takes over at a marker, and what the old one decided stands."""

import re
from dataclasses import replace

import pytest

from replay.explain import explain
from replay.state import state
from streams.embedded import RocksReader, keys
from tests import journals
from tests.journals import cli, direct, earlier_engine, log


def crash_before_the_last_checkpoint(directory):
    with journals.opened(directory) as store:
        store.write({keys.manifest("default", 400): None})


@pytest.fixture
def upgraded(tmp_path):
    with earlier_engine():
        old = journals.store(tmp_path, log()[:400])
    assert journals.store(tmp_path, log()[400:]) == direct(log())[len(old) :]
    assert journals.recorded(tmp_path)[: len(old)] == old != direct(log())[: len(old)]
    return tmp_path


def test_replay_checks_an_old_range_against_its_chain_and_recomputes_the_rest(upgraded):
    result = cli("replay", "--data-dir", upgraded)
    assert (result.code, result.lines) == (0, journals.recorded(upgraded))
    old, new = result.err.splitlines()
    assert "offset 0 to 399, but was not recomputed" in old and "release 0.0.9 recomputes it" in old
    assert "identical from offset 400 to 599" in new


@pytest.mark.parametrize("reseal", [False, True])
@pytest.mark.parametrize("after", [0, 200, 365, 450])
def test_an_altered_record_is_found_on_either_side_of_the_upgrade(upgraded, after, reseal):
    offset = journals.alter_route(upgraded, after, reseal=reseal)
    for options in ([], ["--to-offset", offset]):
        result = cli("replay", "--data-dir", upgraded, *options)
        assert result.code == 1 and '"worker_id":"x' not in result.out
        assert offset - 40 < int(re.search(r"differs at offset (\d+)", result.err)[1]) <= offset


def test_a_record_cannot_escape_recomputing_by_naming_another_engine(tmp_path):
    journals.store(tmp_path, log()[:80])
    with journals.opened(tmp_path) as store:
        last = next(RocksReader(store).records("default", 79))
        store.write({keys.at(keys.RECORD, "default", last.offset): replace(last, engine="0.0.9").encode()})
        store.write({keys.manifest("default", 80): None})
    result = cli("replay", "--data-dir", tmp_path)
    assert result.code == 1 and "no marker shows that engine 0.0.9 took over" in result.err


def test_what_if_leaves_out_an_old_range_and_says_so(upgraded):
    policy = journals.write_log(upgraded / "policy.json", [b'{"escape_cost": 9}'])
    result = cli("replay", "--policy", policy, "--data-dir", upgraded)
    assert result.code == 0 and "offsets 400 to 599" in result.out and "400 inputs of the range are left" in result.out
    result = cli("replay", "--policy", policy, "--to-offset", 399, "--data-dir", upgraded)
    assert result.code == 2 and "engine 0.0.9 decided that range" in result.err


def test_an_old_range_is_explained_from_the_record(upgraded):
    with journals.reading(upgraded) as reader:
        story, report = explain(reader, "u1"), state(reader, offset=390)
    plans = [o for step in story["steps"] for o in step["outputs"] if o["type"] == "VerificationPlan"]
    assert plans[0]["p_defect"] == round(plans[0]["p_defect"], 2) and plans[0]["reasons"]
    assert "0.0.9" in story["notes"][0] and story["steps"][0]["policy"]["audit_rate"] == 0.1
    assert report["offset"] == 390


def test_an_upgrade_that_changes_nothing_replays_whole_even_after_a_crash(tmp_path):
    with earlier_engine(differs=False):
        journals.store(tmp_path, log()[:400])
    crash_before_the_last_checkpoint(tmp_path)
    journals.store(tmp_path, log()[400:])
    result = cli("replay", "--data-dir", tmp_path)
    assert (result.code, result.lines) == (0, direct(log()))


def test_an_upgrade_straight_after_a_crash_goes_on_from_what_was_published(tmp_path):
    with earlier_engine():
        old = journals.store(tmp_path, log()[:400])
    crash_before_the_last_checkpoint(tmp_path)
    new = journals.store(tmp_path, log()[400:])
    result = cli("replay", "--data-dir", tmp_path)
    assert (result.code, result.lines) == (0, old + new)
