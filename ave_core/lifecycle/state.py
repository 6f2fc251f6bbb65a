"""Everything that a pool remembers, as plain data, and its stored form."""

from typing import Any

import msgspec
import numpy as np
from msgspec import Struct, field

from ave_core.cohorts.fold import CohortState
from ave_core.errors import AveError
from ave_core.fleet import VerifierState, WorkerState, adopt_spellings
from ave_core.lifecycle.backlog import Backlog
from ave_core.lifecycle.books import Books
from ave_core.model.evidence import Evidence, from_format_1
from ave_core.policy import Policy
from ave_core.prices import Resource
from ave_core.records import Case, Unit, upgraded

SNAPSHOT_FORMAT = 2


class Held(Struct, array_like=True):
    """An event that came before its parent."""

    raw: bytes
    source: str | None


class PoolState(Struct):
    name: str
    seed: int
    offset: int = 0
    origin_s: float | None = None
    """The epoch time at which the pool's clock read zero: the first time that it was told."""
    now_s: float = 0.0
    window_start_s: float = 0.0
    policy: Policy = field(default_factory=Policy)
    workers: dict[str, WorkerState] = {}
    verifiers: dict[str, VerifierState] = {}
    units: dict[str, Unit] = {}
    cases: dict[str, Case] = {}
    infeasible: dict[str, None] = {}
    backlog: Backlog = field(default_factory=Backlog)
    held: dict[str, list[Held]] = {}
    held_count: int = 0
    timers: dict[str, float] = {}
    running: int = 0
    running_by_family: dict[str, int] = {}
    running_by_niche: dict[str, dict[str, int]] = {}
    evidence: Evidence = field(default_factory=Evidence)
    review: Resource = field(default_factory=Resource)
    compute: Resource = field(default_factory=Resource)
    human: Resource = field(default_factory=Resource)
    worker_shares: dict[str, float] = {}
    verifier_shares: dict[str, float] = {}
    """Attempts and checks per family, fading by the window."""
    counts: dict[str, int] = {}
    cohorts: CohortState = field(default_factory=CohortState)
    books: Books = field(default_factory=Books)

    def epoch_s(self, pool_s: float | None = None) -> float | None:
        """A time on the pool's clock, by default the present, as an epoch time. None until the pool is told one."""
        return None if self.origin_s is None else self.origin_s + (self.now_s if pool_s is None else pool_s)


class _Envelope(Struct):
    format: int
    state: msgspec.Raw


def _array_out(value: Any) -> bytes:
    return bytes(value.astype("<f8").tobytes())


def _array_in(kind: type, data: bytes) -> Any:
    return np.frombuffer(data, "<f8").astype(float)


def dump(state: PoolState) -> bytes:
    """MessagePack, with each array as little-endian doubles."""
    return msgspec.msgpack.encode({"format": SNAPSHOT_FORMAT, "state": state}, enc_hook=_array_out)


def load(data: bytes) -> PoolState:
    try:
        envelope = msgspec.msgpack.decode(data, type=_Envelope)
        if not 1 <= envelope.format <= SNAPSHOT_FORMAT:
            raise AveError(f"the checkpoint has format {envelope.format}; this release reads up to {SNAPSHOT_FORMAT}")
        if envelope.format == 1:
            return _from_format_1(envelope.state)
        return msgspec.msgpack.decode(envelope.state, type=PoolState, dec_hook=_array_in)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise AveError(f"the checkpoint is damaged: {error}") from error


def _from_format_1(data: msgspec.Raw) -> PoolState:
    """A state that releases 0.1 wrote."""
    fields = msgspec.msgpack.decode(data)
    fields["evidence"] = from_format_1(fields)
    current = msgspec.msgpack.encode(fields, enc_hook=_array_out)
    state = msgspec.msgpack.decode(current, type=PoolState, dec_hook=_array_in)
    members = [*state.workers.values(), *state.verifiers.values()]
    for place, member in enumerate(members):
        adopt_spellings(member, members[:place])
        member.cost_stated = member.cost != 1.0
    for case in state.cases.values():
        upgraded(case)
    return state
