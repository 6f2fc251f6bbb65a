"""Checks a posted body. A request with any bad event is refused whole, before anything is journaled."""

import random
from codecs import BOM_UTF8
from collections.abc import Sequence
from io import BytesIO
from typing import Any

import msgspec

from ave_adapters.files import read_lines
from ave_adapters.idkmesh import topic_of
from ave_core.errors import AveError
from ave_core.events.parsing import Refusal, parse_event
from ave_web.access import OPERATOR, Role
from ave_web.backend import Applied, Event
from ave_web.problems import Problem
from streams.codecs import Decoder
from streams.journal.fold import CONTROL

BODY_BYTES = 32 * 1024 * 1024
REQUEST_EVENTS = 50_000
JSON, LINES, AVRO = "application/json", "application/x-ndjson", "application/avro"
CONTENT_TYPES = {JSON: JSON, LINES: LINES, "application/jsonl": LINES, AVRO: AVRO}
"""None is a type that a page may send to another origin without asking first."""

_FAULTS_SHOWN = 20


class _Letter(msgspec.Struct):
    reason: str
    source: str | None


def check_content_type(content_type: str) -> str:
    if content_type not in CONTENT_TYPES:
        raise Problem(415, "Content-Type", f"should be {JSON}, {LINES} (JSON Lines) or {AVRO}")
    return CONTENT_TYPES[content_type]


def events_in(body: bytes, content_type: str, role: Role, decoder: Decoder) -> list[Event]:
    raws = _split(body, content_type)
    request = f"http:{role.name}:{random.getrandbits(32):08x}"
    events, faults = [], []
    for index, raw in enumerate(raws):
        pool, text, reason = decoder.decode(raw)
        if reason is None:
            parsed = parse_event(text)
            if topic := topic_of(text) if isinstance(parsed, Refusal) else parsed.topic:
                if topic not in role.posts:
                    raise Problem(403, "type", f"a {role.name}'s token may not post to the {topic} topic", index=index)
                confined = isinstance(parsed, Refusal) and (role is not OPERATOR or topic == CONTROL)
                events.append(Event(f"{request}#{index}", pool, text, topic, confined))
            elif isinstance(parsed, Refusal):
                reason = parsed.reason
        if reason is not None:
            faults.append(_fault(index, reason))
            if len(faults) == _FAULTS_SHOWN:
                break
    if faults:
        field = faults[0]["field"]
        cause = faults[0]["reason"].removeprefix(f"{field}: ")
        where = f" (event {faults[0]['index']}, counting from 0; none was taken)" if len(raws) > 1 else ""
        raise Problem(400, field, cause + where, refused=faults)
    return events


def _split(body: bytes, content_type: str) -> list[bytes]:
    raws = [body] if content_type == AVRO else _lines(body) if content_type == LINES else _values(body)
    if not body or not raws:
        raise Problem(400, "body", "holds no event")
    if len(raws) > REQUEST_EVENTS:
        raise Problem(413, "body", f"holds more than the limit of {REQUEST_EVENTS} events")
    return raws


def _lines(body: bytes) -> list[bytes]:
    try:
        lines = read_lines(BytesIO(body), "body")
        return [text for _, (_, text) in zip(range(REQUEST_EVENTS + 1), lines, strict=False)]
    except AveError as error:
        raise Problem(400, "body", str(error).removeprefix("body: ")) from None


def _values(body: bytes) -> list[bytes]:
    text = body.removeprefix(BOM_UTF8).strip()
    if text.startswith(b"{") or not text:
        # Posting a file of JSON Lines as JSON is common, and cannot be mistaken for one value.
        return [text] if _is_one_value(text) else _lines(text)
    try:
        return [bytes(item) for item in msgspec.json.decode(text, type=list[msgspec.Raw])[: REQUEST_EVENTS + 1]]
    except (msgspec.DecodeError, RecursionError) as error:
        raise Problem(400, "body", f"should be a JSON object or an array of them, in UTF-8 ({error})") from None


def _is_one_value(text: bytes) -> bool:
    first, newline, _ = text.partition(b"\n")
    try:
        return bool(text) and not (newline and msgspec.json.decode(first, type=msgspec.Raw))
    except (msgspec.DecodeError, RecursionError):
        return True


def _fault(index: int, reason: str) -> dict[str, Any]:
    """A reason begins with its field, where one field is at fault."""
    field, colon, _ = reason.partition(": ")
    return {"index": index, "field": field if colon and " " not in field else "body", "reason": reason}


def receipt(events: Sequence[Event], applied: Sequence[Applied] | None, role: Role) -> tuple[int, dict[str, Any]]:
    """The status and body of the answer. It holds only the outputs that this role may read."""
    if applied is None:
        return 202, {"accepted": len(events)}
    outputs, refused = [], []
    for index, (event, (_, caused)) in enumerate(zip(events, applied, strict=True)):
        for text in caused:
            kind = text.split(b'"', 4)[3].decode()
            if kind in role.output_types:
                outputs.append(msgspec.Raw(text))
            if kind == "DeadLetter" and (letter := msgspec.json.decode(text, type=_Letter)).source == event.source:
                refused.append(_fault(index, letter.reason))
    accepted = len(events) - len({fault["index"] for fault in refused})
    body = {"accepted": accepted, "offsets": [each.offset for each in applied], "outputs": outputs, "refused": refused}
    if not accepted:
        return 422, {"error": refused[0]["reason"], "field": refused[0]["field"], **body}
    return 200, body
