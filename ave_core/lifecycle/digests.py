"""Verdicts and people's decisions belong to a unit's digest, so candidates that share one, its twins, share them."""

import copy
import json

from ave_core import limits
from ave_core.errors import Refused
from ave_core.lifecycle.context import Context
from ave_core.records import CandidateStatus, Case, known_bad


def candidates_with(ctx: Context, unit_id: str, digest: str | None) -> list[str]:
    """Their ids, oldest first."""
    found = None if digest is None else ctx.marked("digest", _key(unit_id, digest))
    return [] if found is None else json.loads(found)


def twins_of(ctx: Context, case: Case) -> list[str]:
    if case.spec.digest is None:
        return []
    return [name for name in candidates_with(ctx, case.spec.work_unit_id, case.spec.digest) if name != case.id]


def find_twins(ctx: Context, unit_id: str, digest: str | None, earlier: Case | None) -> list[Case]:
    """Those of a candidate that is arriving. Its predecessor may be from a release that kept no index."""
    names = candidates_with(ctx, unit_id, digest)
    if digest is not None and earlier is not None and earlier.spec.digest == digest and earlier.id not in names:
        names.append(earlier.id)
    if len(names) >= limits.CANDIDATES_PER_DIGEST:
        raise Refused(f"digest: the limit of {limits.CANDIDATES_PER_DIGEST} candidates with one digest is reached")
    return [twin for name in names if (twin := ctx.find_case(name)) is not None]


def join(ctx: Context, case: Case, twins: list[Case]) -> None:
    """Files a new candidate under its digest, and gives it all that has been said of that digest."""
    if case.spec.digest is None:
        return
    ctx.mark("digest", _key(case.spec.work_unit_id, case.spec.digest), json.dumps([*(t.id for t in twins), case.id]))
    for twin in twins:
        for name, vote in twin.votes.items():
            if vote.runs and name not in case.authors:
                own = case.votes[name] = copy.deepcopy(vote)
                own.due_s, own.charged, own.cost, own.blamed = None, 0.0, None, False
        case.rulings |= twin.rulings
        case.probe |= twin.probe
        case.echo |= twin.judged or twin.status is not CandidateStatus.WITHDRAWN
        case.echo_of_defect |= known_bad(twin) and not (twin.probe or twin.audit_by_ruling)
        if twin.alone and case.alone_before != "accept":
            case.alone_before = twin.alone


def _key(unit_id: str, digest: str) -> str:
    return f"{len(unit_id)} {unit_id} {digest}"
