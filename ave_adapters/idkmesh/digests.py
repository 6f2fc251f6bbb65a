"""IDKMesh's content digests. They cover the original parse, in which `1.0` and `1` differ, never a typed model."""

import hashlib
import json
from typing import Any


def digest(document: Any, *, escaped: bool = False) -> str:
    """Work units, manifests and evaluator plans keep non-ASCII text; adaptive-policy documents escape it."""
    text = json.dumps(document, sort_keys=True, separators=(",", ":"), ensure_ascii=escaped, allow_nan=False)
    return "sha256:" + hashlib.sha256(text.encode()).hexdigest()


def short(full_digest: str) -> str:
    """The twelve hex digits that ids are made from."""
    return full_digest.removeprefix("sha256:")[:12]
