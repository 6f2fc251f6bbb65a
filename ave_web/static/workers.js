// The evidence about workers: who is best at what, the specialist archive, and the diversity of cohorts.

import { h } from "./dom.js";
import { amount, count, fixed, percent, whole, words } from "./format.js";
import { badge, bar, card, empty, expanded, interval, more, name, names, note, table } from "./parts.js";

const [CLASSES_SHOWN, CLASSES_MOST, GENERATIONS_SHOWN] = [6, 60, 12];
const TONES = { collapsed: "bad", narrowing: "warn", broadened: "good", broadening: "good" };

function estimate({ alpha, beta, mean }) {
  const spread = 2 * Math.sqrt((mean * (1 - mean)) / (alpha + beta + 1));
  return interval(mean, mean - spread, mean + spread);
}

/** For each class, a row for every worker that has a record there: what is believed of it, and what it cost. */
function byClass(state, report) {
  const rows = new Map();
  const add = (taskClass, id, fields) => {
    const key = JSON.stringify([taskClass, id]);
    rows.set(key, { taskClass, id, ...rows.get(key), ...fields });
  };
  for (const { task_class: taskClass, workers } of state.posteriors) {
    for (const [id, belief] of Object.entries(workers)) add(taskClass, id, { belief });
  }
  for (const { worker_id: id, classes } of report.workers) {
    for (const work of classes) add(work.task_class, id, { work });
  }
  return [...Map.groupBy(rows.values(), (row) => row.taskClass)].sort((a, b) => a[0].localeCompare(b[0]));
}

export function bestWorkers(state, report) {
  const classes = byClass(state, report);
  const cells = ({ id, belief, work }) => [
    name(id),
    name(state.workers[id]?.family ?? "–"),
    belief ? h("div.meter", percent(belief.mean), estimate(belief)) : "–",
    whole(belief?.trials),
    work ? `${whole(work.accepted)} of ${whole(work.attempts)}` : "–",
    amount(work?.attempts ? work.spent / work.attempts : null),
    amount(work?.cost_per_accept),
  ];
  const heads = ["Worker", "Family", "~Success", ">Trials", ">Accepted", ">Cost per attempt", ">Cost per accept"];
  const block = ([taskClass, rows]) => {
    const sorted = rows.toSorted((a, b) => (b.belief?.mean ?? -1) - (a.belief?.mean ?? -1));
    return h("div.class", h("h4", name(taskClass)), table(`class ${taskClass}`, heads, sorted, cells, 6));
  };
  const shown = classes.slice(0, expanded.has("classes") ? CLASSES_MOST : CLASSES_SHOWN);
  const body = classes.length
    ? [shown.map(block), more("classes", classes.length, CLASSES_SHOWN, CLASSES_MOST)]
    : empty("No attempt has been made yet.");
  const about =
    "Success is the chance of a good first attempt, as now believed, with two standard deviations each way. " +
    "Accepts and costs are for the period.";
  return card("Workers by class", about, body, "full");
}

export function archive(state) {
  // Each class's best comes before any class's second, so that a rare class is never pushed out of sight.
  const rows = [...Map.groupBy(state.archive, (row) => row.task_class).values()]
    .flatMap((cells) => cells.sort((a, b) => b.quality - a.quality).map((row, rank) => ({ ...row, rank })))
    .sort((a, b) => a.rank - b.rank || a.task_class.localeCompare(b.task_class));
  const traits = (row) => [row.latency, `cost ${row.cost}`, row.hosting, row.network, `${row.context} context`];
  const cells = (row) => [
    name(row.task_class),
    row.risk,
    name(row.worker_id),
    fixed(row.quality),
    h("p.prose", { title: row.panel }, names(row.verifier_ids)),
    h(
      "span.note",
      traits(row)
        .filter((trait) => !trait.includes("unstated"))
        .join(" · "),
    ),
  ];
  const heads = ["Class", "Risk", "Worker", ">Quality", "~Panel", "Cell"];
  const body = rows.length
    ? table("archive", heads, rows, cells, 6)
    : empty("A cell fills after a few verified successes.");
  const use = state.policy.mechanisms.archive
    ? "Routing favours them."
    : "Routing does not consult it under this policy.";
  return card("Specialist archive", `The best verified worker and panel in each cell. ${use}`, body, "full");
}

export function cohorts({ cohorts: { generations } }) {
  const about = "HHI of what peers planned and of what they built, for each axis. Lower is more diverse.";
  // Any peer can name a generation in a finding, so the latest with plans leads.
  const latest = generations.findLast((each) => each.plans) ?? generations.at(-1);
  if (!latest)
    return card("Planned against realised", about, empty("No Cohort, Agenda or Finding has arrived."), "full");
  const side = ({ hhi }, tone) => h("div.meter", fixed(hhi), bar(hhi ?? 0, tone));
  const cells = ([axis, row]) => [
    name(words(axis)),
    side(row.planned, "grey"),
    side(row.realised, "one"),
    [row.drift, row.trend].map((word) => word && badge(word, TONES[word])),
    row.realised.dominant == null ? "–" : [name(row.realised.dominant), ` ${percent(row.realised.dominant_share)}`],
    percent(row.realised.missing_rate),
  ];
  const heads = ["Axis", "~Planned", "~Realised", "Drift and trend", "Most common", ">Missing"];
  const reports = `${count(latest.plans, "plan")} and ${count(latest.findings, "finding")}`;
  const summary = note(`${reports}; ${count(latest.plans_without_finding, "peer has", "peers have")} not reported.`);
  const body = [table("axes", heads, Object.entries(latest.axes), cells), summary];
  return [
    card(`Planned against realised, generation ${latest.generation}`, about, body, "full"),
    generations.length > 1 && history(generations.slice(-GENERATIONS_SHOWN), Object.keys(latest.axes)),
  ];
}

function history(generations, axes) {
  const cell = (row) => (row?.planned ? `${fixed(row.planned.hhi)} → ${fixed(row.realised.hhi)}` : "–");
  const heads = ["Axis", ...generations.map((each) => `>Generation ${each.generation}`)];
  const body = table("generations", heads, axes, (axis) => [
    name(words(axis)),
    ...generations.map((g) => cell(g.axes[axis])),
  ]);
  return card("HHI by generation", "Planned → realised.", body, "full");
}
