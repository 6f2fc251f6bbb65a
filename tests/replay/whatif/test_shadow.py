"""The shadow's answers are those of the real engine, had the policy been changed at that very state."""

import json
from functools import cache

import pytest

from ave_core import Pool
from ave_core.events.control import PolicyUpdate
from ave_core.events.parsing import parse_event
from ave_core.history import MemoryHistory
from ave_core.policy import PRESETS
from ave_core.shadow import Alternative, Review, Routing, Shadow
from ave_sim.worlds.catalog import WORLDS
from ave_sim.worlds.fleet import Fleet

OTHERS = [
    Alternative(PolicyUpdate(preset="ave-core")),
    Alternative(PolicyUpdate(preset="capability-static")),
    Alternative(PolicyUpdate(escape_cost=40, mechanisms={"floors": False, "verifier_learning": False})),
    Alternative(PolicyUpdate(review_capacity=None, mechanisms={"cost_routing": False, "staging": False})),
]


@cache
def played(preset="default", world="outage", units=50):
    """The inputs and outputs of a run with nobody looking on."""
    fleet, pool, log = Fleet(WORLDS[world], 3, units, {"preset": preset}), Pool("default", 3, MemoryHistory()), []
    while batch := fleet.next_batch():
        for event in map(parse_event, batch):
            log.append((event, pool.step([event])))
            fleet.observe(log[-1][1])
    return log


def watched(alternatives):
    pool, heard = Pool("default", 3, MemoryHistory()), []
    Shadow(alternatives, lambda number, decision: heard.append((number, decision))).attach(pool)
    return pool, heard


def picks(step):
    return [(verifier.id, chance) for verifier, chance in step.picks]


@pytest.mark.parametrize("preset", PRESETS)
def test_the_policy_in_force_differs_nowhere_from_itself(preset):
    pool, heard = watched([Alternative(PolicyUpdate())])
    recorded = {}
    for event, _ in played(preset):
        for output in pool.step([event]):
            if output.type == "RouteDecision":
                recorded |= {
                    (output.offset, output.work_unit_id, a.worker_id): a.propensity for a in output.assignments
                }
            elif output.type == "VerificationPlan":
                names = [(output.offset, output.candidate_id, name) for name in output.verifier_ids]
                recorded |= zip(names, output.propensities, strict=True)
    assert {type(decision) for _, decision in heard} == {Routing, Review}
    for _, decision in heard:
        if isinstance(decision, Review):
            logged, other = decision.steps
            assert (logged.action, picks(logged), decision.floors[0]) == (
                other.action,
                picks(other),
                decision.floors[1],
            )
        if draw := decision.draw:
            name = getattr(decision, "candidate_id", decision.work_unit_id)
            assert draw.other == pytest.approx(draw.logged)
            assert sum(draw.logged.values()) == pytest.approx(1.0)
            assert draw.logged[draw.chosen] == pytest.approx(recorded[decision.offset, name, draw.chosen])


@pytest.mark.parametrize("preset", ["default", "ave-core"])
def test_looking_on_changes_nothing(preset):
    others = [*OTHERS, Alternative(PolicyUpdate(preset="default"), frozenset({"ci", "atlas-large"}))]
    (pool, _), alone = watched(others), Pool("default", 3, MemoryHistory())
    for event, outputs in played(preset):
        assert pool.step([event]) == alone.step([event]) == outputs
    assert pool.snapshot() == alone.snapshot()


def switched(pool, alternative):
    twin = Pool.restore(pool.snapshot(), MemoryHistory())
    state = twin.context.state
    state.policy = alternative.over(state.policy)
    state.review.capacity = state.policy.review_capacity
    twin.context.model.policy = state.policy
    twin.context.policy_changed()
    twin.trace = []
    return twin


def test_it_answers_as_the_engine_does_under_the_other_policy():
    (pool, heard), compared = watched(OTHERS), 0
    for index, (event, _) in enumerate(played()):
        sampled = event.type in ("WorkUnit", "Candidate") and index % 3 == 0
        twins = [switched(pool, other) for other in OTHERS] if sampled else []
        heard.clear()
        pool.step([event])
        for number, twin in enumerate(twins):
            twin.step([event])
            mine = next((d for n, d in heard if n == number and d.work_unit_id == event.work_unit_id), None)
            real = next((w for w in twin.trace if w["kind"] != "danger"), None)
            if isinstance(mine, Routing) and real:
                chances = {row["worker_id"]: row["probability"] for row in real["workers"] if row.get("probability")}
                assert mine.draw.other == pytest.approx(chances)
                compared += 1
            elif isinstance(mine, Review):
                assert ([name for name, _ in picks(mine.steps[1])], mine.floors[1]) == (real["chosen"], real["floor"])
                compared += 1
    assert compared > 80


def test_members_that_are_left_out_are_never_chosen():
    pool, heard = watched([Alternative(PolicyUpdate(), frozenset({"ci", "atlas-large"}))])
    for event, _ in played():
        pool.step([event])
    draws = [decision.draw for _, decision in heard if decision.draw]
    assert {"ci", "atlas-large"} <= {draw.chosen for draw in draws}
    assert not {"ci", "atlas-large"} & {name for draw in draws for name in draw.other}


def test_one_stage_of_the_other_policy_may_span_several_logged_ones():
    """Asked one at a time, a floor of three is not cut short by a policy that asks all three at once."""
    pool, heard = watched([Alternative(PolicyUpdate(max_stages=1))])

    def send(kind, **fields):
        return pool.step([parse_event(json.dumps({"type": kind, **fields}))])

    send("PolicyUpdate", review_capacity=100, mechanisms={"evidence_quorum": False})
    send("Worker", worker_id="w", family="w")
    for name in "abc":
        send("Verifier", verifier_id=name, family=name)
    send("WorkUnit", work_unit_id="u", task_class="code", risk="high")
    outputs = send("Candidate", candidate_id="c", work_unit_id="u", worker_id="w")
    while outputs[0].type == "VerificationPlan":
        (name,) = outputs[0].verifier_ids
        outputs = send("VerificationResult", candidate_id="c", verifier_id=name, verdict="accept")
    others = [decision.steps[1] for _, decision in heard if isinstance(decision, Review)]
    assert [(step.action, len(step.picks)) for step in others] == [("ask", 3), ("ask", 2), ("ask", 1), ("accept", 0)]
