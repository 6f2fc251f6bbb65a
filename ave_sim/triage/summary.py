"""A triage as columns for its table, as JSON and as text."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ave_adapters.plain_text import exact_percent, inset
from ave_adapters.tables.formats import as_text
from ave_adapters.tables.reading import DECISION, LABEL_NEXT, Source, own_columns
from ave_core.text import printable
from ave_sim.triage.triage import Side, Triage

GUARANTEE = (
    "This holds only if the labelled rows were drawn at random or by AVE. Labels on rows that somebody picked, "
    "such as the odd-looking ones, void it."
)
IDS_SHOWN = 5


def annotated(source: Source, result: Triage, label_next: Sequence[int], *, typed: bool) -> dict[str, Sequence[Any]]:
    """The table that was read, with the triage in three more columns. Those of an earlier triage are replaced."""
    original = (typed and source.table.typed) or source.table.columns
    stale = own_columns(source.table)
    columns = {heading: cells for heading, cells in original.items() if heading not in stale}
    place = {item: row for row, item in enumerate(result.matrix.items)}
    rows = np.array([place[item] for item in source.item_of_row])
    states = [result.accepted, result.rejected, result.open_rows]
    decisions = np.select(states, ["accept", "reject", "needs a person"], "labelled")
    rounded = np.where(result.open_rows, result.p_defect.round(4).clip(0.0001, 0.9999), 0.0)
    chances: list[Any] = [chance or None for chance in rounded[rows].tolist()]
    if not typed and source.table.delimiter == ";":
        chances = [as_text(chance).replace(".", ",") for chance in chances]
    ranks = {row: rank for rank, row in enumerate(label_next, 1)}
    return columns | {
        DECISION: decisions[rows].tolist(),
        "ave_p_defect" if "p_defect" in columns else "p_defect": chances,
        LABEL_NEXT: [ranks.get(row) for row in rows.tolist()],
    }


def report(result: Triage, label_next: Sequence[int]) -> dict[str, Any]:
    matrix = result.matrix
    return {
        "schema": "ave-triage-v1",
        "items": len(matrix.items),
        "labelled": int((~result.open_rows).sum()),
        "verifiers": [member.name for member in matrix.members],
        "features": list(matrix.features),
        "confidence": result.targets.confidence,
        "guarantee": GUARANTEE,
        "accept": _side(result, result.accepting),
        "reject": _side(result, result.rejecting),
        "needs_a_person": int(result.for_a_person.sum()),
        "pass_rate": vars(result.pass_rate) if result.pass_rate else None,
        "label_next": [matrix.items[row] for row in label_next],
        "warnings": result.warnings,
        "notes": list(matrix.notes),
    }


def _side(result: Triage, side: Side) -> dict[str, Any]:
    chances = result.p_defect[side.decided]
    return {
        "target": side.target,
        "items": len(chances),
        "p_defect": [float(chances.min()), float(chances.max())] if side.cut else None,
        "wrong_among_labels": side.cut.found if side.cut else None,
        "fewest_labels": side.fewest_labels,
        "looser": dict(zip(("target", "items"), side.looser, strict=True)) if side.looser else None,
    }


def summarise(name: str, found: dict[str, Any]) -> str:
    columns = ", ".join(f"{kind}: {len(found[kind])}" for kind in ("verifiers", "features") if found[kind])
    sections = [
        [f"{printable(name)}: {found['labelled']} of {found['items']} items are labelled ({columns})"],
        _decisions(found),
        _pass_rate(found),
        _advice(found),
        [f"Warning: {printable(warning)}." for warning in found["warnings"]],
        [f"Note: {printable(note)}." for note in found["notes"]],
    ]
    return "\n\n".join("\n".join(lines) for lines in sections if lines)


def _decisions(found: dict[str, Any]) -> list[str]:
    if not (unlabelled := found["items"] - found["labelled"]):
        return ["Every item has a label, so there is nothing to decide."]
    rows = [("", "items", "share", "")]
    for action, wrong in (("accept", "defective"), ("reject", "good")):
        side = found[action]
        promise = f"at most {exact_percent(side['target'])} of them are {wrong}" if side["items"] else ""
        rows.append((action, str(side["items"]), f"{side['items'] / unlabelled:.1%}", promise))
    rows.append(("needs a person", str(found["needs_a_person"]), f"{found['needs_a_person'] / unlabelled:.1%}", ""))
    return ["The unlabelled items", *inset("<>><", rows)]


def _pass_rate(found: dict[str, Any]) -> list[str]:
    if not (rate := found["pass_rate"]):
        return ["No item has a label yet, so none can be decided. Label rows drawn at random, such as those below."]
    if found["labelled"] == found["items"]:
        return [f"Pass rate: {rate['rate']:.1%}."]
    confidence = exact_percent(found["confidence"])
    return [
        f"Pass rate of all the items: {rate['rate']:.1%} ({rate['low']:.1%} to {rate['high']:.1%}).",
        f"The targets and the interval have {confidence} confidence. {found['guarantee']}",
    ]


def _advice(found: dict[str, Any]) -> list[str]:
    lines = []
    for action, option in (("accept", "--escape-target"), ("reject", "--false-reject-target")):
        side = found[action]
        if found["needs_a_person"] and not side["items"]:
            line = f"The labels cannot vouch for {action}ing anything at {exact_percent(side['target'])}."
            if looser := side["looser"]:
                line += f" With {option} {looser['target']:g} they would, for {looser['items']} items."
            elif found["labelled"] < 2 * side["fewest_labels"]:
                line += f" That takes at least {side['fewest_labels']} labels on items like those to be {action}ed."
            lines.append(line)
    if wanted := found["label_next"]:
        shown = ", ".join(printable(item) for item in wanted[:IDS_SHOWN]) + ", ..." * (len(wanted) > IDS_SHOWN)
        lines.append(f"The labels that would help most are numbered in {LABEL_NEXT}: {shown}")
        lines.append(f"Label as many as you can, in that order, in {printable(found['label_in'])}. Then triage again.")
    return lines
