"""Damages a stored journal at random and reads it in every way. Each reading ends, with an answer or an `AveError`.

For a long run: `python -m tests.streams.journal.fuzzing SECONDS [FIRST_SEED]`.
"""

import faulthandler
import hashlib
import itertools
import logging
import random
import shutil
import sys
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path

from ave_core.errors import AveError
from replay import explain, state
from replay.verify import Span, verify
from streams.embedded import RocksReader, keys
from streams.embedded.store import Store
from streams.journal import recover
from streams.journal.pieces import Joiner, split
from streams.journal.sealing import HEADER_BYTES
from tests import journals

_KINDS = (keys.FRAME, keys.RECORD, keys.RECORD, keys.MANIFEST, keys.CHUNK, keys.POOL)


class MemoryStore(Store):
    def __init__(self, items):
        self.items = items

    def get(self, key):
        return self.items.get(key)

    def scan_back(self, prefix, last):
        return reversed([item for item in self.scan(prefix) if item[0] <= last])

    def scan(self, prefix, start=None, *, back=False):
        names = sorted(key for key in self.items if key.startswith(prefix))
        first = max((key for key in names if key <= start), default=prefix) if back else start or prefix
        return ((key, self.items[key]) for key in names if key >= first)


def mutated(data, rng):
    data = bytearray(data)
    for _ in range(rng.choice([1, 1, 1, 3, 20])):
        # The numbers that steer a reader are at the two ends of an item.
        near = min(int(rng.expovariate(1 / 60)), len(data))
        place = rng.choice([rng.randrange(len(data) + 1), near, len(data) - near])
        length = rng.choice([1, 1, 1, 2, 9, 200, len(data)])
        data[place : place + length] = rng.choice(
            [b"", rng.randbytes(length), rng.randbytes(1), bytes(length), b"\xff" * min(length, 9) + b"\x01"]
        )
    return bytes(data)


def resealed(data):
    body = data[HEADER_BYTES:]
    return data[:5] + hashlib.sha256(body).digest() + body


class Fuzzer:
    def __init__(self, folder):
        self.folder = Path(folder)
        # The repeats at the end are answered from the history.
        texts = [*journals.log(130), *journals.log(130)[13:40], b"not json"]
        journals.store(self.folder / "original", texts, size=20, checkpoint_inputs=50)
        self.outputs = journals.recorded(self.folder / "original")
        with journals.opened(self.folder / "original") as store:
            self.items = dict(store.scan(b""))

    def damage_an_item(self, seed):
        rng, items = random.Random(seed), dict(self.items)
        kind = rng.choice(_KINDS)
        key = rng.choice([key for key in items if key.startswith(kind)])
        how = rng.choice(["change", "change", "forge", "forge", "swap", "delete"])
        if how == "delete":
            del items[key]
        elif how == "swap":
            items[key] = rng.choice(list(items.values()))
        else:
            items[key] = mutated(items[key], rng)
            items[key] = resealed(items[key]) if how == "forge" else items[key]
        self.read(RocksReader(MemoryStore(items)), rng)
        joiner = Joiner()
        with suppress(AveError):
            for piece in split(self.items[key], 500):
                joiner.feed(mutated(piece, rng))

    def damage_a_file(self, seed):
        rng, copy = random.Random(seed), self.folder / "copy"
        shutil.rmtree(copy, ignore_errors=True)
        shutil.copytree(self.folder / "original", copy)
        path = rng.choice(sorted(path for path in copy.rglob("*") if path.is_file() and path.stat().st_size))
        path.write_bytes(mutated(path.read_bytes(), rng))
        with suppress(AveError), closing(RocksReader(copy)) as reader:
            self.read(reader, rng)

    def read(self, reader, rng):
        with suppress(AveError):
            printed = []
            verdict = verify(reader, "default", emit=lambda outputs: printed.extend(outputs) or 0)
            assert verdict.difference is not None or printed == self.outputs
        for reading in (
            lambda: verify(
                reader, "default", Span(rng.randrange(150), since_s=journals.START_S + 9).offsets(reader, "default")
            ),
            lambda: explain.render(explain.explain(reader, f"u{rng.randrange(20)}")),
            lambda: state.render(state.state(reader, "default", rng.randrange(1, 150))),
            lambda: recover(reader, "default"),
        ):
            with suppress(AveError):
                reading()


def main(seconds, first_seed=0):
    logging.disable(logging.WARNING)
    with tempfile.TemporaryDirectory() as folder:
        fuzzer, stop = Fuzzer(folder), time.monotonic() + seconds
        for seed in itertools.count(first_seed):
            faulthandler.dump_traceback_later(60, exit=True)
            try:
                (fuzzer.damage_a_file if seed % 5 == 0 else fuzzer.damage_an_item)(seed)
            except Exception as error:
                raise AssertionError(f"seed {seed} fails") from error
            if time.monotonic() > stop:
                print(f"{seed - first_seed + 1} damaged journals read, with no crash or hang")
                return


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
