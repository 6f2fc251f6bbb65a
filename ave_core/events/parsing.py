"""Turns untrusted data into an input event, or into a refusal that names the field and the cause."""

import base64
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, reduce
from operator import getitem
from typing import Annotated, Any, Union

from pydantic import BaseModel, Field, TypeAdapter, ValidationError
from pydantic_core import from_json

from ave_core import limits
from ave_core.errors import Refused
from ave_core.events import envelopes
from ave_core.events.base import DEFAULT_POOL, RESERVED_POOL, Input
from ave_core.events.catalog import INPUTS

RAW_BYTES = 64 * 1024
_ERRORS_SHOWN = 5
_PATH_PARTS = 12
# The word as a JSON string, or as a type or a setting in text that is not quite JSON.
_SECRET = re.compile(
    rb"""["'](probe|gateaudit|seed)["']|type\W{1,8}(probe|gate[ _-]?audit)|seed["']?\s{0,8}[:=]""", re.IGNORECASE
)


@dataclass(frozen=True, slots=True)
class Refusal:
    """Input that is not a valid event. It takes its place in the journal and yields a `DeadLetter`."""

    reason: str
    raw: bytes
    pool: str = RESERVED_POOL
    secret: bool = False
    """It came by an operators' channel, so its content must not be republished."""
    source: str | None = None
    """Where it came from, if that is not the input now being applied."""

    def letter_fields(self) -> dict[str, Any]:
        """The fields of its `DeadLetter`, which workers and verifiers may read."""
        if self.secret or _SECRET.search(self.raw):
            return {"reason": self.reason, "raw": "", "raw_encoding": "withheld"}
        head = self.raw[:RAW_BYTES]
        try:
            raw, encoding = head.decode(), "text"
        except UnicodeDecodeError:
            raw, encoding = base64.b64encode(head).decode(), "base64"
        return {"reason": self.reason, "raw": raw, "raw_encoding": encoding, "raw_truncated": head != self.raw}


@cache
def _validator() -> Any:
    union: Any = Annotated[Union[tuple(INPUTS.values())], Field(discriminator="type")]  # noqa: UP007
    return TypeAdapter(union).validator


def parse_event(data: object, model: type[Input] | None = None) -> Input | Refusal:
    """Validates a model, a plain mapping or JSON text. Given the `model`, its `type` goes without saying."""
    event: Input
    validator = _validator() if model is None else model.__pydantic_validator__
    try:
        if isinstance(data, (bytes, str)):
            if len(data) > limits.EVENT_BYTES:
                return Refusal(f"the event is larger than the limit of {limits.EVENT_BYTES} bytes", raw_bytes(data))
            event = validator.validate_json(data)
        else:
            event = validator.validate_python(data)
    except ValidationError as error:
        return _second_reading(data, model, error)
    if event.pool == RESERVED_POOL:
        return Refusal(f"pool: {RESERVED_POOL} is reserved", raw_bytes(data))
    return event


def _second_reading(data: object, model: type[Input] | None, error: ValidationError) -> Input | Refusal:
    """Opens an envelope, and reads nulls and numeric ids as Avro and YAML do. Clean input never pays for this."""
    skip = 1 if model is None else 0  # the union puts the event's type first in each path
    try:
        meant = (envelopes.opened(data) if model is None else None) or _repaired(data, error, skip)
    except Refused as why:
        return Refusal(str(why), raw_bytes(data), pool_of(data))
    if meant is None:
        return Refusal(describe(error, skip), raw_bytes(data), pool_of(data))
    event = parse_event(raw_bytes(meant), model)  # each reading leaves less to open or repair, so this ends
    return replace(event, raw=raw_bytes(data)) if isinstance(event, Refusal) else event


def _repaired(data: object, error: ValidationError, skip: int) -> Any:
    """The fields without their refused nulls, and with whole numbers as text where text belongs. None if none are."""
    repairs = [
        problem
        for problem in error.errors(include_url=False, include_context=False)
        if len(problem["loc"]) > skip and problem["type"] != "extra_forbidden"
        if problem["input"] is None or (problem["type"] == "string_type" and type(problem["input"]) is int)
    ]
    if not repairs:
        return None
    repaired = False
    with suppress(ValueError, LookupError, TypeError):
        fields = from_json(raw_bytes(data))
        for problem in repairs:
            *path, last = problem["loc"][skip:]
            holder = reduce(getitem, path, fields)
            if problem["input"] is not None:
                holder[last], repaired = str(problem["input"]), True
            elif isinstance(holder, dict):
                del holder[last]
                repaired = True
    return fields if repaired else None


def pool_of(data: object) -> str:
    """The pool that an event names, however wrong its other fields are."""
    if isinstance(data, bytes | str):
        try:
            data = from_json(raw_bytes(data))
        except ValueError:
            return RESERVED_POOL
    if not isinstance(data, Mapping):
        return RESERVED_POOL
    fields: Any = envelopes.without_envelope(data)
    pool = fields.get("pool")
    pool = DEFAULT_POOL if pool is None else str(pool) if type(pool) is int else pool
    readable = isinstance(pool, str) and 0 < len(pool) <= limits.NAME_CHARS
    return pool if readable and pool.encode(errors="replace").decode() == pool else RESERVED_POOL


def raw_bytes(data: object) -> bytes:
    """An input as JSON. A model gives only the fields that were set, since an omitted field stays as it was."""
    if isinstance(data, bytes):
        return data
    if isinstance(data, str):
        return data.encode(errors="backslashreplace")
    if isinstance(data, BaseModel):
        return data.model_dump_json(include={"type", *data.model_fields_set}).encode()
    try:
        return json.dumps(data, default=str, separators=(",", ":")).encode()
    except (TypeError, ValueError, RecursionError):
        return f"<a {type(data).__name__} that JSON cannot hold>".encode()


def describe(error: ValidationError, skip: int = 0) -> str:
    """Names each field at fault and its cause, leaving out the first `skip` parts of each path."""
    problems = []
    for item in error.errors(include_url=False, include_input=False)[:_ERRORS_SHOWN]:
        path = ".".join(str(part)[:80] for part in item["loc"][skip : skip + _PATH_PARTS])
        match item["type"]:
            case "union_tag_not_found":
                path, cause = "type", "is required"
            case "union_tag_invalid":
                path, cause = "type", f"{item['ctx']['tag'][:80]!r} is not an input event"
            case "extra_forbidden":
                cause = "unknown field"
            case "tuple_type":
                cause = "should be a list"
            case "missing":
                cause = "is required"
            case "model_attributes_type" | "dict_type" if not path:
                cause = "an event should be a JSON object"
            case _:
                cause = item["msg"].removeprefix("Value error, ").removeprefix("Input ")
        problems.append(f"{path}: {cause}" if path else cause)
    if error.error_count() > _ERRORS_SHOWN:
        problems.append(f"and {error.error_count() - _ERRORS_SHOWN} more")
    return "; ".join(problems).encode(errors="backslashreplace").decode()
