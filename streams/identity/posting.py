"""Decides whether a caller may send an input, and writes its name on what it sends."""

import re
from typing import NamedTuple

from ave_core.errors import AveError
from ave_core.events.base import Input
from ave_core.events.envelopes import without_envelope
from ave_core.events.parsing import Refusal, parse_event, raw_bytes
from streams import adapters
from streams.identity.credentials import TOKEN_PATTERN
from streams.identity.roles import CONTROL, Caller

_SPEAKER_FIELDS = ("worker_id", "verifier_id", "peer_id")
_ANY_TOKEN = re.compile(TOKEN_PATTERN.encode())
HOLDS_TOKEN = "holds an AVE token, which must not reach the journal"


class Forbidden(AveError):
    """The input may be well formed, but not from this caller."""

    def __init__(self, field: str, cause: str) -> None:
        super().__init__(f"{field}: {cause}")
        self.field, self.cause = field, cause


class Admitted(NamedTuple):
    pool: str
    text: bytes
    topic: str
    is_foreign: bool


def holds_token(text: bytes) -> bool:
    return _ANY_TOKEN.search(text) is not None


def admit(caller: Caller, pool: str, text: bytes) -> Admitted | Refusal:
    """What to journal for a decoded input, or a `Refusal` if it is malformed. Raises `Forbidden`.

    It parses as the fold will, so an envelope or an encoding cannot show one event here and another there.
    """
    event = parse_event(text)
    if not isinstance(event, Refusal):
        admitted = Admitted(event.pool, _signed(caller, event, text), event.topic, is_foreign=False)
    # A runtime would open a further envelope, and find in it a document that nobody had checked.
    elif (topic := adapters.installed().topic_of(text)) and without_envelope(text) is text:
        _check_document(caller, topic, text)
        admitted = Admitted(pool, text, topic, is_foreign=True)
    else:
        return event
    if not caller.may_use(admitted.pool):
        raise Forbidden("pool", caller.outside(admitted.pool))
    return admitted


def no_such_pool(caller: Caller, pool: str) -> Forbidden:
    return Forbidden("pool", f"{pool!r} does not exist, and {caller.described} may not create a pool")


def _signed(caller: Caller, event: Input, text: bytes) -> bytes:
    if not caller.may_post(event.type):
        allowed = "control events" if event.topic == CONTROL and not caller.role.is_member else event.type
        raise Forbidden("type", f"{caller.described} may not post {allowed}")
    # An orchestrator reports what others did, so its own name goes on nothing.
    if caller.name is None or not (caller.is_bound or caller.may_post("HumanDecision")):
        return text
    fields = type(event).model_fields
    for field in (*_SPEAKER_FIELDS, "by") if caller.is_bound else ("by",):
        if field in fields and (claimed := getattr(event, field)) not in (None, caller.name):
            raise Forbidden(field, f"{caller.described} may not post as {claimed!r}")
    return raw_bytes(event.model_copy(update={"by": caller.name}) if "by" in fields else event)


def _check_document(caller: Caller, topic: str, text: bytes) -> None:
    # A person's topic counts as the control topic, where a document could register verifiers.
    if topic not in caller.role.document_topics or caller.role.channel == CONTROL:
        raise Forbidden("type", f"{caller.described} may not post a document of the {topic} topic")
    if caller.is_bound:
        field, author = adapters.installed().author_of(text)
        if author is None:
            raise Forbidden(field, f"is required, and should name {caller.described}")
        if author != caller.name and author not in caller.actors:
            raise Forbidden(field, f"{caller.described} may not post as {author[:80]!r}")
