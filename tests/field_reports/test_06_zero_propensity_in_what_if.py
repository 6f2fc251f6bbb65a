"""A row whose logged probability is zero gets no weight. It is counted, and the effective sample size is given."""

import json
import math

import pytest

from ave_core.records import CandidateStatus
from ave_core.shadow import Draw, Routing
from replay.whatif.facts import Facts, Fate
from replay.whatif.study import Study


@pytest.mark.parametrize("chance", [0.0, -0.1, math.nan])
def test_such_rows_are_counted_and_spoil_no_estimate(chance):
    study, even = Study(facts := Facts()), {"a": 0.5, "b": 0.5}
    for number in range(43):
        logged = even if number < 40 else {"a": chance, "b": 1.0}
        study.add(Routing(number, f"u{number}", 1, Draw("a", logged, even, even, {"a": (0.5,), "b": (0.5,)})))
    facts.of_attempt = lambda unit, _: Fate(unit, unit, 1, CandidateStatus.ACCEPTED, 0.1, {}, *[False] * 4)
    workers = study.report()["workers"]
    assert workers["left_out"] == {"the logged probability is zero": 3}
    accepted = workers["estimates"][0]
    assert (accepted["effective_sample_size"], accepted["self_normalised"]["estimate"]) == (40, [1, 1])
    json.dumps(workers, allow_nan=False)
