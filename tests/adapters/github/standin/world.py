"""Repositories as GitHub keeps them, and the things that people, agents and CI do there. Each leaves its webhooks."""

import hashlib
import itertools
import time
from collections import defaultdict
from datetime import UTC, datetime

ACTIONS = {"id": 15368, "slug": "github-actions"}
AVE_APP = {"id": 4242, "slug": "ave-gate"}


def user(login):
    return {"login": login, "id": len(login), "type": "Bot" if login.endswith("[bot]") else "User"}


def stamp(at_s):
    return datetime.fromtimestamp(at_s, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def file(name, additions=10, **more):
    return {"filename": name, "additions": additions, "deletions": 1, "status": "modified", **more}


class World:
    def __init__(self, *names, start_s=None):
        self.now_s = time.time() - 3600 if start_s is None else start_s
        self.outbox = []
        self._ids = itertools.count(1000)
        self.repos = {name: Repo(self, name) for name in names}

    def new_id(self):
        return next(self._ids)

    def new_sha(self):
        return hashlib.sha1(str(self.new_id()).encode()).hexdigest()

    def tick(self):
        """The time of something that happens now. Two things in a row often share a second, as on GitHub."""
        self.now_s += 0.6
        return stamp(self.now_s)


class Repo:
    def __init__(self, world, name):
        self.world, self.name = world, name
        self.data = {"full_name": name, "name": name.partition("/")[2], "default_branch": "main"}
        self.writers = {"alice", "bob"}
        self.required_checks, self.ruleset_checks = [], []
        self.pulls, self.files, self.reviews = {}, {}, defaultdict(list)
        self.check_runs, self.statuses, self.runs_on = defaultdict(list), defaultdict(list), defaultdict(list)
        self.check_run_by_id, self.workflow_runs, self.attempts = {}, {}, {}
        self.commits, self.landed, self.groups = [], {}, {}
        self.dispatched, self.reruns, self.review_requests = [], [], []

    def emit(self, event, action=None, sender="someone", **payload):
        # A shallow copy of each object is its state at this moment, since nothing inside one is changed in place.
        frozen = {key: dict(value) if isinstance(value, dict) else value for key, value in payload.items()}
        self.world.outbox.append((event, {"action": action, "repository": self.data, "sender": user(sender), **frozen}))

    def change(self, pull, action, **fields):
        pull |= fields | {"updated_at": self.world.tick()}
        self.emit("pull_request", action, number=pull["number"], pull_request=pull)
        return pull

    def open(self, author="atlas[bot]", files=("src/app.py",), sha=None, fork=False, base="main", **fields):
        number = len(self.pulls) + 1
        origin = self.data | {"full_name": f"{author}/fork"} if fork else self.data
        pull = self.pulls[number] = {
            "number": number,
            "state": "open",
            "draft": False,
            "title": f"Change {number}",
            "html_url": f"https://github.example/{self.name}/pull/{number}",
            "user": user(author),
            "labels": [],
            "created_at": self.world.tick(),
            "head": {"ref": f"work-{number}", "sha": sha or self.world.new_sha(), "repo": origin},
            "base": {"ref": base, "sha": "0" * 40, "repo": self.data},
        }
        self.files[number] = [file(each) if isinstance(each, str) else each for each in files]
        return self.change(pull, "opened", **fields)

    def push(self, pull, sha=None, files=None):
        if files is not None:
            self.files[pull["number"]] = list(map(file, files))
        self.change(pull, "synchronize", head=pull["head"] | {"sha": sha or self.world.new_sha()})
        return pull["head"]["sha"]

    def retarget(self, pull, base):
        self.change(pull, "edited", base=pull["base"] | {"ref": base})

    def set_draft(self, pull, draft):
        self.change(pull, "converted_to_draft" if draft else "ready_for_review", draft=draft)

    def close(self, pull):
        self.change(pull, "closed", state="closed")

    def reopen(self, pull):
        self.change(pull, "reopened", state="open")

    def label(self, pull, *names):
        self.change(pull, "labeled" if names else "unlabeled", labels=[{"name": name} for name in names])

    def merge(self, pull, message=None):
        sha = self.commit(message or pull["title"])
        self.landed[sha] = pull["number"]
        self.change(pull, "closed", state="closed", merged=True, merged_at=self.world.tick(), merge_commit_sha=sha)

    def commit(self, message):
        sha, at = self.world.new_sha(), self.world.tick()
        self.commits.append({"sha": sha, "commit": {"message": message, "committer": {"date": at}}})
        self.emit("push", ref="refs/heads/main", commits=[{"id": sha, "message": message}])
        return sha

    def revert(self, sha):
        return self.commit(f"Revert a change\n\nThis reverts commit {sha}.")

    def review(self, pull, login, state="APPROVED", body=""):
        review = {"id": self.world.new_id(), "user": user(login), "state": state, "body": body}
        review |= {"commit_id": pull["head"]["sha"], "submitted_at": self.world.tick(), "author_association": "MEMBER"}
        self.reviews[pull["number"]].append(review)
        self._reviewed(pull, review, "submitted")
        return review

    def dismiss(self, pull, review):
        review["state"] = "DISMISSED"
        self._reviewed(pull, review, "dismissed")

    def _reviewed(self, pull, review, action):
        pull["updated_at"] = self.world.tick()
        self.emit("pull_request_review", action, pull_request=pull, review=review | {"state": review["state"].lower()})

    def check(self, sha, name, conclusion=None, app=ACTIONS, suite=None, summary=None, **fields):
        """With no conclusion, it is still running."""
        run = {"id": self.world.new_id(), "name": name, "head_sha": sha, "app": app, "status": "in_progress"}
        run |= {"check_suite": {"id": suite or app["id"]}, "conclusion": None, "output": {"summary": summary}} | fields
        self.check_runs[sha].append(run)
        self.check_run_by_id[run["id"]] = run
        if conclusion is None:
            self.emit("check_run", "created", check_run=run)
        else:
            self.finish(run, conclusion)
        return run

    def finish(self, run, conclusion):
        run |= {"status": "completed", "conclusion": conclusion, "completed_at": self.world.tick()}
        self.emit("check_run", "completed", check_run=run)

    def status(self, sha, context, state, creator, **fields):
        status = {"id": self.world.new_id(), "context": context, "state": state, "creator": user(creator)} | fields
        self.statuses[sha].insert(0, status)
        self.emit("status", sender=creator, sha=sha, **status)
        return status

    def workflow(self, sha, name, conclusion=None, event="pull_request", **fields):
        run = {"id": self.world.new_id(), "head_sha": sha, "path": f".github/workflows/{name}", "event": event}
        run |= {"check_suite_id": self.world.new_id(), "run_attempt": 1, "display_title": name} | fields
        self.workflow_runs[run["id"]] = run
        self.runs_on[sha].append(run)
        self.set_workflow(run, conclusion)
        return run

    def set_workflow(self, run, conclusion):
        run |= {"status": "completed" if conclusion else "in_progress", "conclusion": conclusion}
        self.emit("workflow_run", run["status"], workflow_run=run)

    def rerun(self, run, conclusion=None):
        self.attempts[run["id"], run["run_attempt"]] = dict(run)
        run["run_attempt"] += 1
        self.set_workflow(run, conclusion)

    def dispatch(self, name, sha, ref="main"):
        """The workflow's `run-name` is the one that the docs ask for. AVE looks runs up by its own clock."""
        fields = {"display_title": f"AVE {sha}", "head_branch": ref, "created_at": stamp(time.time())}
        self.dispatched.append(run := self.workflow("0" * 40, name, event="workflow_dispatch", **fields))
        return run

    def enqueue(self, pull, parent="0" * 40):
        ref, sha = f"refs/heads/gh-readonly-queue/main/pr-{pull['number']}-{parent}", self.world.new_sha()
        self.groups[sha] = ref
        self.emit("merge_group", "checks_requested", merge_group={"head_ref": ref, "head_sha": sha})
        return sha

    def dequeue(self, sha):
        self.emit("merge_group", "destroyed", merge_group={"head_ref": self.groups.pop(sha), "head_sha": sha})

    def own_runs(self, sha):
        return [run for run in self.check_runs[sha] if run["app"] is AVE_APP]

    def shown(self, sha):
        """The state of AVE's check, as a branch rule would take it."""
        if runs := self.own_runs(sha):
            return {None: "pending", "action_required": "pending"}.get(runs[-1]["conclusion"], runs[-1]["conclusion"])
        return next((status["state"] for status in self.statuses[sha] if status["context"] == "AVE"), None)
