"""Ordinary pull requests that merge gates get wrong, each with its right result. Every interface is given these."""

from dataclasses import dataclass

from tests.core.story import HOUR, at


@dataclass(frozen=True)
class Scenario:
    events: list[dict]
    advice: dict[str, list[str]]
    """Each candidate's recommendations, in order."""
    refused: int = 0

    def in_pool(self, pool):
        return [{"type": "PolicyUpdate", "seed": 1, "pool": pool}, *(event | {"pool": pool} for event in self.events)]

    def check(self, outputs):
        """`outputs` are plain dicts."""
        advice = {}
        for output in outputs:
            if output["type"] == "Recommendation":
                advice.setdefault(output["candidate_id"], []).append(output["action"])
                assert output["revision"] == len(advice[output["candidate_id"]])
        assert advice == self.advice
        assert sum(output["type"] == "DeadLetter" for output in outputs) == self.refused


def verifier(name, **fields):
    return {"type": "Verifier", "verifier_id": name, "family": name, "automatic": True} | fields


def ci(**fields):
    return verifier("ci", **{"kind": "test", "validators": ["build"]} | fields)


def push(commit, **fields):
    return {
        "type": "Candidate",
        "candidate_id": commit,
        "work_unit_id": "pr",
        "worker_id": "bot",
        "digest": commit,
    } | fields


def says(name, verdict, commit="a1", **fields):
    return {
        "type": "VerificationResult",
        "candidate_id": commit,
        "verifier_id": name,
        "verdict": verdict,
        "digest": commit,
    } | fields


def decides(action, commit="a1", **fields):
    return {"type": "HumanDecision", "candidate_id": commit, "action": action} | fields


BOT = {"type": "Worker", "worker_id": "bot", "family": "oak"}
PR = {"type": "WorkUnit", "work_unit_id": "pr", "task_class": "fix", "risk": "low", "required_validators": ["build"]}
CLOSE = {"type": "Cancel", "work_unit_id": "pr"}
OWNER = verifier("owner", kind="human", automatic=False)
LEGS = ["linux", "mac", "windows"]


def opened(*verifiers, **unit):
    return [BOT, *(verifiers or [ci()]), PR | unit, push("a1")]


GREEN, RED = says("ci", "accept"), says("ci", "reject")

SCENARIOS = {
    "red after green in one run": Scenario(
        [*opened(ci(), verifier("elm")), GREEN, RED, says("elm", "accept")], {"a1": ["reject"]}
    ),
    "green after red in one run": Scenario([*opened(ci(max_runs=3)), RED, GREEN], {}),
    "a late red": Scenario([*opened(), GREEN, RED], {"a1": ["accept", "reject"]}),
    "a late red with a rerun left": Scenario(
        [*opened(ci(max_runs=2)), GREEN, RED, GREEN | {"run": 2}], {"a1": ["accept", "escalate", "accept"]}
    ),
    "a late red with no digest": Scenario([*opened(), GREEN, RED | {"digest": None}], {"a1": ["accept", "reject"]}),
    "a late red on a commit that was left behind": Scenario(
        [*opened(), GREEN, push("b2", supersedes="a1"), RED | {"candidate_id": "b2"}], {"a1": ["accept", "reject"]}
    ),
    "an approval is withdrawn": Scenario(
        [*opened(ci(), OWNER), says("owner", "accept"), says("owner", "reject"), GREEN], {"a1": ["reject"]}
    ),
    "an approval is delivered again after its withdrawal": Scenario(
        [*opened(ci(), OWNER), *(says("owner", word) for word in ("accept", "reject", "accept")), GREEN],
        {"a1": ["reject"]},
    ),
    "machines outnumber a person": Scenario(
        [
            *opened(ci(), OWNER, *map(verifier, "xyz")),
            says("owner", "reject"),
            *(says(name, "accept") for name in "xyz"),
            GREEN,
        ],
        {"a1": ["reject"]},
    ),
    "an objection after the accept": Scenario([*opened(), GREEN, decides("reject")], {"a1": ["accept", "reject"]}),
    "one person cannot lift another's objection": Scenario(
        [*opened(), GREEN, decides("reject", by="one"), decides("accept", by="two"), decides("accept", by="one")],
        {"a1": ["accept", "reject", "accept"]},
        refused=1,
    ),
    "a rejected commit under a new id": Scenario(
        [*opened(), RED, push("again", digest="a1", supersedes="a1"), says("ci", "accept", "again", digest="a1")],
        {"a1": ["reject"], "again": ["reject"]},
    ),
    "a red reaches every id of its commit": Scenario(
        [*opened(), GREEN, push("again", digest="a1"), RED], {"a1": ["accept", "reject"], "again": ["accept", "reject"]}
    ),
    "an unknown author": Scenario(
        [*opened(ci(kind="model"))[:-1], push("a1", worker_id="nobody"), GREEN], {"a1": ["escalate"]}
    ),
    "the author's family in other spellings": Scenario(
        [*opened(ci(family=" Oak"), verifier("two", family="OAK")), GREEN, says("two", "accept")], {"a1": ["escalate"]}
    ),
    "an unproven optional check is red": Scenario(
        [*opened(ci(), verifier("style", kind="static")), says("style", "reject"), GREEN], {"a1": ["escalate"]}
    ),
    "a rerun is cancelled": Scenario(
        [*opened(ci(max_runs=3)), RED, says("ci", "error", run=2), GREEN | {"run": 3}], {"a1": ["accept"]}
    ),
    "a rerun is green the next morning": Scenario(
        [*opened(ci(max_runs=2), at=at(0)), RED, {"type": "Tick", "at": at(16 * HOUR)}, GREEN | {"run": 2}],
        {"a1": ["reject", "accept"]},
    ),
    "rerunning until green": Scenario([*opened(), RED, GREEN | {"run": 2}], {"a1": ["reject"]}),
    "changes requested and then approved": Scenario(
        [*opened(ci(), OWNER), says("owner", "reject"), says("owner", "accept", run=2), GREEN],
        {"a1": ["reject", "accept"]},
    ),
    "an objection is taken back before CI ends": Scenario(
        [*opened(), decides("reject"), decides("accept"), GREEN], {"a1": ["reject", "accept"]}
    ),
    "a person overrules a model": Scenario(
        [*opened(ci(), verifier("elm"), risk="medium"), GREEN, says("elm", "reject"), decides("accept")],
        {"a1": ["reject", "accept"]},
    ),
    "a person cannot overrule a required validator": Scenario(
        [*opened(), RED, decides("accept")], {"a1": ["reject"]}, refused=1
    ),
    "an approval is dismissed": Scenario(
        [
            *opened(human_checkpoint=True),
            GREEN,
            decides("accept", by="one"),
            decides("accept", by="one", retracted=True),
        ],
        {"a1": ["escalate", "accept", "escalate"]},
    ),
    "a person answers after the escalation has lapsed": Scenario(
        [*opened(human_checkpoint=True, at=at(0)), GREEN, {"type": "Tick", "at": at(200 * HOUR)}, decides("accept")],
        {"a1": ["escalate", "reject", "accept"]},
    ),
    "closed and reopened": Scenario(
        [*opened(), CLOSE, PR, push("a1"), GREEN, push("b2", supersedes="a1"), says("ci", "accept", "b2")],
        {"a1": ["reject", "accept"], "b2": ["accept"]},
    ),
    "a push outruns the reopening": Scenario(
        [*opened(), RED, CLOSE, push("b2", supersedes="a1"), says("ci", "accept", "b2"), PR],
        {"a1": ["reject"], "b2": ["accept"]},
    ),
    "a rerun turns green while it is closed": Scenario(
        [*opened(ci(max_runs=2)), RED, says("ci", "error", run=2), CLOSE, GREEN | {"run": 2}, PR],
        {"a1": ["reject", "accept"]},
    ),
    "a person's approval answers a checkpoint": Scenario(
        [*opened(ci(), OWNER, human_checkpoint=True), GREEN, says("owner", "accept")], {"a1": ["escalate", "accept"]}
    ),
    "back to an earlier commit": Scenario(
        [*opened(), push("b2", supersedes="a1"), push("a1", supersedes="b2"), GREEN, says("ci", "accept", "b2")],
        {"a1": ["reject", "accept"], "b2": ["reject"]},
    ),
    "back to a red commit": Scenario(
        [*opened(), RED, push("b2", supersedes="a1"), push("a1", supersedes="b2"), GREEN],
        {"a1": ["reject", "reject"], "b2": ["reject"]},
    ),
    "an old push is delivered again": Scenario(
        [*opened(), push("b2", supersedes="a1"), push("a1"), GREEN], {"a1": ["reject"]}
    ),
    "matrix legs report one by one": Scenario(
        [*opened(ci(validators=LEGS), required_validators=LEGS), *(GREEN | {"validators": [leg]} for leg in LEGS)],
        {"a1": ["accept"]},
    ),
    "one leg flakes": Scenario(
        [
            *opened(ci(validators=LEGS, max_runs=2), required_validators=LEGS),
            RED | {"validators": ["mac"]},
            GREEN | {"validators": ["linux"]},
            GREEN | {"validators": ["mac"], "run": 2},
            GREEN | {"validators": ["windows"]},
        ],
        {"a1": ["accept"]},
    ),
    "a required check is skipped": Scenario(
        [*opened(), says("ci", "skipped"), decides("accept")], {"a1": ["escalate"]}, refused=1
    ),
    "a check that may skip is no vote": Scenario(
        [*opened(ci(may_skip=True)), says("ci", "skipped"), decides("accept")], {"a1": ["escalate", "accept"]}
    ),
    "nulls and numeric ids": Scenario(
        [
            BOT,
            ci(),
            PR | {"work_unit_id": 7, "deadline_s": None, "value": None},
            push("a1", work_unit_id=7),
            RED | {"run": None},
        ],
        {"a1": ["reject"]},
    ),
}
