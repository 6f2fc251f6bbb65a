"""JSON Lines, read as they arrive. A bad line is passed on, to become a dead letter."""

from codecs import BOM_UTF8
from collections.abc import Iterator
from itertools import count
from typing import IO

from ave_core import limits
from ave_core.errors import AveError

Record = tuple[str, bytes]
"""Where an input came from, and its JSON text."""


def read_lines(stream: IO[bytes], name: str = "stdin") -> Iterator[Record]:
    """Yields each line that is not blank. Of a line past the size limit, only enough to refuse it is kept."""
    most = limits.EVENT_BYTES + 8
    for number in count(1):
        line = rest = stream.readline(most)
        if not line:
            return
        if number == 1 and line[:2] in (b"\xff\xfe", b"\xfe\xff", b"{\x00", b"\x00{"):
            raise AveError(f"{name}: the text is UTF-16; save it as UTF-8")
        while len(rest) == most and not rest.endswith(b"\n"):
            rest = stream.readline(most)
        # Joined files have a byte order mark at the start of each.
        text = line if len(line) == most else line.removeprefix(BOM_UTF8).strip()
        if text:
            yield f"{name}:{number}", text
