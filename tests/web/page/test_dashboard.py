import re
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

from tests.web.page.browsing import card
from tests.web.servers import FLEET, TOKENS, candidate, served, spawned, unit

pytestmark = pytest.mark.browser

MARKUP = '<img src=x onerror="document.title=1">'


def test_during_a_demo_the_page_updates_explains_and_shows_markup_as_text(page):
    with spawned("demo", "--serve") as demo:
        page.goto(demo.link)
        line = card(page, "Decided alone").locator("path.line").first
        offset, drawn = page.inner_text("#offset"), line.get_attribute("d")
        newest = page.locator("#feed li").first.text_content()
        expect(page.locator("#offset")).not_to_have_text(offset)
        expect(line).not_to_have_attribute("d", drawn)
        expect(page.locator("#feed li").first).not_to_have_text(newest)

        page.select_option("#kind", "accept")
        page.locator("#feed button", has=page.locator(".badge", has_text="accept")).first.click()
        story = page.get_by_role("dialog")
        for words in ("at temperature", "Danger", "P(defect)", "Policy in force", "said accept"):
            expect(story).to_contain_text(words)
        page.keyboard.press("Escape")

        worker = {"type": "Worker", "worker_id": MARKUP, "family": MARKUP, "capabilities": ["rare"]}
        work = unit("<b>unit</b>", required_capabilities=["rare"], value=1000)
        demo.post([event | {"pool": "demo"} for event in (worker, work)])
        page.select_option("#kind", "routed")
        page.mouse.move(0, 0)
        page.fill("#search", "onerror")
        row = page.locator("#feed button", has_text=f"to {MARKUP}")
        row.click()
        expect(story.locator("td", has_text=MARKUP)).to_be_visible()
        expect(story.get_by_role("heading", name="<b>unit</b>").first).to_be_visible()
        assert page.locator("main img, dialog img").count() == 0
        assert page.title() == "demo · AVE"


def test_a_new_pool_with_gaps_dead_letters_and_cohorts(page, server):
    page.goto(server.link)
    expect(page.get_by_role("heading", name="No events yet")).to_be_visible()
    plans = [{"peer_id": f"p{n}", "planned_dimensions": {"method": f"m{n}"}} for n in range(4)]
    agenda = {"type": "Agenda", "agenda_id": "a", "generation": 1, "peer_contracts": plans}
    finding = {"type": "Finding", "generation": 1, "design_dimensions": {"method": "m0"}}
    server.post([*FLEET[:2], unit(), candidate(), unit(value=2, meta=MARKUP)])
    server.post(agenda | {"diversity_dimensions": [{"name": "method"}]})
    server.post([finding | {"finding_id": f"f{n}", "peer_id": f"p{n}"} for n in range(4)])
    expect(page.get_by_label("Needs attention")).to_contain_text("Too few independent verifiers for 1 worker")
    for view, title, text in (
        ("Cohorts", "Planned against realised", re.compile("0.25.*1.00.*collapsed")),
        ("Verifiers", "Where no independent verifier exists", "1 of 3"),
        ("Refused", "1 dead letter", "<img src=x"),
        ("Bill", "People", "no price"),
        ("Workers", "Workers by class", "0 of 1"),
        ("Load", "Deferred", "None"),
        ("Overview", "Defects escaped", "None"),
    ):
        page.locator("#views").get_by_text(view).click()
        expect(card(page, title)).to_contain_text(text)
        assert not re.search("NaN|undefined|null", page.inner_text("#view"))


def test_the_keyboard_alone_searches_explains_and_reads_a_chart(page, busy):
    page.goto(busy.link)
    expect(page.locator("#feed li").first).to_be_visible()
    page.keyboard.press("/")
    page.keyboard.type("u123")
    expect(page.locator("#feed li").last).to_contain_text("u123")
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog")).to_contain_text("Work unit u123 arrived")
    page.reload()
    expect(page.get_by_role("dialog")).to_contain_text("Work unit u123 arrived")
    page.keyboard.press("Escape")
    expect(page).not_to_have_url(re.compile("explain"))

    page.locator("#views").get_by_text("Load").press("Enter")
    chart = card(page, "Work in hand")
    expect(chart).to_be_visible()
    expect(page.get_by_text("reading older history")).to_be_hidden()
    chart.locator("svg").focus()
    page.keyboard.press("Home")
    running = busy.get("/v1/series").json["columns"]["running"][0]
    expect(chart.locator(".legend")).to_contain_text(f"Running {running:.0f}")


def test_older_decisions_follow_on_without_gaps(page, busy):
    page.goto(busy.link)
    page.locator("#feed").get_by_role("button", name="Show older").click()
    expect(page.locator("#feed li").nth(99)).to_be_attached()
    offsets = [f"{output['offset']:,}" for output in busy.get("/v1/decisions", limit=100).json["decisions"]]
    assert page.locator("#feed .offset").all_inner_texts()[:100] == offsets[:100]


def test_it_fits_a_phone_and_follows_the_theme(page, busy):
    page.set_viewport_size({"width": 360, "height": 740})
    page.emulate_media(color_scheme="dark")
    page.goto(busy.link)
    expect(page.locator("#feed li").first).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    expect(page.locator("body")).to_have_css("background-color", "rgb(14, 17, 22)")
    page.click("#theme")
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", "rgb(244, 245, 247)")


def test_it_asks_for_a_token_that_may_read_evidence(page, locked):
    locked.using("operator").post([*FLEET, unit()])
    page.goto(locked.url)
    for token, shown in (
        ("wrong", "no such token"),
        (TOKENS["worker"], "may not read"),
        (TOKENS["viewer"], "offset 5"),
    ):
        page.get_by_label("Token").fill(token)
        page.keyboard.press("Enter")
        expect(page.get_by_text(shown)).to_be_visible()
    assert TOKENS["viewer"] not in page.url


def test_it_says_when_the_server_is_gone(page, tmp_path):
    with served(tmp_path) as server:
        server.post([*FLEET, unit()])
        page.goto(server.link)
        expect(page.locator("#pause")).to_have_text("Live")
    expect(page.locator("#trouble")).to_contain_text("may be out of date")


def test_a_page_from_another_port_can_neither_post_nor_read(browser, server):
    class Blank(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()

    attempts = """async (url) => {
        const post = { method: "POST", body: '{"type": "Tick"}' };
        const tries = [
            fetch(url + "v1/events", { ...post, mode: "no-cors" }),
            fetch(url + "v1/events", { ...post, headers: { "Content-Type": "application/json" } }),
            fetch(url + "v1/outputs"),
        ];
        return (await Promise.allSettled(tries)).map((each) => each.status);
    }"""
    with ThreadingHTTPServer(("127.0.0.1", 0), Blank) as other, closing(browser.new_context()) as context:
        threading.Thread(target=other.serve_forever, daemon=True).start()
        tab = context.new_page()
        tab.goto(f"http://127.0.0.1:{other.server_port}/")
        results = tab.evaluate(attempts, server.url)
        other.shutdown()
    assert results == ["rejected"] * 3
    assert server.runtime.pools() == []
    assert 'ave_http_requests_total{route="/v1/events",status="403"} 1' in server.get("/metrics").text
