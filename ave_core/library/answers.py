"""What a user's function returned, or a frame's cell held, as the fields of a `VerificationResult`."""

import math
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, TypedDict

import numpy as np

from ave_core import limits
from ave_core.verdict_words import ACCEPT, MISSING, WORDS, plain


class Answer(TypedDict, total=False):
    verdict: str
    score: float
    cost: float


def answer_of(value: object, *, votes_in_digits: bool = False) -> Answer:
    """Empty where the value says nothing. Raises `ValueError` for one that cannot be read.

    A number is a score, since 1 may be the worst of five grades, unless the verifier is known to vote with 0 and 1.
    """
    if isinstance(value, Mapping):
        return _from_mapping(value)
    if isinstance(value, np.generic):
        value = value.item()
    number = _number(value)
    if number is not None and not (votes_in_digits and number in (0, 1)):
        return {} if math.isnan(number) else {"score": _within(number, -limits.MAGNITUDE, limits.MAGNITUDE)}
    word = verdict_of(value)
    return {} if word is None else {"verdict": "accept" if word else "reject"}


def verdict_of(value: object) -> bool | None:
    """True for good, from a boolean, a 0 or 1, or one of the usual words. None where the value says nothing."""
    meaning = WORDS.get(plain(str(value)))
    if meaning is None:
        raise ValueError(f"{value!r:.60} is not a boolean, a number or a word such as 'pass'")
    return None if meaning == MISSING else meaning == ACCEPT


def _number(value: Any) -> float | None:
    with suppress(TypeError, ValueError, OverflowError):
        return None if isinstance(value, bool) else float(value)
    return None


def _within(number: float | None, low: float, high: float) -> float:
    if number is None or not low <= number <= high:
        raise ValueError(f"a score or a cost should be a number from {low:g} to {high:g}")
    return number


def _from_mapping(parts: Mapping[Any, Any]) -> Answer:
    if not parts.keys() & {"verdict", "score"}:
        raise ValueError(f"a dict should have a 'verdict' or a 'score', and this one has {list(parts)!r:.60}")
    answer: Answer = {}
    if (word := verdict_of(parts.get("verdict"))) is not None:
        answer["verdict"] = "accept" if word else "reject"
    if parts.get("score") is not None:
        answer["score"] = _within(_number(parts["score"]), -limits.MAGNITUDE, limits.MAGNITUDE)
    if parts.get("cost") is not None:
        answer["cost"] = _within(_number(parts["cost"]), 0, limits.AMOUNT)
    return answer


def feature_of(value: Any) -> float | str | bool | None:
    """Without the types of NumPy and of data frames."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, bool | str):
        return value
    if (number := _number(value)) is not None:
        return None if math.isnan(number) else number
    return None if str(value) in ("None", "<NA>", "NaT") else str(value)
