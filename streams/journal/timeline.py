"""Where a pool's clock stands beside the wall's."""

from enum import Enum

LEFT_BEHIND_S = 60.0
"""Dates that are further than this behind the wall clock are those of a log of the past."""


class Timeline(Enum):
    """What time a pool is living in."""

    UNSET = "it has never been told a time"
    PAST = "a dated log left it in the past, where it stands still until live input comes"
    PRESENT = "it follows the wall clock, and a time without input counts as downtime"
