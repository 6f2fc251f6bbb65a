"""A candidate's next step. The engine, the hooks, explain and what-if all ask here."""

from ave_core.decide import autonomy, rules
from ave_core.decide.decisions import Belief, Step
from ave_core.decide.planner import FixedQuorum, LeastLoss
from ave_core.decide.situation import Situation
from ave_core.decide.stage import merit
from ave_core.decide.tally import Tally
from ave_core.model.model import Model
from ave_core.records import Case, Side


def next_step(case: Case, situation: Situation, model: Model, replacing: bool = False) -> Step:
    """With `replacing`, a verifier has failed to answer, and another may take its place within the stage."""
    tally = Tally(model, case)
    filling = replacing or bool(case.waits_on)
    same_stage = case.stage > 0 and (filling or bool(case.escalation))
    stage_under_way = bool(tally.pending) and case.stage > 0 and not filling
    if forced := rules.forced_step(case, model):
        step = forced
    elif stage_under_way and not tally.rejecters:
        step = Step("wait")
    else:
        left = _stages_left(case, situation, model)
        quorum = LeastLoss if model.on["evidence_quorum"] else FixedQuorum
        planner = quorum(case, tally, situation, model, max(left, 1) if same_stage else left)
        step = planner.while_under_way() if stage_under_way else planner.plan()
        if step.action in ("accept", "reject", "escalate"):
            step = autonomy.last_word(case, step, tally.p_defect, _open_to(case, tally, model), situation, model)
        step = rules.permitted(case, step, tally.rejecters, model)
    if step.action == "wait" and tally.pending and case.waits_on:  # the stage is short of those with no free slot
        step.waits_on = tuple([name for name in case.waits_on if not model.verifiers[name].has_room()])
    if case.features_note and step.action != "wait" and not forced:
        step.reasons.insert(len(step.reasons) - (step.action == "escalate"), case.features_note)
    if stage_under_way and step.action == "wait":
        step.belief = Belief(case.p_defect, 0, 0.0)  # the verdicts are weighed together, once the stage is in
    else:
        step.belief = _belief(tally, step.action not in ("ask", "wait"))
    step.same_stage = same_stage
    if situation.explain:
        step.working = _working(case, tally, step, model)
    return step


def _open_to(case: Case, tally: Tally, model: Model) -> tuple[Side, ...]:
    """The decisions that the floor, the validators, a checkpoint and the verdicts allow."""
    sides: tuple[Side, ...] = ()
    if not tally.missing and tally.counted(tally.passed) >= case.floor and (tally.human_passed or not case.needs_human):
        sides += ("accept",)
    if rules.may_reject(case, tally.rejecters, model):
        sides += ("reject",)
    return sides


def belief_in(case: Case, model: Model) -> Belief:
    return _belief(Tally(model, case), True)


def _belief(tally: Tally, final: bool) -> Belief:
    """Only a recommendation states the effective votes, which take time in the square of the verdicts."""
    return Belief(tally.p_defect, len(tally.answers), tally.panel.effective_votes(tally.node) if final else 0.0)


def _stages_left(case: Case, situation: Situation, model: Model) -> int:
    left = (situation.policy.max_stages if model.on["staging"] else 1) - case.stage
    if case.due_s is not None:
        answer_s = model.evidence.typical.answer_s
        each_s = situation.policy.window_s if answer_s is None else max(2.0 * answer_s, 1e-3)
        if (in_time := (case.due_s - situation.wall_s) / each_s) < left:
            left = min(left, max(int(in_time), 1))
    return left


def _working(case: Case, tally: Tally, step: Step, model: Model) -> dict[str, object]:
    panel, verifiers = tally.panel, []
    left_out = {
        "separated from the author": tally.barred,
        "already asked or heard": frozenset(tally.spent),
        "quarantined": panel.quarantined,
        "unavailable": panel.everybody - panel.usable,
    }
    for slot, verifier in enumerate(panel.verifiers):
        alarm, catch = tally.node.chances(slot)
        row = {"verifier_id": verifier.id, "family": verifier.family, "cost": model.check_rates[slot]}
        row |= {"catches": catch, "false_alarms": alarm, "merit": merit(tally.node, slot, model)}
        verifiers.append(row | {"excluded": next((why for why, slots in left_out.items() if slot in slots), None)})
    return {
        "kind": "review",
        "candidate_id": case.id,
        "stage": case.stage,
        "p_defect": tally.p_defect,
        "families_passed": tally.counted(tally.passed),
        "floor": case.floor,
        "missing_validators": list(tally.missing),
        "verifiers": verifiers,
        "action": step.action,
        "chosen": [verifier.id for verifier, _ in step.picks],
    }
