"""All that the model has learned, as plain data that a checkpoint stores."""

from typing import Any

import numpy as np
from msgspec import Struct, field

from ave_core.model.archive import Archive
from ave_core.model.costs import Cost
from ave_core.model.gate.audits import Audits, audits_from_format_1
from ave_core.model.gate.gate import Gate
from ave_core.model.ledger import Answer, Ledger, Row
from ave_core.model.reliability import Record, Reliability, Table
from ave_core.model.trust import Agreement, Standing, Trust


class Typical(Struct):
    """Running means of the work seen, which make prices independent of the operator's units."""

    units: int = 0
    value: float = 1.0
    review_cost: float = 1.0
    compute_cost: float = 1.0
    checks: float = 2.0
    """Review spent on a candidate, in checks of the typical cost."""
    answer_s: float | None = None


class Evidence(Struct):
    reliability: Reliability = field(default_factory=Reliability)
    archive: Archive = field(default_factory=Archive)
    ledger: Ledger = field(default_factory=Ledger)
    trust: dict[str, Trust] = {}
    audits: Audits = field(default_factory=Audits)
    gate: Gate = field(default_factory=Gate)
    typical: Typical = field(default_factory=Typical)
    check_costs: dict[str, Cost] = {}
    attempt_costs: dict[str, Cost] = {}
    wide_panels: int = 0
    wide_splits: float = 0.0
    """Candidates that many verifiers judged, and the sum of the chances that two of them differed."""
    judged: int = 0
    standings_at: int = 0
    levels_at: int = 0
    """Candidates judged, and how many there were when decisions last saw the verifiers' standings, and the levels."""


def from_format_1(state: dict[str, Any]) -> dict[str, Any]:
    """The evidence in a checkpoint of releases 0.1, decoded without types, in today's shape."""
    old, ledger = state["reliability"], state["ledger"]
    tables = {name: [_table(table) for table in tables] for name, tables in old["tables"].items()}
    reliability = Reliability(tables, old["rescues"], fitted=state["audits"]["judged"])
    rows = {key: _row(*row) for key, row in ledger["rows"].items()}
    pending = {key: row and _row(*row) for key, row in ledger["pending"].items()}
    levels = {row.task_class: reliability.defect_odds(row.task_class) for row in rows.values()}
    return {name: state[name] for name in ("archive", "typical")} | {
        "audits": audits_from_format_1(state["audits"]),
        "reliability": reliability,
        "ledger": Ledger(rows, pending, ledger["serial"], list(levels.items())),
        "trust": {name: _trust(trust) for name, trust in state["trust"].items()},
        "judged": state["audits"]["judged"],
    }


def _table(old: dict[str, Any]) -> Table:
    wins, trials = (np.frombuffer(old[name], "<f8").tolist() for name in ("wins", "trials"))
    records = {
        slot: Record(*results, *results) for slot, results in enumerate(zip(wins, trials, strict=True)) if results[1]
    }
    return Table(records, Record(*[old["all_wins"], old["all_trials"]] * 2), old["age"], old["age"])


def _row(
    task_class: str | None, good: bool, names: list[str], marks: list[int], serial: int, probe: bool, *_: Any
) -> Row:
    """A mark was twice the verifier's epoch, plus one for a rejection."""
    answers = [Answer(name, mark // 2, mark % 2 == 1) for name, mark in zip(names, marks, strict=True)]
    return Row(task_class, good, answers, serial, probe)


def _trust(old: dict[str, Any]) -> Trust:
    """A stray miss counted a quarter, and the record on defects counted misses."""
    on_good, alarms, on_defects, misses = old["peers"]["sums"] or [0.0] * 4
    standing = Agreement(on_good, alarms), Agreement(on_defects, on_defects - misses), old["slack"]
    counts = old["probes"], old["breaches"], 4.0 * old["misses"], old["alarm"], old["quarantined"]
    return Trust(*counts, Standing(*standing), Standing(*standing))
