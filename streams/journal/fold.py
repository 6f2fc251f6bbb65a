"""The one fold over frames, which the embedded runtime, the Kafka worker and replay all run."""

from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from msgspec import Struct

import ave_core
from ave_core.events.base import Input, Output
from ave_core.events.parsing import Refusal, parse_event
from ave_core.history import History
from streams.adapters import Adapter, installed
from streams.journal.checkpoints import STATE, Checkpoint, Manifest, pack_state, pack_subjects
from streams.journal.frames import Frame
from streams.journal.history import FrameHistory
from streams.journal.records import GENESIS, Record
from streams.journal.sealing import Damaged
from streams.journal.subjects import note_subjects
from streams.journal.timeline import LEFT_BEHIND_S, Timeline

CONTROL = "control"
CHECKPOINT_INPUTS = 2_000
"""The fewest inputs between checkpoints. It bounds what a restart, a replay or an explanation must refold."""
STATE_BYTES_PER_INPUT = 400
"""A large state is saved less often, so that checkpoints cost each input a bounded amount."""

LARGE_OPEN_WORK = 2_000


class Step(Struct):
    """One applied input."""

    offset: int
    place: int
    """Its index in the frame."""
    items: Sequence[Input | Refusal]
    outputs: list[Output]


class Fold:
    """One pool's state, and its place in the journal. After an exception the fold is spoilt: recover a new one."""

    def __init__(self, name: str, checkpoint_inputs: int = CHECKPOINT_INPUTS) -> None:
        self.name = name
        self.pool: ave_core.Pool | None = None
        """None until the first frame brings the seed."""
        self.adapter: Adapter | None = None
        self.position = -1
        """The `position` of the last frame that had a record."""
        self.link = GENESIS
        self.engine = ave_core.ENGINE_VERSION
        """The version that wrote the journal's latest record or marker."""
        self.received_s = 0.0
        self.cursors: dict[str, int] = {}
        """The last applied position of each stream, by its id."""
        self.left_behind: bool | None = False
        """Whether its timeline is the past. None after a checkpoint of format 1, which does not say."""
        self.checkpoint_inputs = checkpoint_inputs
        self._history = FrameHistory()
        self._saved_offset = 0
        self._saved_bytes = 0
        self._saved_in_use = False
        self._subjects: set[str | None] | None = set()

    @property
    def offset(self) -> int:
        """The next input's offset."""
        return 0 if self.pool is None else self.pool.offset

    @property
    def time_s(self) -> float:
        """The pool's clock or, while its events have all been undated, when the last was received."""
        return (self.pool and self.pool.now_s) or self.received_s

    @property
    def trails_the_wall(self) -> bool:
        return self.received_s - self.time_s > LEFT_BEHIND_S

    @property
    def timeline(self) -> Timeline:
        if self.pool is None or self.pool.now_s is None:
            return Timeline.UNSET
        return Timeline.PAST if self.left_behind else Timeline.PRESENT

    @property
    def in_use(self) -> bool:
        """An empty pool does not count toward the limit of pools."""
        if self.pool is None or self.adapter is None:
            return False
        return self.pool.in_use or self.adapter.next_timer_s is not None

    @property
    def large(self) -> bool:
        """Whether it has so much open work that even a small input, or a tick, can set off a long one."""
        state = None if self.pool is None else self.pool.context.state
        return state is not None and len(state.units) + len(state.cases) + state.held_count > LARGE_OPEN_WORK

    @property
    def next_timer_s(self) -> float | None:
        """When a tick would next do something. A pool with no timer needs no ticks."""
        if self.left_behind:
            return None
        timers_s = [part.next_timer_s for part in (self.pool, self.adapter) if part is not None]
        return min((timer_s for timer_s in timers_s if timer_s is not None), default=None)

    def apply(self, frame: Frame, history: History, position: int = 0, *, models: bool = True) -> Record | None:
        """Folds a new frame, or returns None if every input in it had been applied before.

        `history` must hold the writes of every earlier record of this pool and of no later one. It receives this
        frame's writes, which the record repeats. `position` is where the store keeps the frame. With `models`
        off, the record holds the outputs as JSON alone, which spares the garbage collector some work.
        """
        if self.needs_marker:
            raise RuntimeError("the engine's version has changed: store a checkpoint before applying a frame")
        record = self._record(frame, history.get, position, models)
        if record is not None:
            self.position, self.link = position, record.link
            for write in record.writes:
                history.put(*write)
        return record

    def redo(self, frame: Frame, recorded: Record) -> Record | None:
        """Folds a frame again, with no store, and returns what today's engine makes of it, to be compared."""
        record = self._record(frame, recorded.reads.get, recorded.position, False)
        self.adopt(recorded)
        return record

    def read_only(self) -> None:
        """Promises that this fold will take no checkpoint, so that it need not index what it applies."""
        self._subjects = None

    def index(self, names: Iterable[str | None]) -> None:
        """Adds ids to those that the next checkpoint will say were named."""
        if self._subjects is not None:
            self._subjects.update(names)

    def adopt(self, recorded: Record) -> None:
        """Takes a stored record as the last in the chain, once its frame has been applied again."""
        self.position, self.link, self.engine = recorded.position, recorded.link, recorded.engine

    def started(self, frame: Frame) -> tuple[ave_core.Pool, Adapter]:
        """The pool and its adapter, which its first frame brings into being."""
        if frame.pool != self.name:
            raise Damaged(f"a frame of pool {frame.pool!r} is filed under {self.name!r}")
        if self.pool is None or self.adapter is None:
            self.pool = ave_core.Pool(self.name, frame.seed, self._history)
            self.adapter = installed().for_pool(self.pool, self._history)
        return self.pool, self.adapter

    def steps(
        self,
        frame: Frame,
        lookup: Callable[[str], bytes | None],
        traced: Container[int] = (),
        instead: Mapping[int, Sequence[Input | Refusal]] | None = None,
    ) -> Iterator[Step]:
        """Applies a frame one input at a time, for a reader that looks at `pool` in between or stops early.

        `lookup` reads the history: for a recorded frame, pass `record.reads.get`. After an offset in `traced`,
        `pool.trace` holds that input's working. `instead` gives what some offsets are to stand for.
        """
        pool, adapter = self.started(frame)
        self._history.begin(lookup)
        self.received_s = received_s = frame.received_s
        cursors, watermarks_s = self.cursors, frame.watermarks_s
        clock_s = pool.now_s
        for index, text in enumerate(frame.texts):
            channel = None
            if frame.streams and (which := frame.stream_indexes[index]) >= 0:
                stream, channel = frame.streams[which]
                if stream:
                    if frame.positions[index] <= cursors.get(stream, -1):
                        continue
                    cursors[stream] = frame.positions[index]
            source, now_s = frame.sources[index], watermarks_s[index] if watermarks_s else None
            if self.left_behind and now_s is not None:
                pool.resume_at(max(now_s, self.time_s))
                self.left_behind = False
            offset = pool.offset
            if instead and offset in instead:
                items = instead[offset]
            else:
                items = self._read(adapter, text, frame.refusals.get(index), channel, source, now_s)
            if traced:
                pool.trace = [] if offset in traced else None
            outputs = pool.step(
                items, now_s=now_s, received_s=received_s, source=source, evaluator_plans=adapter.evaluator_plans
            )
            yield Step(offset, index, items, outputs)
        if not watermarks_s and pool.now_s != clock_s:
            self.left_behind = self.trails_the_wall

    def _read(
        self, adapter: Adapter, text: bytes, refusal: str | None, channel: str | None, source: str, now_s: float | None
    ) -> Sequence[Input | Refusal]:
        if refusal is not None:
            return (Refusal(refusal, text, self.name, channel == CONTROL),)
        item = parse_event(text)
        if not isinstance(item, Refusal):
            if item.pool != self.name:
                reason = f"pool: {item.pool!r} is not the pool that it was sent to"
                return (Refusal(reason, text, self.name, item.topic == CONTROL),)
            if channel not in (None, CONTROL, item.topic):
                reason = f"type: {item.type} belongs on the {item.topic} topic, not {channel}"
                return (Refusal(reason, text, self.name),)
        items = adapter.translate(item, channel=channel, source=source, now_s=now_s, received_s=self.received_s)
        if channel == CONTROL and Refusal in map(type, items):
            return [replace(each, secret=True) if isinstance(each, Refusal) else each for each in items]
        return items

    def _record(
        self, frame: Frame, lookup: Callable[[str], bytes | None], position: int, keep_models: bool
    ) -> Record | None:
        first, subjects = self.offset, self._subjects
        models: list[Output] = []
        texts, topics, offsets, places = [], [], [], []
        for step in self.steps(frame, lookup):
            outputs = step.outputs
            places.append(step.place)
            for output in outputs:
                texts.append(output.__pydantic_serializer__.to_json(output))
                topics.append(output.topic)
                offsets.append(step.offset)
            if subjects is not None:
                note_subjects(subjects, (*step.items, *outputs))
            if keep_models:
                models += outputs
        if not places:
            return None
        return Record(
            pool=self.name,
            offset=first,
            end=self.offset,
            position=position,
            engine=ave_core.ENGINE_VERSION,
            received_s=frame.received_s,
            previous=self.link,
            frame_digest=frame.digest,
            outputs=texts,
            output_offsets=offsets,
            dropped=[] if len(places) == len(frame) else sorted(set(range(len(frame))).difference(places)),
            reads=self._history.reads,
            writes=self._history.writes,
            models=models,
            topics=topics,
        )

    @property
    def needs_marker(self) -> bool:
        """Another version of the engine wrote the journal so far. The next checkpoint marks the change."""
        return self.engine != ave_core.ENGINE_VERSION

    @property
    def unsaved(self) -> int:
        """Inputs applied since the last checkpoint."""
        return self.offset - self._saved_offset

    @property
    def use_changed(self) -> bool:
        """The last manifest is wrong about whether the pool is in use."""
        return self.in_use != self._saved_in_use

    @property
    def checkpoint_due(self) -> bool:
        scale = self.checkpoint_inputs / CHECKPOINT_INPUTS
        return self.unsaved >= max(self.checkpoint_inputs, scale * self._saved_bytes / STATE_BYTES_PER_INPUT)

    def checkpoint(self, locator: Mapping[str, int] | None = None) -> Checkpoint:
        """Saves the state. The fold takes it that the checkpoint will be stored."""
        if self.pool is None or self.adapter is None or self._subjects is None:
            raise RuntimeError("a fold that is empty or read-only has no checkpoint")
        parts = {"pool": self.pool.snapshot(), "adapter": self.adapter.snapshot()}
        state = STATE.seal({**parts, "cursors": self.cursors, "left_behind": bool(self.left_behind)})
        chunks, digest = pack_state(state)
        manifest = Manifest(
            pool=self.name,
            offset=self.offset,
            position=self.position,
            engine=ave_core.ENGINE_VERSION,
            marker=self.needs_marker,
            link=self.link,
            received_s=self.received_s,
            time_s=self.time_s,
            chunks=len(chunks),
            digest=digest,
            since=self._saved_offset,
            subjects=pack_subjects(filter(None, self._subjects)),
            locator=dict(locator or {}),
            in_use=self.in_use,
        )
        self.engine, self._subjects = manifest.engine, set()
        self._saved_offset, self._saved_bytes, self._saved_in_use = self.offset, len(state), manifest.in_use
        return Checkpoint(manifest, chunks)

    @classmethod
    def restore(cls, checkpoint: Checkpoint) -> "Fold":
        """The fold that a checkpoint saved. Raises `Damaged`, or `AveError` if this release cannot read it."""
        manifest, state = checkpoint.manifest, checkpoint.state()
        fields = STATE.open(state)
        fold = cls(manifest.pool)
        fold.pool = ave_core.Pool.restore(fields["pool"], fold._history)
        fold.adapter = installed().for_pool(fold.pool, fold._history, fields["adapter"])
        if fold.offset != manifest.offset:
            raise Damaged(f"the checkpoint at offset {manifest.offset} holds the state at offset {fold.offset}")
        fold.cursors, fold.left_behind = fields["cursors"], fields.get("left_behind")
        fold._saved_in_use = manifest.in_use
        fold.position, fold.link, fold.engine = manifest.position, manifest.link, manifest.engine
        fold.received_s, fold._saved_offset, fold._saved_bytes = manifest.received_s, manifest.offset, len(state)
        return fold
