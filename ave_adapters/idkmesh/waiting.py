"""Documents that wait for the one they are bound to, for a bounded time and in bounded number."""

from hashlib import blake2b

from ave_adapters.idkmesh.memory import Held
from ave_core.errors import Refused

HELD_DOCUMENTS = 10_000
HELD_BYTES = 64 * 1024 * 1024
_OTHERS_SHARE = 0.9
"""The rest of the room is kept for operators, so that a flood of manifests cannot shut out an evaluator plan."""


class WaitingRoom:
    """Indexes over the stored table of held documents."""

    def __init__(self, held: dict[str, Held]) -> None:
        self._held = held
        self._by_parent: dict[str, dict[str, None]] = {}
        self._bytes = 0
        for key, document in held.items():
            self._index(key, document)

    def _index(self, key: str, document: Held) -> None:
        self._by_parent.setdefault(document.parent, {})[key] = None
        self._bytes += len(document.raw)

    def hold(self, document: Held) -> None:
        key = blake2b(document.raw, digest_size=16).hexdigest()
        if key in self._held:
            self._held[key].operator |= document.operator
            return
        share = 1.0 if document.operator else _OTHERS_SHARE
        if len(self._held) >= share * HELD_DOCUMENTS or self._bytes + len(document.raw) > share * HELD_BYTES:
            limit = f"{share * HELD_DOCUMENTS:.0f} waiting documents or {share * HELD_BYTES:.0f} bytes"
            raise Refused(f"{document.parent} is unknown, and the limit of {limit} is reached")
        self._held[key] = document
        self._index(key, document)

    def take(self, parent: str) -> list[Held]:
        return [self._remove(key) for key in list(self._by_parent.get(parent, ()))]

    @property
    def next_s(self) -> float | None:
        """When the oldest document's time is up. They leave in the order in which they came."""
        return next((document.until_s for document in self._held.values()), None)

    def expired(self, now_s: float) -> list[Held]:
        found = []
        while (due_s := self.next_s) is not None and due_s <= now_s:
            found.append(self._remove(next(iter(self._held))))
        return found

    def _remove(self, key: str) -> Held:
        document = self._held.pop(key)
        self._bytes -= len(document.raw)
        del self._by_parent[document.parent][key]
        if not self._by_parent[document.parent]:
            del self._by_parent[document.parent]
        return document
