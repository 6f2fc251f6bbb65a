"""Enters an attempt's result in its worker's record, and in the archive."""

from typing import Any

from ave_core.model.archive import LEAST_TRIALS, Elite, cell_of
from ave_core.model.model import Model
from ave_core.model.reliability import Record, faded, spread_of
from ave_core.records import Attempt, CandidateStatus, Case, Unit, known_bad, risk_band

Change = tuple[dict[str, Any], dict[str, Any]]


def credit(
    model: Model, task_class: str, attempt: Attempt, earlier: float | None, earlier_age: int, success: float | None
) -> Change:
    """Replaces what an attempt has added to its worker's record. A version that has gone keeps no record."""
    worker = model.workers.get(attempt.worker_id)
    before: dict[str, Any] = {"worker_id": attempt.worker_id, "version": attempt.version, "task_class": task_class}
    after = before.copy()
    if worker is None or worker.epoch != attempt.epoch:
        return before, after
    reliability, outlook = model.evidence.reliability, model.outlook(task_class, attempt.depth)
    table = reliability.open(task_class, model.depth(attempt.depth))
    _describe(before, *outlook.posterior(worker.slot))
    wins = trials = 0.0
    if earlier is not None:
        trials = -faded(max(table.fitted_age - earlier_age, 0)) if model.on["fading"] else -1.0
        wins = trials * earlier
    if success is not None:
        wins, trials, table.age, reliability.fresh = wins + success, trials + 1.0, table.age + 1, reliability.fresh + 1
    table.whole.add(wins, trials)
    (table.records.get(worker.slot) or table.records.setdefault(worker.slot, Record())).add(wins, trials)
    outlook.update(worker.slot, table)
    _describe(after, *outlook.posterior(worker.slot))
    if reliability.is_due(table):
        reliability.publish(model.on["fading"])
        model.drop("abilities")
    return before, after


def rescued(model: Model, unit: Unit, attempt: Attempt, success: float, expected: float) -> None:
    workers = model.workers
    for family in dict.fromkeys(workers[name].family for name in unit.failed_workers if name in workers):
        model.evidence.reliability.record_rescue(family, attempt.family, success, expected)


def archive_result(model: Model, case: Case, record: Record, posterior: dict[str, Any]) -> None:
    archive, worker = model.evidence.archive, model.workers[case.spec.worker_id]
    niche, accepted = (case.task_class, risk_band(case.risk)), case.status is CandidateStatus.ACCEPTED
    if not (archive.niches.get(niche) or accepted):
        return
    quality = posterior["mean"] - spread_of(posterior["alpha"], posterior["beta"])
    archive.rescore(niche, worker.id, quality, record.trials)
    if accepted and record.trials >= LEAST_TRIALS and not known_bad(case):
        panel = tuple([name for name, vote in case.votes.items() if vote.asked and vote.rejects is False])
        kinds: set[str] = {model.verifiers[name].kind for name in panel}
        cell = cell_of(worker, case.arrived_s - case.attempt.started_s, worker.cost / model.roster.typical_cost, kinds)
        archive.offer(niche, cell, Elite(worker.id, panel, quality, record.trials))


def _describe(record: dict[str, Any], alpha: float, beta: float) -> None:
    record["alpha"], record["beta"], record["mean"] = alpha, beta, alpha / (alpha + beta)
