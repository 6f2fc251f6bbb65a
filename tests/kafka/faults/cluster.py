"""Two supervised workers under traffic, and the audit of everything that they did."""

import itertools
import math
import signal
import sys
import time
from collections import Counter
from contextlib import closing, suppress

import msgspec
from confluent_kafka import KafkaException

from streams.journal.frames import tick
from streams.kafka import connections, topics
from streams.kafka.reader import KafkaReader
from tests.kafka.faults.forked import ForkedWorker
from tests.kafka.faults.launcher import TRAPS_ENV
from tests.kafka.faults.traffic import WATCHED, Feed, Seen, Witness
from tests.kafka.workers import ave, wait_for

PATIENCE_S = 240


class Cluster:
    def __init__(self, nodes, settings, folder, pools, events, per_s, seed):
        """`nodes` are the brokers, by their ids."""
        self.nodes, self.settings = nodes, settings
        self.admin = connections.connect(settings)
        topics.ensure(self.admin, settings)
        self.traps = folder / "traps"
        self.traps.mkdir(parents=True)
        env = {TRAPS_ENV: str(self.traps)}
        self.workers = [ForkedWorker(settings, folder / f"worker-{n}", env=env) for n in range(2)]
        self.pools = [f"pool-{n}" for n in range(pools)]
        self.feed = Feed(settings, self.pools, events, per_s, seed)
        self.witness = Witness(settings)
        self.names = (f"{WATCHED}{n}" for n in itertools.count())

    def __enter__(self):
        self.witness.start()
        self.feed.start()
        self.revive()
        return self

    def __exit__(self, *_):
        self.feed.stop()
        self.witness.stop()
        for worker in self.workers:
            worker.kill()

    def revive(self):
        for worker in self.workers:
            if not worker.alive:
                worker.start()

    def wait_for(self, condition, what):
        """No worker may end unless the harness ended it."""
        running = [worker for worker in self.workers if worker.alive]

        def checked():
            for worker in running:
                status = worker.process.poll()
                assert status in (None, -signal.SIGKILL), f"exit status {status} after:\n{worker.log[-3000:]}"
            return condition()

        return wait_for(checked, what, PATIENCE_S)

    def wait_until_in_sync(self):
        """The next broker may be lost only once the last has caught up."""

        def in_sync():
            with suppress(KafkaException):
                listed = self.admin.list_topics(timeout=10).topics.values()
                return all(len(p.isrs) == len(p.replicas) for topic in listed for p in topic.partitions.values())

        self.wait_for(in_sync, "every replica to be in sync")

    def spring(self, step, how=signal.SIGKILL):
        """Returns the worker that reached the step, once it has died or frozen there."""
        (self.traps / "new").write_text(how.name)
        (self.traps / "new").rename(self.traps / step)
        claimed = self.wait_for(lambda: next(self.traps.glob(f"{step}.*"), None), f"a worker to reach {step}")
        worker = next(worker for worker in self.workers if claimed.suffix == f".{worker.process.pid}")
        wait_for(lambda: worker.frozen if how == signal.SIGSTOP else not worker.alive, f"the signal at {step}")
        claimed.unlink()
        return worker

    def ask_every_pool(self):
        """Publishes a unit to each pool now. The result waits for their decisions, and says how long they took."""
        began = time.monotonic()
        names = [next(self.names) for _ in self.pools]
        for pool, name in zip(self.pools, names, strict=True):
            self.feed.publish(type="WorkUnit", pool=pool, work_unit_id=name, task_class="probe", deadline_s=5)

        def answered():
            self.wait_for(lambda: all(name in self.witness.watched for name in names), "every pool to decide")
            return time.monotonic() - began

        return answered

    def settle(self):
        self.revive()
        self.wait_for(lambda: all("partitions [" in worker.log for worker in self.workers), "both workers to join")

    def audit(self):
        """Ends the run, and returns what was wrong, by kind, with the totals."""
        self.feed.finish()
        time.sleep(0.05)
        self.ask_every_pool()()
        assert [worker.stop() for worker in self.workers] == [0, 0]
        journaled, recorded, overtaken = Counter(), {}, 0
        decode = msgspec.json.Decoder(Seen).decode
        with closing(KafkaReader(self.settings)) as reader:
            for pool in reader.pools():
                applied, cursors, clock_s = 0, {}, 0.0
                for frame, record in reader.entries(pool):
                    texts = []
                    for text, now_s in _first_deliveries(frame, cursors):
                        texts.append(text)
                        overtaken += clock_s > self.feed.acknowledged_s.get(hash(text), math.inf)
                        clock_s = max(clock_s, now_s)
                    applied += len(texts)
                    assert record.end == applied, f"{pool}: {applied} inputs took {record.end} offsets"
                    journaled.update(hash(text) for text in texts if text != tick(pool))
                    recorded.update((decode(text).id, hash(text)) for text in record.outputs)
        seen = self.witness.outputs
        wait_for(lambda: len(seen) >= len(recorded), "the consumer to see every recorded output")
        time.sleep(1)
        replayed = ave(self.settings, "ave-replay", "--from-offset", 0, "--quiet", timeout_s=3600)
        print(replayed.stderr, file=sys.stderr)
        wrong = {
            "inputs lost": (self.feed.published - journaled).total(),
            "inputs applied twice": (journaled - self.feed.published).total(),
            # Only such an input can have been wrongly expired.
            "inputs that the clock passed": overtaken,
            "decisions lost": len(recorded.keys() - seen.keys()),
            "decisions duplicated": len(self.witness.duplicates),
            "decisions changed": sum(recorded.get(name) != digest for name, digest in seen.items()),
            "ave-replay's exit status": replayed.returncode,
        }
        return wrong, {"inputs": self.feed.count, "outputs": len(seen)}


def _first_deliveries(frame, cursors):
    columns = (frame.texts, frame.watermarks_s, frame.stream_indexes, frame.positions)
    for text, now_s, which, position in zip(*columns, strict=True):
        stream = frame.streams[which].id
        if position > cursors.get(stream, -1):
            cursors[stream] = position
            yield text, now_s
