"""How the adapter's notes are written in a pool's journal, and read back from it."""

import hashlib
import itertools
import logging
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from ave_adapters.github.facts import Fact, Note
from ave_adapters.github.ledger import Ledger
from ave_adapters.github.records import Advice
from ave_core import limits
from ave_core.library.files import write_private
from streams.journal import Frame, JournalReader, Record
from streams.journal.fold import CONTROL

log = logging.getLogger(__name__)

SOURCE = "github"
"""What an embedded journal records as the source of the adapter's events."""

RECORDS_AT_ONCE = 200
_NOTE_BYTES = limits.META_BYTES // 2
_SAVED_FORMAT = b"ledger 1"
_ADVICE = (b'{"type":"Recommendation"', b'{"type":"VerificationPlan"')
_advice = msgspec.json.Decoder(Advice)

Event = dict[str, Any]


def noted(event: Event, note: Note) -> Event:
    return event | {"meta": event.get("meta", {}) | {"github": msgspec.to_builtins(note)}}


def notes(repository: str, facts: Iterable[Fact], heard: bool = False) -> Iterator[Event]:
    """As few ticks as can carry the facts."""
    batches: list[list[Fact]] = []
    size_bytes = 0
    for fact in facts:
        fact_bytes = len(msgspec.json.encode(fact))
        if not batches or size_bytes + fact_bytes > _NOTE_BYTES:
            batches.append([])
            size_bytes = 0
        batches[-1].append(fact)
        size_bytes += fact_bytes
    return (noted({"type": "Tick"}, Note(repository, tuple(batch), heard)) for batch in batches)


class Entry(NamedTuple):
    """What one journal record holds for the adapter."""

    end: int
    link: bytes
    received_s: float
    steps: list[tuple[Note, Event] | Advice]
    refusals: list[str]

    @property
    def receipts(self) -> list[str]:
        return [step[0].receipt for step in self.steps if not isinstance(step, Advice)]


def read_entries(reader: JournalReader, pool: str, offset: int) -> list[Entry]:
    """The next few records. It blocks, and touches no ledger, so that it can run in a thread."""
    if reader.end(pool) <= offset:
        return []
    return [_entry(*each) for each in itertools.islice(reader.entries(pool, offset), RECORDS_AT_ONCE)]


def _entry(frame: Frame, record: Record) -> Entry:
    outputs: dict[int, list[bytes]] = {}
    for offset, output in zip(record.output_offsets, record.outputs, strict=True):
        outputs.setdefault(offset, []).append(output)
    entry = Entry(record.end, record.link, record.received_s, [], [])
    for offset, index in enumerate(record.applied(frame), record.offset):
        own = _own_event(frame, index)
        if own is not None:
            entry.steps.append(own)
        for output in outputs.get(offset, ()):
            if output.startswith(_ADVICE):
                entry.steps.append(_advice.decode(output))
            elif own is not None and output.startswith(b'{"type":"DeadLetter"'):
                entry.refusals.append(f"the pool refused a {own[1]['type']}: {msgspec.json.decode(output)['reason']}")
    return entry


def _own_event(frame: Frame, index: int) -> tuple[Note, Event] | None:
    """Only the adapter itself, or an operator on Kafka, is believed: any sender can write a `meta` that looks right."""
    text = frame.texts[index]
    stream = frame.stream_indexes[index] if frame.streams else -1
    from_operator = frame.sources[index] == SOURCE or (stream >= 0 and frame.streams[stream].channel == CONTROL)
    if not from_operator or b'"github"' not in text or index in frame.refusals:
        return None
    try:
        event = msgspec.json.decode(text)
        return msgspec.convert(event["meta"]["github"], Note), event
    except (msgspec.DecodeError, KeyError, TypeError):
        return None


def fold(ledger: Ledger, entry: Entry) -> None:
    for step in entry.steps:
        if isinstance(step, Advice):
            ledger.advised(step)
        elif step[1]["type"] == "Tick":
            ledger.learn(step[0], entry.received_s)
        else:
            ledger.told(*step)
    ledger.origin = ledger.origin or entry.link.hex()[:6]
    ledger.offset, ledger.link = entry.end, entry.link


class Saved:
    """A copy of the ledger on disk, which spares a restart from reading the whole journal. It may be deleted."""

    def __init__(self, folder: Path, pool: str) -> None:
        self._pool = pool
        self._path = folder / f"github-{hashlib.sha256(pool.encode()).hexdigest()[:12]}.cache"

    def load(self, reader: JournalReader) -> Ledger:
        """An empty ledger, unless the copy is whole and ends at a record of this very journal."""
        with suppress(OSError, msgspec.DecodeError):
            stored = self._path.read_bytes()
            if stored[:32] == _digest(stored[32:]):
                ledger = msgspec.msgpack.decode(stored[32:], type=Ledger)
                last = next(reader.records(self._pool, max(ledger.offset - 1, 0)), None)
                if last is not None and last.link == ledger.link:
                    return ledger
        return Ledger()

    def store(self, packed: bytes) -> None:
        try:
            write_private(self._path, _digest(packed) + packed)
        except OSError as error:
            log.warning("cannot save %s, so the next start will be slower: %s", self._path, error.strerror)


def _digest(packed: bytes) -> bytes:
    return hashlib.sha256(_SAVED_FORMAT + packed).digest()
