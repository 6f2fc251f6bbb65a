"""The worker's parts driven by hand in this process, for tests that choose each frame and each commit."""

from contextlib import closing, contextmanager

from streams.journal import Frame
from streams.kafka import connections, topics
from streams.kafka.history import HistoryCache
from streams.kafka.log import Log
from streams.kafka.partition import Partition
from streams.kafka.publisher import Publisher
from streams.kafka.sequencer import JournalWriter


def created(settings):
    topics.ensure(connections.connect(settings), settings)
    return Log(settings)


def journal(source, pool, texts, size=40):
    writer = JournalWriter(source)
    for start in range(0, len(texts), size):
        frame = Frame(pool, 2e9)
        for text in texts[start : start + size]:
            frame.add(text, "test")
        writer.write(frame)
    writer.flush()


@contextmanager
def taken_over(source, folder, number=0):
    with closing(HistoryCache.open(folder)) as history, closing(Publisher(source, number)) as publisher:
        yield Partition(source, publisher, history)


def fold(source, partition, save_every=0, commit=True):
    """Folds the rest of the journal, with a transaction for each frame."""
    end = source.end(topics.JOURNAL, partition.number)
    for message in list(source.scan(topics.JOURNAL, partition.number, partition.position, end)):
        partition.apply(message.offset(), message.value())
        if commit:
            partition.commit(partition.seal(save=bool(save_every) and partition.position % save_every == 0))
