"""The bill for a period, as the difference between a pool's running totals at its two ends."""

from collections.abc import Callable
from functools import partial
from statistics import median
from typing import Any

from ave_adapters.plain_text import amount, moment, plural
from ave_core.errors import AveError
from ave_core.model.gate.escape_rate import LEAST_ANSWERED
from replay.report.figures import difference, rate_of
from replay.report.periods import first_offset_at, parse_time, present
from replay.report.verifiers import verifier_rows
from replay.state import only_pool, pool_at
from streams.journal import JournalReader

Statement = dict[str, Any]
"""What `Pool.statement` gives, with `notes` where it could not be had at the offset that was wanted."""
Row = dict[str, Any]


def report(
    reader: JournalReader,
    pool: str | None = None,
    since: str | None = None,
    until: str | None = None,
    person_cost: float | None = None,
) -> Row:
    """The bill from `since` up to, and not including, `until`, which by default are the pool's beginning and now."""
    name = only_pool(reader, pool)
    latest = statement_at(reader, name, None)
    period = Period(name, latest, present(reader, name, latest["time_s"]), since, until)
    return bill(period, *period.statements(partial(statement_when, reader, name)), person_cost)


def statement_at(reader: JournalReader, pool: str, offset: int | None) -> Statement:
    found, notes = pool_at(reader, pool, offset)
    return found.statement() | {"notes": notes}


def statement_when(reader: JournalReader, pool: str, time_s: float, dated: bool) -> Statement:
    return statement_at(reader, pool, first_offset_at(reader, pool, time_s, dated))


class Period:
    """An error in making one begins with the name of the bound at fault."""

    def __init__(self, pool: str, latest: Statement, now_s: float, since: str | None, until: str | None) -> None:
        self.pool, self._latest, self.now_s = pool, latest, now_s
        self.from_s = None if since is None else parse_time("since", since, now_s)
        self.to_s = None if until is None else parse_time("until", until, now_s)
        if self.from_s is not None and self.to_s is not None and self.from_s >= self.to_s:
            raise AveError(f"until: {moment(self.to_s)} should be after the period's start, {moment(self.from_s)}")

    def statements(self, when: Callable[[float, bool], Statement]) -> tuple[Statement | None, Statement]:
        """Those at its start and end. `when` is asked only about times that a dated pool has passed."""
        clock_s = self._latest["time_s"]

        def at(time_s: float) -> Statement:
            return self._latest if time_s > (clock_s or self.now_s) else when(time_s, clock_s is not None)

        closing = self._latest if self.to_s is None else at(self.to_s)
        opening = None if self.from_s is None else at(self.from_s)
        # A state from before the books were opened has none that the later one's could be compared with.
        return (opening if opening and opening["opened_offset"] == closing["opened_offset"] else None), closing


def bill(period: Period, opening: Statement | None, closing: Statement, person_cost: float | None = None) -> Row:
    totals = difference(closing["totals"], opening and opening["totals"])
    workers = _worker_rows(totals["workers"])
    verifiers = verifier_rows(totals, closing, period.from_s)
    machines = [row for row in verifiers if row["kind"] != "human"]
    people = _people(totals, closing["verifiers"], person_cost)
    spend = {
        "workers": sum(row["spent"] for row in workers),
        "verifiers": sum(row["spent"] for row in machines),
        "people": sum(row["spent"] or 0.0 for row in people["rows"]),
    }
    every = sum(row["every_check"] for row in machines)
    saved = every - spend["verifiers"]
    unanswered = totals["audits"]["answered"] < LEAST_ANSWERED * totals["audits"]["asked"]
    return {
        "pool": period.pool,
        "period": {
            "from_s": period.from_s,
            "to_s": max(period.now_s, period.from_s or period.now_s) if period.to_s is None else period.to_s,
            "from_offset": opening["offset"] if opening else 0,
            "to_offset": closing["offset"],
        },
        "notes": _notes(opening, closing),
        "spend": spend | {"total": sum(spend.values())},
        "every_check": {"cost": every, "saved": saved, "share": saved / every if every > 0 else None},
        "decisions": _decisions(totals, workers),
        "escapes": _against_target(totals["escapes"], closing["policy"]["escape_target"], unanswered)
        | {"known": sum(row["escapes"] for row in workers)},
        "false_rejects": _against_target(totals["false_rejects"], closing["policy"]["false_reject_target"], unanswered),
        "workers": workers,
        "verifiers": verifiers,
        "people": people,
    }


def _notes(opening: Statement | None, closing: Statement) -> list[str]:
    opened = closing["opened_offset"]
    if opened and opening is None:
        when = "" if closing["opened_s"] is None else f", {moment(closing['opened_s'])}"
        return [f"An earlier release kept no accounts, so nothing before offset {opened:,}{when} is counted."]
    return list(dict.fromkeys([*(opening["notes"] if opening else ()), *closing["notes"]]))


def _decisions(totals: Row, workers: list[Row]) -> Row:
    decided, alone = totals["decided"], totals["alone"]
    return {
        "decided": decided,
        "alone": alone,
        "share_alone": min(max(alone / decided, 0.0), 1.0) if decided > 0 else None,
        "accepted": sum(row["accepted"] for row in workers),
        "rejected": sum(row["rejected"] for row in workers),
        "lost": {cause: count for cause, count in totals["lost"].items() if count},
    }


def _against_target(sample: Row, target: float | None, unanswered: bool) -> Row:
    """`standing` is `over` or `under` only where the whole interval is. `withheld` says why there is no interval."""
    rate, interval, audits = rate_of(sample)
    withheld = standing = None
    if interval is None:
        withheld = f"too few labels ({audits})"
    elif unanswered:  # those that were answered may have been picked
        interval, withheld = None, f"from {plural(audits, 'audit')}, with most left unanswered"
    if target is not None:
        low, high = interval or (0.0, 1.0)
        standing = "over" if low > target else "under" if high <= target else "unproven"
    figures = {"rate": rate, "interval": interval, "withheld": withheld, "audits": audits}
    return figures | {"target": target, "standing": standing}


def _worker_rows(workers: dict[str, dict[str, Row]]) -> list[Row]:
    rows = []
    for name, classes in workers.items():
        if used := {task_class: work for task_class, work in classes.items() if any(work.values())}:
            whole = {key: sum(work[key] for work in used.values()) for key in next(iter(used.values()))}
            parts = [{"task_class": task_class or "(other)"} | _priced(work) for task_class, work in used.items()]
            rows.append({"worker_id": name or "(other)"} | _priced(whole) | {"classes": parts})
    return sorted(rows, key=lambda row: -row["spent"])


def _priced(work: Row) -> Row:
    return work | {"cost_per_accept": work["spent"] / work["accepted"] if work["accepted"] > 0 else None}


def _people(totals: Row, verifiers: dict[str, Row], price: float | None) -> Row:
    """A decision or an audit costs the price of a person's review, times the candidate's `review_cost`."""
    reviewers = [name for name, about in verifiers.items() if about["kind"] == "human"]
    source = "as given"
    if price is None and (stated := [verifiers[name]["cost"] for name in reviewers if verifiers[name]["cost_stated"]]):
        price, source = median(stated), "the human verifiers' cost"

    def row(task: str, tally: Row) -> Row:
        counts = {"task": task, "asked": tally["asked"], "answered": tally["answered"]}
        sizes = {"spent": tally["answered_size"], "asked_cost": tally["asked_size"]}
        return counts | {key: None if price is None else price * size for key, size in sizes.items()}

    reviews = [totals["verifiers"][name] for name in reviewers]
    sums = {key: sum(each[field] for each in reviews) for key, field in _REVIEW_FIELDS.items()}
    rows = [row("decisions", totals["decisions"]), row("audits", totals["audits"]), {"task": "reviews"} | sums]
    if price is None:
        text = "Decisions and audits have no price. Give a human verifier a cost, or use ave report --person-cost."
    else:
        text = f"A decision or an audit is priced at {amount(price)} ({source}), times the work's review cost."
    return {"price": price, "text": text, "rows": rows}


_REVIEW_FIELDS = {"asked": "asked", "answered": "runs", "spent": "spent"}
