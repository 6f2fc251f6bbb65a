"""Decision records: what one frame caused, hash-chained to the record before it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from streams.journal.sealing import Column, Damaged, Format, array, digest_of, is_intact, packed, struct

if TYPE_CHECKING:
    from ave_core.events.base import Output
    from streams.journal.frames import Frame

GENESIS = bytes(32)
"""What a pool's first record has in place of a previous link."""

_TYPE_START = len(b'{"type":"')


def _schema(column: Column) -> dict[str, Any]:
    return struct(
        "Record",
        pool="string",
        offset="long",
        end="long",
        position="long",
        engine="string",
        received_s="double",
        previous="bytes",
        frame_digest="bytes",
        outputs=column("bytes"),
        output_offsets=column("long"),
        dropped=column("int"),
        reads={"type": "map", "values": "bytes"},
        writes=struct(
            "Writes", key=column("string"), value=column("bytes"), now_s=column("double"), expires_s=column("double")
        ),
    )


RECORD = Format(b"R", "decision record", _schema(array), _schema(packed))


class Write(NamedTuple):
    """The arguments of one `History.put`."""

    key: str
    value: bytes
    now_s: float
    expires_s: float


@dataclass(slots=True)
class Record:
    """The outputs of the inputs from `offset` up to, not including, `end`."""

    pool: str
    offset: int
    end: int
    position: int
    """Where the store keeps the frame, such as its offset in a Kafka partition."""
    engine: str
    received_s: float
    previous: bytes
    frame_digest: bytes
    outputs: list[bytes]
    """Each output as the JSON that is published."""
    output_offsets: list[int]
    dropped: list[int]
    """The places in the frame of inputs that had been applied before, and took no offset."""
    reads: dict[str, bytes]
    """What the pool found in its history store, so that a replay needs no store."""
    writes: list[Write]
    """What it put there, so that a store can be rebuilt from the records."""
    models: "Sequence[Output]" = field(default=(), compare=False, repr=False)
    """The outputs as models. Not stored: only `Fold.apply` gives them, when asked."""
    topics: Sequence[str] = field(default=(), compare=False, repr=False)
    """Each output's topic. Not stored either."""
    _sealed: bytes | None = field(default=None, compare=False, repr=False, init=False)

    @property
    def link(self) -> bytes:
        """The hash that the next record names. It covers this record, its frame and all that came before."""
        return digest_of(self.encode())

    @property
    def output_types(self) -> list[str]:
        """The `type` of each output, which is its first field."""
        return [output[_TYPE_START : output.index(b'"', _TYPE_START)].decode() for output in self.outputs]

    @property
    def intact(self) -> bool:
        """Whether the stored bytes match their hash."""
        return is_intact(self.encode())

    def applied(self, frame: "Frame") -> list[int]:
        """The places in its frame of the inputs that took an offset, in the order of their offsets."""
        dropped = set(self.dropped)
        return [place for place in range(len(frame)) if place not in dropped]

    def encode(self) -> bytes:
        if self._sealed is None:
            fields = {name: getattr(self, name) for name in _STORED}
            fields["writes"] = {name: [write[n] for write in self.writes] for n, name in enumerate(Write._fields)}
            self._sealed = RECORD.seal(fields)
        return self._sealed

    @classmethod
    def decode(cls, sealed: bytes) -> "Record":
        """Reads an altered record too, so that a replay can name what changed. Check `intact` before trusting it."""
        fields = RECORD.open(sealed, check=False)
        fields["writes"] = list(map(Write, *fields["writes"].values()))
        record = cls(**fields)
        if len(record.outputs) != len(record.output_offsets) or not 0 <= record.offset < record.end:
            raise Damaged("a decision record's offsets disagree")
        record._sealed = sealed
        return record


_STORED = [name for name in Record.__annotations__ if name not in ("models", "topics", "_sealed")]
