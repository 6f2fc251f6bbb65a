"""The allocator against brute force, with the score restated here from the documentation."""

import itertools
import json
import os
import random
import subprocess
import sys
from collections import Counter
from fractions import Fraction

import pytest

from ave_core.cohorts.solver import choice, program
from ave_core.cohorts.solver.choice import choose
from ave_core.cohorts.solver.heuristic import improve
from ave_core.cohorts.solver.problem import Option, Problem, Tally
from ave_core.events.cohorts import limits
from benchmarks import cohort_worlds
from tests.core.cohorts.builders import AXES, allocated, candidate, cohort, peer, picks

WEIGHTS = (
    "quality_weight",
    "novelty_weight",
    "lane_fit_bonus",
    "local_selection_bonus",
    "risk_penalty_weight",
    "target_keyword_bonus",
)


def small_cohort(rng):
    def plan(name):
        return candidate(
            name,
            rng.choice("abcd"),
            rng.choice("uvw"),
            rng.choice(["explore", "repair", "falsify"]),
            rng.randint(1, 9),
            hypothesis=rng.choice(["plain", "plain", "red", "blue", "red blue"]),
            semantic_family=rng.choice("xyz"),
            parent_lineage=rng.choice(["none", "left", "right"]),
            risk={"compute": rng.choice(["low", "medium", "high"])},
        )

    qd = {weight: rng.choice([0, 0.25, 0.333, 1, 1.5, 2, 999.999]) for weight in WEIGHTS}
    qd |= {f"max_same_{axis}_peers": rng.randint(1, 4) for axis in (*AXES, "diversity_cell")}
    qd |= {
        "min_distinct_mechanism_families": rng.randint(0, 4),
        "min_distinct_intervention_surfaces": rng.randint(0, 3),
    }
    qd["target_keyword_groups"] = [
        {"name": word, "keywords": [word], "min_peers": rng.randint(0, 3)} for word in ("red", "blue")
    ]
    pools = [[plan(f"c{k}") for k in range(rng.randint(1, 4))] for _ in range(rng.randint(2, 5))]
    lane = {"mechanism_family_preferences": ["a", "b"]}
    return pools, cohort(*(peer(f"p{n}", *pool, authored="c0", lane=lane) for n, pool in enumerate(pools)), qd=qd)


def rank(chosen, qd):
    weight = {name: Fraction(str(qd[name])) for name in WEIGHTS}
    counts = {axis: Counter(one[axis] for one in chosen) for axis in AXES}
    counts["diversity_cell"] = Counter(tuple(one[axis] for axis in AXES[:3]) for one in chosen)
    uncounted = counts["parent_lineage"].pop("none", 0)
    over = sum(max(0, count - qd[f"max_same_{axis}_peers"]) for axis in counts for count in counts[axis].values())
    over += max(0, counts["intent"]["falsify"] - 1)
    matches = [sum(group["name"] in one["hypothesis"] for one in chosen) for group in qd["target_keyword_groups"]]
    short = sum(max(0, group["min_peers"] - n) for group, n in zip(qd["target_keyword_groups"], matches, strict=True))
    short += max(0, qd["min_distinct_mechanism_families"] - len(counts["mechanism_family"]))
    short += max(0, qd["min_distinct_intervention_surfaces"] - len(counts["intervention_surface"]))
    score = weight["novelty_weight"] * (uncounted + sum(len(counts[axis]) for axis in counts if axis != "intent"))
    score += weight["target_keyword_bonus"] * sum(matches)
    for place, one in enumerate(chosen, 1):
        score += weight["quality_weight"] * (sum(one["review"]["scores"].values()) + 2 - 3)
        score += weight["lane_fit_bonus"] * (one["mechanism_family"] in "ab")
        score += weight["local_selection_bonus"] * (one["candidate_id"] == "c0")
        score -= weight["risk_penalty_weight"] * Fraction(
            3 + ["low", "medium", "high"].index(one["risk"]["compute"]), 2
        )
        score -= 4 * (one["intent"] == "falsify" and place != len(chosen))
    return over, short, -score


@pytest.mark.parametrize("seed", range(200))
def test_breaks_misses_and_score_equal_brute_force(seed):
    pools, event = small_cohort(random.Random(seed))
    qd = event["config"]["quality_diversity"]
    over, short, minus_score = best = min(rank(chosen, qd) for chosen in itertools.product(*pools))
    result = allocated(event)
    assert result.optimal
    assert rank([pool[int(pick[1:])] for pool, pick in zip(pools, picks(result), strict=True)], qd) == best
    assert sum(cap.count - cap.limit for cap in result.broken_caps) == over
    assert sum(target.requested - target.filled for target in result.missed_targets) == short
    assert result.score == float(-minus_score)


def tied_problem(rng):
    def option():
        return Option(rng.randint(0, 1), (rng.randrange(4), rng.randrange(4, 9)), rng.randint(0, 1))

    tallies = [
        Tally(rng.randint(0, 2), rng.choice([0, 0, 2]), rng.randint(0, 2), 0 if n < 4 else None) for n in range(9)
    ]
    options = [[option() for _ in range(3)] for _ in range(5)]
    return Problem(options[:3] + options[:2] if rng.random() < 0.5 else options, tallies, [rng.randint(0, 4)])


@pytest.mark.parametrize("seed", range(150))
def test_full_ties_go_to_the_earliest_picks(seed, monkeypatch):
    monkeypatch.setattr(program, "_FIRST_CORE", [1, 100][seed % 2])
    problem = tied_problem(random.Random(seed))
    best = min(itertools.product(range(3), repeat=5), key=problem.rank)
    assert choose(problem) == (list(best), True)


def take_another_path(patch, seed):
    """Stands in for another build of the solver."""
    patch.setitem(program._OPTIONS, "random_seed", 7 + seed)
    patch.setitem(program._OPTIONS, "simplex_strategy", [4, 1][seed % 2])
    patch.setitem(program._RELAXED, "solver", "simplex")
    patch.setattr(program, "_FIRST_CORE", 3)


@pytest.mark.parametrize("shape", cohort_worlds.SHAPES)
def test_neither_peer_order_nor_the_solvers_path_changes_the_output(shape, monkeypatch):
    for seed in range(2):
        event = cohort_worlds.cohort(40, seed, shape)
        expected = allocated(event)
        random.Random(seed).shuffle(event["peers"])
        with monkeypatch.context() as patch:
            take_another_path(patch, seed)
            assert allocated(event).model_dump_json() == expected.model_dump_json()


def test_the_hash_seed_does_not_change_the_output():
    event = cohort_worlds.cohort(16, 0, "impossible")
    script = "import sys, ave_core; print(ave_core.Engine().handle(sys.stdin.read())[0].model_dump_json())"
    for hash_seed in "12":
        environment = os.environ | {"PYTHONHASHSEED": hash_seed}
        printed = subprocess.check_output(
            [sys.executable, "-c", script], input=json.dumps(event), env=environment, text=True
        )
        assert printed.strip() == allocated(event).model_dump_json()


@pytest.mark.parametrize(("peers", "seed"), [*itertools.product((8, 16, 48), range(6)), (256, 0)])
def test_a_feasible_cohort_breaks_no_cap_and_misses_no_target(peers, seed):
    event = cohort_worlds.cohort(peers, seed, "tight")
    result = allocated(event)
    assert cohort_worlds.breaches(event, result) == []
    assert (result.broken_caps, result.missed_targets, result.fallbacks) == ([], [], [])


def test_past_the_node_budget_a_heuristic_chooses_and_says_so(monkeypatch):
    monkeypatch.setattr(limits, "SEARCH_WORK", -1)
    event = cohort_worlds.cohort(32, 0, "tight")
    result = allocated(event)
    assert result.optimal is False
    assert all(one.contract for one in result.assignments)
    assert bool(result.broken_caps or result.missed_targets) == bool(cohort_worlds.breaches(event, result))


def tangled_problem(seed, peers=48, cap=3):
    """Equally good options, with four labels each. Every peer's first option keeps to the caps."""
    rng = random.Random(seed)

    def option(labels):
        return Option(0, tuple(axis * peers + label for axis, label in enumerate(labels)), rng.randrange(2**16))

    planted = zip(*(rng.sample([n // cap for n in range(peers)], peers) for _ in range(4)), strict=True)
    options = [
        [option(labels), *(option([int(peers * rng.random() ** 2) for _ in range(4)]) for _ in range(7))]
        for labels in planted
    ]
    return Problem(options, [Tally(cap, 0, 3_000)] * (4 * peers))


@pytest.mark.parametrize("seed", range(6))
def test_a_tangled_cohort_keeps_its_caps_with_no_search_and_whatever_the_solvers_path(seed, monkeypatch):
    problem = tangled_problem(seed)
    chosen, optimal = choose(problem)
    assert not optimal
    assert problem.rank(chosen)[:2] == (0, 0)
    take_another_path(monkeypatch, seed)
    monkeypatch.setattr(limits, "SEARCH_WORK", 10**12)
    assert choose(problem) == (chosen, False)


@pytest.mark.parametrize(("triangles", "proven"), [(5, True), (34, False)])
def test_many_split_peers_are_searched_only_near_the_fractional_score(triangles, proven, monkeypatch):
    """In each three, half of every option earns all six rewards. Whole picks cannot."""
    options = [
        [Option(0, (6 * three + 3 * side + peer, 6 * three + 3 * side + (peer + 1) % 3), side) for side in range(2)]
        for three in range(triangles)
        for peer in range(3)
    ]
    problem = Problem(options, [Tally(reward=3_000)] * (6 * triangles))
    chosen, optimal = choose(problem)
    assert optimal is proven
    assert problem.rank(chosen)[2] == -5 * 3_000 * triangles
    take_another_path(monkeypatch, 0)
    assert choose(problem) == (chosen, proven)
    monkeypatch.setattr(limits, "GAP_STEPS", 10_000)
    assert choose(problem)[1]


def test_caps_that_the_heuristic_breaks_are_mended(monkeypatch):
    event = cohort_worlds.cohort(128, 2, "tight")
    monkeypatch.setattr(limits, "TANGLE", -1)
    tangles = iter([0, -1])
    monkeypatch.setattr(choice, "tangle", lambda shares: next(tangles))
    result = allocated(event)
    assert list(tangles) == [], "the heuristic broke nothing, so nothing was mended"
    assert result.optimal is False
    assert cohort_worlds.breaches(event, result) == []


@pytest.mark.parametrize("seed", range(30))
def test_no_single_switch_improves_on_the_heuristic(seed):
    problem = tied_problem(random.Random(seed))
    chosen = improve(problem, [0] * 5)
    for place, other in itertools.product(range(5), range(3)):
        assert problem.rank(chosen) <= problem.rank([*chosen[:place], other, *chosen[place + 1 :]])
