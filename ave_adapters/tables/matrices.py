"""What a table holds, once read: a row for each item and a column for each verifier or worker."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ave_adapters.tables.cuts import held_out_votes
from ave_core.errors import AveError
from ave_core.verdict_words import ACCEPT, MISSING, REJECT

__all__ = ["ACCEPT", "MISSING", "REJECT", "UNKNOWN_FAMILY", "UNSPECIFIED", "Matrix", "Member", "Outcomes", "Verdicts"]

UNKNOWN_FAMILY = "unknown"
"""Members without a family all share this one, so that none is taken as independent of another."""
UNSPECIFIED = "unspecified"
VERDICTS = {ACCEPT: "accept", REJECT: "reject"}

Feature = float | str | bool | None
Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Member:
    """A verifier or a worker."""

    name: str
    family: str = UNKNOWN_FAMILY
    cost: float = 1.0


@dataclass(frozen=True, kw_only=True)
class Matrix:
    items: Sequence[str]
    task_classes: Sequence[str]
    """Empty where the file gives none."""
    members: Sequence[Member]
    cells: NDArray[np.int8]
    """ACCEPT (a worker: solved), REJECT or MISSING."""
    notes: Sequence[str] = ()
    """What the reader assumed or left out."""
    features: Mapping[str, Sequence[Feature]] = field(default_factory=dict)
    row_costs: Floats | None = None
    """What each cell really cost, or NaN."""
    times: Floats | None = None
    """Where there are times, the rows are in their order."""

    @property
    def ordered(self) -> bool:
        return self.times is not None

    @cached_property
    def costs(self) -> Floats:
        return np.array([member.cost for member in self.members])

    @cached_property
    def unit_cost(self) -> float:
        """The engine gets costs as multiples of the mean, so that a result does not depend on the currency."""
        return float(self.costs.mean()) if self.costs.any() else 1.0

    def task_class(self, row: int) -> str:
        return self.task_classes[row] or UNSPECIFIED

    def features_of(self, row: int) -> dict[str, Feature]:
        return {name: column[row] for name, column in self.features.items() if column[row] is not None}

    def cost_of(self, row: int, column: int) -> float:
        recorded = math.nan if self.row_costs is None else float(self.row_costs[row, column])
        return self.members[column].cost if math.isnan(recorded) else recorded

    def take(self, rows: NDArray[np.intp]) -> Self:
        """Only these rows, in this order."""
        wanted = rows.tolist()
        changes: dict[str, Any] = {
            "features": {name: [column[row] for row in wanted] for name, column in self.features.items()}
        }
        for name in {part.name for part in fields(self)} - {"members", "notes", "features"}:
            if (column := getattr(self, name)) is not None:
                changes[name] = column[rows] if isinstance(column, np.ndarray) else [column[row] for row in wanted]
        return replace(self, **changes)

    def noting(self, *notes: str) -> Self:
        return replace(self, notes=[*self.notes, *notes])


@dataclass(frozen=True, kw_only=True)
class Outcomes(Matrix):
    """Which workers solved which tasks."""


@dataclass(frozen=True, kw_only=True)
class Verdicts(Matrix):
    """What verifiers said of items, and the truth where it is known."""

    scores: Floats
    """NaN where there is none."""
    labelled: NDArray[np.bool_]
    good: NDArray[np.bool_]
    """False too where the item is not labelled."""
    probe_kinds: Sequence[str]
    """Empty for an item that is not a probe."""
    authors: Sequence[Member | None]

    @cached_property
    def probe(self) -> NDArray[np.bool_]:
        return np.array([bool(kind) for kind in self.probe_kinds])

    @cached_property
    def answered(self) -> NDArray[np.bool_]:
        return (self.cells != MISSING) | ~np.isnan(self.scores)

    @cached_property
    def graded(self) -> list[int]:
        """The columns that have scores and no verdicts."""
        return np.flatnonzero((self.cells == MISSING).all(axis=0) & self.answered.any(axis=0)).tolist()

    @cached_property
    def votes(self) -> NDArray[np.int8]:
        """The verdicts, with the graded columns cut into verdicts too, for rules that can only count votes."""
        votes = self.cells.copy()
        for column in self.graded:
            votes[:, column] = held_out_votes(self.scores[:, column], self.good, self.labelled & ~self.probe)
        return votes

    def result(self, row: int, column: int) -> dict[str, Any]:
        """The `verdict` and the `score` of a `VerificationResult`, as far as they were recorded."""
        result: dict[str, Any] = {}
        if (cell := int(self.cells[row, column])) != MISSING:
            result["verdict"] = VERDICTS[cell]
        if not math.isnan(score := float(self.scores[row, column])):
            result["score"] = score
        return result

    def only(self, columns: NDArray[np.intp]) -> Self:
        """Only these verifiers."""
        return replace(
            self,
            members=[self.members[column] for column in columns.tolist()],
            cells=self.cells[:, columns],
            scores=self.scores[:, columns],
            row_costs=None if self.row_costs is None else self.row_costs[:, columns],
        )

    def known(self) -> Self:
        """Without the rows that have no truth."""
        if self.labelled.all():
            return self
        if not self.labelled.any():
            raise AveError("no item has a truth; label some of them, drawn at random")
        note = f"{(~self.labelled).sum()} of {len(self.items)} items have no truth and were left out"
        return self.take(np.flatnonzero(self.labelled)).noting(note)
