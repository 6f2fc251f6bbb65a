"""The headers that say which schema wrote an Avro record."""

from collections.abc import Iterable, Mapping
from typing import Any

SINGLE_OBJECT = b"\xc3\x01"
"""Followed by the schema's CRC-64-AVRO fingerprint, little-endian."""
SINGLE_OBJECT_HEADER_BYTES = 10

CONFLUENT = b"\x00"
"""Followed by the schema's id in the registry, big-endian."""
CONFLUENT_HEADER_BYTES = 5

CONFLUENT_GUID = b"\x01"
"""Followed by the schema's GUID in the registry."""
CONFLUENT_GUID_HEADER_BYTES = 17

SCHEMA_ID_HEADER = "__value_schema_id"
"""The Kafka record header in which Confluent's serializers may put either prefix, leaving the value bare."""


def with_header_id(value: bytes | None, headers: Mapping[str, Any] | Iterable[tuple[str, Any]]) -> bytes | None:
    """The value as it would be with the schema named in front of it. JSON needs no schema, and stays as it is."""
    prefix: bytes | None = dict(headers).get(SCHEMA_ID_HEADER)
    if not prefix or value is None or value.startswith(b"{"):
        return value
    return prefix + value
