"""Times as people save them. Whether the day or the month comes first is read from the whole column, never guessed."""

import math
import re
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from itertools import product

_DAYS = ("%d-%m-%Y", "%m-%d-%Y", "%Y-%m-%d", "%d-%b-%Y", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y")
_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")


def readings(cells: Sequence[str]) -> list[list[float]]:
    """The column in seconds, for each notation that its first cell fits, with NaN where a later cell does not."""
    texts = [cell.strip().upper().replace(" UTC", "Z") for cell in cells]
    if not math.isnan(_seconds(datetime.fromisoformat, texts[0])):
        return [[_seconds(datetime.fromisoformat, text) for text in texts]]
    texts = [re.sub("[/.]", "-", text).replace(",", "") for text in texts]
    parsers = [_parser(day + clock) for day, clock in product(_DAYS, _CLOCKS)]
    fitting = [parse for parse in parsers if not math.isnan(_seconds(parse, texts[0]))]
    return [[_seconds(parse, text) for text in texts] for parse in fitting]


def _parser(notation: str) -> Callable[[str], datetime]:
    return lambda text: datetime.strptime(text, notation)


def _seconds(parse: Callable[[str], datetime], text: str) -> float:
    """A time without a zone is in UTC."""
    try:
        moment = parse(text)
    except ValueError:
        return math.nan
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
