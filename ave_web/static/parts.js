// The small pieces that the sections and the explanation are made of.

import { h } from "./dom.js";
import { whole } from "./format.js";

const MOST_ROWS = 1000;

/** The keys of the tables whose every row is wanted. */
export const expanded = new Set();

export const name = (text) => h("bdi.name", { title: text }, text);
export const note = (...text) => h("p.note", ...text);
export const empty = (text) => h("p.empty", text);
export const badge = (text, tone = "plain") => h(`span.badge.${tone}`, text);
export const names = (list) => list.map((each, index) => [index > 0 && ", ", name(each)]);

export function card(title, about, body, kind = "half") {
  return h(`article.card.${kind}`, h("h3", title), about && note(about), body);
}

export function section(id, title, ...cards) {
  return h("section", { id, "aria-label": title }, h("h2", title), h("div.grid", cards));
}

/** A heading that starts with `>` is a column of numbers, and `~` one that takes the spare width. */
export function table(key, heads, items, cellsOf, shown = 10) {
  const style = (index) => ({ ">": ".number", "~": ".grow" })[heads[index][0]] ?? "";
  const all = expanded.has(key);
  const row = (item) =>
    h(
      "tr",
      cellsOf(item).map((cell, index) => h(`td${style(index)}`, {}, cell)),
    );
  const head = heads.map((text, index) => h(`th${style(index)}`, { scope: "col" }, text.replace(/^[>~]/, "")));
  const rows = items.slice(0, all ? MOST_ROWS : shown).map(row);
  return [h("div.scroll", h("table", h("thead", h("tr", head)), h("tbody", rows))), more(key, items.length, shown)];
}

export function more(key, length, shown, most = MOST_ROWS) {
  const open = expanded.has(key);
  const label = length > most ? `Show ${whole(most)} of ${whole(length)}` : `Show all ${whole(length)}`;
  const attributes = { type: "button", "data-expand": key, "aria-expanded": String(open) };
  return length > shown && h("button.link", attributes, open ? "Show fewer" : label);
}

const across = (share) => `${(Math.min(Math.max(share, 0), 1) * 100).toFixed(1)}%`;
const track = (...marks) => h("svg.track", { "aria-hidden": "true" }, marks);
const slab = (kind, from, to) =>
  h(`rect.${kind}`, { x: across(from), width: across(to - from), y: 4, height: 6, rx: 3 });

/** A share of the width, from 0 to 1. */
export const bar = (share, tone = "one") => track(slab("rail", 0, 1), slab(tone, 0, share));

/** An estimate within its interval, all from 0 to 1. */
export function interval(value, low, high, tone = "one") {
  const dot = value != null && h(`circle.${tone}`, { cx: across(value), cy: 7, r: 4 });
  return track(slab("rail", 0, 1), low != null && slab(`${tone}.faint`, Math.max(low, 0), Math.min(high, 1)), dot);
}
