"""Checks, at a worker's start, that no topic's settings would lose data, and reads the sizes that the topics take."""

import logging
from collections.abc import Iterable, Iterator, Mapping

from confluent_kafka import KafkaException
from confluent_kafka.admin import (  # type: ignore[attr-defined]
    AdminClient,
    AlterConfigOpType,
    ConfigEntry,
    ConfigResource,
    ConfigSource,
    ResourceType,
)

from ave_core.errors import AveError
from streams.kafka import topics
from streams.kafka.connections import MESSAGE_BYTES, cause, explained
from streams.kafka.log import Log

log = logging.getLogger(__name__)

_SMALLEST_MESSAGE_LIMIT = 1_000_000

Config = Mapping[str, ConfigEntry]


def check(source: Log, found: Mapping[str, topics.Found]) -> None:
    """Overrides the broker's defaults where they would lose inputs or advice, and refuses whatever else would."""
    configs = _configs(source, topics.ALL)
    faults = [
        *_history_faults(source, configs),
        *_partition_faults(source, found),
        *(
            fault
            for name in (*topics.INPUTS, *topics.OUTPUTS)
            for fault in _traffic_faults(source, name, configs[name])
        ),
    ]
    if faults:
        raise AveError("refusing to start:" + "".join(f"\n  {fault}" for fault in faults))
    for name in topics.INPUTS:
        if _value(configs[name], "message.timestamp.type") != "LogAppendTime":
            topic = source.settings.topic(name)
            log.warning("%s is timed by its producers: set message.timestamp.type=LogAppendTime", topic)
    for name in topics.KEPT:
        if found[name].replicas > 1 and _value(configs[name], "min.insync.replicas") == "1":
            log.warning(
                "%s has %d replicas and min.insync.replicas=1, so one broker's loss can take acknowledged data;"
                " give it 3 and 2",
                source.settings.topic(name),
                found[name].replicas,
            )


def message_limits(source: Log, names: Iterable[str]) -> dict[str, int]:
    """The largest message that AVE can write to each of the topics."""
    configs = _configs(source, names)
    return {name: min(MESSAGE_BYTES, _message_limit(config)) for name, config in configs.items()}


def _history_faults(source: Log, configs: Mapping[str, Config]) -> Iterator[str]:
    for name in (*topics.KEPT, *topics.CHANGELOGS):
        topic, config = source.settings.topic(name), configs[name]
        for key, wanted in (topics.FOR_GOOD if name in topics.KEPT else {"cleanup.policy": "compact"}).items():
            if (value := _value(config, key)) not in (None, wanted):
                yield f"{topic} has {key}={value}, which would delete history; set it to {wanted}"
        if _message_limit(config) < _SMALLEST_MESSAGE_LIMIT:
            yield f"{topic} needs max.message.bytes of at least {_SMALLEST_MESSAGE_LIMIT}"


def _partition_faults(source: Log, found: Mapping[str, topics.Found]) -> Iterator[str]:
    for name in (*topics.KEPT, *topics.CHANGELOGS):
        if (count := found[name].partitions) < source.partitions:
            yield f"{source.settings.topic(name)} has {count} partitions, and the pools use {source.partitions}"


def _traffic_faults(source: Log, name: str, config: Config) -> Iterator[str]:
    """Of an input or an output topic. A size limit that was set on the topic itself is its operator's choice."""
    topic = source.settings.topic(name)
    if name in topics.INPUTS and "compact" in (_value(config, "cleanup.policy") or ""):
        yield f"{topic} is compacted, which would drop inputs; set cleanup.policy=delete"
    unsafe = {key: wanted for key, wanted in topics.LOSSLESS.items() if _value(config, key) not in (None, wanted)}
    for key, wanted in unsafe.items():
        setting = f"{key}={config[key].value}"
        if ConfigSource(config[key].source) != ConfigSource.DYNAMIC_TOPIC_CONFIG:
            if refusal := _override(source.admin, topic, key, wanted):
                yield (
                    f"{topic} inherits {setting}, which can drop events, and Kafka would not change it ({refusal})."
                    f" Have this run: kafka-configs.sh --bootstrap-server BROKER --alter --topic {topic}"
                    f" --add-config {key}={wanted}"
                )
        elif key == "retention.bytes":
            log.warning("%s has %s, which drops events that are not read in time", topic, setting)
        else:
            yield f"{topic} has {setting}, which can drop events; set it to {wanted}"


def _override(admin: AdminClient, topic: str, key: str, value: str) -> str | None:
    """Returns Kafka's reason if it refuses."""
    entry = ConfigEntry(key, value, incremental_operation=AlterConfigOpType.SET)
    resource = ConfigResource(ResourceType.TOPIC, topic, incremental_configs=[entry])
    try:
        admin.incremental_alter_configs([resource])[resource].result()
    except KafkaException as error:
        return cause(error).str().rstrip(".")
    log.info("set %s=%s on %s, in place of the broker's default", key, value, topic)
    return None


def _value(config: Config, key: str) -> str | None:
    """None where the cluster has no such setting, as some services that speak Kafka's protocol do not."""
    return config[key].value if key in config else None


def _message_limit(config: Config) -> int:
    return int(_value(config, "max.message.bytes") or _SMALLEST_MESSAGE_LIMIT)


def _configs(source: Log, names: Iterable[str]) -> dict[str, Config]:
    resources = {ConfigResource(ResourceType.TOPIC, source.settings.topic(name)): name for name in names}
    with explained("cannot read the topics' settings, which needs the DescribeConfigs permission"):
        answers = source.admin.describe_configs(list(resources), request_timeout=source.settings.timeout_s)
        return {resources[resource]: answer.result() for resource, answer in answers.items()}
