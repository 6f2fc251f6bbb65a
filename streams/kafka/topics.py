"""AVE's topics: their names, their settings, and how they are created on a cluster that may limit both."""

import itertools
import logging
import time
import zlib
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from confluent_kafka import KafkaError, KafkaException, TopicCollection
from confluent_kafka.admin import AdminClient
from confluent_kafka.cimpl import NewTopic

from ave_core.errors import AveError
from ave_core.events import catalog
from streams.kafka.connections import MESSAGE_BYTES, cause, explained
from streams.settings import Settings

log = logging.getLogger(__name__)

CONTROL = "control"
INPUTS = tuple(dict.fromkeys([CONTROL, *(model.topic for model in catalog.INPUTS.values())]))
OUTPUTS = tuple(dict.fromkeys(model.topic for model in catalog.OUTPUTS.values()))
JOURNAL, DECISIONS, CHECKPOINTS, MANIFESTS = KEPT = ("journal", "decisions", "checkpoints", "manifests")
TABLES = ("posteriors", "prices", "concentration")
CHANGELOGS = tuple(f"table-{table}" for table in TABLES)
ALL = (*INPUTS, *OUTPUTS, *KEPT, *CHANGELOGS)

CREDENTIALS = "credentials"
FROM_MEMBER, TO_MEMBER = "from.", "to."
"""What the names of a member's own two topics start with."""

_CLEAN_ELECTION = {"unclean.leader.election.enable": "false"}
LOSSLESS = {"retention.bytes": "-1"} | _CLEAN_ELECTION
"""Always stated, because a broker's defaults for these can drop events that it has acknowledged."""
FOR_GOOD = {"cleanup.policy": "delete", "retention.ms": "-1"} | LOSSLESS
_A_MONTH = {"cleanup.policy": "delete", "retention.ms": str(30 * 86_400_000)} | LOSSLESS
_SIZE = "max.message.bytes"
_LARGE = {_SIZE: str(MESSAGE_BYTES)}
_CAPS_MIB = (16, 10, 8, 5, 4, 3, 2, 1)
"""The sizes to offer a cluster that refuses `_LARGE`."""
_RESERVED_BY_SOME = ("segment.ms", *_CLEAN_ELECTION)
"""Managed clusters may not let a topic set these. A worker still checks the values that result."""
_AGAINST_POLICY = (KafkaError.POLICY_VIOLATION, KafkaError.INVALID_CONFIG)
SAFE_REPLICAS = 3


class Found(NamedTuple):
    id: str
    """Changes when a topic is deleted and created again."""
    partitions: int
    replicas: int


class _Plan(NamedTuple):
    topic: str
    partitions: int
    replicas: int
    config: Mapping[str, str]

    def request(self) -> NewTopic:
        return NewTopic(self.topic, self.partitions, self.replicas, config=dict(self.config))

    def command(self) -> str:
        options = " ".join(f"--config {key}={value}" for key, value in self.config.items())
        return (
            f"kafka-topics.sh --bootstrap-server BROKER --create --topic {self.topic} --partitions {self.partitions}"
            f" --replication-factor {self.replicas} {options}"
        )


def partition_of(pool: str, partitions: int) -> int:
    """A pool's partition of the journal. Stored journals depend on it: it never changes."""
    return zlib.crc32(pool.encode()) % partitions


def _is_input(name: str) -> bool:
    return name in INPUTS or name.startswith(FROM_MEMBER)


def wanted_config(name: str) -> dict[str, str]:
    if name in KEPT:
        return FOR_GOOD | (_LARGE if name == JOURNAL else {})
    if name in CHANGELOGS:
        return {"cleanup.policy": "compact", "segment.ms": "600000"}
    if name == CREDENTIALS:
        return {"cleanup.policy": "compact"} | _CLEAN_ELECTION
    # The live clock is the broker's, so that no producer's clock can move a deadline.
    return _A_MONTH | _LARGE | ({"message.timestamp.type": "LogAppendTime"} if _is_input(name) else {})


def find(admin: AdminClient, settings: Settings, names: Iterable[str], hidden_ok: bool = False) -> dict[str, Found]:
    """Those of the topics that exist. `hidden_ok` leaves out the ones that this user may not see."""
    short = {settings.topic(name): name for name in names}
    found = {}
    for topic, answer in admin.describe_topics(
        TopicCollection(list(short)), request_timeout=settings.timeout_s
    ).items():
        try:
            description = answer.result()
        except KafkaException as error:
            code = cause(error).code()
            if code == KafkaError.TOPIC_AUTHORIZATION_FAILED and not hidden_ok:
                raise AveError(f"this Kafka user has no access to the topic {topic}") from error
            if code not in (KafkaError.UNKNOWN_TOPIC_OR_PART, KafkaError.TOPIC_AUTHORIZATION_FAILED):
                raise
        else:
            partitions = description.partitions
            replicas = min((len(partition.replicas) for partition in partitions), default=0)
            found[short[topic]] = Found(str(description.topic_id), len(partitions), replicas)
    return found


def ensure(admin: AdminClient, settings: Settings, names: Iterable[str] = ALL) -> dict[str, Found]:
    """Creates whichever of the topics are missing."""
    names = list(names)
    with explained("cannot look up AVE's topics"):
        found = find(admin, settings, names)
        if missing := [name for name in names if name not in found]:
            _create(admin, settings, missing)
        deadline = time.monotonic() + 3 * settings.timeout_s
        while len(found) < len(names):
            if time.monotonic() > deadline:
                raise AveError("Kafka accepted the new topics but does not list them")
            time.sleep(0.05)
            found = find(admin, settings, names)
    return found


def _create(admin: AdminClient, settings: Settings, names: list[str]) -> None:
    """Topics that join a journal are shaped like it."""
    journal = find(admin, settings, [JOURNAL], hidden_ok=True).get(JOURNAL)
    partitions = journal.partitions if journal else settings.partitions
    replicas = settings.replication_factor or (journal.replicas if journal else _replicas(admin, settings))
    plans = [_plan(settings, name, partitions, replicas) for name in names]
    refused = _submit(admin, settings, plans)
    against_policy = [plan for plan in plans if plan.topic in refused and refused[plan.topic].code() in _AGAINST_POLICY]
    if against_policy:
        fitted = _fitted(admin, settings, against_policy)
        refused = {topic: error for topic, error in refused.items() if error.code() not in _AGAINST_POLICY}
        refused |= _submit(admin, settings, fitted)
    if refused:
        commands = "".join(f"\n  {plan.command()}" for plan in plans if plan.topic in refused)
        reason = next(iter(refused.values())).str().rstrip(".")
        raise AveError(f"topics are missing and Kafka would not create them ({reason}). Have these run:{commands}")
    log.info("created the topics %s{%s} with %d replica(s)", settings.prefix, ",".join(names), replicas)


def _plan(settings: Settings, name: str, partitions: int, replicas: int) -> _Plan:
    single = _is_input(name) or name == CREDENTIALS or name.startswith(TO_MEMBER)
    quorum = {"min.insync.replicas": "2"} if replicas >= SAFE_REPLICAS else {}
    return _Plan(settings.topic(name), 1 if single else partitions, replicas, wanted_config(name) | quorum)


def _replicas(admin: AdminClient, settings: Settings) -> int:
    """Three, unless the cluster is plainly a single broker. Kafka lists no broker that is down, but still uses it."""
    cluster = admin.list_topics(timeout=settings.timeout_s)
    if len(cluster.brokers) >= SAFE_REPLICAS:
        return SAFE_REPLICAS
    trial = _Plan(settings.topic("never-created"), 1, SAFE_REPLICAS, {})
    refusal = _submit(admin, settings, [trial], dry_run=True).get(trial.topic)
    if refusal is None:
        return SAFE_REPLICAS
    holders = {n for topic in cluster.topics.values() for part in topic.partitions.values() for n in part.replicas}
    if len(holders | cluster.brokers.keys()) == 1 and "," not in settings.brokers:
        return 1
    if refusal.code() == KafkaError.INVALID_REPLICATION_FACTOR:
        raise AveError(
            f"new topics need {SAFE_REPLICAS} brokers to outlast the loss of one, and Kafka has {len(cluster.brokers)}."
            f" Start the others, or accept the risk with replication_factor = {len(cluster.brokers)}"
        )
    return SAFE_REPLICAS


def _fitted(admin: AdminClient, settings: Settings, plans: list[_Plan]) -> list[_Plan]:
    """Each plan with the fewest concessions that the cluster's policy accepts; unchanged if it accepts none."""
    fitted: dict[str, _Plan] = {}
    sizes = [MESSAGE_BYTES, *(mebibytes * 2**20 for mebibytes in _CAPS_MIB), None]
    omissions = [(), *((key,) for key in _RESERVED_BY_SOME), _RESERVED_BY_SOME]
    for omitted, size in itertools.product(omissions, sizes):
        if trials := [_conceding(plan, omitted, size) for plan in plans if plan.topic not in fitted]:
            refused = _submit(admin, settings, trials, dry_run=True)
            fitted |= {trial.topic: trial for trial in trials if trial.topic not in refused}
    return [fitted.get(plan.topic, plan) for plan in plans]


def _conceding(plan: _Plan, omitted: Iterable[str], size_bytes: int | None) -> _Plan:
    config = {key: value for key, value in plan.config.items() if key not in (*omitted, _SIZE)}
    if _SIZE in plan.config and size_bytes is not None:
        config[_SIZE] = str(size_bytes)
    return plan._replace(config=config)


def _submit(admin: AdminClient, settings: Settings, plans: list[_Plan], dry_run: bool = False) -> dict[str, KafkaError]:
    """Asks for the topics, and returns Kafka's reason for each that it refused."""
    requests, refused = [plan.request() for plan in plans], {}
    answers = admin.create_topics(requests, request_timeout=3 * settings.timeout_s, validate_only=dry_run)
    for topic, answer in answers.items():
        try:
            answer.result()
        except KafkaException as error:
            if cause(error).code() != KafkaError.TOPIC_ALREADY_EXISTS:
                refused[topic] = cause(error)
    return refused
