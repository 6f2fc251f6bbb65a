import json

import pytest

from tests.adapters.idkmesh.documents import (
    WORKER,
    Mesh,
    actions,
    check,
    connector,
    digest,
    edited,
    manifest,
    mapping,
    observation_pool,
    only,
    plan,
    reasons,
    result,
    unit,
)

W = unit()
M = manifest(W)
OTHER = "cd" * 20


@pytest.mark.parametrize(
    ("changes", "rule", "detail"),
    [
        ({"provenance__result_manifest_digest": digest("x")}, "rule 2", "result_manifest_digest"),
        ({"provenance__work_unit_digest": digest("x")}, "rule 2", "work_unit_digest"),
        ({"work_unit_id": "shop/other"}, "rule 2", "work_unit_id"),
        ({"work_unit_id": "shop/other", "provenance__work_unit_digest": digest("x")}, "rule 2", "another work unit"),
        ({"work_unit_version": 2}, "rule 2", "work_unit_version"),
        ({"attempt": 2}, "rule 2", "attempt"),
        ({"provenance__source_revision": OTHER}, "rule 2", "source_revision"),
        ({"independence__worker_id_observed": "other"}, "rule 3", "worker_id_observed"),
        ({"verifier__id": WORKER}, "rule 4", "the worker itself"),
        ({"independence__independent_from_worker": False}, "rule 4", "demands it"),
        ({"checks": [check("style")]}, "rule 5", "lacks tests"),
        ({"evidence": []}, "rule 5", "evidence log"),
        ({"checks": [check("tests", "skipped")]}, "rule 6", "tests did not pass"),
        ({"checks": [check("tests"), check("tests", "failed")]}, "rule 6", "tests did not pass"),
        ({"status": "inconclusive"}, "rule 6", "accept_candidate needs"),
    ],
)
@pytest.mark.parametrize("early", [False, True])
def test_a_result_that_breaks_a_rule_is_refused_by_name_and_registers_nobody(changes, rule, detail, early):
    mesh, bad = Mesh(), result(W, M, **changes)
    outputs = mesh.send(*([bad, M, W] if early else [W, M, bad]))
    (reason,) = reasons(outputs)
    assert rule in reason and detail in reason
    assert "accept" not in actions(outputs) and not mesh.state.verifiers
    assert ("input-0" if early else "input-2") in f"{reason} {only(outputs, 'DeadLetter')[0].source}"


@pytest.mark.parametrize(
    "changes", [{"work_unit_version": 2}, {"work_unit_id": "shop/other"}, {"provenance__source_revision": OTHER}]
)
def test_a_manifest_must_name_its_unit_exactly(changes):
    outputs = Mesh().send(W, manifest(W, **changes))
    assert "rule 1" in reasons(outputs)[0] and not only(outputs, "VerificationPlan")


@pytest.mark.parametrize(
    ("changed", "cause"), [(0, "work_unit_digest"), (1, "verifier_config_digest"), (2, "result_manifest_digest")]
)
def test_one_changed_byte_in_a_bound_document_is_caught(changed, cause):
    texts = [
        json.dumps(d).encode()
        for d in (W, plan(W), M, result(W, M, provenance__verifier_config_digest=digest(plan(W))))
    ]
    assert not reasons(Mesh().send(*texts))
    word = (b"Round", b"round(", b"Done")[changed]
    texts[changed] = texts[changed].replace(word, b"X" + word[1:])
    outputs = Mesh().send(*texts)
    assert cause in reasons(outputs)[0] and "accept" not in actions(outputs)


def test_the_digest_follows_the_parse_and_not_the_layout():
    laid_out = json.dumps(dict(reversed(W.items())), indent=3, ensure_ascii=False).encode()
    assert not reasons(Mesh().send(laid_out, M))
    assert "rule 1" in reasons(Mesh().send(edited(W, requirements__resources__cpu_cores_min=1), M))[0]


@pytest.mark.parametrize(
    ("raw", "cause"),
    [
        (json.dumps(W).replace('"version": 1', '"version": 1, "version": 2'), "'version' appears twice"),
        (json.dumps(W).replace("1.0", "NaN"), "NaN"),
        (json.dumps(edited(W, verification_policy__qorum=3)), "verification_policy.qorum: unknown field"),
        (json.dumps(edited(W, verification_policy__strategy="quorum")), "needs a quorum"),
        (json.dumps(edited(W, schema_version="0.3")), "schema_version"),
    ],
    ids=range(5),
)
def test_a_malformed_unit_is_refused_with_the_cause(raw, cause):
    (letter,) = Mesh().send(raw.encode())
    assert cause in letter.reason


def test_other_content_under_one_id_is_another_unit_with_its_own_plans():
    changed = edited(W, objective="Something else.")
    outputs = Mesh().send(W, changed, plan(W), M, manifest(changed, id="shop/second"))
    first, second = only(outputs, "VerificationPlan")
    assert (first.work_unit_id, first.evaluator_plans) == (W["id"], (plan(W)["id"],))
    assert (second.work_unit_id, second.evaluator_plans) == (f"{W['id']}@{digest(changed)[7:19]}", ())


def test_a_unit_does_not_borrow_the_weaker_rules_of_an_event_with_its_id():
    work = unit(security__risk_class="high")
    outputs = Mesh().send(
        {"type": "WorkUnit", "work_unit_id": W["id"], "task_class": "x", "risk": 0}, work, manifest(work)
    )
    assert only(outputs, "VerificationPlan")[0].floor == 3


def test_a_manifest_is_immutable():
    assert "already names a manifest" in reasons(Mesh().send(W, M, edited(M, self_report__summary="Redone.")))[0]


@pytest.mark.parametrize(
    "changes",
    [
        {"binding__source_revision": OTHER},
        {"binding__work_unit_digest": digest("x")},
        {"required_validator_ids": ["style"]},
    ],
)
def test_a_plan_that_does_not_bind_is_neither_named_nor_echoed(changes):
    outputs = Mesh().send(W, plan(W, **changes), M)
    (letter,) = only(outputs, "DeadLetter")
    assert "evaluator plan binding" in letter.reason and letter.raw_encoding == "withheld"
    assert only(outputs, "VerificationPlan")[0].evaluator_plans == ()


def test_a_plan_fixes_the_revision_of_a_unit_that_names_none():
    work = unit(provenance__source_revision=None)
    elsewhere = manifest(work, provenance__source_revision=OTHER)
    assert "rule 1" in reasons(Mesh().send(work, plan(work), elsewhere))[0]
    assert "evaluator plan binding" in reasons(Mesh().send(work, elsewhere, plan(work)))[0]


def test_a_plan_adds_required_validators_and_a_workers_request_does_not():
    made = manifest(W, verification_request__expected_validator_ids=["friendly"])
    outputs = Mesh().send(made, plan(W, required_validator_ids=["tests", "scope"]), W, result(W, made))
    assert only(outputs, "VerificationPlan")[0].required_validators == ("tests", "scope")
    assert "lacks friendly" in reasons(outputs)[0]


def test_a_worker_cannot_verify_itself_under_another_of_its_names():
    names = mapping(workers={"agent": {"actors": [WORKER, "night-shift"]}})
    assert (
        "the worker itself" in reasons(Mesh().send(names, connector("agent"), W, M, result(W, M, by="night-shift")))[0]
    )


def test_an_operators_pool_overrules_a_claim_of_independence():
    pool = observation_pool("checker", verifier_candidates__0__independence__independent_from_worker=False)
    assert "its observation pool says" in reasons(Mesh().send(pool, W, M, result(W, M)))[0]
