"""The closed loop: a simulated fleet that does as it is advised, and reports back after realistic delays.

    fleet = Fleet(world, seed, units)
    while batch := fleet.next_batch():
        fleet.observe(outputs_of(batch))

It deals in events alone, so that the same fleet drives an `Engine` or a journal.
"""

import heapq
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import count

from ave_core.events.base import Output
from ave_core.events.outputs import DeadLetter, EvidenceStateDelta, Recommendation, RouteDecision, VerificationPlan
from ave_sim.worlds import events
from ave_sim.worlds.events import Event
from ave_sim.worlds.nature import Job, Nature, Product
from ave_sim.worlds.observations import Observations, Routing, Ruling, Use, Window
from ave_sim.worlds.spec import HIGH_RISK, WINDOW_S, VerifierSpec, WorkerSpec, World

START = datetime(2025, 6, 3, 9, tzinfo=UTC)
STEP_S = 10.0
_OUTAGE_NOTICE_S = 300.0
_HUMAN_S, _AUDIT_S, _INCIDENT_S = 400.0, 300.0, 900.0
_LONGEST_DRAIN_S = 48 * 3600.0


@dataclass(slots=True)
class _Queue:
    """A resource that works through its orders in turn. It holds every policy to the budget, priced or not."""

    per_window: float
    free_at_s: float = 0.0

    def wait_s(self, now_s: float, cost: float) -> float:
        self.free_at_s = max(self.free_at_s, now_s) + cost / self.per_window * WINDOW_S
        return self.free_at_s - now_s


@dataclass(slots=True)
class _Review:
    product: Product
    passed: list[VerifierSpec] = field(default_factory=list)
    escalated: bool = False


class Fleet:
    """`policy` holds `PolicyUpdate` fields. Each of the `rounds` brings `units` more, once the last is settled."""

    def __init__(
        self,
        world: World,
        seed: int,
        units: int,
        policy: Event | None = None,
        *,
        pool: str = "default",
        rounds: int = 1,
    ) -> None:
        self.world, self.units, self.pool = world, units, pool
        self.nature = Nature(world, seed)
        self.seen = Observations()
        self.now_s = self.progress = 0.0
        self._total = units * rounds
        self._workers = {one.id: one for one in world.workers}
        self._verifiers = {one.id: one for one in world.verifiers}
        self._queues = {
            "review": _Queue(world.review_capacity),
            "compute": _Queue(world.compute_capacity),
            "human": _Queue(world.human_reviews_per_window * world.human_cost),
        }
        self._agenda: list[tuple[float, int, Callable[[], object]]] = []
        self._order = count()
        self._jobs: dict[str, tuple[Job, float]] = {}
        self._running: dict[tuple[str, str], int] = {}
        self._reviews: dict[str, _Review] = {}
        self._merged: set[str] = set()
        self._at_rest = False
        self._batch = events.opening(world, policy or {})
        self._after(0.0, self._arrive)

    def next_batch(self) -> list[Event]:
        """The events of the next step that has any, or a tick at a window's end. Empty once all work is settled."""
        drained_s = self.now_s - self.seen.arrivals_s
        if (self._at_rest and not self._agenda) or drained_s > _LONGEST_DRAIN_S:
            if len(self.seen.jobs) >= self._total:
                return []
            self._arrive(self.now_s)
        while not self._batch:
            self.now_s += STEP_S
            while self._agenda and self._agenda[0][0] <= self.now_s:
                heapq.heappop(self._agenda)[2]()
            if not self._batch and self.now_s % WINDOW_S == 0:
                self._batch.append({"type": "Tick"})
        batch, self._batch, self._at_rest = self._batch, [], False
        stamp = {"pool": self.pool, "at": (START + timedelta(seconds=self.now_s)).isoformat()}
        self.seen.counts["inputs"] += len(batch)
        return [event | stamp for event in batch]

    def observe(self, outputs: Iterable[Output]) -> None:
        for output in outputs:
            if isinstance(output, RouteDecision):
                self._revoke(output)
                self._on_route(output)
            elif isinstance(output, VerificationPlan) and output.candidate_id in self._reviews:
                self._revoke(output)
                for name in filter(self._verifiers.__contains__, output.verifier_ids):
                    self._check(self._reviews[output.candidate_id], self._verifiers[name])
            elif isinstance(output, Recommendation) and output.candidate_id in self._reviews:
                self._revoke(output)
                self._on_recommendation(output)
            elif isinstance(output, EvidenceStateDelta) and output.kind == "window":
                signs = output.after
                waiting = max(self._queues["review"].free_at_s - self.now_s, 0.0) / WINDOW_S
                self.seen.windows.append(Window(self.progress, self.nature.load(), waiting, signs))
                self._at_rest = not (signs["deferred"] or signs["running"] or signs["open_candidates"])
            elif isinstance(output, DeadLetter):
                self.seen.counts["dead_letters"] += 1

    def _after(self, delay_s: float, action: Callable[[], object]) -> None:
        heapq.heappush(self._agenda, (self.now_s + delay_s, next(self._order), action))

    def _send(self, event: Event) -> None:
        self._batch.append(event)

    def _spend(self, resource: str, cost: float) -> float:
        self.seen.spent[resource] += cost
        return self._queues[resource].wait_s(self.now_s, cost)

    def _arrive(self, due_s: float = 0.0) -> None:
        nature, arrived = self.nature, len(self.seen.jobs)
        self.progress = arrived % self.units / self.units
        self._apply_changes()
        name = f"wu-{arrived + 1:04d}"
        self.seen.jobs.append(nature.job(name, self.progress))
        self._offer(self.seen.jobs[-1])
        if nature.uniform(f"probe {name}") < self.world.probe_rate:
            self._offer(nature.job(f"{name}b", self.progress, probe=True))
        self.seen.arrivals_s = self.now_s
        if (arrived + 1) % self.units:
            due_s -= math.log(nature.uniform(f"gap {name}")) * WINDOW_S / (self.world.units_per_window * nature.load())
            self._after(due_s - self.now_s, partial(self._arrive, due_s))
        else:
            self.progress = 1.0

    def _offer(self, job: Job) -> None:
        self._jobs[job.id] = job, self.now_s
        self._send(events.work_unit(self.world, job))

    def _apply_changes(self) -> None:
        before, now = self.nature.changes, self.world.active(self.progress)
        self.nature.changes = now
        for change in self.world.changes if before != now else ():
            if change.kind == "outage" and (change in before) != (change in now):
                for name in change.subjects:
                    kind = "Worker" if name in self._workers else "Verifier"
                    event = {"type": kind, f"{kind.lower()}_id": name, "available": change in before}
                    self._after(_OUTAGE_NOTICE_S, partial(self._send, event))

    def _revoke(self, output: RouteDecision | VerificationPlan | Recommendation) -> None:
        for name in output.revoked_workers:
            self._running.pop((output.work_unit_id, name), None)

    def _on_route(self, decision: RouteDecision) -> None:
        if decision.work_unit_id not in self._jobs:
            return  # somebody else's, in a journal that the fleet shares
        job, _ = self._jobs[decision.work_unit_id]
        if decision.status != "routed" and not job.probe:
            (self.seen.expired if decision.status == "expired" else self.seen.deferred).add(job.id)
        for assignment in decision.assignments:
            worker, attempt = self._workers.get(assignment.worker_id), assignment.attempt
            if worker is None:
                continue
            if attempt == 1 and not job.probe:
                self.seen.routings.append(Routing(job, worker.id, self._regret(job, worker)))
            if self.nature.is_silent(worker.id):
                continue
            delay_s = self.nature.delay_s(worker.latency_s, f"{job.id} {attempt}")
            if not job.probe:
                self.seen.attempts.append(Use(self.progress, worker.id, worker.family))
                delay_s = max(delay_s, self._spend("compute", worker.cost))
            self._running[job.id, worker.id] = attempt
            self._after(delay_s, partial(self._hand_in, self.nature.produce(job, worker, attempt)))

    def _regret(self, job: Job, chosen: WorkerSpec) -> float:
        working = [one for one in self.world.workers if not self.nature.is_silent(one.id)]
        chances = {one.id: self.nature.success_chance(one, job.task_class.name) for one in working}
        return max(chances.values(), default=0.0) - chances.get(chosen.id, 0.0)

    def _hand_in(self, product: Product) -> None:
        key = product.job.id, product.worker.id
        if self._running.get(key) != product.attempt:
            return
        del self._running[key]
        event: Event = {"work_unit_id": product.job.id, "worker_id": product.worker.id}
        if not product.job.probe and self.nature.glitches(product.id):
            return self._send({"type": "AttemptEnded", **event, "reason": "infra", "attempt": product.attempt})
        if product.job.probe:
            self._send({"type": "Probe", "candidate_id": product.id})
        if anomaly := self.nature.anomaly(product):
            event["provenance_anomaly"] = anomaly
        self._reviews[product.id] = _Review(product)
        self._send({"type": "Candidate", "candidate_id": product.id, **event})

    def _check(self, review: _Review, verifier: VerifierSpec) -> None:
        if self.nature.is_silent(verifier.id):
            return
        product, seen = review.product, self.seen
        key, size = f"{product.id} {verifier.id}", product.job.task_class.review_cost
        seen.checks.append(Use(self.progress, verifier.id, verifier.family))
        if verifier.kind == "human":
            wait_s = self._spend("human", size * self.world.human_cost)
        else:
            wait_s = self._spend("review", size * verifier.cost)
            seen.review_by_unit[product.job.id] = seen.review_by_unit.get(product.job.id, 0.0) + size * verifier.cost
        verdict = "error" if self.nature.glitches(key) else "accept"
        if verdict == "accept" and self.nature.rejects(product, verifier):
            verdict = "reject"
        delay_s = max(wait_s, self.nature.delay_s(verifier.latency_s, key))
        self._after(delay_s, partial(self._answer, review, verifier, verdict))

    def _answer(self, review: _Review, verifier: VerifierSpec, verdict: str) -> None:
        product = review.product
        if verdict == "accept":
            review.passed.append(verifier)
        if not product.good and verdict != "error":
            self.seen.verdicts[verifier.id, product.job.probe, verdict == "accept"] += 1
        self._send(
            {"type": "VerificationResult", "candidate_id": product.id, "verifier_id": verifier.id, "verdict": verdict}
        )

    def _on_recommendation(self, advice: Recommendation) -> None:
        review = self._reviews[advice.candidate_id]
        product, job = review.product, review.product.job
        if advice.action == "escalate":
            if not review.escalated:
                review.escalated = True
                self.seen.counts["escalations"] += 1
                wait_s = self._spend("human", job.task_class.review_cost * self.world.human_cost)
                self._after(max(wait_s, self.nature.delay_s(_HUMAN_S, product.id)), partial(self._decide, review))
            return
        del self._reviews[product.id]
        outcome = {"type": "Outcome", "candidate_id": product.id, "good": product.good}
        if advice.audit:
            self.seen.counts["audits"] += 1
            audit = outcome | {"source": "audit"}
            self._after(self.nature.delay_s(_AUDIT_S, f"audit {product.id}"), partial(self._send, audit))
        accepted = advice.action == "accept"
        if job.probe or advice.basis in ("superseded", "cancelled"):
            self.seen.counts["accepted_probes"] += accepted
            return
        merged = accepted and job.id not in self._merged
        if merged:
            self._merged.add(job.id)
        if merged and not product.good and self.nature.uniform(f"incident {job.id}") < self.world.incident_rate:
            self.seen.incidents.append(product)
            incident = outcome | {"source": "incident"}
            self._after(self.nature.delay_s(_INCIDENT_S, f"incident {job.id}"), partial(self._send, incident))
        self.seen.duration_s = self.now_s
        by_engine = advice.basis in ("evidence", "veto")
        self.seen.rulings.append(
            Ruling(
                product,
                accepted,
                merged,
                by_engine,
                advice.p_defect,
                advice.nominal_votes,
                advice.effective_votes,
                len(review.passed),
                accepted and by_engine and _below_floor(review, advice.floor),
                self.now_s - self._jobs[job.id][1],
            )
        )

    def _decide(self, review: _Review) -> None:
        product = review.product
        if product.id in self._reviews:
            action = "reject" if _lacks_validator(review) or self.nature.human_rejects(product) else "accept"
            self._send({"type": "HumanDecision", "candidate_id": product.id, "action": action})


def _lacks_validator(review: _Review) -> bool:
    ran = {name for verifier in review.passed for name in verifier.validators}
    return not ran.issuperset(review.product.job.task_class.validators)


def _below_floor(review: _Review, stated_floor: int) -> bool:
    """Counted afresh from the verdicts given, so that the engine does not mark its own work."""
    risk = review.product.job.risk
    families = {one.family for one in review.passed} - {review.product.worker.family}
    return len(families) < max(stated_floor, 1 + (risk >= 0.25) + (risk >= HIGH_RISK)) or _lacks_validator(review)
