"""Takes an event out of the envelope that Kafka Connect or a CloudEvents producer put around it."""

import base64
from collections.abc import Mapping
from typing import Any

from pydantic_core import from_json

from ave_core.errors import Refused

_CHANGE_RECORD_KEYS = {"op", "before", "after"}
_INHERITED = {"time": "at", "pool": "pool"}
"""A CloudEvent's attributes, and the fields that they fill in where its data has none."""


def without_envelope(data: object) -> object:
    """The fields inside an envelope that can be opened, or else the same data."""
    try:
        return opened(data) or data
    except Refused:
        return data


def opened(data: object) -> Mapping[str, Any] | None:
    """The fields inside an envelope, given as a mapping or JSON text. None where there is no envelope.

    Raises `Refused` for an envelope that holds no event, and for a Debezium change record.
    """
    if (outer := _fields(data)) is None:
        return None
    fields = _payload(outer)
    if "specversion" in fields:
        fields = _cloud_event(fields)
    return None if fields is outer else fields


def _payload(fields: Mapping[str, Any]) -> Mapping[str, Any]:
    """What Kafka Connect's JSON converter has wrapped, or else the same fields."""
    if fields.keys() == {"schema", "payload"}:
        if (payload := _fields(fields["payload"])) is None:
            raise Refused("payload: a Kafka Connect envelope should hold one event, as a JSON object")
        fields = payload
    if len(_CHANGE_RECORD_KEYS.intersection(fields)) > 1 and "type" not in fields:
        raise Refused(
            "this is a Debezium change record, which describes a row and is not an event; have the connector"
            " unwrap it, with the transform ExtractNewRecordState or the outbox EventRouter"
        )
    return fields


def _cloud_event(envelope: Mapping[str, Any]) -> Mapping[str, Any]:
    """The event's type is its own or else the last part of the envelope's, as in `com.example.WorkUnit`."""
    data = _fields(_cloud_data(envelope))
    if data is None:
        raise Refused("data: a CloudEvent should hold one event, as a JSON object")
    data = _payload(data)
    given = {field: envelope[name] for name, field in _INHERITED.items() if envelope.get(name) is not None}
    if isinstance(kind := envelope.get("type"), str):
        given["type"] = kind.rpartition(".")[2]
    return {**data, **{field: value for field, value in given.items() if data.get(field) is None}}


def _cloud_data(envelope: Mapping[str, Any]) -> object:
    if envelope.get("data_base64") is None:
        return envelope.get("data", {})
    try:
        return base64.b64decode(envelope["data_base64"], validate=True)
    except (TypeError, ValueError):
        raise Refused("data_base64: a CloudEvent's data is not valid base64") from None


def _fields(data: object) -> Mapping[str, Any] | None:
    if isinstance(data, str):
        data = data.encode(errors="backslashreplace")
    if isinstance(data, bytes):
        try:
            data = from_json(data, allow_inf_nan=False)
        except ValueError:
            return None
    return data if isinstance(data, Mapping) else None
