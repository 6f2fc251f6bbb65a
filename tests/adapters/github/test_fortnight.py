"""A short stretch of what `benchmarks/github.py` plays for a fortnight."""

import pytest

from tests.adapters.github.fortnight.run import Plan, play


async def test_every_head_ends_right_through_kills_outages_and_lost_deliveries(tmp_path):
    outcome = await play(Plan(hours=4, kills=2, limits=1), tmp_path)
    assert outcome.faults == []
    # Whether any pull request is left red at the end of so short a stretch is a matter of chance.
    for happened in ("kills", "outage", "primary", "later pages", "deliveries dropped", "merged", "defective commits"):
        assert outcome.counts[happened], happened


@pytest.mark.kafka
async def test_two_kafka_workers_share_the_deliveries_and_one_takes_over(tmp_path, kafka_settings):
    outcome = await play(Plan(hours=1, kills=1, kafka=kafka_settings), tmp_path)
    assert (outcome.faults, outcome.counts["kills"]) == ([], 1)
    assert outcome.counts["merged"]
