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
from streams.tls import is_loopback

ENV_PREFIX = "AVE_KAFKA_"
CONFIG_ENV = "AVE_CONFIG"
OAUTH, MSK_IAM = "OAUTHBEARER", "AWS_MSK_IAM"
_PASSWORD_LOGIN = ("sasl_username", "sasl_password")
_OAUTH_LOGIN = ("oauth_token_url", "oauth_client_id", "oauth_client_secret")
_OAUTH_OPTIONS = ("oauth_scope", "oauth_audience", "oauth_extensions", "oauth_ca")
_AWS_LOGIN = ("aws_region",)
_EXTENSION = re.compile(r"\s*[A-Za-z]+\s*=[ -~]+")
_FLAGS = {
    "brokers": ("HOST:PORT", "Kafka's bootstrap servers, separated by commas"),
    "prefix": ("TEXT", "what the names of topics, groups and transactions start with (default: ave.)"),
    "security_protocol": ("NAME", "PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL (default: TLS with any credential)"),
    "sasl_mechanism": ("NAME", f"SCRAM-SHA-512 (the default), SCRAM-SHA-256, PLAIN, {OAUTH} or {MSK_IAM}"),
    "sasl_username": ("NAME", f"the password comes from the file or {ENV_PREFIX}SASL_PASSWORD, never from a flag"),
    "oauth_token_url": ("URL", f"an OIDC provider's token endpoint, for {OAUTH}"),
    "oauth_client_id": ("ID", f"the secret comes from the file or {ENV_PREFIX}OAUTH_CLIENT_SECRET"),
    "oauth_scope": ("TEXT", "the scope to ask the provider for"),
    "aws_region": ("NAME", f"of an Amazon MSK cluster, for {MSK_IAM}"),
    "member": ("ID", "the id from `ave token issue`: use that member's own two topics"),
    "tls_ca": ("FILE", "PEM certificates of a private CA"),
    "tls_cert": ("FILE", "a PEM client certificate"),
    "tls_key": ("FILE", "its key"),
    "registry_url": ("URL", "a Schema Registry, for Confluent-framed Avro"),
}


class Settings(BaseModel):
    """How to reach Kafka and what AVE's topics are called. Printing it shows no secret."""

    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True, defer_build=True)

    brokers: str
    """`HOST:PORT`, or several separated by commas."""
    prefix: Annotated[str, Field(pattern=r"^[A-Za-z0-9._-]{1,200}$")] = "ave."
    """Starts the name of every topic, group and transactional id."""
    partitions: Annotated[int, Field(ge=1, le=1000)] = 8
    """Of a new journal: the most workers that can share the pools."""
    replication_factor: Annotated[int, Field(ge=1, le=100)] | None = None
    """Of new topics. By default three, or one on a cluster of one broker."""
    timeout_s: Annotated[float, Field(gt=0, le=3600)] = 10
    """How long a command waits for a broker that does not answer."""
    security_protocol: Literal["PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL"] | None = None
    """By default TLS is on if there is a login or a TLS file."""
    sasl_mechanism: Literal["SCRAM-SHA-512", "SCRAM-SHA-256", "PLAIN", "OAUTHBEARER", "AWS_MSK_IAM"] = "SCRAM-SHA-512"
    """A token URL implies OAUTHBEARER, and a region implies MSK's IAM."""
    sasl_username: Annotated[str, Field(min_length=1)] | None = None
    """For SCRAM and PLAIN."""
    sasl_password: SecretStr | None = None
    oauth_token_url: str | None = None
    """An OIDC provider's token endpoint. It must be https, except on loopback."""
    oauth_client_id: Annotated[str, Field(min_length=1)] | None = None
    oauth_client_secret: SecretStr | None = None
    oauth_scope: str | None = None
    oauth_audience: str | None = None
    oauth_extensions: str | None = None
    """SASL extensions, as `name=value` pairs separated by commas."""
    oauth_ca: FilePath | None = None
    """PEM certificates to trust for the token endpoint."""
    aws_region: Annotated[str, Field(pattern=r"^[a-z0-9-]{1,40}$")] | None = None
    """Of an Amazon MSK cluster."""
    member: Annotated[str, Field(pattern=r"^[a-z0-9-]{1,60}$")] | None = None
    """The id of a member's credential, whose own two topics a client then uses."""
    tls_ca: FilePath | None = None
    """PEM certificates to trust in place of the system's."""
    tls_cert: FilePath | None = None
    """A PEM client certificate."""
    tls_key: FilePath | None = None
    tls_key_password: SecretStr | None = None
    registry_url: str | None = None
    """A Schema Registry."""
    registry_username: str | None = None
    registry_password: SecretStr | None = None
    registry_ca: FilePath | None = None
    """PEM certificates to trust for the registry."""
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

    @field_validator("oauth_token_url")
    @classmethod
    def _confidential(cls, value: str | None) -> str | None:
        if value is not None:
            url = urlsplit(value)
            secure = url.scheme == "https" or (url.scheme == "http" and is_loopback(url.hostname or ""))
            if not secure or not url.hostname or "@" in url.netloc:
                raise ValueError("should be an https URL; credentials go in oauth_client_id and oauth_client_secret")
        return value

    @field_validator("oauth_extensions", mode="before")
    @classmethod
    def _pairs(cls, value: object) -> object:
        if isinstance(value, dict):
            value = ",".join(f"{name}={text}" for name, text in value.items())
        if isinstance(value, str) and not all(map(_EXTENSION.fullmatch, value.split(","))):
            raise ValueError("should be name=value, or several separated by commas, with only letters in a name")
        return value

    @model_validator(mode="after")
    def _one_whole_login(self) -> Self:
        logins = (*_PASSWORD_LOGIN, *_OAUTH_LOGIN, *_OAUTH_OPTIONS, *_AWS_LOGIN)
        given = [name for name in logins if getattr(self, name) is not None]
        needed = {OAUTH: _OAUTH_LOGIN, MSK_IAM: _AWS_LOGIN}.get(self.mechanism, _PASSWORD_LOGIN)
        usable = (*needed, *_OAUTH_OPTIONS) if self.mechanism == OAUTH else needed
        if ignored := [name for name in given if name not in usable]:
            raise ValueError(f"sasl_mechanism {self.mechanism} would ignore {ignored[0]}")
        if (given or "SASL" in self.protocol) and (missing := [name for name in needed if name not in given]):
            if self.uses_tokens:
                raise ValueError(f"{self.mechanism} needs {missing[0]} ({ENV_PREFIX}{missing[0].upper()})")
            raise ValueError(f"SASL needs both sasl_username and sasl_password ({ENV_PREFIX}SASL_PASSWORD)")
        if given and "SASL" not in self.protocol:
            raise ValueError(f"security_protocol {self.protocol} would ignore {given[0]}")
        return self

    @model_validator(mode="after")
    def _whole_tls(self) -> Self:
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
        if self.sasl_username is not None or self.uses_tokens:
            return "SASL_SSL"
        return "SSL" if self.tls_ca or self.tls_cert else "PLAINTEXT"

    @property
    def mechanism(self) -> str:
        """`sasl_mechanism`, which a token endpoint or a region implies where it is not given."""
        if "sasl_mechanism" in self.model_fields_set:
            return self.sasl_mechanism
        if self.oauth_token_url is not None:
            return OAUTH
        return MSK_IAM if self.aws_region is not None else self.sasl_mechanism

    @property
    def uses_tokens(self) -> bool:
        return self.mechanism in (OAUTH, MSK_IAM)

    @property
    def oauth_pairs(self) -> dict[str, str]:
        pairs = (pair.partition("=") for pair in (self.oauth_extensions or "").split(","))
        return {name.strip(): value.strip() for name, _, value in pairs if name}

    def topic(self, name: str) -> str:
        return self.prefix + name

    def client_config(self) -> dict[str, Any]:
        """For any librdkafka client. It holds the secrets in the clear. Bearer tokens need an `oauth_cb` besides."""
        with_password = self.mechanism if self.sasl_username is not None else None
        config = {
            "bootstrap.servers": self.brokers,
            "security.protocol": self.protocol,
            "sasl.mechanism": OAUTH if self.uses_tokens else with_password,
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
    for name in ("tls_ca", "tls_cert", "tls_key", "registry_ca", "oauth_ca"):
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
