"""The fault harness, quickly. AVE_FAULT_SEED picks other faults; `python -m tests.kafka.faults.run` runs long."""

import os
import random

import pytest

from tests.kafka.faults.catalog import DEATHS, FAULTS
from tests.kafka.faults.run import run, schedule

SEED = int(os.environ.get("AVE_FAULT_SEED", "1"))


def test_the_long_run_has_every_fault():
    names = [name for names in schedule(random.Random(SEED), 200) for name in names]
    assert len(names) >= 200 and set(names) == set(FAULTS)


@pytest.mark.kafka
@pytest.mark.timeout(1200)
def test_nothing_is_lost_duplicated_or_changed(broker, kafka_settings, tmp_path):
    first, second = random.Random(SEED).sample([name for name in DEATHS if name != "full disk"], 2)
    rounds = [
        [first, "damaged store"],
        ["input topic created again", "frozen worker wakes after takeover"],
        ["large checkpoint"],
        ["long backlog"],
        ["broker restart", "worker leaves and joins"],
        ["full disk", "deleted store"],
        [second],
    ]
    settings = kafka_settings.model_copy(update={"timeout_s": 10})
    summary = run({1: broker}, settings, tmp_path, rounds, pools=8, events=20_000, seed=SEED)
    assert not any(summary["wrong"].values()), summary
    assert summary["outputs"] > 10_000
