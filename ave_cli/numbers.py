"""Numeric options that say what they expect."""

import argparse
from collections.abc import Callable
from typing import TypeVar

Number = TypeVar("Number", int, float)


def between(low: Number, high: Number, *, below: bool = False) -> Callable[[str], Number]:
    """An argparse type for numbers of the kind of `low`, up to `high`, or with `below` short of it."""
    kind = type(low)

    def parse(text: str) -> Number:
        try:
            value = kind(text)
            if low <= value < high or (value == high and not below):
                return value
        except ValueError:
            pass
        number = "a whole number" if kind is int else "a number"
        raise argparse.ArgumentTypeError(f"{text!r} should be {number} from {low:g} to {'under ' * below}{high:g}")

    return parse


def share(least: float) -> Callable[[str], float]:
    """An argparse type for a target, as `0.05` or as `5%`."""
    within = between(least, 1.0, below=True)

    def parse(text: str) -> float:
        try:
            return within(f"{text[:-1]}e-2" if text.endswith("%") else text)
        except argparse.ArgumentTypeError:
            wanted = f"a share from {least:g} to under 1, such as 0.05 or 5%"
            raise argparse.ArgumentTypeError(f"{text!r} should be {wanted}") from None

    return parse
