"""The rules that no belief, price or target can bend. They come before a policy's step, and after it."""

from collections.abc import Sequence

from ave_core.decide.decisions import Step
from ave_core.fleet import VerifierState
from ave_core.model.model import Model
from ave_core.records import Case, Ruling, ruling_on
from ave_core.text import listed

_REASONS_SHOWN = 8


def forced_step(case: Case, model: Model) -> Step | None:
    """The step that a veto, a person or a known defect leaves no choice about."""
    if case.required_validators and (vetoes := _vetoes(case)):
        return Step("reject", vetoes[:_REASONS_SHOWN], basis="veto")
    if objectors := objecting_people(case, model):
        reasons = [_said(name, "rejected it", case.rulings.get(name)) for name in objectors[:_REASONS_SHOWN]]
        return Step("reject", reasons, basis="human")
    if case.incident_good is False or case.audit_good is False:
        return Step("reject", [f"an {'incident' if case.incident_good is False else 'audit'} found a defect in it"])
    if case.rulings and not unmet_validators(case, model):
        name = next(reversed(case.rulings))
        return _unless_probe(case, Step("accept", [_said(name, "accepted it", case.rulings[name])], basis="human"))
    if case.echo_of_defect and not case.rulings:
        return Step("reject", ["an audit or incident found a defect in an earlier candidate with this digest"])
    return None


def permitted(case: Case, step: Step, rejecters: Sequence[str], model: Model) -> Step:
    """A policy's step, kept within the rules. `rejecters` are the verifiers whose word is against the candidate."""
    if step.action == "accept" and case.alone_before == "reject" and rejecters:
        step = Step("reject", ["an earlier candidate with this digest was rejected, and that verdict stands"])
    if step.action == "reject":
        if may_reject(case, rejecters, model):
            step.reasons.insert(0, f"{listed(rejecters)} rejected it")
            return step
        if any(vote.due_s is not None for vote in case.votes.values()):
            return Step("wait")
        step = Step("escalate", [*step.reasons, _why_not_rejected(case, rejecters, model)])
    if step.action != "wait" and (strangers := unknown_authors(case, model)):
        note = f"the author {listed(strangers)} is unknown, so any one model family may be its own and does not count"
        step.reasons.insert(len(step.reasons) - (step.action == "escalate"), note)
    return _unless_probe(case, step)


def may_reject(case: Case, rejecters: Sequence[str], model: Model) -> bool:
    """Whether the verdicts may end it: somebody must have rejected it, and not just an unproven optional check."""
    if ruling_on(case):
        return False
    return len(rejecters) > 1 or (bool(rejecters) and not _is_unproven(case, model.verifiers[rejecters[0]], model))


def may_rerun(case: Case, verifier: VerifierState, model: Model) -> bool:
    usable = verifier.available and verifier.kind != "human" and not model.is_quarantined(verifier.id)
    return usable and not is_barred(verifier, case.authors, model)


def is_barred(verifier: VerifierState, authors: Sequence[str], model: Model) -> bool:
    """Whether it may not check these workers' work at all."""
    policy = model.policy
    for name in authors:
        worker = model.workers.get(name)
        if name == verifier.id:
            return True
        if worker is not None:
            if policy.separate_operators and worker.operator is not None and worker.operator == verifier.operator:
                return True
            if policy.separate_providers and worker.provider is not None and worker.provider == verifier.provider:
                return True
    return False


def unknown_authors(case: Case, model: Model) -> list[str]:
    """Each may be of any one family of model verifiers, so for each, one such family counts toward no floor."""
    return [name for name in case.authors if name not in model.workers]


def objecting_people(case: Case, model: Model) -> list[str]:
    """Those whose rejection stands, as a verdict or as a decision."""
    names = [name for name, vote in case.votes.items() if vote.rejects and model.verifiers[name].kind == "human"]
    if case.rulings:
        names += [name for name, ruling in case.rulings.items() if not ruling.accepts and name not in names]
    return names


def unmet_validators(case: Case, model: Model, awaited_count: bool = False) -> list[str]:
    """The required validators that are red, or that nobody who was asked has passed.

    With `awaited_count`, one that a verifier is still at work on is left out.
    """
    met: set[str] = set()
    red: set[str] = set()
    for name, vote in case.votes.items():
        verifier = model.verifiers[name]
        if awaited_count and vote.due_s is not None:
            met.update(verifier.validators)
            continue
        red.update(vote.failed)
        if vote.asked and not is_barred(verifier, case.authors, model):
            met.update(vote.passed)
    return [name for name in case.required_validators if name in red or name not in met]


def _vetoes(case: Case) -> list[str]:
    """A failure is none yet while it is being rerun."""
    return [
        f"{verifier_id} failed the required validator {name}" if name != verifier_id else f"the required {name} failed"
        for verifier_id, vote in case.votes.items()
        if vote.due_s is None
        for name in vote.failed
        if name in case.required_validators
    ]


def _is_unproven(case: Case, verifier: VerifierState, model: Model) -> bool:
    """A linter, or a test beside the required ones, may be red on most good work, and nobody would know yet."""
    optional = verifier.kind == "static" or (verifier.kind == "test" and bool(case.required_validators))
    return optional and model.on["evidence_quorum"] and not model.is_measured(verifier)


def _why_not_rejected(case: Case, rejecters: Sequence[str], model: Model) -> str:
    if ruling_on(case):
        return f"a person accepted it, but the required {listed(unmet_validators(case, model))} must pass"
    if rejecters:
        return f"only {rejecters[0]} rejected it, an optional check whose false alarms have not been measured"
    return "no verifier rejected it, and their passes are too weak to accept it on"


def _unless_probe(case: Case, step: Step) -> Step:
    """Workers read recommendations, so a probe's does not say what it is. The operators' evidence does."""
    if case.probe and step.action == "accept":
        return Step("reject", ["the operator holds evidence of a defect in it"])
    return step


def _said(person: str, what: str, ruling: Ruling | None) -> str:
    return f"{person or 'a person'} {what}" + (f": {ruling.reason}" if ruling and ruling.reason else "")
