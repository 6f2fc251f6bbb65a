"""Checkpoints: a fold's state between two frames, in chunks behind a manifest."""

import hashlib
import zlib
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

from streams.journal.sealing import Damaged, Format, struct

CHUNK_BYTES = 512 * 1024
"""Below the megabyte that Kafka allows a message by default."""

_FIELDS: dict[str, Any] = {
    "pool": "string",
    "offset": "long",
    "position": "long",
    "engine": "string",
    "marker": "boolean",
    "link": "bytes",
    "received_s": "double",
    "time_s": "double",
    "chunks": "int",
    "digest": "bytes",
    "since": "long",
    "subjects": "bytes",
    "locator": {"type": "map", "values": "long"},
}
MANIFEST = Format(
    b"M", "checkpoint manifest", struct("Manifest", **_FIELDS), struct("Manifest", **_FIELDS, in_use="boolean")
)

_PARTS: dict[str, Any] = {"pool": "bytes", "adapter": "bytes", "cursors": {"type": "map", "values": "long"}}
STATE = Format(b"S", "checkpoint", struct("State", **_PARTS), struct("State", **_PARTS, left_behind="boolean"))


@dataclass(frozen=True, slots=True)
class Manifest:
    """Describes a checkpoint. A pool's manifests, in order, are also the index of its journal."""

    pool: str
    offset: int
    """The state is that before this input."""
    position: int
    """The `position` of the last frame that was applied."""
    engine: str
    marker: bool
    """`engine` took over from another version here."""
    link: bytes
    """The hash of the last record."""
    received_s: float
    """When the last frame was received."""
    time_s: float
    """The fold's `time_s`."""
    chunks: int
    digest: bytes
    """SHA-256 of the joined chunks."""
    since: int
    subjects: bytes
    """Hashes of the work units and candidates named from offset `since` up to this checkpoint."""
    locator: dict[str, int]
    """The store's own notes, such as where the chunks and the next record are."""
    in_use: bool = True
    """False for an empty pool, which does not count toward the limit of pools."""

    def may_mention(self, subject: str) -> bool:
        """Never wrongly false, and rarely wrongly true."""
        return _hash(subject) in self.subjects

    def encode(self) -> bytes:
        return MANIFEST.seal(asdict(self))

    @classmethod
    def decode(cls, sealed: bytes) -> "Manifest":
        manifest = cls(**MANIFEST.open(sealed))
        if not 0 <= manifest.since <= manifest.offset:
            raise Damaged("a checkpoint manifest's offsets disagree")
        return manifest


class Checkpoint(NamedTuple):
    """To add to the locator once the chunks are stored, use `dataclasses.replace` on the manifest."""

    manifest: Manifest
    chunks: list[bytes]

    def state(self) -> bytes:
        packed = b"".join(self.chunks)
        if hashlib.sha256(packed).digest() != self.manifest.digest:
            raise Damaged(f"the checkpoint at offset {self.manifest.offset} does not match its manifest")
        try:
            return zlib.decompress(packed)
        except zlib.error as error:
            raise Damaged(f"the checkpoint at offset {self.manifest.offset} cannot be unpacked") from error


def pack_state(state: bytes) -> tuple[list[bytes], bytes]:
    """The chunks of a state, and their digest."""
    packed = zlib.compress(state, 1)
    chunks = [packed[start : start + CHUNK_BYTES] for start in range(0, len(packed), CHUNK_BYTES)]
    return chunks, hashlib.sha256(packed).digest()


def pack_subjects(subjects: Iterable[str]) -> bytes:
    return b"".join(sorted(map(_hash, subjects)))


def _hash(subject: str) -> bytes:
    return zlib.crc32(subject.encode(errors="backslashreplace")).to_bytes(4)
