"""The labels that the model is fitted to. Each was collected with a known probability."""

from collections.abc import Mapping, Sequence

import numpy as np
from msgspec import Struct

from ave_core.exact import log
from ave_core.fleet import VerifierState
from ave_core.model import constants
from ave_core.model.items import NO_VERDICT, Items, Labels
from ave_core.records import Features

MOST_ROWS = 3000
MOST_VERDICTS = 60_000
_OUTDATED = -1


class Answer(Struct, array_like=True, gc=False):
    verifier_id: str
    epoch: int
    rejects: bool | None
    score: float | None = None
    kin: bool = False


class Row(Struct, array_like=True, gc=False):
    """An item whose truth is known."""

    task_class: str | None
    good: bool
    answers: list[Answer]
    serial: int = 0
    probe: bool = False
    propensity: float | None = None
    """None for a gate audit, which is a sample of its own."""
    worker_id: str | None = None
    lead: float = 1.0
    features: Features | None = None


class Ledger(Struct):
    """Changes wait in `pending` and are applied together, so that a refit serves many decisions."""

    rows: dict[str, Row] = {}
    pending: dict[str, Row | None] = {}
    serial: int = 0
    levels: list[tuple[str | None, float]] = []
    """Each labelled class's odds of a defect by the workers' records, when the rows were last changed."""
    answered: float = 1.0
    """The share of escalations that people had answered by then."""

    def put(self, key: str, row: Row | None) -> None:
        """Adds or replaces a row; None removes it."""
        if row is not None:
            earlier = self.rows.get(key) or self.pending.get(key)
            self.serial += earlier is None
            row.serial = self.serial if earlier is None else earlier.serial
        self.pending[key] = row

    def put_together(self, rows: dict[str, Row]) -> None:
        """Adds rows that are all of one age, as a gate audit's are."""
        self.serial += min(len(rows), constants.REFRESH[1])
        for key, row in rows.items():
            row.serial = self.serial
            self.pending[key] = row

    def outdate(self, verifier_id: str) -> None:
        """Files a verifier's answers so far as an earlier version's."""
        for row in [*self.rows.values(), *filter(None, self.pending.values())]:
            for answer in row.answers:
                if answer.verifier_id == verifier_id:
                    answer.epoch = _OUTDATED

    def apply_pending(self) -> None:
        for key, row in self.pending.items():
            if row is None:
                self.rows.pop(key, None)
            else:
                self.rows[key] = row
        self.pending.clear()
        count, verdicts = len(self.rows), sum([len(row.answers) for row in self.rows.values()])
        for key in list(self.rows):
            if count <= MOST_ROWS and verdicts <= MOST_VERDICTS:
                break
            count, verdicts = count - 1, verdicts - len(self.rows.pop(key).answers)


def is_due(fresh: float, seen: int) -> bool:
    """Whether so much fresh evidence, on top of what decisions have seen, is worth a refit."""
    share, most = constants.REFRESH
    return fresh > share * seen or fresh >= most


def items_of(rows: Sequence[Row], verifiers: Mapping[str, VerifierState], levels: Mapping[str | None, float]) -> Items:
    """The rows as columns, with the answers of registered verifiers only."""
    answers = [answer for row in rows for answer in row.answers]
    slots = {name: verifier.slot for name, verifier in verifiers.items()}
    slot = np.array([slots.get(answer.verifier_id, -1) for answer in answers], dtype=np.intp)
    known = slot >= 0
    epochs = np.array([verifier.epoch for verifier in verifiers.values()], dtype=np.intp)
    votes = [NO_VERDICT if answer.rejects is None else int(answer.rejects) for answer in answers]
    return Items(
        classes=[row.task_class for row in rows],
        workers=[row.worker_id for row in rows],
        features=[row.features or {} for row in rows],
        prior=log(np.array([levels.get(row.task_class, 1.0 / constants.FIRST_ODDS[0]) * row.lead for row in rows])),
        item=np.repeat(np.arange(len(rows)), np.array([len(row.answers) for row in rows], dtype=np.intp))[known],
        slot=slot[known],
        rejects=np.array(votes, dtype=np.intp)[known],
        score=np.array([np.nan if answer.score is None else answer.score for answer in answers], dtype=float)[known],
        kin=np.array([answer.kin for answer in answers], dtype=bool)[known],
        former=np.array([answer.epoch for answer in answers], dtype=np.intp)[known] != epochs[slot[known]],
    )


def labels_of(rows: Sequence[Row], fading: bool, answered: float) -> Labels:
    serials = np.array([row.serial for row in rows], dtype=float)
    age = (serials.max(initial=0.0) - serials) * fading / constants.MEMORY
    weight, propensity = 1.0 / (1.0 + age * age), np.array([row.propensity or np.nan for row in rows])
    propensity[propensity == 1.0] = answered
    return Labels(np.array([not row.good for row in rows], dtype=bool), weight, propensity)
