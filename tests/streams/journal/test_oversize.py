import json

from ave_core.events.outputs import DeadLetter, EvidenceStateDelta, VerificationPlan
from streams.journal.oversize import stand_in

PLACE = {"pool": "team", "id": "team:7:0", "offset": 7}


def test_advice_still_says_who_is_asked_when_its_explanations_are_cut():
    asked = {"candidate_id": "c", "work_unit_id": "u", "stage": 1, "verifier_ids": ["v"], "propensities": [1.0]}
    names = [f"{n}".ljust(512, "x") for n in range(5000)]
    plan = VerificationPlan(**PLACE, **asked, floor=1, danger=0, p_defect=0.1, reasons=names, required_validators=names)
    topic, text = stand_in(plan.topic, plan.model_dump_json().encode(), 100_000)
    shorter = VerificationPlan.model_validate_json(text)
    assert (topic, shorter.id, shorter.verifier_ids) == (plan.topic, plan.id, ["v"]) and len(text) <= 100_000
    assert "cut short" in shorter.reasons[-1] and "--from-offset 7" in shorter.reasons[-1]


def test_what_cannot_be_shortened_becomes_a_dead_letter_that_gives_none_of_it_away():
    delta = EvidenceStateDelta(**PLACE, kind="probe", subject="s", before={}, after={"x": "secret" * 999}, reasons=[])
    topic, text = stand_in(delta.topic, delta.model_dump_json().encode(), 1000)
    assert (topic, json.loads(text)["id"]) == (DeadLetter.topic, delta.id) and b"secret" not in text
