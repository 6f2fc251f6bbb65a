// What a pool with no events shows: one command that takes it to its first decision.

import { h } from "./dom.js";
import { name } from "./parts.js";

const FIRST_EVENTS = [
  { type: "Worker", worker_id: "agent", family: "atlas" },
  { type: "Verifier", verifier_id: "reviewer", family: "birch" },
  { type: "WorkUnit", work_unit_id: "fix-login", task_class: "bugfix", risk: "low" },
];

const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;

export function welcome(pool, othersExist) {
  const events = FIRST_EVENTS.map((event) => `  ${JSON.stringify(pool ? { ...event, pool } : event)}`);
  const command = [
    `curl ${quoted(new URL("v1/events", location).href)} -H 'Content-Type: application/json' \\`,
    `  -H "Authorization: Bearer $AVE_TOKEN" -d ${quoted(`[\n${events.join(",\n")}]`)}`,
  ];
  return [
    h("h2", pool && (othersExist || pool !== "default") ? ["No events in ", name(pool), " yet"] : "No events yet"),
    h("p", "Put an operator's token in the environment. Where ", h("code", "ave serve"), " made its own:"),
    h("pre", "export AVE_TOKEN=$(ave token show --data-dir DIR)"),
    h(
      "p",
      "This adds a worker and a verifier, and sends a first unit of work. AVE answers with who should attempt it.",
    ),
    h("pre", { id: "first-command" }, command.join("\n")),
    h(
      "p",
      "Add each of your own workers and verifiers in the same way, or from a fleet file with ",
      h("code", "ave apply"),
      ". ",
      h("a", { href: "openapi.json" }, "The API"),
      " lists every event.",
    ),
  ];
}
