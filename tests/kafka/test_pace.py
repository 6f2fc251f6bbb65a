import itertools
from types import SimpleNamespace

import pytest

from streams.kafka import sequencer


@pytest.mark.parametrize(("read_cpu_s", "wanted_s"), [(0.001, 0.01), (0.034, 0.04), (3, 0.15)])
def test_a_trickle_is_gathered_for_as_long_as_keeps_the_worker_within_its_share(monkeypatch, read_cpu_s, wanted_s):
    clock = itertools.count(0, read_cpu_s)
    monkeypatch.setattr(sequencer, "time", SimpleNamespace(process_time=lambda: next(clock)))
    pace = sequencer.Pace()
    assert [pace.next_s() for _ in range(30)][-1] == pytest.approx(wanted_s, rel=0.01)
