"""Inputs from the files and folders on a command line."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import msgspec

from ave_adapters.files.documents import YAML_SUFFIXES, load_documents, next_value_at, read_text, unique_keys
from ave_adapters.files.fields import as_meant
from ave_adapters.files.lines import Record, read_lines
from ave_adapters.files.tables import read_table
from ave_adapters.idkmesh.kinds import binding_order, repeated_connector
from ave_core import limits
from ave_core.errors import AveError
from ave_core.text import natural

_TABLES = (".csv", ".tsv")
_READ_WHEN_NAMED = (".xlsx", ".xls", ".ods", ".parquet")
"""A workbook that strayed into a folder is not input."""
_DOCUMENTS = (".json", ".toml", *YAML_SUFFIXES)
_SUFFIXES = (".jsonl", ".ndjson", *_DOCUMENTS, *_TABLES)


class Inputs:
    """The inputs in files and folders, in the order given. IDKMesh documents trade places to suit their bindings.

    Every file but JSON Lines is parsed at once, so a syntax error applies nothing. JSON Lines are read on each pass.
    """

    def __init__(self, paths: Iterable[str | Path]) -> None:
        self._entries: list[Record | Path] = []
        for path in (file for given in paths for file in _files(Path(given))):
            records = _parsed(path)
            self._entries += [path] if records is None else records
        _order_documents(self._entries)

    def __iter__(self) -> Iterator[Record]:
        for entry in self._entries:
            if isinstance(entry, Path):
                with entry.open("rb") as stream:
                    yield from read_lines(stream, str(entry))
            else:
                yield entry


def read_paths(paths: Iterable[str | Path]) -> Iterator[Record]:
    """One pass over the `Inputs` of these paths."""
    return iter(Inputs(paths))


def _order_documents(entries: list[Record | Path]) -> None:
    order = binding_order({index: entry[1] for index, entry in enumerate(entries) if not isinstance(entry, Path)})
    for index, entry in zip(sorted(order), [entries[index] for index in order], strict=True):
        entries[index] = entry


def _files(path: Path) -> list[Path]:
    if not path.exists():
        raise AveError(f"{path}: no such file or folder")
    if not path.is_dir():
        return [path]
    found = [
        file
        for file in path.rglob("*")
        if file.suffix.lower() in _SUFFIXES
        and file.is_file()
        and not any(part.startswith((".", "~$", "__MACOSX")) for part in file.relative_to(path).parts)
    ]
    if not found:
        raise AveError(f"{path}: holds no file that ends in {', '.join(_SUFFIXES)}")
    return sorted(found, key=lambda path: natural(path.as_posix()))


def _parsed(path: Path) -> list[Record] | None:
    """A file's inputs, or None for JSON Lines, which are streamed."""
    suffix = path.suffix.lower()
    if suffix in (*_TABLES, *_READ_WHEN_NAMED):
        return list(read_table(path))
    if suffix in (".gz", ".zip", ".avro"):
        raise AveError(f"{path}: cannot read {suffix} files; give one of {', '.join(_SUFFIXES)}")
    if suffix == ".json" or suffix not in _DOCUMENTS:
        if not path.is_file() or _is_json_lines(path):
            return None
        texts = _json_values(path)
    else:
        events = []
        for document in load_documents(path):
            events += _fleet_events(document, path) if _is_fleet(document) else _events_in(document)
        texts = [json.dumps(as_meant(event)).encode() for event in events]
    if fault := repeated_connector(texts):
        raise AveError(f"{path}: {fault}")
    return [(str(path) if len(texts) == 1 else f"{path}#{number}", text) for number, text in enumerate(texts, 1)]


def _is_json_lines(path: Path) -> bool:
    """Goes by content, since people name JSON Lines `.json` and indented JSON `.jsonl`."""
    with path.open("rb") as stream:
        lines = (text for _, text in read_lines(stream, str(path)))
        first, second = next(lines, b""), next(lines, b"")
    if first.startswith(b"[") or first == b"{" or b"}\r{" in first:
        return False
    if path.suffix.lower() != ".json":
        return True
    return first.startswith(b"{") and first.endswith(b"}") and second.startswith(b"{")


def _is_fleet(document: Any) -> bool:
    from ave_adapters.fleet.file import is_fleet  # which reads its files with this package

    return is_fleet(document)


def _fleet_events(document: Any, path: Path) -> list[Any]:
    from ave_adapters.fleet.file import fleet_of

    return [event.model_dump(mode="json", exclude_unset=True) for event in fleet_of(document, str(path)).events()]


def _wraps_events(document: Any) -> bool:
    return isinstance(document, dict) and document.keys() == {"events"} and isinstance(document["events"], list)


def _events_in(document: Any) -> list[Any]:
    if _wraps_events(document):
        return document["events"]
    if isinstance(document, list):
        return document
    return [] if document == {} else [document]


def _json_values(path: Path) -> list[bytes]:
    """Each input's own text, from one JSON value or several in a row, as `jq` prints them."""
    text = read_text(path)
    decoder = json.JSONDecoder(parse_constant=_refuse_constant)
    values: list[bytes] = []
    end = 0
    try:
        while (start := next_value_at(text, end)) < len(text):
            document, end = decoder.raw_decode(text, start)
            if _is_fleet(document):
                fleet = json.loads(text[start:end], object_pairs_hook=unique_keys)
                values += [json.dumps(event).encode() for event in _fleet_events(fleet, path)]
            else:
                values += _split(document, text[start:end].encode())
    except RecursionError:
        raise AveError(f"{path}: is nested deeper than the limit of {limits.NESTING}") from None
    except ValueError as error:
        raise AveError(f"{path}: not valid JSON: {error}") from None
    return values


def _refuse_constant(word: str) -> None:
    raise ValueError(f"{word} is not a JSON number")


def _split(document: Any, raw: bytes) -> list[bytes]:
    if isinstance(document, list):
        return [bytes(item) for item in msgspec.json.decode(raw, type=list[msgspec.Raw])]
    if _wraps_events(document):
        return [bytes(item) for item in msgspec.json.decode(raw, type=dict[str, list[msgspec.Raw]])["events"]]
    return [] if document == {} else [raw]
