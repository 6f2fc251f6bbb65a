"""What the runtimes get from this package. `streams.adapters.Adapters` is the interface."""

from pathlib import Path
from typing import Any

from ave_adapters.idkmesh import Adapter as for_pool
from ave_adapters.idkmesh import topic_of
from ave_adapters.idkmesh.authors import author_of

__all__ = ["author_of", "for_pool", "load_document", "topic_of"]


def load_document(path: Path) -> Any:
    from ave_adapters import files  # the YAML reader is slow to import, and a fold needs none

    return files.load_document(path)
