// The evidence about verification: escapes, reliability, correlation, and where independence runs out.

import { h } from "./dom.js";
import { count, fixed, number, percent, whole } from "./format.js";
import { badge, bar, card, empty, expanded, interval, more, name, names, note, table } from "./parts.js";

const [MATRIX_SHOWN, MATRIX_MOST] = [10, 40];

export function escapesByRisk({ audits }) {
  const rows = Object.entries(audits.by_risk).filter(([, row]) => row.accepted);
  const top = Math.max(...rows.map(([, row]) => row.interval?.[1] ?? row.rate ?? 0), 0.01);
  const cells = ([risk, row]) => [
    risk,
    whole(row.accepted),
    `${whole(row.escapes)} of ${whole(row.answered)}`,
    row.interval
      ? [
          interval(row.rate / top, ...row.interval.map((end) => end / top), "two"),
          note(row.interval.map(percent).join(" to ")),
        ]
      : note(row.interval_withheld),
    whole(row.incidents),
  ];
  const heads = ["Risk", ">Accepted", ">Escapes", "~95% interval", ">Incidents"];
  const body = rows.length ? table("risks", heads, rows, cells) : empty("No candidate has been accepted.");
  return card("Escapes by risk", "From random audits, over all time. Incidents are counted apart.", body, "full");
}

/** A rate with no label behind it is the prior for that kind of verifier, and is marked as such. */
function measured(rate, labels, tone) {
  const sample = Math.round(labels);
  const basis = sample ? `from ${count(sample, "label")}` : "assumed";
  return [h("div.meter", percent(rate), bar(rate, sample ? tone : "grey.faint")), note(basis)];
}

export function reliability(state, report) {
  const lenient = new Set(report.verifiers.filter((row) => row.lenient).map((row) => row.verifier_id));
  const trouble = (row) => 2 * row.quarantined + lenient.has(row.id);
  const rows = Object.values(state.verifiers).sort((a, b) => trouble(b) - trouble(a));
  const cells = (row) => [
    name(row.id),
    name(row.family),
    [
      h("span.note", row.kind, " "),
      row.quarantined && badge("quarantined", "bad"),
      lenient.has(row.id) && badge("lenient", "bad"),
      row.drifted && badge("changed", "warn"),
      !row.available && badge("away"),
      row.counts_as !== row.family && badge(["counts as ", name(row.counts_as)], "warn"),
    ],
    whole(row.checks),
    measured(row.miss_rate, row.labelled_defects, "two"),
    measured(row.false_alarm_rate, row.labelled_good, "one"),
    row.probes ? `${row.probe_breaches} of ${row.probes}` : "–",
  ];
  const heads = ["Verifier", "Family", "Kind", ">Checks", "~Misses", "~False alarms", ">Breaches"];
  const body = rows.length ? table("verifiers", heads, rows, cells) : empty("No verifier is registered.");
  const about = "What AVE now believes: the shares of defects passed and of good work rejected.";
  return card("Verifier reliability", about, body, "full");
}

export function correlation(state) {
  const { verifier_ids: ids, misses, false_alarms: alarms } = state.correlation;
  const { labelled_defects: defects, labelled_good: good } = state.correlation;
  const about =
    "Above the diagonal: they miss the same defects. Below: they reject the same good work. " +
    "The small number counts the labels that both judged. A grey cell with a dash has none, and is assumed.";
  if (ids.length < 2) return card("Error correlation", about, empty("This needs two verifiers."));
  const strongest = ids.map((_, i) =>
    Math.max(...ids.map((_, j) => (i === j ? -1 : Math.max(misses[i][j], alarms[i][j])))),
  );
  const family = (i) => state.verifiers[ids[i]].family;
  const shown = [...ids.keys()]
    .sort((i, j) => strongest[j] - strongest[i])
    .slice(0, expanded.has("matrix") ? MATRIX_MOST : MATRIX_SHOWN)
    .sort((i, j) => family(i).localeCompare(family(j)) || i - j);
  const cell = (i, j, above) => {
    if (i === j) return h("td.self");
    const value = (above ? misses : alarms)[i][j];
    const labels = Math.round((above ? defects : good)[i][j]);
    const heat = labels ? `heat${Math.min(Math.max(Math.round(value * 6), 0), 5)}.${above ? "two" : "one"}` : "assumed";
    const basis = labels ? `from ${count(labels, "label")}` : "assumed";
    const title = `${ids[i]} and ${ids[j]}: ${above ? "misses" : "false alarms"} ${fixed(value)}, ${basis}`;
    const figure = fixed(value).replace("0.", ".");
    return h(`td.${heat}`, { title, "aria-label": title }, figure, h("small", labels ? number(labels) : "–"));
  };
  const head = h(
    "tr",
    h("td"),
    shown.map((j, place) => h("th", { scope: "col", title: ids[j] }, place + 1)),
  );
  const rows = shown.map((i, row) =>
    h(
      "tr",
      h("th", { scope: "row" }, name(ids[i]), h("span.place", row + 1)),
      shown.map((j, column) => cell(i, j, column > row)),
    ),
  );
  return card(
    "Error correlation",
    about,
    [
      h("div.scroll", h("table.matrix", h("thead", head), h("tbody", rows))),
      shown.length < ids.length && note(`The ${shown.length} most correlated of ${ids.length}.`),
      more("matrix", ids.length, MATRIX_SHOWN, MATRIX_MOST),
    ],
    expanded.has("matrix") ? "full" : "half",
  );
}

export function gaps(state) {
  const groups = Map.groupBy(state.independence_gaps, (gap) =>
    JSON.stringify([gap.family, gap.independent_families, gap.floor]),
  );
  const distinct = (list, key) => [...new Set(list.map((gap) => gap[key]))];
  const cells = (list) => {
    const workers = distinct(list, "worker_id");
    return [
      [names(workers.slice(0, 4)), workers.length > 4 && ` and ${workers.length - 4} more`],
      distinct(list, "risk").join(", "),
      badge(`${list[0].independent_families} of ${list[0].floor}`, list[0].independent_families ? "warn" : "bad"),
    ];
  };
  const body = groups.size
    ? table("gaps", ["~Work by", "Risk", ">Families"], [...groups.values()], cells, 6)
    : empty("Every worker can be checked at every risk that it may take.");
  const about = "Independent verifier families against the floor. Such work cannot be accepted, and escalates.";
  const article = card("Where no independent verifier exists", about, body, "full");
  article.id = "gaps";
  return article;
}

export function shares(side, state) {
  const rows = Object.entries(state[`${side}_shares`]).sort((a, b) => b[1] - a[1]);
  const cells = ([family, share]) => [name(family), bar(share, side === "worker" ? "one" : "three"), percent(share)];
  const body = rows.length ? table(`${side}-shares`, ["Family", "~", ">Share"], rows, cells, 8) : empty("No work yet.");
  const about = `Recent ${side === "worker" ? "attempts" : "checks"}. HHI ${fixed(state[`${side}_concentration`])}.`;
  return card(`Share of ${side} families`, about, body);
}
