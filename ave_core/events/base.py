"""What every input and output shares, and the field types that they are built from."""

import json
from typing import Annotated, Any, ClassVar, Literal

from pydantic import (
    AfterValidator,
    AwareDatetime,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    Strict,
    StrictBool,
)

from ave_core import limits

DEFAULT_POOL = "default"
RESERVED_POOL = "_unreadable"
"""Holds the input whose pool cannot be read."""

RISK_WORDS = {"low": 0.1, "medium": 0.3, "high": 0.6, "critical": 0.9}


def _risk(value: object) -> object:
    if isinstance(value, str) and (word := value.strip().lower()).isalpha():
        if word not in RISK_WORDS:
            raise ValueError("should be a number from 0 to 1, or low, medium, high or critical")
        return RISK_WORDS[word]
    return value


def _unlimited(value: object) -> object:
    return None if value == "unlimited" else value


def _negligible_as_zero(value: float) -> float:
    """Amounts are multiplied and divided by one another, and this keeps the results finite."""
    return value if value >= 1 / limits.AMOUNT else 0.0


def _whole_number_as_text(value: object) -> object:
    return str(value) if type(value) is int else value


def _deeper_than(value: JsonValue, depth: int) -> bool:
    if not isinstance(value, dict | list):
        return False
    children = value.values() if isinstance(value, dict) else value
    return depth == 0 or any(_deeper_than(child, depth - 1) for child in children)


def _bounded_meta(value: JsonValue) -> JsonValue:
    if _deeper_than(value, limits.NESTING):
        raise ValueError(f"is nested deeper than the limit of {limits.NESTING}")
    if len(json.dumps(value, allow_nan=False, ensure_ascii=False).encode()) > limits.META_BYTES:
        raise ValueError(f"is larger than the limit of {limits.META_BYTES} bytes")
    return value


Name = Annotated[str, Field(min_length=1, max_length=limits.NAME_CHARS)]
Names = Annotated[tuple[Name, ...], Field(max_length=limits.LIST_ITEMS)]
Version = Annotated[Name, BeforeValidator(_whole_number_as_text, json_schema_input_type=Name | int)]
Share = Annotated[float, Field(ge=0, le=1)]
Amount = Annotated[float, Field(ge=0, le=limits.AMOUNT), AfterValidator(_negligible_as_zero)]
Positive = Annotated[float, Field(ge=1 / limits.AMOUNT, le=limits.AMOUNT)]
Seconds = Annotated[float, Field(ge=0.001, le=limits.AMOUNT)]
Count = Annotated[int, Field(ge=0, le=2**31 - 1)]
Risk = Annotated[
    Share, BeforeValidator(_risk, json_schema_input_type=Share | Literal["low", "medium", "high", "critical"])
]
Budget = Annotated[
    Amount | None, BeforeValidator(_unlimited, json_schema_input_type=Amount | Literal["unlimited"] | None)
]
Slots = Annotated[Count | None, BeforeValidator(_unlimited, json_schema_input_type=Count | Literal["unlimited"] | None)]
Score = Annotated[float, Field(ge=-limits.MAGNITUDE, le=limits.MAGNITUDE)]
Features = Annotated[
    dict[Name, StrictBool | Annotated[Score, Strict()] | Annotated[str, Field(max_length=limits.NAME_CHARS)] | None],
    Field(max_length=limits.FEATURES),
]
"""A null is a feature that is missing."""
Reason = Annotated[str, Field(max_length=limits.REASON_CHARS)]
Target = Annotated[float, Field(gt=0, lt=1)]


class Model(BaseModel):
    """An unknown field is an error, so that a misspelt requirement is never ignored."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


class Input(Model):
    """An event that a producer or an operator publishes."""

    topic: ClassVar[str]
    """Its Kafka topic, without the prefix."""

    type: str
    pool: Name = DEFAULT_POOL
    """The fleet that it belongs to."""
    at: AwareDatetime | None = None
    """When it happened, in RFC 3339 with a time zone."""
    meta: Annotated[JsonValue, AfterValidator(_bounded_meta)] = None
    """Any JSON, such as a link. It is copied to the outputs about this event."""


class Control(Input):
    """An input that only operators may publish."""

    topic: ClassVar[str] = "control"


class Output(BaseModel):
    """An event that AVE publishes. Readers ignore fields that a later release adds."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    topic: ClassVar[str]

    type: str
    pool: str
    """The input's pool, or `_unreadable` if that could not be read."""
    id: str = Field(description="`pool:offset:n`, the same on every replay.")
    offset: int = Field(description="Position, in the pool's journal, of the input that caused this.")
    meta: Any = Field(None, description="The `meta` of the work unit, candidate or event that this is about.")
