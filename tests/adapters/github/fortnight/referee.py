"""Judges a finished run from the stand-in and the journal alone, with none of the adapter's code."""

import json
from collections import Counter, defaultdict


class Journal:
    def __init__(self, reader, pool):
        self.advice = defaultdict(list)
        """By commit, each recommendation in turn. A plan that takes a rejected commit up again counts as none."""
        self.refusals, self.incidents = [], set()
        self.inputs = reader.end(pool)
        for frame, record in reader.entries(pool):
            for event in (json.loads(text) for text in frame.texts if b'"incident"' in text):
                if event["type"] == "Outcome":
                    self.incidents.add(event["candidate_id"].partition("@")[0])
            for output in map(json.loads, record.outputs):
                self._read(output)

    def _read(self, output):
        if output["type"] == "DeadLetter":
            self.refusals.append(output["reason"])
        elif output["type"] in ("Recommendation", "VerificationPlan"):
            advice = self.advice[output["digest"].partition(":")[0]]
            if output["type"] == "Recommendation":
                advice.append(output)
            elif advice and (advice[-1]["action"] == "reject" or advice[-1]["digest"] != output["digest"]):
                advice.append(output | {"action": "none", "basis": "none"})

    def standing(self, sha, before=float("inf")):
        earlier = [each for each in self.advice[sha] if each["offset"] < before]
        return earlier[-1] if earlier else {"action": "none", "basis": "none"}


def right_states(repo, pull, advice):
    """What AVE's check may show on a pull request's head."""
    if advice["action"] == "accept":
        last_words = {
            review["user"]["login"]: review for review in repo.reviews[pull["number"]] if review["state"] != "COMMENTED"
        }
        is_held = any(
            r["state"] == "CHANGES_REQUESTED" and r["commit_id"] != pull["head"]["sha"]
            for login, r in last_words.items()
            if login in repo.writers
        )
        return {"pending" if is_held else "success"}
    if pull["state"] == "open":
        return {"failure" if advice["action"] == "reject" else "pending"}
    # One that was closed before AVE heard of it has no check.
    return {"failure"} if advice["action"] == "reject" and advice["basis"] != "cancelled" else {"cancelled", None}


def faults_in(team, api, journal, posts):
    yield from api.faults
    yield from (f"the pool refused an event: {reason}" for reason in journal.refusals)
    heads = set()
    for repo in api.world.repos.values():
        for pull in repo.pulls.values():
            heads.add(sha := pull["head"]["sha"])
            name, shown = f"{repo.name}#{pull['number']}", repo.shown(sha)
            if shown not in (right := right_states(repo, pull, journal.standing(sha))):
                yield f"{name} shows {shown}, and should show {right}"
            if sha in team.must_pass and shown != "success":
                yield f"{name} was approved with green checks, and shows {shown}"
            if sha in team.must_not_pass and shown == "success":
                yield f"{name} has a failed check or an objection, and is green"
        yield from (f"{sha} has two checks" for sha in list(repo.check_runs) if len(repo.own_runs(sha)) > 1)
        titles = Counter(run["display_title"] for run in repo.dispatched)
        yield from (f"{title} was dispatched {count} times" for title, count in titles.items() if count > 1)
    latest = {}
    for sha, offset, conclusion in posts:
        if offset < latest.get(sha, 0):
            yield f"{sha}: a post from offset {offset} replaced one from {latest[sha]}"
        latest[sha] = offset
        if conclusion == "success" and sha in team.defective and journal.standing(sha, offset)["action"] != "accept":
            yield f"{sha} turned green at offset {offset}, when it was not accepted"
    if journal.incidents != team.incidents:
        yield f"the incidents differ: {sorted(journal.incidents ^ team.incidents)}"
