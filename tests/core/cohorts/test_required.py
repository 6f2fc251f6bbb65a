"""The thirteen behaviours that users of the quality-diversity format rely on, in the format's order."""

import itertools
import json
from collections import Counter

import pytest

from ave_cli.main import main
from ave_core import Engine
from ave_core.cohorts import allocation
from ave_core.cohorts.screening import Screen
from ave_core.events.cohorts.config import CohortConfig
from ave_core.events.cohorts.events import Cohort
from benchmarks import cohort_worlds
from tests.core.cohorts.builders import NO_CAPS, allocated, candidate, cohort, converging, peer, picks


@pytest.mark.parametrize("scope", ["initial_only", "all"])
@pytest.mark.parametrize(("dig", "qd", "initial", "later"), list(itertools.product([True, False], repeat=4)))
def test_scope_and_switches_are_independent(scope, dig, qd, initial, later):
    config = CohortConfig(
        dig_lite={"enabled": dig, "generation_scope": scope},
        quality_diversity={"enabled": qd, "initial_generation_enabled": initial, "later_generations_enabled": later},
    )
    assert (config.dig_runs(0), config.dig_runs(1)) == (dig, dig and scope == "all")
    assert (config.allocates(0), config.allocates(1)) == (dig and qd and initial, False)
    assert (config.guides(0), config.guides(1)) == (False, qd and later)


def test_dig_runs_at_absolute_generation_zero_despite_gems_resets():
    engine = Engine()
    statuses = [
        engine.handle(cohort(*converging(), generation=n, cohort_id=f"g{n}", meta={"gems_reset": n == 2}))[0].status
        for n in range(4)
    ]
    assert statuses == ["allocated", "dig_off", "dig_off", "dig_off"]


def test_every_peer_gets_exactly_one_own_candidate():
    peers = [peer(f"p{n}", *(candidate(f"p{n}c{k}", f"f{k}", quality=1 + k) for k in range(4))) for n in range(6)]
    result = allocated(cohort(*peers))
    assert [one.peer_id for one in result.assignments] == [f"p{n}" for n in range(6)]
    assert all(one.selected_candidate_id.startswith(f"{one.peer_id}c") for one in result.assignments)


@pytest.mark.parametrize("axis", ["mechanism_family", "intervention_surface"])
def test_family_and_surface_caps_hold_given_alternatives(axis):
    free = NO_CAPS | {"novelty_weight": 0}
    assert picks(allocated(cohort(*converging(5), qd=free))) == ["obvious"] * 5
    result = allocated(cohort(*converging(5), qd=free | {f"max_same_{axis}_peers": 2}))
    assert max(Counter(one.contract["diversity_cell"][axis] for one in result.assignments).values()) == 2
    assert picks(result) == ["obvious", "obvious", "own2", "own3", "own4"]


def test_fillable_targets_are_filled():
    group = {"name": "niche", "min_peers": 2, "keywords": ["Family0", "family1"]}
    result = allocated(
        cohort(*converging(), qd=NO_CAPS | {"target_keyword_groups": [group], "target_keyword_bonus": 0})
    )
    assert picks(result) == ["own0", "own1", "obvious"]
    assert [one.reason for one in result.assignments[:2]] == ["target_keyword_group:niche"] * 2
    assert result.missed_targets == []


@pytest.mark.parametrize("switch", ["enabled", "initial_generation_enabled"])
def test_disabled_allocation_preserves_local_contracts(switch):
    peers = converging()
    result = allocated(cohort(*peers, qd={switch: False}))
    assert result.status == "qd_off"
    assert [one.contract for one in result.assignments] == [one["contract"] for one in peers]


def test_disabled_initial_qd_selects_by_quality_without_duplicate_filtering():
    known = {"cells": [{"mechanism_family": "attention", "intervention_surface": "model", "intent": "explore"}]}
    peers = converging(authored=None)
    assert picks(allocated(cohort(*peers, known=known))) == ["own0", "own1", "own2"]
    assert picks(allocated(cohort(*peers, known=known, qd={"initial_generation_enabled": False}))) == ["obvious"] * 3


def test_planner_prompts_carry_the_policy_only_when_enabled():
    event = cohort(generation=1, qd={"min_distinct_mechanism_families": 3})
    event["config"] = {
        "quality_diversity": event["config"]["quality_diversity"],
        "evaluation": {"diversity_dimensions": ["loss"]},
    }
    guidance = Engine().handle(event)[1]
    assert list(guidance.prompts) == ["single_pi", "multi_pi", "chair"]
    for prompt in guidance.prompts.values():
        assert json.loads(prompt.split("```")[1].removeprefix("json")) == guidance.policy
        assert "planned_dimensions" in prompt
    assert guidance.policy["selection_mode"] == "prompt_guided_quality_diversity"
    assert guidance.policy["minimum_distinct"] == {"mechanism_families": 3, "intervention_surfaces": 0}
    assert "local_selection_bonus" not in guidance.policy["scoring_guidance"]
    assert len(guidance.policy["soft_caps"]) == 11
    for off in (
        cohort(generation=1, qd={"later_generations_enabled": False}),
        cohort(generation=1, qd={"enabled": False}),
        cohort(),
    ):
        assert [output.type for output in Engine().handle(off)] == ["CohortAllocation"]


def test_later_qd_runs_no_dig_and_writes_no_file(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(allocation, "Screen", lambda *_: pytest.fail("candidates were screened"))
    cohort_worlds.write_folder(cohort(*converging()), tmp_path)
    before = sorted(tmp_path.rglob("*"))
    assert main(["allocate", str(tmp_path), "--generation", "1"]) == 0
    assert "prompt_guided_quality_diversity" in capsys.readouterr().out
    assert sorted(tmp_path.rglob("*")) == before
    assert {one.launch for one in allocated(cohort(*converging(), generation=1)).assignments} == {"direct"}


def test_overrides_pass_validation():
    event = Cohort.model_validate(cohort_worlds.cohort(24, seed=1))
    screen = Screen(event, event.config.dig_lite)
    assignments = allocated(event).assignments
    assert any(one.changed_from_local for one in assignments)
    for seat, one in zip(screen.seats(list(event.peers)), assignments, strict=True):
        profile = next(entry.profile for entry in seat.eligible if entry.profile.id == one.selected_candidate_id)
        assert screen.problems(one.contract, profile) == []


def test_peer_prompts_contain_the_final_contract():
    result = allocated(cohort(*converging()))
    assert {one.changed_from_local for one in result.assignments} == {True, False}
    for one in result.assignments:
        assert json.loads(one.prompt.split("```")[1].removeprefix("json")) == one.contract
    silent = allocated(cohort(*converging(), dig={"inject_contract_into_prompt": False}))
    assert [one.prompt for one in silent.assignments] == [None] * 3


@pytest.mark.parametrize(
    ("planning", "dig", "launch"),
    [
        ({"attempts": 10}, {}, "direct"),
        ({"attempts": 2, "runtime_minutes": 40}, {}, "direct"),
        (None, {}, "direct"),
        ({"attempts": 9}, {}, "retry"),
        ({"attempts": 10}, {"fallback_to_direct_on_failure": False}, "skip"),
    ],
)
def test_repeated_dig_failure_still_launches_directly(planning, dig, launch):
    result = allocated(cohort(*converging(2), peer("peer_9", planning=planning), dig=dig))
    assert [one.launch for one in result.assignments] == ["contract", "contract", launch]
    assert result.assignments[2].contract is None
    assert [(one.peer_id, one.launch) for one in result.fallbacks] == [("peer_9", launch)]
    assert result.limits["surface"] == 1, "fractions count only the peers that completed planning"
