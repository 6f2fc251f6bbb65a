"""What became of each attempt and candidate in the end, from the pool's records of settled work."""

from dataclasses import dataclass

from ave_core.records import CandidateStatus, Case, Unit, known_bad
from ave_core.shadow import settled


@dataclass(slots=True)
class Fate:
    """A candidate that has had its final recommendation."""

    id: str
    work_unit_id: str
    attempt: int | None
    """None where AVE did not advise it."""
    status: CandidateStatus
    p_defect: float
    rejections: dict[str, bool]
    """Whether each verifier that gave a verdict, in time or not, rejected it."""
    probe: bool
    drawn: bool
    """For an audit."""
    audited: bool
    known_bad: bool

    @property
    def accepted(self) -> bool:
        return self.status is CandidateStatus.ACCEPTED

    @property
    def judged(self) -> bool:
        return self.status is not CandidateStatus.WITHDRAWN


class Facts:
    """It keeps only the work units in `wanted`, to which the caller adds as it goes."""

    def __init__(self) -> None:
        self.wanted: set[str] = set()
        self.fates: dict[str, Fate] = {}
        self.audit_chances: dict[str, float] = {}
        self.ended_units: set[str] = set()
        self.unadvised_units: set[str] = set()
        """Those that someone other than the advised workers took on."""
        self._first: dict[tuple[str, int], str] = {}
        self._successors: dict[str, str] = {}

    def written(self, key: str, value: bytes) -> None:
        """Takes one write to the pool's history. A later one about the same candidate replaces it."""
        if key.startswith("u") and key[1:] not in self.wanted:
            return
        record = settled(key, value)
        if isinstance(record, Unit):
            self.ended_units.add(record.id)
        elif record is not None and record.spec.work_unit_id in self.wanted:
            self._settled(record)

    def _settled(self, case: Case) -> None:
        unit_id, earlier = case.spec.work_unit_id, case.spec.supersedes
        attempt = None if case.attempt.propensity is None else case.attempt.number
        if attempt is not None:
            self._first[unit_id, attempt] = case.id
        elif earlier is not None:
            self._successors[earlier] = case.id
        else:
            self.unadvised_units.add(unit_id)
        rejections = {name: vote.rejects for name, vote in case.votes.items() if vote.rejects is not None}
        drawn = case.audit_propensity is not None
        audit = drawn, drawn and case.audit_good is not None, known_bad(case)
        self.fates[case.id] = Fate(
            case.id, unit_id, attempt, case.status, case.p_defect, rejections, case.probe, *audit
        )

    def of_attempt(self, work_unit_id: str, attempt: int) -> Fate | None:
        """Its candidate or, if that was superseded before it was judged, the successor that was."""
        fate = self.fates.get(self._first.get((work_unit_id, attempt), ""))
        seen = set()
        while fate is not None and not fate.judged and fate.id in self._successors and fate.id not in seen:
            seen.add(fate.id)
            fate = self.fates[self._successors[fate.id]]
        return fate
