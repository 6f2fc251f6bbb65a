#!/usr/bin/env python3
"""Runs one real Apache Kafka broker (KRaft) on loopback, with no Docker. Needs Java 17 and, the first time, Maven.

    python scripts/kafka_broker.py [--port 9092] [--data-dir .ave-kafka]

Topics last as long as the data directory. The tests and benchmarks start their brokers through `Broker`
and `Brokers`.
"""

import argparse
import base64
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

KAFKA_VERSION = "4.1.1"
START_TIMEOUT_S = 180
LIGHT_JVM = ("-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1")
"""Starts quickly and stays small, at the price of long pauses."""
STOCK_JVM = ("-Xms1G", "-Xmx1G", "-XX:+UseG1GC", "-XX:MaxGCPauseMillis=20", "-XX:InitiatingHeapOccupancyPercent=35")
"""The heap and the collector of Kafka's own start script."""
_READY = b"Kafka Server started"
_COPY = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"
_ARTIFACTS = {"kafka": ("kafka_2.13", "kafka-tools"), "kafka-streams": ("kafka-streams",)}
_ONE_NODE = {
    "process.roles": "broker,controller",
    "node.id": "1",
    "controller.listener.names": "CONTROLLER",
    "inter.broker.listener.name": "PLAINTEXT",
    "listener.security.protocol.map": "CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL",
    "auto.create.topics.enable": "false",
    "group.initial.rebalance.delay.ms": "0",
    "offsets.topic.replication.factor": "1",
    "offsets.topic.num.partitions": "1",
    "transaction.state.log.replication.factor": "1",
    "transaction.state.log.min.isr": "1",
    "transaction.state.log.num.partitions": "1",
    "log.cleaner.dedupe.buffer.size": str(8 * 2**20),
    "broker.heartbeat.interval.ms": "500",
    "broker.session.timeout.ms": "6000",
}


class BrokerError(Exception):
    """The broker could not be fetched or started."""


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def _jars(product: str = "kafka") -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "ave" / f"{product}-{KAFKA_VERSION}"


def missing_tools(product: str = "kafka") -> list[str]:
    return [tool for tool in (["java"] if _jars(product).is_dir() else ["java", "mvn"]) if shutil.which(tool) is None]


def classpath(product: str = "kafka") -> str:
    """The jars of Kafka, or of `kafka-streams` for a benchmark, which Maven fetches into the user's cache once."""
    if missing := missing_tools(product):
        raise BrokerError(f"{' and '.join(missing)} not found: install Java 17 or later, and Maven")
    jars = _jars(product)
    if not jars.is_dir():
        jars.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=jars.parent) as work:
            _fetch(Path(work), product)
            if not jars.is_dir():
                (Path(work) / "jars").rename(jars)
    return str(jars / "*")


def _fetch(work: Path, product: str) -> None:
    name = "<groupId>{}</groupId><artifactId>{}</artifactId><version>{}</version>"
    artifacts = [("org.apache.kafka", artifact, KAFKA_VERSION) for artifact in _ARTIFACTS[product]]
    artifacts.append(("org.slf4j", "slf4j-simple", "1.7.36"))
    needs = "".join(f"<dependency>{name.format(*artifact)}</dependency>" for artifact in artifacts)
    (work / "pom.xml").write_text(
        f"<project><modelVersion>4.0.0</modelVersion>{name.format('ave', 'broker', 1)}"
        f"<dependencies>{needs}</dependencies></project>"
    )
    print(f"Fetching Apache {product} {KAFKA_VERSION} with Maven", file=sys.stderr)
    _call(["mvn", "-q", "-B", _COPY, "-DoutputDirectory=jars"], work)


def _call(command: list[str], folder: Path) -> None:
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        raise BrokerError(f"{command[0]} failed:\n{(done.stdout + done.stderr)[-2000:]}")


def _new_cluster_id() -> str:
    return base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")


class Broker:
    """A broker process. `secure_port` adds a SASL_SSL listener, whose keys and mechanisms go in `properties`.

    Classes and jars in the folder `plugins` of its data directory are on its class path.
    """

    def __init__(
        self,
        data_dir: Path,
        port: int | None = None,
        secure_port: int | None = None,
        properties: Mapping[str, str] | None = None,
        jvm: Sequence[str] = LIGHT_JVM,
        controller: str | None = None,
        cluster_id: str | None = None,
    ) -> None:
        self._jvm, self._cluster_id = jvm, cluster_id or _new_cluster_id()
        self.data_dir = data_dir.resolve()
        self.address = f"127.0.0.1:{port or free_port()}"
        self.secure_address = f"127.0.0.1:{secure_port}" if secure_port else None
        self.process: subprocess.Popen[bytes] | None = None
        controller = controller or f"127.0.0.1:{free_port()}"
        clients = f"PLAINTEXT://{self.address}" + (f",SASL_SSL://{self.secure_address}" if secure_port else "")
        self._properties = {
            **_ONE_NODE,
            "listeners": f"{clients},CONTROLLER://{controller}",
            "advertised.listeners": clients,
            "controller.quorum.voters": f"1@{controller}",
            "log.dirs": "data",
            **(properties or {}),
        }

    def start(self) -> None:
        """Returns once the broker serves clients. After `stop` it starts again with its data."""
        java = ["java", *self._jvm, "-cp", os.pathsep.join([classpath(), "plugins", "plugins/*"])]
        self.data_dir.mkdir(parents=True, exist_ok=True)
        lines = [f"{key}={value}\n" for key, value in self._properties.items()]
        (self.data_dir / "server.properties").write_text("".join(lines))
        if not (self.data_dir / "data" / "meta.properties").exists():
            cluster = "--cluster-id=" + self._cluster_id
            _call([*java, "kafka.tools.StorageTool", "format", cluster, "-c", "server.properties"], self.data_dir)
        log = self.data_dir / "broker.log"
        with log.open("wb") as sink:
            command = [*java, "kafka.Kafka", "server.properties"]
            self.process = subprocess.Popen(command, cwd=self.data_dir, stdout=sink, stderr=sink)
        deadline = time.monotonic() + START_TIMEOUT_S
        while _READY not in log.read_bytes():
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.stop(kill=True)
                errors = [line for line in log.read_text().splitlines() if "Exception" in line or "ERROR" in line]
                raise BrokerError("\n".join([f"Kafka did not start; see {log}", *errors[:5]]))
            time.sleep(0.2)

    def stop(self, kill: bool = False) -> None:
        if self.process is not None:
            self.process.send_signal(signal.SIGKILL if kill else signal.SIGTERM)
            self.process.wait()
            self.process = None

    def __enter__(self) -> "Broker":
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()


class Brokers:
    """A cluster of three, each a broker and a controller, which outlasts the loss of any one."""

    def __init__(self, data_dir: Path, properties: Mapping[str, str] | None = None) -> None:
        controllers = {number: f"127.0.0.1:{free_port()}" for number in (1, 2, 3)}
        shared = {
            "controller.quorum.voters": ",".join(f"{number}@{address}" for number, address in controllers.items()),
            "offsets.topic.replication.factor": "3",
            "transaction.state.log.replication.factor": "3",
            "transaction.state.log.min.isr": "2",
            **(properties or {}),
        }
        cluster_id = _new_cluster_id()
        self.nodes = {
            number: Broker(
                data_dir / f"node-{number}",
                properties=shared | {"node.id": str(number)},
                controller=controller,
                cluster_id=cluster_id,
            )
            for number, controller in controllers.items()
        }
        self.address = ",".join(node.address for node in self.nodes.values())

    def start(self) -> None:
        """Starts whichever are down, together, since none is ready before it has a quorum."""
        classpath()
        with ThreadPoolExecutor(len(self.nodes)) as threads:
            list(threads.map(Broker.start, [node for node in self.nodes.values() if node.process is None]))

    def stop(self) -> None:
        """Kills them all: the last ones could not shut down in order, with the quorum gone."""
        for node in self.nodes.values():
            node.stop(kill=True)

    def __enter__(self) -> "Brokers":
        try:
            self.start()
        except BaseException:
            self.stop()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--port", type=int, default=9092, help="0 picks a free one (default: 9092)")
    parser.add_argument("--data-dir", type=Path, default=Path(".ave-kafka"))
    args = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    broker = Broker(args.data_dir, args.port, jvm=STOCK_JVM)
    try:
        broker.start()
        print(f"Kafka {KAFKA_VERSION} is listening; Ctrl-C stops it. Use --brokers {broker.address}", flush=True)
        assert broker.process is not None
        return broker.process.wait()
    except KeyboardInterrupt:
        return 0
    except (BrokerError, OSError) as error:
        print(error, file=sys.stderr)
        return 2
    finally:
        broker.stop()


if __name__ == "__main__":
    sys.exit(main())
