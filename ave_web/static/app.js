// Keeps the page current and answers its controls.

import { get, hasToken, remember, remembered, setToken } from "./api.js";
import { draw } from "./chart.js";
import { byId, h, patch } from "./dom.js";
import { Feed, deadLetters, decisions } from "./feed.js";
import { overview } from "./overview.js";
import { empty, expanded, name, section } from "./parts.js";
import { story } from "./story.js";
import { chartCard, charts } from "./trends.js";
import { correlation, escapesByRisk, gaps, reliability, shares } from "./verifiers.js";
import { archive, cohorts, posteriors } from "./workers.js";

const POLL_MS = 1000;
// A page that is slow to answer waits longer, so that watching never takes much of the server from deciding.
const REST_FACTOR = 6;

let view = null;
let told = null;
let paused = false;
let pointing = false;
let timer = 0;

function open(pool) {
  view = { pool, state: null, series: null, letters: new Feed(pool, "dead-letter", "", 5), feed: searchIn(pool) };
  document.title = `${pool} · AVE`;
}

const searchIn = (pool) => new Feed(pool, byId("kind").value, byId("search").value, 50);

function show(id) {
  for (const each of ["sign-in", "welcome", "board"]) byId(each).hidden = each !== id;
  document.body.dataset.showing = id;
}

function render() {
  const { state, server, series, letters } = view ?? {};
  if (!state) return;
  const specs = charts(state);
  const chart = (key) => chartCard(specs, key);
  show("board");
  patch(byId("overview"), overview(state, server, series));
  patch(
    byId("sections"),
    section("quality", "Quality", chart("escapes"), chart("votes"), escapesByRisk(state), chart("probes")),
    section("load", "Load", ["utilization", "prices", "debt", "work"].map(chart)),
    section("verifiers", "Verifiers", reliability(state), correlation(state), shares("verifier", state), gaps(state)),
    section(
      "workers",
      "Workers",
      posteriors(state),
      chart("concentration"),
      shares("worker", state),
      chartCard(specs, "temperature", "full"),
      archive(state),
    ),
    section("cohorts", "Cohorts", cohorts(state)),
    section("letters", "Dead letters", deadLetters(letters, state.counts.dead_letters ?? 0)),
  );
  for (const element of document.querySelectorAll(".chart")) draw(element, specs[element.dataset.own], series.columns);
}

/** Rows must not move under someone who is about to open one. */
const reading = () => pointing || byId("feed").scrollTop > 0 || byId("feed").querySelector(":focus-visible") !== null;

async function fill(feed, advance, total = () => Infinity) {
  const current = () => feed === view.feed || feed === view.letters;
  const paint = () => current() && (feed === view.feed ? patch(byId("feed"), decisions(feed)) : render());
  if (feed.busy) return;
  feed.busy = true;
  try {
    if (advance) await feed.advance();
    while (current() && feed.short && feed.rows.length < total()) {
      paint();
      await feed.deepen();
    }
    if (feed.rows.length >= total()) feed.next = null;
    paint();
  } catch (error) {
    failed(error);
  } finally {
    feed.busy = false;
  }
}

async function refresh() {
  const server = await get("pools");
  const { pools } = server;
  const asked = remembered("pool");
  const pool =
    asked ??
    view?.pool ??
    ["default", ...pools].find((each) => pools.includes(each) && each !== "_unreadable") ??
    pools[0];
  if (!["operator", "viewer"].includes(server.role)) await get("state");
  listPools(pools, pool);
  if (!pools.includes(pool)) return welcome(pools.length ? asked : null);
  if (view?.pool !== pool) open(pool);
  const [mine, span] = [view, byId("span").value];
  const [state, series] = await Promise.all([
    get("state", { pool }),
    get("series", { pool, span_s: span === "all" ? null : span }),
  ]);
  if (mine !== view || span !== byId("span").value) return;
  const first = !view.state;
  Object.assign(view, { server, state, series });
  render();
  if (first && location.hash) byId(location.hash.slice(1))?.scrollIntoView();
  if (first && remembered("explain")) explain(remembered("explain"));
  const held = reading() && !first;
  byId("held").textContent = held && state.offset > view.feed.end ? "held while you read" : "";
  if (!held && view.feed.end !== state.offset) fill(view.feed, true);
  const letters = state.counts.dead_letters ?? 0;
  if (letters && view.letters.end !== state.offset) fill(view.letters, true, () => mine.state.counts.dead_letters);
}

function listPools(pools, pool) {
  const select = byId("pool");
  patch(
    select,
    pools.map((each) => h("option", { value: each }, each)),
  );
  select.hidden = !pools.length;
  if (select.value !== pool) select.value = pool;
}

function welcome(missing) {
  const event = '{"type": "WorkUnit", "work_unit_id": "w1", "task_class": "code"}';
  show("welcome");
  patch(
    byId("welcome"),
    h("h2", missing ? ["No pool is called ", name(missing), " yet"] : "No events yet"),
    h("p", "This page fills as soon as one arrives. ", h("a", { href: "openapi.json" }, "The API"), " takes them:"),
    h("pre", `curl --json '${event}' ${new URL("v1/events", location)}`),
  );
}

function failed(error) {
  if (error.status === undefined) console.error(error);
  if (error.status === 401 || (error.status === 403 && hasToken())) {
    show("sign-in");
    byId("refusal").textContent = hasToken() ? error.message : "";
    return connection("Locked", "plain");
  }
  byId("trouble").textContent =
    `${error.message}. Trying again${view?.state ? "; what is shown may be out of date" : ""}.`;
  byId("trouble").hidden = false;
  connection("Offline", "bad");
}

function connection(text, tone) {
  Object.assign(byId("pause"), { textContent: paused ? "Paused" : text, className: paused ? "warn" : tone });
}

async function poll() {
  clearTimeout(timer);
  const began = performance.now();
  try {
    await refresh();
    byId("trouble").hidden = true;
    connection("Live", "good");
  } catch (error) {
    failed(error);
  }
  const took = performance.now() - began;
  const backfilling = view?.series?.complete === false && byId("trouble").hidden;
  clearTimeout(timer);
  if (paused || document.hidden || !byId("sign-in").hidden) return;
  timer = setTimeout(poll, backfilling ? took / 2 : Math.min(Math.max(POLL_MS, REST_FACTOR * took), 15_000));
}

async function explain(id, quietly = false) {
  const mine = (told = { id, data: null });
  const present = (kind, body) => {
    patch(byId("story-title"), h("small", kind), name(id));
    byId("story-body").replaceChildren();
    patch(byId("story-body"), body);
    if (!byId("story").open) byId("story").showModal();
    remember("pool", view.pool);
    remember("explain", id);
  };
  if (!quietly) present("Explanation", empty("Replaying the journal…"));
  try {
    mine.data = await get("explain", { id, pool: view.pool });
    if (told === mine) present(mine.data.kind === "candidate" ? "Candidate" : "Work unit", story(mine.data));
  } catch (error) {
    if (told === mine && !(quietly && error.status === 404)) present("Explanation", h("p.caution", error.message));
  }
}

function search() {
  if (!view) return;
  view.feed = searchIn(view.pool);
  byId("feed").scrollTop = 0;
  fill(view.feed, true);
}

function onClick({ target }) {
  const data = target.closest("[data-explain], [data-expand], [data-older], [data-kind]")?.dataset ?? {};
  if (data.explain) explain(data.explain);
  if (data.expand) {
    if (!expanded.delete(data.expand)) expanded.add(data.expand);
    if (byId("story").open) patch(byId("story-body"), story(told.data));
    else render();
  }
  if (data.older) {
    const feed = data.older === "letters" ? view.letters : view.feed;
    feed.wanted = feed.rows.length + feed.pageSize;
    fill(feed, false, () => (feed === view.letters ? view.state.counts.dead_letters : Infinity));
  }
  if (data.kind) {
    [byId("kind").value, byId("search").value] = [data.kind, ""];
    search();
  }
  if (target === byId("story") || target === byId("close")) byId("story").close();
}

function onKey(event) {
  if (event.key === "/" && !event.target.matches("input") && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    byId("search").select();
  }
  const move = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  const stops = [byId("search"), ...byId("feed").querySelectorAll("button")];
  if (move && stops.includes(event.target)) {
    event.preventDefault();
    stops[stops.indexOf(event.target) + move]?.focus();
  }
}

function setTheme(theme) {
  if (theme) document.documentElement.dataset.theme = theme;
}

const on = (id, type, handler) => byId(id).addEventListener(type, handler);
let typing = 0;

on("search", "input", () => {
  clearTimeout(typing);
  typing = setTimeout(search, 150);
});
on("find", "submit", (event) => {
  event.preventDefault();
  if (byId("search").value.trim()) explain(byId("search").value.trim(), true);
});
on("sign-in", "submit", (event) => {
  event.preventDefault();
  setToken(byId("token").value);
  poll();
});
for (const id of ["pool", "span"]) {
  on(id, "change", () => {
    remember(id, byId(id).value);
    poll();
  });
}
on("kind", "change", search);
on("feed", "pointerenter", (event) => (pointing = event.pointerType === "mouse"));
on("feed", "pointerleave", () => (pointing = false));
on("story", "close", () => {
  told = null;
  remember("explain", null);
});
on("pause", "click", () => {
  paused = !paused;
  byId("pause").setAttribute("aria-pressed", paused);
  connection("Live", "good");
  if (paused) clearTimeout(timer);
  else poll();
});
on("theme", "click", () => {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  localStorage.setItem("ave-theme", (document.documentElement.dataset.theme ?? system) === "dark" ? "light" : "dark");
  setTheme(localStorage.getItem("ave-theme"));
});
document.addEventListener("click", onClick);
document.addEventListener("keydown", onKey);
document.addEventListener("visibilitychange", () => document.hidden || paused || poll());
window.addEventListener("resize", () => byId("board").hidden || render());

setTheme(localStorage.getItem("ave-theme"));
if ([...byId("span").options].some((option) => option.value === remembered("span")))
  byId("span").value = remembered("span");
poll();
