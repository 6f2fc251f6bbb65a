"""Looks over the dates in a run of files before any input is applied, since a pool's clock cannot be set back."""

import time
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, NamedTuple

from pydantic import AwareDatetime, BaseModel, ValidationError

from ave_adapters.files.lines import Record
from ave_adapters.idkmesh import topic_of
from ave_core.errors import AveError
from ave_core.events.base import DEFAULT_POOL
from ave_core.events.catalog import INPUTS
from ave_core.events.envelopes import without_envelope
from ave_core.events.parsing import Refusal, parse_event, raw_bytes

LEAP_S = 21 * 86_400.0
"""A wrong month or year is further out than this, and inputs that are merely out of order are not."""
WITNESSES = 20
"""How many of the dates after a leap say whether it was real."""
ENOUGH_BEHIND = 3
"""This many settle it early, since the later dates of a sparse log catch up with a wrong month."""


class _Heading(BaseModel):
    type: str | None = None
    pool: str = DEFAULT_POOL
    at: AwareDatetime | None = None
    specversion: Any = None


class _Date(NamedTuple):
    time_s: float
    source: str

    @property
    def day(self) -> str:
        return datetime.fromtimestamp(self.time_s, UTC).date().isoformat()


@dataclass(slots=True)
class _Leap:
    """A date far ahead of all those before it. It is a mistake if most of the next ones are far behind it."""

    date: _Date
    agreeing: int = 0
    behind: list[_Date] = field(default_factory=list)

    @property
    def heard(self) -> int:
        return self.agreeing + len(self.behind)

    def hear(self, date: _Date) -> None:
        if date.time_s < self.date.time_s - LEAP_S:
            self.behind.append(date)
            if len(self.behind) >= ENOUGH_BEHIND:
                self.check()
        else:
            self.agreeing += 1

    def check(self) -> None:
        if len(self.behind) > self.agreeing:
            later = self.behind[0]
            raise AveError(
                f"{self.date.source}: at: {self.date.day} is far ahead of the inputs after it, such as {later.day} at"
                f" {later.source}. It would expire open work and stop the clock, so nothing was applied. Correct the"
                " date, or sort the inputs by date"
            )


@dataclass(slots=True)
class PoolDates:
    """What a run of files holds for one pool."""

    dated: bool = False
    topics: set[str | None] = field(default_factory=set)
    latest_s: float = float("-inf")
    _leaps: list[_Leap] = field(default_factory=list)

    def add(self, time_s: float, source: str, text: bytes) -> None:
        if self._leaps:
            for leap in self._leaps:
                leap.hear(_Date(time_s, source))
            if self._leaps[0].heard == WITNESSES:
                self._leaps.pop(0).check()
        if time_s > self.latest_s + LEAP_S:
            if isinstance(parse_event(text), Refusal):  # A dead letter moves no clock.
                return
            self._leaps.append(_Leap(_Date(time_s, source)))
        self.latest_s = max(self.latest_s, time_s)

    def finish(self) -> None:
        for leap in self._leaps:
            leap.check()


def survey(records: Iterable[Record], applied: int = 0) -> dict[str, PoolDates]:
    """By pool. Raises `AveError` for a date that looks mistyped, unless it is among the first `applied` inputs."""
    pools: defaultdict[str, PoolDates] = defaultdict(PoolDates)
    wall_s = time.time()
    for number, (source, text) in enumerate(records):
        if (heading := _heading(text)) is None:
            continue
        pool = pools[heading.pool]
        pool.dated |= heading.at is not None
        if number < applied:
            continue
        if not pool.dated:
            pool.topics.add(INPUTS[heading.type].topic if heading.type in INPUTS else topic_of(text))
        elif heading.at is not None and (time_s := heading.at.timestamp()) <= wall_s:
            pool.add(time_s, source, text)
    for pool in pools.values():
        pool.finish()
    return dict(pools)


def _heading(text: bytes) -> _Heading | None:
    validate = _Heading.__pydantic_validator__.validate_json
    try:
        heading: _Heading = validate(text)
        if heading.type is None or heading.specversion is not None:
            heading = validate(raw_bytes(without_envelope(text)))
    except ValidationError:
        return None
    return heading
