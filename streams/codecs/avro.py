"""Reads and writes the body of an Avro record, as the fields of an event."""

import io
import json
from collections.abc import Iterable
from datetime import date
from decimal import Decimal
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any
from uuid import UUID

import fastavro
from fastavro.schema import fingerprint, to_parsing_canonical_form

from ave_core import limits
from ave_core.errors import AveError
from streams.codecs.errors import Undecodable
from streams.codecs.evolution import CONTAINERS, Convert, Named, Reading, check_bounded, each, resolve, shapes
from streams.codecs.schemas import JSON_TEXT, MODELS, json_schema, marked_avro_schema, schema_root, topic_mates


class WriterSchema:
    """The schema with which a record was written, which may be older or newer than ours."""

    def __init__(self, text: str, referenced: Iterable[str] = ()) -> None:
        self.named: dict[str, Any] = {}
        try:
            for other in referenced:
                fastavro.parse_schema(json.loads(other), self.named)
            self.parsed = fastavro.parse_schema(json.loads(text), self.named)
            check_bounded(self.parsed, self.named)
        except Undecodable:
            raise
        except Exception as error:  # fastavro raises a dozen unrelated types for a malformed schema.
            raise Undecodable(f"the writer's Avro schema is not valid: {error!r:.200}") from None
        self._readings: dict[tuple[str, str], Reading] = {}
        branches: list[Any] = self.parsed if isinstance(self.parsed, list) else [self.parsed]
        branches = [resolve(branch, self.named) for branch in branches]
        if not all(isinstance(branch, dict) and branch["type"] == "record" for branch in branches):
            raise Undecodable("the writer's Avro schema should be a record, or a union of records")
        parsed = {"__fastavro_parsed": True, "__named_schemas": self.named}
        self._records = {index: branch | parsed for index, branch in enumerate(branches)}

    @cached_property
    def fingerprint(self) -> bytes:
        return bytes.fromhex(fingerprint(to_parsing_canonical_form(self.parsed), "CRC-64-AVRO"))

    def read(self, body: bytes) -> dict[str, Any]:
        stream = io.BytesIO(body)
        try:
            # A topic with several event types has a union of them as its schema.
            index: Any = fastavro.schemaless_reader(stream, "long") if isinstance(self.parsed, list) else 0
            record = self._records[index]
            fields: Any = fastavro.schemaless_reader(stream, record)
        except Exception as error:  # Likewise for damaged data.
            raise Undecodable(
                f"the Avro record is truncated or does not fit its schema ({type(error).__name__})"
            ) from None
        if stream.tell() != len(body):
            raise Undecodable(f"the Avro record has {len(body) - stream.tell()} bytes after its end")
        return self._as_event(record, fields)

    def read_json(self, body: bytes) -> bytes:
        try:
            text = _as_json(self.read(body)).encode()
        except RecursionError:
            raise Undecodable(f"the event is nested deeper than the limit of {limits.NESTING}") from None
        if len(text) > limits.EVENT_BYTES:
            raise Undecodable(f"the event is larger than the limit of {limits.EVENT_BYTES} bytes")
        return text

    def _as_event(self, record: dict[str, Any], fields: dict[str, Any]) -> dict[str, Any]:
        name = fields.get("type") or record["name"].rpartition(".")[2]
        if not isinstance(name, str) or name not in MODELS:
            raise Undecodable(f"the Avro record should be named after an event, or have a `type`; found {name!r:.80}")
        key = record["name"], name
        if key not in self._readings:
            ours = current_schema(name)
            self._readings[key] = Reading(record, self.named, ours.parsed, ours.named)
        return {"type": name, **self._readings[key].apply(fields)}

    def write(self, event: dict[str, Any]) -> bytes:
        """The body for an event's JSON fields."""
        for key in _capacities(event["type"]):
            if event.get(key, 0) is None:
                event = event | {key: "unlimited"}
        stream = io.BytesIO()
        fastavro.schemaless_writer(stream, self.parsed, self._as_datum(event))
        return stream.getvalue()

    @cached_property
    def _as_datum(self) -> Convert:
        return _free_form_as_text(self.parsed, self.named) or dict


def _free_form_as_text(node: Any, named: Named) -> Convert | None:
    """Writes the free-form parts of a value of one of our own types as JSON text. None if the type has none."""
    kinds = shapes(node, named)
    if kinds.get("string", {}).get(JSON_TEXT):
        return _as_json
    for kind, inside in CONTAINERS:
        if kind in kinds and (convert := _free_form_as_text(kinds[kind][inside], named)):
            return partial(each, _unless_null(convert, kinds[kind][inside]))
    parts = {
        field["name"]: _unless_null(convert, field["type"])
        for field in kinds.get("record", {}).get("fields", ())
        if (convert := _free_form_as_text(field["type"], named))
    }
    return partial(_in_fields, parts) if parts else None


def _unless_null(convert: Convert, node: Any) -> Convert:
    return (lambda value: None if value is None else convert(value)) if isinstance(node, list) else convert


def _in_fields(parts: dict[str, Convert], record: Any) -> Any:
    if not isinstance(record, dict):
        return record
    return record | {name: convert(record.get(name)) for name, convert in parts.items()}


def _logical(value: object) -> object:
    """Avro's logical types, as JSON."""
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, Decimal):
        return float(value)
    if isinstance(value, UUID):
        return str(value)
    raise Undecodable(f"the Avro record holds a value of type {type(value).__name__}, which no event field takes")


_as_json = json.JSONEncoder(default=_logical, separators=(",", ":")).encode


@cache
def _capacities(name: str) -> tuple[str, ...]:
    """The fields in which JSON's null lifts a limit. In Avro, null would leave the limit as it was."""
    fields = json_schema(name)["properties"]
    return tuple(key for key in fields if any(o.get("const") == "unlimited" for o in fields[key].get("anyOf", ())))


@cache
def current_schema(name: str) -> WriterSchema:
    return WriterSchema(json.dumps(marked_avro_schema(name)))


@cache
def union_branch(name: str) -> bytes:
    """What comes before an output's record to say which of its topic's types it is; nothing if there is one."""
    stream = io.BytesIO()
    if len(mates := topic_mates(name)) > 1:
        fastavro.schemaless_writer(stream, "long", mates.index(name))
    return stream.getvalue()


def schemas_in(folder: Path) -> dict[bytes, WriterSchema]:
    """The `.avsc` files under a folder, by fingerprint."""
    if not folder.is_dir():
        raise AveError(f"{folder}: no such folder of Avro schemas")
    found = {}
    for path in sorted(folder.rglob("*.avsc")):
        try:
            schema = WriterSchema(path.read_text(encoding="utf-8-sig"))
        except (Undecodable, UnicodeDecodeError) as error:
            raise AveError(f"{path}: {error}") from None
        found[schema.fingerprint] = schema
    return found


@cache
def shipped_schemas() -> dict[bytes, WriterSchema]:
    """Every version of every event. A test keeps the current version's files equal to the models."""
    return schemas_in(schema_root())
