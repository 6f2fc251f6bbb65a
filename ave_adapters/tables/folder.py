"""The files that go together: the main table, the tables that add columns to it, and the registries of members."""

import math
from dataclasses import dataclass
from pathlib import Path

from ave_adapters.tables.formats import SUFFIXES, read_table
from ave_adapters.tables.matrices import UNKNOWN_FAMILY
from ave_adapters.tables.table import key
from ave_core.errors import AveError

_MAIN = ("verdicts", "outcomes")
_COMPANIONS = (*_MAIN, "scores", "features", "costs", "truth", "verifiers", "workers")


@dataclass(frozen=True)
class Listed:
    """A registry's line."""

    name: str
    family: str
    cost: float | None


def beside(folder: Path, stem: str) -> Path | None:
    """The table of that name in a folder, in any format."""
    found = [path for path in _tables(folder) if path.stem.casefold() == stem]
    # Beside a CSV file, another of the same name is taken for the workbook that it was saved from.
    found = [path for path in found if path.suffix.lower() == ".csv"] or found
    if len(found) > 1:
        raise AveError(f"{folder} holds both {found[0].name} and {found[1].name}; keep only one of them there")
    return found[0] if found else None


def main_table(path: Path) -> Path:
    if not path.exists():
        raise AveError(f"{path}: no such file or folder")
    if not path.is_dir():
        return path
    named = [found for stem in _MAIN if (found := beside(path, stem))]
    if len(named) > 1:
        raise AveError(f"{path} holds both {named[0].name} and {named[1].name}; name the file that you mean")
    if found := next(iter(named), None) or beside(path, "scores"):
        return found
    others = [table for table in _tables(path) if table.stem.casefold() not in _COMPANIONS]
    if len(others) == 1:
        return others[0]
    choice = f"; name the file that you mean: {', '.join(table.name for table in others[:20])}" if others else ""
    raise AveError(f"{path} holds neither verdicts.csv nor outcomes.csv{choice}")


def companion(given: Path, main: Path, stem: str) -> Path | None:
    """A table such as `features.csv` belongs to a folder or a `verdicts.csv`, and not to any file that lies by it."""
    found = beside(main.parent, stem) if given.is_dir() or main.stem.casefold() in _MAIN else None
    return found if found != main else None


def _tables(folder: Path) -> list[Path]:
    paths = sorted(folder.iterdir())
    return [p for p in paths if p.suffix.lower() in SUFFIXES and not p.name.startswith((".", "~$")) and p.is_file()]


class Registry:
    """The families and costs in a `verifiers.csv` or a `workers.csv`."""

    def __init__(self, folder: Path, role: str) -> None:
        self.role = role
        self.path = beside(folder, f"{role}s")
        self.members = _read_registry(self.path, role) if self.path else {}
        self._alike: dict[str, list[Listed]] = {}
        for name, member in self.members.items():
            self._alike.setdefault(key(name), []).append(member)

    def find(self, name: str) -> Listed | None:
        alike = self._alike.get(key(name), [])
        return self.members.get(name) or (alike[0] if len(alike) == 1 else None)


def _read_registry(path: Path, role: str) -> dict[str, Listed]:
    headings = (role, f"{role}_id", "name", "id")
    table = read_table(path, (*headings, "family", "cost"))
    name, family, cost = table.heading(*headings), table.heading("family"), table.heading("cost")
    for wanted, found in (("family", family), ("cost", cost)):
        # `Cost (USD)` must not pass for a file without costs.
        if not found and (near := [heading for heading in table.columns if wanted[:4] in key(heading)]):
            raise AveError(f"{path}: name the column {near[0]!r} just {wanted!r}")
    if not name or not (family or cost):
        raise AveError(f"{path}: needs the columns {role!r}, and 'family' or 'cost'; it has {table.listing()}")
    costs = table.amounts(cost).tolist() if cost else [None] * len(table.lines)
    members: dict[str, Listed] = {}
    for row, line in enumerate(map(Listed, table.names(name), table.labels(family, UNKNOWN_FAMILY), costs)):
        if line.name in members:
            raise table.error(row, name, "is listed twice")
        if cost and math.isnan(line.cost or 0):
            raise table.error(row, cost, "should be a number, 0 or more")
        members[line.name] = line
    return members
