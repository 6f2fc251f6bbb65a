"""Weighs each verdict against the others on its candidate, to rank the verifiers and to notice a lapse."""

from ave_core.exact import with_odds
from ave_core.model import constants
from ave_core.model.belief import Node, Verdict
from ave_core.model.model import Model
from ave_core.model.panel import kin_of
from ave_core.records import Case


def compare_verdicts(model: Model, case: Case) -> bool:
    """Weighs each verdict against the others. True where a verifier has lapsed, and decisions have yet to hear."""
    panel, alarming = model.panel, False
    node = _belief_in(model, case)
    case.belief = belief = with_odds(case.prior, node.ratio)
    if (heard := len(node.verdicts)) >= constants.STUDIES.narrowest:
        against = sum([verdict.rejects for verdict in node.verdicts])
        model.evidence.wide_panels += 1
        model.evidence.wide_splits += 2.0 * against * (heard - against) / (heard * (heard - 1))
    for verdict in node.verdicts:
        slot, rejects, alarm, catch = verdict.slot, verdict.rejects, verdict.alarm, verdict.catch
        trust, (usual_alarm, usual_catch) = model.evidence.trust[panel.verifiers[slot].id], panel.overall[slot]
        by_others = _without(verdict, belief)
        rejection = by_others * catch + (1.0 - by_others) * alarm
        # Fisher's score and information for each of its rates, in the units of one labelled verdict.
        unit = 1.0 / (rejection * (1.0 - rejection))
        on_good = (1.0 - by_others) * (1.0 - by_others) * alarm * (1.0 - alarm) * unit
        on_defects = by_others * by_others * catch * (1.0 - catch) * unit
        standing = trust.standing
        standing.on_good = standing.on_good.plus(on_good, on_good * usual_alarm + (1.0 - belief) * (rejects - alarm))
        standing.on_defects = standing.on_defects.plus(
            on_defects, on_defects * usual_catch + belief * (rejects - catch)
        )
        if model.on["fading"]:
            trust.watch(_lapse_ratio(model, verdict, _believed(model, case, verdict, belief)))
            alarming = alarming or standing.lapse_odds > 1.0 + 4.0 * trust.seen.lapse_odds
    return alarming


def watch_label(model: Model, case: Case, good: bool) -> None:
    """Adds what the truth says of a lapse beyond what the verdicts said, which is fair however it was selected."""
    if case.belief is not None and model.on["fading"]:
        node = _belief_in(model, case)
        for verdict in node.verdicts:
            counted = _lapse_ratio(model, verdict, _believed(model, case, verdict, with_odds(case.prior, node.ratio)))
            trust = model.evidence.trust[model.panel.verifiers[verdict.slot].id]
            trust.watch(_lapse_ratio(model, verdict, float(not good)) / counted)


def _belief_in(model: Model, case: Case) -> Node:
    panel = model.panel
    answers = panel.heard(case, model.verifiers, panel.quarantined)
    return panel.belief(case.task_class, kin_of(case, model.workers, panel), answers)


def _without(verdict: Verdict, belief: float) -> float:
    """The belief with one verdict taken out."""
    alarm, catch = verdict.alarm, verdict.catch
    return with_odds(belief, alarm / catch if verdict.rejects else (1.0 - alarm) / (1.0 - catch))


def _believed(model: Model, case: Case, verdict: Verdict, belief: float) -> float:
    """The belief by the other verdicts. Later ones count only as far as agreement is believed."""
    earlier = with_odds(case.prior, verdict.ratio)
    return earlier + model.panel.agreement * (_without(verdict, belief) - earlier)


def _lapse_ratio(model: Model, verdict: Verdict, p_defect: float) -> float:
    """How much likelier the verdict is from a lapsed verifier than from a sound one."""
    slot, alarm, catch = verdict.slot, verdict.alarm, verdict.catch
    edge = p_defect * max(min((catch - alarm) / (1.0 - model.panel.discount[slot]), 0.99 - alarm), 0.0)
    # A verifier that is only somewhat worse than its record is for the labels to find.
    sound, lapsed = alarm + edge * constants.LAPSE_LOSS, alarm + edge * (1.0 - constants.LAPSE_LOSS)
    return lapsed / sound if verdict.rejects else (1.0 - lapsed) / (1.0 - sound)
