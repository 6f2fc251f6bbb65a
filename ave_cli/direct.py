"""Writes to a data directory that no server holds. The outputs go to standard output, as those of `ave run` do."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from streams.embedded import Runtime


@contextmanager
def writing(data_dir: Path) -> "Iterator[Runtime]":
    """Opens it without moving any pool's clock. The caller prints the outputs of what it submits."""
    from streams.embedded import Runtime

    with Runtime(data_dir, "events") as runtime:
        print_lines(runtime.undelivered().outputs)
        yield runtime
        runtime.delivered()


def print_lines(lines: list[bytes]) -> None:
    sys.stdout.buffer.writelines(line + b"\n" for line in lines)
    sys.stdout.buffer.flush()
