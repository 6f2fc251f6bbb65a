"""The endpoints that the adapter uses, each with the names of its operation and schemas in githubkit."""

import importlib
import inspect
from collections import namedtuple
from functools import cache

from tests.adapters.github.standin.world import AVE_APP, user

Endpoint = namedtuple("Endpoint", "name method path operation answer body key as_app serve")
Call = namedtuple("Call", "api repo query body by_token")
TOKEN_OWNER = "ave-machine"
ALL = []


class Refusal(Exception):
    """A status and a message."""


def endpoint(route, operation, answer, body=None, key=None, as_app=False):
    method, path = route.replace(" ~", " /repos/{owner}/{repo}").split()

    def register(serve):
        ALL.append(Endpoint(serve.__name__, method, path, operation, answer, body, key, as_app, serve))

    return register


@cache
def parameters(endpoint):
    """The query parameters that GitHub publishes for it. Its method and path must be the published ones too."""
    group, name = endpoint.operation.split(".")
    module = importlib.import_module(f"githubkit_schemas.v2022_11_28.rest.{group}")
    method = getattr(getattr(module, f"{group.title()}Client"), name)
    assert f"{endpoint.method} {endpoint.path.replace(':.+', '')}" in map(str.strip, method.__doc__.splitlines())
    named = inspect.signature(method).parameters.values()
    return {each.name.rstrip("_") for each in named if each.kind is each.KEYWORD_ONLY} - {"headers", "stream", "data"}


def _pull(call, number):
    if int(number) not in call.repo.pulls:
        raise Refusal(404, "Not Found")
    return call.repo.pulls[int(number)]


@endpoint("GET /app", "apps.get_authenticated", "Integration", as_app=True)
def app(call):
    return AVE_APP


@endpoint("GET /user", "users.get_authenticated", "PublicUser")
def own_user(call):
    return user(TOKEN_OWNER)


@endpoint("GET ~/installation", "apps.get_repo_installation", "Installation", as_app=True)
def installation(call):
    return {"id": 7}


@endpoint(
    "POST /app/installations/{installation_id}/access_tokens",
    "apps.create_installation_access_token",
    "InstallationToken",
    "AppInstallationsInstallationIdAccessTokensPostBody",
    as_app=True,
)
def access_token(call, installation_id):
    return {"token": call.api.new_token()}


@endpoint("GET ~", "repos.get", "FullRepository")
def repository(call):
    return call.repo.data


@endpoint("GET ~/branches/{branch}", "repos.get_branch", "BranchWithProtection")
def get_branch(call, branch):
    checks = call.repo.required_checks
    return {"protection": {"required_status_checks": {"contexts": [c["context"] for c in checks], "checks": checks}}}


@endpoint("GET ~/rules/branches/{branch}", "repos.get_branch_rules", "[RepositoryRuleDetailedOneof8]")
def rules(call, branch):
    return [{"type": "required_status_checks", "parameters": {"required_status_checks": call.repo.ruleset_checks}}]


@endpoint("GET ~/pulls", "pulls.list", "[PullRequestSimple]")
def list_pulls(call):
    pulls = [pull for pull in call.repo.pulls.values() if call.query.get("state", "open") in ("all", pull["state"])]
    order = "updated_at" if call.query.get("sort") == "updated" else "created_at"
    return sorted(pulls, key=lambda pull: pull[order], reverse=call.query.get("direction", "desc") == "desc")


@endpoint("GET ~/pulls/{pull_number}", "pulls.get", "PullRequest")
def get_pull(call, pull_number):
    return _pull(call, pull_number)


@endpoint("GET ~/pulls/{pull_number}/files", "pulls.list_files", "[DiffEntry]")
def files(call, pull_number):
    return call.repo.files[int(pull_number)][:3000]


@endpoint("GET ~/pulls/{pull_number}/reviews", "pulls.list_reviews", "[PullRequestReview]")
def reviews(call, pull_number):
    return call.repo.reviews[int(pull_number)]


@endpoint(
    "POST ~/pulls/{pull_number}/requested_reviewers",
    "pulls.request_reviewers",
    "PullRequestSimple",
    lambda body: f"ReposOwnerRepoPullsPullNumberRequestedReviewersPostBodyAnyof{int(not body.get('reviewers'))}",
)
def request_review(call, pull_number):
    pull, logins = _pull(call, pull_number), call.body.get("reviewers", [])
    if any(login == pull["user"]["login"] or not (login in call.repo.writers or "[bot]" in login) for login in logins):
        raise Refusal(422, "Reviews may only be requested from collaborators.")
    call.repo.review_requests += [(pull["number"], name) for name in logins + call.body.get("team_reviewers", [])]
    return pull


@endpoint(
    "GET ~/collaborators/{username}/permission",
    "repos.get_collaborator_permission_level",
    "RepositoryCollaboratorPermission",
)
def permission(call, username):
    return {"permission": "write" if username in call.repo.writers else "read"}


@endpoint("GET ~/commits", "repos.list_commits", "[Commit]")
def commits(call):
    return [each for each in call.repo.commits[::-1] if each["commit"]["committer"]["date"] >= call.query["since"]]


@endpoint("GET ~/commits/{commit_sha}/pulls", "repos.list_pull_requests_associated_with_commit", "[PullRequestSimple]")
def commit_pulls(call, commit_sha):
    if not any(each["sha"] == commit_sha for each in call.repo.commits):
        raise Refusal(422, "No commit found for SHA")
    return [call.repo.pulls[call.repo.landed[commit_sha]]] if commit_sha in call.repo.landed else []


@endpoint("GET ~/git/matching-refs/{ref:.+}", "git.list_matching_refs", "[GitRef]")
def refs(call, ref):
    return [{"ref": name, "object": {"sha": sha}} for sha, name in call.repo.groups.items() if f"refs/{ref}" in name]


@endpoint(
    "GET ~/commits/{ref}/check-runs",
    "checks.list_for_ref",
    "ReposOwnerRepoCommitsRefCheckRunsGetResponse200",
    key="check_runs",
)
def check_runs(call, ref):
    runs = call.repo.check_runs[ref]
    if call.query.get("filter") != "all":
        runs = list({(run["check_suite"]["id"], run["name"]): run for run in runs}.values())
    return runs[::-1]


@endpoint(
    "POST ~/check-runs",
    "checks.create",
    "CheckRun",
    lambda body: f"ReposOwnerRepoCheckRunsPostBodyOneof{int(body.get('status') != 'completed')}",
)
def create_check(call):
    if call.by_token:
        raise Refusal(403, "You must authenticate via a GitHub App.")
    body = dict(call.body)
    return call.repo.check(body.pop("head_sha"), body.pop("name"), body.pop("conclusion", None), AVE_APP, **body)


@endpoint(
    "PATCH ~/check-runs/{check_run_id}",
    "checks.update",
    "CheckRun",
    lambda body: f"ReposOwnerRepoCheckRunsCheckRunIdPatchBodyAnyof{int(body.get('status') != 'completed')}",
)
def update_check(call, check_run_id):
    run = call.repo.check_run_by_id[int(check_run_id)]
    assert run["app"] is AVE_APP and not call.by_token
    # GitHub answers a request to reopen a completed run, and leaves it completed.
    run |= {key: value for key, value in call.body.items() if key != "status"}
    if "conclusion" in call.body:
        call.repo.finish(run, call.body["conclusion"])
    return run


@endpoint("GET ~/commits/{ref}/statuses", "repos.list_commit_statuses_for_ref", "[Status]")
def statuses(call, ref):
    return call.repo.statuses[ref]


@endpoint("POST ~/statuses/{sha}", "repos.create_commit_status", "Status", "ReposOwnerRepoStatusesShaPostBody")
def create_status(call, sha):
    assert len(call.body["description"]) <= 140
    return call.repo.status(sha, creator=TOKEN_OWNER, **call.body)


@endpoint(
    "GET ~/actions/runs",
    "actions.list_workflow_runs_for_repo",
    "ReposOwnerRepoActionsRunsGetResponse200",
    key="workflow_runs",
)
def workflow_runs(call):
    return call.repo.runs_on[call.query["head_sha"]][::-1]


@endpoint("GET ~/actions/runs/{run_id}/attempts/{attempt_number}", "actions.get_workflow_run_attempt", "WorkflowRun")
def attempt(call, run_id, attempt_number):
    return call.repo.attempts[int(run_id), int(attempt_number)]


@endpoint("POST ~/actions/runs/{run_id}/rerun-failed-jobs", "actions.re_run_workflow_failed_jobs", "EmptyObject")
def rerun(call, run_id):
    run = call.repo.workflow_runs[int(run_id)]
    if run["status"] != "completed":
        raise Refusal(403, "This workflow is already running")
    call.repo.reruns.append(run)
    call.repo.rerun(run)
    return {}


@endpoint(
    "GET ~/actions/workflows/{workflow_id}/runs",
    "actions.list_workflow_runs",
    "ReposOwnerRepoActionsWorkflowsWorkflowIdRunsGetResponse200",
    key="workflow_runs",
)
def dispatched_runs(call, workflow_id):
    since = call.query["created"].removeprefix(">=")
    return [
        run for run in call.repo.dispatched[::-1] if run["path"].endswith(workflow_id) and run["created_at"] >= since
    ]


@endpoint(
    "POST ~/actions/workflows/{workflow_id}/dispatches",
    "actions.create_workflow_dispatch",
    None,
    "ReposOwnerRepoActionsWorkflowsWorkflowIdDispatchesPostBody",
)
def dispatch(call, workflow_id):
    call.repo.dispatch(workflow_id, call.body["inputs"]["sha"], call.body["ref"])
