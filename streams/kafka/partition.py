"""The folds of one journal partition, and the batch that they are filling for the next transaction."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

from streams.journal import Damaged, Fold, Frame, Record, recover
from streams.kafka.connections import Unavailable
from streams.kafka.history import HistoryCache
from streams.kafka.log import Log
from streams.kafka.publisher import Batch, Publisher
from streams.kafka.reader import KafkaReader
from streams.kafka.topics import DECISIONS, JOURNAL

BATCH_INPUTS = 4_000
BATCH_BYTES = 2 * 1024 * 1024
"""A batch that is this large, in inputs or in its records' bytes, takes no more frames until it is on its way."""
TAIL_FRAMES = 1_000
"""A trickle comes in small frames, which cost a takeover more to refold than their inputs do."""
_SAVED_BYTES_PER_INPUT = 100


@dataclass(slots=True)
class Aside:
    """A heavy frame that is being folded on a thread of its own, while the partition's other pools go on."""

    fold: Fold
    record: "Future[Record | None]"
    holds_up: bool = True
    """The other pools wait for it: at first, since it may be quick, and once the next frame is heavy too."""
    first_skipped: int | None = None
    """The position of its pool's next frame, if the partition has gone past that."""

    @property
    def wants_attention(self) -> bool:
        return self.holds_up or self.record.done()


class Partition:
    """Making one is recovery, which blocks. After an exception anywhere it is spoilt: make a new one."""

    def __init__(
        self, source: Log, publisher: Publisher, history: HistoryCache, check: Callable[[], None] = lambda: None
    ) -> None:
        """`check` is called between the steps, and raises if the partition is no longer wanted."""
        self.publisher, self.history = publisher, history
        self.number = number = publisher.partition
        check()
        publisher.fence()
        if not source.settled(DECISIONS, number):
            raise Unavailable(f"a transaction is still open on {source.settings.topic(DECISIONS)}[{number}]")
        reader = KafkaReader(source)
        index = reader.index(number)
        index.refresh()
        publisher.continue_from(index)
        self.folds: dict[str, Fold] = {}
        """Without the one that is `aside`, which nothing else may touch."""
        for pool in sorted(index.pools):
            check()
            self.folds[pool] = recover(reader, pool)
        history.take_over(source, index, publisher.unsaved_keys, check)
        self._topic = source.settings.topic(JOURNAL)
        decided_to = 1 + max((fold.position for fold in self.folds.values()), default=-1)
        if decided_to > source.end(JOURNAL, number):
            raise Damaged(f"{self._topic}[{number}] has lost frames that were decided on; restore it from a backup")
        self.position = decided_to if index.resume is None else index.resume
        """The journal offset of the next frame. A pool that is already past it skips it."""
        self.aside: Aside | None = None
        self._records: list[Record] = []
        self._inputs = self._bytes = 0
        self._unsaved_frames = sum(map(len, index.tail.values()))
        self._saved_bytes: dict[str, int] = {}
        self._save_owed = (
            index.resume is None
            or not index.tail.keys() <= index.latest.keys()
            or any(fold.needs_marker for fold in self.folds.values())
        )
        if self._save_owed:
            self.commit(self.seal())

    @property
    def full(self) -> bool:
        return self._inputs >= BATCH_INPUTS or self._bytes >= BATCH_BYTES

    @property
    def held_up(self) -> bool:
        return self.aside is not None and self.aside.holds_up

    @property
    def has_work(self) -> bool:
        return bool(self._records)

    def apply(self, position: int, value: bytes | None, set_aside: bool = False) -> str | None:
        """Takes the frame if it is the next one, and then returns its pool. Any other frame is ignored.

        With `set_aside`, a frame that may be slow is left running in `aside`: call `rejoin` when it is done.
        """
        if position != self.position:
            return None
        try:
            frame = Frame.decode(value or b"")
        except Damaged as error:
            raise Damaged(f"{self._topic}[{self.number}] at offset {position}: {error}") from error
        if self.aside is not None and frame.pool == self.aside.fold.name:
            self.aside.first_skipped = self.aside.first_skipped or position
        elif position > (fold := self.folds.get(frame.pool) or Fold(frame.pool)).position:
            if not (set_aside and (frame.heavy or fold.large)):
                self._take(fold, fold.apply(frame, self.history.of(frame.pool), position, models=False))
            elif self.aside is None:
                self._set_aside(fold, frame, position)
            else:
                self.aside.holds_up = True
                return None
        self.position += 1
        return frame.pool

    def _take(self, fold: Fold, record: Record | None) -> None:
        self.folds[fold.name] = fold
        if record is not None:
            self._records.append(record)
            self._unsaved_frames += 1
            self._inputs += record.end - record.offset
            self._bytes += len(record.encode())
            # Readers learn of a pool from its manifests.
            self._save_owed |= record.offset == 0

    def _set_aside(self, fold: Fold, frame: Frame, position: int) -> None:
        self.folds.pop(fold.name, None)
        thread = ThreadPoolExecutor(1, f"ave-aside-{self.number}")
        record = thread.submit(fold.apply, frame, self.history.copy_of(fold.name), position, models=False)
        thread.shutdown(wait=False)
        self.aside = Aside(fold, record)

    def rejoin(self) -> None:
        """Takes the result of `aside`, and goes back for the frames that its pool has missed."""
        aside, self.aside = self.aside, None
        assert aside is not None
        record = aside.record.result()
        for write in record.writes if record else ():
            self.history.of(aside.fold.name).put(*write)
        self._take(aside.fold, record)
        if aside.first_skipped is not None:
            self.position = aside.first_skipped

    def seal(self, save: bool = False) -> Batch:
        """Closes the batch. When one pool is due a checkpoint, all that have changed get one, as the reader expects.

        So no save is made while a pool is aside, and the last one's `resume` lies before whatever that pool skips.
        """
        changed = [fold for fold in self.folds.values() if fold.unsaved or fold.needs_marker]
        batch = Batch(self._records)
        if self.aside is None and (self._save_owed or (changed and (save or self._due(changed)))):
            batch = Batch(self._records, [fold.checkpoint() for fold in changed], self.position)
            self._saved_bytes |= {manifest.pool: sum(map(len, chunks)) for manifest, chunks in batch.checkpoints}
            self._unsaved_frames, self._save_owed = 0, False
        self._records, self._inputs, self._bytes = [], 0, 0
        self.history.seal()
        return batch

    def _due(self, changed: list[Fold]) -> bool:
        """A small, busy pool must not force a large, quiet one to be saved at its own pace."""
        if any(fold.use_changed for fold in changed):
            return True  # The sequencer counts pools against their limit by their manifests.
        if self._unsaved_frames < TAIL_FRAMES and not any(fold.checkpoint_due for fold in changed):
            return False
        cost = sum(self._saved_bytes.get(fold.name, 0) for fold in changed)
        return sum(fold.unsaved for fold in changed) * _SAVED_BYTES_PER_INPUT >= cost

    def commit(self, batch: Batch, sent: bool = False) -> None:
        """Blocks. The folds may fill the next batch meanwhile, on another thread.

        `sent` says that the caller has already given the batch to `publisher.send`.
        """
        if batch.records or batch.resume is not None:
            if not sent:
                self.publisher.send(batch)
            self.publisher.commit(batch)
        self.history.committed(self.publisher.decisions_end)
