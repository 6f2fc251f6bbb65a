"""All that the runtimes know of outside formats: what an adapter must offer, and where the installed one is."""

from collections.abc import Mapping, Sequence
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from ave_core.events.base import Input
from ave_core.events.parsing import Refusal
from ave_core.history import History

if TYPE_CHECKING:
    from ave_core import Pool

_INSTALLED = "ave_adapters.installed"


class Adapter(Protocol):
    """Turns one pool's foreign documents into events, inside the fold, so that replay repeats it exactly."""

    def translate(
        self,
        item: Input | Refusal,
        *,
        channel: str | None = None,
        source: str | None = None,
        now_s: float | None = None,
        received_s: float | None = None,
    ) -> list[Input | Refusal]:
        """The items that one input stands for."""

    @property
    def evaluator_plans(self) -> Mapping[str, Sequence[str]] | None:
        """The verifier-owned plans that bind to each unit."""

    @property
    def next_timer_s(self) -> float | None:
        """The epoch time at which a tick would next do something."""

    def waiting(self) -> list[str]:
        """One sentence for each document that still waits for another."""

    def snapshot(self) -> bytes: ...


class Adapters(Protocol):
    def for_pool(self, pool: "Pool", history: History, snapshot: bytes | None = None) -> Adapter: ...

    def topic_of(self, raw: bytes) -> str | None:
        """The input topic of a foreign document, without the prefix. None if no adapter reads it."""

    def author_of(self, raw: bytes) -> tuple[str, str | None]:
        """For a document that `topic_of` knows: the field that names its worker or verifier, and that name."""

    def load_document(self, path: Path) -> Any:
        """A JSON or YAML file as plain data."""


@cache
def installed() -> Adapters:
    """Found by name, since the adapters depend on this package and not the other way round."""
    adapters: Adapters = import_module(_INSTALLED)
    return adapters
