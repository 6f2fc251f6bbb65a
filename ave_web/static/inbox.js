// What people owe, and the buttons and keys that answer it. An audit shows nothing of AVE's advice.

import { answer, nameField, progress, reasonField, sent } from "./answers.js";
import { h } from "./dom.js";
import { duration, whole } from "./format.js";
import { card, empty, explained, name, names, note, outside } from "./parts.js";
import { session } from "./session.js";

const digestOf = (entry) => entry.digest ?? undefined;

/** For each kind: its words, the labels of its two answers, and the event that each sends. */
const KINDS = {
  escalations: {
    title: "Escalations",
    about: "AVE could not decide these. One that nobody answers in time is withdrawn.",
    labels: ["Accept", "Reject"],
    event: (entry, yes) => ({ type: "HumanDecision", action: yes ? "accept" : "reject", digest: digestOf(entry) }),
  },
  reviews: {
    title: "Reviews",
    about: "Checks that were asked of a person.",
    labels: ["Approve", "Reject"],
    event: (entry, yes) => ({
      type: "VerificationResult",
      verifier_id: entry.verifier_id,
      verdict: yes ? "accept" : "reject",
      digest: digestOf(entry),
      run: entry.run,
    }),
  },
  audits: {
    title: "Audits",
    about: "Drawn at random, and shown without AVE's advice. Judge the work itself: is it good?",
    labels: ["Good", "Defect"],
    event: (_, yes) => ({ type: "Outcome", source: "audit", good: yes }),
  },
};

const keyOf = (kind, entry) => JSON.stringify([session.pool, kind, entry.candidate_id, entry.verifier_id]);

export function inbox(data) {
  const keys = session.server.may_answer
    ? h("span.note.keys", "Keys: j and k move, y accepts, n rejects, w writes why.")
    : note("This token may look, and not answer.");
  const list = ([kind, { title, about }]) => {
    const [entries, total] = [data[kind], data.totals[kind]];
    const rows = steady(kind, entries).map((entry) => row(kind, entry));
    const rest =
      total > entries.length && note(`The ${entries.length} most urgent are shown. More follow as you answer.`);
    const body = total ? [h("ol.owed", { id: kind }, rows), rest] : empty("None.");
    return card(total ? `${title}: ${whole(total)}` : title, about, body, "full");
  };
  return [
    h("div.toolbar", session.server.may_answer && nameField(), keys),
    data.notes.map((text) => h("p.caution", text)),
    Object.entries(KINDS).map(list),
  ];
}

/** While the mouse is over a list, new entries join its end, so that nothing moves under a click. */
function steady(kind, entries) {
  const shown = [...document.querySelectorAll(`#${kind}:hover > li`)].map((node) => node.dataset.key);
  const place = (entry) => shown.indexOf(keyOf(kind, entry)) + 1 || shown.length + 1;
  return entries.toSorted((a, b) => place(a) - place(b));
}

function row(kind, entry) {
  const key = keyOf(kind, entry);
  const explains = kind !== "audits" && session.server.sees_evidence;
  const facts = [
    entry.age_s != null && `waiting ${duration(entry.age_s)}`,
    entry.left_s != null && `${duration(entry.left_s)} left`,
    entry.risk && `${entry.risk} risk`,
  ];
  return h(
    "li",
    { "data-key": key, tabindex: 0 },
    h(
      "div",
      h(
        "p",
        explains ? explained(entry.candidate_id) : name(entry.candidate_id),
        entry.title && [" ", h("bdi", entry.title)],
      ),
      note(entry.task_class && [name(entry.task_class), " · "], facts.filter(Boolean).join(" · ")),
      kind !== "audits" && h("p", h("bdi", entry.reason)),
      entry.unmet_validators?.length > 0 &&
        note("It cannot be accepted until these pass: ", names(entry.unmet_validators)),
      entry.link && h("p", outside(entry.link)),
      progress(key),
    ),
    session.server.may_answer && buttons(kind, entry, sent.get(key)?.busy),
  );
}

function buttons(kind, entry, busy) {
  const [yes, no] = KINDS[kind].labels;
  const barred = entry.unmet_validators?.length > 0;
  return h(
    "div.answer",
    reasonField(),
    h("button.good", { type: "button", "data-answer": "yes", "aria-disabled": (busy || barred) && "true" }, yes),
    h("button.bad", { type: "button", "data-answer": "no", "aria-disabled": busy && "true" }, no),
  );
}

const rows = () => [...document.querySelectorAll(".owed > li")];

async function press(button) {
  if (!button || button.ariaDisabled) return;
  const item = button.closest("li");
  const [kind, data] = [item.parentNode.id, session.data.inbox];
  const entry = data[kind].find((each) => keyOf(kind, each) === item.dataset.key);
  const event = { candidate_id: entry.candidate_id, ...KINDS[kind].event(entry, button.dataset.answer === "yes") };
  const place = rows().indexOf(item);
  (rows()[place + 1] ?? rows()[place - 1])?.focus({ preventScroll: button.matches(":hover") });
  await answer(item.dataset.key, event, item.querySelector("[name=reason]").value, data.offset);
}

document.addEventListener("click", (event) => {
  // The second click of a double one would land on the entry that has moved up.
  if (event.detail < 2) press(event.target.closest("[data-answer]"));
});

document.addEventListener("keydown", (event) => {
  if (!rows().length || event.ctrlKey || event.metaKey || event.altKey || event.target.closest("dialog")) return;
  const item = event.target.closest(".owed > li");
  if (event.target.matches("input, select")) return void (["Enter", "Escape"].includes(event.key) && item?.focus());
  const move = { j: 1, k: -1, ...(item && { ArrowDown: 1, ArrowUp: -1 }) }[event.key];
  const choice = { y: "yes", n: "no" }[event.key];
  if (move) rows()[item ? rows().indexOf(item) + move : 0]?.focus();
  else if (item && choice && !event.repeat) press(item.querySelector(`[data-answer=${choice}]`));
  else if (item && event.key === "w") item.querySelector("[name=reason]")?.focus();
  else return;
  event.preventDefault();
});
