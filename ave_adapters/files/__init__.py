"""Events and settings from files, as people save them."""

from ave_adapters.files.documents import load_document
from ave_adapters.files.inputs import read_paths
from ave_adapters.files.lines import read_lines

__all__ = ["load_document", "read_lines", "read_paths"]
