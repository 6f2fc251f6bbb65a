// What each chart shows. `specsOf(data)` gives the specs that chart.js draws.

import { h } from "./dom.js";
import { brief, fixed, percent, whole } from "./format.js";
import { badge, card, empty, expanded, more, name, note } from "./parts.js";

const TONES = { review: "one", compute: "two", human: "three" };
const [MISSES_SHOWN, MISSES_MOST] = [9, 60];

const limited = (state) => Object.keys(TONES).filter((each) => state.policy[`${each}_capacity`] != null);

export function chartCards(data, ...keys) {
  const specs = specsOf(data);
  return keys.map((key) => card(specs[key].title, specs[key].about, h("div.chart", { "data-own": key })));
}

export function specsOf({ state, report, series }) {
  if (!series) return {};
  const over = (specs, columns) => Object.entries(specs).map(([key, spec]) => [key, { ...spec, columns }]);
  const means = { ...series.columns, gap: series.gaps };
  return Object.fromEntries([
    ...over(quality(state, report), means),
    ...over(load(state), { ...means, ...series.peaks }),
    ...report.verifiers.map((row) => [`misses ${row.verifier_id}`, misses(row)]),
  ]);
}

function misses({ verifier_id: id, history }) {
  return {
    title: `Misses of ${id}`,
    columns: history,
    lines: [
      { key: "missed", label: "Missed", tone: "two", area: true },
      { key: "rejected", label: "Rejected", tone: "grey", dashed: true },
    ],
    format: percent,
    least: 1,
  };
}

export function missCharts({ report }) {
  const rows = report.verifiers.filter((row) => row.history.time_s.length > 1);
  rows.sort((a, b) => Boolean(b.lenient) - Boolean(a.lenient));
  const block = ({ verifier_id: id, lenient }) =>
    h(
      "div",
      { "data-key": id },
      h("h4", name(id), lenient && [" ", badge("lenient", "bad")]),
      h("div.chart", { "data-own": `misses ${id}` }),
      lenient && note(`${brief(lenient.from_s)} to ${brief(lenient.to_s)}: ${lenient.text}.`),
    );
  const shown = rows.slice(0, expanded.has("misses") ? MISSES_MOST : MISSES_SHOWN);
  const body = rows.length
    ? [h("div.blocks", shown.map(block)), more("misses", rows.length, MISSES_SHOWN, MISSES_MOST)]
    : empty("No verifier has given enough verdicts in this period.");
  const about =
    "Misses are estimated without audits, from how much a verifier rejected of work that AVE thought this risky. " +
    "Each point covers at least 80 verdicts.";
  return card("Misses over time", about, body, "full");
}

function quality(state, { escapes: { target, interval } }) {
  return {
    escapes: {
      title: "Escape rate",
      about: "Defects among what AVE accepted alone, from the period's start, with a 95% interval. Drag to zoom.",
      lines: [
        { key: "escape_rate", label: "Escapes", tone: "two" },
        { key: "recent_escape_rate", label: "Last 20 audits", tone: "grey", dashed: true },
      ],
      band: interval && ["escape_low", "escape_high"],
      rule: target != null && { value: target, label: `Target ${percent(target)}` },
      format: percent,
      least: 0.01,
      nothing: "Too few audits of accepted candidates were answered in this period.",
    },
    alone: {
      title: "Decided alone",
      about: "The share of candidates decided with no person, from the period's start. Some were audited afterwards.",
      lines: [{ key: "share_alone", label: "Alone", tone: "one", area: true }],
      format: percent,
      least: 1,
      nothing: "No candidate was decided or escalated in this period.",
    },
    lost: {
      title: "Units lost",
      about: "Shed, or expired unsolved, from the period's start.",
      lines: [{ key: "units_lost", label: "Lost", tone: "two", area: true, steps: true }],
      format: whole,
    },
    votes: {
      title: "Nominal against effective verifiers",
      about: "Votes per candidate, and the independent ones they equal.",
      lines: [
        { key: "effective_votes", label: "Effective", tone: "one", area: true },
        { key: "nominal_votes", label: "Nominal", tone: "grey", dashed: true },
      ],
    },
    probes: {
      title: "Probe breaches",
      about: "Known-bad candidates that verifiers passed.",
      lines: [
        { key: "probe_breaches", label: "Breaches", tone: "two", area: true, steps: true },
        { key: "probes", label: "Checks", tone: "grey", dashed: true, steps: true },
      ],
      format: whole,
      off: !state.probes && "No verifier has been probed. A Probe event marks a candidate as known to be bad.",
    },
    concentration: {
      title: "Family concentration",
      about: "HHI of recent work by family. 1 is a monoculture.",
      lines: [
        { key: "worker_concentration", label: "Workers", tone: "one" },
        { key: "verifier_concentration", label: "Verifiers", tone: "three", dashed: true },
      ],
      format: fixed,
      least: 0.5,
    },
    temperature: {
      title: "Routing temperature",
      about: "Higher explores more. Uncertainty raises it, and scarce review lowers it.",
      lines: [{ key: "temperature", label: "Temperature", tone: "three", area: true }],
    },
  };
}

function load(state) {
  const line = (group) => (each) => {
    const label = each[0].toUpperCase() + each.slice(1);
    return { key: `${group}.${each}`, label, tone: TONES[each], dashed: each === "human" };
  };
  const resources = limited(state);
  const off = !resources.length && "Capacity is unlimited. Set review_capacity in a PolicyUpdate to meter it.";
  const target = state.policy.target_utilization;
  return {
    utilization: {
      title: "Queue utilization",
      about: "Cost spent in each window, as a share of capacity.",
      lines: resources.map(line("utilization")),
      rule: { value: target, label: `Target ${percent(target)}` },
      format: percent,
      least: 1,
      off,
    },
    prices: {
      title: "Shadow prices",
      about: "A price rises while its resource is over target, and slows optional work.",
      lines: resources.map(line("prices")),
      least: 0.1,
      off,
    },
    debt: {
      title: "Verification debt",
      about: "Review cost spent beyond capacity and not yet paid back.",
      lines: [{ key: "verification_debt", label: "Debt", tone: "two", area: true }],
      least: 1,
    },
    work: {
      title: "Work in hand",
      about: "Attempts, candidates under review, and units that wait. Drag to zoom.",
      lines: [
        { key: "running", label: "Running", tone: "one" },
        { key: "open_candidates", label: "In review", tone: "three", dashed: true },
        { key: "deferred", label: "Deferred", tone: "two", area: true },
      ],
      format: whole,
    },
  };
}
