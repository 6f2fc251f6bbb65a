"""The engine in memory: any number of pools behind one call."""

from ave_core.events.base import DEFAULT_POOL, Output
from ave_core.events.parsing import Refusal, parse_event, raw_bytes
from ave_core.history import MemoryHistory
from ave_core.pool import Pool
from ave_core.pool_limit import PoolLimit


class Engine:
    """Folds events into advice. The same events and seed give the same outputs.

    Workers who know the seed can foresee their verifiers and audits. The runtimes draw a secret one; a
    program that embeds the engine passes its own, here or in a `PolicyUpdate`.
    """

    def __init__(self, seed: int = 0) -> None:
        self._seed = seed
        self.pools: dict[str, Pool] = {}
        self._limit = PoolLimit()

    def pool(self, name: str = DEFAULT_POOL) -> Pool:
        found = self.pools.get(name)
        if found is None:
            found = self.pools[name] = Pool(name, self._seed, MemoryHistory())
            self._limit.admitted.add(name)
        return found

    def handle(self, event: object) -> list[Output]:
        """Takes a model, a plain dict or JSON text. Bad input gives a `DeadLetter` and changes nothing."""
        item = parse_event(event)
        if item.pool not in self._limit.admitted and (refusal := self._limit.admit(item.pool, self._empty_pools)):
            item = Refusal(refusal, raw_bytes(event))
        return (self.pools.get(item.pool) or self.pool(item.pool)).step((item,))

    def _empty_pools(self) -> list[str]:
        return [name for name in self._limit.admitted if name in self.pools and not self.pools[name].in_use]
