import random
from fractions import Fraction

import pytest

from ave_core import Engine
from ave_core.cohorts.labels import Vocabulary
from ave_core.cohorts.paths import PathRules
from ave_core.cohorts.screening import diagnostic_slots
from ave_core.events.cohorts.config import CohortConfig, Innovation
from tests.core.cohorts.builders import NO_CAPS, allocated, candidate, cohort, converging, peer, picks


def alone(*candidates, qd=None, dig=None, **fields):
    return allocated(cohort(peer("p", *candidates, **fields), qd=qd, dig=dig)).assignments[0]


@pytest.mark.parametrize(
    "path",
    [
        *("/etc/hosts", "C:\\work\\a.py", "~/a.py", "src/../a.py", "src\\..\\a.py", "src/Evaluator.py", "metrics.py"),
        *("MetricLogger.py", "data_split.py", "data/a.csv", "./DATA//a.csv", "src/data", "TASK.yaml", "gems/best.py"),
        *("assets/harness/./env/a.py", "EvalContract.py", "vendor/a.py", "a/.env"),
    ],
)
def test_forbidden_paths(path):
    assert PathRules(["Vendor/", ".env", " "]).objection(["fine.py", path]).startswith(f"forbidden path {path!r}")


@pytest.mark.parametrize(
    "path", ["symmetric.py", "metadata/a.py", "data.py", "a..b.py", "gemstone.py", "assets/harness/a.py"]
)
def test_rules_match_words_and_segments(path):
    assert PathRules().objection([path]) is None


@pytest.mark.parametrize(
    ("axis", "text", "label"),
    [
        ("mechanism_family", " Score-Calibration ", "calibration"),
        ("mechanism_family", "Control", "diagnostic_falsifier"),
        ("mechanism_family", "safety", "guard_rails"),
        ("mechanism_family", "Größe\u00a0注意", "größe_注意"),
        ("mechanism_family", "\uff23afe\u0301", "caf\u00e9"),
        ("intent", "control", "control"),
        ("intent", "Stress validate", "exploit"),
        ("intent", "ablation", "falsify"),
        ("intent", "wander", "explore"),
        ("intent", "probe", "probe"),
        ("own_axis", "control", "control"),
    ],
)
def test_labels(axis, text, label):
    assert Vocabulary({"Safety": "Guard rails"}, ["probe"]).canonical(axis, text) == label


@pytest.mark.parametrize(
    ("text", "lineage"),
    [("memory management", "none"), ("mix two Gems", "gem_lineage"), ("the frontier's baseline", "frontier_lineage")],
)
def test_a_missing_lineage_is_read_from_whole_words(text, lineage):
    contract = alone(candidate("c", hypothesis=text)).contract
    assert [contract[axis] for axis in ("parent_lineage", "semantic_family", "novelty_axis")] == [
        lineage,
        "attention",
        "model",
    ]


def test_the_first_matching_label_group_overrides_a_declared_label():
    groups = [
        {"name": name, "keywords": ["model.py"], "fields": ["files_to_modify"]} for name in ("First one", "second")
    ]
    qd = {"semantic_label_groups": [{"name": "default_fields", "keywords": ["model.py"]}, *groups]}
    labels = alone(candidate("c", semantic_family="Mine"), qd=qd).contract["canonical_labels"]
    assert (labels["raw_semantic_family"], labels["canonical_semantic_family"]) == ("Mine", "first_one")
    assert "semantic_family: label group First one" in labels["reasons"]


def test_the_signature_is_the_cell_and_defaults_from_the_fields():
    cell = alone(candidate("c", diversity_signature={"mechanism_family": "Other"})).contract["diversity_cell"]
    assert cell == {"mechanism_family": "other", "intervention_surface": "model", "intent": "explore"}


def test_each_exclusion_is_named():
    result = alone(
        candidate("unreviewed", review=None),
        candidate("flawed", flaws=["leaks labels"]),
        candidate("path", implementation_sketch={"files_to_modify": "evaluator.py"}),
        candidate("lane", surface="optimiser"),
        candidate("cell", family="old"),
        candidate("text", hypothesis="Seen it before!"),
        candidate("empty", hypothesis=" "),
        candidate("fine", quality=1, flaws=["None"]),
        lane={"intervention_surface_preferences": "Model"},
        known={
            "cells": [{"mechanism_family": "Old", "intervention_surface": "model"}],
            "texts": ["before it, seen: add attention"],
        },
        dig={"diversity": {"allow_adjacent_lane_fallback": False}},
    )
    assert result.selected_candidate_id == "fine"
    assert {one.candidate_id: one.reason for one in result.excluded} == {
        "unreviewed": "unreviewed",
        "flawed": "fatal flaw: leaks labels",
        "path": "forbidden path 'evaluator.py' contains 'evaluator'",
        "lane": "outside the lane",
        "cell": "near-duplicate: its cell is known",
        "text": "near-duplicate: its text is known",
        "empty": "invalid contract: mechanism_hypothesis is blank",
    }


@pytest.mark.parametrize("seed", range(20))
def test_near_duplicates_are_those_whose_jaccard_reaches_the_threshold(seed):
    rng = random.Random(seed)
    threshold = rng.choice([0, 0.5, 0.6, 0.82, 1])
    known, own = ([set(rng.sample("abcdefgh", rng.randint(1, 7))) for _ in range(size)] for size in (6, 30))
    sketch = {"files_to_modify": ["a.py"]}
    pool = [candidate(str(n), hypothesis=" ".join(text), implementation_sketch=sketch) for n, text in enumerate(own)]
    result = alone(
        *pool,
        known={"texts": [" ".join(text) for text in known]},
        dig={"diversity": {"duplicate_threshold": threshold}},
    )
    close = [max(Fraction(len(a & b), len(a | b)) for b in known) >= Fraction(str(threshold)) for a in own]
    assert {one.candidate_id for one in result.excluded} == {str(n) for n in range(30) if close[n]}


def test_the_local_choice_prefers_lane_then_kind_then_quality():
    pool = [
        candidate("best", quality=9),
        candidate("probe", intent="falsify", quality=3),
        candidate("lane", "x", quality=1),
    ]
    assert alone(*pool, lane={"mechanism_family_preferences": ["x"]}).selected_candidate_id == "lane"
    assert alone(*pool).selected_candidate_id == "probe"
    assert alone(*pool, dig={"innovation": {"enforce_forward_slots": False}}).selected_candidate_id == "best"


@pytest.mark.parametrize(
    ("most", "fraction", "peers", "slots"),
    [(2, 0.2, 4, 1), (2, 0.2, 50, 2), (0, 0.29, 100, 29), (3, 0, 4, 3), (0, 0, 9, 0)],
)
def test_diagnostic_slots(most, fraction, peers, slots):
    assert diagnostic_slots(Innovation(max_diagnostic_peers=most, max_diagnostic_fraction=fraction), peers) == slots


def test_slots_go_to_requests_then_to_the_last_peers_and_cap_diagnostic_work():
    peers = [
        peer(f"peer_{n}", candidate("probe", intent="audit", quality=9), candidate("build", quality=1))
        for n in range(11)
    ]
    peers[3]["diagnostic_requested"] = True
    result = allocated(cohort(*peers, qd=NO_CAPS))
    assert [one.peer_id for one in result.assignments if one.diagnostic_slot] == ["peer_3", "peer_10"]
    assert [n for n, pick in enumerate(picks(result)) if pick == "probe"] == [3, 10]


def test_fractions_are_exact():
    assert allocated(cohort(*converging(150))).limits["family"] == 51


def test_an_enabled_digs_own_block_stands_in_for_the_tasks():
    dig = {"cohort_qd": {"novelty_weight": 9}, "planner_model": "any"}
    assert CohortConfig(dig_lite=dig).qd.novelty_weight == 9
    assert CohortConfig(dig_lite=dig, quality_diversity={}).qd.novelty_weight == 1.5
    assert not CohortConfig(dig_lite=dig | {"enabled": False}).qd.enabled
    assert not CohortConfig(dig_lite={}).qd.enabled


def test_a_thin_pool_warns():
    assert alone(candidate("c")).warnings == (
        "the pool has 1 of the 8 candidates required",
        "the pool has 1 of the 4 mechanism families required",
        "the pool has 1 of the 3 intervention surfaces required",
        "the pool has no falsifying candidate",
    )


@pytest.mark.parametrize(
    ("event", "reason"),
    [
        (cohort(qd={"novelty_weight": "lots"}), "config.quality_diversity.novelty_weight: should be a valid number"),
        (cohort(qd={"max_same_famly_peers": 1}), "config.quality_diversity.max_same_famly_peers: unknown field"),
        (cohort(qd={"max_same_intent_fraction": 60}), "max_same_intent_fraction: should be less than or equal to 1"),
        (cohort(dig={"generation_scope": "some"}), "config.dig_lite.generation_scope"),
        (cohort(qd={"semantic_label_groups": [{"name": "g", "keywords": ["k"] * 256}] * 9}), "limit of 2048 keywords"),
        (cohort(peer("a"), peer("a")), "peer_id 'a' appears 2 times"),
        (cohort(peer("a", candidate("c"), candidate("c"))), "peers.0.candidates: candidate_id 'c' appears 2 times"),
        (cohort(peer("a", contract={"selected_candidate_id": "c"})), "'c' is not in the peer's pool"),
        (cohort(peer("a", candidate("c", hypothesis="\ud800"))), "peers.0.candidates.0.hypothesis"),
        (cohort(*(peer(str(n)) for n in range(1025))), "at most 1024"),
    ],
)
def test_a_malformed_cohort_names_the_field(event, reason):
    (letter,) = Engine().handle(event)
    assert letter.type == "DeadLetter"
    assert reason in letter.reason
