"""Each verifier's verdicts over time, in a bounded number of stretches, from which people see it go lenient."""

from ave_core.lifecycle.books import Stretch
from ave_core.lifecycle.state import PoolState
from ave_core.records import Case

STRETCH_VERDICTS = 10
STRETCHES = 60


def note_verdict(state: PoolState, case: Case, verifier_id: str, verdict: str, said_before: set[str]) -> None:
    """A candidate counts once for a verifier, and as rejected if any of its runs rejected it."""
    stretches = state.books.stretches.setdefault(verifier_id, [])
    is_first, now_s = said_before.isdisjoint(("accept", "reject")), state.epoch_s()
    if not stretches or (is_first and stretches[-1].verdicts >= STRETCH_VERDICTS):
        if len(stretches) == STRETCHES:
            _join_two(stretches)
        stretches.append(Stretch(now_s, now_s))
    last = stretches[-1]
    last.to_s = now_s
    last.rejections += verdict == "reject" and "reject" not in said_before
    if is_first:
        last.verdicts += 1
        last.suspected += case.p_defect if case.stage else case.prior


def _join_two(stretches: list[Stretch]) -> None:
    """Joins the neighbours that are smallest for their age, so that detail fades with distance."""
    best, least, later = 0, float("inf"), 1
    for index in range(len(stretches) - 2, -1, -1):
        later += stretches[index + 1].verdicts
        if (size := (stretches[index].verdicts + stretches[index + 1].verdicts) / later) <= least:
            best, least = index, size
    older, newer = stretches[best], stretches.pop(best + 1)
    older.to_s = newer.to_s
    older.verdicts += newer.verdicts
    older.rejections += newer.rejections
    older.suspected += newer.suspected
