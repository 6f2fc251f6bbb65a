"""Answering from the page, on each runtime."""

import re

import pytest
from playwright.sync_api import expect

from tests import journals
from tests.kafka.workers import wait_for
from tests.people import candidate, decided, escalated, opening, ruling, unit
from tests.web.page.browsing import concerns, tile
from tests.web.servers import TOKENS

pytestmark = pytest.mark.browser

ADA = {"type": "Verifier", "verifier_id": "ada", "family": "people", "kind": "human", "validators": ["sign-off"]}
LINK = "https://example.com/acme/web/pull/12"


def test_a_click_or_a_key_answers_with_who_and_why(page, team):
    review = [ADA, unit("asked", required_validators=["sign-off"]), candidate("asked", digest="d1")]
    audits = [*decided("kept"), *decided("turned-down", "reject")]
    team.post(opening(audit_rate=1), escalated("stuck", meta={"url": LINK}), audits, review)
    page.goto(team.link())
    expect(concerns(page)).to_contain_text("2 audits owed")
    tile(page, "Owed by people").click()
    expect(page.locator("#audits li")).to_have_count(2)
    assert not re.search("accept|reject|P\\(defect", page.locator("#audits").inner_html())
    expect(page.locator("#decisions")).to_be_hidden()

    page.get_by_label("Your name").fill("grace")
    stuck = page.locator("#escalations li")
    expect(stuck.get_by_role("link", name=LINK)).to_have_attribute("href", LINK)
    stuck.get_by_label("Why").fill("read it twice")
    stuck.get_by_role("button", name="Accept").dblclick()
    expect(stuck).to_have_count(0)
    assert team.inputs("stuck")[-1].items() >= {"action": "accept", "by": "grace", "reason": "read it twice"}.items()

    page.locator("#audits li").first.focus()
    page.keyboard.press("k")
    page.keyboard.press("n")
    page.keyboard.press("w")
    page.keyboard.type("no tests")
    page.keyboard.press("Enter")
    page.keyboard.press("n")
    expect(page.locator(".owed li", has_text="kept")).to_have_count(0)
    expect(page.locator("#reviews li")).to_have_count(0)
    assert team.inputs("kept")[-1].items() >= {"source": "audit", "good": False, "reason": "no tests"}.items()
    assert team.inputs("asked")[-1].items() >= {"verifier_id": "ada", "verdict": "reject", "digest": "d1"}.items()


def test_a_person_sees_the_inbox_alone_and_hears_of_a_refusal(page, team):
    team.post(opening(), escalated("own"), escalated("other"))
    author = team.server.issued("person", "agent", pools=[team.pool])
    wait_for(lambda: author.get("/v1/pools").status == 200, "the token to reach the server")
    page.goto(team.link(author.token))
    expect(page.locator("#views a")).to_have_text(["Inbox"])
    own, other = (page.locator(".owed li", has_text=name) for name in ("own", "other"))
    own.get_by_role("button", name="Accept").click()
    expect(own.get_by_role("alert")).to_contain_text(re.compile("agent wrote this candidate|not applied yet"))
    other.get_by_role("button", name="Reject").click()
    expect(other).to_have_count(0)
    assert team.inputs("other")[-1]["by"] == "agent"


def test_a_viewer_gets_no_buttons(page, team):
    team.post(opening(), escalated("stuck"))
    page.goto(team.link(TOKENS["viewer"], view="inbox"))
    expect(page.locator("#escalations li")).to_have_count(1)
    expect(page.locator(".owed button")).to_have_count(0)


def test_an_explanation_follows_its_candidate_and_can_overrule_it_or_report_a_defect(page, team):
    team.post(opening(), escalated("c"))
    page.goto(team.link(explain="c"))
    standing = page.locator(".standing")
    expect(standing.locator(".badge")).to_have_text(["escalated"])
    team.post([ruling("c", "accept", by="ada", reason="fine")])
    expect(standing).to_contain_text("decided by ada (fine)")
    standing.get_by_label("Why").fill("it broke login")
    standing.get_by_role("button", name="Report a defect").click()
    expect(standing.locator(".badge")).to_have_text(["accepted", "escaped"])
    expect(standing).to_contain_text("it broke login")
    standing.get_by_role("button", name="Overrule: reject").click()
    expect(standing.locator(".badge")).to_have_text(["rejected", "escaped"])


def test_the_command_answers_too(team, monkeypatch):
    team.post(opening(audit_rate=1), escalated("stuck"), decided("drawn"))
    for words in (["--reject", "stuck"], ["--defect", "drawn", "--reason", "off by one"]):
        monkeypatch.setenv("AVE_HTTP_TOKEN", team.server.token)
        done = journals.cli("inbox", "--pool", team.pool, "--by", "ada", *words, *team.server.store)
        assert done.code == 0, done.err
    wait_for(lambda: not any(team.server.get("/v1/inbox", pool=team.pool).json["totals"].values()), "an empty inbox")
    assert team.inputs("drawn")[-1].items() >= {"good": False, "by": "ada", "reason": "off by one"}.items()
