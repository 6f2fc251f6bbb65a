"""The demo's fleet: a pool with an escape target, a reviewer that goes lenient, and a late surge of work."""

from dataclasses import replace

from ave_sim.worlds.catalog import DEMO
from ave_sim.worlds.fleet import Fleet
from ave_sim.worlds.nature import Nature, Product
from ave_sim.worlds.spec import Change

ESCAPE_TARGET, FALSE_REJECT_TARGET = 0.05, 0.15
RUNS_ON_EVERY_PUSH = "fjord-review"
_VERIFIERS = ("ci", "lint", "atlas-review", "birch-review", "fjord-review", "maintainer")

WORLD = replace(
    DEMO,
    verifiers=tuple(replace(one, capacity=None) for one in DEMO.verifiers if one.id in _VERIFIERS),
    changes=(
        Change("decline", 0.42, 0.68, (RUNS_ON_EVERY_PUSH,), 3.0),
        Change("load", 0.8, 0.92, amount=3.0),
        Change("load", 0.92, amount=0.6),
    ),
    risk_mix=(0.6, 0.33, 0.05, 0.02),
    incident_rate=0.6,
    review_capacity=60.0,
    human_reviews_per_window=16.0,
)


class _CarefulPeople(Nature):
    def human_rejects(self, product: Product) -> bool:
        return not product.good


def demo_fleet(seed: int, units: int, pool: str, rounds: int) -> Fleet:
    policy = {"seed": seed, "escape_target": ESCAPE_TARGET, "false_reject_target": FALSE_REJECT_TARGET}
    fleet = Fleet(WORLD, seed, units, policy, pool=pool, rounds=rounds)
    fleet.nature = _CarefulPeople(WORLD, seed)
    return fleet
