"""GitHub's published schemas, as githubkit carries them: for filling out the stand-in's JSON, and for checking it."""

import datetime
import json
import types
import typing
from functools import cache

from githubkit_schemas.v2022_11_28 import models
from pydantic import BaseModel, TypeAdapter

_BLANKS = {str: "", int: 1, float: 1.0, bool: False, datetime.datetime: "2020-01-01T00:00:00Z", typing.Any: None}


def model(name):
    """`Name`, or `[Name]` for a list of them."""
    return list[getattr(models, name[1:-1])] if name.startswith("[") else getattr(models, name)


def webhook_model(event, action):
    return "Webhook" + "".join(word.title() for word in f"{event}_{action or ''}".split("_"))


def published(name, values):
    """JSON in the named schema: `values`, less what the schema lacks, plus what it requires. It is then validated."""
    text = json.dumps(_shaped(model(name), values)).encode()
    _adapter(name).validate_json(text, strict=False)
    return text


def check_request(name, body):
    parsed = _adapter(name).validate_json(body, strict=True)
    _no_strangers(parsed, json.loads(body))


def _no_strangers(parsed, given):
    """githubkit's models pass over unknown fields, and a misspelt one must not get by."""
    fields = {field.alias or name: name for name, field in type(parsed).model_fields.items()}
    for key, value in given.items():
        assert key in fields, f"{type(parsed).__name__} has no field {key}"
        if isinstance(inner := getattr(parsed, fields[key]), BaseModel) and type(inner).model_fields:
            _no_strangers(inner, value)


@cache
def _adapter(name):
    return TypeAdapter(model(name))


@cache
def _options(annotation):
    origin = typing.get_origin(annotation)
    if origin is typing.Annotated:
        return _options(typing.get_args(annotation)[0])
    if origin in (typing.Union, types.UnionType):
        return [option for part in typing.get_args(annotation) for option in _options(part)]
    return [annotation]


def _is_model(option):
    return isinstance(option, type) and typing.get_origin(option) is None and issubclass(option, BaseModel)


@cache
def _layout(option):
    option.model_rebuild()
    fields = {field.alias or name: field for name, field in option.model_fields.items()}
    blank = {key: _blank(field) for key, field in fields.items() if field.is_required()}
    return blank, {key: _options(field.annotation) for key, field in fields.items()}


def _blank(field):
    options = _options(field.annotation)
    first = options[0]
    if type(None) in options:
        return None
    if _is_model(first):
        return _layout(first)[0]
    if typing.get_origin(first) is typing.Literal:
        return typing.get_args(first)[0]
    if first is str:
        return "x" * max((getattr(rule, "min_length", 0) for rule in field.metadata), default=0)
    return [] if typing.get_origin(first) is list else _BLANKS[first]


def _shaped(annotation, value, options=None):
    if isinstance(value, list):
        (items,) = next(typing.get_args(o) for o in options or _options(annotation) if typing.get_origin(o) is list)
        return [_shaped(items, item) for item in value]
    if isinstance(value, dict):
        blank, fields = _layout(next(filter(_is_model, options or _options(annotation))))
        return blank | {key: _shaped(None, inner, fields[key]) for key, inner in value.items() if key in fields}
    return value
