"""Lets threads work on different pools at once, so that a slow input holds up its own pool alone."""

import threading
from collections.abc import Iterable


class Claims:
    """Each pool is held by one thread at most. A thread claims all that it needs at once, so none can deadlock."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._held: set[str] = set()
        self._holders = 0
        self._alone = False

    def take(self, names: Iterable[str], *, wait: bool = True) -> set[str]:
        """Claims the pools or, without `wait`, those of them that are free. Give the result to `release`."""
        wanted = set(names)
        with self._changed:
            self._changed.wait_for(lambda: not self._alone and (not wait or self._held.isdisjoint(wanted)))
            wanted -= self._held
            self._held |= wanted
            self._holders += 1
        return wanted

    def release(self, names: set[str]) -> None:
        with self._changed:
            self._held -= names
            self._holders -= 1
            self._changed.notify_all()

    def __enter__(self) -> None:
        """Waits until no thread holds a claim, and keeps them all out meanwhile."""
        with self._changed:
            self._changed.wait_for(lambda: not self._alone and not self._holders)
            self._alone = True

    def __exit__(self, *_: object) -> None:
        with self._changed:
            self._alone = False
            self._changed.notify_all()
