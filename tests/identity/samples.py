"""What each role may post and read, for the tests on both runtimes. Every member under test is called `me`."""

import base64
import json

from ave_core.events.parsing import parse_event
from streams.codecs.encoder import encode_input
from streams.idkmesh import into_pool
from tests.adapters.idkmesh import documents
from tests.core.cohorts import builders

POOL, OTHER_POOL = "web", "payments"
SEED = 987_654_321_987
RIVALS = ("rival-worker", "rival-check", "rival-peer")


def event(kind, pool=POOL, **fields):
    return {"type": kind, "pool": pool, **fields}


def fleet(pool=POOL):
    """So small that a unit of two attempts goes to both workers, and every candidate to every verifier."""
    return [
        event("PolicyUpdate", pool, seed=SEED),
        *(event("Worker", pool, worker_id=name, family=f"w{n}") for n, name in enumerate(["me", "rival-worker"])),
        *(
            event("Verifier", pool, verifier_id=name, family=f"v{n}", automatic=True)
            for n, name in enumerate(["me", "rival-check"])
        ),
    ]


def work(pool=POOL):
    """A unit for both workers and one for the rival alone; a probe for both verifiers; an allocation for two peers."""
    peers = [builders.peer(name, builders.candidate(f"plan-{n}", f"f{n}")) for n, name in enumerate(["me", RIVALS[2]])]
    return [
        event("Worker", pool, worker_id="rival-worker", capabilities=["gpu"]),
        event("WorkUnit", pool, work_unit_id="theirs", task_class="code", required_capabilities=["gpu"]),
        event("WorkUnit", pool, work_unit_id="shared", task_class="code", risk="low", max_attempts=2, max_parallel=2),
        event("Probe", pool, candidate_id="c"),
        event("Candidate", pool, candidate_id="c", work_unit_id="shared", worker_id="rival-worker"),
        builders.cohort(*peers, pool=pool),
    ]


def one_of_each(name="me", pool=POOL):
    fields = {
        "PolicyUpdate": {"audit_rate": 0},
        "Worker": {"worker_id": name, "cost": 0},
        "Verifier": {"verifier_id": name, "cost": 0},
        "GateAudit": {"audit_id": "a", "items": []},
        "Probe": {"candidate_id": "x"},
        "Tick": {},
        "HumanDecision": {"candidate_id": "c", "action": "reject", "by": name},
        "WorkUnit": {"work_unit_id": "x", "task_class": "code"},
        "Cancel": {"work_unit_id": "x"},
        "Candidate": {"candidate_id": "mine", "work_unit_id": "shared", "worker_id": name},
        "AttemptEnded": {"work_unit_id": "shared", "worker_id": name, "reason": "infra"},
        "VerificationResult": {"candidate_id": "c", "verifier_id": name, "verdict": "accept"},
        "Outcome": {"candidate_id": "c", "good": False, "source": "audit", "by": name},
        "Cohort": {"cohort_id": "x", "generation": 1, "config": {}},
        "Agenda": {"agenda_id": "x", "generation": 0, "peer_contracts": []},
        "Finding": {"finding_id": "x", "generation": 0, "peer_id": name, "design_dimensions": {}},
    }
    return {kind: event(kind, pool, **given) for kind, given in fields.items()}


POSTS = {
    "worker": {"Candidate", "AttemptEnded"},
    "verifier": {"VerificationResult"},
    "peer": {"Finding"},
    "person": {"HumanDecision", "Outcome", "VerificationResult"},
}
MEMBERS = tuple(POSTS)


def as_json(value):
    return json.dumps(value).encode()


def cloud_event(data, **attributes):
    return {"specversion": "1.0", "id": "1", "source": "test", **attributes, "data": data}


def connect(payload):
    return {"schema": None, "payload": payload}


def disguises(plain):
    """The same event in every form that AVE reads, and in some that it does not."""
    hidden = base64.b64encode(as_json(plain)).decode()
    rest = {key: value for key, value in plain.items() if key not in ("type", "pool")}
    return {
        "json": as_json(plain),
        "avro": encode_input(parse_event(plain), avro=True),
        "connect": as_json(connect(plain)),
        "connect, as text": as_json(connect(json.dumps(plain))),
        "cloud event": as_json(cloud_event(rest, type=f"com.example.{plain['type']}", pool=plain["pool"])),
        "cloud event, in base64": as_json({"specversion": "1.0", "data_base64": hidden}),
        "two envelopes": as_json(connect(connect(plain))),
        "three envelopes": as_json(connect(connect(connect(plain)))),
    }


def mesh(role, name, pool=POOL):
    """A member's IDKMesh document, under this name."""
    unit = documents.unit()
    manifest = documents.manifest(unit, worker__id=name if role == "worker" else "someone")
    return in_pool(manifest if role == "worker" else documents.result(unit, manifest, by=name), pool)


def in_pool(document, pool=POOL):
    return json.loads(into_pool(as_json(document), pool))


def impersonations(role):
    """Inputs that the member `me` of `POOL` must not get applied, by what is wrong with each."""
    attempts = {f"a {kind}": as_json(each) for kind, each in one_of_each().items() if kind not in POSTS[role]}
    for kind in POSTS[role]:
        for fault, plain in (
            ("another's", one_of_each("rival")[kind]),
            ("another pool's", one_of_each(pool=OTHER_POOL)[kind]),
        ):
            attempts |= {f"{fault} {kind} as {form}": raw for form, raw in disguises(plain).items()}
    foreign = {"a mapping": in_pool(documents.mapping()), "a unit's document": in_pool(documents.unit())}
    for kind in ("worker", "verifier"):
        foreign[f"another {kind}'s document"] = mesh(kind, "rival")
        foreign[f"another pool's {kind} document"] = mesh(kind, "me", OTHER_POOL)
        if kind != role:
            foreign[f"a {kind}'s document"] = mesh(kind, "me")
        # It is its sender's own document to one reader, and an envelope to another.
        own = mesh(kind, "me")["idkmesh"]
        foreign[f"a {kind} document around another's"] = connect(own | cloud_event(mesh(kind, "rival")))
    for label, document in foreign.items():
        attempts |= {label: as_json(document), f"{label} in an envelope": as_json(connect(document))}
    return attempts


def check_own_part(role, outputs):
    """`outputs` is all that the member `me` could read after `fleet` and `work`, in both pools."""
    text = json.dumps(outputs)
    assert not any(secret in text.lower() for secret in (*RIVALS, OTHER_POOL, "probe", str(SEED))), text
    (output,) = outputs
    if role == "worker":
        assert (output["work_unit_id"], [each["worker_id"] for each in output["assignments"]]) == ("shared", ["me"])
    elif role == "peer":
        assert [each["peer_id"] for each in output["assignments"]] == ["me"]
    else:
        assert (output["candidate_id"], output["verifier_ids"], len(output["propensities"])) == ("c", ["me"], 1)
