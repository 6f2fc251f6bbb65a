import hashlib
import json

import pytest

from ave_adapters.idkmesh.export import ShadowRun, read_decisions
from ave_cli.main import main
from tests.adapters.idkmesh.documents import (
    REVISION,
    WORKER,
    Mesh,
    connector,
    manifest,
    mapping,
    plan,
    result,
    seeded,
    unit,
)


def escaped_digest(document):
    return hashlib.sha256(json.dumps(document, sort_keys=True, separators=(",", ":")).encode()).hexdigest()


def history(units):
    """Two connectors, of which the router prefers the local one, and it does all the work."""
    yield from (connector(), connector("clöud", policy={"external_processing": True, "max_concurrency": 100}))
    for number in range(units):
        work = unit(f"shop/{number}")
        made = manifest(work)
        yield from (work, plan(work), made, seeded(work, made, by="prober"), result(work, made, accept=number % 4 != 3))
    yield {"type": "Outcome", "candidate_id": "shop/0/attempt-1", "good": False, "source": "incident"}
    yield {"type": "Outcome", "candidate_id": "shop/1/attempt-1", "good": True, "source": "audit"}


def exported(*documents, **options):
    mesh = Mesh()
    for document in documents:
        mesh.send(document)
    return ShadowRun.of(read_decisions(mesh.records), **options), mesh


def test_the_summary_counts_what_the_journal_shows():
    run, mesh = exported(*history(20))
    routes = [output for record in mesh.records for output in record.models if output.type == "RouteDecision"]
    differing = sum(route.assignments[0].worker_id != WORKER for route in routes)
    summary = run.documents()[-1]
    assert 0 < differing < 20 and summary["counts"]["joined"] == 40
    assert summary["disagreement"] == {
        "shadow_vs_baseline_comparable": 40,
        "shadow_vs_baseline_disagree": differing,
        "shadow_vs_baseline_disagreement_rate": differing / 40,
        "shadow_matches_actual": 40 - differing,
        "baseline_matches_actual": 40,
        "neither_matches_actual": 0,
    }
    assert (summary["observed_outcomes"]["success_rate"], summary["observed_outcomes"]["escaped_defect_rate"]) == (
        0.75,
        0.5,
    )
    assert summary["measurement_coverage"]["escaped_defect"] == {"observed": 4, "total": 40, "rate": 0.1}
    assert f"baseline in {differing} of 20" in run.report()[0]


def test_ids_and_digests_follow_their_formulas():
    run, _ = exported(*history(6))
    for document, outcome in zip(run.plans, run.outcomes, strict=True):
        binding, process = dict(document["binding"]), outcome["observed_process"]
        del binding["input_refs"]
        covered = binding | {
            "subsystem": document["subsystem"],
            "policy_id": "ave",
            "policy_version": document["policy"]["version"],
        }
        covered |= {"gates": document["hard_gates"], "choices": document["eligible_choices"]}
        assert document["plan_id"] == "adaptive-plan-ave-" + escaped_digest(covered)[:12]
        assert outcome["plan_digest"] == "sha256:" + escaped_digest(document)
        covered = {key: process[key] for key in ("actual_choice_id", "observed_at", "outcome")}
        covered |= {key: outcome[key] for key in ("plan_digest", "evidence_refs")}
        first = hashlib.sha256(document["plan_id"].encode()).hexdigest()[:12]
        assert outcome["record_id"] == f"adaptive-outcome-{first}-{escaped_digest(covered)[:12]}"
        assert (binding["repository"], binding["source_revision_sha"]) == ("example/shop", REVISION)
        assert process["actual_choice_id"] in [choice["id"] for choice in document["eligible_choices"]]
        assert [key for key, granted in document["authority"].items() if granted] == ["advisory_only"]


def test_an_infeasible_unit_abstains_behind_a_failed_gate():
    run, _ = exported(unit())
    (document,) = run.plans
    assert document["recommendation"]["selected_choice_id"] is None and not run.outcomes
    assert [gate["status"] for gate in document["hard_gates"]] == ["pass", "fail"]
    assert run.documents()[-1]["disagreement"]["shadow_vs_baseline_disagreement_rate"] is None


@pytest.mark.parametrize(
    ("other", "tiers", "baseline"),
    [
        ({}, {}, "a"),
        ({"capabilities__tiers": ["T3"]}, {}, "b"),
        ({"capabilities__tiers": ["T3"]}, {"coding": "T2"}, "a"),
        ({"policy": {"project_spend_usd_max": 5}}, {}, "b"),
        ({"policy": {"external_processing": True}}, {}, "b"),
        ({"capabilities__task_classes": ["review"]}, {}, "b"),
        ({"capabilities__tools": []}, {}, "b"),
        ({"enabled": False}, {}, "b"),
    ],
)
def test_the_baseline_follows_the_deterministic_routers_order(other, tiers, baseline):
    run, _ = exported(mapping(tiers=tiers), connector("b"), connector("a", **other), unit())
    assert run.plans[0]["recommendation"]["baseline_choice_id"] == f"connector:{baseline}"


def test_what_the_format_cannot_bind_is_left_out_and_counted():
    documents = [unit("shop/label", provenance__source_revision="main"), unit(inputs=[])]
    assert sorted(exported(*documents)[0].skipped.values()) == [1, 1]
    assert [document["binding"]["repository"] for document in exported(*documents, repository="a/b")[0].plans] == [
        "a/b"
    ]


def test_the_command_writes_a_folder_once(tmp_path, capfd):
    source, data, out = tmp_path / "in.jsonl", str(tmp_path / "data"), tmp_path / "out"
    source.write_text("\n".join(map(json.dumps, history(2))))
    assert main(["run", str(source), "--data-dir", data]) == 0
    command = ["export", "--data-dir", data, "--subsystem", "task-routing"]
    assert main([*command, "--out", str(out)]) == 0
    assert [len(list(out.glob(pattern))) for pattern in ("plans/*", "outcomes/*", "*.json")] == [2, 2, 1]
    assert main([*command, "--out", str(out)]) == 2
    assert main([*command, "--pool", "absent"]) == 2
    assert "is not empty" in capfd.readouterr().err
    assert main(command) == 0
    assert json.loads(capfd.readouterr().out.splitlines()[-1]) == json.loads((out / "cohort-summary.json").read_text())
