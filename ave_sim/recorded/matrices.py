"""The table reader, under the names that the backtest imports."""

from pathlib import Path

from ave_adapters.tables.matrices import ACCEPT, MISSING, REJECT, UNSPECIFIED, Matrix, Member, Outcomes, Verdicts
from ave_adapters.tables.reading import read_matrix

__all__ = ["ACCEPT", "MISSING", "REJECT", "UNSPECIFIED", "Matrix", "Member", "Outcomes", "Verdicts", "read_folder"]


def read_folder(path: Path) -> Verdicts | Outcomes:
    matrix = read_matrix(path)
    return matrix.known() if isinstance(matrix, Verdicts) else matrix
