"""The page says what is so, on each runtime."""

import json
import os
import re
import subprocess
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from tests.people import (
    DAY,
    HOUR,
    at,
    audit,
    candidate,
    decided,
    escalated,
    incident,
    opening,
    ruling,
    unit,
    verdict,
)
from tests.web.page.browsing import RUNTIMES, Team, card, concerns, running, tab_in, tile

pytestmark = pytest.mark.browser

TICK = {"type": "Tick"}


def cancel(name):
    return {"type": "Cancel", "work_unit_id": f"u-{name}"}


def test_a_concern_opens_a_list_of_what_still_stands(page, team):
    unable = [unit(name, required_capabilities=["gpu"]) for name in "xyz"]
    team.post(opening(), *map(escalated, "abcd"), [ruling("a", "accept"), cancel("b")], unable, [cancel("x")])
    page.goto(team.link())
    concerns(page).get_by_text("2 escalations unresolved").click()
    expect(page.locator("#escalations li a .name")).to_have_text(["c", "d"])
    page.go_back()
    concerns(page).get_by_text("2 units that no worker can take").click()
    expect(page.locator("#infeasible td:first-child")).to_have_text(["u-y", "u-z"])


def test_refused_and_held_input_is_shown_with_its_sender_and_dead_letters_are_searched(page, team):
    team.post(opening(), [verdict("ghost"), unit("one"), unit("one", value=2), unit("two"), unit("two", value=2)])
    assert team.server.using("producer").post(verdict("pr-7", "acept", pool=team.pool)).status == 400
    page.goto(team.link())
    concerns(page).get_by_text("1 refused post").click()
    expect(page.locator("#refusals tbody")).to_contain_text(re.compile("producer at 127.0.0.1.*pr-7.*verdict: should"))
    expect(page.locator("#held tbody")).to_contain_text(re.compile("VerificationResult.*candidate ghost"))
    letters = card(page, "2 dead letters").locator("li")
    expect(letters).to_have_count(2)
    page.fill("#search", "u-two")
    expect(letters).to_have_text([re.compile("u-two already names")])


def test_escapes_are_only_what_escaped(page, team):
    found = [audit("twice", False), incident("twice"), audit("caught", False)]
    found += [incident("retracted"), incident("retracted", retracted=True)]
    team.post(opening(audit_rate=1), decided("twice"), decided("retracted"), decided("caught", "reject"), found)
    page.goto(team.link())
    expect(card(page, "Defects escaped: 1").locator("tbody td:first-child")).to_have_text(["twice"])
    expect(concerns(page)).to_contain_text("1 defect escaped")


def test_the_escape_rate_is_the_chosen_periods_in_the_tile_the_legend_and_the_bill(page, team):
    names = [f"c{n}" for n in range(1014)]
    team.post(opening(audit_rate=1), at(1, *map(decided, names)), at(90, [audit(name, True) for name in names[:1000]]))
    team.post(at(5 * HOUR, [audit(name, False) for name in names[1000:]]))
    page.goto(team.link(span="all"))
    figure, legend = tile(page, "Escape rate").locator("strong"), card(page, "Escape rate").locator(".legend b").first
    for span, rate in (("all", "1.4%"), ("3600", "100%")):
        page.select_option("#span", span)
        expect(figure).to_contain_text(rate)
        expect(legend).to_have_text(rate)
    page.get_by_role("link", name="Bill", exact=True).click()
    with page.expect_download() as saved:
        page.get_by_role("button", name="Save as JSON").click()
    assert json.loads(saved.value.path().read_text())["escapes"]["audits"] == 14
    with page.expect_download() as saved:
        page.get_by_role("button", name="Save as HTML").click()
    assert "from 14 audits" in saved.value.path().read_text(encoding="utf-8")


def test_a_lenient_reviewer_is_flagged_and_unmeasured_rates_are_called_assumed(page, team):
    """Every third candidate is bad. The reviewer sees that, except for a while."""
    reviewer = {"type": "Verifier", "verifier_id": "reviewer", "family": "cedar"}
    story = [*opening(), reviewer]
    for n in range(300):
        name, word = f"c{n}", "accept" if n % 3 else "reject"
        said = verdict(name, "accept" if 120 <= n < 210 else word, "reviewer")
        story += at(20 * n, unit(name, required_validators=["tests"]), candidate(name), said, verdict(name, word))
    page.goto(team.post(story).link())
    concerns(page).get_by_text("Went lenient: reviewer").click()
    reliability = card(page, "Verifier reliability")
    expect(reliability.locator("tr", has=page.locator(".badge", has_text="lenient"))).to_contain_text("reviewer")
    misses = card(page, "Misses over time").locator("[data-key=reviewer]")
    expect(misses).to_contain_text(re.compile(r"it rejected 0 of \d+ candidates"))
    expect(misses.locator("path.line.two")).to_be_attached()

    expect(reliability.get_by_text("assumed")).to_have_count(4)
    expect(page.locator(".matrix td.assumed")).to_have_count(2)
    both = {"ci": "reject", "reviewer": "reject"}
    items = [{"item_id": f"i{n}", "good": False, "verdicts": both} for n in range(7)]
    team.post([{"type": "GateAudit", "audit_id": "g", "items": items}])
    expect(reliability.get_by_text("from 7 labels")).to_have_count(2)
    expect(page.locator(".matrix td:not(.assumed) small")).to_have_text(["7"])


def test_workers_are_compared_in_each_class_with_their_cost(page, team):
    cheap = {"type": "Worker", "worker_id": "cheap", "family": "atlas", "cost": 1}
    work = [("agent", "accept")] * 4 + [("cheap", "accept"), *[("cheap", "reject")] * 3]
    story = [
        [unit(n, required_validators=["tests"]), candidate(str(n), worker_id=worker), verdict(str(n), word)]
        for n, (worker, word) in enumerate(work)
    ]
    page.goto(team.post(opening(), [cheap], *story).link(view="workers"))
    rows = card(page, "Workers by class").locator("tbody tr")
    expect(rows.locator("td:first-child")).to_have_text(["agent", "cheap"])
    expect(rows.locator("[data-head=Accepted]")).to_have_text(["4 of 4", "1 of 4"])
    expect(rows.locator("[data-head='Cost per accept']")).to_have_text(["3", "4"])


def test_shed_and_deferred_work_raises_an_alert_with_totals(page, team):
    away = {"type": "Worker", "worker_id": "agent", "capacity": 0}
    team.post(opening(max_deferred=7), [away], [unit(n) for n in range(7)])
    page.goto(team.link())
    expect(concerns(page)).to_contain_text("7 units deferred, and nothing is running")
    team.post([unit(n) for n in range(7, 100)])
    expect(concerns(page)).to_contain_text("93 shed so far, of 100 units")
    expect(page.locator(".flow div", has_text="Shed")).to_contain_text("93")


def test_a_server_that_hangs_is_not_called_live_and_shows_no_other_pools_figures(page, team):
    other = Team(team.server).post(opening())
    page.goto(team.post(opening(), decided("first")).link())
    expect(page.locator("#pause")).to_have_text("Live")
    expect(page.locator("#feed")).to_contain_text("first")
    unanswered = []
    page.route("**/v1/**", lambda route: unanswered.append(route))
    page.select_option("#pool", other.pool)
    assert (page.locator(".tile").count(), page.locator("#feed li").count()) == (0, 0)
    assert page.inner_text("#pause") != "Live"
    expect(page.locator("#trouble")).to_contain_text("slow to answer")
    expect(page.locator("#pause")).to_have_text("Waiting")
    page.unroute_all(behavior="ignoreErrors")


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_a_restart_on_another_journal_shows_that_journal(request, page, runtime, tmp_path):
    with running(request, runtime, tmp_path / "one") as server:
        page.goto(Team(server, "web").post(opening(), decided("old")).link(explain="old"))
        expect(page.locator(".standing")).to_contain_text("accepted")
    expect(page.locator("#story-trouble")).to_contain_text("may be out of date")
    with running(request, runtime, tmp_path / "two", urlsplit(server.url).port) as server:
        Team(server, "web").post(opening(), decided("new"))
        expect(page.locator("#feed")).to_contain_text("new")
        expect(page.locator("#feed .name", has_text=re.compile("old"))).to_have_count(0)
        expect(page.locator(".standing")).to_have_count(0)


def test_a_link_is_found_whole_wherever_in_meta_it_was(page, team):
    def pull(number):
        return {"pr": {"links": [f"https://example.com/pull/{number}"]}}

    later = [verdict("b", by="ci", run=2, meta=pull(5)), incident("a", meta=pull(6))]
    page.goto(team.post(opening(), decided("a", meta=pull(12)), decided("b", meta=pull(123)), later).link())
    for number, found in ((12, ["a", "a", "u-a"]), (5, ["b"]), (6, ["a"])):
        page.fill("#search", f"https://example.com/pull/{number}")
        expect(page.locator("#feed button > .name")).to_have_text(found)


def test_the_address_holds_the_view_through_a_reload_and_back(page, team):
    page.goto(team.post(opening(), decided("pr-1"), decided("pr-2", "reject"), decided("other", "reject")).link())
    rows = page.locator("#feed button > .name")
    page.fill("#search", "pr-")
    expect(page).to_have_url(re.compile("q=pr-"))
    page.select_option("#kind", "reject")
    expect(rows).to_have_text(["pr-2"])
    rows.click()
    page.reload()
    expect(page.locator("#story-title")).to_contain_text("pr-2")
    expect(rows).to_have_text(["pr-2"])
    page.go_back()
    expect(page.get_by_role("dialog")).to_be_hidden()
    page.go_back()
    expect(page.locator("#kind")).to_have_value("all")
    expect(rows).to_have_count(6)
    page.go_back()
    expect(page.locator("#search")).to_have_value("")
    expect(rows).to_have_count(9)


CUT_NAMES = """() => [...document.querySelectorAll(".name")].filter((name) => name.checkVisibility()).filter((name) => {
    for (let box = name; box; box = box.parentElement) {
        const hides = getComputedStyle(box).overflowX === "hidden" || box === document.body;
        if (hides && name.getBoundingClientRect().right > box.getBoundingClientRect().right + 1) return true;
        if (hides && box === name && box.scrollWidth > box.clientWidth) return true;
    }
}).map((name) => name.textContent)"""


def test_on_a_phone_ids_are_whole_and_a_first_tap_reads_the_right_moment(browser, team):
    names = [f"acme/a-rather-long-repository-name/pull/4711/commit/{end}" for end in ("9f2c1e0a", "9f2c1e0b")]
    minutes = [at(60 * n, unit(n)) for n in range(1, 41)]
    team.post(opening(), *map(escalated, names), *minutes)
    with tab_in(browser, viewport={"width": 360, "height": 740}, has_touch=True, is_mobile=True) as phone:
        for view in ("inbox", "decisions"):
            phone.goto(team.link(view=view))
            for name in names:
                expect(phone.get_by_text(name, exact=True).first).to_be_visible()
            assert (phone.evaluate(CUT_NAMES), phone.evaluate("document.documentElement.scrollWidth")) == ([], 360)
        phone.goto(team.link(view="load"))
        first, second = (card(phone, title).locator("svg") for title in ("Work in hand", "Units lost"))
        first.tap(position={"x": 250, "y": 60})
        second.tap(position={"x": 43, "y": 60})
        expect(second.locator(".halo")).to_contain_text("00:01:00")


def test_a_chart_has_gaps_keeps_a_short_peak_and_zooms(page, team):
    away = {"type": "Worker", "worker_id": "agent", "capacity": 0}
    burst = [
        at(60 * 500 + 1, [unit(n) for n in range(97)]),
        at(60 * 501, TICK),
        at(60 * 501, [*map(cancel, range(97))]),
    ]
    minutes = [at(60 * n, TICK) for n in range(1, 1000)]
    later = [at(3 * DAY + 60 * n, TICK) for n in range(30)]
    team.post(opening(), [away], *minutes[:500], *burst, *minutes[501:], *later)
    page.goto(team.link(view="load", span="all"))
    chart = card(page, "Work in hand")
    expect(chart.locator("path.line.two")).to_have_count(2)
    plot, box = chart.locator("svg"), chart.locator("svg").bounding_box()
    peak_x = 42 + (box["width"] - 52) * 501 / (3 * 1440 + 29)
    plot.focus()
    page.keyboard.press("Home")
    seen = set()
    for _ in range(40):
        page.keyboard.press("ArrowRight")
        seen.add(chart.locator(".legend b").last.inner_text())
    assert seen == {"0", "97"}

    page.mouse.move(box["x"] + peak_x - 6, box["y"] + 50)
    page.mouse.down()
    page.mouse.move(box["x"] + peak_x + 6, box["y"] + 50)
    page.mouse.up()
    expect(page.locator("#span")).to_have_value("chosen")
    expect(chart.locator("path.line.two")).to_have_count(1)
    expect(plot).to_contain_text("08:00")
    page.get_by_role("link", name="Zoom out").click()
    expect(chart.locator("path.line.two")).to_have_count(2)


def test_the_empty_pages_command_leads_to_a_first_decision_in_that_pool(page, host):
    team = Team(host, "ada's $pool")
    page.goto(team.link())
    command = page.locator("#first-command").inner_text()
    subprocess.run(["bash", "-c", command], env=os.environ | {"AVE_TOKEN": host.token}, check=True, capture_output=True)
    expect(page.locator("#feed li")).to_have_text([re.compile("routed.*fix-login.*to agent")])
    assert "default" not in host.get("/v1/pools").json["pools"]
