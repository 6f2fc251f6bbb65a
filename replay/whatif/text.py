"""A what-if report for a terminal."""

from collections.abc import Iterator

from ave_adapters.plain_text import indent, show, table, wrapped
from replay.whatif.measures import Report

_MOST_LISTED = 10
_LEAST_SHIFT = 0.005
_MOVES = {
    "accept": "accepted",
    "reject": "rejected",
    "escalate": "sent to a human",
    "ask": "checked further",
    "withdraw": "withdrawn",
}


def render(report: Report) -> str:
    span = f"offsets {report['from_offset']} to {report['to_offset']}"
    parts = [[f"What if pool {show(report['pool'])} had run {show(report['policy'])}, {span}", *indent(_head(report))]]
    if report["story"] is not None:
        parts.append(list(_story(report["story"])))
    else:
        parts += [
            list(_draws("Workers", "attempt", report["workers"])),
            list(_draws("Verifiers, at the first draw of each stage", "check", report["verifiers"])),
            list(_rulings(report["rulings"])),
            list(_defects(report["rulings"]["known_defects"])),
        ]
    notes = "" if report["story"] is not None else " Brackets hold 95% intervals, and ESS is the effective sample size."
    parts.append(wrapped(report["limits"] + notes))
    return "\n\n".join("\n".join(part) for part in parts if part)


def _head(report: Report) -> Iterator[str]:
    settings = report["settings"].items()
    changes = [f"{name} {_setting(pair['logged'])} -> {_setting(pair['other'])}" for name, pair in settings]
    changes += [f"without {show(name)}" for name in report["without"]]
    yield from wrapped(", ".join(changes) or "It is the policy in force at the end of the range.")
    if report["left_out_inputs"]:
        yield f"{report['left_out_inputs']:,} inputs of the range are left out, since another release decided them."
    if report["strangers"]:
        yield f"No worker or verifier of this pool has the id {show(report['strangers'])}."
    if report["unseen"]:
        yield f"The log cannot answer for what acts through queues, prices or learning: {show(report['unseen'])}."


def _setting(value: object) -> str:
    return "unlimited" if value is None else f"{value:g}" if isinstance(value, float) else show(value)


def _draws(title: str, each: str, part: Report) -> Iterator[str]:
    yield f"{title}: {part['moved']:,.0f} of {part['draws']:,} draws would be expected to differ"
    if part.get("unrouted"):
        yield f"  {part['unrouted']:,} further attempts would have waited, for want of a worker or a budget."
    shifts = sorted(part["shares"].items(), key=lambda item: -abs(item[1]["other"] - item[1]["logged"]))
    rows = [
        [name, f"{pair['logged']:.1%}", f"{pair['other']:.1%}"]
        for name, pair in shifts[:_MOST_LISTED]
        if abs(pair["other"] - pair["logged"]) >= _LEAST_SHIFT
    ]
    if rows:
        rows.append(["(mean cost)", part["mean_cost"]["logged"], part["mean_cost"]["other"]])
        yield from indent(table(["share of draws", "logged", "what-if"], rows))
    yield from indent(_estimates(each, part))


def _rulings(part: Report) -> Iterator[str]:
    moves = [move for move in part["moves"] if move["logged"] != move["other"]]
    differing = sum(move["candidates"] for move in moves)
    yield f"Rulings, on the verdicts that were logged: {differing:,} of {part['candidates']:,} would differ"
    for move in moves:
        yield f"  {move['candidates']:,} {_MOVES[move['logged']]} would be {_MOVES[move['other']]}"
    if any(part["floors"].values()):
        yield "  Floors: {raised:,} raised, {lowered:,} lowered".format(**part["floors"])
    if (audits := part["expected_audits"])["logged"] != audits["other"]:
        yield f"  Audits expected: {audits['logged']:,.0f} -> {audits['other']:,.0f}"
    if unknown := sum(move["candidates"] for move in moves if move["other"] in ("ask", "escalate")):
        yield f"  The log cannot answer for {unknown:,}, whose further review never took place. Each counts both ways."
    yield from indent(_estimates("candidate", part))


def _estimates(each: str, part: Report) -> Iterator[str]:
    rows = [
        [
            one["outcome"],
            *(_bounds(one[column]) for column in ("logged", "self_normalised", "doubly_robust")),
            _bounds(one["change"], "+"),
            f"{one['effective_sample_size']:,.0f}",
        ]
        for one in part["estimates"]
        if not one["cannot_answer"]
    ]
    if rows:
        yield from table([f"% of {each}s", "logged", "self-normalised", "doubly robust", "change", "ESS"], rows)
    for one in part["estimates"]:
        if one["cannot_answer"]:
            yield f'The log cannot answer for "{one["outcome"]}": {one["cannot_answer"]}.'
    for why, count in part["left_out"].items():
        yield f"Left out: {count:,}, since {why}."


def _bounds(bounds: Report, sign: str = "") -> str:
    least, most, low, high = (f"{100 * end:{sign}z.1f}" for end in (*bounds["estimate"], *bounds["interval"]))
    return f"{least if least == most else f'{least} to {most}'} [{low}, {high}]"


def _defects(verdicts: list[Report]) -> Iterator[str]:
    escaped = [one for one in verdicts if one["logged"] == "accept"]
    if not verdicts:
        return
    stopped, again = (sum(one["other"] == action for one in escaped) for action in ("reject", "accept"))
    yield (
        f"Known escapes, from audits and incidents: {len(escaped):,}, of which {stopped:,} stopped, {again:,} accepted"
        f" again, and {len(escaped) - stopped - again:,} that the log cannot answer"
    )
    if len(verdicts) > len(escaped):
        yield f"  {len(verdicts) - len(escaped):,} known defects that were rejected would be accepted."
    differing = [one for one in verdicts if one["logged"] != one["other"]]
    differing.sort(key=lambda one: one["other"] not in ("accept", "reject"))
    yield from indent(map(_verdict, differing[:_MOST_LISTED]))
    if len(differing) > _MOST_LISTED:
        yield f"  and {len(differing) - _MOST_LISTED:,} more, which --json lists"


def _verdict(one: Report) -> str:
    name, logged, other = show(one["candidate_id"]), _MOVES[one["logged"]], _MOVES[one["other"]]
    if logged == other:
        return f"{name}: was {logged}, and would be under this policy too, on the same verdicts"
    said = f"{name}: was {logged}, and would be {other} at offset {one['offset']}"
    if one["other"] == "escalate":
        return f"{said}; the log cannot answer what they would have decided"
    if one["other"] != "ask":
        return said
    if late := {verifier: word for verifier, word in one["asks"].items() if word}:
        return f"{said}; the log cannot answer how that would have ended, but holds a verdict from {show(late)}"
    return f"{said}; the log cannot answer, since {show(list(one['asks']) or 'that check')} never ran on it"


def _story(story: Report) -> Iterator[str]:
    rows = []
    for step in story["steps"]:
        draw = step["draw"]
        odds = [f"{draw[side].get(draw['chosen'], 0.0):.3f}" for side in ("logged", "other")] if draw else []
        again = f"{draw['chosen']} {' -> '.join(odds)}" if draw else ""
        if step["kind"] == "route":
            other = f"most likely {max(draw['other'], key=draw['other'].get)}" if draw["other"] else "wait"
            other = draw["chosen"] if odds[0] == odds[1] else other
            rows.append([step["offset"], f"attempt {step['attempt']}", draw["chosen"], other, again])
        else:
            rows.append([step["offset"], step["candidate_id"], _action(step["logged"]), _action(step["other"]), again])
    yield from table(["offset", "about", "logged", "what-if", "chance of the logged pick"], rows)
    for one in story["candidates"]:
        yield ""
        yield _verdict(one)
        yield from indent(map(show, one["reasons"]))


def _action(side: Report) -> str:
    return f"{side['action']} {', '.join(side['verifier_ids'])}".rstrip() + f" (floor {side['floor']})"
