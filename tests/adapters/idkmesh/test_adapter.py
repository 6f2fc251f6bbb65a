import json
from itertools import permutations

import pytest

from ave_adapters.files import read_paths
from ave_adapters.idkmesh import into_pool, topic_of, waiting
from ave_core.errors import AveError
from streams.codecs import Decoder
from tests.adapters.idkmesh.documents import (
    WORKER,
    Mesh,
    actions,
    connector,
    edited,
    manifest,
    mapping,
    observation_pool,
    only,
    plan,
    reasons,
    result,
    seeded,
    unit,
    votes,
)

W = unit()
M = manifest(W)
V = result(W, M)
NOW_S = 1.8e9


def test_every_order_ends_in_the_same_advice():
    for order in permutations([connector(), W, plan(W), M, V]):
        mesh = Mesh()
        outputs = mesh.send(*order)
        assert (reasons(outputs), actions(outputs)[-1], mesh.fold.adapter.waiting()) == ([], "accept", [])


def test_a_restart_after_any_input_changes_nothing():
    documents = [mapping(task_classes={"coding": "fix"}), connector(), V, plan(W), W, seeded(W, M), M, M]
    steady, restarted = Mesh(), Mesh()
    for document in documents:
        assert restarted.send(document) == steady.send(document)
        restarted.restart()
    assert restarted.fold.link == steady.fold.link


def test_repeats_count_once():
    mesh = Mesh()
    documents = [connector(), W, plan(W), M, V, seeded(W, M), votes()]
    mesh.send(*documents)
    assert {output.kind for output in mesh.send(*documents)} == {"note"}


def test_a_units_policy_carries_over():
    work = unit(
        verification_policy={
            "strategy": "quorum",
            "quorum": 3,
            "independent_from_worker": True,
            "minimum_independent_verifiers": 2,
        },
        failure_semantics={"retryable": True, "max_attempts": 4},
    )
    mesh = Mesh()
    mesh.send(work, unit("shop/prose", verification_policy__strategy="custom"))
    spec = mesh.state.units[work["id"]].spec
    assert (spec.min_families, spec.required_validators, spec.max_attempts, spec.risk) == (3, ("tests",), 4, 0.1)
    assert mesh.state.units["shop/prose"].spec.human_checkpoint and not spec.human_checkpoint


@pytest.mark.parametrize(
    ("work", "worker"),
    [
        (unit(security__risk_class="high"), connector()),
        (unit(security__data_classification="confidential"), connector(policy={"external_processing": True})),
        (unit(security__minimum_worker_trust="attested"), connector()),
        (unit(requirements__resources__gpu="required"), connector()),
        (W, connector(enabled=False)),
        (W, connector(kind="scm")),
    ],
    ids=range(6),
)
def test_work_is_not_routed_to_a_connector_that_may_not_take_it(work, worker):
    assert only(Mesh().send(worker, work), "RouteDecision")[0].status != "routed"


@pytest.mark.parametrize("mapping_first", [True, False])
def test_the_mapping_adds_to_a_connector_and_names_its_manifests(mapping_first):
    names = mapping(
        task_classes={"coding": "fix"},
        workers={"agent": {"family": "mine", "actors": [WORKER], "capabilities": ["python"]}},
    )
    work, mesh = unit(requirements__capabilities=["git", "python"]), Mesh()
    outputs = mesh.send(*[names, connector("agent")][:: 1 if mapping_first else -1], work, manifest(work))
    assert only(outputs, "RouteDecision")[0].assignments[0].worker_id == "agent"
    assert list(mesh.state.workers) == ["agent"] and mesh.state.workers["agent"].family == "mine"
    assert mesh.state.workers["agent"].skills["fix"] == 1 and mesh.state.units[work["id"]].spec.task_class == "fix"


@pytest.mark.parametrize(("families", "action"), [({}, "escalate"), ({"one": "a", "two": "b"}, "accept")])
def test_unknown_families_count_as_one(families, action):
    work = unit(security__risk_class="medium")
    made = manifest(work)
    names = mapping(verifiers={name: {"family": family} for name, family in families.items()})
    outputs = Mesh().send(names, work, result(work, made, "one"), result(work, made, "two"), made)
    assert actions(outputs)[-1] == action


def test_a_result_never_widens_what_an_operator_declared():
    mesh = Mesh()
    declared = {"type": "Verifier", "verifier_id": "checker", "family": "ci", "validators": ["style"]}
    assert "accept" not in actions(mesh.send(declared, W, M, V))
    assert (mesh.state.verifiers["checker"].family, mesh.state.verifiers["checker"].validators) == ("ci", ("style",))


@pytest.mark.parametrize(
    "changes",
    [
        {"decision_support__recommendation": "escalate"},
        {"decision_support__recommendation": "insufficient_evidence", "status": "failed"},
        {"decision_support__recommendation": "reject_candidate", "status": "timeout"},
        {"independence__shared_model_family": True},
    ],
    ids=range(4),
)
def test_what_is_not_an_independent_vote_decides_nothing(changes):
    outputs = Mesh().send(connector(), W, plan(W), M, result(W, M, **changes))
    assert actions(outputs) == ["escalate"] and only(outputs, "Recommendation")[0].nominal_votes == 0


def test_a_failed_required_check_is_a_veto():
    (advice,) = only(Mesh().send(W, plan(W), M, result(W, M, accept=False)), "Recommendation")
    assert (advice.action, advice.basis) == ("reject", "veto")


def test_a_failed_manifest_ends_the_attempt_and_has_no_candidate():
    failed = manifest(W, status="timeout")
    outputs = Mesh().send(connector(), W, failed, result(W, failed))
    assert only(outputs, "RouteDecision")[-1].revoked_workers == (WORKER,)
    assert not only(outputs, "VerificationPlan") and "no candidate" in reasons(outputs)[0]


def test_a_seeded_negative_leaves_the_candidate_and_its_worker_alone():
    plain, probed = Mesh(), Mesh()
    plain.send(connector(), W, plan(W), M, V)
    outputs = probed.send(connector(), W, plan(W), M, seeded(W, M), V)
    assert actions(outputs) == ["accept"]
    assert probed.fold.pool.report()["workers"] == plain.fold.pool.report()["workers"]


def test_a_seeded_negative_can_lower_trust_but_never_raise_it():
    def change(accept):
        outputs = Mesh().send(W, plan(W), M, seeded(W, M, accept))
        delta = next(output for output in only(outputs, "EvidenceStateDelta") if output.kind == "gate_audit")
        return delta.after["checker"]["miss_rate"] - delta.before["checker"]["miss_rate"]

    assert change(accept=False) == 0 < change(accept=True)


def test_a_verifier_known_only_from_a_probe_is_asked_once_it_does_real_work():
    mesh = Mesh()
    mesh.send(W, M, seeded(W, M))
    assert not mesh.state.verifiers["checker"].available
    assert actions(mesh.send(V)) == ["accept"]


def test_a_verifier_that_passed_a_probe_in_the_observation_pool_is_not_asked():
    pool = observation_pool("sound", "fooled", verifier_candidates__1__reliability__known_bad_probe_breaches=1)
    mesh = Mesh()
    assert only(mesh.send(pool, W, M), "VerificationPlan")[0].verifier_ids == ["sound"]
    assert not mesh.state.verifiers["fooled"].available


def test_votes_become_a_gate_audit_unless_the_matrix_has_a_hole():
    assert Mesh().send(votes())[0].reasons == ["learned from 3 of 3 items"]
    assert "differ at 'b'" in reasons(Mesh().send(votes(verifiers__0__verdicts={"a": "accept", "c": "accept"})))[0]


@pytest.mark.parametrize("channel", ["work-units", "candidates", "verification-results", "outcomes"])
def test_only_operators_register_anyone_or_send_plans_and_audits(channel):
    mesh = Mesh()
    mesh.send(W)
    documents = [mapping(), connector(), [connector()], observation_pool("v"), votes(), plan(W)]
    outputs = mesh.send(*documents, channel=channel)
    assert ["belongs on the control topic" in letter.reason for letter in outputs] == [True] * len(documents)
    assert {letter.raw for letter in outputs} == {""}


def test_a_worker_cannot_send_a_result_on_its_own_topic():
    assert "belongs on the verification-results topic" in reasons(Mesh().send(V, channel="candidates"))[0]


def test_a_strangers_result_waits_until_an_operator_registers_it():
    mesh = Mesh()
    outputs = [
        *mesh.send(V, seeded(W, M), channel="verification-results"),
        *mesh.send(M, channel="candidates"),
        *mesh.send(W),
    ]
    assert actions(outputs) == ["escalate"] and "no operator has registered" in reasons(outputs)[0]
    assert not mesh.state.verifiers and not mesh.state.workers
    # Until its author is known too, the verifier might be of the author's own family.
    assert actions(mesh.send(connector(), observation_pool("checker"), channel="control"))[-1] == "accept"


def test_a_document_waits_for_the_hold_time_counted_from_its_own_arrival():
    mesh, later_s = Mesh(), NOW_S + 86_400
    mesh.send({"type": "Tick"}, now_s=NOW_S)
    assert mesh.send(M, now_s=later_s) == []
    assert mesh.fold.adapter.waiting() == [f"ResultManifest {M['id']} (from input-1) waits for work unit {W['id']}"]
    assert not reasons(mesh.send({"type": "Tick"}, now_s=later_s + 3599))
    assert "did not arrive in time" in reasons(mesh.send({"type": "Tick"}, now_s=mesh.fold.adapter.next_timer_s))[0]
    assert mesh.fold.adapter.next_timer_s is None


def test_the_waiting_room_is_bounded_and_keeps_places_for_operators(monkeypatch):
    monkeypatch.setattr(waiting, "HELD_DOCUMENTS", 10)
    mesh = Mesh()
    outputs = mesh.send(*[edited(M, id=f"flood/{number}") for number in range(20)], channel="candidates")
    assert len(reasons(outputs)) == 11 and "limit" in reasons(outputs)[0]
    assert mesh.send(plan(W)) == []


def test_the_state_levels_off():
    mesh, sizes = Mesh(), []
    mesh.send(connector())
    for number in range(2_200):
        work = unit(f"shop/{number:05}")
        made = manifest(work)
        mesh.send(work, plan(work), made, result(work, made))
        sizes.append(len(mesh.fold.adapter.snapshot()) if number % 10 == 0 else 0)
    assert max(sizes[1_100:]) < 1.1 * max(sizes[:1_100])


def test_a_folder_is_put_in_binding_order(tmp_path):
    documents = [M, V, plan(W), W, connector(), mapping()]
    for number, document in enumerate(documents):
        (tmp_path / f"{number}.json").write_text(json.dumps(document, indent=2))
    assert [json.loads(raw) for _, raw in read_paths([tmp_path])] == documents[::-1]


def test_each_document_has_a_topic_and_can_be_addressed_to_a_pool():
    texts = [json.dumps(document).encode() for document in (W, M, V, [connector()], {"type": "Tick"})]
    assert list(map(topic_of, texts)) == ["work-units", "candidates", "verification-results", "control", None]
    assert [Decoder().decode(raw).pool for raw in (texts[3], into_pool(texts[3], "web"))] == ["default", "web"]
    assert not reasons(Mesh().send(into_pool(texts[0], "default"), M))


def test_a_connector_id_that_is_listed_twice_is_refused_whole():
    mesh = Mesh()
    outputs = mesh.send([connector("other"), connector(), connector(enabled=False)])
    assert len(outputs) == 1 and f"the connector id {WORKER!r} appears 2 times" in reasons(outputs)[0]


@pytest.mark.parametrize("name", ["connectors.json", "connectors.yaml"])
def test_a_file_that_lists_a_connector_id_twice_is_refused(tmp_path, name):
    (tmp_path / name).write_text(json.dumps([connector(), connector("other"), connector(enabled=False)]))
    with pytest.raises(AveError, match=f"{name}: the connector id .* appears twice"):
        read_paths([tmp_path / name])
