"""Stores the journals that a release leaves when it is killed, and those that it leaves on Kafka, as fixtures.

    python -m scripts.store_release CHECKOUT --brokers HOST:PORT [--python EXECUTABLE]

The release's own commands write them, from a checkout of it. Each has a named pool with open work.
"""

import argparse
import shutil
import signal
import subprocess
import sys
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from ave_core.errors import AveError
from streams.embedded import RocksReader
from streams.kafka.reader import KafkaReader
from streams.settings import Settings
from tests.kafka.workers import wait_for
from tests.released import FOLDER, INPUTS, PILED_UP, POOL, PUSHES, dump_topics, line, push

SAVED = 100
"""The inputs that a killed release had a checkpoint of."""


class Release:
    def __init__(self, checkout: Path, python: str) -> None:
        self._checkout, self._python = checkout, python
        self.version = self._print("import ave_core; print(ave_core.ENGINE_VERSION)").decode().strip()
        code = f"from tests.journals import log; [print(text.decode()) for text in log({INPUTS}, {POOL!r})]"
        self.log = self._print(code).splitlines(keepends=True)

    def _print(self, code: str) -> bytes:
        return subprocess.check_output([self._python, "-B", "-c", code], cwd=self._checkout)

    @contextmanager
    def running(self, *words: object, stop: signal.Signals | None = None) -> Iterator[subprocess.Popen[bytes]]:
        """Runs a command until the block ends, and then until its input does or until `stop` stops it."""
        command = [self._python, "-B", "-m", "ave_cli", *map(str, words)]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "bufsize": 0}
        with subprocess.Popen(command, cwd=self._checkout, **pipes) as process:
            try:
                yield process
            finally:
                if stop is not None:
                    process.send_signal(stop)

    def feed(self, lines: list[bytes], *words: object) -> None:
        with self.running(*words) as process:
            process.communicate(b"".join(lines))


def store_killed(release: Release, folder: Path) -> None:
    """On the live clock, which the dates in the log do not move."""

    def applied() -> bool:
        with closing(RocksReader(folder)) as reader:
            return reader.end(POOL) >= INPUTS

    release.feed(release.log[:SAVED], "run", "--data-dir", folder)
    with release.running("run", "--data-dir", folder, stop=signal.SIGKILL) as process:
        process.stdin.writelines(release.log[SAVED:])
        wait_for(applied, "the release to apply the log")
    for path in (folder / "journal").glob("LOG*"):
        path.unlink()
    shutil.make_archive(str(FOLDER / "killed" / release.version), "zip", folder)


def store_on_kafka(release: Release, folder: Path, brokers: str, killed: bool) -> None:
    """The killed one also has pushes that pile up required validators."""
    settings = Settings(brokers=brokers, prefix=f"release-{uuid.uuid4().hex[:8]}.")
    kafka = ["--brokers", brokers, "--prefix", settings.prefix]
    worker = ["worker", *kafka, "--partitions", 1, "--clock", "events", "--no-http", "--data-dir", folder]
    with release.running(*worker, stop=signal.SIGKILL if killed else signal.SIGTERM) as process:
        reader = wait_for(lambda: _reader(settings), "the topics")

        def publish(pool: str, lines: list[bytes]) -> None:
            end = reader.end(pool) + len(lines)
            # What follows a control event keeps its order.
            release.feed([line(pool, type="Tick"), *lines], "publish", *kafka)
            wait_for(lambda: reader.end(pool) > end or process.poll() is not None, "the release to apply the log")

        if killed:
            publish(PILED_UP, _piled_up_fleet())
        for start in range(0, INPUTS, SAVED):
            publish(POOL, release.log[start : start + SAVED])
        for number in range(PUSHES if killed else 0):
            publish(PILED_UP, [push(number)])
    dump_topics(settings, FOLDER / "kafka" / f"{release.version}{'-killed' * killed}.xz")


def _reader(settings: Settings) -> KafkaReader | None:
    try:
        return KafkaReader(settings)
    except AveError:
        return None


def _piled_up_fleet() -> list[bytes]:
    return [
        line(PILED_UP, type="Worker", worker_id="w", family="a"),
        line(PILED_UP, type="Verifier", verifier_id="v", family="b", validators=["tests"]),
        line(PILED_UP, type="WorkUnit", work_unit_id="u", task_class="fix"),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("--brokers", required=True)
    parser.add_argument("--python", default=sys.executable, help="one that has the release's dependencies")
    args = parser.parse_args()
    release = Release(args.checkout, args.python)
    (FOLDER / "kafka").mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        store_killed(release, Path(folder, "embedded"))
        for killed in (False, True):
            store_on_kafka(release, Path(folder, "worker"), args.brokers, killed)


if __name__ == "__main__":
    main()
