"""What each column of a table is for: as the user named it, or as its heading says."""

import re
import shlex
from collections.abc import Collection, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path

from ave_adapters.tables.cells import Kind, kind_of
from ave_adapters.tables.table import Table, key
from ave_core.errors import AveError
from ave_core.verdict_words import WORDS


@dataclass(frozen=True)
class Layout:
    """What the user said of a table. Each field is the command-line option of the same name."""

    item_column: Sequence[str] = ()
    truth_column: str | None = None
    defect_column: str | None = None
    truth_file: Path | None = None
    verifier_columns: Sequence[str] = ()
    worker_columns: Sequence[str] = ()
    feature_columns: Sequence[str] = ()
    ignore_columns: Sequence[str] = ()
    class_column: str | None = None
    worker_column: str | None = None
    time_column: str | None = None
    verifier_name_column: str | None = None
    verdict_column: str | None = None
    score_column: str | None = None
    cost_column: str | None = None
    accept_words: Sequence[str] = ()
    reject_words: Sequence[str] = ()
    sheet: str | None = None

    @property
    def truth_name(self) -> str | None:
        """The heading given for the truth, whichever way round it is."""
        return self.truth_column or self.defect_column

    @property
    def truth_headings(self) -> Sequence[str]:
        return [self.truth_name] if self.truth_name else TRUTH

    def named(self) -> list[str]:
        """Every heading that an option names."""
        values = [getattr(self, part.name) or () for part in fields(self) if "_column" in part.name]
        return [name for value in values for name in ([value] if isinstance(value, str) else value)]

    def expected(self) -> list[str]:
        return [*self.named(), *ITEM, *TRUTH, *CLASS, *WORKER, "verifier", "verdict", "score", "label"]


ITEM = ("item", "item_id", "candidate_id", "task", "task_id", "id")
TRUTH = ("truth", "ground_truth")
CLASS = ("task_class", "class")
WORKER = ("worker", "worker_id")
TIME = ("time", "timestamp", "created_at", "date")
VERIFIER_NAME = ("verifier", "verifier_id", "judge", "judge_id", "rater", "rater_id", "annotator", "grader", "check")
VERDICT = ("verdict", "vote", "result", "outcome", "solved", "resolved", "passed", "success")

_ID = re.compile(r"(?i:(^|[\W_])(id|uid|uuid|idx|index)(_level_0__)?$|^unnamed: 0$)|[a-z]I[dD]$")
_LIKE_TRUTH = re.compile(r"truth|gold|human|expert|annot|actual|expected|^label$|^correct$|^y$")


@dataclass(frozen=True)
class Roles:
    """The headings of one table that are not a verifier's or a worker's own column."""

    item: Sequence[str] = ()
    truth: str | None = None
    task_class: str | None = None
    worker: str | None = None
    time: str | None = None
    probe: str | None = None
    probe_kind: str | None = None
    name: str | None = None
    """In long format, the verifier or the worker that a row is about. The four below go with it."""
    verdict: str | None = None
    score: str | None = None
    cost: str | None = None
    family: str | None = None
    outcomes: bool = False
    """Whether the members are workers."""

    def taken(self) -> set[str]:
        return {*self.item, *(value for value in vars(self).values() if isinstance(value, str))}


def is_id(heading: str) -> bool:
    return not heading or bool(_ID.search(heading))


def named(table: Table, name: str, option: str) -> str:
    """The table's spelling of a heading that the user gave."""
    if (heading := table.heading(name)) is None:
        raise AveError(f"{table.path}: has no column {name!r} for {option}; its columns are {table.listing()}")
    return heading


def all_named(table: Table, names: Sequence[str], option: str) -> list[str]:
    """A heading may itself hold a comma, at which the option was split."""
    whole = table.heading(",".join(names)) if names else None
    return [whole] if whole else list(dict.fromkeys(named(table, name, option) for name in names))


class _Finder:
    """Finds a column by its option, or by a usual heading that the user has not claimed for something else."""

    def __init__(self, table: Table, claimed: Collection[str]) -> None:
        self._table, self._claimed = table, set(map(key, claimed))

    def __call__(self, usual: Sequence[str], given: str | None = None, option: str = "") -> str | None:
        if given is not None:
            return named(self._table, given, option)
        return self._table.heading(*(name for name in usual if key(name) not in self._claimed))


def find_roles(table: Table, layout: Layout, *, listed: Collection[str], truth_elsewhere: bool) -> Roles:
    """`listed` holds the names in a registry of members, which are never taken for a column of another kind."""
    find = _Finder(table, [*layout.named(), *listed])
    truth = layout.truth_name or table.heading(*TRUTH)
    roles = Roles(
        item=find_item(table, layout),
        truth=None if truth_elsewhere else find(TRUTH, truth, "the truth"),
        task_class=find(CLASS, layout.class_column, "--class-column"),
        worker=find(WORKER, layout.worker_column, "--worker-column"),
        time=find(TIME, layout.time_column, "--time-column"),
        probe=find(["probe"]),
        probe_kind=find(["probe_kind"]),
    )
    if layout.worker_columns:
        return replace(roles, outcomes=True)
    if not layout.verifier_columns and (long := _as_long(table, layout, roles, find, truth_elsewhere)):
        return long
    by_task = not layout.item_column and any(key(heading).startswith("task") for heading in roles.item)
    if roles.worker and by_task and _repeats(table, roles.item):
        return replace(roles, item=[*roles.item, roles.worker])
    named_so = "outcome" in table.path.name.casefold() and not (roles.truth or truth_elsewhere)
    return replace(roles, outcomes=named_so and not layout.verifier_columns)


def find_item(table: Table, layout: Layout) -> list[str]:
    if layout.item_column:
        return all_named(table, layout.item_column, "--item-column")
    if usual := _Finder(table, layout.named())(ITEM):
        return [usual]
    claimed = set(map(key, [*layout.named(), *WORKER, *VERIFIER_NAME]))
    ids = [heading for heading in table.columns if heading and is_id(heading) and key(heading) not in claimed]
    return ids if len(ids) == 1 else [heading for heading in ids if not _repeats(table, [heading])][:1]


def _repeats(table: Table, headings: Sequence[str]) -> bool:
    return len(set(zip(*(table.columns[heading] for heading in headings), strict=True))) < len(table.lines)


def _as_long(table: Table, layout: Layout, roles: Roles, find: _Finder, truth_elsewhere: bool) -> Roles | None:
    """The roles of a table with a row for each item and verifier, or each task and worker. None for any other."""
    long = replace(
        roles,
        name=find(VERIFIER_NAME, layout.verifier_name_column, "--verifier-name-column"),
        verdict=find(VERDICT, layout.verdict_column, "--verdict-column"),
        score=find(["score"], layout.score_column, "--score-column"),
        cost=find(["cost"], layout.cost_column, "--cost-column"),
        family=find(["family"]),
    )
    asked = bool(layout.verifier_name_column or layout.verdict_column or layout.score_column)
    repeats = bool(roles.item) and _repeats(table, roles.item)
    holds_names = long.name is not None and kind_of(table.columns[long.name], WORDS) is Kind.TEXT
    if long.name and (long.verdict or long.score) and (asked or repeats or holds_names):
        return long
    worker = roles.worker or find(["model", "agent"])
    if worker and not truth_elsewhere and (asked or repeats) and (outcomes := _as_outcomes(table, long, worker)):
        return outcomes
    if asked:
        raise AveError(
            f"{table.path}: long format needs --verifier-name-column or --worker-column, and --verdict-column or "
            f"--score-column; the columns are {table.listing()}"
        )
    return None


def _as_outcomes(table: Table, long: Roles, worker: str) -> Roles | None:
    """Rows are workers' outcomes if one column alone says how each went: a verdict or the truth, and not both."""
    outcomes = replace(long, name=worker, worker=None, score=None, outcomes=True)
    if not long.truth:
        return outcomes if long.verdict else None
    rest = [cells for heading, cells in table.columns.items() if heading not in {*long.taken(), worker}]
    is_judged = long.verdict or long.score or long.name or any(kind_of(c, WORDS) is not Kind.TEXT for c in rest)
    return None if is_judged else replace(outcomes, verdict=long.truth, truth=None)


def unclear(table: Table, roles: Roles, problem: str) -> AveError:
    """Lists the columns, and shows the options that would most likely read them."""
    kinds = {
        heading: kind_of(cells, WORDS)
        for heading, cells in table.columns.items()
        if heading not in roles.taken() and not is_id(heading)
    }
    text = [heading for heading, kind in kinds.items() if kind is Kind.TEXT]
    answers = [heading for heading, kind in kinds.items() if kind in (Kind.VERDICTS, Kind.NUMBERS)]
    truth = roles.truth or next((heading for heading in kinds if _LIKE_TRUTH.search(key(heading))), None)
    answers = [heading for heading in answers if heading != truth]
    item = list(roles.item) or [heading for heading in table.columns if heading and is_id(heading)][:1] or text[:1]
    options = {"--item-column": ",".join(item), "--truth-column": truth}
    if roles.name is None and item and _repeats(table, item):
        graded = bool(answers) and kinds[answers[0]] is Kind.NUMBERS
        options["--verifier-name-column"] = next((h for h in text if h not in (*item, truth)), None)
        options["--score-column" if graded else "--verdict-column"] = next(iter(answers), None)
    elif roles.name is None:
        options["--verifier-columns"] = ",".join(answers[:40])
    example = " ".join(f"{option} {shlex.quote(value or 'NAME')}" for option, value in options.items())
    return AveError(
        f"{table.path}: {problem}. Its columns are {table.listing()}. Say which is which, for example:\n"
        f"  {example if example.isprintable() else ascii(example)}\n"
        "If the truth is in another file, add --truth-file FILE. With no labels yet, add an empty column named truth."
    )
