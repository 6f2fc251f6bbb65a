// The period that the figures and charts cover: a span back from now, or a chosen stretch.

import { address, go, linkTo } from "./address.js";
import { byId, h, on } from "./dom.js";
import { brief } from "./format.js";
import { link, name } from "./parts.js";

const USUAL_SPAN = "86400";
/** A span begins at a round time, so that the server works out the totals at its start only now and then. */
const STEPS_S = { 3600: 60, 21600: 300, 86400: 900, 604800: 3600, 2592000: 3600 };

const bound = (end) => (address(end) && Number.isFinite(Number(address(end))) ? Number(address(end)) : null);
const isChosen = () => bound("from") !== null || bound("to") !== null;
const span = () =>
  address("span") === "all" || Object.hasOwn(STEPS_S, address("span")) ? address("span") : USUAL_SPAN;

const stamp = (seconds) => (seconds == null ? null : new Date(seconds * 1000).toJSON());

/** The `since` and `until` of a request, given the pool's time. */
export function period(nowS) {
  if (isChosen()) return { since: stamp(bound("from")), until: stamp(bound("to")) };
  if (span() === "all") return {};
  const step = STEPS_S[span()];
  return { since: stamp(Math.floor((nowS - Number(span())) / step) * step) };
}

export function showPeriod() {
  const value = isChosen() ? "chosen" : span();
  if (byId("span").value !== value) byId("span").value = value;
}

/** Says which period a report covers, with a way out of a zoom. */
export function periodLine({ pool, period: { from_s: from, to_s: to } }) {
  const text = from == null ? `Everything up to ${brief(to)} UTC` : `${brief(from)} to ${brief(to)} UTC`;
  return [name(pool), " · ", text, isChosen() && [" · ", link({ from: null, to: null }, "Zoom out")]];
}

export function periodForm() {
  const field = (end, label) =>
    h("label", `${label} `, h("input", { type: "datetime-local", name: end, value: stamp(bound(end))?.slice(0, 16) }));
  return h("form.period", field("from", "From"), field("to", "to"), h("span.note", "UTC"), h("button", "Show"));
}

on("span", "change", () => go(linkTo({ span: byId("span").value, from: null, to: null })));
document.addEventListener("submit", (event) => {
  if (!event.target.matches("form.period")) return;
  event.preventDefault();
  const seconds = (end) => event.target.elements[end].value && event.target.elements[end].valueAsNumber / 1000;
  go(linkTo({ from: seconds("from"), to: seconds("to") }));
});
