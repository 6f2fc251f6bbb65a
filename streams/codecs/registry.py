"""Schemas from a Confluent Schema Registry. Only its explicit "no such schema" counts against a record."""

import json
import re
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any, TypeVar
from uuid import UUID

from confluent_kafka.schema_registry import Schema, SchemaRegistryClient
from confluent_kafka.schema_registry.error import SchemaRegistryError

from ave_core.errors import AveError
from streams import tls
from streams.codecs.avro import WriterSchema
from streams.codecs.errors import RegistryUnavailable, Undecodable

_T = TypeVar("_T")

# The client's defaults wait for ever on a silent server, which would stall every other partition.
_DEFAULTS = {"timeout": 2, "max.retries": 1, "retries.wait.ms": 200, "retries.max.wait.ms": 500}
_NOT_FOUND = (40401, 40402, 40403)
_REJECTED = (409, 422)
_REFERENCES = 64
_USER_INFO = re.compile(r"(?<=//)[^,]*@")


class Registry:
    def __init__(self, config: Mapping[str, Any]) -> None:
        self._name = "the Schema Registry at " + _USER_INFO.sub("", str(config.get("url")))
        try:
            self._client = SchemaRegistryClient({**_DEFAULTS, **config})
        except (ValueError, TypeError, OSError) as error:
            raise AveError(f"cannot use {self._name}: {_masked(error, config)}") from None
        tls.like_librdkafka(self._client._rest_client.verify)  # The client has no setting for this.
        self._config = config
        self._ids: dict[str, int] = {}
        self.writer = lru_cache(maxsize=1024)(self._writer)

    def register(self, subject: str, avro_schema: object) -> int:
        """The id of a subject's schema. A subject has one for as long as this lasts."""
        if subject not in self._ids:
            schema = Schema(json.dumps(avro_schema), "AVRO")
            try:
                self._ids[subject] = self._ask(lambda: self._client.register_schema(subject, schema), subject)
            except Undecodable as error:
                raise AveError(str(error)) from None
        return self._ids[subject]

    def _writer(self, schema_id: int | UUID) -> WriterSchema | None:
        """The schema with this id, or None if it is a JSON Schema."""
        if isinstance(schema_id, UUID):
            schema = self._ask(lambda: self._client.get_schema_by_guid(str(schema_id)), f"schema id {schema_id}")
        elif 0 < schema_id < 2**31:
            schema = self._ask(lambda: self._client.get_schema(schema_id), f"schema id {schema_id}")
        else:
            raise Undecodable(f"{schema_id} cannot be a Schema Registry id")
        if not schema.schema_str:
            # The client would go on giving this answer.
            self._client.clear_caches()  # type: ignore[no-untyped-call]
            raise RegistryUnavailable(f"{self._name} answered without a schema for id {schema_id}")
        if schema.schema_type == "JSON":
            return None
        if schema.schema_type not in (None, "AVRO"):
            raise Undecodable(f"schema id {schema_id} is {schema.schema_type}; expected Avro or JSON")
        return WriterSchema(schema.schema_str, self._referenced(schema, set()))

    def _referenced(self, schema: Schema, seen: set[tuple[Any, Any]]) -> list[str]:
        """The schemas that this one uses, each after those that it uses in turn."""
        texts = []
        for reference in schema.references or ():
            key: tuple[Any, Any] = (reference.subject, reference.version)
            if key in seen:
                continue
            seen.add(key)
            if len(seen) > _REFERENCES:
                raise Undecodable(f"the Avro schema has more references than the limit of {_REFERENCES}")
            used = self._version(*key)
            texts += [*self._referenced(used, seen), used.schema_str or ""]
        return texts

    def _version(self, subject: str, version: int) -> Schema:
        found = self._ask(lambda: self._client.get_version(subject, version, True), f"{subject} version {version}")
        return found.schema

    def _ask(self, request: Callable[[], _T], about: str) -> _T:
        try:
            return request()
        except Exception as error:  # The client lets through whatever its HTTP, TLS and JSON layers raise.
            if isinstance(error, SchemaRegistryError):
                if error.error_code in _NOT_FOUND:
                    raise Undecodable(f"the Schema Registry does not know {about}") from None
                if error.http_status_code in _REJECTED:
                    raise Undecodable(f"the Schema Registry refused {about}: {error}") from None
            cause = _masked(error, self._config)
            raise RegistryUnavailable(f"{self._name} is unavailable (asked for {about}): {cause}") from None


def _masked(error: Exception, config: Mapping[str, Any]) -> str:
    text = str(error) or type(error).__name__
    for user_info in _USER_INFO.findall(str(config.get("url"))):
        text = text.replace(user_info, "")
    return text[:300]
