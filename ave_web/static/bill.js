// The bill: what a period cost, and what that bought. The server words the findings, as it does for `ave report`.

import { download } from "./api.js";
import { h } from "./dom.js";
import { amount, percent, whole } from "./format.js";
import { aloneTile, escapeTile, spendTile } from "./overview.js";
import { badge, bar, card, empty, grid, name, table, tile } from "./parts.js";
import { period, periodForm } from "./period.js";
import { session } from "./session.js";

export function bill(report) {
  const save = (format, label) => h("button", { type: "button", "data-save": format }, label);
  return [
    h("div.toolbar", periodForm(), h("div.controls", save("html", "Save as HTML"), save("json", "Save as JSON"))),
    report.notes.map((text) => h("p.caution", text)),
    h("div.tiles", spendTile(report), savedTile(report), aloneTile(report), escapeTile(report)),
    grid(verifiers(report), workers(report), people(report)),
  ];
}

function savedTile({ every_check: { cost, saved, share } }) {
  const detail = `against ${amount(cost)} for every check on every candidate`;
  return tile("Saved on checks", amount(saved), share != null && percent(share), detail);
}

const spent = (row, rows) => h("div.meter", amount(row.spent), bar(row.spent / (rows[0].spent || 1)));

function verifiers(report) {
  const rows = report.verifiers;
  const cells = (row) => [
    [name(row.verifier_id), row.kind === "human" && [" ", badge("person")]],
    whole(row.checks),
    spent(row, rows),
    h("p.prose", row.alone.text),
    h("p.prose", row.cancelling.text),
  ];
  const heads = ["Verifier", ">Checks", "Spent", "~What it alone caught", "~If it were cancelled"];
  const about = "Alone means that no other verifier rejected the candidate. Intervals are 95%.";
  return card("Verifiers", about, rows.length ? table("bill", heads, rows, cells, 20) : empty("None."), "full");
}

function workers(report) {
  const rows = report.workers;
  const cells = (row) => [
    name(row.worker_id),
    spent(row, rows),
    ...[row.attempts, row.accepted, row.rejected, row.escapes].map(whole),
    amount(row.cost_per_accept),
  ];
  const heads = ["Worker", "~Spent", ">Attempts", ">Accepted", ">Rejected", ">Escaped", ">Cost per accept"];
  const body = rows.length ? table("worker bill", heads, rows, cells, 20) : empty("No attempt in this period.");
  return card("Workers", "Costs are in the units that the fleet states them in.", body, "full");
}

function people({ people: { rows, text } }) {
  const cells = (row) => [row.task, whole(row.asked), whole(row.answered), amount(row.spent)];
  return card("People", text, table("people", ["~Task", ">Asked", ">Answered", ">Spent"], rows, cells), "full");
}

document.addEventListener("click", async ({ target }) => {
  const format = target.dataset.save;
  if (!format) return;
  const parameters = { pool: session.pool, ...period(session.data.attention.now_s), format };
  await download("report", parameters, `ave-report.${format}`).catch((error) => alert(error.message));
});
