"""Sending events to a pool in a local journal or on Kafka, and hearing what it decided."""

import argparse
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from ave_core.errors import AveError
from streams import settings

if TYPE_CHECKING:
    from streams.embedded import Runtime

Event = dict[str, Any]
Exchange = Callable[[list[Event]], list[Event]]


@contextmanager
def local_runtime(data_dir: Path) -> "Iterator[Runtime]":
    from streams.embedded import Runtime

    with Runtime(data_dir, "events") as runtime:
        # Only the last commit can be handed over again, so a new one would bury it.
        if asks_for_action(decoded(runtime.undelivered().outputs)):
            raise AveError(f"{data_dir} holds advice that was never printed; `ave run --data-dir` prints it first")
        yield runtime


def submit(runtime: "Runtime", source: str, batch: list[Event]) -> list[Event]:
    return decoded(runtime.submit((source, msgspec.json.encode(event)) for event in batch).outputs)


def decoded(outputs: Iterable[bytes]) -> list[Event]:
    return [msgspec.json.decode(output) for output in outputs]


def asks_for_action(outputs: list[Event]) -> bool:
    return any(output["type"] not in ("EvidenceStateDelta", "DeadLetter") for output in outputs)


@contextmanager
def connect(args: argparse.Namespace) -> Iterator[Exchange]:
    """For pools that are new, and that nobody else writes to. Their clock follows the events' `at`."""
    if not args.data_dir:
        from streams.kafka.lockstep import Lockstep

        with closing(Lockstep(settings.from_arguments(args))) as worker:
            yield lambda batch: decoded(worker.exchange(batch))
        return
    with local_runtime(args.data_dir) as runtime:
        try:
            yield partial(submit, runtime, "ave backtest")
        finally:
            runtime.delivered()
