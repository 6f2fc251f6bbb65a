"""The searchable list of decisions, newest first. It keeps no index: a search reads back through the journal."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any, Literal, NamedTuple

import msgspec

from ave_web.views.scanning import between, prefixes, stretches_back
from streams.journal import Frame, JournalReader, Record
from streams.journal.subjects import fields_of

Kind = Literal["all", "accept", "reject", "escalate", "routed", "unrouted", "plan", "defect", "dead-letter"]

_RAW_CHARS = 2_000
_SUBJECTS = ("candidate_id", "work_unit_id")
_UNECHOED = ("VerificationResult", "Outcome", "HumanDecision", "AttemptEnded", "Cancel")
"""Inputs whose `meta` no decision repeats, so that a search must read the inputs themselves."""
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
        lambda output: (
            output["kind"] == "outcome" and output["reasons"][0].partition(" ")[2].startswith("found a defect")
        ),
    ),
    "dead-letter": (("DeadLetter",), b"", bool),
}


def search(
    reader: JournalReader, pool: str, kind: Kind, query: str, start: int, stop: int, limit: int
) -> dict[str, Any]:
    """The newest matches before `stop`. `next` is the `before` that goes on, or None once `start` is reached."""
    wanted = _Query(kind, query)
    found: list[dict[str, Any]] = []
    reached = min(start, stop)
    for reached, high in stretches_back(start, stop):
        for suspect in reversed(list(wanted.suspects(reader, pool, range(reached, high)))):
            if len(found) >= limit and suspect.offset < found[-1]["offset"]:
                return {"decisions": found, "next": suspect.offset + 1, "end": stop}
            if row := wanted.row(suspect, pool):
                found.append(row | {"received_s": suspect.received_s})
        if len(found) >= limit:
            break
    return {"decisions": found, "next": reached if reached > start else None, "end": stop}


class _Suspect(NamedTuple):
    """An output or an input that may match, and has not been parsed."""

    offset: int
    text: bytes
    received_s: float
    is_input: bool


class _Query:
    def __init__(self, kind: Kind, query: str) -> None:
        types, self._needle, self._is_kind = _KINDS[kind]
        self._prefixes, words = prefixes(types), query.lower().split()
        self._may_hold_words, self._patterns = _quick_test(words), list(map(_pattern, words))
        self._reads_inputs = kind == "all" and bool(words)

    def suspects(self, reader: JournalReader, pool: str, offsets: range) -> Iterator[_Suspect]:
        """In the journal's order."""
        entries = reader.entries(pool, offsets.start) if self._reads_inputs else None
        for record in between(reader, pool, offsets.start, offsets.stop):
            found = [
                _Suspect(offset, text, record.received_s, False)
                for offset, text in zip(record.output_offsets, record.outputs, strict=True)
                if text.startswith(self._prefixes) and self._needle in text and self._may_hold_words(text)
            ]
            if entries is not None:
                found = sorted([*self._inputs(*next(entries)), *found], key=lambda suspect: suspect.offset)
            yield from (suspect for suspect in found if suspect.offset in offsets)

    def _inputs(self, frame: Frame, record: Record) -> Iterator[_Suspect]:
        for offset, place in enumerate(record.applied(frame), record.offset):
            text = frame.texts[place]
            # A producer may have written the words with escapes.
            if b'"meta"' in text and (b"\\" in text or self._may_hold_words(text)):
                yield _Suspect(offset, text, record.received_s, True)

    def row(self, suspect: _Suspect, pool: str) -> dict[str, Any] | None:
        if suspect.is_input:
            fields = fields_of(suspect.text)
            subject = {key: fields[key] for key in _SUBJECTS if isinstance(fields.get(key), str)}
            if fields.get("type") not in _UNECHOED or not subject or not self._holds_words(fields.get("meta")):
                return None
            place = {"pool": pool, "id": f"{pool}:{suspect.offset}:input", "offset": suspect.offset}
            return {"type": fields["type"], **place, **subject, "meta": fields["meta"]}
        output = msgspec.json.decode(suspect.text)
        searched = [value for key, value in output.items() if key not in ("pool", "id", "offset")]
        return _shortened(output) if self._is_kind(output) and self._holds_words(searched) else None

    def _holds_words(self, value: Any) -> bool:
        """Only text counts, so that `42` finds `pr-42` and not every probability with those digits."""
        text = "\n".join(_texts(value)).lower() if self._patterns else ""
        return all(pattern.search(text) for pattern in self._patterns)


def _pattern(word: str) -> re.Pattern[str]:
    """A number that stands alone matches whole: `pull/12` is not `pull/123`. A hash's start still finds the hash."""
    before = r"(?<![0-9])0*" if word.isdecimal() else ""
    after = r"(?![0-9])" if re.search(r"(?<![^\W_])[0-9]+$", word) else ""
    return re.compile(before + re.escape(word) + after)


def _quick_test(words: list[str]) -> Callable[[bytes], bool]:
    """Whether some JSON holds the words anywhere, which spares parsing nearly all that does not match."""
    if not words:
        return bool
    escaped = [json.dumps(word, ensure_ascii=False)[1:-1] for word in words]
    if all(word.isascii() for word in escaped):
        longest = max(escaped, key=len).encode()
        return lambda text: longest in text.lower()
    return lambda text: all(word in text.decode(errors="replace").lower() for word in escaped)


def _texts(value: Any) -> list[str]:
    if isinstance(value, dict | list):
        return [text for item in (value.values() if isinstance(value, dict) else value) for text in _texts(item)]
    return [str(value)] if type(value) in (str, int) else []


def _shortened(output: dict[str, Any]) -> dict[str, Any]:
    if len(output.get("raw", "")) > _RAW_CHARS:
        return output | {"raw": output["raw"][:_RAW_CHARS], "raw_truncated": True}
    return output
