"""Chooses the input topic for each event of a file or a stream."""

import msgspec

from ave_core.events.base import Input
from ave_core.events.catalog import INPUTS
from ave_core.events.parsing import Refusal
from streams import adapters
from streams.kafka.topics import CONTROL

_UNTYPED = "work-units"


class _Typed(msgspec.Struct):
    type: str


class Router:
    """Kafka orders one topic only. With `keep_order`, everything after a control event follows it to that topic."""

    def __init__(self, keep_order: bool) -> None:
        self._keep_order = keep_order
        self._only_control = False

    def topic_for(self, event: Input | Refusal, raw: bytes) -> tuple[str, bool]:
        """The topic without its prefix, and whether AVE or its adapter can read the event."""
        own = adapters.installed().topic_of(raw) if isinstance(event, Refusal) else event.topic
        topic = own or _claimed(raw)
        if own is None and isinstance(event, Refusal) and event.letter_fields()["raw_encoding"] == "withheld":
            topic = CONTROL  # It may be a mistyped probe or seed, which the other topics' readers must not see.
        self._only_control |= self._keep_order and topic == CONTROL
        return CONTROL if self._only_control else topic, own is not None


def _claimed(raw: bytes) -> str:
    try:
        return INPUTS[msgspec.json.decode(raw, type=_Typed).type].topic
    except (ValueError, KeyError, RecursionError, msgspec.DecodeError):
        return _UNTYPED
