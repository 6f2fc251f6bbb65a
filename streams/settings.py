"""The one block of Kafka settings that every command shares: from a file, then the environment, then flags."""

import argparse
import os
import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    FilePath,
    SecretStr,
    ValidationError,
    field_validator,
    model_validator,
)

from ave_core.errors import AveError
from ave_core.events.parsing import describe

ENV_PREFIX = "AVE_KAFKA_"
CONFIG_ENV = "AVE_CONFIG"
_FLAGS = {
    "brokers": ("HOST:PORT", "Kafka's bootstrap servers, separated by commas"),
    "prefix": ("TEXT", "what the names of topics, groups and transactions start with (default: ave.)"),
    "security_protocol": ("NAME", "PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL (default: TLS with any credential)"),
    "sasl_mechanism": ("NAME", "SCRAM-SHA-512 (the default), SCRAM-SHA-256 or PLAIN"),
    "sasl_username": ("NAME", f"the password comes from the file or {ENV_PREFIX}SASL_PASSWORD, never from a flag"),
    "tls_ca": ("FILE", "PEM certificates of a private CA"),
    "tls_cert": ("FILE", "a PEM client certificate"),
    "tls_key": ("FILE", "its key"),
    "registry_url": ("URL", "a Schema Registry, for Confluent-framed Avro"),
}


class Settings(BaseModel):
    """How to reach Kafka and what AVE's topics are called. Printing it shows no secret."""

    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True, defer_build=True)

    brokers: str
    prefix: Annotated[str, Field(pattern=r"^[A-Za-z0-9._-]{1,200}$")] = "ave."
    partitions: Annotated[int, Field(ge=1, le=1000)] = 8
    """Of a new journal: the most workers that can share the pools."""
    replication_factor: Annotated[int, Field(ge=1, le=100)] | None = None
    """Of new topics. By default three, or as many as there are brokers."""
    timeout_s: Annotated[float, Field(gt=0, le=3600)] = 10
    """How long a command waits for a broker that does not answer."""
    security_protocol: Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"] | None = None
    sasl_mechanism: Literal["SCRAM-SHA-512", "SCRAM-SHA-256", "PLAIN"] = "SCRAM-SHA-512"
    sasl_username: Annotated[str, Field(min_length=1)] | None = None
    sasl_password: SecretStr | None = None
    tls_ca: FilePath | None = None
    tls_cert: FilePath | None = None
    tls_key: FilePath | None = None
    tls_key_password: SecretStr | None = None
    registry_url: str | None = None
    registry_username: str | None = None
    registry_password: SecretStr | None = None
    registry_ca: FilePath | None = None
    schema_dirs: tuple[Path, ...] = ()
    """Folders of further `.avsc` files that producers use with single-object encoding."""

    @field_validator("brokers", mode="before")
    @classmethod
    def _addresses(cls, value: object) -> str:
        parts = value if isinstance(value, list) else str(value).split(",")
        addresses = [str(part).strip().removeprefix("kafka://") for part in parts]
        for address in addresses:
            host, _, port = address.rpartition(":")
            if not host or "/" in host or "@" in host or not port.isdecimal() or not 0 < int(port) < 65536:
                raise ValueError("should be HOST:PORT, or several separated by commas")
        return ",".join(addresses)

    @field_validator("security_protocol", "sasl_mechanism", mode="before")
    @classmethod
    def _any_case(cls, value: object) -> object:
        return value.upper() if isinstance(value, str) else value

    @field_validator("schema_dirs", mode="before")
    @classmethod
    def _path_list(cls, value: object) -> object:
        return value.split(os.pathsep) if isinstance(value, str) else value

    @field_validator("registry_url")
    @classmethod
    def _no_credentials(cls, value: str | None) -> str | None:
        if value and (not value.startswith(("http://", "https://")) or "@" in urlsplit(value).netloc):
            raise ValueError("should be an http(s) URL; credentials go in registry_username and registry_password")
        return value

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        sasl = (self.sasl_username is not None, self.sasl_password is not None)
        if (any(sasl) or "SASL" in self.protocol) and not all(sasl):
            raise ValueError(f"SASL needs both sasl_username and sasl_password ({ENV_PREFIX}SASL_PASSWORD)")
        if any(sasl) and "SASL" not in self.protocol:
            raise ValueError(f"security_protocol {self.protocol} would ignore sasl_username")
        if (self.tls_ca or self.tls_cert) and "SSL" not in self.protocol:
            raise ValueError(f"security_protocol {self.protocol} would ignore the TLS files")
        if (self.tls_cert is None) != (self.tls_key is None):
            raise ValueError("tls_cert and tls_key go together")
        return self

    @property
    def protocol(self) -> str:
        """A password crosses the network without TLS only when `security_protocol` says so."""
        if self.security_protocol:
            return self.security_protocol
        if self.sasl_username is not None:
            return "SASL_SSL"
        return "SSL" if self.tls_ca or self.tls_cert else "PLAINTEXT"

    def topic(self, name: str) -> str:
        return self.prefix + name

    def client_config(self) -> dict[str, Any]:
        """For any librdkafka client. It holds the secrets in the clear."""
        config = {
            "bootstrap.servers": self.brokers,
            "security.protocol": self.protocol,
            "sasl.mechanism": self.sasl_mechanism if self.sasl_username is not None else None,
            "sasl.username": self.sasl_username,
            "sasl.password": reveal(self.sasl_password),
            "ssl.ca.location": self.tls_ca,
            "ssl.certificate.location": self.tls_cert,
            "ssl.key.location": self.tls_key,
            "ssl.key.password": reveal(self.tls_key_password),
        }
        return {key: str(value) for key, value in config.items() if value is not None}

    def registry_config(self) -> dict[str, Any] | None:
        """For the Schema Registry client, if there is a registry."""
        if not self.registry_url:
            return None
        config = {"url": self.registry_url}
        if self.registry_username is not None:
            config["basic.auth.user.info"] = f"{self.registry_username}:{reveal(self.registry_password) or ''}"
        if self.registry_ca:
            config["ssl.ca.location"] = str(self.registry_ca)
        return config


def reveal(secret: SecretStr | None) -> str | None:
    return None if secret is None else secret.get_secret_value()


def load(config: str | Path | None = None, **given: Any) -> Settings:
    """The `kafka` block of `config` (or of $AVE_CONFIG), overridden by $AVE_KAFKA_*, overridden by `given`."""
    path = config or os.environ.get(CONFIG_ENV)
    fields = _from_file(Path(path)) if path else {}
    fields |= {name: text for name in Settings.model_fields if (text := os.environ.get(ENV_PREFIX + name.upper()))}
    fields |= {name: value for name, value in given.items() if value is not None}
    if "brokers" not in fields:
        raise AveError(f"say where Kafka is: --brokers HOST:PORT, {ENV_PREFIX}BROKERS, or a file given to --config")
    try:
        return Settings(**fields)
    except ValidationError as error:
        raise AveError(f"Kafka settings: {describe(error)}") from None


def _from_file(path: Path) -> dict[str, Any]:
    from streams import adapters

    try:
        document = adapters.installed().load_document(path)
    except AveError as error:
        # The reader quotes the line at fault, which may hold a password.
        raise AveError(re.split(r", in ['\"]", str(error))[0]) from None
    block = document.get("kafka") if isinstance(document, dict) else None
    if not isinstance(block, dict):
        raise AveError(f"{path}: has no `kafka` block")
    fields = {str(name): value for name, value in block.items()}
    for name in ("tls_ca", "tls_cert", "tls_key", "registry_ca"):
        if isinstance(fields.get(name), str):
            fields[name] = path.parent / os.path.expanduser(fields[name])
    if isinstance(folders := fields.get("schema_dirs"), list):
        fields["schema_dirs"] = [path.parent / os.path.expanduser(str(folder)) for folder in folders]
    return fields


def add_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("Kafka", f"Each is also a key of the file's `kafka` block, and {ENV_PREFIX}NAME.")
    group.add_argument("--config", metavar="FILE", help=f"TOML, YAML or JSON with a `kafka` block (or {CONFIG_ENV})")
    for name, (metavar, text) in _FLAGS.items():
        group.add_argument("--" + name.replace("_", "-"), metavar=metavar, help=text)


def names_kafka(args: argparse.Namespace) -> bool:
    """Whether the flags or the environment point at a cluster, for commands that also work without one."""
    return bool(args.brokers or args.config or os.environ.get(CONFIG_ENV) or os.environ.get(ENV_PREFIX + "BROKERS"))


def from_arguments(args: argparse.Namespace, **given: Any) -> Settings:
    return load(args.config, **{name: getattr(args, name) for name in _FLAGS}, **given)
