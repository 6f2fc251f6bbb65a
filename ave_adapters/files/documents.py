"""Whole JSON, YAML and TOML documents, as plain JSON-ready data."""

import json
import re
import tomllib
from collections import Counter
from datetime import date, time
from pathlib import Path
from typing import Any

from ave_core import limits
from ave_core.errors import AveError

DOCUMENT_BYTES = 256 * 1024 * 1024
YAML_SUFFIXES = (".yaml", ".yml")
_VALUE_START = re.compile(r"[^\s\ufeff]")


def load_document(path: str | Path) -> Any:
    """One document. The suffix gives the format, and any other than `.json` and `.toml` is read as YAML."""
    documents = load_documents(Path(path))
    if len(documents) > 1:
        raise AveError(f"{path}: holds {len(documents)} documents; expected one")
    if not documents:
        raise AveError(f"{path}: is empty")
    return documents[0]


def load_documents(path: Path) -> list[Any]:
    text = read_text(path)
    try:
        match path.suffix.lower():
            case ".json":
                return [json.loads(text, object_pairs_hook=unique_keys)] if text.strip() else []
            case ".toml":
                return [_dates_as_text(tomllib.loads(text))]
            case _:
                from ave_adapters.files.yaml_text import load_yaml

                return load_yaml(text)
    except RecursionError:
        raise AveError(f"{path}: is nested deeper than the limit of {limits.NESTING}") from None
    except tomllib.TOMLDecodeError as error:
        number = re.search(r"at line (\d+)", str(error))
        line = ", in " + repr(text.split("\n")[int(number[1]) - 1][:80]) if number else ""
        raise AveError(f"{path}: {error}{line}") from None
    except ValueError as error:
        raise AveError(f"{path}: {error}") from None


def read_text(path: Path) -> str:
    try:
        with path.open("rb") as stream:
            data = stream.read(DOCUMENT_BYTES + 1)
    except OSError as error:
        raise AveError(f"{path}: {error.strerror}") from None
    if len(data) > DOCUMENT_BYTES:
        raise AveError(f"{path}: is larger than the limit of {DOCUMENT_BYTES} bytes; JSON Lines files have no limit")
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise AveError(f"{path}: line {line} is not UTF-8; save the file as UTF-8") from None
    if "\x00" in text:
        raise AveError(f"{path}: is not UTF-8 text, since it holds NUL bytes; save the file as UTF-8")
    return text


def unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """A JSON object, unless a key repeats and one of its values would be lost."""
    fields = dict(pairs)
    if len(fields) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"the key {key[:80]!r} appears twice")
    return fields


def next_value_at(text: str, position: int) -> int:
    """Where the next of several JSON values in a row begins, or the text's end. Joined files each bring a BOM."""
    found = _VALUE_START.search(text, position)
    return found.start() if found else len(text)


def _dates_as_text(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _dates_as_text(child) for key, child in value.items()}
    if isinstance(value, list):
        return [_dates_as_text(child) for child in value]
    return value.isoformat() if isinstance(value, date | time) else value
