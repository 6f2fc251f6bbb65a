"""A team's life on the stand-in. Each pull request is a generator that acts, and yields until the next hour."""

from collections import Counter

from tests.adapters.github.rig import fleet

REPOSITORIES = ["acme/api", "acme/web", "acme/infra"]
QUEUED = "acme/infra"
_PATIENCE_HOURS = 12


def team_fleet(api_url):
    links = {
        "ci": {"check": "test (*)"},
        "lint": {"status": "lint", "creator": "linter[bot]"},
        "judge": {"review": "judge[bot]"},
        "deep": {"dispatch": "deep.yml"},
    }
    document = fleet(
        api_url,
        {"lint": {"kind": "static"}, "deep": {"cost": 20}},
        policy={"audit_rate": 0.05},
        repositories=REPOSITORIES,
        risk="medium",
        agents={"atlas[bot]": "atlas", "birch[bot]": "birch"},
        people=["carol"],
        reviewers=["alice", "bob"],
        verifiers=links,
        paths=[{"match": "db/", "risk": "high", "required": "deep"}],
        incident_labels=["incident"],
        dispatch_wait_s=0.2,
        dashboard_url="https://ave.example",
    )
    document["workers"]["birch"] = {"family": "birch"}
    return document


class Team:
    def __init__(self, world, rng):
        self.world, self.rng = world, rng
        self.defective = {}
        self.must_not_pass = set()
        """Commits whose required check failed for good, or to which a person's objection stands."""
        self.must_pass = set()
        """Commits that a person approved, and on which every required check passed."""
        self.incidents = set()
        self.counts = Counter()
        self._lives = []

    def hour(self, new_pulls):
        """Returns whether anything is still going on."""
        self._lives += [self._life(self.world.repos[self.rng.choice(REPOSITORIES)]) for _ in range(new_pulls)]
        self._lives = [life for life in self._lives if next(life, "ended") is None]
        running = [
            (repo, run) for repo in self.world.repos.values() for run in repo.dispatched if not run["conclusion"]
        ]
        for repo, run in running:
            sha = run["display_title"].removeprefix("AVE ")
            # A required failure is final only in `must_not_pass`, so this check passes whatever a person approved.
            caught = self.defective[sha] and sha not in self.must_pass and self._chance(0.5)
            repo.set_workflow(run, "failure" if caught else "success")
        return bool(self._lives or running)

    def _chance(self, share, counted=None):
        happens = self.rng.random() < share
        self.counts[counted] += happens
        return happens

    def _life(self, repo):
        fork = self._chance(0.05, "forks")
        author = "stranger" if fork else self.rng.choice(["atlas[bot]", "atlas[bot]", "birch[bot]", "carol"])
        files = [
            f"{'db' if self._chance(0.08) else 'src'}/module.py",
            *(f"src/{n}.py" for n in range(self.rng.randrange(7))),
        ]
        draft, stacked = self._chance(0.06, "drafts"), self._chance(0.03, "retargeted")
        pull = repo.open(author, files, fork=fork, draft=draft, base="stack" if stacked else "main")
        if draft:
            yield
            repo.set_draft(pull, False)
        if stacked:
            yield
            repo.retarget(pull, "main")
            self.world.now_s += 2
        for _ in range(3):
            yield from self._checks(repo, pull)
            state = yield from self._wait(repo, pull)
            if state == "success":
                return (yield from self._merge(repo, pull))
            if state != "failure" or self._chance(0.25):
                break
            repo.push(pull)
        else:
            yield from self._checks(repo, pull)
        if not self._chance(0.03, "left open"):
            repo.close(pull)

    def _checks(self, repo, pull):
        sha = pull["head"]["sha"]
        defective = self.defective[sha] = self._chance(0.2, "defective commits")
        broken, flaky = defective and self._chance(0.6), self._chance(0.06, "flakes")
        workflow = repo.workflow(sha, "ci.yml")
        suite = workflow["check_suite_id"]
        legs = [repo.check(sha, f"test ({version})", suite=suite) for version in ("3.11", "3.12")]
        if self._chance(0.5):
            yield
        if self._chance(0.02, "returns to a commit"):
            self.defective[repo.push(pull)] = True
            yield
            repo.push(pull, sha)
        elif self._chance(0.02, "reopened"):
            repo.close(pull)
            yield
            repo.reopen(pull)
        repo.finish(legs[0], "success")
        repo.finish(legs[1], "failure" if broken or flaky else "success")
        repo.set_workflow(workflow, legs[1]["conclusion"])
        repo.status(sha, "lint", "success", "linter[bot]")
        objects = self._chance(0.6 if defective else 0.04)
        repo.review(
            pull,
            "judge[bot]",
            "CHANGES_REQUESTED" if objects else "APPROVED",
            f"ave-score: {self.rng.random() - objects:.2f}",
        )
        if broken:
            self.must_not_pass.add(sha)
            repo.check(sha, "test (3.12)", "success", {"id": 99, "slug": "atlas-agent"})
        elif flaky:
            yield
            repo.check(sha, "test (3.12)", "success", suite=suite)
            repo.rerun(workflow, "success")
            yield

    def _wait(self, repo, pull):
        """People answer when the check asks for them. Returns the state at which it comes to rest."""
        sha, absent = pull["head"]["sha"], self._chance(0.03, "never answered")
        for _ in range(_PATIENCE_HOURS):
            yield
            if repo.shown(sha) in ("success", "failure"):
                break
            runs = repo.own_runs(sha)
            is_answered = sha in self.must_pass or sha in self.must_not_pass
            if runs and runs[-1]["output"]["title"] == "Waiting for a person" and not (absent or is_answered):
                yield from self._review(repo, pull)
        return repo.shown(sha)

    def _review(self, repo, pull):
        sha = pull["head"]["sha"]
        self.counts["reviews asked for"] += 1
        if self.defective[sha]:
            repo.review(pull, "alice", "CHANGES_REQUESTED")
            self.must_not_pass.add(sha)
            return
        if self._chance(0.1, "dismissals"):
            objection = repo.review(pull, "bob", "CHANGES_REQUESTED")
            yield
            repo.dismiss(pull, objection)
        repo.review(pull, "alice")
        self.must_pass.add(sha)
        yield

    def _merge(self, repo, pull):
        sha = pull["head"]["sha"]
        if repo.name == QUEUED:
            group = repo.enqueue(pull)
            repo.workflow(group, "ci.yml", "success", event="merge_group")
            repo.check(group, "test (3.11)", "success")
            repo.status(group, "lint", "success", "linter[bot]")
            for _ in range(_PATIENCE_HOURS):
                yield
                if repo.shown(group) in ("success", "failure"):
                    break
            assert repo.shown(group) == repo.shown(sha), f"{repo.name}#{pull['number']}: the merge group is stuck"
            repo.dequeue(group)
            self.counts["merge groups"] += 1
        repo.merge(pull)
        self.counts["merged"] += 1
        yield
        if "audit" in repo.own_runs(sha)[-1]["output"]["title"] and self._chance(0.8, "audits answered"):
            repo.review(pull, "alice", "COMMENTED", "/ave bad" if self.defective[sha] else "/ave good")
        elif self.defective[sha]:
            yield
            self.incidents.add(f"{repo.name}#{pull['number']}")
            if self._chance(0.7, "reverts"):
                repo.revert(pull["merge_commit_sha"])
            else:
                repo.label(pull, "incident")
