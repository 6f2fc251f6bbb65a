"""The link and the title in an event's `meta`, for the person who is asked about it."""

import re
from typing import Any

from pydantic_core import from_json

LINK_CHARS = 500
TITLE_CHARS = 200

_LINK = re.compile(r"https?://[^\s\x00-\x1f\x7f-\x9f]+", re.IGNORECASE)
_LINK_KEYS = ("html_url", "url", "link")


def pointer(packed: bytes | None) -> tuple[str | None, str | None]:
    """The link and the title in a packed `meta`."""
    return (None, None) if packed is None else pointer_in(from_json(packed))


def pointer_in(meta: Any) -> tuple[str | None, str | None]:
    title = meta.get("title") if isinstance(meta, dict) else None
    return _link_in(meta), title[:TITLE_CHARS] if isinstance(title, str) else None


def _link_in(value: Any) -> str | None:
    """The first web address, looking under the usual keys first."""
    if isinstance(value, str):
        return value if len(value) <= LINK_CHARS and _LINK.fullmatch(value) else None
    if isinstance(value, dict):
        value = [*map(value.get, _LINK_KEYS), *[item for key, item in value.items() if key not in _LINK_KEYS]]
    return next(filter(None, map(_link_in, value)), None) if isinstance(value, list) else None
