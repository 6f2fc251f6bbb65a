"""Reads a file or a folder as a matrix: wide or long, with the truth in it or beside it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ave_adapters.tables import cells, folder
from ave_adapters.tables.folder import Registry
from ave_adapters.tables.formats import read_table
from ave_adapters.tables.items import Rows, ids
from ave_adapters.tables.layout import TRUTH, Layout, all_named, find_item, find_roles, is_id, named, unclear
from ave_adapters.tables.matrices import UNSPECIFIED, Feature, Floats, Member, Outcomes, Verdicts
from ave_adapters.tables.members import Members
from ave_adapters.tables.table import Table
from ave_core import limits
from ave_core.errors import AveError
from ave_core.verdict_words import ACCEPT, MISSING, REJECT, WORDS, plain, vocabulary

DECISION, LABEL_NEXT = "ave_decision", "ave_label_next"
_FEATURE = re.compile(r"features?\.(.+)", re.IGNORECASE)


@dataclass(frozen=True)
class Source:
    matrix: Verdicts | Outcomes
    table: Table
    """The main table."""
    item_of_row: Sequence[str]
    truth_path: Path
    joined: bool
    """Whether other tables add columns to the main one."""


def read_matrix(path: Path, layout: Layout | None = None) -> Verdicts | Outcomes:
    return read_source(path, layout or Layout()).matrix


def read_source(path: Path, layout: Layout) -> Source:
    reader = _Reader(path, layout)
    matrix = reader.outcomes() if reader.roles.outcomes else reader.verdicts()
    if matrix.times is not None:
        matrix = matrix.take(np.argsort(matrix.times, kind="stable"))
    return Source(matrix, reader.table, reader.item_of_row, reader.truth_path or reader.table.path, reader.joined)


def own_columns(table: Table) -> set[str]:
    """Those that `ave triage` added. They are never read as evidence."""
    if DECISION not in table.columns:
        return set()
    return {DECISION, LABEL_NEXT, "ave_p_defect" if "ave_p_defect" in table.columns else "p_defect"}


class _Reader:
    def __init__(self, path: Path, layout: Layout) -> None:
        if both := set(map(plain, layout.accept_words)) & set(map(plain, layout.reject_words)):
            raise AveError(f"{min(both)!r} is in both --accept-words and --reject-words")
        self._path, self._layout, self._main = path, layout, folder.main_table(path)
        self._words = vocabulary(layout.accept_words, layout.reject_words)
        self._notes: list[str] = []
        self.joined = False
        self.table = self._open(self._main, layout.sheet)
        self._registries = {role: Registry(self._main.parent, role) for role in ("verifier", "worker")}
        self.truth_path = layout.truth_file
        if not (self.truth_path or self.table.heading(*layout.truth_headings)):
            self.truth_path = folder.companion(path, self._main, "truth")
        listed = [name for registry in self._registries.values() for name in registry.members]
        self.roles = find_roles(self.table, layout, listed=listed, truth_elsewhere=self.truth_path is not None)
        self.item_of_row = self._identify()
        self._items = list(dict.fromkeys(self.item_of_row))
        self._rows = Rows(self.table, self.item_of_row, self._items)

    def _open(self, path: Path, sheet: str | None = None) -> Table:
        table = read_table(path, self._layout.expected(), sheet)
        if not table.lines:
            raise AveError(f"{path}: has headings but no rows" if table.columns else f"{path}: is empty")
        return table

    def _identify(self) -> list[str]:
        table, roles = self.table, self.roles
        if not (roles.outcomes or roles.truth or self.truth_path):
            raise unclear(table, roles, "no column is named as the truth")
        if not roles.item and (roles.name or self.truth_path):
            raise unclear(table, roles, "no column is named as the item")
        names, first = ids(table, roles.item), dict[str, int]()
        if roles.name:  # In long format an item has several rows.
            return names
        for row, name in enumerate(names):
            if first.setdefault(name, row) != row:
                cell = f"{table.place(row)}, column {roles.item[0]!r}: {name[:60]!r}"
                raise unclear(table, roles, f"{cell} is already on {table.place(first[name])}")
        return names

    def _join(self, path: Path) -> tuple[Rows, list[str]]:
        """Another table about the same items, and its other headings."""
        table, self.joined = self._open(path), True
        item = [heading for name in self.roles.item if (heading := table.heading(name))]
        if not item or len(item) < len(self.roles.item):
            item = find_item(table, replace(self._layout, item_column=()))
        if not item or not self.roles.item:
            raise AveError(f"{path}: needs an item column as in {self._main.name}; it has {table.listing()}")
        rows = Rows(table, ids(table, item), self._items)
        if rows.strangers == len(table.lines):
            raise table.error(0, item[0], f"is no item of {self._main.name}, and nor is any other in this column")
        if rows.strangers:
            self._notes.append(f"{rows.strangers} rows of {path.name} are about no item of {self._main.name}")
        return rows, self._unclaimed(table, item)

    def _companion(self, stem: str) -> tuple[Rows, list[str]] | None:
        path = folder.companion(self._path, self._main, stem)
        return self._join(path) if path else None

    def _unclaimed(self, table: Table, taken: Sequence[str] | set[str]) -> list[str]:
        ignored = {table.heading(name) for name in self._layout.ignore_columns}
        rest = [heading for heading in table.columns if heading not in taken and heading not in ignored]
        own = own_columns(table)
        return [heading for heading in rest if heading and heading not in own and not heading.startswith("ave_")]

    def outcomes(self) -> Outcomes:
        members, parts = self._gather("worker", self._layout.worker_columns)
        if not parts["members"]:
            raise AveError(f"{self._main}: has no worker column with a 1 or a 0 in it")
        return Outcomes(**parts, notes=[*self._notes, *members.notes()])

    def verdicts(self) -> Verdicts:
        members, parts = self._gather("verifier", self._layout.verifier_columns)
        if not (parts["members"] or parts["features"]):
            raise unclear(self.table, self.roles, "no column holds a verifier's verdicts or scores")
        truth = self._truth()
        return Verdicts(
            **parts,
            scores=members.part("score"),
            labelled=truth != MISSING,
            good=truth == ACCEPT,
            probe_kinds=self._probe_kinds((truth == ACCEPT).tolist()),
            authors=self._authors(),
            notes=[*self._notes, *members.notes()],
        )

    def _gather(self, role: str, wanted: Sequence[str]) -> tuple[Members, dict[str, Any]]:
        """The members, and the fields that both kinds of matrix have."""
        table, layout = self.table, self._layout
        all_named(table, layout.ignore_columns, "--ignore-columns")
        features = self._feature_columns()
        # With the truth in another file, a column of it here must not pass for a verifier.
        taken = {*self.roles.taken(), *features.values(), table.heading(*layout.truth_headings) or ""}
        rest, members = self._unclaimed(table, taken), Members(self._registries[role], self._words, len(self._items))
        chosen = all_named(table, wanted, f"--{role}-columns")
        if twice := [heading for heading in chosen if heading not in rest]:
            raise AveError(f"{table.path}: the column {twice[0]!r} cannot be a {role} and something else too")
        if self.roles.name:
            members.add_long(self._rows, self.roles)
            members.left_out += rest
        else:
            members.add_wide(self._rows, rest, chosen=chosen)
        for part in ("score", "cost") if role == "verifier" else ("cost",):
            if joined := self._companion(f"{part}s"):
                members.add_wide(*joined, chosen=chosen, part=part)
        if members.left_out:
            self._notes.append(f"columns left out, as no {role}'s: {', '.join(map(repr, members.left_out))}")
        costs = members.part("cost")
        return members, {
            "items": self._items,
            "task_classes": self._categories(self.roles.task_class),
            "members": members.members(),
            "cells": members.cells(),
            "features": self._features(features),
            "row_costs": None if np.isnan(costs).all() else costs,
            "times": self._times(),
        }

    def _categories(self, heading: str | None) -> list[str]:
        return self._rows.each(heading, self.table.labels(heading, ""), "") if heading else [""] * len(self._items)

    def _feature_columns(self) -> dict[str, str]:
        """The main table's heading for each feature."""
        marked = {
            match[1]: match[0] for heading in self._unclaimed(self.table, ()) if (match := _FEATURE.fullmatch(heading))
        }
        chosen = all_named(self.table, self._layout.feature_columns, "--feature-columns")
        if self.roles.truth in chosen:
            raise AveError(f"{self._main}: the truth, {self.roles.truth!r}, cannot also be a feature")
        return marked | {heading: heading for heading in chosen if heading not in marked.values()}

    def _features(self, own: dict[str, str]) -> dict[str, list[Feature]]:
        sources = {name: (self._rows, heading) for name, heading in own.items()}
        if joined := self._companion("features"):
            rows, headings = joined
            truth = rows.table.heading(*self._layout.truth_headings)
            sources |= {heading: (rows, heading) for heading in headings if heading != truth and not is_id(heading)}
        if len(sources) > limits.FEATURES:
            raise AveError(f"{self._path}: has {len(sources)} features, over the limit of {limits.FEATURES}")
        return {
            name: rows.each(heading, cells.feature(rows.table, heading), None)
            for name, (rows, heading) in sources.items()
        }

    def _times(self) -> Floats | None:
        """An item's time is that of its first row."""
        if self.roles.time is None:
            return None
        try:
            times = self.table.times(self.roles.time)
        except AveError as error:
            if self._layout.time_column:
                raise
            self._notes.append(f"the rows were not put in order of time, because of {error}")
            return None
        earliest = np.full(len(self._items), np.inf)
        np.minimum.at(earliest, self._rows.item_of, times)
        return earliest

    def _truth(self) -> np.ndarray[Any, np.dtype[np.int8]]:
        rows, heading = self._rows, self.roles.truth
        if self.truth_path:
            rows, others = self._join(self.truth_path)
            given = self._layout.truth_name
            heading = named(rows.table, given, "the truth") if given else rows.table.heading(*TRUTH)
            if heading is None and len(others) != 1:
                raise AveError(f"{rows.table.path}: has {rows.table.listing()}; name one with --truth-column")
            heading = heading or others[0]
        assert heading is not None
        one, zero = ("defective", "good") if self._layout.defect_column else ("good", "defective")
        truth = cells.verdicts(rows.table, heading, self._words, f"1 ({one}), 0 ({zero}) or empty")
        if self._layout.defect_column:
            truth = np.select([truth == ACCEPT, truth == REJECT], [REJECT, ACCEPT], MISSING)
        return np.array(rows.each(heading, truth.tolist(), MISSING), dtype=np.int8)

    def _probe_kinds(self, good: Sequence[bool]) -> list[str]:
        table, probe, kind = self.table, self.roles.probe, self.roles.probe_kind
        if not (probe or kind):
            return [""] * len(self._items)
        kinds = table.labels(kind, "")
        if probe:
            flags = [word == ACCEPT for word in table.words(probe, WORDS, "1, 0 or empty")]
        else:
            flags = [bool(name) for name in kinds]
        for row, flag in enumerate(flags):
            if flag and good[self._rows.item_of[row]]:
                raise table.error(row, probe or kind or "", "marks a good item, but a probe is known to be bad")
            if kind and kinds[row] and not flag:
                raise table.error(row, kind, "is given for an item that is not a probe")
        named_kinds = [(name or UNSPECIFIED) if flag else "" for name, flag in zip(kinds, flags, strict=True)]
        return self._rows.each(kind or probe, named_kinds, "")

    def _authors(self) -> list[Member | None]:
        names, authors = self._categories(self.roles.worker), dict[str, Member]()
        for name in set(names) - {""}:
            if listed := self._registries["worker"].find(name):
                authors[name] = Member(listed.name, listed.family, 1.0 if listed.cost is None else listed.cost)
            else:
                authors[name] = Member(name, f"author {name}"[: limits.NAME_CHARS])
        return [authors.get(name) for name in names]
