"""A pool's vital signs over time, gathered from the evidence that each window publishes."""

import math
import threading
import time
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from ave_web.views.running import SUMS, running_columns, sums_in
from ave_web.views.scanning import BUDGET_S, between, prefixes, stretches_back
from streams.journal import JournalReader

RESOURCES = ("review", "compute", "human")
LEVELS = (
    *(f"{group}.{resource}" for group in ("prices", "utilization") for resource in RESOURCES),
    *("verification_debt", "temperature", "deferred", "running", "open_candidates"),
    *("worker_concentration", "verifier_concentration", "nominal_votes", "effective_votes"),
)
"""A point that stands for several windows has their mean, and their peak."""
TOTALS = ("time_s", "offset", "probes", "probe_breaches", "audited_accepts", "audited_escapes")
"""It has the last window's."""
MOST_ROWS = 20_000
GAP_SHARE = 0.02
"""A silence is drawn as a gap once it takes this share of the chart."""

# A row's columns: the totals and sums, the means, the peaks, then its first time, its window's length, and its weight.
_SUMS = slice(len(TOTALS), len(TOTALS) + len(SUMS))
_MEANS = slice(_SUMS.stop, _SUMS.stop + len(LEVELS))
_PEAKS = slice(_MEANS.stop, _MEANS.stop + len(LEVELS))
_TIME, _FIRST_TIME, _WINDOW_S, _WINDOWS = 0, *range(_PEAKS.stop, _PEAKS.stop + 3)
_WIDTH = _WINDOWS + 1
_DELTA = prefixes(["EvidenceStateDelta"])

Rows = NDArray[np.float64]
"""NaN stands for what is not known."""
Signs = dict[str, Any]


class Stretch(NamedTuple):
    """What to chart: from a time or else `span_s` before the latest window, up to a time."""

    since_s: float | None = None
    until_s: float | None = None
    span_s: float | None = None
    opening: Signs | None = None
    """The running totals at `since_s`. Without them, those of the window before serve."""
    closing: Signs | None = None
    """A last point, since the latest window may have closed long before the figures beside the chart."""


class Series:
    """It has read the offsets from `_low` up to `_high`, and reaches further back only when asked to."""

    def __init__(self, reader: JournalReader, pool: str) -> None:
        self._reader, self._pool = reader, pool
        self._lock = threading.Lock()
        self._rows: Rows = np.empty((0, _WIDTH))
        self._low = self._high = -1

    def read(self, stretch: Stretch, points: int) -> dict[str, Any]:
        """Until the answer is `complete`, each call reads more of the journal."""
        with self._lock:
            complete = self._catch_up() and self._reach_back(stretch)
            rows, since_s = self._rows, self._start_s(stretch)
        earlier = rows[rows[:, _TIME] < since_s]
        opening = sums_in(stretch.opening) if stretch.opening else earlier[-1, _SUMS] if len(earlier) else 0.0
        until_s = math.inf if stretch.until_s is None else stretch.until_s
        rows = rows[(rows[:, _TIME] >= since_s) & (rows[:, _TIME] < until_s)]
        windows = int(rows[:, _WINDOWS].sum())
        rows = _with_ends(rows, stretch, points)
        sums = rows[:, _SUMS] - np.nan_to_num(opening)
        columns = _named(TOTALS, rows) | _named(LEVELS, rows[:, _MEANS]) | running_columns(sums)
        peaks = _named(LEVELS, rows[:, _PEAKS])
        return {"complete": complete, "windows": windows, "columns": columns, "peaks": peaks, "gaps": _gaps(rows)}

    def _start_s(self, stretch: Stretch) -> float:
        if stretch.span_s is not None and len(self._rows):
            return float(self._rows[-1, _TIME] - stretch.span_s)
        return -math.inf if stretch.since_s is None else stretch.since_s

    def _catch_up(self) -> bool:
        end, deadline = self._reader.end(self._pool), time.monotonic() + BUDGET_S
        if self._high < 0:
            self._low = self._high = end
        while self._high < end and time.monotonic() < deadline:
            stop = min(end, self._high + 4_096)
            self._keep(self._rows, self._windows(self._high, stop))
            self._high = stop
        return self._high >= end

    def _reach_back(self, stretch: Stretch) -> bool:
        for low, high in stretches_back(0, self._low):
            if self._covers(stretch):
                break
            self._keep(self._windows(low, high), self._rows)
            self._low = low
        return self._low == 0 or self._covers(stretch)

    def _covers(self, stretch: Stretch) -> bool:
        return len(self._rows) > 0 and bool(self._rows[0, _TIME] < self._start_s(stretch))

    def _windows(self, start: int, stop: int) -> Rows:
        deltas = [
            msgspec.json.decode(text)
            for record in between(self._reader, self._pool, start, stop)
            for offset, text in zip(record.output_offsets, record.outputs, strict=True)
            if text.startswith(_DELTA) and b'"kind":"window"' in text and start <= offset < stop
        ]
        dated = [delta for delta in deltas if delta["kind"] == "window" and delta["after"].get("time_s") is not None]
        return np.array([row for delta in dated for row in _rows_of(delta)], dtype=np.float64).reshape(-1, _WIDTH)

    def _keep(self, older: Rows, newer: Rows) -> None:
        rows = np.concatenate([older, newer])
        if len(rows) > MOST_ROWS:
            recent = MOST_ROWS // 2
            rows = np.concatenate([_merged(rows[:-recent], MOST_ROWS // 4), rows[-recent:]])
        self._rows = rows


def _with_ends(rows: Rows, stretch: Stretch, points: int) -> Rows:
    """With a last point comes a first, if the pool is older than the stretch, so that the chart spans all of it."""
    if stretch.closing is None:
        return _merged(rows, points)
    first = (
        [_row(stretch.opening | {"time_s": stretch.since_s})] if stretch.opening and stretch.opening["offset"] else []
    )
    return np.array([*first, *_merged(rows, max(points - 2, 2)), _row(stretch.closing)])


def _rows_of(delta: dict[str, Any]) -> list[list[float]]:
    """Where idle windows closed with a busy one, the pool published their mean. This gives the busy one its own."""
    signs = delta["after"] | {"offset": delta["offset"]}
    closed = int(delta["reasons"][0].split()[0])
    if closed < 2 or "window_s" not in signs:
        return [_row(signs)]
    used = signs["utilization"]
    busy = {
        "time_s": signs["time_s"] - (closed - 1) * signs["window_s"],
        "window_s": signs["window_s"],
        "utilization": {resource: share * closed for resource, share in used.items()},
        **{name: signs[name] for name in ("deferred", "running", "open_candidates")},
    }
    return [_row(busy, windows=0), _row(signs | {"utilization": dict.fromkeys(used, 0.0)})]


def _row(signs: Signs, windows: int = 1) -> list[float]:
    flat = dict(signs)
    for group in ("prices", "utilization"):
        flat |= {f"{group}.{resource}": value for resource, value in signs.get(group, {}).items()}
    totals, levels, (window_s,) = (
        [math.nan if flat.get(name) is None else flat[name] for name in names]
        for names in (TOTALS, LEVELS, ["window_s"])
    )
    return [*totals, *sums_in(signs), *levels, *levels, signs["time_s"], window_s, windows]


def _merged(rows: Rows, points: int) -> Rows:
    """At most `points` rows. Their bounds are round times, so that a live chart does not shimmer."""
    if len(rows) <= points:
        return rows
    width_s = 2.0 ** math.ceil(math.log2(max(rows[-1, _TIME] - rows[0, _TIME], 1e-3) / (points - 1)))
    starts = np.flatnonzero(np.diff(np.floor(rows[:, _TIME] / width_s), prepend=-np.inf))
    merged = rows[np.append(starts[1:], len(rows)) - 1].copy()
    weights = np.maximum(rows[:, _WINDOWS, None], 1.0) * ~np.isnan(rows[:, _MEANS])
    with np.errstate(invalid="ignore"):
        sums = np.add.reduceat(np.nan_to_num(rows[:, _MEANS]) * weights, starts)
        merged[:, _MEANS] = sums / np.add.reduceat(weights, starts)
    merged[:, _PEAKS] = np.fmax.reduceat(rows[:, _PEAKS], starts)
    merged[:, _FIRST_TIME] = rows[starts, _FIRST_TIME]
    merged[:, _WINDOWS] = np.add.reduceat(rows[:, _WINDOWS], starts)
    return merged


def _gaps(rows: Rows) -> list[bool]:
    """Whether the pool was idle before each row, for long enough to see."""
    if not len(rows):
        return []
    silences_s = rows[1:, _FIRST_TIME] - rows[:-1, _TIME]
    usual_s = np.nan_to_num(rows[1:, _WINDOW_S], nan=np.median(silences_s) if len(silences_s) else 0.0)
    least_s = np.maximum(3.0 * usual_s, GAP_SHARE * (rows[-1, _TIME] - rows[0, _TIME]))
    return [False, *(silences_s > least_s).tolist()]


def _named(names: tuple[str, ...], rows: Rows) -> dict[str, list[float | None]]:
    return {name: [None if v != v else v for v in rows[:, n].tolist()] for n, name in enumerate(names)}
