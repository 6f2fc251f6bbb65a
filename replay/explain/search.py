"""Finds what the journal recorded about a work unit or candidate, without running the engine."""

import json
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from replay.subjects import quoted
from streams.journal import Frame, JournalReader, Manifest, Record
from streams.journal.subjects import fields_of


@dataclass(slots=True)
class Mention:
    """One input, with all that it caused."""

    offset: int
    record: Record
    source: str
    now_s: float | None
    input: dict[str, Any]
    outputs: list[dict[str, Any]]


class Search:
    """Reads each stretch of one pool's journal at most once, and only where the index says that a name may be."""

    def __init__(self, reader: JournalReader, pool: str) -> None:
        self._reader, self._pool = reader, pool
        self._stretches = _stretches(reader.manifests(pool), reader.end(pool))
        self._read: dict[range, list[tuple[Frame, Record]]] = {}

    def mentions(self, names: Collection[str]) -> list[Mention]:
        """Each input whose text or outputs hold one of the names, in order."""
        needles = [quoted(name) for name in names]
        found: dict[int, Mention] = {}
        for offsets, manifest in self._stretches:
            if manifest is None or any(map(manifest.may_mention, names)):
                for frame, record in self._entries(offsets):
                    found |= {each.offset: each for each in _in_entry(frame, record, names, needles)}
        return [found[offset] for offset in sorted(found)]

    def _entries(self, offsets: range) -> list[tuple[Frame, Record]]:
        if offsets not in self._read:
            entries = self._read[offsets] = []
            for frame, record in self._reader.entries(self._pool, offsets.start):
                entries.append((frame, record))
                if record.end >= offsets.stop:
                    break
        return self._read[offsets]


def _stretches(manifests: Sequence[Manifest], end: int) -> list[tuple[range, Manifest | None]]:
    """The whole journal in pieces, each with the manifest that indexes it, if one does."""
    stretches: list[tuple[range, Manifest | None]] = []
    reached = 0
    for manifest in manifests:
        stretches += [(range(reached, manifest.since), None), (range(manifest.since, manifest.offset), manifest)]
        reached = max(reached, manifest.offset)
    return [stretch for stretch in (*stretches, (range(reached, end), None)) if stretch[0]]


def _in_entry(frame: Frame, record: Record, names: Collection[str], needles: list[bytes]) -> Iterator[Mention]:
    places = dict(zip(range(record.offset, record.end), record.applied(frame), strict=False))
    outputs = list(zip(record.output_offsets, record.outputs, strict=True))
    offsets = set()
    for needle in needles:
        offsets.update([offset for offset, text in outputs if needle in text])
        offsets.update([offset for offset, place in places.items() if needle in frame.texts[place]])
    for offset, place in places.items():
        # A producer may have written the name with escapes.
        if b"\\" in (text := frame.texts[place]) and any(name in fields_of(text).values() for name in names):
            offsets.add(offset)
    for offset in offsets & places.keys():
        caused = [fields for at, text in outputs if at == offset and (fields := _output(text))]
        place = places[offset]
        now_s = frame.watermarks_s[place] if frame.watermarks_s else None
        yield Mention(offset, record, frame.sources[place], now_s, fields_of(frame.texts[place]), caused)


def _output(text: bytes) -> dict[str, Any]:
    try:
        fields = json.loads(text)
    except (ValueError, RecursionError):
        return {}
    return fields if isinstance(fields, dict) else {}
