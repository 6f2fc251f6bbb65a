"""What is published in place of an output that the broker would not carry. The journal keeps the output whole."""

from typing import NamedTuple

from pydantic_core import from_json, to_json

from ave_core.events.outputs import DeadLetter

_EXPLANATORY = ("reasons", "required_validators")
"""Lists that explain advice, and can be cut without changing who is asked to do what."""
_ITEMS_KEPT = 20
_CHARS_KEPT = 1_000


class StandIn(NamedTuple):
    topic: str
    text: bytes


def stand_in(topic: str, text: bytes, limit_bytes: int) -> StandIn:
    """The output with its explanations cut short or, if that is still too large, a dead letter with its `id`."""
    fields = from_json(text)
    notice = (
        f"this {fields['type']} takes {len(text)} bytes, over the {limit_bytes} that its topic allows;"
        f" ave-replay --from-offset {fields['offset']} --to-offset {fields['offset']} prints it whole"
    )
    if "reasons" in fields:
        for name in fields.keys() & _EXPLANATORY:
            fields[name] = [item[:_CHARS_KEPT] for item in fields[name][:_ITEMS_KEPT]]
        fields["reasons"].append(f"its lists are cut short: {notice}")
        if len(shortened := to_json(fields)) <= limit_bytes:
            return StandIn(topic, shortened)
    place = {name: fields[name] for name in ("pool", "id", "offset")}
    letter = DeadLetter(**place, reason=notice, raw="", raw_encoding="withheld")
    return StandIn(DeadLetter.topic, letter.model_dump_json().encode())
