// The top of the page: what a team cares about, and whatever needs a person.

import { h } from "./dom.js";
import { amount, count, duration, percent, whole } from "./format.js";
import { link, tile } from "./parts.js";
import { periodLine } from "./period.js";

const ESCAPE_TONES = { over: "bad", under: "good" };

export function overview({ state, report, attention, series }) {
  const offset = [" · offset ", h("span", { id: "offset" }, whole(state.offset))];
  const reading = !series.complete && " · reading older history…";
  const concerns = attention.concerns.map(({ severity, view, text }) =>
    h(`li.${severity}`, view ? link({ view }, text) : h("span", text)),
  );
  return [
    h("p.note", periodLine(report), offset, ` · policy ${state.policy.preset}`, reading),
    h("div.tiles", aloneTile(report), escapeTile(report), owedTile(attention.owed), spendTile(report, "bill")),
    h(
      "ul.concerns.card",
      { "aria-label": "Needs attention" },
      concerns.length ? concerns : h("li.good", h("span", "Nothing needs attention.")),
    ),
    state.gate.summary.length > 0 &&
      h(
        "div.card.targets",
        state.gate.summary.map((text) => h("p", text)),
      ),
    [...report.notes, ...state.notes].map((text) => h("p.caution", text)),
    h(
      "dl.flow.card",
      flow(state, report).map(([label, value]) => h("div", h("dt", label), h("dd", whole(value)))),
    ),
  ];
}

export function aloneTile({ decisions }) {
  const detail = `${whole(decisions.alone)} of ${count(decisions.decided, "candidate")}, including any audited afterwards`;
  return tile("Decided alone", percent(decisions.share_alone), null, detail);
}

export function escapeTile({ escapes }) {
  const { rate, interval, audits, target, standing } = escapes;
  const bounds = interval ? `${interval.map(percent).join(" to ")}, from ${count(audits, "audit")}` : escapes.withheld;
  const aim = target == null ? "no target" : `target ${percent(target)}`;
  const verdict = { over: "Over the target: ", under: "Within the target: " }[standing];
  return tile("Escape rate", percent(rate), aim, [verdict, bounds], null, ESCAPE_TONES[standing]);
}

function owedTile(owed) {
  const kinds = ["escalation", "review", "audit"].filter((kind) => owed[`${kind}s`]);
  const oldest = owed.oldest_age_s != null && `; the oldest for ${duration(owed.oldest_age_s)}`;
  const detail = owed.total ? [kinds.map((kind) => count(owed[`${kind}s`], kind)).join(", "), oldest] : "nothing";
  return tile("Owed by people", whole(owed.total), null, detail, "inbox", owed.total ? "warn" : "");
}

export function spendTile({ spend }, view) {
  const parts = `workers ${amount(spend.workers)}, checks ${amount(spend.verifiers)}, people ${amount(spend.people)}`;
  return tile("Spent", amount(spend.total), null, parts, view);
}

function flow(state, { decisions }) {
  return [
    ["Deferred", state.deferred],
    ["Running", state.running],
    ["In review", state.open_candidates],
    ["Accepted", decisions.accepted],
    ["Rejected", decisions.rejected],
    ["Shed", decisions.lost.shed ?? 0],
    ["Expired", Object.values(decisions.lost).reduce((sum, each) => sum + each, 0) - (decisions.lost.shed ?? 0)],
  ];
}
