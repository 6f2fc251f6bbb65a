"""Runs one contender as a process between a real broker's topics, and measures it from outside."""

import os
import subprocess
import sys
import threading
import time
import uuid
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from confluent_kafka import TopicPartition

from ave_core.events.catalog import INPUTS
from streams.kafka import connections, topics
from streams.kafka.reader import KafkaReader
from streams.settings import Settings
from tests.kafka.workers import ROOT, environment

PATIENCE_S = 600
_IN_STEP = 20
"""How many inputs of a backlog are sent together. A producer batches each topic apart, which would reorder more."""
WORKER = ("-m", "ave_cli", "worker", "--no-http", "--clock", "events")


class Cost(NamedTuple):
    cpu_us: float
    """For each input, over all the contender's threads and processes."""
    broker_cpu_us: float
    per_s: float
    peak_mb: float
    """Resident, since the contender started."""


def cpu_s(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def peak_mb(pid):
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) / 1024


class Rig:
    """Fresh topics, and a thread that counts committed outputs.

    Inputs go to the control topic, which keeps their order, or with `by_type` each to its own, as in production.
    """

    def __init__(self, broker, folder, partitions=4, by_type=False):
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
        self._by_type, self._sent = by_type, 0
        self._topics = {
            name.encode(): self.settings.topic(model.topic if by_type else topics.CONTROL)
            for name, model in INPUTS.items()
        }
        self._done = False

    @contextmanager
    def running(self, *words, program=sys.executable, copies=1):
        self.folder.mkdir(exist_ok=True)
        counter = threading.Thread(target=self._count)
        counter.start()
        try:
            self.processes = [self._start([program, *words]) for _ in range(copies)]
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
        self._send(self._producer, b"default", text)

    def _send(self, producer, key, text):
        """The text starts with its type."""
        connections.send(producer, self._topics[text.split(b'"', 4)[3]], text, key)
        self._sent += 1

    def wait_for_outputs(self, count):
        """Inputs on several topics may change places, and so the outputs too. It then waits for all to be decided."""
        if self._by_type:
            with closing(KafkaReader(self.settings)) as reader:
                self.wait(lambda: sum(map(reader.end, reader.pools())) >= self._sent, every_s=0.2)
        else:
            self.wait(lambda: self.seen >= count)

    def wait(self, condition, every_s=0.02):
        deadline = time.monotonic() + PATIENCE_S
        while not condition():
            assert time.monotonic() < deadline and all(p.poll() is None for p in self.processes), self.log
            time.sleep(every_s)

    def push(self, keyed_texts, outputs):
        """Releases a backlog, by committing it as one transaction, and waits for that many more outputs."""
        wanted, own_s = self.seen + outputs, self.cpu_s()
        self._loader.begin_transaction()
        for key, text in keyed_texts:
            self._send(self._loader, key, text)
            if self._by_type and self._sent % _IN_STEP == 0:
                self._loader.flush()
        self._loader.flush()
        before = own_s, cpu_s(self.broker.process.pid), time.monotonic()
        self._loader.commit_transaction()
        self.wait_for_outputs(wanted)
        after = self.cpu_s(), cpu_s(self.broker.process.pid), time.monotonic()
        own_s, broker_s, wall_s = (end - start for start, end in zip(before, after, strict=True))
        count = len(keyed_texts)
        memory_mb = round(sum(peak_mb(process.pid) for process in self.processes))
        return Cost(round(own_s / count * 1e6, 1), round(broker_s / count * 1e6, 1), round(count / wall_s), memory_mb)
