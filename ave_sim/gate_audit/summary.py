"""An audit as text."""

from ave_adapters.plain_text import exact_percent, figure, inset
from ave_core.text import printable
from ave_sim.gate_audit.measures import MOST_VOTES, accepts_needed
from ave_sim.gate_audit.panels import MOST_BUDGETS
from ave_sim.gate_audit.report import Audit

PAIRS_SHOWN = 5
_SPARSE = (
    "  Where verdicts are absent, a panel needs the same share of the votes cast. An item that none of it answered",
    "  scores as with no panel.",
)


def summarise(audit: Audit) -> str:
    gate, (_, good) = audit.gate, audit.gate.real
    probes = f", {audit.probes['total']} probes" if audit.probes else ""
    sections = [
        [
            f"{printable(gate.gate_id)} ({gate.evidence_class}): {len(audit.names)} verifiers, {len(good)} items "
            f"({good.sum()} good, {(~good).sum()} defective){probes}"
        ],
        _panel(audit),
        _verifiers(audit),
        _pairs(audit),
        _blind_spot(audit),
        _probes(audit),
        _best_panels(audit),
        [f"Warning: {printable(warning)}." for warning in audit.warnings(intervals=True)],
    ]
    return "\n\n".join("\n".join(lines) for lines in sections if lines)


def _votes(value: float | str | None) -> str:
    if isinstance(value, str):
        return value
    return f"{MOST_VOTES}+" if value is not None and value >= MOST_VOTES else figure(value)


def _panel(audit: Audit) -> list[str]:
    panel, size = audit.panel, len(audit.names)

    def interval(name: str) -> str:
        bounds = audit.uncertainty[name]
        if not bounds or bounds["ci_low"] is None or bounds["point"] is None:
            return ""
        return f"{_votes(bounds['ci_low'])} to {_votes(bounds['ci_high'])}"

    correlation = "mean_pairwise_error_correlation"
    rows = [
        ("", "", f"{exact_percent(audit.confidence)} interval"),
        ("nominal votes", str(size), ""),
        ("effective votes", _votes(panel["effective_votes"]), interval("effective_votes")),
        ("ceiling, with more like these", _votes(panel["effective_votes_ceiling"]), ""),
        ("error", figure(panel["error"]), interval("panel_error")),
        ("defects accepted", figure(panel["false_accept_rate"]), ""),
        ("good work rejected", figure(panel["false_reject_rate"]), ""),
        ("mean accuracy", figure(panel["mean_verifier_accuracy"]), interval("mean_verifier_accuracy")),
        ("mean error correlation", figure(panel[correlation]), interval(correlation)),
    ]
    rule = f"{accepts_needed(audit.quorum, size)} of {size} votes"
    if any(row["missing"] for row in audit.verifiers):
        rule = f"more than {exact_percent(audit.quorum)} of the votes cast"
    return [f"The whole panel, accepting on {rule}", *inset("<><", rows)]


def _verifiers(audit: Audit) -> list[str]:
    cuts = "accepts a score of" if audit.gate.verdicts.graded else ""
    rows = [("verifier", "family", "cost", "accuracy", "defects accepted", "good rejected", "missing", cuts)]
    rows += [
        (
            row["id"],
            row["family"],
            f"{row['cost']:g}",
            figure(row["accuracy"]),
            figure(row["false_accept_rate"]),
            figure(row["false_reject_rate"]),
            str(row["missing"]),
            f"{cut['score']:.4g} or {'more' if cut['higher_is_better'] else 'less'}" if (cut := row["cut"]) else "",
        )
        for row in sorted(audit.verifiers, key=lambda row: -row["accuracy"])
    ]
    return ["Each verifier", *inset("<<>>>>><", rows)]


def _pairs(audit: Audit) -> list[str]:
    rows = [
        (pair["verifier_a"], pair["verifier_b"], figure(pair["phi_error"]), str(pair["joint_error_count"]))
        for pair in audit.pairs(most_correlated=PAIRS_SHOWN)
    ]
    heading = ("verifier", "with", "correlation", "shared errors")
    return ["Most often wrong together", *inset("<<>>", [heading, *rows])] if rows else []


def _blind_spot(audit: Audit) -> list[str]:
    if not (spot := audit.blind_spot):
        return []
    return [
        "Shared blind spot",
        f"  {spot['missed']} of {spot['defects']} defects got past every verifier: {spot['rate']:.1%} "
        f"(95% interval {spot['ci_low']:.1%} to {spot['ci_high']:.1%}).",
        f"  Independent verifiers would all miss {spot['rate_if_independent']:.2%}.",
    ]


def _probes(audit: Audit) -> list[str]:
    if not audit.probes:
        return []
    rows = [(kind, str(tally["total"]), str(tally["breached"])) for kind, tally in audit.probes["by_kind"].items()]
    lenient = [f"{row['id']} {row['probes_accepted']}" for row in audit.verifiers if row["probes_accepted"]]
    by_verifier = [printable(f"  Accepted by: {', '.join(lenient)}.")] if lenient else []
    return ["Probes", *inset("<>>", [("kind", "sent", "breached"), *rows]), *by_verifier]


def _best_panels(audit: Audit) -> list[str]:
    best = audit.best_panels
    if not best["choices"]:
        return ["No verifier fits the budget."]
    rows = [("", "budget", "in-sample", "held-out", "accept on", "panel")]
    rows += [
        (
            "*" if row["enough"] else "",
            f"{row['budget']:g}",
            figure(row["loss"]),
            f"{row['held_out_loss']:.3f} ± {row['held_out_standard_error']:.3f}",
            f"{row['accepts_needed']} of {len(row['verifier_ids'])}",
            ", ".join(row["verifier_ids"]),
        )
        for row in best["choices"]
    ]
    gaps = "" if audit.budgets or len(best["choices"]) == MOST_BUDGETS else " (other budgets buy nothing better)"
    advice = "No panel clearly beats that on held-out items."
    if any(row["enough"] for row in best["choices"]):
        advice = "* is the least budget within one standard error of the best held-out figure."
    measure = "error" if audit.escape_cost == 1 else f"loss, with an escape as {audit.escape_cost:g} false rejects"
    return [
        f"The best panel {'' if best['exhaustive'] else 'found '}at each budget, by {measure}{gaps}",
        *inset("<>>>><", rows),
        "  In-sample figures flatter: the same items chose the panel. Expect the held-out ones",
        f"  ({best['folds']}-fold cross-validation of the choice, ± one standard error).",
        f"  With no panel, accepting everything scores {best['loss_accepting_all']:.3f} "
        f"and rejecting everything {best['loss_rejecting_all']:.3f}.",
        *(_SPARSE if any(row["missing"] for row in audit.verifiers) else ()),
        f"  {advice}",
    ]
