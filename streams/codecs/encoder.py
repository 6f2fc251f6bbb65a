"""Writes events for the wire."""

import json
from collections.abc import Mapping
from typing import Any, Literal

from ave_core.errors import AveError
from ave_core.events.base import Input, Output
from ave_core.events.parsing import raw_bytes
from streams.codecs import framing

OutputFormat = Literal["json", "avro", "confluent"]


def encode_output(output: Output | bytes, avro: bool = False) -> bytes:
    """An output, given as a model or as its JSON, in JSON or Avro single-object encoding."""
    text = output if isinstance(output, bytes) else output.__pydantic_serializer__.to_json(output)
    return _single_object(text) if avro else text


def encode_input(event: Input, avro: bool = False) -> bytes:
    """An input with only the fields that were set, in JSON or Avro single-object encoding."""
    text = raw_bytes(event)
    return _single_object(text) if avro else text


def _single_object(text: bytes) -> bytes:
    from streams.codecs.avro import current_schema

    fields = json.loads(text)
    schema = current_schema(fields["type"])
    return framing.SINGLE_OBJECT + schema.fingerprint + schema.write(fields)


class Encoder:
    """Writes outputs in one format. `confluent` registers each topic's schema under the subject `TOPIC-value`."""

    def __init__(self, format: OutputFormat = "json", registry: Mapping[str, Any] | None = None) -> None:
        self._avro = format == "avro"
        self._registry = None
        if format == "confluent":
            if not registry:
                raise AveError("Confluent-framed output needs a Schema Registry, and none is set")
            from streams.codecs.registry import Registry

            self._registry = Registry(registry)

    def encode(self, output: Output | bytes, topic: str) -> bytes:
        """May raise `RegistryUnavailable` the first time that a topic is written."""
        if self._registry is None:
            return encode_output(output, self._avro)
        from streams.codecs.avro import current_schema, union_branch
        from streams.codecs.schemas import topic_schema

        fields = json.loads(encode_output(output))
        kind = fields["type"]
        schema_id = self._registry.register(f"{topic}-value", topic_schema(kind))
        return (
            framing.CONFLUENT + schema_id.to_bytes(4, "big") + union_branch(kind) + current_schema(kind).write(fields)
        )
