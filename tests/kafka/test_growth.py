"""What a takeover reads, counted in messages, and that it decides the same while its store is still being filled."""

import asyncio
import threading
from collections import Counter
from contextlib import asynccontextmanager, contextmanager, suppress

import pytest

from streams.journal import Fold, Frame
from streams.kafka import history, key_index, topics
from streams.kafka.log import Log
from streams.kafka.publisher import Publisher
from streams.kafka.reader import KafkaReader
from streams.kafka.shard import Shard
from tests import journals
from tests.kafka import stepping
from tests.kafka.workers import wait_for

pytestmark = pytest.mark.kafka

POOL = "alpha"
TEXTS = journals.log(2400, POOL)


@pytest.fixture
def source(kafka_settings, monkeypatch):
    monkeypatch.setattr(history, "FILL_INPUTS", 100)
    monkeypatch.setattr(key_index, "_RUN_KEYS", 200)
    log = stepping.created(kafka_settings.model_copy(update={"partitions": 1}))
    yield log
    log.close()


@contextmanager
def counting():
    """The messages read from each topic."""
    counts, scan = Counter(), Log.scan

    def counted(log, name, *where):
        for message in scan(log, name, *where):
            counts[name] += 1
            yield message

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Log, "scan", counted)
        yield counts


def decide(source, folder, texts, pool=POOL, size=40, save_every=1):
    stepping.journal(source, pool, texts, size)
    with stepping.taken_over(source, folder) as partition:
        stepping.fold(source, partition, save_every)


def recorded(source, pool=POOL):
    return [output for record in KafkaReader(source).records(pool) for output in record.outputs]


def same_decisions(source, texts):
    """Dead letters say where an input came from, which the engine alone does not know."""
    ours, direct = recorded(source), journals.direct(texts)
    return len(ours) == len(direct) and all(a == b or b"DeadLetter" in b for a, b in zip(ours, direct, strict=True))


def test_a_restart_and_a_takeover_read_no_more_of_a_long_log_than_of_a_short_one(source, tmp_path):
    decide(source, tmp_path / "kept", journals.log(50, "quiet"), "quiet")
    reads = []
    for stage, texts in enumerate([TEXTS[:400], TEXTS[400:]]):
        decide(source, tmp_path / "kept", texts)
        with counting() as restart, stepping.taken_over(source, tmp_path / "kept") as partition:
            assert partition.folds.keys() == {"quiet", POOL} and not partition.history.behind
        with counting() as takeover, stepping.taken_over(source, tmp_path / f"new-{stage}") as partition:
            assert partition.history.behind
        reads.append((restart, takeover[topics.DECISIONS]))
    assert reads[0] == reads[1]
    with counting() as listing:
        assert KafkaReader(source).pools() == [POOL, "quiet"]
    assert listing[topics.MANIFESTS] < 20


def test_settled_work_is_found_while_the_store_is_filled_and_after_a_crash_in_between(source, tmp_path):
    decide(source, tmp_path / "stale", TEXTS[:300], save_every=3)
    decide(source, tmp_path / "other", TEXTS[300:1500], save_every=7)
    applied = list(TEXTS[:1500])
    for start, fills in [(1500, 0), (1800, 2), (2100, 99)]:
        # Repeats of settled work, old and new, which only the history can recognise.
        more = [*TEXTS[start : start + 300], *TEXTS[20 : start + 300 : 9]]
        stepping.journal(source, POOL, more)
        applied += more
        with stepping.taken_over(source, tmp_path / "stale") as partition:
            assert partition.history.behind
            end = source.end(topics.JOURNAL, 0)
            for message in list(source.scan(topics.JOURNAL, 0, partition.position, end)):
                partition.apply(message.offset(), message.value())
                partition.commit(partition.seal(save=partition.position % 4 == 0))
                for _ in range(min(fills, 9)):
                    partition.history.fill()
                    fills -= 1
    assert not partition.history.behind
    assert same_decisions(source, applied)


@pytest.mark.parametrize("unlisted", [range(10), range(10, 20), range(20, 99)], ids=str)
def test_records_that_no_save_lists_are_read_in_full(source, tmp_path, unlisted):
    """As the release before saves wrote them, or where a save is damaged."""
    store, saves = Publisher._store, iter(range(99))

    def without_saves(publisher, name, pool, *rest):
        if pool is not None or next(saves) not in unlisted:
            store(publisher, name, pool, *rest)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Publisher, "_store", without_saves)
        decide(source, tmp_path / "old", TEXTS[:1000])
    decide(source, tmp_path / "new", TEXTS[20:1000:7], save_every=0)
    assert same_decisions(source, [*TEXTS[:1000], *TEXTS[20:1000:7]])


SLOW, QUICK = journals.log(120, "slow"), journals.log(120, "quick")


@pytest.fixture
def release(source, monkeypatch):
    """Two pools take turns in the journal. The second frame of `slow` is not folded until this event is set."""
    for start in (0, 40, 80):
        stepping.journal(source, "slow", SLOW[start : start + 40])
        stepping.journal(source, "quick", QUICK[start : start + 40])
    apply, event = Fold.apply, threading.Event()

    def held(fold, frame, *arguments, **options):
        assert frame.texts[0] != SLOW[40] or event.wait(120)
        return apply(fold, frame, *arguments, **options)

    monkeypatch.setattr(Frame, "heavy", property(lambda frame: frame.texts[0] in (SLOW[40], QUICK[0], SLOW[80])))
    monkeypatch.setattr(Fold, "apply", held)
    yield event
    event.set()


def both_are_whole(source):
    return (recorded(source, "slow"), recorded(source, "quick")) == (journals.direct(SLOW), journals.direct(QUICK))


@asynccontextmanager
async def serving(source, folder):
    shard = Shard(source, 0, folder)
    task = asyncio.create_task(shard.run())
    try:
        yield shard
    finally:
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task


async def decided(source, pool, count):
    reader = KafkaReader(source)
    await asyncio.to_thread(wait_for, lambda: reader.end(pool) == count, f"{count} inputs of {pool}")


async def test_the_other_pools_of_a_partition_go_on_beside_a_slow_frame(source, release, tmp_path):
    async with serving(source, tmp_path) as shard:
        await decided(source, "quick", 120)
        assert KafkaReader(source).end("slow") == 40
        release.set()
        await decided(source, "slow", 120)
        await shard.pause()
    assert both_are_whole(source)


async def test_a_crash_beside_a_slow_frame_loses_none_that_its_pool_had_skipped(source, release, tmp_path):
    async with serving(source, tmp_path / "old"):
        await decided(source, "quick", 120)
    release.set()
    async with serving(source, tmp_path / "new"):
        await decided(source, "slow", 120)
    assert both_are_whole(source)


async def test_the_small_frames_of_a_large_pool_share_transactions(source, tmp_path, monkeypatch):
    for start in range(0, 120, 2):
        stepping.journal(source, "quick", QUICK[start : start + 2])
    commit, batches = Publisher.commit, []
    monkeypatch.setattr(Publisher, "commit", lambda publisher, batch: (batches.append(batch), commit(publisher, batch)))
    monkeypatch.setattr("streams.journal.fold.LARGE_OPEN_WORK", -1)
    async with serving(source, tmp_path):
        await decided(source, "quick", 120)
    assert len(batches) < 15
    assert recorded(source, "quick") == journals.direct(QUICK)
