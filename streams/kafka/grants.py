"""Gives a Kafka user its own two topics and the ACLs for them, or says what an administrator should run."""

import shlex
from typing import Any

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import AclBinding, AclBindingFilter, AdminClient  # type: ignore[attr-defined]

from ave_core.errors import AveError
from streams.identity.credentials import Credential
from streams.kafka import connections, topics
from streams.kafka.topics import FROM_MEMBER, TO_MEMBER
from streams.settings import Settings

_GRANTS = (("topic", FROM_MEMBER, "Write"), ("topic", TO_MEMBER, "Read"), ("group", TO_MEMBER, "Read"))
"""All that a member needs. Its consumer group, if it wants one, has the name of the topic that it reads."""
_NO_AUTHORIZER = "This cluster has no authorizer, so anyone can write any topic, and no member is bound by its own."


def check_visible(admin: AdminClient, settings: Settings, credential: Credential) -> None:
    try:
        with connections.explained("cannot look up the member's topics"):
            topics.find(admin, settings, [FROM_MEMBER + credential.id])
    except AveError as error:
        raise AveError(f"{error}; issuing needs Describe on the prefix {settings.prefix!r}") from None


def grant(admin: AdminClient, settings: Settings, credential: Credential) -> list[str]:
    """Returns what is left for an administrator to do. Workers use the topics as soon as they exist."""
    left = []
    try:
        topics.ensure(admin, settings, [FROM_MEMBER + credential.id, TO_MEMBER + credential.id])
    except AveError as error:
        left.append(str(error))
    bindings = [AclBinding(*fields) for fields in _bindings(settings, credential)]
    answers = admin.create_acls(bindings, request_timeout=settings.timeout_s)
    return left + _left_to_do(settings, credential, answers, "--add")


def withdraw(admin: AdminClient, settings: Settings, credential: Credential) -> list[str]:
    """The topics stay, since a worker may be writing to one in a transaction."""
    filters = [AclBindingFilter(*fields) for fields in _bindings(settings, credential)]
    answers = admin.delete_acls(filters, request_timeout=settings.timeout_s)
    return _left_to_do(settings, credential, answers, "--remove")


def _bindings(settings: Settings, credential: Credential) -> list[tuple[Any, ...]]:
    principal = f"User:{credential.kafka_user}"
    return [
        (resource, settings.topic(side + credential.id), "literal", principal, "*", operation, "allow")
        for resource, side, operation in _GRANTS
    ]


def _left_to_do(settings: Settings, credential: Credential, answers: dict[Any, Any], action: str) -> list[str]:
    try:
        for answer in answers.values():
            answer.result()
    except KafkaException as error:
        cause = connections.cause(error)
        if cause.code() == KafkaError.SECURITY_DISABLED:
            return [_NO_AUTHORIZER]
        commands = "".join(
            f"\n  kafka-acls.sh --bootstrap-server BROKER {action} --allow-principal {shlex.quote(principal)}"
            f" --operation {operation} --{resource} {name}"
            for resource, name, _, principal, _, operation, _ in _bindings(settings, credential)
        )
        return [f"Kafka would not change the ACLs ({cause.str().rstrip('.')}). Have these run:{commands}"]
    return []
