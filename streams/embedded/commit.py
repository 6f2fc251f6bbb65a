"""What a runtime returns for a batch."""

from collections.abc import Iterable, Sequence
from itertools import groupby

import msgspec

from streams.journal import Record


class Commit(list[Record]):
    """The records of one durable batch: one for each pool in it, or more if the batch is large."""

    def __init__(self, records: Iterable[Record] = (), order: Sequence[str] = ()) -> None:
        super().__init__(records)
        self._order = order

    def encode_turns(self) -> bytes:
        """Each stretch of one pool's inputs, as the pool and the offset at which it ends."""
        ends = {record.pool: record.offset for record in reversed(self)}
        turns = []
        for pool, stretch in groupby(self._order):
            ends[pool] += len(list(stretch))
            turns.append((pool, ends[pool]))
        return msgspec.msgpack.encode(turns)

    def by_input(self) -> list[tuple[int, list[bytes]]]:
        """Each input's offset and outputs, in the order in which they were submitted."""
        by_pool: dict[str, list[tuple[int, list[bytes]]]] = {}
        for record in self:
            inputs: list[tuple[int, list[bytes]]] = [(offset, []) for offset in range(record.offset, record.end)]
            for offset, output in zip(record.output_offsets, record.outputs, strict=True):
                inputs[offset - record.offset][1].append(output)
            by_pool.setdefault(record.pool, []).extend(inputs)
        turns = {pool: iter(inputs) for pool, inputs in by_pool.items()}
        return [next(turns[pool]) for pool in self._order]

    @property
    def outputs(self) -> list[bytes]:
        """Every output as JSON, in the order of the inputs that caused them."""
        if self._order and len({record.pool for record in self}) > 1:
            return [output for _, outputs in self.by_input() for output in outputs]
        return [output for record in self for output in record.outputs]
