"""Small stories that leave people something to do. One verifier checks everything, so they hold for any model."""

import json

from ave_core import Engine
from streams.embedded import Runtime
from tests import journals

HOUR, DAY = 3600, 86_400
FLEET = [
    {"type": "Worker", "worker_id": "agent", "family": "atlas", "cost": 3},
    {"type": "Verifier", "verifier_id": "ci", "family": "birch", "cost": 0.5, "validators": ["tests"]},
]


def at(seconds, *events):
    """The events, dated this long after the start. Lists among them are flattened."""
    flat = [event for each in events for event in (each if isinstance(each, list) else [each])]
    return [event | {"at": journals.stamp(journals.START_S + seconds)} for event in flat]


def opening(**policy):
    return at(0, {"type": "PolicyUpdate", "seed": 1, "audit_rate": 0, "max_wait_s": 30 * DAY} | policy, FLEET)


def unit(name, **fields):
    return {"type": "WorkUnit", "work_unit_id": f"u-{name}", "task_class": "fix", "risk": "low", **fields}


def candidate(name, **fields):
    return {"type": "Candidate", "candidate_id": name, "work_unit_id": f"u-{name}", "worker_id": "agent", **fields}


def verdict(name, word="accept", by="ci", **fields):
    return {"type": "VerificationResult", "candidate_id": name, "verifier_id": by, "verdict": word, **fields}


def decided(name, word="accept", **fields):
    return [unit(name, required_validators=["tests"], **fields), candidate(name), verdict(name, word)]


def escalated(name, **fields):
    return decided(name, human_checkpoint=True, **fields)


def audit(name, good, **fields):
    return {"type": "Outcome", "candidate_id": name, "source": "audit", "good": good, **fields}


def incident(name, **fields):
    return {"type": "Outcome", "candidate_id": name, "source": "incident", "good": False, **fields}


def ruling(name, action, **fields):
    return {"type": "HumanDecision", "candidate_id": name, "action": action, **fields}


def pool_after(*stories):
    engine = Engine()
    for event in (event for story in stories for event in story):
        assert [output.reason for output in engine.handle(event) if output.type == "DeadLetter"] == []
    return engine.pool("default")


def store(folder, *stories, clock="events"):
    with Runtime(folder, clock, checkpoint_inputs=50) as runtime:
        for batch in journals.batches([json.dumps(event).encode() for story in stories for event in story], 20):
            runtime.submit(batch)
        runtime.delivered()
    return folder
