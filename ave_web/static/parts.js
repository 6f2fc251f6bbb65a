// The small pieces that the sections and the explanation are made of.

import { linkTo } from "./address.js";
import { h } from "./dom.js";
import { whole } from "./format.js";

const MOST_ROWS = 1000;

/** The keys of the tables whose every row is wanted. */
export const expanded = new Set();

/** An id is never cut, since two may differ anywhere. A long one wraps. */
export const name = (text) => h(String(text).length > 24 ? "bdi.name.long" : "bdi.name", text);
export const link = (changes, ...text) => h("a", { href: linkTo(changes), "data-go": "" }, ...text);
export const explained = (id) => link({ explain: id }, name(id));
export const note = (...text) => h("p.note", ...text);
export const empty = (text) => h("p.empty", text);
export const badge = (text, tone = "plain") => h(`span.badge.${tone}`, text);
export const names = (list) => list.map((each, index) => [index > 0 && ", ", name(each)]);

export function card(title, about, body, kind = "half") {
  return h(`article.card.${kind}`, h("h3", title), about && note(about), body);
}

export const grid = (...cards) => h("div.grid", cards);

export function tile(label, value, unit, detail, view, tone = "") {
  const figure = h("strong", value, unit && h("small", ` ${unit}`));
  const body = [h("span", label), figure, h("span.note", {}, detail)];
  const selector = `.tile.card${tone && `.${tone}`}`;
  return view ? h(`a${selector}`, { href: linkTo({ view }), "data-go": "" }, body) : h(`div${selector}`, body);
}

/** The page that an event's `meta` points to. The server gives only http and https addresses. */
export const outside = (url) => url && h("a.outside", { href: url, target: "_blank", rel: "noreferrer" }, url);

/** A card for one of the server's bounded lists. */
export function listing(key, title, about, { total, entries }, heads, cellsOf, nothing) {
  const rest = total > entries.length && note(`${whole(entries.length)} of ${whole(total)} are listed.`);
  const body = entries.length ? [table(key, heads, entries, cellsOf), rest] : empty(nothing);
  const article = card(total ? `${title}: ${whole(total)}` : title, about, body, "full");
  article.id = key;
  return article;
}

/** A heading that starts with `>` is a column of numbers, and `~` one that takes the spare width. */
export function table(key, heads, items, cellsOf, shown = 10) {
  const style = (index) => ({ ">": ".number", "~": ".grow" })[heads[index][0]] ?? "";
  const title = (head) => head.replace(/^[>~]/, "");
  const all = expanded.has(key);
  const row = (item) =>
    h(
      "tr",
      cellsOf(item).map((cell, index) => h(`td${style(index)}`, { "data-head": title(heads[index]) }, cell)),
    );
  const head = heads.map((text, index) => h(`th${style(index)}`, { scope: "col" }, title(text)));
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
