"""The pure fold: events in, advice out. No I/O, clock or global generator.

    from ave_core import Engine
    outputs = Engine().handle(event)

Names are imported on first use, so that a command which needs only the events does not load NumPy.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ave_core.engine import Engine
    from ave_core.hooks import route, select_verifiers, update
    from ave_core.library.gate import Check, Decision, Gate
    from ave_core.pool import ENGINE_VERSION, Pool

__all__ = ["ENGINE_VERSION", "Check", "Decision", "Engine", "Gate", "Pool", "route", "select_verifiers", "update"]

_MODULES = {"Engine": "engine", "Pool": "pool", "ENGINE_VERSION": "pool"}
_MODULES |= dict.fromkeys(("Check", "Decision", "Gate"), "library.gate")


def __getattr__(name: str) -> Any:
    if name in __all__:
        return getattr(import_module(f"ave_core.{_MODULES.get(name, 'hooks')}"), name)
    if name[0].isupper():
        catalog = import_module("ave_core.events.catalog")
        if model := catalog.INPUTS.get(name) or catalog.OUTPUTS.get(name):
            return model
    raise AttributeError(f"module 'ave_core' has no attribute {name!r}")
