"""Real Kafka brokers for the whole test session, and workers on them. Mark the tests that use them `kafka`."""

import os
import shutil
import subprocess
import uuid
from pathlib import Path

import pytest

from scripts.kafka_broker import Broker, Brokers, classpath, free_port, missing_tools
from streams.settings import Settings
from tests.kafka.certificates import issue

CARELESS_DEFAULTS = {"unclean.leader.election.enable": "true", "log.retention.bytes": "1000000000"}


def secured_broker(folder):
    """Its plaintext listener may do anything. Its SASL_SSL listener has a private CA (`ca.pem`) and ACLs.

    It takes SCRAM, and unsigned bearer tokens with the scope `kafka`. It limits new topics as `ManagedPolicy` says.
    """
    issue(folder / "ca.pem", folder / "broker.pem")
    policy = Path(__file__).with_name("ManagedPolicy.java")
    subprocess.run(["javac", "-proc:none", "-cp", classpath(), "-d", folder / "plugins", policy], check=True)
    security = "org.apache.kafka.common.security"
    properties = {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": "broker.pem",
        "sasl.enabled.mechanisms": "SCRAM-SHA-512,OAUTHBEARER",
        "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": f"{security}.scram.ScramLoginModule required;",
        "listener.name.sasl_ssl.oauthbearer.sasl.jaas.config": (
            f"{security}.oauthbearer.OAuthBearerLoginModule required"
            ' unsecuredLoginStringClaim_sub="broker" unsecuredValidatorRequiredScope="kafka";'
        ),
        # A connection then ends when its token expires.
        "listener.name.sasl_ssl.oauthbearer.connections.max.reauth.ms": "3600000",
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS;User:token-holder",
        "create.topic.policy.class.name": "ManagedPolicy",
        # By default a client may start with a burst of ten seconds' quota.
        "quota.window.num": "2",
    }
    return Broker(folder, secure_port=free_port(), properties=properties)


def _need_tools():
    if missing := [*missing_tools(), *([] if shutil.which("javac") else ["javac"])]:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"Kafka needs {' and '.join(missing)}")


@pytest.fixture(scope="session")
def broker(tmp_path_factory):
    _need_tools()
    with secured_broker(tmp_path_factory.mktemp("kafka")) as running:
        yield running
        running.stop(kill=True)


@pytest.fixture(scope="module")
def brokers(tmp_path_factory):
    """Three, whose defaults would lose data, and which allow transactions a minute. Keep their tests in one file."""
    _need_tools()
    properties = CARELESS_DEFAULTS | {"transaction.max.timeout.ms": "60000"}
    with Brokers(tmp_path_factory.mktemp("cluster"), properties) as running:
        yield running


@pytest.fixture
def kafka_settings(broker):
    """Settings with a prefix that no other test has."""
    return Settings(brokers=broker.address, prefix=f"t{uuid.uuid4().hex[:8]}.", partitions=2, timeout_s=30)


@pytest.fixture
def kafka_flags(kafka_settings):
    """The same, as the flags of any command."""
    return ["--brokers", kafka_settings.brokers, "--prefix", kafka_settings.prefix]


@pytest.fixture
def start_worker(kafka_settings, tmp_path):
    """`start_worker("--clock", "events")` runs `ave worker` until the test ends, and returns once it is ready."""
    from tests.kafka.workers import WorkerProcess

    started = []

    def start(*flags, settings=kafka_settings, wait=True, **options):
        worker = WorkerProcess(settings, tmp_path / f"worker-{len(started)}", flags, **options)
        started.append(worker)
        worker.start()
        if wait:
            worker.wait_until_ready()
        return worker

    yield start
    for worker in started:
        worker.kill()
        print(worker.log)
