"""YAML with JSON's scalars, so that `no`, `007`, `1:30` and dates stay the text that was typed."""

import re
from collections.abc import Iterator
from typing import Any

import yaml

from ave_core import limits

_ALIAS_VALUES = 1_000_000
_DEPTH = 2 * limits.NESTING
_TAG = "tag:yaml.org,2002:"
_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_PLAIN = re.compile(
    r"(?P<null>~|null|Null|NULL|)"
    r"|(?P<bool>true|True|TRUE|false|False|FALSE)"
    r"|(?P<int>-?(?:0|[1-9][0-9]*))"
    r"|(?P<float>-?(?:(?:0|[1-9][0-9]*)(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?)"
    r"|(?P<merge><<)"
)


def load_yaml(text: str) -> list[Any]:
    """Every document that is not empty. Raises `ValueError`, naming the line, or `RecursionError`."""
    try:
        documents = _Builder(text).documents()
    except yaml.YAMLError as error:
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", None)
        if mark is None:
            raise ValueError(" ".join(str(error).split())) from None
        # Quoting shows what the eye misses: a tab, a no-break space.
        line = "".join(text.splitlines()[mark.line : mark.line + 1])
        raise ValueError(f"line {mark.line + 1}: {problem}, in {line[:60]!r}") from None
    return [document for document in documents if document is not None]


class _Builder:
    """Builds plain data from the parser's events. libyaml would compose by recursion in C, with no limit on depth."""

    def __init__(self, text: str) -> None:
        self._events: Iterator[Any] = yaml.parse(text, _LOADER)
        self._anchors: dict[str | None, Any] = {}
        """A scalar's event, or a collection's value."""
        self._copies_left = len(text) + _ALIAS_VALUES

    def documents(self) -> list[Any]:
        found = []
        for event in self._events:
            if type(event) is yaml.DocumentStartEvent:
                self._anchors.clear()
                found.append(self._value(next(self._events), 0))
        return found

    def _value(self, event: Any, depth: int) -> Any:
        if scalar := self._as_scalar(event):
            return _scalar(scalar)
        if depth > _DEPTH:
            raise RecursionError
        if type(event) is yaml.AliasEvent:
            if event.anchor not in self._anchors:
                raise _fault(event, f"the alias *{event.anchor:.80} names no anchor that ends before it")
            return self._copy(self._anchors[event.anchor], depth)
        is_mapping = type(event) is yaml.MappingStartEvent
        if event.tag not in (None, "!", _TAG + ("map" if is_mapping else "seq")):
            raise _unsupported(event)
        value = self._mapping(depth) if is_mapping else [self._value(item, depth + 1) for item in self._items()]
        if event.anchor is not None:
            self._anchors[event.anchor] = value
        return value

    def _as_scalar(self, event: Any) -> Any:
        """The scalar that an event is, or is an alias of; else None."""
        if type(event) is yaml.AliasEvent:
            event = self._anchors.get(event.anchor)
        if type(event) is not yaml.ScalarEvent:
            return None
        if event.anchor is not None:
            self._anchors[event.anchor] = event
        return event

    def _items(self) -> Iterator[Any]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event

    def _mapping(self, depth: int) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        fields: dict[str, Any] = {}
        for event in self._items():
            if (key := self._as_scalar(event)) is None:
                raise _fault(event, "a key should be text")
            value = self._value(next(self._events), depth + 1)
            if key.value == "<<" and _kind(key) == "merge":
                for base in value if isinstance(value, list) else [value]:
                    if not isinstance(base, dict):
                        raise _fault(event, "only mappings can be merged")
                    merged = base | merged
            elif key.value in fields:
                raise _fault(event, f"the key {key.value[:80]!r} appears twice")
            else:
                fields[key.value] = value
        return merged | fields

    def _copy(self, value: Any, depth: int) -> Any:
        """Counted, because aliases can expand without bound."""
        self._copies_left -= 1
        if depth > _DEPTH:
            raise RecursionError
        if self._copies_left < 0:
            raise ValueError(f"its aliases expand past the limit of {_ALIAS_VALUES} values")
        if isinstance(value, dict):
            return {key: self._copy(child, depth + 1) for key, child in value.items()}
        return [self._copy(child, depth + 1) for child in value] if isinstance(value, list) else value


def _kind(scalar: Any) -> str | None:
    if not scalar.implicit[0]:  # quoted or tagged
        return "str" if scalar.tag in (None, "!") else scalar.tag.removeprefix(_TAG)
    return found.lastgroup if (found := _PLAIN.fullmatch(scalar.value)) else "str"


def _scalar(event: Any) -> Any:
    match _kind(event):
        case "str" | "timestamp" | "merge":
            return event.value
        case "null":
            return None
        case "bool" if event.value.lower() in ("true", "false"):
            return event.value.lower() == "true"
        case "int":
            return int(event.value)
        case "float":
            return float(event.value)
    raise _unsupported(event)


def _unsupported(event: Any) -> ValueError:
    return _fault(event, f"the tag {event.tag[:80]!r} is not supported here")


def _fault(event: Any, cause: str) -> ValueError:
    return ValueError(f"line {event.start_mark.line + 1}: {cause}")
