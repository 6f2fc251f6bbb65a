"""The posts that this server turned away. They never reach the journal, so an operator would not hear of them."""

import logging
import time
from collections import deque
from collections.abc import Collection
from typing import Any

from ave_web.problems import Problem
from streams.identity import Caller

log = logging.getLogger(__name__)

KEPT = 200
_REASON_CHARS = 500


class Refusals:
    """The latest, in memory."""

    def __init__(self) -> None:
        self._latest: deque[dict[str, Any]] = deque(maxlen=KEPT)

    def note(self, problem: Problem, caller: Caller, address: str | None) -> None:
        who = caller.label if caller.name is None else f"{caller.name} ({caller.label})"
        about = {"received_s": time.time(), "sender": f"{who} at {address}", "status": problem.status}
        for fault in problem.details.get("refused") or [{"reason": str(problem)}]:
            pool = fault.get("pool")
            if caller.pools is not None and pool not in caller.pools:
                pool = min(caller.pools, default=None)
            reason = fault["reason"][:_REASON_CHARS]
            self._latest.append(about | {"pool": pool, "subject": fault.get("subject"), "reason": reason})
        log.info("refused a post from %r: %r", about["sender"], str(problem)[:_REASON_CHARS])

    def all(self) -> list[dict[str, Any]]:
        """The newest first."""
        return list(reversed(self._latest))

    def of(self, pool: str, reader: Caller, existing: Collection[str]) -> list[dict[str, Any]]:
        """Those that name no `existing` pool are shown in every pool, to a reader who may see them all."""
        strays = reader.pools is None
        return [each for each in self.all() if each["pool"] == pool or (strays and each["pool"] not in existing)]
