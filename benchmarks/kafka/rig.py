"""Runs one contender as a process between a real broker's topics, and measures it from outside."""

import os
import subprocess
import sys
import threading
import time
import uuid
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from confluent_kafka import TopicPartition

from streams.kafka import connections, topics
from streams.settings import Settings
from tests.kafka.workers import ROOT, environment

PATIENCE_S = 600
WORKER = ("-m", "ave_cli", "worker", "--no-http", "--clock", "events")


class Cost(NamedTuple):
    cpu_us: float
    """For each input, over all the contender's threads and processes."""
    broker_cpu_us: float
    per_s: float


def cpu_s(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


class Rig:
    """Fresh topics. Inputs go to the control topic, which keeps their order; a thread counts committed outputs."""

    def __init__(self, broker, folder, partitions=4):
        self.broker, self.folder = broker, folder / uuid.uuid4().hex[:8]
        self.settings = Settings(brokers=broker.address, prefix=f"{self.folder.name}.", partitions=partitions)
        topics.ensure(connections.connect(self.settings), self.settings)
        self.processes = []
        self.seen = 0
        self.on_outputs = None
        self.while_stopped = lambda: None
        self._producer = connections.producer(self.settings, {"linger.ms": 1})
        self._loader = connections.producer(self.settings, {"transactional.id": self.settings.topic("loader")})
        self._loader.init_transactions()
        self._topic = self.settings.topic(topics.CONTROL)
        self._done = False

    @contextmanager
    def running(self, *words, python=sys.executable, copies=1):
        self.folder.mkdir(exist_ok=True)
        counter = threading.Thread(target=self._count)
        counter.start()
        try:
            self.processes = [self._start([python, *words]) for _ in range(copies)]
            yield self
        finally:
            self._done = True
            counter.join()
            for process in self.processes:
                process.kill()
                process.wait()

    def _start(self, command):
        env = environment(self.settings) | {"OPENBLAS_NUM_THREADS": "1", "PYTHONPATH": str(ROOT)}
        with (self.folder / "log").open("ab") as log:
            return subprocess.Popen(command, env=env, cwd=self.folder, stdout=log, stderr=log)

    def restart(self, text):
        """Stops the process cleanly, and returns the seconds from its next start to its answer to a waiting input."""
        (stopped,) = self.processes
        stopped.terminate()
        stopped.wait()
        self.while_stopped()
        self.send(text)
        self._producer.flush()
        seen, began = self.seen, time.monotonic()
        self.processes = [self._start(stopped.args)]
        self.wait(lambda: self.seen > seen)
        return time.monotonic() - began

    @property
    def log(self):
        return (self.folder / "log").read_text()

    def _count(self):
        source = connections.consumer(self.settings, "count", {"fetch.wait.max.ms": 100})
        names, partitions = map(self.settings.topic, topics.OUTPUTS), range(self.settings.partitions)
        source.assign([TopicPartition(name, partition, 0) for name in names for partition in partitions])
        while not self._done:
            messages = [message for message in connections.take(source, 10_000, 0.1) if message.error() is None]
            if self.on_outputs:
                self.on_outputs(messages)
            self.seen += len(messages)
        source.close()

    def cpu_s(self):
        return sum(cpu_s(process.pid) for process in self.processes)

    def send(self, text):
        connections.send(self._producer, self._topic, text, b"default")

    def wait(self, condition):
        deadline = time.monotonic() + PATIENCE_S
        while not condition():
            assert time.monotonic() < deadline and all(p.poll() is None for p in self.processes), self.log
            time.sleep(0.02)

    def push(self, keyed_texts, outputs):
        """Releases a backlog, by committing it as one transaction, and waits for that many more outputs."""
        wanted, own_s = self.seen + outputs, self.cpu_s()
        self._loader.begin_transaction()
        for key, text in keyed_texts:
            connections.send(self._loader, self._topic, text, key)
        self._loader.flush()
        before = own_s, cpu_s(self.broker.process.pid), time.monotonic()
        self._loader.commit_transaction()
        self.wait(lambda: self.seen >= wanted)
        after = self.cpu_s(), cpu_s(self.broker.process.pid), time.monotonic()
        own_s, broker_s, wall_s = (end - start for start, end in zip(before, after, strict=True))
        count = len(keyed_texts)
        return Cost(round(own_s / count * 1e6, 1), round(broker_s / count * 1e6, 1), round(count / wall_s))
