"""Derives the JSON Schema and Avro schema of each event from its model.

`python -m streams.codecs.schemas` rewrites the current version's files under `schemas/`.
"""

import json
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from ave_core.events.catalog import INPUTS, OUTPUTS

VERSION = 2
"""Raise it before changing a model that has been released: records name the old files by fingerprint."""

NAMESPACE = "ave"
JSON_TEXT = "ave.json"
"""Marks an Avro string that holds JSON text, for values of no fixed shape."""

MODELS: dict[str, type[BaseModel]] = {**INPUTS, **OUTPUTS}
_PRIMITIVES = {"string": "string", "integer": "long", "number": "double", "boolean": "boolean", "null": "null"}
_FREE_FORM = {"type": "string", JSON_TEXT: True}

Node = dict[str, Any]


def schema_root() -> Path:
    """The folder of schema files: inside the package when installed, beside it in a checkout."""
    package = Path(__file__).parents[1]
    return package / "schemas" if (package / "schemas").is_dir() else package.parent / "schemas"


@cache
def json_schema(name: str) -> Node:
    schema = MODELS[name].model_json_schema()
    schema["required"] = ["type", *schema.get("required", ())]
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", "$id": f"urn:ave:v{VERSION}:{name}", **schema}


def avro_schema(name: str) -> Node:
    """The schema as published. It has no marks, because Avro libraries disagree on a marked string's fingerprint."""
    text = json.dumps(marked_avro_schema(name))
    schema: Node = json.loads(text.replace(json.dumps(_FREE_FORM), '"string"'))
    return schema


@cache
def topic_mates(name: str) -> tuple[str, ...]:
    """The types of output that share this one's topic, itself included."""
    return tuple(other for other, model in OUTPUTS.items() if model.topic == OUTPUTS[name].topic)


@cache
def topic_schema(name: str) -> Node | list[Node]:
    """The schema of the topic that an output goes to: its own, or a union where the topic has several types.

    A union can read whatever one of its branches wrote, so a registry that holds a branch takes it as the next version.
    """
    branches = [avro_schema(other) for other in topic_mates(name)]
    return branches if len(branches) > 1 else branches[0]


def marked_avro_schema(name: str) -> Node:
    """Optional fields are nullable, and null means omitted. Enumerations are strings, so adding a value is safe."""
    schema = json_schema(name)
    return {"namespace": NAMESPACE, **_Translation(schema.get("$defs", {})).record(name, schema, skip="type")}


class _Translation:
    """One JSON Schema on its way to Avro, where a record is defined once and named from then on."""

    def __init__(self, definitions: dict[str, Node]) -> None:
        self._definitions = definitions
        self._defined: set[str] = set()

    def record(self, name: str, node: Node, skip: str | None = None) -> Node:
        self._defined.add(name)
        fields = []
        for key, child in node["properties"].items():
            if key == skip:
                continue
            branches = self._branches(child)
            optional = key not in node.get("required", ())
            if optional:
                branches = ["null", *(branch for branch in branches if branch != "null")]
            field = {"name": key, "type": _union(branches), **_doc(child, any(map(_holds_json, branches)))}
            fields.append(field | {"default": None} if optional else field)
        return {"type": "record", "name": name, **_doc(node), "fields": fields}

    def _branches(self, node: Node) -> list[Any]:
        if "$ref" in node:
            name = node["$ref"].rpartition("/")[2]
            target = self._definitions[name]
            if "properties" not in target or target.get("additionalProperties"):
                return self._branches(target)
            return [name if name in self._defined else self.record(name, target)]
        if "anyOf" in node:
            return self._alternatives(node["anyOf"])
        kind = node.get("type")
        if kind in _PRIMITIVES:
            return [_PRIMITIVES[kind]]
        if kind == "array" and node.get("items"):
            return [{"type": "array", "items": _union(self._branches(node["items"]))}]
        if kind == "object" and isinstance(values := node.get("additionalProperties"), dict) and values:
            return [{"type": "map", "values": _union(self._branches(values))}]
        return [_FREE_FORM]

    def _alternatives(self, options: list[Node]) -> list[Any]:
        before = set(self._defined)
        branches: list[Any] = []
        for option in options:
            branches += [branch for branch in self._branches(option) if branch not in branches]
        # Avro cannot tell two arrays apart in a union, nor plain text from JSON text.
        shaped = [branch for branch in branches if branch != "null" and branch not in _PRIMITIVES.values()]
        if len(shaped) > 1 or (_FREE_FORM in shaped and "string" in branches):
            self._defined = before
            return [*(["null"] if "null" in branches else []), _FREE_FORM]
        return branches


def _union(branches: list[Any]) -> Any:
    return branches[0] if len(branches) == 1 else branches


def _holds_json(branch: Any) -> bool:
    inside = branch.get("items", branch.get("values")) if isinstance(branch, dict) else None
    return branch == _FREE_FORM or (inside is not None and _holds_json(inside))


def _words(node: Node) -> list[str]:
    own = node.get("enum", [node["const"]] if "const" in node else [])
    return [*map(str, own), *(word for option in node.get("anyOf", ()) for word in _words(option))]


def _doc(node: Node, holds_json: bool = False) -> dict[str, str]:
    """Says in words what the Avro type leaves out."""
    parts = [node.get("description", ""), "Holds JSON text." if holds_json else ""]
    if words := _words(node):
        parts.append(f"As text: {', '.join(words)}.")
    if any(option.get("format") == "date-time" for option in (node, *node.get("anyOf", ()))):
        parts.append("An RFC 3339 time with a zone.")
    if node.get("default") not in (None, []):
        parts.append(f"Null means {json.dumps(node['default'])}.")
    text = " ".join(filter(None, parts))
    return {"doc": text} if text else {}


def schema_files() -> dict[str, str]:
    """The current version's files, by name."""
    files = {}
    for name in MODELS:
        files[f"{name}.avsc"] = json.dumps(avro_schema(name), indent=2) + "\n"
        files[f"{name}.schema.json"] = json.dumps(json_schema(name), indent=2) + "\n"
    return files


def write_schema_files(folder: Path) -> None:
    files = schema_files()
    folder.mkdir(parents=True, exist_ok=True)
    for stale in (*folder.glob("*.avsc"), *folder.glob("*.schema.json")):
        if stale.name not in files:
            stale.unlink()
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8")


if __name__ == "__main__":
    write_schema_files(schema_root() / f"v{VERSION}")
