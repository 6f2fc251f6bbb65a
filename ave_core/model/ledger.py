"""The representative outcomes from which verifiers' error rates are learned: drawn audits and gate audits."""

from msgspec import Struct

MOST_ROWS = 3000
MOST_VERDICTS = 60_000


class Row(Struct, array_like=True):
    """The verdicts on one item whose truth is known."""

    task_class: str | None
    good: bool
    verifiers: tuple[str, ...]
    marks: tuple[int, ...]
    """Per verifier: twice the epoch that gave the verdict, plus one if it rejected."""
    serial: int = 0
    probe: bool = False
    log_odds: float | None = None
    """Of a defect, by the model, when the recommendation was made."""


class Ledger(Struct):
    """Changes wait in `pending` and are applied together, so that a refit serves many decisions."""

    rows: dict[str, Row] = {}
    pending: dict[str, Row | None] = {}
    serial: int = 0

    def put(self, key: str, row: Row | None) -> None:
        """Adds or replaces a row; None removes it."""
        if row is not None:
            earlier = self.rows.get(key) or self.pending.get(key)
            self.serial += earlier is None
            row.serial = self.serial if earlier is None else earlier.serial
        self.pending[key] = row

    def put_together(self, rows: dict[str, Row]) -> None:
        """Adds rows that are all of one age, as a gate audit's are."""
        self.serial += min(len(rows), 200)
        for key, row in rows.items():
            row.serial = self.serial
            self.pending[key] = row

    def is_due(self) -> bool:
        return len(self.pending) > min(len(self.rows) // 12, 63)

    def apply_pending(self) -> None:
        for key, row in self.pending.items():
            if row is None:
                self.rows.pop(key, None)
            else:
                self.rows[key] = row
        self.pending.clear()
        count, verdicts = len(self.rows), sum(len(row.marks) for row in self.rows.values())
        for key in list(self.rows):
            if count <= MOST_ROWS and verdicts <= MOST_VERDICTS:
                break
            count, verdicts = count - 1, verdicts - len(self.rows.pop(key).marks)
