"""What the fault harness publishes, and everything that a `read_committed` consumer is shown meanwhile."""

import json
import threading
import time
from collections import Counter

import msgspec

from ave_core.events.catalog import INPUTS
from streams.client import Client
from streams.kafka import connections
from tests import journals

WATCHED = "watched-"
"""The witness keeps the outputs about ids that start with this."""


class Seen(msgspec.Struct):
    type: str
    id: str
    offset: int
    work_unit_id: str | None = None
    status: str | None = None


class Feed(threading.Thread):
    """Publishes a fleet's log to every pool, each event on its own topic and with no key, at a steady rate."""

    def __init__(self, settings, pools, events, per_s, seed):
        super().__init__(daemon=True)
        self.settings, self.pools, self.per_s = settings, pools, per_s
        self.published = Counter()
        self.acknowledged_s = {}
        """When Kafka had each input at the latest, by its hash."""
        self.count = 0
        self.allowed = self.total = events
        self.lock = threading.RLock()
        self._log = journals.closed_loop("POOL", seed)
        self._failures = []
        self._done = threading.Event()
        self.connect()

    def connect(self):
        options = {"message.timeout.ms": 0, "linger.ms": 5, "client.id": "feed", "on_delivery": self._delivered}
        self._producer = connections.producer(self.settings, options)

    def _delivered(self, error, message):
        if error is not None:
            self._failures.append(error)
        self.acknowledged_s[hash(message.value())] = time.time()

    def publish(self, **event):
        self._send(event["type"], json.dumps(event).encode())

    def _send(self, kind, text):
        with self.lock:
            connections.send(self._producer, self.settings.topic(INPUTS[kind].topic), text, None)
            self.published[hash(text)] += 1
            self.count += 1

    def flush(self):
        with self.lock:
            assert not self._producer.flush(120) and not self._failures, self._failures

    def run(self):
        """Past what is allowed so far it only trickles, so that every step of the commit order is still reached."""
        while not self._done.wait(0.1):
            self._producer.poll(0)
            for _ in range(max(1, int(self.per_s / 10 / len(self.pools))) if self.count < self.allowed else 1):
                text = next(self._log).replace(b'"timeout_s":300', b'"timeout_s":20')
                kind = json.loads(text)["type"]
                for pool in self.pools:
                    self._send(kind, text.replace(b"POOL", pool.encode()))

    def finish(self):
        self.allowed, self.per_s = self.total, 4 * self.per_s
        while self.count < self.total:
            assert self.is_alive()
            time.sleep(0.1)
        self.stop()
        self.flush()

    def stop(self):
        self._done.set()
        if self.is_alive():
            self.join()


class Witness(threading.Thread):
    """Follows the output topics from the start to the end of the run."""

    def __init__(self, settings):
        super().__init__(daemon=True)
        self.outputs = {}
        self.duplicates = []
        self.watched = {}
        self._client = Client(settings)
        self._done = False

    def run(self):
        decode = msgspec.json.Decoder(Seen).decode
        for batch in self._client.batches(until=lambda: self._done):
            for text in batch:
                seen = decode(text)
                if seen.id in self.outputs:
                    self.duplicates.append(seen.id)
                self.outputs[seen.id] = hash(text)
                if seen.work_unit_id and seen.work_unit_id.startswith(WATCHED):
                    self.watched.setdefault(seen.work_unit_id, []).append(seen)

    def stop(self):
        self._done = True
        if self.is_alive():
            self.join()
