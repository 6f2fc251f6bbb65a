"""The hidden truth of a world: what work arrives, which attempts are good, and what each verifier would say.

Every draw is a hash of the seed and its subject, never of the order of asking. Policies on one seed therefore meet
the same work, the same hard items and the same blind spots, and can be compared in pairs. Errors follow a probit
factor model, so that changing a correlation leaves each member's own error rates as they were.
"""

import math
from bisect import bisect
from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import blake2b
from itertools import accumulate
from statistics import NormalDist

from ave_sim.worlds.spec import RISKS, Change, TaskClass, VerifierSpec, WorkerSpec, World

_NORMAL = NormalDist()
_VALUE_SPREAD = 0.4
_LATENCY_SPREAD = 0.5
_LINEAGE_SHARE = 0.75
_ANOMALY_IF_GOOD, _ANOMALY_IF_BAD = 0.02, 0.08
HUMAN_CATCHES, HUMAN_FALSE_ALARMS = 0.93, 0.03


@dataclass(frozen=True, slots=True)
class Job:
    id: str
    task_class: TaskClass
    risk: float
    value: float
    progress: float
    probe: bool = False


@dataclass(frozen=True, slots=True)
class Product:
    """A candidate, with its truth."""

    id: str
    job: Job
    worker: WorkerSpec
    attempt: int
    good: bool


class Nature:
    def __init__(self, world: World, seed: int) -> None:
        self.world = world
        self.changes: tuple[Change, ...] = ()
        """Those in force now."""
        self._prefix = f"{seed} "

    def uniform(self, key: str) -> float:
        digest = blake2b((self._prefix + key).encode(), digest_size=6).digest()
        return (int.from_bytes(digest) + 0.5) / 2**48

    def normal(self, key: str) -> float:
        return _NORMAL.inv_cdf(self.uniform(key))

    def delay_s(self, median_s: float, key: str) -> float:
        return median_s * math.exp(_LATENCY_SPREAD * self.normal(f"delay {key}"))

    def job(self, name: str, progress: float, probe: bool = False) -> Job:
        classes = self.world.classes
        shares = [one.share for one in classes]
        if any(change.kind == "mix" for change in self.changes):
            shares.reverse()
        value = math.exp(_VALUE_SPREAD * self.normal(f"value {name}") - _VALUE_SPREAD**2 / 2)
        task_class = classes[self._pick(shares, f"class {name}")]
        risk = RISKS[self._pick(self.world.risk_mix, f"risk {name}")]
        return Job(name, task_class, risk, round(value, 2), progress, probe)

    def load(self) -> float:
        return math.prod(change.amount for change in self.changes if change.kind == "load")

    def is_silent(self, member_id: str) -> bool:
        return any(change.kind == "outage" and member_id in change.subjects for change in self.changes)

    def glitches(self, key: str) -> bool:
        return self.uniform(f"glitch {key}") < self.world.glitch_rate

    def success_chance(self, worker: WorkerSpec, task_class: str) -> float:
        chance = worker.by_class.get(task_class, worker.success)
        decline = self._decline(worker.id)
        return _NORMAL.cdf(_NORMAL.inv_cdf(chance) - decline) if decline else chance

    def produce(self, job: Job, worker: WorkerSpec, attempt: int) -> Product:
        name, shared = f"{job.id}-c{attempt}", self.world.worker_correlation
        own = _blend(shared, self.normal(f"family {job.id} {worker.family}"), self.normal(f"luck {name}"))
        trouble = _blend(self.world.difficulty, self.normal(f"difficulty {job.id}"), own)
        good = _NORMAL.cdf(trouble) < self.success_chance(worker, job.task_class.name)
        return Product(name, job, worker, attempt, good and not job.probe)

    def anomaly(self, product: Product) -> float:
        odd = self.uniform(f"anomaly {product.id}") < (_ANOMALY_IF_GOOD if product.good else _ANOMALY_IF_BAD)
        return 0.6 * odd

    def rejects(self, product: Product, verifier: VerifierSpec) -> bool:
        name = product.id
        lineage = self.normal(f"lineage {name} {verifier.lineage}")
        shared = _blend(_LINEAGE_SHARE, lineage, self.normal(f"house {name} {verifier.family}"))
        own = _blend(self.world.verifier_correlation, shared, self.normal(f"glance {name} {verifier.id}"))
        if product.job.probe and verifier.probe_catches is not None:
            return self._looks_bad(product, own, verifier.probe_catches)
        catches = verifier.by_class.get(product.job.task_class.name, verifier.catches)
        leniency = self._decline(verifier.id) + self.world.kin_leniency * (verifier.family == product.worker.family)
        looks_good = product.good or (self.world.blind_share and self.uniform(f"blind {name}") < self.world.blind_share)
        return self._looks_bad(product, own, verifier.false_alarms if looks_good else catches, leniency)

    def human_rejects(self, product: Product) -> bool:
        rate = HUMAN_FALSE_ALARMS if product.good else HUMAN_CATCHES
        return self._looks_bad(product, self.normal(f"human {product.id}"), rate)

    def _looks_bad(self, product: Product, own: float, rate: float, leniency: float = 0.0) -> bool:
        polish = _blend(self.world.difficulty, self.normal(f"polish {product.id}"), own)
        return polish < _NORMAL.inv_cdf(rate) - leniency

    def _decline(self, member_id: str) -> float:
        return sum(one.amount for one in self.changes if one.kind == "decline" and member_id in one.subjects)

    def _pick(self, weights: Sequence[float], key: str) -> int:
        running = list(accumulate(weights))
        return bisect(running, self.uniform(key) * running[-1])


def _blend(share: float, common: float, own: float) -> float:
    """A standard normal that has `share` of its variance from `common`."""
    return math.sqrt(share) * common + math.sqrt(1.0 - share) * own
