"""Field types for documents that people and language models write."""

import json
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, JsonValue, model_validator

from ave_core import limits as core_limits
from ave_core.events.base import Model, _deeper_than
from ave_core.events.cohorts import limits


class Written(Model):
    """A key left blank means its default, and a number may stand where text is expected."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _without_blanks(cls, data: Any) -> Any:
        if isinstance(data, dict) and None in data.values():
            known = cls.model_fields
            return {key: value for key, value in data.items() if value is not None or key not in known}
        return data


def _listed(value: object) -> object:
    if isinstance(value, str):
        return [value] if value.strip() else []
    return value


def _bounded(value: dict[str, JsonValue]) -> dict[str, JsonValue]:
    if _deeper_than(value, core_limits.NESTING):
        raise ValueError(f"is nested deeper than the limit of {core_limits.NESTING}")
    if len(json.dumps(value, allow_nan=False, ensure_ascii=False).encode()) > limits.CONTRACT_BYTES:
        raise ValueError(f"is larger than the limit of {limits.CONTRACT_BYTES} bytes")
    return value


def folded(value: object) -> object:
    """Lets `High` stand for `high`."""
    return value.strip().lower() if isinstance(value, str) else value


OneOrMany = BeforeValidator(_listed)
Label = Annotated[str, Field(max_length=core_limits.NAME_CHARS)]
Labels = Annotated[tuple[Label, ...], Field(max_length=core_limits.LIST_ITEMS), OneOrMany]
Text = Annotated[str, Field(max_length=limits.TEXT_CHARS)]
Texts = Annotated[tuple[Text, ...], Field(max_length=core_limits.LIST_ITEMS), OneOrMany]
Document = Annotated[dict[str, JsonValue], AfterValidator(_bounded)]
