// What each chart shows. `charts(state)` gives the specs that chart.js draws.

import { h } from "./dom.js";
import { fixed, percent, whole } from "./format.js";
import { card } from "./parts.js";

const TONES = { review: "one", compute: "two", human: "three" };

const limited = (state) => Object.keys(TONES).filter((each) => state.policy[`${each}_capacity`] != null);

export function chartCard(specs, key, kind) {
  return card(specs[key].title, specs[key].about, h("div.chart", { "data-own": key }), kind);
}

export const charts = (state) => ({ ...quality(state), ...load(state) });

function quality(state) {
  return {
    escapes: {
      title: "Escape rate",
      about: "Defects among audited accepts, with a 95% interval.",
      lines: [{ key: "escape_rate", label: "Escapes", tone: "two" }],
      band: state.audits.overall.interval && ["escape_low", "escape_high"],
      format: percent,
      least: 0.01,
      nothing: "No audit of an accepted candidate has been answered.",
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
      about: "Attempts, candidates under review, and units that wait for capacity.",
      lines: [
        { key: "running", label: "Running", tone: "one" },
        { key: "open_candidates", label: "In review", tone: "three", dashed: true },
        { key: "deferred", label: "Deferred", tone: "two", area: true },
      ],
      format: whole,
    },
  };
}
