"""Events that come before their parent wait for it, for a bounded time and in bounded number."""

from typing import Literal

from ave_core import limits
from ave_core.errors import Refused
from ave_core.events.base import Input
from ave_core.events.outputs import DeadLetter
from ave_core.events.parsing import Refusal, parse_event, raw_bytes
from ave_core.lifecycle.context import Context
from ave_core.lifecycle.state import Held

Parent = Literal["work unit", "reopening of work unit", "candidate", "verifier"]


def hold(ctx: Context, event: Input, parent: Parent, parent_id: str) -> None:
    state, key = ctx.state, f"{parent} {parent_id}"
    if state.held_count >= limits.EARLY_EVENTS:
        raise Refused(f"{key} is unknown, and the limit of {limits.EARLY_EVENTS} early events is reached")
    state.held.setdefault(key, []).append(Held(raw_bytes(event), ctx.source))
    state.held_count += 1
    ctx.timers.set("h" + key, ctx.wall_s + ctx.policy.early_hold_s)
    ctx.note(parent_id, f"{event.type} held until {key} arrives", event)


def take(ctx: Context, parent: Parent, parent_id: str) -> list[tuple[Input, str | None]]:
    """Removes and returns the events that waited for this parent, with their sources."""
    if not ctx.state.held:
        return []
    events = [(parse_event(held.raw), held.source) for held in _pop(ctx, f"{parent} {parent_id}")]
    return [(event, source) for event, source in events if isinstance(event, Input)]


def on_timer(ctx: Context, key: str) -> None:
    for held in _pop(ctx, key):
        dead_letter(ctx, Refusal(f"{key} did not arrive within {ctx.policy.early_hold_s:g} s", held.raw), held.source)


def dead_letter(ctx: Context, refusal: Refusal, source: str | None, meta: object = None) -> None:
    ctx.count("dead_letters")
    fields = refusal.letter_fields()
    withheld = fields["raw_encoding"] == "withheld"
    ctx.emit(DeadLetter, source=refusal.source or source, meta=None if withheld else meta, **fields)


def refuse(ctx: Context, event: Input, why: Refused, source: str | None) -> None:
    dead_letter(ctx, Refusal(str(why), raw_bytes(event)), source, event.meta)


def _pop(ctx: Context, key: str) -> list[Held]:
    held = ctx.state.held.pop(key, [])
    ctx.state.held_count -= len(held)
    ctx.timers.clear("h" + key)
    return held
