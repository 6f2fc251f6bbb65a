"""Frames: a pool's raw inputs, in the order in which they are applied."""

import secrets
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import accumulate
from typing import Any, NamedTuple

import msgspec

from streams.journal.sealing import Column, Damaged, Format, array, digest_of, packed, struct

FRAME_INPUTS = 1_000
"""The most that either runtime puts in a frame."""
HEAVY_BYTES = 16 * 1024
_COLUMN_BYTES = 64
"""The most that an input takes in a frame beside its text, its source and its refusal."""


def tick(pool: str) -> bytes:
    """The input that a live runtime journals to move a pool's clock."""
    return msgspec.json.encode({"type": "Tick", "pool": pool})


def _schema(column: Column) -> dict[str, Any]:
    return struct(
        "Frame",
        pool="string",
        received_s="double",
        seed="long",
        texts=column("bytes"),
        sources=column("string"),
        watermarks_s=column("double"),
        streams=array(struct("Stream", id="string", channel="string")),
        stream_indexes=column("int"),
        positions=column("long"),
        refusals=array(struct("Refusal", index="int", reason="string")),
    )


FRAME = Format(b"F", "frame", _schema(array), _schema(packed))


class Stream(NamedTuple):
    """An ordered source that may deliver an input again, such as one partition of an input topic."""

    id: str
    """Never reused for other data: a topic's id and the partition, not the topic's name. Empty where
    the runtime drops repeats itself."""
    channel: str
    """The topic without its prefix. `control` takes any event, and every other only its own."""


def encodable(text: str) -> str:
    """With any lone surrogate escaped."""
    return text.encode(errors="backslashreplace").decode()


@dataclass(slots=True)
class Frame:
    """Inputs of one pool, held in columns. Give them whole or use `add`; once it is encoded or applied, leave it alone.

    A frame holds no pool offset, so whoever writes frames needs no state. The fold numbers the inputs.
    """

    pool: str
    received_s: float
    """Wall time at which the inputs were received. An `at` later than this does not move the clock."""
    seed: int = field(default_factory=lambda: secrets.randbits(63), repr=False)
    """A pool adopts the seed of its first frame. It is secret."""
    texts: list[bytes] = field(default_factory=list)
    sources: list[str] = field(default_factory=list)
    watermarks_s: list[float] = field(default_factory=list)
    """Empty, or the live clock's reading for each input."""
    streams: list[Stream] = field(default_factory=list)
    stream_indexes: list[int] = field(default_factory=list)
    """Empty, or for each input its place in `streams`; -1 for the runtime's own ticks."""
    positions: list[int] = field(default_factory=list)
    refusals: dict[int, str] = field(default_factory=dict)
    """Why an input was refused before it was journaled, by its index."""
    _sealed: bytes | None = field(default=None, compare=False, repr=False)

    def __len__(self) -> int:
        return len(self.texts)

    def add(
        self,
        text: bytes,
        source: str,
        now_s: float | None = None,
        refusal: str | None = None,
        stream: Stream | None = None,
        position: int = 0,
    ) -> None:
        """Appends an input: JSON text or, with `refusal`, the bytes that could not be decoded.

        `source` is echoed in a dead letter. Give `now_s`, the live watermark, for every input of a frame or for
        none; without it the clock follows the events' `at`. With `stream`, the fold drops the input if it has
        already applied that `position` of the stream, or a later one. Without it, the input may be a control event.
        """
        index = len(self.texts)
        self.texts.append(text)
        self.sources.append(source if source.isascii() else encodable(source))
        if now_s is not None:
            self.watermarks_s.append(now_s)
        if refusal is not None:
            self.refusals[index] = encodable(refusal)
        if stream is not None:
            if not self.streams:
                self.stream_indexes, self.positions = [-1] * index, [0] * index
            if stream not in self.streams:
                self.streams.append(stream)
        if self.streams:
            self.stream_indexes.append(-1 if stream is None else self.streams.index(stream))
            self.positions.append(position)

    def cut(self, most_bytes: int) -> Iterator["Frame"]:
        """Parts of at most `FRAME_INPUTS` inputs. Each ends with the input that takes it past `most_bytes`."""
        beside = _COLUMN_BYTES + max(map(len, self.sources), default=0)
        sizes = [len(text) + beside for text in self.texts]
        for index, reason in self.refusals.items():
            sizes[index] += 6 * len(reason)  # Escaping can make six bytes of a character.
        ends, start = list(accumulate(sizes, initial=0)), 0
        while start < len(self):
            stop = bisect_left(ends, ends[start] + most_bytes, start + 1, min(start + FRAME_INPUTS, len(self)))
            yield self if stop - start == len(self) else self._part(start, stop)
            start = stop

    def _part(self, start: int, stop: int) -> "Frame":
        indexes = self.stream_indexes[start:stop]
        used = [index for index in dict.fromkeys(indexes) if index >= 0]
        renumbered = {-1: -1} | {index: place for place, index in enumerate(used)}
        return replace(
            self,
            texts=self.texts[start:stop],
            sources=self.sources[start:stop],
            watermarks_s=self.watermarks_s[start:stop],
            streams=[self.streams[index] for index in used],
            stream_indexes=list(map(renumbered.__getitem__, indexes)) if used else [],
            positions=self.positions[start:stop] if used else [],
            refusals={index - start: reason for index, reason in self.refusals.items() if start <= index < stop},
            _sealed=None,
        )

    @property
    def heavy(self) -> bool:
        """Whether it holds an input large enough to be slow, which other pools should not wait for."""
        return max(map(len, self.texts), default=0) > HEAVY_BYTES

    @property
    def digest(self) -> bytes:
        return digest_of(self.encode())

    def encode(self) -> bytes:
        if self._sealed is None:
            if not self._columns_agree():
                raise ValueError("now_s was given for only some inputs of a frame")
            self._sealed = FRAME.seal(
                {
                    "pool": self.pool,
                    "received_s": self.received_s,
                    "seed": self.seed,
                    "texts": self.texts,
                    "sources": self.sources,
                    "watermarks_s": self.watermarks_s,
                    "streams": [stream._asdict() for stream in self.streams],
                    "stream_indexes": self.stream_indexes,
                    "positions": self.positions,
                    "refusals": [{"index": index, "reason": reason} for index, reason in self.refusals.items()],
                }
            )
        return self._sealed

    @classmethod
    def decode(cls, sealed: bytes) -> "Frame":
        fields = FRAME.open(sealed)
        fields["streams"] = [Stream(**stream) for stream in fields["streams"]]
        fields["refusals"] = {refusal["index"]: refusal["reason"] for refusal in fields["refusals"]}
        frame = cls(**fields, _sealed=sealed)
        indexes = frame.stream_indexes or [-1]
        if not frame._columns_agree() or min(indexes) < -1 or max(indexes) >= len(frame.streams):
            raise Damaged("a frame's columns disagree")
        return frame

    def _columns_agree(self) -> bool:
        count = len(self.texts)
        return (
            len(self.sources) == count
            and len(self.watermarks_s) in (0, count)
            and len(self.stream_indexes) == len(self.positions) == (count if self.streams else 0)
        )
