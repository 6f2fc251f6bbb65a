"""The posts that this server turned away. They never reach the journal, so an operator would not hear of them."""

import logging
import time
from collections import deque
from collections.abc import Callable
from typing import Any

from ave_web.problems import Problem
from streams.identity import Caller

log = logging.getLogger(__name__)

KEPT = 200
_REASON_CHARS = 500


class Refusals:
    """The latest, in memory. One whose pool is unknown, or does not exist, is shown in every pool."""

    def __init__(self) -> None:
        self._latest: deque[dict[str, Any]] = deque(maxlen=KEPT)

    def note(self, problem: Problem, caller: Caller, address: str | None) -> None:
        who = caller.label if caller.name is None else f"{caller.name} ({caller.label})"
        sender = f"{who} at {address}"
        faults = problem.details.get("refused") or [{"reason": str(problem)}]
        for fault in faults:
            about = {
                "pool": fault.get("pool"),
                "subject": fault.get("subject"),
                "reason": fault["reason"][:_REASON_CHARS],
            }
            self._latest.append(about | {"received_s": time.time(), "sender": sender, "status": problem.status})
        log.info("refused a post from %r: %r", sender, str(problem)[:_REASON_CHARS])

    def all(self) -> list[dict[str, Any]]:
        """The newest first."""
        return list(reversed(self._latest))

    def of(self, pool: str, hidden: Callable[[str], bool]) -> list[dict[str, Any]]:
        """`hidden` says whether another pool's belong on that pool's page alone."""
        return [each for each in self.all() if each["pool"] in (None, pool) or not hidden(each["pool"])]
