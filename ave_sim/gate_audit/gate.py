"""The input of an audit: an IDKMesh vote document, or a recorded verdict matrix."""

import hashlib
import json
import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

from ave_adapters.files.documents import read_text, unique_keys
from ave_adapters.tables.formats import WORKBOOK_SUFFIXES
from ave_adapters.tables.layout import Layout
from ave_adapters.tables.matrices import MISSING, UNSPECIFIED, VERDICTS, Member, Verdicts
from ave_adapters.tables.reading import read_matrix
from ave_core import limits
from ave_core.errors import AveError
from ave_core.library import history

_Id = Annotated[str, msgspec.Meta(min_length=1, max_length=limits.NAME_CHARS)]


class _Candidate(msgspec.Struct):
    id: _Id
    ground_truth: Literal["accept", "reject"]
    probe: bool = False
    probe_kind: _Id | None = None


class _Verifier(msgspec.Struct):
    id: _Id
    verdicts: dict[str, Any]


class _Document(msgspec.Struct):
    gate_id: _Id
    evidence_class: Literal["synthetic", "observed"]
    candidates: Annotated[list[_Candidate], msgspec.Meta(min_length=1)]
    verifiers: Annotated[list[_Verifier], msgspec.Meta(min_length=1, max_length=limits.VERIFIERS)]
    quorum: Annotated[float, msgspec.Meta(ge=0, lt=1)] = 0.5


@dataclass(frozen=True)
class Gate:
    gate_id: str
    evidence_class: str
    quorum: float
    verdicts: Verdicts
    document: Any = None
    """The original parse, where the input was a vote document."""

    @cached_property
    def real(self) -> tuple[NDArray[np.int8], NDArray[np.bool_]]:
        """The votes and the truth without the probes, which count only as breaches."""
        keep = ~self.verdicts.probe
        return self.verdicts.votes[keep], self.verdicts.good[keep]

    @cached_property
    def digest(self) -> str:
        """SHA-256 of the document with sorted keys. A matrix is hashed as the document that it stands for."""
        document = self.document or self._as_document()
        return hashlib.sha256(json.dumps(document, sort_keys=True, separators=(",", ":")).encode()).hexdigest()

    def _as_document(self) -> dict[str, Any]:
        matrix = self.verdicts
        candidates = [
            {"id": item, "ground_truth": VERDICTS[good], **({"probe": True, "probe_kind": kind} if kind else {})}
            for item, good, kind in zip(matrix.items, matrix.good.tolist(), matrix.probe_kinds, strict=True)
        ]
        verifiers = [
            {"id": member.name, "verdicts": _given(matrix.items, column)}
            for member, column in zip(matrix.members, matrix.votes.T.tolist(), strict=True)
        ]
        head = {"gate_id": self.gate_id, "evidence_class": self.evidence_class, "quorum": self.quorum}
        return {**head, "candidates": candidates, "verifiers": verifiers}


def _given(names: Sequence[str], votes: list[int]) -> dict[str, str]:
    return {name: VERDICTS[vote] for name, vote in zip(names, votes, strict=True) if vote != MISSING}


def read_gate(path: Path, layout: Layout | None = None) -> Gate:
    """Reads a vote document, a table of verdicts, or a folder that holds one."""
    gate = _read_document(path) if _is_document(path) else _read_table(path, layout)
    cells, _ = gate.real
    if len(cells) < 2:
        raise AveError(f"{path} needs at least two labelled items that are not probes")
    if (silent := np.flatnonzero((cells == MISSING).all(axis=0))).size:
        raise AveError(f"{path}: {gate.verdicts.members[silent[0]].name!r} has verdicts only on probes")
    return gate


def _is_document(path: Path) -> bool:
    """One JSON object, where a table in JSON has one for each row."""
    if not path.is_file() or path.suffix.lower() in (*WORKBOOK_SUFFIXES, ".parquet", ".gz", ".zip"):
        return False
    text = read_text(path).lstrip()
    return text.startswith("{") and not re.search(r"}\s*[\r\n][\s\ufeff]*{", text)


def _read_table(path: Path, layout: Layout | None) -> Gate:
    matrix = read_matrix(path, layout)
    if not isinstance(matrix, Verdicts):
        raise AveError(f"{path} holds workers' outcomes; an audit needs verdicts.csv")
    matrix = matrix.known()
    heard = np.flatnonzero(matrix.answered.any(axis=0))
    if not heard.size:
        raise AveError(f"{path}: no verifier has a verdict or a score on a labelled item")
    if silent := [repr(member.name) for column, member in enumerate(matrix.members) if column not in heard]:
        note = f"left out, with no verdict on a labelled item: {', '.join(silent)}"
        matrix = matrix.only(heard).noting(note)
    place = path.resolve()
    name = place.name if path.is_dir() else place.parent.name if place.stem.casefold() == "verdicts" else place.stem
    return Gate(name or "gate", "observed", 0.5, matrix)


def _read_document(path: Path) -> Gate:
    try:
        parsed = json.loads(read_text(path), object_pairs_hook=unique_keys)
        document = msgspec.convert(parsed, _Document)
        return Gate(document.gate_id, document.evidence_class, document.quorum, _matrix(document), parsed)
    except json.JSONDecodeError as error:
        raise AveError(f"{path} is not valid JSON: {error}") from None
    except RecursionError:
        raise AveError(f"{path} is nested too deeply") from None
    except (ValueError, msgspec.ValidationError) as error:
        raise AveError(f"{path}: {error}") from None


def _refuse_repeats(what: str, names: list[str]) -> None:
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise ValueError(f"the {what} {name!r} appears {count} times")


def _matrix(document: _Document) -> Verdicts:
    candidates, items = document.candidates, [candidate.id for candidate in document.candidates]
    _refuse_repeats("candidate", items)
    _refuse_repeats("verifier", [verifier.id for verifier in document.verifiers])
    if re.search("[\ud800-\udfff]", "".join([*items, *(verifier.id for verifier in document.verifiers)])):
        raise ValueError("an id holds half of a surrogate pair, which is not text")
    for candidate in candidates:
        if candidate.probe and candidate.ground_truth == "accept":
            raise ValueError(f"the probe {candidate.id!r} should have ground_truth 'reject'")
        if candidate.probe_kind and not candidate.probe:
            raise ValueError(f"the candidate {candidate.id!r} has a probe_kind but is not a probe")
    return Verdicts(
        items=items,
        task_classes=[""] * len(items),
        members=[Member(verifier.id) for verifier in document.verifiers],
        cells=np.array([_column(verifier, items) for verifier in document.verifiers], dtype=np.int8).T,
        scores=np.full((len(items), len(document.verifiers)), np.nan),
        labelled=np.ones(len(items), dtype=bool),
        good=np.array([candidate.ground_truth == "accept" for candidate in candidates]),
        probe_kinds=[(candidate.probe_kind or UNSPECIFIED) if candidate.probe else "" for candidate in candidates],
        authors=[None] * len(items),
    )


def _column(verifier: _Verifier, items: list[str]) -> list[bool]:
    words = [verifier.verdicts.get(item) for item in items]
    if words.count("accept") + words.count("reject") < len(items):
        item, word = next(pair for pair in zip(items, words, strict=True) if pair[1] not in ("accept", "reject"))
        found = "no verdict" if word is None else f"the verdict {word!r:.60}"
        raise ValueError(f"the verifier {verifier.id!r} has {found} on {item!r}; it should be 'accept' or 'reject'")
    if len(verifier.verdicts) > len(items):
        stranger = min(verifier.verdicts.keys() - items)
        raise ValueError(f"the verifier {verifier.id!r} has a verdict on {stranger!r}, which is not a candidate")
    return [word == "accept" for word in words]


def audit_events(matrix: Verdicts, rows: NDArray[np.intp]) -> Iterator[dict[str, Any]]:
    """`GateAudit` events for some labelled rows."""
    names = [member.name for member in matrix.members]
    return history.audit_events(_audit_item(matrix, names, row) for row in rows.tolist())


def _audit_item(matrix: Verdicts, names: Sequence[str], row: int) -> dict[str, Any]:
    """Scores go as they were recorded, and not as the votes that the audit cut them into."""
    scores = zip(names, matrix.scores[row].tolist(), strict=True)
    optional = {
        "task_class": matrix.task_classes[row],
        "probe": bool(matrix.probe_kinds[row]),
        "scores": {name: score for name, score in scores if not math.isnan(score)},
        "features": matrix.features_of(row),
    }
    return {
        "item_id": matrix.items[row],
        "good": bool(matrix.good[row]),
        "verdicts": _given(names, matrix.cells[row].tolist()),
        **{name: value for name, value in optional.items() if value},
    }
