"""The gate's standing in sentences, for `ave state`, `ave check`, the dashboard and the evidence topic."""

from datetime import UTC, datetime, timedelta
from typing import Any

from msgspec.structs import asdict

from ave_core.model.gate.watch import Change

_EPOCH = datetime.fromtimestamp(0, UTC)
_COUNTS = "{observed} of the last {trials} {what}, where {expected:.1f} were expected"
_VERDICTS, _DEFECTS = (
    _COUNTS.replace("{what}", "verdicts were rejections"),
    _COUNTS.replace("{what}", "labels were defects"),
)
_SIGNS = {
    "lenient": "{subject} rejects much less than it did: " + _VERDICTS,
    "harsh": "{subject} rejects much more than it did: " + _VERDICTS,
    "lapse": "{subject} has gone lenient: over {trials} verdicts it kept passing work that looks defective",
    "misses": "work that {subject} passed has got worse: " + _DEFECTS,
    "slump": "work by {subject} is rejected much more than it was: " + _VERDICTS,
    "worker": "work by {subject} has got worse: " + _DEFECTS,
    "escapes": "work that looks safe has got worse: " + _DEFECTS,
    "false_rejects": "work that looks defective has got better: " + _COUNTS.replace("{what}", "labels were good"),
}
_WORTH_SAYING = 0.02


def percent(share: float) -> str:
    return f"{100 * share:.3g}%"


def target_name(side: str, scope: str, target: float) -> str:
    whose = "" if scope == "pool" else f" for {scope} risk work"
    return f"the {'escape' if side == 'accept' else 'false reject'} target of {percent(target)}{whose}"


def what_changed(change: Change, origin_s: float | None) -> str:
    found = _SIGNS[change.sign].format(**asdict(change))
    when = (
        "" if origin_s is None else f", on {_EPOCH + timedelta(seconds=origin_s + change.began_s):%Y-%m-%d %H:%M} UTC"
    )
    return f"{found}. It began near candidate {change.began_candidate}{when}"


def standing(row: dict[str, Any]) -> str:
    """What one target's row of the report means."""
    side, target = row["side"], target_name(row["side"], row["scope"], row["target"])
    can = f"AVE can {side} {row['share']:.0%} of the work alone"
    if row["from_past_work"]:
        can += ", if it is like the past work and every verifier is asked"
    first = {
        "learning": f"With {row['labels']:.0f} labels, AVE cannot yet {side} work alone and hold {target}.",
        "out_of_reach": f"AVE cannot {side} work alone and hold {target}: even the safest tenth of it would be "
        f"wrong about {percent(row['safest_rate'] or 0.0)} of the time, by what people have answered.",
        "over": f"AVE has probably gone over {target}, and has tightened to get back within it. For now {can}.",
        "unanswered": f"{row['unanswered']} audits are unanswered, so autonomy is winding down. At {target}, {can}.",
        "holding": f"At {target}, {can}.",
    }[row["status"]]
    return " ".join([first, *_remedies(row)])


def _remedies(row: dict[str, Any]) -> list[str]:
    lines = []
    if row["more_labels"] and row["share_with_more_labels"] is None:
        lines.append(
            f"It needs at least {row['more_labels']} more, from escalations or from a gate audit of past work."
        )
    elif row["more_labels"]:
        lines.append(
            f"About {row['more_labels']:,} more labels would raise that to {row['share_with_more_labels']:.0%}, "
            f"and no number of labels to more than about {row['within_reach']:.0%}."
        )
    gain = (row["share_with_new_verifier"] or 0.0) - (row["within_reach"] or 0.0)
    if row["side"] == "accept" and gain > _WORTH_SAYING:
        lines.append(
            f"A {row['missing_kind']} that caught half of the defects that today's verifiers pass would bring "
            f"{row['share_with_new_verifier']:.0%} within reach."
        )
    return lines
