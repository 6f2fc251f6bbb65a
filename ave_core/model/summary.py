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
            "false_alarms": model.fit.pairs.correlation[0].tolist(),
            "misses": model.fit.pairs.correlation[1].tolist(),
            "labelled_good": model.fit.pairs.counts[0].astype(int).tolist(),
            "labelled_defects": model.fit.pairs.counts[1].astype(int).tolist(),
        },
        "blind_share": model.fit.latent.blind,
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
    return {name: _rates(model, None, verifier.slot) for name, verifier in model.verifiers.items()}


def _rates(model: Model, task_class: str | None, slot: int) -> dict[str, float]:
    alarm, catch = model.panel.root(task_class).chances(slot)
    return {"false_alarm_rate": alarm, "miss_rate": 1.0 - catch}


def _posteriors(model: Model) -> list[dict[str, Any]]:
    """Per task class and family that has results: Beta(2, 2) plus its first attempts, then each worker's own."""
    rows: dict[tuple[str, str], dict[str, Any]] = {}
    for task_class, (table, *_) in model.evidence.reliability.tables.items():
        for slot, record in sorted(table.records.items()):
            if record.trials > 0.0:
                worker, (alpha, beta) = model.roster.workers[slot], model.outlook(task_class, 0).posterior(slot)
                new = {"task_class": task_class, "family": worker.family, "alpha": 2.0, "beta": 2.0, "workers": {}}
                row = rows.setdefault((task_class, worker.family), new)
                row["alpha"] += record.wins
                row["beta"] += record.trials - record.wins
                row["mean"] = row["alpha"] / (row["alpha"] + row["beta"])
                row["workers"][worker.id] = {"alpha": alpha, "beta": beta, "mean": alpha / (alpha + beta)}
                row["workers"][worker.id] |= {"trials": record.trials, "successes": record.wins}
    return list(rows.values())


def _verifiers(model: Model) -> dict[str, dict[str, Any]]:
    panel, fit, rows = model.panel, model.fit, {}
    for name, verifier in model.verifiers.items():
        slot, trust = verifier.slot, model.evidence.trust[name]
        scale = fit.scales.of(slot, None) if slot in fit.scales.understood else None
        rows[name] = msgspec.to_builtins(verifier) | _rates(model, None, slot)
        rows[name] |= {
            "waiting": len(verifier.waiting),
            "by_class": {one: _rates(model, one, slot) for one in fit.latent.class_rates if one is not None},
            "labelled_good": fit.pairs.counts.item(0, slot, slot),
            "labelled_defects": fit.pairs.counts.item(1, slot, slot),
            "drifted": panel.lapse[slot] >= 0.5 or bool(panel.harsher[slot]),
            "counts_as": panel.verifiers[panel.family[slot]].family,
            "distrust": panel.discount[slot],
            "probes": trust.probes,
            "probe_breaches": trust.breaches,
            "quarantined": trust.quarantined,
            "flake_rate": verifier.flake_rate() if verifier.reruns else None,
            "learned_cost": model.check_rates[slot],
            "better_scores": scale and ("lower" if scale.sign > 0.0 else "higher"),
        }
    return rows
