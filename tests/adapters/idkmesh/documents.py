"""IDKMesh documents written for these tests, and a pool to send them to."""

import copy
import hashlib
import json

from ave_core.history import MemoryHistory
from streams.journal import Fold, Frame, Stream

REVISION = "ab" * 20
WORKER = "builder"


def digest(document):
    text = json.dumps(document, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    return "sha256:" + hashlib.sha256(text.encode()).hexdigest()


def edited(document, **changes):
    """A copy with changes; `a__b` is the key `b` inside `a`."""
    document = copy.deepcopy(document)
    for path, value in changes.items():
        *parents, key = path.split("__")
        inside = document
        for parent in parents:
            inside = inside[int(parent) if isinstance(inside, list) else parent]
        inside[key] = value
    return document


def unit(name="shop/totals", **changes):
    document = {
        "schema_version": "0.2",
        "id": name,
        "version": 1,
        "kind": "coding",
        "objective": "Round the café's totals once, at the end.",
        "inputs": [{"id": "repo", "type": "git_ref", "locator": "https://github.com/example/shop.git"}],
        "outputs": [{"id": "patch", "type": "patch", "description": "The fix."}],
        "dependencies": [],
        "requirements": {
            "capabilities": ["git"],
            "resources": {"cpu_cores_min": 1.0, "memory_mb_min": 1, "gpu": "none"},
        },
        "constraints": {"allowed_paths": [], "forbidden_paths": [], "policies": []},
        "uncertainty": [],
        "security": {
            "risk_class": "low",
            "data_classification": "public",
            "minimum_worker_trust": "untrusted",
            "sandbox_required": True,
        },
        "permissions": {"network": "none", "filesystem_write": [], "secrets": [], "process_execution": True},
        "verification_policy": {
            "strategy": "all_required",
            "independent_from_worker": True,
            "minimum_independent_verifiers": 1,
        },
        "validators": [
            {"id": "tests", "type": "test", "required": True},
            {"id": "style", "type": "lint", "required": False},
        ],
        "evidence_requirements": [{"type": "test_output", "required": True}],
        "budget": {},
        "provenance": {"created_by": "tests", "creator_type": "system", "source": "tests", "source_revision": REVISION},
        "failure_semantics": {"retryable": False, "max_attempts": 1, "on_failure": "stop"},
    }
    return edited(document, **changes)


def _header(name, work):
    times = {"started_at": "2026-03-01T10:00:00Z", "finished_at": "2026-03-01T10:01:00Z"}
    of = {"work_unit_id": work["id"], "work_unit_version": work["version"], "attempt": 1}
    return {
        "schema_version": "0.1",
        "id": name,
        **of,
        **times,
        "metrics": {},
        "resources": {"wall_seconds": 60, "compute_units": 2},
    }


def manifest(work, **changes):
    document = _header(work["id"] + "/attempt-1", work) | {
        "worker": {"id": WORKER, "type": "agent", "adapter": "cli"},
        "status": "succeeded",
        "produced_artifacts": [{"id": "patch", "type": "patch", "locator": "a.patch", "digest": digest("patch")}],
        "logs": [],
        "self_report": {"summary": "Done.", "claims": []},
        "provenance": {"work_unit_digest": digest(work), "source_revision": REVISION, "environment": {}},
        "verification_request": {"expected_validator_ids": [], "evidence_artifact_ids": []},
    }
    return edited(document, **changes)


def check(name, status="passed"):
    return {"id": name, "type": "test", "required": True, "status": status, "summary": "Ran.", "evidence_ids": ["log"]}


def result(work, made, by="checker", accept=True, **changes):
    status = "passed" if accept else "failed"
    document = _header(f"{made['id']}/{by}", work) | {
        "result_manifest_id": made["id"],
        "verifier": {"id": by, "type": "system", "adapter": "ci"},
        "independence": {
            "independent_from_worker": True,
            "worker_id_observed": made["worker"]["id"],
            "shared_model_family": False,
            "shared_runtime": False,
        },
        "status": status,
        "checks": [check("tests", status)],
        "evidence": [{"id": "log", "type": "test_output", "locator": "log.txt", "digest": digest("log")}],
        "findings": [],
        "provenance": {
            "result_manifest_digest": digest(made),
            "work_unit_digest": digest(work),
            "source_revision": made["provenance"]["source_revision"],
            "environment": {},
        },
        "decision_support": {
            "recommendation": "accept_candidate" if accept else "reject_candidate",
            "confidence": 1.0,
            "rationale": "See the log.",
        },
    }
    return edited(document, **changes)


def seeded(work, made, accept=False, **changes):
    changes = {
        "extensions": {"org.idkmesh.seeded_negative": True},
        "checks": [check("planted")],
        "id": "planted/one",
        **changes,
    }
    return result(work, made, accept=accept, **changes)


def plan(work, **changes):
    document = {
        "schema_version": "0.4",
        "id": work["id"] + "/plan",
        "visibility": "hidden",
        "execution_mode": "metadata_only",
        "required_validator_ids": ["tests"],
        "candidate_artifact_id": "patch",
        "binding": {
            "work_unit_id": work["id"],
            "work_unit_version": work["version"],
            "work_unit_digest": digest(work),
            "source_revision": REVISION,
        },
        "verifier": {"id": "checker", "type": "system", "adapter": "ci"},
        "backend": {"type": "unified_diff", "required_added_substrings": ["round(total"]},
        "policy": {"require_verifier_distinct_from_worker": True},
    }
    return edited(document, **changes)


def connector(name=WORKER, **changes):
    document = {
        "api_version": "idkmesh.io/v1alpha1",
        "id": name,
        "kind": "agent",
        "driver": "cli",
        "enabled": True,
        "capabilities": {"tiers": ["T1"], "tools": ["git"], "task_classes": ["coder"], "max_risk": "medium"},
        "policy": {"max_concurrency": 100},
        "independence": {"agent_family": f"{name}-family"},
    }
    return edited(document, **changes)


def observation_pool(*names, **changes):
    verifiers = [
        {
            "id": name,
            "family": f"{name}-family",
            "available": True,
            "supported_validator_ids": ["tests"],
            "review_units": 0.5,
            "queue_load": 0,
            "independence": {"independent_from_worker": True, "shared_model_family": False, "shared_runtime": False},
            "reliability": {"basis": "unknown", "known_bad_probe_trials": 1, "known_bad_probe_breaches": 0},
        }
        for name in names
    ]
    head = {
        "schema_version": "0.1",
        "kind": "idkmesh-verifier-observation-pool",
        "task_domain": "coding",
        "worker_id": WORKER,
    }
    return edited(head | {"verifier_candidates": verifiers}, **changes)


def votes(**changes):
    truth = {"a": "accept", "b": "reject", "c": "accept"}
    candidates = [{"id": name, "ground_truth": word} for name, word in truth.items()]
    document = {"gate_id": "gate", "evidence_class": "observed", "candidates": candidates}
    return edited(document | {"verifiers": [{"id": "checker", "verdicts": truth}]}, **changes)


def mapping(**fields):
    return {"kind": "ave-idkmesh-mapping", **fields}


class Mesh:
    """One pool's fold, in memory."""

    def __init__(self):
        self.fold, self.history, self.records = Fold("default"), MemoryHistory(), []

    def send(self, *documents, channel=None, now_s=None):
        frame = Frame("default", now_s or 1.8e9, seed=1)
        for number, document in enumerate(documents, self.fold.offset):
            raw = document if isinstance(document, bytes) else json.dumps(document).encode()
            frame.add(raw, f"input-{number}", now_s, stream=channel and Stream("", channel))
        self.records.append(self.fold.apply(frame, self.history))
        return list(self.records[-1].models)

    def restart(self):
        self.fold = Fold.restore(self.fold.checkpoint())

    @property
    def state(self):
        return self.fold.pool.context.state


def only(outputs, kind):
    return [output for output in outputs if output.type == kind]


def reasons(outputs):
    return [letter.reason for letter in only(outputs, "DeadLetter")]


def actions(outputs):
    return [recommendation.action for recommendation in only(outputs, "Recommendation")]
