"""What is believed of workers and verifiers, as plain data for people."""

from typing import Any

import msgspec

from ave_core.model.archive import AXES
from ave_core.model.model import Model
from ave_core.records import RISK_BANDS


def evidence_summary(model: Model) -> dict[str, Any]:
    return {
        "posteriors": _posteriors(model),
        "verifiers": _verifiers(model),
        "correlation": {
            "verifier_ids": list(model.verifiers),
            "false_alarms": model.panels.overlap.correlation[0].tolist(),
            "misses": model.panels.overlap.correlation[1].tolist(),
        },
        "archive": [
            {"task_class": task_class, "risk": RISK_BANDS[band], **dict(zip(AXES, cell, strict=True))}
            | {"worker_id": elite.worker_id, "verifier_ids": list(elite.panel), "quality": elite.quality}
            for (task_class, band), cells in model.evidence.archive.niches.items()
            for cell, elite in cells.items()
        ],
    }


def probe_signs(model: Model) -> dict[str, Any]:
    """The model's part of a window's vital signs."""
    trusts = model.evidence.trust.values()
    return {
        "probes": sum(trust.probes for trust in trusts),
        "probe_breaches": sum(trust.breaches for trust in trusts),
    }


def error_rates(model: Model) -> dict[str, Any]:
    alarms, misses = model.panels.rates(None)[0].tolist()
    return {
        name: {"false_alarm_rate": alarm, "miss_rate": miss}
        for name, alarm, miss in zip(model.verifiers, alarms, misses, strict=True)
    }


def _posteriors(model: Model) -> list[dict[str, Any]]:
    """Per task class and family that has results: Beta(2, 2) plus its first attempts, then each worker's own."""
    rows: dict[tuple[str, str], dict[str, Any]] = {}
    for task_class, (table, *_) in model.evidence.reliability.tables.items():
        for worker, trials, wins in zip(model.roster.workers, table.trials.tolist(), table.wins.tolist(), strict=False):
            if trials > 0.0:
                new = {"task_class": task_class, "family": worker.family, "alpha": 2.0, "beta": 2.0, "workers": {}}
                row = rows.setdefault((task_class, worker.family), new)
                row["alpha"] += wins
                row["beta"] += trials - wins
                row["mean"] = row["alpha"] / (row["alpha"] + row["beta"])
                alpha, beta = table.posterior(worker.slot)
                row["workers"][worker.id] = {"alpha": alpha, "beta": beta, "mean": alpha / (alpha + beta)}
                row["workers"][worker.id] |= {"trials": trials, "successes": wins}
    return list(rows.values())


def _verifiers(model: Model) -> dict[str, dict[str, Any]]:
    panels, rows = model.panels, {}
    overall = panels.overall
    by_class = {name: panels.rates(name)[0].T.tolist() for name in model.fit.classes if name is not None}
    for name, verifier in model.verifiers.items():
        slot, trust = verifier.slot, model.evidence.trust[name]
        rows[name] = msgspec.to_builtins(verifier) | {
            "waiting": len(verifier.waiting),
            "false_alarm_rate": overall[slot][0],
            "miss_rate": overall[slot][1],
            "by_class": {c: {"false_alarm_rate": r[slot][0], "miss_rate": r[slot][1]} for c, r in by_class.items()},
            "labelled_good": model.fit.count.item(0, slot),
            "labelled_defects": model.fit.count.item(1, slot),
            "drifted": bool(model.fit.drifted[slot]),
            "counts_as": panels.verifiers[panels.overlap.group[slot].bit_length() - 1].family,
            "distrust": trust.discount(),
            "probes": trust.probes,
            "probe_breaches": trust.breaches,
            "quarantined": trust.quarantined,
            "flake_rate": verifier.flake_rate() if verifier.reruns else None,
        }
    return rows
