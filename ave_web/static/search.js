// The search box, and the two lists that it drives: the decisions and the dead letters.

import { address, go, linkTo } from "./address.js";
import { get } from "./api.js";
import { byId, h, on, patch } from "./dom.js";
import { Feed, decisions, letters } from "./feed.js";
import { count } from "./format.js";
import { card, empty } from "./parts.js";
import { redraw, session } from "./session.js";

const TYPING_MS = 150;

/** By name: the Feed, with the `version` of the journal and the search that it holds. */
const feeds = {};
let pointing = false;
let typing = 0;
let onFailure = () => {};

const isKind = (kind) => [...byId("kind").options].some((option) => option.value === kind);
/** Rows must not move under someone who is about to open one. */
const reading = () => pointing || byId("feed").scrollTop > 0 || byId("feed").querySelector(":focus-visible") !== null;

const paintDecisions = () => patch(byId("feed"), feeds.decisions ? decisions(feeds.decisions) : empty("Loading…"));

/** Brings the controls and the lists in line with the address and the journal. */
export function followSearch(failed) {
  onFailure = failed;
  const [q, kind] = [address("q") ?? "", isKind(address("kind")) ? address("kind") : "all"];
  if (!typing && byId("search").value !== q) byId("search").value = q;
  if (byId("kind").value !== kind) byId("kind").value = kind;
  const attention = session.data?.attention;
  if (feeds.decisions?.query.pool !== session.pool) {
    feeds.decisions = feeds.letters = null;
    paintDecisions();
  }
  if (!attention) return;
  if (renew("decisions", attention, kind, q, 50)) byId("feed").scrollTop = 0;
  const behind = feeds.decisions.end !== attention.offset;
  const held = behind && feeds.decisions.end != null && reading();
  byId("held-back").textContent = held ? "held while you read" : "";
  if (behind && !held) fill("decisions", true);
  if (address("view") !== "refused" || !session.data.state.counts.dead_letters) return;
  renew("letters", attention, "dead-letter", q, 10);
  if (feeds.letters.end !== attention.offset) fill("letters", true);
}

/** Starts a list afresh if its search has changed, or the server now has another journal. */
function renew(which, { journal, offset }, kind, q, pageSize) {
  const version = JSON.stringify([journal, kind, q]);
  if (feeds[which]?.version === version && feeds[which].offset <= offset) return void (feeds[which].offset = offset);
  return (feeds[which] = Object.assign(new Feed(session.pool, kind, q, pageSize), { version, offset }));
}

async function fill(which, advance) {
  const feed = feeds[which];
  const paint = which === "letters" ? redraw : paintDecisions;
  const total = () => (which === "letters" ? (session.data?.state?.counts.dead_letters ?? Infinity) : Infinity);
  if (feed.busy) return;
  feed.busy = true;
  try {
    if (advance) await feed.advance();
    while (feed === feeds[which] && feed.short && feed.rows.length < total()) {
      paint();
      await feed.deepen();
    }
    if (feed.rows.length >= total()) feed.next = null;
    paint();
  } catch (error) {
    if (feed === feeds[which]) onFailure(error);
  } finally {
    feed.busy = false;
  }
}

export function deadLetters({ counts }) {
  const total = counts.dead_letters ?? 0;
  const body = !total ? empty("None.") : feeds.letters ? letters(feeds.letters) : empty("Searching…");
  const about = [
    "Each took a place in the journal and changed nothing. The search box narrows them",
    address("q") && [", now to “", h("bdi", address("q")), "”"],
    ".",
  ];
  return card(count(total, "dead letter"), about, body, "full");
}

function typed() {
  clearTimeout(typing);
  typing = 0;
  // One search is one step for Back, however many keys it took.
  go(linkTo({ q: byId("search").value }), Boolean(address("q") && byId("search").value));
}

on("search", "input", () => {
  clearTimeout(typing);
  typing = setTimeout(typed, TYPING_MS);
});
on("find", "submit", async (event) => {
  event.preventDefault();
  typed();
  const id = byId("search").value.trim();
  if (id && (await get("explain", { id, pool: session.pool }).catch(() => null))) go(linkTo({ explain: id }));
});
on("kind", "change", () => go(linkTo({ kind: byId("kind").value === "all" ? null : byId("kind").value })));
on("feed", "pointerenter", (event) => (pointing = event.pointerType === "mouse"));
on("feed", "pointerleave", () => (pointing = false));

document.addEventListener("click", ({ target }) => {
  const { explain, older } = target.closest("[data-explain], [data-older]")?.dataset ?? {};
  if (explain) go(linkTo({ explain }));
  if (!older) return;
  feeds[older].wanted = feeds[older].rows.length + feeds[older].pageSize;
  fill(older, false);
});

document.addEventListener("keydown", (event) => {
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
});
