"""Turns a record in any wire format into JSON text. It runs before the journal, so replay needs no registry."""

from codecs import BOM_UTF8
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple
from uuid import UUID

import msgspec

from ave_core import limits
from ave_core.errors import Refused
from ave_core.events import envelopes
from ave_core.events.base import DEFAULT_POOL, RESERVED_POOL
from ave_core.events.catalog import OUTPUTS
from ave_core.events.parsing import RAW_BYTES, pool_of, raw_bytes
from streams import adapters
from streams.codecs import framing
from streams.codecs.errors import Undecodable

if TYPE_CHECKING:
    from streams.codecs.avro import WriterSchema
    from streams.codecs.registry import Registry

_EXPECTED = (
    "expected a JSON object in UTF-8, Avro single-object encoding (first bytes C3 01) "
    "or Confluent-framed Avro (first byte 00); bare Avro does not name its schema"
)


class Decoded(NamedTuple):
    pool: str
    text: bytes
    """JSON text or, with a refusal, the bytes as they came."""
    refusal: str | None = None


class _Addressed(msgspec.Struct):
    pool: Annotated[str, msgspec.Meta(min_length=1)] = DEFAULT_POOL
    payload: object = msgspec.UNSET
    specversion: object = msgspec.UNSET
    """Either marks an envelope."""


_address = msgspec.json.Decoder(_Addressed).decode
_PLAIN_BYTES = 400
_BACKSLASH = ord("\\")
"""Python finds a number among bytes several times faster than it finds a string of one byte."""


def _may_be_envelope(text: bytes) -> bool:
    return b'"payload"' in text or b'"specversion"' in text


def _out_of_envelope(text: bytes) -> bytes:
    """An envelope that cannot be opened is left for the fold, which names the cause."""
    try:
        inner = envelopes.opened(text) if _may_be_envelope(text) else None
    except Refused:
        return text
    return text if inner is None else raw_bytes(inner)


def plain_pool(raw: bytes) -> str | None:
    """A quick `pool_of`, for JSON too short to nest deeply and with no escapes for parsers to differ on."""
    if len(raw) >= _PLAIN_BYTES or raw[:1] != b"{" or not raw.isascii() or _BACKSLASH in raw:
        return None
    try:
        found = _address(raw)
    except msgspec.DecodeError:
        return None
    return found.pool if found.payload is found.specversion is msgspec.UNSET else None


class Decoder:
    """`registry` configures confluent-kafka's Schema Registry client.

    `schema_dirs` hold further `.avsc` files that producers use with single-object encoding.
    """

    def __init__(self, registry: Mapping[str, Any] | None = None, schema_dirs: Iterable[str | Path] = ()) -> None:
        self._registry: Registry | None = None
        self._own_schemas: dict[bytes, WriterSchema] = {}
        if registry:
            from streams.codecs import registry as client

            self._registry = client.Registry(registry)
        for folder in schema_dirs:
            from streams.codecs.avro import schemas_in

            self._own_schemas |= schemas_in(Path(folder))

    def decode(self, raw: bytes | None) -> Decoded:
        """Bad data gives a refusal. Only `RegistryUnavailable` is raised, and the record must then be tried again."""
        if raw is None:
            return Decoded(RESERVED_POOL, b"", "the value is null (a tombstone), which is not an event")
        if len(raw) > limits.EVENT_BYTES:
            reason = f"the event is larger than the limit of {limits.EVENT_BYTES} bytes"
            return Decoded(RESERVED_POOL, raw[: RAW_BYTES + 1], reason)
        if pool := plain_pool(raw):
            return Decoded(pool, raw)
        try:
            text = raw if raw.startswith(b"{") else self._as_json(raw)
        except Undecodable as error:
            return Decoded(RESERVED_POOL, raw, str(error))
        text = _out_of_envelope(text)
        pool = pool_of(text)
        if pool == RESERVED_POOL and text.lstrip().startswith(b"[") and adapters.installed().topic_of(text):
            pool = DEFAULT_POOL
        return Decoded(pool, text)

    def decode_output(self, raw: bytes) -> bytes:
        """A published output as the JSON that `ave run` prints."""
        if raw.startswith(b"{"):
            return raw
        writer, body = self._unframe(raw)
        if writer is None:
            return body
        fields = writer.read(body)
        if (model := OUTPUTS.get(fields["type"])) is None:
            raise Undecodable(f"a {fields['type']} is not an output")
        try:
            return model.model_validate(fields).model_dump_json().encode()
        except ValueError as error:
            raise Undecodable(f"not a valid {model.__name__}: {error}") from error

    def _as_json(self, raw: bytes) -> bytes:
        if not raw:
            raise Undecodable("the value is empty (0 bytes), which is not an event")
        text = raw.removeprefix(BOM_UTF8).lstrip()
        if text.startswith((b"{", b"[")):
            return text
        writer, body = self._unframe(raw)
        return body if writer is None else writer.read_json(body)

    def _unframe(self, raw: bytes) -> "tuple[WriterSchema | None, bytes]":
        """The writer's schema and the body. A registry's JSON Schema gives no schema, since the body is JSON."""
        if raw.startswith(framing.SINGLE_OBJECT) and len(raw) >= framing.SINGLE_OBJECT_HEADER_BYTES:
            fingerprint = raw[len(framing.SINGLE_OBJECT) : framing.SINGLE_OBJECT_HEADER_BYTES]
            if (writer := self._by_fingerprint.get(fingerprint)) is None:
                raise Undecodable(
                    f"no known Avro schema has the fingerprint {fingerprint.hex()}; "
                    "write with one that AVE ships, or add yours to the schema folders"
                )
            return writer, raw[framing.SINGLE_OBJECT_HEADER_BYTES :]
        if raw.startswith(framing.CONFLUENT) and len(raw) >= framing.CONFLUENT_HEADER_BYTES:
            schema_id = int.from_bytes(raw[1 : framing.CONFLUENT_HEADER_BYTES], "big")
            return self._registered(schema_id), raw[framing.CONFLUENT_HEADER_BYTES :]
        if raw.startswith(framing.CONFLUENT_GUID) and len(raw) >= framing.CONFLUENT_GUID_HEADER_BYTES:
            guid = UUID(bytes=raw[1 : framing.CONFLUENT_GUID_HEADER_BYTES])
            return self._registered(guid), raw[framing.CONFLUENT_GUID_HEADER_BYTES :]
        raise Undecodable(_EXPECTED)

    def _registered(self, schema_id: int | UUID) -> "WriterSchema | None":
        if self._registry is None:
            raise Undecodable(f"Confluent-framed Avro with schema id {schema_id}, but no Schema Registry is set")
        return self._registry.writer(schema_id)

    @cached_property
    def _by_fingerprint(self) -> "dict[bytes, WriterSchema]":
        from streams.codecs.avro import shipped_schemas

        return shipped_schemas() | self._own_schemas
