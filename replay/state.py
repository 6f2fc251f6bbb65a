"""A pool's evidence, now or as it was at an offset."""

from typing import Any

from ave_adapters.plain_text import indent, moment, pairs, show, table, wrapped
from ave_core import Engine, Pool
from ave_core.errors import AveError
from ave_core.events.base import DEFAULT_POOL, RESERVED_POOL
from ave_core.pool import ENGINE_VERSION
from replay.walking import choose_pools, engine_at, walk_steps
from streams.journal import JournalReader, nearest_fold

_MATRIX_VERIFIERS = 12


def state(reader: JournalReader, pool: str | None = None, offset: int | None = None) -> dict[str, Any]:
    """The pool's report as it stood before the input at `offset`, which by default is the next to come.

    Where another engine version decided up to there, `notes` says so.
    """
    found, notes = pool_at(reader, only_pool(reader, pool), offset)
    return found.report() | {"notes": notes}


def pool_at(reader: JournalReader, pool: str, offset: int | None) -> tuple[Pool, list[str]]:
    """The pool itself, to be read and not stepped, with the `notes`."""
    end = reader.end(pool)
    offset = end if offset is None else offset
    if not 0 <= offset <= end:
        raise AveError(f"pool {pool!r} has a state at offsets 0 to {end}: the evidence before that input")
    if offset == 0:
        return Engine().pool(pool), []
    fold = nearest_fold(reader, pool, offset)
    if fold.offset < offset:
        fold = next((at for at, step in walk_steps(reader, pool, offset, fold) if step.offset + 1 == offset), fold)
    if fold.pool is None or fold.offset != offset:
        raise AveError(f"the records of pool {pool!r} end before offset {offset}")
    if (engine := engine_at(reader, pool, offset - 1)) == ENGINE_VERSION:
        return fold.pool, []
    return fold.pool, [
        f"Engine {engine} decided up to here. This is its evidence as engine {ENGINE_VERSION} weighs it."
    ]


def only_pool(reader: JournalReader, named: str | None) -> str:
    """The named pool, or else the only one, or `default`."""
    if named is not None:
        return choose_pools(reader, named)[0]
    pools = reader.pools()
    real = [pool for pool in pools if pool != RESERVED_POOL] or pools
    if len(real) == 1 or DEFAULT_POOL in real:
        return real[0] if len(real) == 1 else DEFAULT_POOL
    raise AveError(f"choose a pool: {', '.join(map(repr, real))}" if real else "the journal is empty")


def render(report: dict[str, Any]) -> str:
    """What `state` returned, for a person."""
    when = "" if report.get("time_s") is None else f", {moment(report['time_s'])}"
    lines = [f"Pool {show(report['pool'])} before offset {report['offset']}{when}, preset {report['policy']['preset']}"]
    lines += [f"Note: {show(note)}" for note in report.get("notes", ())]
    for title, section in _SECTIONS.items():
        if body := section(report):
            lines += ["", title, *indent(body)]
    return "\n".join(lines)


def _picked(report: dict[str, Any], *keys: str) -> str:
    return pairs({key.replace("_", " "): report[key] for key in keys})


def _work(report: dict[str, Any]) -> list[str]:
    now = _picked(report, "open_units", "running", "deferred", "infeasible", "open_candidates", "escalated", "held")
    return [f"now: {now}", f"so far: {show(report['counts'])}"]


def _prices(report: dict[str, Any]) -> list[str]:
    rows = []
    for name, price in report["prices"].items():
        capacity = report["policy"][f"{name}_capacity"]
        rows.append([name, price, report["utilization"][name], "unlimited" if capacity is None else capacity])
    return [
        *table(["resource", "price", "utilization", "capacity"], rows),
        _picked(report, "verification_debt", "temperature"),
    ]


def _concentration(report: dict[str, Any]) -> list[str]:
    shares = {side: dict(sorted(report[f"{side}_shares"].items())) for side in ("worker", "verifier")}
    return [f"{side} families, HHI {show(report[f'{side}_concentration'])}: {show(shares[side])}" for side in shares]


def _posteriors(report: dict[str, Any]) -> list[str]:
    rows = []
    for row in sorted(report["posteriors"], key=lambda row: (row["task_class"], -row["mean"])):
        means = {name: worker["mean"] for name, worker in row["workers"].items()}
        rows.append([row["task_class"], row["family"], row["mean"], row["alpha"], row["beta"], means])
    return table(["class", "family", "mean", "alpha", "beta", "each worker's mean"], rows) if rows else []


def _verifiers(report: dict[str, Any]) -> list[str]:
    keys = ("family", "counts_as", "checks", "miss_rate", "false_alarm_rate", "probe_breaches", "quarantined")
    rows = [[name, *map(row.get, keys)] for name, row in report["verifiers"].items()]
    heads = ["verifier", *(key.replace("_", " ") for key in keys)]
    return [*table(heads, rows), _picked(report, "nominal_votes", "effective_votes", "calibration")] if rows else []


def _correlation(report: dict[str, Any]) -> list[str]:
    names, misses, alarms = map(report["correlation"].get, ("verifier_ids", "misses", "false_alarms"))
    places = range(len(names))
    if len(names) < 2:
        return []
    if len(names) <= _MATRIX_VERIFIERS:
        rows = [[names[i], *(f"{(misses if j > i else alarms)[i][j]:.2f}" for j in places)] for i in places]
        return ["misses above the diagonal, false alarms below", *table(["", *names], rows)]
    ranked = sorted(((i, j) for i in places for j in range(i)), key=lambda pair: -misses[pair[0]][pair[1]])
    rows = [[names[j], names[i], misses[i][j], alarms[i][j]] for i, j in ranked[:_MATRIX_VERIFIERS]]
    return ["the most correlated pairs; --json lists all", *table(["verifier", "with", "misses", "false alarms"], rows)]


def _escapes(report: dict[str, Any]) -> list[str]:
    rows = []
    audits = report["audits"]
    recent = {"recent": audits["recent"]} if audits["recent"]["accepted"] < audits["overall"]["accepted"] else {}
    for band, row in (audits["by_risk"] | {"all": audits["overall"]} | recent).items():
        if row["accepted"]:
            interval = " to ".join(map(show, row["interval"])) if row["interval"] else row["interval_withheld"]
            rows.append([band, *map(row.get, ("accepted", "answered", "escapes", "incidents", "rate")), interval])
    return table(["risk", "accepted", "audited", "escapes", "incidents", "rate", "interval"], rows) if rows else []


def _targets(report: dict[str, Any]) -> list[str]:
    gate = report["gate"]
    keys = ("side", "scope", "target", "status", "labels", "limit", "share", "within_reach", "estimated_rate")
    heads = ["to", "work", "target", "status", "labels", "p_defect limit", "share", "within reach", "wrong so far"]
    rows = [list(map(row.get, keys)) for row in gate["targets"]]
    changes = [f"Changed: {change['text']}." for change in gate["changes"]]
    sentences = [line for text in gate["summary"] + changes for line in wrapped(text, rest="  ")]
    return [*table(heads, rows), *sentences] if rows else []


def _gaps(report: dict[str, Any]) -> list[str]:
    keys = ("worker_id", "family", "risk", "floor", "independent_families")
    rows = [list(map(gap.get, keys)) for gap in report["independence_gaps"]]
    return table(["worker", "family", "risk", "floor", "independent families"], rows) if rows else []


def _archive(report: dict[str, Any]) -> list[str]:
    niches: dict[tuple[str, str], list[dict[str, Any]]] = {}
    for cell in report["archive"]:
        niches.setdefault((cell["task_class"], cell["risk"]), []).append(cell)
    rows = []
    for niche, cells in sorted(niches.items()):
        best = max(cells, key=lambda cell: cell["quality"])
        others = sorted({cell["worker_id"] for cell in cells} - {best["worker_id"]})
        rows.append([*niche, len(cells), best["worker_id"], best["quality"], best["verifier_ids"], others])
    return table(["class", "risk", "cells", "best worker", "quality", "its panel", "others"], rows) if rows else []


def _generations(report: dict[str, Any]) -> list[str]:
    rows = [
        [one["generation"], name, axis["planned"]["hhi"], axis["realised"]["hhi"], axis["drift"], axis["trend"]]
        for one in report["cohorts"]["generations"]
        for name, axis in one["axes"].items()
    ]
    return table(["generation", "axis", "planned HHI", "realised HHI", "drift", "trend"], rows) if rows else []


_SECTIONS = {
    "Work": _work,
    "Deciding with no person": _targets,
    "Prices": _prices,
    "Concentration": _concentration,
    "Worker reliability": _posteriors,
    "Verifier reliability": _verifiers,
    "Error correlation": _correlation,
    "Specialist archive": _archive,
    "Cohort diversity": _generations,
    "Escapes among accepted candidates": _escapes,
    "Where too few independent verifiers exist": _gaps,
}
