"""The OpenAPI 3.1 description, built from the routes and the event models."""

from functools import cache
from importlib.metadata import version
from typing import Any

from pydantic.json_schema import JsonSchemaMode, models_json_schema

from ave_core.events.catalog import INPUTS, OUTPUTS
from ave_web import intake
from ave_web.api import EVENT_STREAM
from ave_web.routes import ROUTES, Route

Node = dict[str, Any]

_TEXT, _WHOLE, _FLAG, _MAP = ({"type": name} for name in ("string", "integer", "boolean", "object"))


def _ref(name: str) -> Node:
    return {"$ref": f"#/components/schemas/{name}"}


def _list(items: Node) -> Node:
    return {"type": "array", "items": items}


def _object(description: str, optional: tuple[str, ...] = (), **fields: Node) -> Node:
    required = [name for name in fields if name not in optional]
    return {"type": "object", "description": description, "properties": fields, "required": required}


def _one_of(names: list[str]) -> Node:
    return {"oneOf": [_ref(name) for name in names], "discriminator": {"propertyName": "type"}}


_FAULTS = _list(_object("An event that was refused, by its place from 0.", index=_WHOLE, field=_TEXT, reason=_TEXT))
_ANSWERS = {
    "Problem": _object("A refusal.", ("refused",), error=_TEXT, field={"type": ["string", "null"]}, refused=_FAULTS),
    "Receipt": _object(
        "The events are durable. On Kafka they are decided later, and only `accepted` is given.",
        ("offsets", "outputs", "refused"),
        accepted=_WHOLE,
        offsets=_list(_WHOLE),
        outputs=_list(_ref("Output")),
        refused=_FAULTS,
    ),
    "Outputs": _object("Ask again with `from` set to `next`.", outputs=_list(_ref("Output")), next=_WHOLE, more=_FLAG),
    "Pools": _object(
        "The pools that the caller may use, the server's status, and who the caller is.",
        pools=_list(_TEXT),
        runtime=_TEXT,
        engine=_TEXT,
        healthy=_FLAG,
        ready=_FLAG,
        lag=_MAP,
        role=_TEXT,
        name={"type": ["string", "null"]},
        sees_evidence=_FLAG,
        may_answer=_FLAG,
    ),
    "State": _object("What `ave state --json` prints.", pool=_TEXT, offset=_WHOLE, policy=_MAP, audits=_MAP),
    "Inbox": _object(
        "What `ave inbox --json` prints. Each list has the most urgent first.",
        (),
        **dict.fromkeys(("escalations", "reviews", "audits"), _list(_object("An entry.", candidate_id=_TEXT))),
        totals=_MAP,
    ),
    "Report": _object("What `ave report --json` prints.", spend=_MAP, escapes=_MAP, verifiers=_list(_MAP)),
    "Attention": _object(
        "The concerns, and a `total` and the first `entries` of each list.",
        (),
        concerns=_list(_MAP),
        **dict.fromkeys(("owed", "escapes", "deferred", "infeasible", "held", "refusals"), _MAP),
    ),
    "Story": _object("What `ave explain --json` prints.", id=_TEXT, kind=_TEXT, pool=_TEXT, steps=_list(_MAP)),
    "Decisions": _object(
        "Newest first, each with its `received_s`. Until `next` is null, ask again with `before` set to it."
        " A search of all kinds also gives the type, ids and `meta` of a verdict or outcome whose `meta` matches.",
        decisions=_list(_MAP),
        next={"type": ["integer", "null"]},
        end=_WHOLE,
    ),
    "Series": _object(
        "Columns of equal length. Until it is `complete`, each request reads further back.",
        complete=_FLAG,
        windows=_WHOLE,
        columns={"type": "object", "additionalProperties": _list({"type": ["number", "null"]})},
        peaks=_MAP,
        gaps=_list(_FLAG),
    ),
    "Delivery": _object("How many facts it held, or why none.", ("taken", "ignored"), taken=_WHOLE, ignored=_TEXT),
    "GitHub": _object(
        "Where it is `configured`: its `mode`, the work `waiting`, its `problems`, and the `unmapped` names.",
        configured=_FLAG,
    ),
    "Metrics": _TEXT | {"description": "Prometheus's text format."},
    "Health": _object("Whether the process works.", healthy=_FLAG),
    "Readiness": _object("Whether it should be sent requests.", ready=_FLAG),
}


@cache
def document() -> Node:
    mode: JsonSchemaMode = "validation"
    models = [(model, mode) for model in (*INPUTS.values(), *OUTPUTS.values())]
    schemas = models_json_schema(models, ref_template="#/components/schemas/{model}")[1]["$defs"]
    for name in (*INPUTS, *OUTPUTS):
        schemas[name]["required"] = ["type", *schemas[name].get("required", ())]
    return {
        "openapi": "3.1.0",
        "info": {"title": "AVE", "version": version("ave"), "summary": "Post events, follow advice, query evidence."},
        "paths": {route.path: _operations(route.path) for route in ROUTES},
        "components": {
            "schemas": schemas | _ANSWERS | {"Input": _one_of(list(INPUTS)), "Output": _one_of(list(OUTPUTS))},
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _answer(schema: str, description: str | None = None) -> Node:
    content = {"text/plain" if schema == "Metrics" else intake.JSON: {"schema": _ref(schema)}}
    return {"description": description or _ANSWERS[schema]["description"], "content": content}


def _operations(path: str) -> Node:
    return {route.method.lower(): _operation(route) for route in ROUTES if route.path == path}


def _operation(route: Route) -> Node:
    query = route.query.model_json_schema()
    responses = {
        "200": _answer(route.answer),
        "4XX": _answer("Problem", "The request is at fault, and `field` says where."),
        "503": _answer(route.answer if route.needs == "nothing" else "Problem", "Not now; try again."),
    }
    operation: Node = {
        "operationId": route.handler,
        "summary": route.summary,
        "security": [] if route.needs in ("nothing", "signature") else [{"token": []}],
        "parameters": [
            {"name": name, "in": "query", "required": name in query.get("required", ()), "schema": schema}
            | {"description": schema.get("description", "")}
            for name, schema in query["properties"].items()
        ],
        "responses": responses,
    }
    if route.needs == "evidence":
        operation["description"] = "Needs the token of an operator, a viewer, or a person with `--evidence`."
    if route.handler == "outputs":
        events = "Server-sent events, one for each output. `Last-Event-ID` resumes."
        responses["200"]["content"][EVENT_STREAM] = {"schema": _TEXT | {"description": events}}
    if route.needs == "signature":
        operation["description"] = "Needs no token: `X-Hub-Signature-256` signs the body with the webhook's secret."
        operation["requestBody"] = {"required": True, "content": {intake.JSON: {"schema": _MAP}}}
        responses["202"] = responses.pop("200")
    elif route.method == "POST":
        responses["202"] = _answer("Receipt", "Kafka holds the events.")
        responses["422"] = _answer("Problem", "Every event was well formed, and the pool refused each.")
        content = {
            intake.JSON: {"schema": {"oneOf": [_ref("Input"), _list(_ref("Input"))]}},
            intake.LINES: {"schema": _TEXT | {"description": "One event a line."}},
            intake.AVRO: {"schema": {"description": "One event, in single-object or Confluent framing."}},
        }
        operation["requestBody"] = {"required": True, "content": content}
    return operation
