// The top of the page: four figures, and whatever needs an operator.

import { h } from "./dom.js";
import { count, fixed, moment, number, percent, whole } from "./format.js";
import { names } from "./parts.js";

export function overview(state, server, series) {
  const found = concerns(state, server);
  const place = [moment(state.time_s), " · offset ", h("span", { id: "offset" }, whole(state.offset))];
  const reading = series && !series.complete && " · reading older history…";
  const concern = ([tone, target, text, kind]) =>
    h(`li.${tone}`, h("a", { href: `#${target}`, "data-kind": kind }, h("span", text)));
  return [
    h("p.note", place, ` · policy ${state.policy.preset}`, reading),
    h("div.tiles", tiles(state)),
    h(
      "dl.flow.card",
      flow(state).map(([label, value]) => h("div", h("dt", label), h("dd", whole(value ?? 0)))),
    ),
    h(
      "ul.concerns.card",
      { "aria-label": "Needs attention" },
      found.length ? found.map(concern) : h("li.good", h("span", "Nothing needs attention.")),
    ),
  ];
}

function tile(target, label, value, unit, detail) {
  const figure = h("strong", value, unit && h("small", ` ${unit}`));
  return h("a.tile.card", { href: `#${target}` }, h("span", label), figure, h("span.note", detail));
}

function tiles(state) {
  const { rate, interval, answered } = state.audits.overall;
  const audits = count(answered, "audit");
  const bounds = interval ? `${interval.map(percent).join(" to ")}, ${audits}` : `no interval: ${audits} answered`;
  const metered = state.policy.review_capacity != null;
  const price = `price ${fixed(state.prices.review)}, debt ${number(state.verification_debt)}`;
  const voted = state.nominal_votes > 0;
  const basis = { prior: "correlation not yet measured", measured: "measured from audits", stale: "audits are stale" };
  const [effective, nominal] = [state.effective_votes, state.nominal_votes].map((votes) =>
    fixed(voted ? votes : null, 1),
  );
  return [
    tile("quality", "Escape rate", percent(rate), null, bounds),
    tile("quality", "Effective verifiers", effective, voted && `of ${nominal}`, basis[state.calibration]),
    tile(
      "load",
      "Review utilization",
      percent(metered ? state.utilization.review : null),
      null,
      metered ? price : "unlimited",
    ),
    tile("verifiers", "Probe breaches", whole(state.probe_breaches), null, `in ${count(state.probes, "probe check")}`),
  ];
}

function flow({ counts, ...state }) {
  return [
    ["Deferred", state.deferred],
    ["Running", state.running],
    ["In review", state.open_candidates],
    ["Escalated", state.escalated],
    ["Accepted", counts.accepted],
    ["Rejected", counts.rejected],
  ];
}

/** Each is a tone, the section with the details, the text, and perhaps the kind of decision to list. */
function concerns(state, server) {
  const verifiers = (test) =>
    Object.values(state.verifiers)
      .filter(test)
      .map((each) => each.id);
  const some = (list) => [names(list.slice(0, 3)), list.length > 3 && ` and ${list.length - 3} more`];
  const [quarantined, drifted] = [verifiers((each) => each.quarantined), verifiers((each) => each.drifted)];
  const uncovered = new Set(state.independence_gaps.map((gap) => gap.worker_id)).size;
  const { escapes, incidents } = state.audits.overall;
  const escaped = [escapes && `${whole(escapes)} found by audit`, incidents && `${whole(incidents)} by incident`];
  const letters = state.counts.dead_letters;
  const behind = server.lag.input + server.lag.journal;
  const indebted = state.verification_debt > (state.policy.review_capacity ?? Infinity);
  return [
    !server.healthy && ["bad", "overview", "The server is failing; see its log"],
    behind > 1000 && ["warn", "overview", `Decisions lag ${whole(behind)} messages behind the input`],
    escapes + incidents > 0 && [
      "bad",
      "decisions",
      `Defects escaped so far: ${escaped.filter(Boolean).join(", ")}`,
      "defect",
    ],
    quarantined.length && ["bad", "verifiers", ["In quarantine: ", some(quarantined)]],
    state.calibration === "stale" && [
      "warn",
      "quality",
      "Audits are going unanswered, so panels have stopped shrinking",
    ],
    uncovered && ["warn", "gaps", `Too few independent verifiers for ${count(uncovered, "worker")}`],
    drifted.length && ["warn", "verifiers", ["Behaviour has changed: ", some(drifted)]],
    state.escalated && ["warn", "decisions", `${count(state.escalated, "escalation")} unresolved`, "escalate"],
    state.infeasible && ["warn", "decisions", `${count(state.infeasible, "unit")} that no worker can take`, "unrouted"],
    indebted && ["warn", "load", "Verification debt is above one window's capacity"],
    letters && ["warn", "letters", count(letters, "dead letter")],
    ...state.notes.map((text) => ["warn", "overview", text]),
  ].filter(Boolean);
}
