"""Says in whose name a document speaks, so that a member's credential can be held to its own."""

from pydantic_core import from_json

from ave_adapters.idkmesh.kinds import Kind, kind_of
from streams.idkmesh import unwrap


def author_of(raw: bytes) -> tuple[str, str | None]:
    """The field that names a manifest's worker or a result's verifier, and the name, if it is there.

    A document that repeats a key could show another name to another parser, and the fold refuses it.
    """
    document = unwrap(from_json(raw))
    key = "verifier" if kind_of(document) is Kind.RESULT else "worker"
    actor = document.get(key) if isinstance(document, dict) else None
    name = actor.get("id") if isinstance(actor, dict) else None
    return f"{key}.id", name if isinstance(name, str) else None
