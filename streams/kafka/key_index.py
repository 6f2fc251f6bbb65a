"""Finds the decision record that last wrote a key of the history, so that a worker need not first read them all.

Each `Save` lists the keys that were written since the one before, as two columns of 64-bit numbers: the key's hash,
and the offset of its record in the decisions topic.
"""

import hashlib
import mmap
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from streams.embedded import keys
from streams.journal import Record

_NUMBER = np.dtype("<u8")
_RUN_KEYS = 2**19
"""How many keys are sorted in memory at once."""


def _hash(stored_key: bytes) -> bytes:
    return hashlib.blake2b(stored_key, digest_size=_NUMBER.itemsize).digest()


class KeyList:
    """The two columns, in the order of writing."""

    def __init__(self) -> None:
        self.hashes, self.offsets = bytearray(), bytearray()

    def __len__(self) -> int:
        return len(self.hashes) // _NUMBER.itemsize

    def add(self, record: Record, offset: int) -> None:
        prefix = keys.prefix(keys.HISTORY, record.pool)
        written = dict.fromkeys(write.key for write in record.writes)
        self.extend(
            b"".join(_hash(prefix + key.encode()) for key in written),
            offset.to_bytes(_NUMBER.itemsize, "little") * len(written),
        )

    def extend(self, hashes: bytes | bytearray, offsets: bytes | bytearray) -> None:
        self.hashes += hashes
        self.offsets += offsets


class _Run(NamedTuple):
    hashes: NDArray[np.uint64]
    """Sorted."""
    offsets: NDArray[np.uint64]


class KeyIndex:
    """`extend` it, oldest first, and then `finish` it. It lives in unnamed files in `folder`, not in memory."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._unsorted = KeyList()
        self._runs: list[_Run] = []

    def extend(self, hashes: bytes | bytearray, offsets: bytes | bytearray) -> None:
        self._unsorted.extend(hashes, offsets)
        if len(self._unsorted) >= _RUN_KEYS:
            self.finish()

    def finish(self) -> None:
        unsorted, self._unsorted = self._unsorted, KeyList()
        if not unsorted:
            return
        order = np.argsort(np.frombuffer(unsorted.hashes, _NUMBER))
        with tempfile.TemporaryFile(dir=self._folder) as file:
            for column in (unsorted.hashes, unsorted.offsets):
                file.write(np.frombuffer(column, _NUMBER)[order].data)
            file.flush()
            stored = np.frombuffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), _NUMBER)
        self._runs.append(_Run(*stored.reshape(2, -1)))

    def offsets(self, stored_key: bytes) -> Iterator[int]:
        """Of the records that may have written the key, latest first."""
        wanted = np.uint64(int.from_bytes(_hash(stored_key), "little"))
        for hashes, offsets in reversed(self._runs):
            first = hashes.searchsorted(wanted)
            if first < len(hashes) and hashes[first] == wanted:
                yield from sorted(offsets[first : hashes.searchsorted(wanted, "right")].tolist(), reverse=True)
