"""Keeps a ledger up with a pool's journal, and writes to that journal."""

import logging
import secrets
import time
from collections.abc import Awaitable, Callable, Iterable
from pathlib import Path
from typing import Any, Protocol, TypeVar

import msgspec

from ave_adapters.github import journal
from ave_adapters.github.facts import Note
from ave_adapters.github.journal import Event
from ave_adapters.github.ledger import Ledger
from ave_core.errors import AveError
from streams.journal import JournalReader

log = logging.getLogger(__name__)

_SAVE_INPUTS = 5_000
_RECEIPT_S = 60.0

Result = TypeVar("Result")


class Host(Protocol):
    """What the adapter needs of the server that it runs in, for one pool."""

    @property
    def reader(self) -> JournalReader: ...

    def leads(self) -> bool:
        """Whether this node is the one to talk to GitHub."""

    async def write(self, texts: list[bytes]) -> None:
        """Makes events durable, in order and as an operator. They may reach the journal later."""

    async def until_past(self, offset: int, timeout_s: float) -> None:
        """Returns when the journal has an input at `offset`, or the time is up."""

    def in_thread(self, work: Callable[..., Result], *given: Any) -> Awaitable[Result]: ...


class Follower:
    """One task alone may call `catch_up` and `commit`, so the ledger never moves under its feet."""

    def __init__(self, host: Host, pool: str, folder: Path) -> None:
        self._host, self._pool = host, pool
        self._saved = journal.Saved(folder, pool)
        self._saved_offset = 0
        self.ledger = Ledger()

    async def load(self) -> None:
        self.ledger = await self._host.in_thread(self._saved.load, self._host.reader)
        self._saved_offset = self.ledger.offset

    async def send(self, events: Iterable[Event]) -> None:
        await self._host.write([msgspec.json.encode(event | {"pool": self._pool}) for event in events])

    async def commit(self, events: Iterable[Event]) -> None:
        """Returns once the ledger holds the events, and all that the pool made of them."""
        receipt = secrets.token_hex(8)
        await self.send([*events, journal.noted({"type": "Tick"}, Note("", receipt=receipt))])
        give_up_at = time.monotonic() + _RECEIPT_S
        while not await self.catch_up(receipt):
            if time.monotonic() > give_up_at:
                raise AveError(f"the GitHub adapter's events did not reach the journal in {_RECEIPT_S:.0f} s")
            await self._host.until_past(self.ledger.offset, 1.0)

    async def catch_up(self, receipt: str | None = None) -> bool:
        """Says whether it passed the receipt."""
        passed, more = False, True
        while more:
            entries = await self._host.in_thread(
                journal.read_entries, self._host.reader, self._pool, self.ledger.offset
            )
            more = len(entries) == journal.RECORDS_AT_ONCE
            for entry in entries:
                journal.fold(self.ledger, entry)
                passed |= receipt in entry.receipts
                for refusal in entry.refusals if receipt else ():
                    log.warning("GitHub: %s", refusal)
        return passed

    async def save_if_due(self) -> None:
        """Less often as the ledger grows, so that saving costs each input a bounded amount."""
        changes = sum(len(book.changes) for book in self.ledger.books.values())
        if self.ledger.offset - self._saved_offset >= max(_SAVE_INPUTS, changes):
            self.ledger.forget_old(time.time())
            self._saved_offset = self.ledger.offset
            await self._host.in_thread(self._saved.store, msgspec.msgpack.encode(self.ledger))
