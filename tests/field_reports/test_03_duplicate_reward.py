"""One verdict comes three times, once under a new event id, and its verifier then reverses it."""

from tests.core.story import Story


def test_a_repeated_verdict_is_one_vote_and_its_reversal_replaces_it():
    story = Story()
    for name in ("v1", "v2"):
        story.verifier(name, automatic=True)
    story.submit(risk="medium")

    story.verdict("c", "v1", meta={"event_id": 1})
    assert story.verdict("c", "v1", meta={"event_id": 1}).notes
    assert story.verdict("c", "v1", meta={"event_id": 2}).notes
    assert story.latest() is None

    story.verdict("c", "v1", "reject")

    assert (story.answer().action, story.latest().nominal_votes) == ("reject", 1)
    assert story.record()[0] == 1


def test_after_the_recommendation_repeats_update_nothing():
    story = Story(verifiers=["v"])
    story.submit()
    story.answer()
    story.outcome("c", True)
    before = story.report()

    assert story.verdict("c", "v").notes
    assert story.outcome("c", True).notes

    assert story.actions() == ["accept"]
    assert [story.report()[key] for key in ("posteriors", "verifiers")] == [before["posteriors"], before["verifiers"]]


def test_a_reversal_after_the_recommendation_revises_it_and_is_no_second_vote():
    story = Story(verifiers=["v"])
    story.submit()
    story.answer()

    story.verdict("c", "v", "reject")

    assert (story.actions(), story.latest().nominal_votes, story.record()[0]) == (["accept", "reject"], 1, 1)
