"""What `ave token issue` grants. A token is shown once, and only its hash is kept."""

import hashlib
import re
import secrets
from typing import Protocol

import msgspec

from ave_core.errors import AveError
from streams.identity.roles import ROLES, Caller

TOKEN_PATTERN = "ave_[0-9a-f]{48}"
"""The prefix lets the intake, and any secret scanner, recognise one."""
_ID_NAME_CHARS = 40


class Credential(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """An unknown field is an error, since it could be a limit that a later release set."""

    id: str
    role: str
    name: str
    pools: tuple[str, ...] | None
    """None is every pool."""
    issued_s: float
    actors: tuple[str, ...] = ()
    evidence: bool = False
    token_hash: str | None = None
    kafka_user: str | None = None
    """It has two topics of its own, and no token."""
    revoked: bool = False

    def caller(self) -> Caller:
        pools = None if self.pools is None else frozenset(self.pools)
        return Caller(ROLES[self.role], self.name, pools, frozenset(self.actors), self.evidence, self.id)


class Store(Protocol):
    """Where a deployment keeps its credentials."""

    def credentials(self) -> list[Credential]:
        """Those in force."""

    def add(self, credential: Credential) -> list[str]:
        """Returns whatever is left for an administrator to do, as `revoke` does."""

    def revoke(self, credential: Credential) -> list[str]: ...


def new_token() -> str:
    return f"ave_{secrets.token_hex(24)}"


def hash_of(token: str) -> str:
    """A token has 192 random bits, so a slow or salted hash would add nothing."""
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


def new_id(name: str) -> str:
    """Readable, fit for a topic's name, and never used again, so that an old ACL opens no new credential's topics."""
    words = re.sub("[^a-z0-9]+", "-", name.lower())[:_ID_NAME_CHARS].strip("-")
    return f"{words or 'member'}-{secrets.token_hex(4)}"


def decode(stored: bytes, where: object) -> Credential:
    try:
        credential = msgspec.json.decode(stored, type=Credential)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise AveError(f"{where} is not a credential that this release can read: {error}") from None
    if credential.role not in ROLES:
        raise AveError(f"{where} has the role {credential.role!r}, which this release does not know")
    return credential
