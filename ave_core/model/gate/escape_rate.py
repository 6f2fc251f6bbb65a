"""The escape rate among accepted candidates, with an interval that stays valid however often it is looked at.

The interval is Robbins's beta-binomial mixture confidence sequence: the rates under which the mixture's
likelihood ratio has not reached 1 / alpha. By Ville's inequality the true rate ever leaves it with
probability at most alpha. It is reported, never decided on, so it may use the platform's logarithms.
"""

import math
from typing import Any

from ave_core.model.gate.audits import Escapes

ALPHA = 0.05
LEAST_ANSWERED = 0.5
"""Where fewer of the drawn audits are answered, those that are may have been picked, and no interval is claimed."""

_PRIOR = (0.5, 4.0)


def escape_rate(tally: Escapes, stale: bool) -> dict[str, Any]:
    withheld = None
    if not tally.answered:
        withheld = "no audit of an accepted candidate has been answered"
    elif stale or tally.answered < LEAST_ANSWERED * tally.drawn:
        withheld = "drawn audits are going unanswered"
    return {
        "rate": tally.escapes / tally.answered if tally.answered else None,
        "interval": None if withheld else confidence_sequence(tally.escapes, tally.answered),
        "interval_withheld": withheld,
    }


def confidence_sequence(hits: int, trials: int) -> list[float]:
    a, b = _PRIOR
    bound = _log_beta(a + hits, b + trials - hits) - _log_beta(a, b) + math.log(ALPHA)

    def edge(inside: float, outside: float) -> float:
        for _ in range(50):
            rate = (inside + outside) / 2
            if rate in (inside, outside):
                break
            if hits * math.log(rate) + (trials - hits) * math.log1p(-rate) > bound:
                inside = rate
            else:
                outside = rate
        return outside

    return [edge(hits / trials, 0.0), edge(hits / trials, 1.0)]


def _log_beta(a: float, b: float) -> float:
    return math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)
