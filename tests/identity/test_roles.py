"""What each role can and cannot do over HTTP, with credentials from `ave token issue`."""

import json

import pytest

from ave_core.events.catalog import INPUTS, OUTPUTS
from ave_web import intake
from ave_web.routes import ROUTES
from tests.adapters.idkmesh import documents
from tests.identity import samples
from tests.identity.samples import MEMBERS, OTHER_POOL, POOL, POSTS, event, one_of_each
from tests.web.servers import WITH_TOKENS, served

EVIDENCE_ROUTES = [route for route in ROUTES if route.needs == "evidence"]
POOL_ROUTES = [route for route in ROUTES if "pool" in route.query.model_fields]
ALL_POSTS = POSTS | {
    "producer": {kind for kind, model in INPUTS.items() if model.topic != "control"},
    "viewer": set(),
    "operator": set(INPUTS),
}


def fill(owner):
    for pool in (POOL, OTHER_POOL):
        assert owner.post([*samples.fleet(pool), *samples.work(pool)]).json["refused"] == []
    return owner


@pytest.fixture
def owner(tmp_path):
    with served(tmp_path) as caller:
        yield fill(caller)


@pytest.fixture(scope="module")
def unchanged(tmp_path_factory):
    """For tests that get nothing into the journal."""
    with served(tmp_path_factory.mktemp("roles")) as caller:
        commits = fill(caller).runtime.commits
        yield caller
        assert caller.runtime.commits == commits


def journaled(owner, pool=POOL):
    return [json.loads(text) for frame in frames(owner, pool) for text in frame.texts]


def frames(owner, pool):
    reader = owner.runtime.reader
    return [frame for frame, _ in reader.entries(pool)]


def about(route):
    return {"id": "c"} if "id" in route.query.model_fields else {}


@pytest.mark.parametrize("role", ALL_POSTS)
def test_a_role_posts_its_own_types_and_no_others(owner, role):
    caller, events = owner.issued(role, "me", [POOL]), one_of_each()
    assert events.keys() == INPUTS.keys()
    statuses = {kind: caller.post(each).status for kind, each in events.items()}
    assert {kind for kind, status in statuses.items() if status in (200, 422)} == ALL_POSTS[role]
    assert {status for kind, status in statuses.items() if kind not in ALL_POSTS[role]} <= {403}


@pytest.mark.parametrize("role", MEMBERS)
def test_no_format_lets_a_member_speak_for_another_or_in_another_pool(unchanged, role):
    caller = unchanged.issued(role, "me", [POOL])
    for what, raw in samples.impersonations(role).items():
        status = caller.post(raw, intake.JSON if raw.startswith(b"{") else intake.AVRO).status
        may_be_unreadable = "envelope" in what or "around" in what
        assert status == 403 or (status == 400 and may_be_unreadable), what


def test_a_members_own_event_is_taken_in_every_format(owner):
    caller = owner.issued("verifier", "me", [POOL])
    for form, raw in samples.disguises(one_of_each()["VerificationResult"]).items():
        if "envelopes" not in form:
            assert caller.post(raw, intake.AVRO if form == "avro" else intake.JSON).status == 200, form


def test_one_verifier_cannot_fill_a_panel(unchanged):
    votes = [one_of_each(name)["VerificationResult"] for name in ("me", "rival-check")]
    answer = unchanged.issued("verifier", "me", [POOL]).post(votes)
    assert (answer.status, answer.json["index"]) == (403, 1)
    assert answer.json["error"] == "verifier_id: the verifier 'me' may not post as 'rival-check'"


@pytest.mark.parametrize("role", MEMBERS)
def test_a_member_reads_only_its_own_part(unchanged, role):
    caller = unchanged.issued(role, "me", [POOL])
    outputs = caller.get("/v1/outputs", pool=POOL).json["outputs"]
    samples.check_own_part(role, outputs)
    OUTPUTS[outputs[0]["type"]].model_validate(outputs[0])
    with caller.opened("GET", f"/v1/outputs?pool={POOL}", headers={"Accept": "text/event-stream"}) as stream:
        assert json.loads([stream.readline(), stream.readline()][1].removeprefix(b"data: ")) == outputs[0]
    assert unchanged.issued(role, "idle", [POOL]).get("/v1/outputs", pool=POOL).json["outputs"] == []


@pytest.mark.parametrize("role", [*MEMBERS, "producer"])
def test_only_those_who_may_see_probes_read_evidence(unchanged, role):
    caller = unchanged.issued(role, "me", pools=None)
    assert {caller.get(route.path).status for route in EVIDENCE_ROUTES} == {403}
    for kind in ("EvidenceStateDelta", "DiversityReport"):
        assert caller.get("/v1/outputs", pool=POOL, type=kind).status == 403
    assert "probe" not in caller.get("/v1/outputs", pool=POOL).text.lower()


@pytest.mark.parametrize("role", ["viewer", "operator", "person"])
def test_whoever_sees_evidence_sees_it_only_in_their_pools(unchanged, role):
    caller = unchanged.issued(role, "me", [POOL], evidence=role == "person")
    for route in POOL_ROUTES:
        assert caller.get(route.path, pool=POOL, **about(route)).status == 200, route.path
        assert caller.get(route.path, pool=OTHER_POOL, **about(route)).status == 403, route.path
    story = caller.get("/v1/explain", id="c")
    assert story.json["pool"] == POOL and "probe" in story.text.lower()
    assert caller.get("/v1/pools").json["pools"] == [POOL]
    metrics = caller.get("/metrics").text
    assert f'pool="{POOL}"' in metrics and OTHER_POOL not in metrics
    assert caller.post(event("Tick", OTHER_POOL)).status == 403


@pytest.mark.parametrize("audit_rate", [0, 1])
def test_a_person_reads_what_is_asked_of_people_and_not_why_a_probe_was_rejected(owner, audit_rate):
    unit = event("WorkUnit", work_unit_id="u", task_class="code", risk="low", human_checkpoint=True)
    candidate = event("Candidate", candidate_id="pr", work_unit_id="u", worker_id="rival-worker")
    owner.post([event("PolicyUpdate", audit_rate=audit_rate), unit, candidate])
    for name in ("c", "pr"):
        owner.post([one_of_each(by)["VerificationResult"] | {"candidate_id": name} for by in ("me", "rival-check")])

    def advice(caller):
        outputs = caller.get("/v1/outputs", pool=POOL, type="Recommendation").json["outputs"]
        return {output["candidate_id"]: output for output in outputs}

    whole, seen = advice(owner), advice(owner.issued("person", "ada", [POOL]))
    assert (whole["c"]["action"], whole["pr"]["action"]) == ("reject", "escalate")
    assert seen == {"pr": whole["pr"]} | ({"c": whole["c"] | {"reasons": []}} if audit_rate else {})


def test_a_worker_cannot_withdraw_a_rivals_candidate(owner):
    answer = owner.issued("worker", "me", [POOL]).post(one_of_each()["Candidate"] | {"supersedes": "c"})
    assert (answer.status, answer.json["field"]) == (422, "supersedes")


def test_the_answer_to_a_post_holds_only_the_senders_part(owner):
    answer = owner.issued("worker", "me", [POOL]).post(one_of_each()["Candidate"])
    assert (answer.status, answer.json["outputs"]) == (200, []), "a worker is not told who will check it"


@pytest.mark.parametrize("role", ["person", "operator"])
def test_a_persons_answers_are_recorded_under_their_name(owner, role):
    caller, name = owner.issued(role, "Ada Ó", [POOL]), "Ada Ó"
    for kind in ("HumanDecision", "Outcome"):
        unsigned = {key: value for key, value in one_of_each()[kind].items() if key != "by"}
        assert caller.post(unsigned | {"by": "someone else"}).json["field"] == "by"
        for raw in (unsigned, unsigned | {"by": None}, samples.connect(unsigned)):
            assert caller.post(raw).status in (200, 422)
            assert journaled(owner)[-1] == unsigned | {"by": name}
    assert frames(owner, POOL)[-1].sources[0].startswith("http:ada-")
    about_me = caller.get("/v1/pools").json
    assert (about_me["name"], about_me["may_answer"]) == (name, True)


@pytest.mark.parametrize("role", MEMBERS)
@pytest.mark.parametrize("pools", [None, ["new"]])
def test_a_member_creates_no_pool(unchanged, role, pools):
    answer = unchanged.issued(role, "me", pools).post(one_of_each(pool="new")[min(POSTS[role])])
    assert (answer.status, "may not create a pool" in answer.json["error"]) == (403, True)


def test_nor_does_a_token_that_all_workers_or_all_verifiers_share(tmp_path):
    with served(tmp_path, WITH_TOKENS) as server:
        for role in ("worker", "verifier"):
            assert server.using(role).post(one_of_each(pool="new")[min(POSTS[role])]).status == 403
            assert server.using(role).post(samples.mesh(role, "me", "new")).status == 403
        assert server.runtime.pools() == []


def test_members_post_their_own_idkmesh_documents(owner):
    unit = documents.unit()
    manifest = documents.manifest(unit, worker__id="me-runner")
    owner.post([samples.in_pool(each) for each in (documents.mapping(workers={"me": {"actors": ["me-runner"]}}), unit)])
    assert owner.issued("worker", "me", [POOL]).post(samples.in_pool(manifest)).json["field"] == "worker.id"
    worker = owner.issued("worker", "me", [POOL], flags=["--actor", "me-runner"])
    assert worker.post(samples.in_pool(manifest)).json["refused"] == []
    verifier, result = (
        owner.issued("verifier", "rival-check", [POOL]),
        samples.in_pool(documents.result(unit, manifest, by="rival-check")),
    )
    assert verifier.post(result).json["refused"] == []
    twice = samples.as_json(result).replace(b'"verifier": {', b'"verifier": {"id": "me"}, "verifier": {')
    assert verifier.post(twice).status == 422, "a repeated key would name two verifiers"
