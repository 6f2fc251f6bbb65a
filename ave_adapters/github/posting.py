"""Makes AVE's check on a commit show what it should: a check run from an App, or a commit status from a token."""

import re
from typing import Any

from ave_adapters.github.checks import Check
from ave_adapters.github.client import Client
from ave_adapters.github.payloads import CheckRun, Status, login_of

_STAMP = re.compile(r" ?\[([0-9a-f]+):(\d{1,18})\]\Z")
_STATUS_STATES = {"success": "success", "failure": "failure", "pending": "pending", "cancelled": "error"}


class Poster:
    """Each post carries a stamp: the journal, and how far into it the poster had read.

    A node that has been replaced, and does not know it yet, finds a later stamp than its own and leaves the check.
    """

    def __init__(self, client: Client, name: str, origin: str, offset: int) -> None:
        self._client, self._name, self._origin, self._offset = client, name, origin, offset
        self._stamp = f"[{origin}:{offset}]"

    async def show(self, repository: str, sha: str, check: Check, posted: CheckRun | Status | None) -> None:
        if posted is None and check.state == "cancelled":
            return
        if self._client.is_app:
            await self._check_run(repository, sha, check, posted if isinstance(posted, CheckRun) else None)
        else:
            await self._status(repository, sha, check, posted if isinstance(posted, Status) else None)

    def _is_newer(self, stamped: str | None) -> bool:
        stamp = _STAMP.search(stamped or "")
        return stamp is not None and stamp[1] == self._origin and int(stamp[2]) > self._offset

    async def _check_run(self, repository: str, sha: str, check: Check, posted: CheckRun | None) -> None:
        conclusion: str | None = check.state
        if check.state == "pending":
            # GitHub does not reopen a completed check run. This conclusion blocks a merge just as well.
            conclusion = "action_required" if posted and posted.conclusion else None
        summary = check.summary or check.title
        if posted is not None:
            shown = posted.conclusion, posted.output.title, posted.output.summary
            if shown == (conclusion, check.title, summary) or self._is_newer(posted.external_id):
                return
        body: dict[str, Any] = {"external_id": self._stamp, "output": {"title": check.title, "summary": summary}}
        body |= {"status": "completed", "conclusion": conclusion} if conclusion else {"status": "in_progress"}
        if check.url:
            body["details_url"] = check.url
        if posted is not None:
            updated = await self._client.write("PATCH", repository, f"/check-runs/{posted.id}", body)
            if updated.get("conclusion") == conclusion:
                return
        # Should GitHub keep a run's old conclusion, a later run of the same name replaces it.
        await self._client.write("POST", repository, "/check-runs", body | {"name": self._name, "head_sha": sha})

    async def _status(self, repository: str, sha: str, check: Check, posted: Status | None) -> None:
        state = _STATUS_STATES[check.state]
        if posted is not None and login_of(posted.creator) == await self._client.own_name():
            shown = posted.state, _STAMP.sub("", posted.description or ""), posted.target_url
            if shown == (state, check.title, check.url) or self._is_newer(posted.description):
                return
        body = {"context": self._name, "state": state, "description": f"{check.title} {self._stamp}"}
        await self._client.write("POST", repository, f"/statuses/{sha}", body | {"target_url": check.url})
