// The explanation of a work unit or candidate: where it stands, then each step with the working behind it.

import { h } from "./dom.js";
import { gist } from "./feed.js";
import { fixed, moment, number, percent, plain, whole, words } from "./format.js";
import { badge, bar, name, names, note, table } from "./parts.js";

const ENVELOPE = new Set(["type", "pool", "at"]);

const TONES = { accepted: "good", rejected: "bad", escalated: "warn", checking: "info", infeasible: "bad" };

/** `actions` gives the controls for a candidate's standing. */
export function story(data, actions) {
  const { candidates, unit } = data.standing;
  const row = (id, { status, text, escaped }, controls) => {
    const badges = [badge(status, TONES[status]), " ", escaped && [badge("escaped", "bad"), " "]];
    return h("div.standing", { "data-key": id }, name(id), h("p", badges, h("bdi", text)), controls);
  };
  const parent = data.kind === "candidate" && data.work_unit_ids[0];
  return [
    h(
      "div",
      {},
      data.notes.map((text) => h("p.caution", text)),
    ),
    h(
      "div",
      candidates.map((each) => row(each.candidate_id, each, actions(each))),
      unit && (!candidates.length || unit.status !== "routed") && h("div", row(unit.work_unit_id, unit)),
      parent && h("button.link", { type: "button", "data-explain": parent }, "See every attempt at ", name(parent)),
    ),
    h("ol.steps", data.steps.map(step)),
  ];
}

function step(each) {
  const key = (index) => `story ${each.offset} ${index}`;
  const working = each.working.map((entry, index) => [entry, (WORKING[entry.kind] ?? other)(entry, key(index))]);
  // A retry's routing follows from the verdict before it, so it comes after that verdict's outputs.
  const isRouting = (item) => item.kind === "route" || item.type === "RouteDecision";
  const part = (routing) => [
    working.filter(([entry]) => isRouting(entry) === routing).map(([, view]) => h("div.working", view)),
    each.outputs.filter((output) => isRouting(output) === routing).map(decided),
  ];
  const when = each.time_s == null ? `received ${moment(each.received_s)}` : moment(each.time_s);
  const head = [h("h3", cause(each)), note(`offset ${whole(each.offset)} · ${when}`)];
  return h("li", head, each.input && fields(each.input), each.policy && policy(each.policy), part(false), part(true));
}

function cause({ input, cause: type }) {
  if (!input) return type === "Tick" ? "The clock moved" : "After another input";
  switch (input.type) {
    case "WorkUnit":
      return ["Work unit ", name(plain(input.work_unit_id)), " arrived"];
    case "Candidate":
      return [name(plain(input.worker_id)), " delivered ", name(plain(input.candidate_id))];
    case "VerificationResult":
      return [name(plain(input.verifier_id)), ` said ${plain(input.verdict ?? input.score)}`];
    case "Outcome":
      return `The ${plain(input.source)} ${input.retracted ? "was retracted" : "reported"}`;
    case "HumanDecision":
      return [input.by ? name(plain(input.by)) : "A person", ` decided to ${plain(input.action)}`];
    default:
      return plain(input.type ?? "A document");
  }
}

function fields(object) {
  const entries = Object.entries(object).filter(([key]) => !ENVELOPE.has(key));
  return h(
    "p.fields",
    entries.map(([key, value]) => h("span", `${words(key)} `, h("bdi", plain(value)))),
  );
}

function policy({ mechanisms = {}, ...settings }) {
  const off = Object.keys(mechanisms).filter((key) => !mechanisms[key]);
  const shown = Object.entries(settings).map(([key, value]) => [key, value ?? "unlimited"]);
  return h(
    "details",
    h("summary", `Policy in force: ${settings.preset}`),
    fields({ ...Object.fromEntries(shown), switched_off: off }),
  );
}

function decided(output) {
  const [word, tone, line] = gist(output);
  const reasons = (output.reasons ?? []).filter((reason) => reason !== line);
  const moved = output.before?.mean != null && output.after?.mean != null;
  const change = moved && [
    ": ",
    name(output.after.worker_id),
    ` ${percent(output.before.mean)} → ${percent(output.after.mean)}`,
  ];
  const list =
    reasons.length > 0 &&
    h(
      "ul",
      reasons.map((reason) => h("li", reason)),
    );
  return h(`div.decided.${tone ?? "plain"}`, h("p", badge(word, tone), " ", line, change), list);
}

function excluded(rows, key) {
  const groups = Map.groupBy(
    rows.filter((row) => row.excluded),
    (row) => row.excluded,
  );
  return [...groups].map(([reason, list]) => {
    const shown = list.slice(0, 50).map((row) => row[key]);
    return note(`Not eligible, ${reason}: `, names(shown), list.length > 50 && ` and ${list.length - 50} more`);
  });
}

function route(entry, key) {
  const chosen = (row) => row.worker_id === entry.chosen;
  const rows = entry.workers.filter((row) => !row.excluded);
  rows.sort((a, b) => chosen(b) - chosen(a) || b.probability - a.probability);
  const terms = Object.keys(rows[0]?.terms ?? {});
  const cells = (row) => [
    chosen(row) ? h("b", name(row.worker_id), " ✓") : name(row.worker_id),
    h("div.meter", percent(row.probability), bar(row.probability, chosen(row) ? "one" : "grey")),
    number(row.utility),
    ...terms.map((term) => fixed(row.terms[term])),
  ];
  const heads = ["Worker", "~Chance", ">Utility", ...terms.map((term) => `>${term[0].toUpperCase()}${term.slice(1)}`)];
  return [
    h("h4", `Attempt ${entry.attempt}: draw ${fixed(entry.draw, 3)} at temperature ${number(entry.temperature)}`),
    table(key, heads, rows, cells, 6),
    excluded(entry.workers, "worker_id"),
  ];
}

function danger(entry, key) {
  const cells = ([term, value]) => [term, bar(value / (entry.danger || 1), "two"), fixed(value, 3)];
  const terms = Object.entries(entry.terms);
  const nil = terms.filter(([, value]) => !value).map(([term]) => term);
  return [
    h("h4", `Danger ${fixed(entry.danger)}: floor ${entry.floor} (${entry.floor_reason})`),
    table(
      key,
      ["Term", "~", ">Adds"],
      terms.filter(([, value]) => value),
      cells,
    ),
    nil.length > 0 && note(`Nothing from ${nil.join(", ")}.`),
  ];
}

function review(entry, key) {
  const asked = (row) => entry.chosen.includes(row.verifier_id);
  const rows = entry.verifiers.filter((row) => !row.excluded).sort((a, b) => asked(b) - asked(a) || b.merit - a.merit);
  const cells = (row) => [
    asked(row) ? h("b", name(row.verifier_id), " ✓") : name(row.verifier_id),
    name(row.family),
    ...[number(row.cost), percent(row.catches), percent(row.false_alarms), number(row.merit)],
  ];
  const heads = ["Verifier", "~Family", ">Cost", ">Catches", ">False alarms", ">Merit"];
  const missing = entry.missing_validators;
  return [
    h("div.belief", h("h4", `P(defect) ${percent(entry.p_defect)}`), bar(entry.p_defect, "two")),
    note(`Families passed: ${entry.families_passed}, for a floor of ${entry.floor}. Next: ${entry.action}.`),
    missing.length > 0 && note("Validators still to pass: ", names(missing)),
    ["ask", "escalate"].includes(entry.action) && [
      rows.length > 0 && table(key, heads, rows, cells, 6),
      excluded(entry.verifiers, "verifier_id"),
    ],
  ];
}

const other = (entry) => fields(entry);
const WORKING = { route, danger, review };
