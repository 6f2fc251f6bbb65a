"""Binds members on Kafka. Each writes and reads a topic of its own, so the broker's ACLs prove who it is."""

import asyncio
import logging
from collections.abc import Container, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor

import msgspec

from ave_core.errors import AveError
from ave_core.events.base import RESERVED_POOL
from ave_core.events.parsing import Refusal
from streams.codecs import Decoded
from streams.identity import Caller
from streams.identity.credentials import Credential
from streams.identity.posting import HOLDS_TOKEN, admit, holds_token, no_such_pool
from streams.identity.reading import ADDRESSED, type_of, view
from streams.kafka import connections, topics
from streams.kafka.credentials import CredentialsTopic
from streams.kafka.topics import FROM_MEMBER, TO_MEMBER
from streams.settings import Settings

log = logging.getLogger(__name__)

REFRESH_S = 0.4


class _Letter(msgspec.Struct):
    source: str | None


class Roster:
    """The credentials at one moment. Topics are named without the prefix, and `existing` are the members' own."""

    def __init__(self, credentials: Iterable[Credential] = (), existing: Container[str] = (), prefix: str = "") -> None:
        self.by_hash: dict[str, Credential] = {}
        self.channels = {name: name for name in topics.INPUTS}
        """Every input topic, with the shared one that the fold treats it as."""
        self._senders: dict[str, Caller] = {}
        """By the topic that they write. The revoked are here too."""
        self._revoked: set[str] = set()
        self._readers: dict[str, dict[str | None, list[Caller]]] = {}
        """By an output's type, and then by the member's name."""
        self._letters_to: dict[str, str] = {}
        for credential in credentials:
            caller, own_topic = credential.caller(), FROM_MEMBER + credential.id
            if own_topic in existing and caller.role.channel:
                self._senders[own_topic], self.channels[own_topic] = caller, caller.role.channel
            if credential.revoked:
                self._revoked.add(own_topic)
            elif credential.token_hash:
                self.by_hash[credential.token_hash] = credential
            elif TO_MEMBER + credential.id in existing:
                self._letters_to[prefix + own_topic] = TO_MEMBER + credential.id
                for kind in caller.output_types:
                    self._readers.setdefault(kind, {}).setdefault(caller.name, []).append(caller)

    @property
    def has_readers(self) -> bool:
        return bool(self._letters_to)

    def admit(self, topic: str, decoded: Decoded, pools: Container[str]) -> Decoded:
        """What to journal for a message on a member's topic. A refusal stays out of pools that are not its own."""
        pool, text, reason = decoded
        if (caller := self._senders.get(topic)) is None or topic in self._revoked:
            reason = f"the credential {topic.removeprefix(FROM_MEMBER)} has been revoked"
        if holds_token(text):
            text, reason = b"", f"the event {HOLDS_TOKEN}"
        if caller and reason is None:
            try:
                return _admitted(caller, pool, text, pools)
            except AveError as error:
                reason = str(error)
        return Decoded(pool if caller and caller.may_use(pool) and pool in pools else RESERVED_POOL, text, reason)

    def copies(self, pool: str, output: bytes) -> Iterator[tuple[str, bytes]]:
        """The members' topics that this output goes to as well, each with that member's part of it."""
        kind = type_of(output)
        if kind == "DeadLetter":
            source = msgspec.json.decode(output, type=_Letter).source or ""
            if topic := self._letters_to.get(source.partition("[")[0]):
                yield topic, output
        elif readers := self._readers.get(kind):
            names = ADDRESSED[kind].names(msgspec.json.decode(output)) if kind in ADDRESSED else readers
            for caller in [caller for name in names for caller in readers.get(name, ())]:
                if caller.may_use(pool) and (part := view(caller, output)):
                    yield f"{TO_MEMBER}{caller.credential_id}", part


NOBODY = Roster()


def _admitted(caller: Caller, pool: str, text: bytes, pools: Container[str]) -> Decoded:
    admitted = admit(caller, pool, text)
    if isinstance(admitted, Refusal):
        raise AveError(admitted.reason)
    if admitted.pool not in pools:
        raise no_such_pool(caller, admitted.pool)
    return Decoded(admitted.pool, admitted.text)


class Members:
    """`follow` keeps `roster` current, so that reading it never waits for Kafka."""

    def __init__(self, settings: Settings) -> None:
        self._topic = CredentialsTopic(settings, hidden_ok=True)
        self._seen: object = None
        self.roster = NOBODY
        self.refresh()

    def find(self, token_hash: str) -> Credential | None:
        return self.roster.by_hash.get(token_hash)

    def refresh(self) -> None:
        settings, credentials = self._topic.settings, self._topic.read()
        names = [side + each.id for each in credentials if each.kafka_user for side in (FROM_MEMBER, TO_MEMBER)]
        with connections.explained("cannot look up the members' topics"):
            existing = set(topics.find(self._topic.admin, settings, names, hidden_ok=True) if names else ())
        if (credentials, existing) != self._seen:
            self.roster, self._seen = Roster(credentials, existing, settings.prefix), (credentials, existing)

    async def follow(self) -> None:
        """Until it is cancelled. While Kafka is away the last roster stands, and nobody can post or revoke either."""
        thread = ThreadPoolExecutor(1, "members")
        try:
            while True:
                await asyncio.sleep(REFRESH_S)
                try:
                    await asyncio.wrap_future(thread.submit(self.refresh))
                except connections.Unavailable as error:
                    log.debug("%s; trying again", error)
        finally:
            thread.submit(self._topic.close)
            thread.shutdown(wait=False)
