"""Checks a posted body. A request with any bad event is refused whole, before anything is journaled."""

import random
from codecs import BOM_UTF8
from collections.abc import Sequence
from io import BytesIO
from typing import Any

import msgspec
from aiohttp import web

from ave_adapters.files import read_lines
from ave_adapters.idkmesh.kinds import repeated_connector
from ave_core import limits
from ave_core.errors import AveError
from ave_core.events.parsing import Refusal
from ave_web.access import token_of
from ave_web.backend import Applied, Backend, Event
from ave_web.problems import Problem
from ave_web.threads import Threads
from streams.codecs import Decoder
from streams.identity import OPERATOR, Caller
from streams.identity.posting import HOLDS_TOKEN, Forbidden, admit, holds_token, no_such_pool
from streams.identity.reading import type_of, view
from streams.journal.fold import CONTROL

BODY_BYTES = 32 * 1024 * 1024
REQUEST_EVENTS = 50_000
JSON, LINES, AVRO = "application/json", "application/x-ndjson", "application/avro"
CONTENT_TYPES = {
    JSON: JSON,
    "application/cloudevents+json": JSON,
    "application/cloudevents-batch+json": JSON,
    LINES: LINES,
    "application/jsonl": LINES,
    AVRO: AVRO,
}
"""None is a type that a page may send to another origin without asking first."""

_FAULTS_SHOWN = 20
_INLINE_BYTES = 16 * 1024


class _Letter(msgspec.Struct):
    reason: str
    source: str | None


class _Subject(msgspec.Struct):
    candidate_id: object = None
    work_unit_id: object = None


class Intake:
    def __init__(self, backend: Backend, threads: Threads) -> None:
        self._backend, self._threads = backend, threads
        self._pools: set[str] = set()

    async def events(self, request: web.Request, caller: Caller) -> list[Event]:
        """The request's events, if all are well formed and the caller may send each."""
        if not caller.role.posts:
            raise Problem(403, "Authorization", f"{caller.described} may not post")
        if request.content_type not in CONTENT_TYPES:
            raise Problem(415, "Content-Type", f"should be {JSON}, {LINES} (JSON Lines) or {AVRO}")
        body = await body_of(request)
        token = token_of(request).encode()
        given = (body, CONTENT_TYPES[request.content_type], caller, token, self._backend.decoder)
        # Decoding Avro may ask a Schema Registry, which blocks.
        quick = len(body) < _INLINE_BYTES and b"\0" not in body
        events = _events_in(*given) if quick else await self._threads.run(_events_in, *given)
        if caller.role.is_member:
            await self._check_pools_exist(events, caller)
        return events

    async def _check_pools_exist(self, events: Sequence[Event], caller: Caller) -> None:
        for index, event in enumerate(events):
            if event.pool not in self._pools:
                if not await self._threads.run(self._backend.reader.end, event.pool):
                    raise Problem(403, "pool", no_such_pool(caller, event.pool).cause, index=index)
                self._pools.add(event.pool)

    def taken(self, events: Sequence[Event]) -> None:
        """Kafka holds these events, so their pools count as made, though the journal may not show them yet."""
        if len(self._pools) < limits.POOLS:
            self._pools.update(event.pool for event in events)


async def body_of(request: web.Request) -> bytes:
    try:
        if (request.content_length or 0) > BODY_BYTES:
            raise web.HTTPRequestEntityTooLarge(BODY_BYTES, request.content_length or 0)
        return await request.read()
    except web.HTTPRequestEntityTooLarge:
        raise Problem(413, "body", f"is larger than the limit of {BODY_BYTES} bytes") from None
    except (web.RequestPayloadError, ConnectionError):
        raise Problem(400, "body", "is cut short, or is not in its Content-Encoding") from None


def _events_in(body: bytes, content_type: str, caller: Caller, token: bytes, decoder: Decoder) -> list[Event]:
    raws = _split(body, content_type)
    if content_type == JSON and (repeat := repeated_connector(raws)):
        raise Problem(400, "id", repeat)
    request = f"http:{caller.label}:{random.getrandbits(32):08x}"
    events: list[Event] = []
    faults: list[dict[str, Any]] = []
    for index, raw in enumerate(raws):
        pool, text, reason = decoder.decode(raw)
        if token in text or holds_token(text):
            raise Problem(400, "body", HOLDS_TOKEN, index=index)
        try:
            event = reason or _checked(caller, f"{request}#{index}", pool, text)
        except Forbidden as error:
            raise Problem(403, error.field, error.cause, index=index) from None
        if isinstance(event, Event):
            events.append(event)
            continue
        faults.append(_fault(index, event) | {"pool": pool, "subject": _subject(text)})
        if len(faults) == _FAULTS_SHOWN:
            break
    if faults:
        field = faults[0]["field"]
        cause = faults[0]["reason"].removeprefix(f"{field}: ")
        where = f" (event {faults[0]['index']}, counting from 0; none was taken)" if len(raws) > 1 else ""
        raise Problem(400, field, cause + where, refused=faults)
    return events


def _checked(caller: Caller, source: str, pool: str, text: bytes) -> Event | str:
    """The event, or why it is malformed."""
    admitted = admit(caller, pool, text)
    if isinstance(admitted, Refusal):
        return admitted.reason
    confined = admitted.is_foreign and (caller.role is not OPERATOR or admitted.topic == CONTROL)
    return Event(source, admitted.pool, admitted.text, admitted.topic, confined)


def _subject(text: bytes) -> str | None:
    try:
        named = msgspec.json.decode(text, type=_Subject)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return None
    subject = named.candidate_id or named.work_unit_id
    return subject[: limits.NAME_CHARS] if isinstance(subject, str) else None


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


def receipt(events: Sequence[Event], applied: Sequence[Applied] | None, caller: Caller) -> tuple[int, dict[str, Any]]:
    """The status and body of the answer. It holds only what this caller may read."""
    if applied is None:
        return 202, {"accepted": len(events)}
    outputs, refused = [], []
    for index, (event, (_, caused)) in enumerate(zip(events, applied, strict=True)):
        for text in caused:
            if shown := view(caller, text):
                outputs.append(msgspec.Raw(shown))
            if type_of(text) == "DeadLetter":
                letter = msgspec.json.decode(text, type=_Letter)
                if letter.source == event.source:
                    refused.append(_fault(index, letter.reason))
    accepted = len(events) - len({fault["index"] for fault in refused})
    body = {"accepted": accepted, "offsets": [each.offset for each in applied], "outputs": outputs, "refused": refused}
    if not accepted:
        return 422, {"error": refused[0]["reason"], "field": refused[0]["field"], **body}
    return 200, body
