"""Every event type, in any order. `AVE_TEST_SEEDS=2000` runs it for longer; a failure's id names its seed."""

import contextlib
import json
import os
import random
from collections import Counter

import msgspec
import pytest

from ave_core import Engine, Pool, route, select_verifiers
from ave_core.errors import AveError
from ave_core.events.catalog import INPUTS
from ave_core.events.work import WorkUnit
from ave_core.lifecycle import state as stored
from ave_core.lifecycle.states import OPEN_UNIT
from tests.core.lifecycle.chaos import WEIGHTS, Chaos
from tests.core.lifecycle.referee import Referee

SEEDS = range(int(os.environ.get("AVE_TEST_SEEDS", 40)))
EVENTS = 400

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def check_books(state):
    """No slot is leaked, and all that is open waits on a timer."""
    running = Counter(name for unit in state.units.values() for name in unit.running)
    assert running == +Counter({name: worker.busy for name, worker in state.workers.items()})
    assert running.total() == state.running == sum(state.running_by_family.values())
    votes = [(name, vote) for case in state.cases.values() for name, vote in case.votes.items()]
    checking = Counter(name for name, vote in votes if vote.due_s is not None)
    assert checking == +Counter({name: verifier.busy for name, verifier in state.verifiers.items()})
    for unit in state.units.values():
        assert unit.status in OPEN_UNIT or (unit.open_candidates and not unit.running)
        assert "u" + unit.id in state.timers or (unit.open_candidates and not unit.running)
    assert sorted(name for unit in state.units.values() for name in unit.open_candidates) == sorted(state.cases)
    assert all("c" + name in state.timers for name in state.cases)
    assert all("h" + key in state.timers for key in state.held)
    assert all(name in state.cases for verifier in state.verifiers.values() for name in verifier.waiting)
    assert all(due_s > state.now_s for due_s in state.timers.values())


def substance(snapshot):
    """The state, less the offset and the tally of dead letters."""
    return stored.dump(msgspec.structs.replace(stored.load(snapshot), offset=0, counts={}))


def run_out_the_timers(pool):
    for _ in range(2000):
        if not pool.context.state.timers:
            return
        due_s = min(pool.context.state.timers.values()) + (pool.context.state.origin_s or 0.0)
        yield pool.step([INPUTS["Tick"]()], now_s=due_s + 1.0)
    pytest.fail("the timers never end")


def play(seed):
    chaos, referee, engine = Chaos(seed), Referee(), Engine(seed)
    pool = engine.pool()
    for event in chaos.events(EVENTS):
        before = pool.snapshot()
        outputs = engine.handle(event)
        if len(outputs) == 1 and outputs[0].type == "DeadLetter" and outputs[0].meta == event["meta"]:
            assert substance(pool.snapshot()) == substance(before), outputs[0].reason
        referee.show(event, outputs)
        chaos.hear(outputs)
        check_books(pool.context.state)
    for outputs in run_out_the_timers(pool):
        referee.show({"type": "Tick", "meta": len(referee.sent)}, outputs)
    referee.close()
    report = pool.report()
    assert not any(report[key] for key in ("open_units", "open_candidates", "running", "deferred", "held"))
    check_books(pool.context.state)
    return referee.seen


@pytest.mark.parametrize("seed", SEEDS)
def test_the_contract_holds_whatever_arrives(seed):
    play(seed)


def test_the_stream_reaches_every_event_and_every_ending():
    assert {name for name, model in INPUTS.items() if "cohorts" not in model.__module__} <= WEIGHTS.keys()
    wanted = {"routed", "deferred", "infeasible", "expired", "rerun", ("escalate", "unmet")}
    wanted |= {("accept", basis) for basis in ("evidence", "human")}
    wanted |= {("reject", basis) for basis in ("evidence", "veto", "human", "superseded", "cancelled", "timeout")}
    wanted |= {("revised", "accept", "reject"), ("revised", "reject", "accept"), ("revised", "accept", "escalate")}
    seeds = iter(range(40))
    while wanted:
        wanted -= (+play(next(seeds))).keys()


def disturb(engine, event, rng):
    """Does what should leave no trace."""
    pool = engine.pool()
    if rng.random() < 0.1:
        pool = engine.pools["default"] = Pool.restore(pool.snapshot(), pool.context.history)
    if rng.random() < 0.1:
        json.dumps([pool.report(), pool.next_timer_s], allow_nan=False)
    json.dumps(pool.trace, allow_nan=False)
    pool.trace = [] if rng.random() < 0.5 else None
    with contextlib.suppress(AveError):
        if event["type"] == "WorkUnit":
            route(event, rng.choice([None, ["w0", "w1"], []]), engine)
        elif event["type"] == "Candidate":
            unit = WorkUnit(work_unit_id=event["work_unit_id"], task_class=rng.choice(["code", "new"]), risk=0.6)
            select_verifiers(event, unit, engine)


@pytest.mark.parametrize("seed", SEEDS[: len(SEEDS) // 2])
def test_restarts_reports_hooks_and_traces_change_no_decision(seed):
    chaos, calm, disturbed, rng = Chaos(seed), Engine(seed), Engine(seed), random.Random(seed)
    for event in chaos.events(EVENTS):
        outputs = calm.handle(event)
        disturb(disturbed, event, rng)
        assert disturbed.handle(event) == outputs
        chaos.hear(outputs)
    assert disturbed.pool().snapshot() == calm.pool().snapshot()
