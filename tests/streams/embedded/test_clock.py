"""The clock of a named pool, as it passes between files, dated logs and live input."""

import json
import time

import pytest

from ave_adapters.feeding import feed_files
from replay.verify import verify
from streams.embedded import Runtime
from tests.journals import START_S, cli, stamp, write_log

POOL = "team"
DAY_S = 86_400
YEAR_S = 365 * DAY_S
WORKER = {"type": "Worker", "worker_id": "w", "family": "f", "timeout_s": 100}
CANDIDATE = {"type": "Candidate", "candidate_id": "c", "work_unit_id": "u", "worker_id": "w"}


def unit(name="u", at_s=None):
    return {"type": "WorkUnit", "work_unit_id": name, "task_class": "code"} | ({"at": stamp(at_s)} if at_s else {})


def texts(events):
    return [json.dumps({"pool": POOL} | event).encode() for event in events]


class Directory:
    """A data directory that each step opens afresh, under a wall clock that the test moves."""

    def __init__(self, path):
        self.path, self.wall_s = path, START_S

    def runtime(self, clock):
        return Runtime(self.path / "data", clock, wall=lambda: self.wall_s)

    def run(self, *events, clock="events"):
        """As `ave run FILE` does."""
        path = write_log(self.path / "events.jsonl", texts(events))
        with self.runtime(clock) as runtime:
            return routes(*feed_files(runtime, [path], undated_is_now=True))

    def serve(self, *events, after_s=0):
        self.wall_s += after_s
        with self.runtime("live") as runtime:
            return routes(runtime.submit(("test", text) for text in texts(events)), runtime.tick())

    def report(self):
        with self.runtime("events") as runtime:
            assert verify(runtime.reader, POOL).difference is None
            return runtime.report(POOL)


def routes(*commits):
    outputs = [json.loads(text) for commit in commits for text in commit.outputs]
    assert "DeadLetter" not in [output["type"] for output in outputs]
    return [(output["work_unit_id"], output["status"]) for output in outputs if output["type"] == "RouteDecision"]


@pytest.fixture
def data(tmp_path):
    return Directory(tmp_path)


def test_a_tick_is_journaled_only_when_a_timer_is_due_and_fires_it(data):
    assert data.serve(WORKER, unit()) == [("u", "routed")]
    assert data.serve(after_s=1) == [] and data.report()["offset"] == 2
    assert data.serve(after_s=100) == [("u", "expired")]
    assert data.serve() == [] and data.report()["offset"] == 3


def test_the_events_clock_journals_no_ticks(data):
    data.run(WORKER, unit(at_s=START_S))
    data.wall_s += DAY_S
    with data.runtime("events") as runtime:
        assert (runtime.tick(), runtime.seconds_to_tick()) == ([], None)


def test_work_from_undated_files_has_its_whole_time_once_the_pool_goes_live(data):
    data.run(WORKER, unit())
    assert data.serve(after_s=DAY_S) == []
    assert data.serve(after_s=101) == [("u", "expired")]


def test_serving_a_dated_log_leaves_it_as_it_is_and_its_next_day_can_follow(data):
    data.wall_s += YEAR_S
    data.run(WORKER, unit(at_s=START_S))
    assert data.serve() == data.serve(after_s=DAY_S) == []
    assert (data.report()["offset"], data.report()["time_s"]) == (2, START_S)
    assert data.run({"type": "PolicyUpdate", "escape_cost": 5}) == []
    assert data.run({"type": "Tick", "at": stamp(START_S + 101)}) == [("u", "expired")]


def test_live_input_brings_a_dated_log_to_today_with_the_time_that_its_work_had_left(data):
    data.wall_s += YEAR_S
    data.run(WORKER, unit(at_s=START_S), {"type": "Tick", "at": stamp(START_S + 40)})
    assert data.serve(unit("new")) == [("new", "routed")]
    assert data.report()["time_s"] == data.wall_s
    assert data.serve(after_s=59) == []
    assert data.serve(after_s=2) == [("u", "expired")]


def test_a_log_that_was_up_to_date_times_out_as_live_work_does(data):
    data.run(WORKER, unit(at_s=START_S - 5))
    assert data.serve(after_s=100) == [("u", "expired")]


@pytest.mark.parametrize("began", ["dated", "live"])
def test_undated_work_is_routed_now_in_a_pool_whose_clock_is_old(data, began):
    if began == "live":
        data.serve(WORKER)
    data.wall_s += YEAR_S
    if began == "dated":
        data.run(WORKER | {"at": stamp(START_S)})
    assert data.run(unit()) == [("u", "routed")]
    assert data.report()["time_s"] == data.wall_s
    assert data.serve(after_s=99) == []
    assert data.serve(after_s=2) == [("u", "expired")]


@pytest.mark.parametrize("clock", ["events", "live"])
def test_answers_in_a_file_come_before_the_timeouts_of_a_downtime(data, clock):
    data.serve(WORKER, unit("silent"), unit())
    data.wall_s += DAY_S
    assert data.run({"type": "Tick"}, CANDIDATE, clock=clock) == [("silent", "expired")]
    assert data.run({"type": "Tick"}, CANDIDATE, clock=clock) == [] and data.report()["offset"] == 6


def test_a_policy_file_does_not_stop_the_clock_of_a_live_pool(data):
    data.serve(WORKER, unit())
    data.wall_s += DAY_S
    assert data.run({"type": "PolicyUpdate", "escape_cost": 5}) == []
    assert data.serve() == [("u", "expired")]


def run_days(tmp_path, days):
    units = [unit(f"u{n}", START_S + day * DAY_S) for n, day in enumerate(days)]
    return cli("run", write_log(tmp_path / "log.jsonl", texts([WORKER, *units])), "--data-dir", tmp_path / "data")


@pytest.mark.parametrize(
    ("days", "line"),
    [([0, 365, 0, 90], 3), ([365, 0, 1], 2), ([0, 1, 31, 31, 2, 2], 4), ([0, 0, 365, 1], 4), ([0, 30, *range(90)], 3)],
)
def test_a_mistyped_date_refuses_the_file_by_its_line_before_anything_is_applied(tmp_path, days, line):
    result = run_days(tmp_path, days)
    assert (result.code, result.out) == (2, "") and f"log.jsonl:{line}: at: " in result.err
    with Runtime(tmp_path / "data") as runtime:
        assert runtime.pools() == []


@pytest.mark.parametrize(
    "days",
    [[0, 200, 201], [0, 200, 1, 201], [5, 0, 3], [0, 1, -9000, 2], [0, (time.time() - START_S) / DAY_S + 9, 1]],
    ids=["a long pause", "a straggler", "out of order", "far behind", "in the future"],
)
def test_dates_that_harm_no_clock_are_taken(tmp_path, days):
    assert run_days(tmp_path, days).code == 0


def test_each_pool_has_its_own_dates(tmp_path):
    units = [unit(f"u{n}", START_S + n % 2 * YEAR_S) | {"pool": f"p{n % 2}"} for n in range(1, 6)]
    assert cli("run", write_log(tmp_path / "log.jsonl", texts(units)), "--data-dir", tmp_path / "data").code == 0
