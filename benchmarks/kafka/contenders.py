"""The processes that the Kafka benchmarks compare: `python contenders.py NAME`. Each imports only what it needs."""

import os
import sys

BROKERS, PREFIX = os.environ["AVE_KAFKA_BROKERS"], os.environ["AVE_KAFKA_PREFIX"]
SOURCE, SINK = PREFIX + "control", PREFIX + "route-decisions"


def ave_trivial():
    """`ave worker` whole, but each pool only counts its inputs and echoes them."""
    from collections import defaultdict

    import ave_core
    from ave_cli.main import main
    from streams.journal import Fold, Record

    class Counter:
        now_s = next_timer_s = None
        offset = 0
        in_use = True

        def snapshot(self):
            return b"%d" % self.offset

        def report(self):
            return defaultdict(int)

    def record(fold, frame, lookup, position, keep_models):
        if fold.pool is None:
            fold.pool = fold.adapter = Counter()
        counter, cursors, streams = fold.pool, fold.cursors, [stream.id for stream in frame.streams]
        first, outputs = counter.offset, []
        for text, which, place in zip(frame.texts, frame.stream_indexes, frame.positions, strict=True):
            if place > cursors.get(streams[which], -1):
                cursors[streams[which]] = place
                counter.offset += 1
                outputs.append(text)
        chain = (position, ave_core.ENGINE_VERSION, frame.received_s, fold.link, frame.digest)
        columns = (outputs, list(range(first, counter.offset)), [], {}, [], (), ["route-decisions"] * len(outputs))
        return Record(fold.name, first, counter.offset, *chain, *columns) if outputs else None

    Fold._record, Fold.large = record, False
    main(["worker", "--no-http"])


def quix():
    """Stateful and exactly-once, on raw bytes, with its default checkpoint interval of five seconds."""
    from quixstreams import Application

    app = Application(
        broker_address=BROKERS,
        consumer_group=PREFIX + "quix",
        auto_offset_reset="earliest",
        processing_guarantee="exactly-once",
        producer_extra_config={"compression.type": "lz4", "linger.ms": 5},
        consumer_extra_config={"fetch.queue.backoff.ms": 10},
    )

    def count(value, state):
        state.set("count", state.get("count", 0) + 1)
        return value

    source, sink = app.topic(SOURCE, value_deserializer="bytes"), app.topic(SINK, value_serializer="bytes")
    app.dataframe(source).apply(count, stateful=True).to_topic(sink)
    app.run()


def _per_record_faust(handle):
    """A table write and the sends for each record, at least once, with the tuning that its manual suggests."""
    import faust

    app = faust.App(
        PREFIX + "faust",
        broker=f"kafka://{BROKERS}",
        store="rocksdb://",
        key_serializer="raw",
        value_serializer="raw",
        topic_partitions=1,
        topic_disable_leader=True,
        producer_linger=0.005,
        producer_max_batch_size=256 * 1024,
        broker_check_crcs=False,
        cython_optimizations=True,
    )
    counts, sinks = app.Table("counts", key_type=bytes, default=int, partitions=1), {}

    @app.agent(app.topic(SOURCE))
    async def fold(stream):
        async for key, value in stream.items():
            counts[key] += 1
            for topic, text in handle(value):
                if topic not in sinks:
                    sinks[topic] = app.topic(topic)
                await sinks[topic].send(key=key, value=text)

    sys.argv[1:] = ["worker", "--without-web"]
    app.main()


def faust_trivial():
    _per_record_faust(lambda value: [(SINK, value)])


def faust_engine():
    from ave_core import Engine

    engine = Engine()
    _per_record_faust(lambda text: [(PREFIX + o.topic, o.model_dump_json().encode()) for o in engine.handle(text)])


def bare_hop():
    """Consume and produce, with no state and no transaction."""
    from confluent_kafka import TopicPartition

    from streams.kafka import connections
    from streams.settings import load

    source, sink = connections.consumer(load(), "hop"), connections.producer(load(), {"linger.ms": 0})
    source.assign([TopicPartition(SOURCE, 0, 0)])
    while True:
        for message in connections.take(source, 1000, 1):
            if message.error() is None:
                sink.produce(SINK, message.value(), message.key())
        sink.poll(0)


if __name__ == "__main__":
    globals()[sys.argv[1]]()
