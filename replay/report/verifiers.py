"""What each verifier cost, what it alone caught, and what cancelling it would do."""

from typing import Any

from ave_adapters.plain_text import amount, plural
from replay.report import lenience
from replay.report.figures import LEAST_LABELS, rate_of

Row = dict[str, Any]


def verifier_rows(totals: Row, closing: Row, from_s: float | None) -> list[Row]:
    """The dearest first. One that has left, and did nothing in the period, is left out."""
    rows, spells = [], lenience.lenient_spells(closing["stretches"])
    for name, about in closing["verifiers"].items():
        checks, stretches = totals["verifiers"][name], closing["stretches"].get(name, [])
        if not (about["available"] or checks["runs"] or checks["offered_size"]):
            continue
        spell = spells.get(name)
        in_period = spell and (from_s is None or spell["to_s"] is None or spell["to_s"] >= from_s)
        alone = _alone(checks)
        rows.append(
            {
                "verifier_id": name,
                "kind": about["kind"],
                "checks": checks["runs"],
                "spent": checks["spent"],
                "every_check": None if about["kind"] == "human" else checks["spent"] + _spared(checks, about),
                "rejections": checks["rejections"],
                "alone": alone,
                "cancelling": _cancelling(name, checks, alone, closing["verifiers"]),
                "lenient": spell if in_period else None,
                "history": lenience.history(stretches, from_s),
            }
        )
    return sorted(rows, key=lambda row: -row["spent"])


def _spared(checks: Row, about: Row) -> float:
    """What the candidates that it did not check would have cost, at the price of those that it did."""
    price = checks["spent"] / checks["run_size"] if checks["run_size"] > 0 else about["cost"]
    return price * max(checks["offered_size"] - checks["seen_size"], 0.0)


def _alone(checks: Row) -> Row:
    """A person's rejection confirms a catch. The share of defects among the others comes from their audits."""
    lone, confirmed = max(checks["lone"], 0), max(checks["lone_confirmed"], 0)
    unconfirmed, audited = max(lone - confirmed, 0), rate_of(checks["lone_audits"])
    unopposed = min(max(checks["lone_unopposed"], 0), lone)
    row = {"rejections": lone, "unopposed": unopposed, "labels": confirmed + audited.labels}
    if not lone:
        return row | {"defects": 0.0, "interval": None, "text": "Nothing: it made no rejection alone."}
    made = f"It alone rejected {lone:,}" + (f" ({unopposed:,} that no other saw)" if unopposed else "")
    if audited.rate is not None and audited.interval is not None:
        defects, low, high = (confirmed + unconfirmed * share for share in (audited.rate, *audited.interval))
    elif confirmed >= unconfirmed:  # people have settled most of them, and the rest may go either way
        defects, low, high = confirmed, confirmed, lone
    else:
        lack = f", and people confirmed {confirmed:,}; too few audits of the rest" if confirmed else "; too few audits"
        text = f"{made}{lack} ({audited.labels} of the {LEAST_LABELS} needed) to say how many were defects."
        return row | {"defects": None, "interval": None, "text": text}
    text = f"{made}, among them {_estimate(defects, [low, high], 'defect')}."
    return row | {"defects": defects, "interval": [low, high], "text": text}


def _estimate(count: float, interval: list[float], noun: str) -> str:
    low, high = map(round, interval)
    return plural(low, noun) if low == high else f"about {plural(round(count), noun)} ({low:,} to {high:,})"


def _sole_validators(name: str, verifiers: dict[str, Row]) -> list[str]:
    others = {
        each for other, row in verifiers.items() if other != name and row["available"] for each in row["validators"]
    }
    return [each for each in verifiers[name]["validators"] if each not in others]


def _cancelling(name: str, checks: Row, alone: Row, verifiers: dict[str, Row]) -> Row:
    """If nothing took its place. AVE would ask another verifier, at a cost, and that one would catch some."""
    saves = f"Saves {amount(checks['spent'])}"
    if not checks["runs"]:
        text = "It was not used."
    elif not any(about["available"] for other, about in verifiers.items() if other != name):
        text = f"{saves}, but it is the only verifier: every candidate would then need a person."
    elif not alone["rejections"]:
        text = f"{saves}. In {plural(checks['runs'], 'check')} it rejected nothing alone; a floor may still need it."
    elif alone["interval"] is None:
        text = f"{saves}, and lets up to {plural(alone['rejections'], 'rejected candidate')} through; too few audits."
    else:
        more = _estimate(alone["defects"], alone["interval"], "more defect")
        text = f"{saves}, and lets through {more}, unless another verifier steps in."
    if sole_validators := _sole_validators(name, verifiers):
        text += f" No other verifier runs {', '.join(sole_validators)}."
    figures = {"saves": checks["spent"], "more_defects": alone["defects"], "interval": alone["interval"]}
    return figures | {"sole_validators": sole_validators, "text": text}
