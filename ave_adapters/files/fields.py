"""What each field of an event holds, for formats that cannot say so themselves."""

import re
from functools import lru_cache
from typing import Any

from ave_core.events.catalog import INPUTS
from streams.codecs.schemas import json_schema

_TYPES = {name.lower(): name for name in INPUTS}
_TEXT = frozenset({"string"})


@lru_cache(maxsize=256)
def field_types(name: str) -> dict[str, frozenset[str]]:
    """Each field's JSON types. A free-form field has none."""
    if name not in INPUTS:
        return {}
    fields = json_schema(name)["properties"]
    return {
        key: frozenset(option["type"] for option in node.get("anyOf", [node]) if "type" in option) - {"null"}
        for key, node in fields.items()
    }


@lru_cache(maxsize=256)
def event_type(typed: str) -> str:
    """`work unit` is `WorkUnit`."""
    return _TYPES.get(re.sub(r"[\s_-]", "", typed.lower()), typed)


def as_meant(event: Any) -> Any:
    """An event from YAML or TOML, which read an unquoted `17` as a number even where it is an id."""
    if not isinstance(event, dict) or not isinstance(event.get("type"), str):
        return event
    kind = event_type(event["type"])
    types = field_types(kind)
    ids = {name: str(value) for name, value in event.items() if type(value) is int and types.get(name) == _TEXT}
    return event | ids | {"type": kind}
