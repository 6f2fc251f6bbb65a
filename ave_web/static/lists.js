// What stands now, from `/v1/attention`: escaped defects, work that waits, and input that was not taken.

import { h } from "./dom.js";
import { brief, duration } from "./format.js";
import { badge, explained, listing, name, names, outside } from "./parts.js";

const prose = (...text) => h("p.prose", {}, ...text);

export function escaped({ escapes }) {
  const cells = (row) => [
    [explained(row.candidate_id), row.link && prose(outside(row.link))],
    row.found_by.map((source) => badge(source, "bad")),
    brief(row.found_s),
    name(row.worker_id),
    prose(row.passed_by.length ? names(row.passed_by) : "nobody", row.by_person && "; a person accepted it"),
  ];
  const heads = ["Candidate", "Found by", "When", "Worker", "~Passed by"];
  const about = "Candidates that were accepted and then found defective, over all time. The latest come first.";
  return listing("escaped", "Defects escaped", about, escapes, heads, cells, "None is known.");
}

const unitCells = (row) => [explained(row.work_unit_id), name(row.task_class), duration(row.age_s), prose(row.reason)];
const UNIT_HEADS = ["Work unit", "Class", ">Waiting", "~Why"];

export function infeasible(attention) {
  const about = "They wait for a worker with the capabilities and the risk ceiling.";
  return listing("infeasible", "No worker can take", about, attention.infeasible, UNIT_HEADS, unitCells, "None.");
}

export function deferred(attention) {
  const about = "They wait for a free worker or for budget. The longest wait comes first.";
  return listing("deferred", "Deferred", about, attention.deferred, UNIT_HEADS, unitCells, "None.");
}

export function refusals(attention) {
  const cells = (row) => [
    brief(row.received_s),
    name(row.sender),
    row.subject ? name(row.subject) : "–",
    prose(row.reason),
  ];
  const about = "This server turned these away, so they are not in the journal. It remembers them until it stops.";
  const heads = ["When", "Sender", "About", "~Why"];
  return listing("refusals", "Refused posts", about, attention.refusals, heads, cells, "None.");
}

export function held(attention) {
  const cells = (row) => [row.type, prose(row.waits_for), name(row.source ?? "–"), duration(row.left_s)];
  const about = "Each names something that has not arrived. It is applied when that comes, or becomes a dead letter.";
  return listing(
    "held",
    "Held events",
    about,
    attention.held,
    ["Event", "~Waits for", "Sender", ">Time left"],
    cells,
    "None.",
  );
}
