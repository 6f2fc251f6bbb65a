"""The time in a pool now, and the place in its journal at which a period begins or ends."""

import re
import time
from collections.abc import Iterator
from datetime import UTC, datetime

from ave_core.errors import AveError
from streams.journal import Frame, JournalReader, Record
from streams.journal.subjects import fields_of

_AGO = re.compile(r"(\d{1,9}(?:\.\d+)?) ?([smhdw])", re.IGNORECASE)
_UNIT_S = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
FORMS = "a date (2025-06-01), a time (2025-06-01T09:00, in UTC unless it says otherwise), or how long ago (12h, 7d, 2w)"


def parse_time(name: str, text: str, now_s: float) -> float:
    text = text.strip()
    if ago := _AGO.fullmatch(text):
        return now_s - float(ago[1]) * _UNIT_S[ago[2].lower()]
    try:
        return _epoch_s(text)
    except ValueError:
        raise AveError(f"{name}: {text[:80]!r} should be {FORMS}") from None


def _epoch_s(text: str) -> float:
    moment = datetime.fromisoformat(text.upper())
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def present(reader: JournalReader, pool: str, clock_s: float | None) -> float:
    """What time it is for a pool whose own clock reads `clock_s`.

    A live pool's clock moves only when it has work, so there the wall's time holds. A dated log ends where it ends.
    """
    if clock_s is not None:
        frame, _ = next(reader.entries(pool, reader.end(pool) - 1))
        if not frame.watermarks_s:
            return clock_s
    return max(time.time(), clock_s or 0.0)


def first_offset_at(reader: JournalReader, pool: str, time_s: float, dated: bool) -> int:
    """That of the first input from this time on, or the journal's end. It runs no engine.

    In a pool that is not `dated`, an input's time is when it was received.
    """
    start = next((each.offset for each in reader.manifests_back(pool) if each.time_s < time_s), 0)
    for frame, record in reader.entries(pool, start):
        for offset, input_s in zip(range(record.offset, record.end), _times(frame, record, dated), strict=False):
            if input_s is not None and input_s >= time_s:
                return offset
    return reader.end(pool)


def _times(frame: Frame, record: Record, dated: bool) -> Iterator[float | None]:
    for place in record.applied(frame):
        if not dated:
            yield frame.received_s
        elif frame.watermarks_s:
            yield frame.watermarks_s[place]
        else:
            yield _stated_s(frame.texts[place], frame.received_s)


def _stated_s(text: bytes, received_s: float) -> float | None:
    """An input's `at`, unless that is in the future."""
    stated = fields_of(text).get("at")
    try:
        at_s = float(stated) if isinstance(stated, int | float) else _epoch_s(str(stated))
    except (ValueError, OverflowError):
        return None
    return at_s if at_s <= received_s else None
