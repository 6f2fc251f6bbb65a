"""Addresses an IDKMesh document, which names no pool, to one."""

import json
from typing import Any

from pydantic_core import from_json

ENVELOPE = "idkmesh"


def into_pool(raw: bytes, pool: str) -> bytes:
    """The document in an envelope. Its own bytes, and so its digest, stay as they are."""
    value = from_json(raw)
    if unwrap(value) is not value:
        return raw
    return b'{"pool":%b,"%b":%b}' % (json.dumps(pool).encode(), ENVELOPE.encode(), raw)


def unwrap(value: Any) -> Any:
    """The document inside `{"pool": ..., "idkmesh": ...}`, or the value itself."""
    wrapped = isinstance(value, dict) and ENVELOPE in value and value.keys() <= {ENVELOPE, "pool"}
    return value[ENVELOPE] if wrapped else value
