"""The engine in memory: any number of pools behind one call."""

from ave_core import limits
from ave_core.events.base import DEFAULT_POOL, RESERVED_POOL, Output
from ave_core.events.parsing import Refusal, parse_event, raw_bytes
from ave_core.history import MemoryHistory
from ave_core.pool import Pool


class Engine:
    """Folds events into advice. The same events and seed give the same outputs.

    Workers who know the seed can foresee their verifiers and audits. The runtimes draw a secret one; a
    program that embeds the engine passes its own, here or in a `PolicyUpdate`.
    """

    def __init__(self, seed: int = 0) -> None:
        self._seed = seed
        self.pools: dict[str, Pool] = {}

    def pool(self, name: str = DEFAULT_POOL) -> Pool:
        found = self.pools.get(name)
        if found is None:
            found = self.pools[name] = Pool(name, self._seed, MemoryHistory())
        return found

    def handle(self, event: object) -> list[Output]:
        """Takes a model, a plain dict or JSON text. Bad input gives a `DeadLetter` and changes nothing."""
        item = parse_event(event)
        pool = self.pools.get(item.pool)
        crowded = len(self.pools) >= limits.POOLS and item.pool != RESERVED_POOL
        if crowded and (pool is None or not pool.in_use) and self._pools_in_use() >= limits.POOLS:
            item, pool = Refusal(f"pool: the limit of {limits.POOLS} pools in use is reached", raw_bytes(event)), None
        return (pool or self.pool(item.pool)).step((item,))

    def _pools_in_use(self) -> int:
        return sum(pool.in_use for pool in self.pools.values())
