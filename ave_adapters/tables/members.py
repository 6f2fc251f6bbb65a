"""Gathers each verifier's or worker's verdicts, scores and costs from wide and long tables."""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from ave_adapters.tables import cells
from ave_adapters.tables.cells import Kind, kind_of
from ave_adapters.tables.folder import Registry
from ave_adapters.tables.grid import refuse_too_many
from ave_adapters.tables.items import Rows
from ave_adapters.tables.layout import Roles, is_id
from ave_adapters.tables.matrices import UNKNOWN_FAMILY, Floats, Member
from ave_adapters.tables.numbers import is_number
from ave_adapters.tables.table import Table, key
from ave_core import limits
from ave_core.errors import AveError
from ave_core.verdict_words import MISSING

_PART = re.compile(
    r"(?P<before>verdict|score|cost)s?\.(?P<name>.+)|(?P<base>.+?)[ _.-](?P<after>verdict|score|cost)", re.I
)
_PROSE = re.compile(r"(^|[\W_])(reason(ing|s)?|notes?|comments?|remarks?|explanation|rationale)$", re.I)
_MEASUREMENT = re.compile(r"(^|[\W_])(cost|latency|duration|tokens|seconds|ms|time|seed|epoch)($|[\W_])", re.I)


@dataclass
class Answers:
    """One member's column of each part: `verdict`, `score` and `cost`. NaN is a blank in all three."""

    parts: dict[str, Floats] = field(default_factory=dict)
    family: str = ""

    def says_anything(self) -> bool:
        return any(not np.isnan(column).all() for part, column in self.parts.items() if part != "cost")


class Members:
    def __init__(self, registry: Registry, words: Mapping[str, int], items: int) -> None:
        self._registry, self._words, self._items = registry, words, items
        self._role = registry.role
        self._limit = limits.VERIFIERS if self._role == "verifier" else limits.WORKERS
        self._found: dict[str, Answers] = {}
        self.left_out: list[str] = []
        """Headings that were not read."""
        self.assumed_scores: list[str] = []

    def add_long(self, rows: Rows, roles: Roles) -> None:
        table, names = rows.table, rows.table.labels(roles.name)
        rows_of: dict[str, list[int]] = {}
        for row, name in enumerate(names):
            rows_of.setdefault(name, []).append(row)
        self._refuse_too_many(table, len(rows_of))
        families = table.labels(roles.family, "") if roles.family else None
        for part, heading in (("verdict", roles.verdict), ("score", roles.score), ("cost", roles.cost)):
            if heading is not None:
                if part != "cost" and not (roles.verdict and roles.score):
                    part = self._part_held(table, heading)
                values = self._read(table, heading, part)
                for name, own in rows_of.items():
                    answers = self._put(table, name, part, rows.spread(heading, values, np.array(own)))
                    answers.family = next((families[row] for row in own if families[row]), "") if families else ""

    def add_wide(self, rows: Rows, headings: Collection[str], *, chosen: Collection[str] = (), part: str = "") -> None:
        """With `chosen`, those columns are the members. Otherwise every column of verdicts or numbers is one."""
        table = rows.table
        stems = Counter(match["base"] for match in map(_PART.fullmatch, headings) if match and match["base"])
        shared = [stem for stem, count in stems.items() if count > 1]
        bases = {key(name): name for name in [*shared, *(chosen or headings), *self._registry.members]}
        for heading in headings:
            name, its_part = (heading, part) if part or heading in chosen else self._split(heading, bases)
            if chosen and name not in chosen:
                continue
            if not (chosen or self._belongs(table, heading, name, its_part)):
                self.left_out.append(heading)
                continue
            if not its_part:
                its_part = self._part_held(table, heading)
                if its_part == "score" and not chosen and not self._registry.members:
                    self.assumed_scores.append(heading)
            elif its_part == "score" and self._holds_words(table, heading):
                its_part = "verdict"
            self._put(table, name, its_part, rows.spread(heading, self._read(table, heading, its_part)))
            self._refuse_too_many(table, len(self._found))

    def _split(self, heading: str, bases: Mapping[str, str]) -> tuple[str, str]:
        """`scores.judge`, and `judge_score` beside `judge` or `judge_verdict`, are parts of one member."""
        match = _PART.fullmatch(heading)
        if match is None or self._registry.find(heading):
            return heading, ""
        if match["before"]:
            return match["name"], match["before"].lower()
        if base := bases.get(key(match["base"])):
            return base, match["after"].lower()
        return heading, ""

    def _belongs(self, table: Table, heading: str, name: str, part: str) -> bool:
        """Whether a column that the user did not name is a member's."""
        if self._registry.find(name):
            return True
        kind = kind_of(table.columns[heading], self._words)
        is_remark = _PROSE.search(heading) and not set(table.columns[heading]) <= {"0", "1", ""}
        if is_id(heading) or is_remark or kind in (Kind.TEXT, Kind.EMPTY):
            return False
        if self._registry.path and kind is Kind.VERDICTS:
            raise AveError(
                f"{table.path}: column {heading!r} is not in {self._registry.path.name}; "
                "list it there, or leave it out with --ignore-columns"
            )
        if self._registry.path:
            return False
        return kind is Kind.VERDICTS or bool(part) or not _MEASUREMENT.search(heading)

    def _holds_words(self, table: Table, heading: str) -> bool:
        """Some tools call a verdict a score, as in `C` and `I`."""
        column = table.columns[heading]
        return kind_of(column, self._words) is Kind.VERDICTS and not any(map(is_number, set(column)))

    def _part_held(self, table: Table, heading: str) -> str:
        graded = self._role == "verifier" and kind_of(table.columns[heading], self._words) is Kind.NUMBERS
        return "score" if graded else "verdict"

    def _read(self, table: Table, heading: str, part: str) -> Floats:
        if part == "cost":
            return table.amounts(heading)
        if part == "score":
            return table.numbers(heading, "a number, empty or `error`, as this column is read as scores")
        verdicts = cells.verdicts(
            table,
            heading,
            self._words,
            f"1, 0 or empty, as this is read as a {self._role} unless it is in --ignore-columns",
        )
        return np.where(verdicts == MISSING, np.nan, verdicts)

    def _put(self, table: Table, name: str, part: str, values: Floats) -> Answers:
        if len(name) > limits.NAME_CHARS:
            raise AveError(f"{table.path}: a heading is longer than the limit of {limits.NAME_CHARS} characters")
        if listed := self._registry.find(name):
            name = listed.name
        answers = self._found.setdefault(name, Answers())
        if part in answers.parts:
            raise AveError(f"{table.path}: has two columns for {name!r}")
        answers.parts[part] = values
        return answers

    def _refuse_too_many(self, table: Table, count: int) -> None:
        if count > self._limit:
            raise AveError(f"{table.path}: the {self._role}s are over the limit of {self._limit}")
        refuse_too_many(table.path, self._items, count)

    def _present(self) -> dict[str, Answers]:
        return {name: answers for name, answers in self._found.items() if answers.says_anything()}

    def members(self) -> list[Member]:
        """A registry's word on a family or a cost stands. Otherwise a member costs the mean of its rows."""
        members = []
        for name, answers in self._present().items():
            listed, costs = self._registry.find(name), answers.parts.get("cost", np.empty(0))
            family = listed.family if listed and listed.family != UNKNOWN_FAMILY else answers.family
            mean_cost = 1.0 if np.isnan(costs).all() else float(np.nanmean(costs))
            cost = listed.cost if listed and listed.cost is not None else mean_cost
            members.append(Member(name, family or UNKNOWN_FAMILY, cost))
        return members

    def part(self, part: str) -> Floats:
        """Items by members."""
        present = self._present().values()
        matrix = np.full((self._items, len(present)), np.nan)
        for column, answers in enumerate(present):
            matrix[:, column] = answers.parts.get(part, np.nan)
        return matrix

    def cells(self) -> NDArray[np.int8]:
        return np.nan_to_num(self.part("verdict"), nan=MISSING).astype(np.int8)

    def notes(self) -> list[str]:
        present, role, registry = self._present(), self._role, self._registry
        lists = {
            "read as scores; if one is not a verifier's, name it in --feature-columns or --ignore-columns": (
                self.assumed_scores
            ),
            "left out as empty": [name for name in self._found if name not in present],
            f"listed in {role}s.csv, but with nothing recorded": [n for n in registry.members if n not in self._found],
            f"not in {role}s.csv, so of unknown family": [n for n in present if registry.path and not registry.find(n)],
        }
        return [f"{what}: {', '.join(map(repr, names))}" for what, names in lists.items() if names]
