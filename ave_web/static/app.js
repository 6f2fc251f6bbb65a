// Shows what the address asks for, keeps it current, and says so when it is not.

import { address, go, linkTo, onMove, pin } from "./address.js";
import { get, hasToken, setToken, takeToken } from "./api.js";
import { draw } from "./chart.js";
import { byId, h, on, patch } from "./dom.js";
import { followExplanation, hideExplanation } from "./explanation.js";
import { whole } from "./format.js";
import { expanded } from "./parts.js";
import { period, showPeriod } from "./period.js";
import { followSearch } from "./search.js";
import { onRedraw, onRefresh, redraw, session } from "./session.js";
import { specsOf } from "./trends.js";
import { VIEWS, load, viewFor } from "./views.js";
import { welcome } from "./welcome.js";

const POLL_MS = 1000;
// A page that is slow to answer waits longer, so that watching never takes much of the server from deciding.
const REST_FACTOR = 6;
const PATIENCE_MS = 3000;

let paused = false;
let timer = 0;
let asking = new AbortController();
/** The pool, view and period that `session.data` is for. */
let shownFor = null;

const wanted = () => JSON.stringify(["pool", "view", "span", "from", "to"].map(address));

function show(id) {
  for (const each of ["sign-in", "welcome", "board"]) byId(each).hidden = each !== id;
  document.body.dataset.showing = id;
}

function render() {
  const { server, data } = session;
  if (!server) return;
  const view = (document.body.dataset.view = viewFor(server));
  document.body.dataset.dated = VIEWS[view].dated ?? false;
  patch(byId("views"), tabs(view));
  showPeriod();
  const body = data ? VIEWS[view].render(data) : h("p.empty", "Loading…");
  patch(byId("view"), h("section", { "data-key": view, "aria-label": VIEWS[view].title }, body));
  if (!data) return;
  const specs = specsOf(data);
  for (const element of document.querySelectorAll(".chart")) draw(element, specs[element.dataset.own]);
}

function tabs(current) {
  const owed = session.data?.attention?.owed.total;
  const open = Object.entries(VIEWS).filter(([view]) => session.server.sees_evidence || view === "inbox");
  return open.map(([view, { title }]) => {
    const link = { href: linkTo({ view: view === "overview" ? null : view }), "data-go": "" };
    const badge = view === "inbox" && owed > 0 && [" ", h("span.badge.warn", whole(owed))];
    return h("a", { ...link, "aria-current": view === current && "page" }, title, badge);
  });
}

async function refresh(signal) {
  const server = await get("pools", {}, signal);
  const { pools } = server;
  const usual = ["default", ...pools].find((each) => pools.includes(each) && each !== "_unreadable") ?? pools[0];
  const pool = address("pool") ?? usual;
  listPools(pools, pool);
  Object.assign(session, { server, pool });
  if (!pools.includes(pool)) {
    session.data = null;
    hideExplanation();
    patch(byId("welcome"), welcome(pool, pools.length > 0));
    return show("welcome");
  }
  pin({ pool });
  document.title = `${pool} · AVE`;
  const data = await load(viewFor(server), session, period, signal);
  signal.throwIfAborted();
  [session.data, shownFor] = [data, wanted()];
  show("board");
  render();
  if (!server.sees_evidence) return;
  followSearch(failed);
  followExplanation();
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

function failed(error) {
  if (error.status === undefined) console.error(error);
  if (error.status === 401 || (error.status === 403 && hasToken())) {
    hideExplanation();
    show("sign-in");
    byId("refusal").textContent = hasToken() ? error.message : "";
    return connection("Locked", "plain");
  }
  connection(error.status === 400 ? "Refused" : "Offline", "bad", `${error.message}. Trying again`);
}

/** `trouble` puts a banner over the page, and over an open explanation. */
function connection(text, tone, trouble) {
  Object.assign(byId("pause"), { textContent: paused ? "Paused" : text, className: paused ? "warn" : tone });
  const message = trouble && `${trouble}${session.data ? "; what is shown may be out of date" : ""}.`;
  for (const id of ["trouble", "story-trouble"]) Object.assign(byId(id), { textContent: message, hidden: !message });
}

async function poll() {
  clearTimeout(timer);
  asking.abort();
  const { signal } = (asking = new AbortController());
  const began = performance.now();
  const slow = () => signal.aborted || connection("Waiting", "warn", "The server is slow to answer");
  const patience = setTimeout(slow, PATIENCE_MS);
  try {
    await refresh(signal);
    connection("Live", "good");
  } catch (error) {
    if (!signal.aborted) failed(error);
  }
  clearTimeout(patience);
  if (signal.aborted || paused || document.hidden || !byId("sign-in").hidden) return;
  const took = performance.now() - began;
  const backfilling = session.data?.series?.complete === false && byId("trouble").hidden;
  timer = setTimeout(poll, backfilling ? took / 2 : Math.min(Math.max(POLL_MS, REST_FACTOR * took), 5000));
}

/** One pool's or period's figures are never left standing under another's name. */
function moved() {
  if (wanted() !== shownFor) {
    [session.data, session.pool, shownFor] = [null, address("pool") ?? session.pool, null];
    connection("Loading", "plain");
    poll();
  }
  render(); // Every link holds the rest of the address.
  followSearch(failed);
  followExplanation();
}

function setTheme(theme) {
  if (theme) document.documentElement.dataset.theme = theme;
}

on("sign-in", "submit", (event) => {
  event.preventDefault();
  setToken(byId("token").value);
  poll();
});
on("pool", "change", () => go(linkTo({ pool: byId("pool").value, explain: null, from: null, to: null })));
on("pause", "click", () => {
  paused = !paused;
  byId("pause").setAttribute("aria-pressed", paused);
  connection("Loading", "plain");
  if (paused) clearTimeout(timer);
  else poll();
});
on("theme", "click", () => {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  localStorage.setItem("ave-theme", (document.documentElement.dataset.theme ?? system) === "dark" ? "light" : "dark");
  setTheme(localStorage.getItem("ave-theme"));
});
document.addEventListener("click", ({ target }) => {
  const key = target.closest("[data-expand]")?.dataset.expand;
  if (!key) return;
  if (!expanded.delete(key)) expanded.add(key);
  redraw();
});
document.addEventListener("visibilitychange", () => document.hidden || paused || poll());
window.addEventListener("resize", () => byId("board").hidden || render());
window.addEventListener("hashchange", () => takeToken() && poll());
onMove(moved);
onRedraw(render);
onRefresh(poll);

takeToken();
setTheme(localStorage.getItem("ave-theme"));
poll();
