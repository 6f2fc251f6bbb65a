import json
import shutil
import time

import pytest

from ave_core.lifecycle import owed
from ave_core.links import pointer_in
from replay.explain import explain
from replay.inbox import inbox
from replay.report import report
from scripts.store_journal import FOLDER
from streams.embedded import Runtime
from tests import journals
from tests.people import (
    DAY,
    FLEET,
    HOUR,
    at,
    audit,
    candidate,
    decided,
    escalated,
    incident,
    opening,
    pool_after,
    ruling,
    store,
    unit,
    verdict,
)

ADA = {"type": "Verifier", "verifier_id": "ada", "family": "people", "kind": "human", "validators": ["sign-off"]}


def listed(folder, **options):
    with journals.reading(folder) as reader:
        return inbox(reader, **options)


def names(entries):
    return [entry["candidate_id"] for entry in entries]


def test_only_what_is_still_owed_is_listed():
    cancel = {"type": "Cancel", "work_unit_id": "u-b"}
    found = pool_after(opening(), *map(escalated, "abcd"), [ruling("a", "accept"), cancel]).inbox()
    assert names(found["escalations"]) == ["c", "d"]


def test_a_deadline_comes_first_then_risk_then_age(tmp_path):
    meta = {"note": "see https://elsewhere.example", "pr": {"html_url": "https://example.com/pull/12"}, "title": "Fix"}
    stories = [at(10, escalated("old", meta=meta)), at(20, escalated("new"), escalated("risky", risk="critical"))]
    found = listed(store(tmp_path, opening(), *stories, at(70, escalated("due", deadline_s=DAY))))
    assert names(found["escalations"]) == ["due", "risky", "old", "new"]
    old = found["escalations"][2]
    assert (old["age_s"], old["link"], old["title"]) == (60, "https://example.com/pull/12", "Fix")
    assert names(listed(tmp_path, limit=1)["escalations"]) == ["due"]


def test_an_audit_says_nothing_of_the_advice():
    def audits(*words):
        return pool_after(opening(audit_rate=1), *map(decided, "ab", words)).inbox()["audits"]

    assert len(audits("accept", "reject")) == 2
    assert audits("accept", "reject") == audits("reject", "accept")


def test_an_audit_is_owed_until_it_is_answered_or_can_no_longer_be():
    begun = [opening(audit_rate=1, outcome_horizon_s=DAY), *map(decided, "abcd")]
    answers = [audit("a", True), ruling("b", "reject"), audit("c", True), audit("c", True, retracted=True)]
    assert sorted(names(pool_after(*begun, answers).inbox()["audits"])) == ["c", "d"]
    assert pool_after(*begun, at(2 * DAY, {"type": "Tick"})).inbox()["audits"] == []


def test_past_its_bound_the_inbox_says_what_it_dropped(tmp_path, monkeypatch):
    monkeypatch.setattr(owed, "MOST_AUDITS", 3)
    found = listed(store(tmp_path, opening(audit_rate=1), *map(decided, "abcde")))
    assert names(found["audits"]) == ["c", "d", "e"]
    assert "2 older ones" in found["notes"][0]


def test_a_review_is_owed_by_the_person_who_was_asked():
    begun = [opening(), [ADA, unit("a", required_validators=["sign-off"]), candidate("a")]]
    assert [(e["candidate_id"], e["verifier_id"]) for e in pool_after(*begun).inbox()["reviews"]] == [("a", "ada")]
    assert pool_after(*begun, [verdict("a", by="ada")]).inbox()["reviews"] == []


def test_an_idle_live_pool_goes_on_ageing(tmp_path, monkeypatch):
    store(
        tmp_path, [{k: v for k, v in event.items() if k != "at"} for event in opening()], escalated("a"), clock="live"
    )
    later_s = time.time() + 5 * HOUR
    monkeypatch.setattr(time, "time", lambda: later_s)
    assert listed(tmp_path)["escalations"][0]["age_s"] == pytest.approx(5 * HOUR, abs=600)


def test_escapes_are_accepts_that_were_found_defective_each_listed_once():
    begun = [opening(audit_rate=1), *map(decided, "abc"), decided("caught", "reject")]
    found = [audit("a", False), incident("a"), incident("b"), incident("b", retracted=True), audit("caught", False)]
    escapes = pool_after(*begun, found).listings(10)["escapes"]
    assert escapes["total"] == 1
    assert [(each["candidate_id"], each["found_by"]) for each in escapes["entries"]] == [("a", ("audit", "incident"))]


@pytest.mark.parametrize(
    ("events", "expected"),
    [
        ([], {"status": "accepted", "audit_owed": True, "escaped": False, "actions": ["reject", "report"]}),
        ([incident("a")], {"escaped": True, "defects": ["incident"], "actions": ["reject", "retract"]}),
        ([incident("a"), incident("a", retracted=True)], {"escaped": False, "defects": []}),
        ([audit("a", True, reason="never found a defect")], {"escaped": False, "audit_owed": False}),
        (
            [ruling("a", "reject", by="ada")],
            {"status": "rejected", "revision": 2, "audit_owed": False, "escaped": True},
        ),
    ],
)
def test_a_story_and_the_books_agree_on_where_a_candidate_stands(tmp_path, events, expected):
    stories = [opening(audit_rate=1), decided("a"), events]
    with journals.reading(store(tmp_path, *stories)) as reader:
        [standing] = explain(reader, "a")["standing"]["candidates"]
    pool = pool_after(*stories)
    assert {key: standing[key] for key in expected} == expected
    assert (standing["audit_owed"], standing["escaped"]) == (
        bool(pool.inbox()["audits"]),
        bool(pool.listings(1)["escapes"]["total"]),
    )
    assert standing["text"] in journals.cli("explain", "a", "--data-dir", tmp_path).out


def test_a_unit_whose_escalation_nobody_answered_counts_as_lost():
    pool = pool_after(opening(max_wait_s=HOUR), escalated("a"), at(2 * HOUR, {"type": "Tick"}))
    assert pool.statement()["totals"]["lost"] == {"unanswered": 1}


@pytest.mark.parametrize(("action", "status"), [("accept", "accepted"), ("reject", "rejected")])
def test_an_escalation_that_ran_out_of_time_can_still_be_decided(tmp_path, action, status):
    def standing(*stories):
        with journals.reading(store(tmp_path, *stories)) as reader:
            return explain(reader, "a")["standing"]["candidates"][0]

    lapsed = standing(opening(max_wait_s=HOUR), escalated("a"), at(2 * HOUR, {"type": "Tick"}))
    assert (lapsed["status"], lapsed["actions"]) == ("withdrawn", ["accept", "reject"])
    assert standing([ruling("a", action)])["status"] == status


@pytest.mark.parametrize(
    "meta", ["javascript:alert(1)", {"url": "data:text/html,x"}, ["https://a.example/\x1b[2J"], 12]
)
def test_only_a_web_address_is_a_link(meta):
    assert pointer_in(meta) == (None, None)


def test_the_command_lists_and_says_how_to_answer(tmp_path):
    store(tmp_path, opening(audit_rate=1), escalated("a\x1b", meta={"url": "https://example.com/1"}), decided("b"))
    text = journals.cli("inbox", "--data-dir", tmp_path).out
    assert "2 owed" in text and "https://example.com/1" in text and "\x1b" not in text
    assert names(json.loads(journals.cli("inbox", "--data-dir", tmp_path, "--json").out)["audits"]) == ["b"]
    for words, cause in (
        (["--accept", "b"], "with --good or --defect"),
        (["--good", "z"], "nothing is owed on z"),
    ):
        assert cause in journals.cli("inbox", "--data-dir", tmp_path, *words).err


def test_an_answer_needs_no_server_and_leaves_a_pool_of_the_past_there(tmp_path):
    store(tmp_path, opening(audit_rate=1), escalated("a"), escalated("b"), decided("c"))
    done = journals.cli("inbox", "--data-dir", tmp_path, "--accept", "a")
    advice = [each for each in map(json.loads, done.out.splitlines()) if each["type"] == "Recommendation"]
    assert (done.code, done.err, [each["action"] for each in advice]) == (0, "Answered.\n", ["accept"])
    assert journals.cli("inbox", "--data-dir", tmp_path, "--defect", "c").code == 0
    owed = listed(tmp_path)
    assert (names(owed["escalations"]), owed["audits"], owed["now_s"]) == (["b"], [], journals.START_S)


def test_an_answer_with_no_server_happens_now_in_a_live_pool(tmp_path):
    began_s = time.time()
    with Runtime(tmp_path, wall=lambda: began_s - HOUR) as runtime:
        runtime.submit([("test", json.dumps(event).encode()) for event in [*FLEET, *escalated("a")]])
    assert journals.cli("inbox", "--data-dir", tmp_path, "--reject", "a").code == 0
    with journals.reading(tmp_path) as reader:
        assert report(reader, since="10m")["people"]["rows"][0]["answered"] == 1


def test_a_pool_from_an_earlier_release_keeps_its_audits_and_says_where_its_bill_begins(tmp_path):
    shutil.unpack_archive(FOLDER / "0.1.1-format-2.zip", tmp_path)
    outputs = map(json.loads, journals.recorded(tmp_path, "second"))
    first, *rest = [each["candidate_id"] for each in outputs if each.get("audit")]
    assert names(listed(tmp_path, pool="second")["audits"]) == [first, *rest]
    store(tmp_path, [audit(first, True, pool="second")])
    assert names(listed(tmp_path, pool="second")["audits"]) == rest
    assert listed(tmp_path, pool="default")["audits"] == [], "it is live, and its audits are past the horizon"
    with journals.reading(tmp_path) as reader:
        assert "An earlier release kept no accounts" in report(reader, "second")["notes"][0]
