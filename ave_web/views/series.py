"""A pool's vital signs over time, gathered from the evidence that each window publishes."""

import math
import threading
import time
from functools import lru_cache
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from ave_core.model.gate.escape_rate import confidence_sequence
from ave_web.views.scanning import BUDGET_S, between, prefixes, stretches_back
from streams.journal import JournalReader

RESOURCES = ("review", "compute", "human")
LEVELS = (
    *(f"{group}.{resource}" for group in ("prices", "utilization") for resource in RESOURCES),
    *("verification_debt", "temperature", "deferred", "running", "open_candidates"),
    *("worker_concentration", "verifier_concentration", "nominal_votes", "effective_votes"),
)
"""A point that stands for several windows has their mean."""
TOTALS = ("time_s", "offset", "probes", "probe_breaches", "audited_accepts", "audited_escapes")
"""It has the last window's."""
MOST_ROWS = 20_000

_COLUMNS = (*TOTALS, *LEVELS)
_FIRST_LEVEL = len(TOTALS)
_DELTA = prefixes(["EvidenceStateDelta"])

Rows = NDArray[np.float64]
"""A row holds the columns, NaN where unknown, and then how many windows it stands for."""


class Series:
    """It has read the offsets from `_low` up to `_high`, and reaches further back only when asked to."""

    def __init__(self, reader: JournalReader, pool: str) -> None:
        self._reader, self._pool = reader, pool
        self._lock = threading.Lock()
        self._rows: Rows = np.empty((0, len(_COLUMNS) + 1))
        self._low = self._high = -1

    def read(self, span_s: float | None, points: int) -> dict[str, Any]:
        """The last `span_s` seconds, or all. Until it is `complete`, each call reads more of the journal."""
        with self._lock:
            complete = self._catch_up() and self._reach_back(span_s)
            rows = self._rows
        if span_s is not None and len(rows):
            rows = rows[rows[:, 0] >= rows[-1, 0] - span_s]
        windows = int(rows[:, -1].sum())
        rows = _merged(rows, points)
        columns = {name: [None if v != v else v for v in rows[:, n].tolist()] for n, name in enumerate(_COLUMNS)}
        audits = zip(columns["audited_escapes"], columns["audited_accepts"], strict=True)
        rates = [_escape_rate(int(escapes or 0), int(accepts or 0)) for escapes, accepts in audits]
        columns |= {
            name: [rate[n] for rate in rates] for n, name in enumerate(("escape_rate", "escape_low", "escape_high"))
        }
        return {"complete": complete, "windows": windows, "columns": columns}

    def _catch_up(self) -> bool:
        end, deadline = self._reader.end(self._pool), time.monotonic() + BUDGET_S
        if self._high < 0:
            self._low = self._high = end
        while self._high < end and time.monotonic() < deadline:
            stop = min(end, self._high + 4_096)
            self._keep(self._rows, self._windows(self._high, stop))
            self._high = stop
        return self._high >= end

    def _reach_back(self, span_s: float | None) -> bool:
        for low, high in stretches_back(0, self._low):
            if self._covers(span_s):
                break
            self._keep(self._windows(low, high), self._rows)
            self._low = low
        return self._low == 0 or self._covers(span_s)

    def _covers(self, span_s: float | None) -> bool:
        return span_s is not None and len(self._rows) > 0 and bool(self._rows[-1, 0] - self._rows[0, 0] >= span_s)

    def _windows(self, start: int, stop: int) -> Rows:
        deltas = [
            msgspec.json.decode(text)
            for record in between(self._reader, self._pool, start, stop)
            for offset, text in zip(record.output_offsets, record.outputs, strict=True)
            if text.startswith(_DELTA) and b'"kind":"window"' in text and start <= offset < stop
        ]
        rows = [
            _row(delta) for delta in deltas if delta["kind"] == "window" and delta["after"].get("time_s") is not None
        ]
        return np.array(rows, dtype=np.float64).reshape(-1, len(_COLUMNS) + 1)

    def _keep(self, older: Rows, newer: Rows) -> None:
        rows = np.concatenate([older, newer])
        if len(rows) > MOST_ROWS:
            recent = MOST_ROWS // 2
            rows = np.concatenate([_merged(rows[:-recent], MOST_ROWS // 4), rows[-recent:]])
        self._rows = rows


def _row(delta: dict[str, Any]) -> list[float]:
    signs = delta["after"] | {"offset": delta["offset"]}
    for group in ("prices", "utilization"):
        signs |= {f"{group}.{resource}": value for resource, value in signs.get(group, {}).items()}
    return [*(math.nan if signs.get(name) is None else signs[name] for name in _COLUMNS), 1.0]


def _merged(rows: Rows, points: int) -> Rows:
    """At most `points` rows. Their bounds are round times, so that a live chart does not shimmer."""
    if len(rows) <= points:
        return rows
    width_s = 2.0 ** math.ceil(math.log2(max(rows[-1, 0] - rows[0, 0], 1e-3) / (points - 1)))
    starts = np.flatnonzero(np.diff(np.floor(rows[:, 0] / width_s), prepend=-np.inf))
    merged = rows[np.append(starts[1:], len(rows)) - 1].copy()
    levels = rows[:, _FIRST_LEVEL:-1]
    weights = rows[:, -1:] * ~np.isnan(levels)
    with np.errstate(invalid="ignore"):
        sums = np.add.reduceat(np.nan_to_num(levels) * weights, starts)
        merged[:, _FIRST_LEVEL:-1] = sums / np.add.reduceat(weights, starts)
    merged[:, -1] = np.add.reduceat(rows[:, -1], starts)
    return merged


@lru_cache(maxsize=4_096)
def _escape_rate(escapes: int, accepts: int) -> tuple[float | None, ...]:
    return (escapes / accepts, *confidence_sequence(escapes, accepts)) if accepts else (None, None, None)
