"""Files that survive a power cut: a saved gate here, and credentials and caches in the packages above."""

import os
import tempfile
from collections.abc import Callable
from pathlib import Path


def write_private(path: Path, content: bytes, place: Callable[[str, Path], None] = os.replace) -> None:
    """The file appears whole and durable, and only its owner can ever read it. With `os.link`, it must be new."""
    handle, draft = tempfile.mkstemp(dir=path.parent, prefix=".draft-")
    try:
        with open(handle, "wb") as file:
            file.write(content)
            file.flush()
            os.fsync(handle)
        place(draft, path)
    finally:
        Path(draft).unlink(missing_ok=True)
    sync_folder(path.parent)


def sync_folder(path: Path) -> None:
    """Makes durable which files it holds. Windows cannot open a folder, and is left to do that in its own time."""
    if os.name == "nt":
        return
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
