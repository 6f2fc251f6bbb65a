"""Reads the policy to try: `PolicyUpdate` fields, and `without`, the workers and verifiers to leave out."""

from pathlib import Path

from ave_adapters.files.documents import load_document
from ave_adapters.files.fields import event_type
from ave_adapters.fleet.file import fleet_of, is_fleet
from ave_core.errors import AveError
from ave_core.shadow import Alternative

_ENVELOPE = ("type", "at", "meta")


def load_alternative(path: Path) -> Alternative:
    document = load_document(path)
    if isinstance(document, list) and len(document) == 1:
        document = document[0]
    if not isinstance(document, dict) or event_type(str(document.get("type", "PolicyUpdate"))) != "PolicyUpdate":
        raise AveError(f"{path}: should hold one mapping of PolicyUpdate fields, such as `escape_cost: 20`")
    if is_fleet(document):
        raise AveError(
            f"{path}: is a fleet file, and a log says nothing of members that it never had. Put the settings to try"
            " at the top of a file, and any members to leave out under `without`"
        )
    fields = {name: value for name, value in document.items() if name not in _ENVELOPE}
    if "seed" in fields:
        raise AveError(f"{path}: seed: leave it out, since a what-if compares probabilities, which no seed changes")
    without = fields.pop("without", None) or []
    without = without if isinstance(without, list) else [without]
    if not all(type(name) in (str, int) for name in without):
        raise AveError(f"{path}: without: should list ids of workers and verifiers")
    pool = fields.pop("pool", None)
    update = fleet_of({"pool": pool, "policy": fields}, str(path)).policy
    # A fleet file drops its nulls, but here a null capacity lifts the logged one.
    lifted = {name: None for name, value in fields.items() if value is None and name.endswith("_capacity")}
    if unknown := [name for name in lifted if name not in type(update).model_fields]:
        raise AveError(f"{path}: {unknown[0][:80]!r} is not a field")
    named = {} if pool is None else {"pool": update.pool}
    return Alternative(update.model_copy(update=lifted | named), frozenset(map(str, without)))
