"""The limit on pools in use, which the engine and both runtimes hold in the same way."""

from collections.abc import Callable, Iterable, Set

from ave_core import limits
from ave_core.events.base import RESERVED_POOL


class PoolLimit:
    """A pool counts from its first input until it is known to be empty. The reserved pool never counts."""

    def __init__(self, in_use: Iterable[str] = ()) -> None:
        self.admitted = {RESERVED_POOL, *in_use}

    def would_pass(self, names: Set[str]) -> bool:
        newcomers = len(names - self.admitted)
        return newcomers > 0 and len(self.admitted) - 1 + newcomers > limits.POOLS

    def release(self, names: Iterable[str]) -> None:
        self.admitted -= set(names) - {RESERVED_POOL}

    def admit(self, name: str, empty_pools: Callable[[], Iterable[str]] = tuple) -> str | None:
        """Counts the pool, or says why its input is refused. `empty_pools` is asked only at the limit."""
        if self.would_pass({name}):
            self.release(empty_pools())
            if self.would_pass({name}):
                return f"pool: {name!r} would pass the limit of {limits.POOLS} pools in use"
        self.admitted.add(name)
        return None
