"""Whether another check is worth its price: optimal stopping, looking a few verdicts ahead.

Losses are in false rejects. Accepting loses `escape` if the candidate is defective, and rejecting loses 1 if
it is good. Probabilities stay unnormalised along a path, so that branches simply add.
"""

from collections.abc import Sequence

Check = tuple[float, float, float, float, int]
"""The chances of rejecting a good and a defective candidate, the price as an extra and toward the floor, and 1
if a pass would count toward the floor."""


def worth_asking(p_defect: float, escape: float, need: int, checks: Sequence[Check], may_reject: bool) -> bool:
    """True where going on with `checks`, in order and for as long as it pays, loses less than deciding now."""
    good = 1.0 - p_defect
    now = good if need > 0 else p_defect * escape
    if may_reject:
        now = min(now, good)
    elif now > good:  # the choice is between accepting against the odds and asking
        return now > checks[0][2]
    return _loss(good, p_defect, escape, need, checks, 0) < now


def _loss(good: float, bad: float, escape: float, need: int, checks: Sequence[Check], index: int) -> float:
    stop = bad * escape
    last = index == len(checks)
    # A floor longer than the look-ahead is taken as met at its end, unless the path has fallen behind it.
    if good < stop or (need > 0 and not (last and need <= 1 and index > 3)):
        stop = good
    if last:
        return stop
    alarm, catch, extra_price, floor_price, counts = checks[index]
    price = (good + bad) * (floor_price if need > 0 else extra_price)
    if stop <= price:
        return stop
    index += 1
    price += _loss(good * (1.0 - alarm), bad * (1.0 - catch), escape, need - counts, checks, index)
    if stop <= price:
        return stop
    price += _loss(good * alarm, bad * catch, escape, need, checks, index)
    return price if price < stop else stop
