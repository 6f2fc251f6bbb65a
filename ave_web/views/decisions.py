"""The searchable list of decisions, newest first. It keeps no index: a search reads back through the journal."""

import json
from collections.abc import Callable
from typing import Any, Literal

import msgspec

from ave_web.views.scanning import between, prefixes, stretches_back
from streams.journal import JournalReader

Kind = Literal["all", "accept", "reject", "escalate", "routed", "unrouted", "plan", "defect", "dead-letter"]

_RAW_CHARS = 2_000
_KINDS: dict[Kind, tuple[tuple[str, ...], bytes, Callable[[dict[str, Any]], bool]]] = {
    # The types, bytes that every match holds, and the test itself, which text in `meta` cannot fool.
    "all": (("RouteDecision", "VerificationPlan", "Recommendation"), b"", bool),
    "accept": (("Recommendation",), b'"action":"accept"', lambda output: output["action"] == "accept"),
    "reject": (("Recommendation",), b'"action":"reject"', lambda output: output["action"] == "reject"),
    "escalate": (("Recommendation",), b'"action":"escalate"', lambda output: output["action"] == "escalate"),
    "routed": (("RouteDecision",), b'"status":"routed"', lambda output: output["status"] == "routed"),
    "unrouted": (("RouteDecision",), b'"assignments":[]', lambda output: output["status"] != "routed"),
    "plan": (("VerificationPlan",), b"", bool),
    "defect": (
        ("EvidenceStateDelta",),
        b"found a defect",
        lambda output: output["kind"] == "outcome" and "found a defect" in output["reasons"][0],
    ),
    "dead-letter": (("DeadLetter",), b"", bool),
}


def search(
    reader: JournalReader, pool: str, kind: Kind, query: str, start: int, stop: int, limit: int
) -> dict[str, Any]:
    """The newest matches before `stop`. `next` is the `before` that goes on, or None once `start` is reached."""
    types, needle, is_kind = _KINDS[kind]
    wanted, words = prefixes(types), query.lower().split()
    holds_words = _quick_test(words)
    found: list[dict[str, Any]] = []
    reached = min(start, stop)
    for reached, high in stretches_back(start, stop):
        matches = [
            (offset, text, record.received_s)
            for record in between(reader, pool, reached, high)
            for offset, text in zip(record.output_offsets, record.outputs, strict=True)
            if text.startswith(wanted) and reached <= offset < high and needle in text and holds_words(text)
        ]
        for offset, text, received_s in reversed(matches):
            if len(found) >= limit and offset < found[-1]["offset"]:
                return {"decisions": found, "next": offset + 1, "end": stop}
            output = msgspec.json.decode(text)
            if is_kind(output) and (not words or _has_words(output, words)):
                found.append(_shortened(output) | {"received_s": received_s})
        if len(found) >= limit:
            break
    return {"decisions": found, "next": reached if reached > start else None, "end": stop}


def _quick_test(words: list[str]) -> Callable[[bytes], bool]:
    """Whether an output's JSON holds the words anywhere, which spares parsing nearly all that do not match."""
    if not words:
        return bool
    escaped = [json.dumps(word, ensure_ascii=False)[1:-1] for word in words]
    if all(word.isascii() for word in escaped):
        longest = max(escaped, key=len).encode()
        return lambda text: longest in text.lower()
    return lambda text: all(word in text.decode().lower() for word in escaped)


def _has_words(output: dict[str, Any], words: list[str]) -> bool:
    """Only text counts, so that `42` finds `pr-42` and not every probability with those digits."""
    text = "\n".join(_texts([value for key, value in output.items() if key not in ("pool", "id")])).lower()
    return all(word in text for word in words)


def _texts(value: Any) -> list[str]:
    if isinstance(value, dict | list):
        return [text for item in (value.values() if isinstance(value, dict) else value) for text in _texts(item)]
    return [str(value)] if type(value) in (str, int) else []


def _shortened(output: dict[str, Any]) -> dict[str, Any]:
    if len(output.get("raw", "")) > _RAW_CHARS:
        return output | {"raw": output["raw"][:_RAW_CHARS], "raw_truncated": True}
    return output
