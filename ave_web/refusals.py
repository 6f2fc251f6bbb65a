"""The posts that this server turned away. They never reach the journal, so an operator would not hear of them."""

import logging
import time
from collections import deque
from collections.abc import Collection
from typing import Any, NamedTuple

from ave_core.events.base import RESERVED_POOL
from ave_web.problems import Problem
from streams.identity import Caller

log = logging.getLogger(__name__)

KEPT = 200
_REASON_CHARS = 500


class _Refusal(NamedTuple):
    shown: dict[str, Any]
    pools: frozenset[str] | None
    """Those that it may tell something about. None is any pool."""


def _pools_concerned(named: str | None, sender: Caller) -> frozenset[str] | None:
    """A post that names none of its sender's pools may have been meant for any of them."""
    if named is None:
        return sender.pools
    return frozenset([named]) if sender.pools is None or named in sender.pools else sender.pools | {named}


class Refusals:
    """The latest, in memory."""

    def __init__(self) -> None:
        self._latest: deque[_Refusal] = deque(maxlen=KEPT)

    def note(self, problem: Problem, caller: Caller, address: str | None) -> None:
        who = caller.label if caller.name is None else f"{caller.name} ({caller.label})"
        about = {"received_s": time.time(), "sender": f"{who} at {address}", "status": problem.status}
        for fault in problem.details.get("refused") or [{"reason": str(problem)}]:
            pool = None if fault.get("pool") == RESERVED_POOL else fault.get("pool")
            shown = about | {"pool": pool, "subject": fault.get("subject"), "reason": fault["reason"][:_REASON_CHARS]}
            self._latest.append(_Refusal(shown, _pools_concerned(pool, caller)))
        log.info("refused a post from %r: %r", about["sender"], str(problem)[:_REASON_CHARS])

    def all(self) -> list[dict[str, Any]]:
        """The newest first."""
        return [each.shown for each in reversed(self._latest)]

    def of(self, pool: str, reader: Caller, existing: Collection[str]) -> list[dict[str, Any]]:
        """A reader must hold every pool that a refusal concerns. One that concerns no `existing` pool is in each."""

        def is_shown(pools: frozenset[str] | None) -> bool:
            if pools is None:
                return reader.pools is None
            return all(map(reader.may_use, pools)) and (pool in pools or pools.isdisjoint(existing))

        return [each.shown for each in reversed(self._latest) if is_shown(each.pools)]
