"""What a takeover reads, counted in messages, and that it decides the same while its store is still being filled."""

import threading
from collections import Counter
from contextlib import contextmanager

import pytest

from streams.journal import Fold, Frame
from streams.kafka import history, key_index, topics
from streams.kafka.log import Log
from streams.kafka.publisher import Publisher
from streams.kafka.reader import KafkaReader
from tests import journals
from tests.kafka import stepping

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


def test_other_pools_go_on_beside_a_slow_frame_and_a_crash_then_loses_none(source, tmp_path, monkeypatch):
    slow, quick = journals.log(120, "slow"), journals.log(120, "quick")
    for start in (0, 40, 80):
        stepping.journal(source, "slow", slow[start : start + 40])
        stepping.journal(source, "quick", quick[start : start + 40])
    apply, release = Fold.apply, threading.Event()

    def held(fold, frame, *arguments, **options):
        assert not frame.heavy or release.wait(60)
        return apply(fold, frame, *arguments, **options)

    monkeypatch.setattr(Frame, "heavy", property(lambda frame: frame.texts[0] == slow[40]))
    monkeypatch.setattr(Fold, "apply", held)
    frames = [(message.offset(), message.value()) for message in source.scan(topics.JOURNAL, 0, 0, 6)]

    def fold_on(partition):
        for position, value in frames:
            partition.apply(position, value, set_aside=True)
            partition.commit(partition.seal(save=True))

    with stepping.taken_over(source, tmp_path) as partition:
        fold_on(partition)
    assert (KafkaReader(source).end("slow"), recorded(source, "quick")) == (40, journals.direct(quick))
    with stepping.taken_over(source, tmp_path) as partition:
        fold_on(partition)
        release.set()
        partition.rejoin()
        fold_on(partition)
    assert (recorded(source, "slow"), recorded(source, "quick")) == (journals.direct(slow), journals.direct(quick))
