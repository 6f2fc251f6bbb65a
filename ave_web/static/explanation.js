// Keeps the open explanation current, and lets a person overrule a candidate or report it as a defect.

import { address, go, linkTo } from "./address.js";
import { answer, nameField, progress, reasonField } from "./answers.js";
import { get } from "./api.js";
import { byId, h, on, patch } from "./dom.js";
import { empty, name } from "./parts.js";
import { onRedraw, session } from "./session.js";
import { story } from "./story.js";

/** An explanation replays part of the journal, so a slow one is asked for less often. */
const REST_FACTOR = 3;

const ACTIONS = {
  accept: { label: "Accept", tone: "good", event: { type: "HumanDecision", action: "accept" } },
  reject: { label: "Reject", tone: "bad", event: { type: "HumanDecision", action: "reject" } },
  report: { label: "Report a defect", tone: "bad", event: { type: "Outcome", source: "incident", good: false } },
  retract: {
    label: "Withdraw the report",
    tone: "plain",
    event: { type: "Outcome", source: "incident", good: false, retracted: true },
  },
};

/** What is open: its id and pool, the answer or the error, and the journal and offset that it was asked at. */
let told = null;

const keyOf = (id) => JSON.stringify([session.pool, "story", id]);

export function hideExplanation() {
  told = null;
  byId("story").close();
}

export async function followExplanation() {
  const [id, { pool }] = [address("explain"), session];
  if (!id || !pool || !session.server.sees_evidence || byId("board").hidden) return hideExplanation();
  if (told?.id !== id || told.pool !== pool) {
    told = { id, pool, restUntil: 0 };
    byId("story-body").replaceChildren();
    present(true);
  }
  const [mine, attention, began] = [told, session.data?.attention, performance.now()];
  const version = JSON.stringify([attention?.journal, attention?.offset]);
  if (!attention || mine.busy || mine.version === version || began < mine.restUntil) return;
  mine.busy = true;
  try {
    Object.assign(mine, { data: await get("explain", { id, pool }), error: null, version, offset: attention.offset });
  } catch (error) {
    Object.assign(mine, { error: error.message }, error.status === 404 && { data: null, version });
  }
  Object.assign(mine, { busy: false, restUntil: performance.now() + REST_FACTOR * (performance.now() - began) });
  present();
}

function present(opening = false) {
  if (!told) return;
  const { id, data, error } = told;
  const kind = !data ? "Explanation" : data.kind === "candidate" ? "Candidate" : "Work unit";
  patch(byId("story-title"), h("small", kind), name(id));
  const body = data ? story(data, actions) : !error && empty("Replaying the journal…");
  patch(byId("story-body"), h("div", error && h("p.caution", error)), body);
  if (opening && !byId("story").open) byId("story").showModal();
}

function actions(standing) {
  if (!session.server.may_answer || !standing.actions.length) return null;
  const decided = ["accepted", "rejected"].includes(standing.status);
  const button = (action) => {
    const { label, tone, event } = ACTIONS[action];
    const text = decided && event.type === "HumanDecision" ? `Overrule: ${label.toLowerCase()}` : label;
    return h(`button.${tone}`, { type: "button", "data-action": action }, text);
  };
  const controls = [nameField(), reasonField(), standing.actions.map(button)];
  return [
    h("div.answer", { "data-candidate": standing.candidate_id }, controls),
    progress(keyOf(standing.candidate_id)),
  ];
}

async function act(button) {
  const controls = button.closest("[data-candidate]");
  const standing = told.data.standing.candidates.find((each) => each.candidate_id === controls.dataset.candidate);
  const { event } = ACTIONS[button.dataset.action];
  const digest = event.type === "HumanDecision" ? (standing.digest ?? undefined) : undefined;
  const reason = controls.querySelector("[name=reason]");
  const full = { ...event, candidate_id: standing.candidate_id, digest };
  told.restUntil = 0;
  if (await answer(keyOf(standing.candidate_id), full, reason.value, told.offset)) reason.value = "";
}

const leave = () => go(linkTo({ explain: null }));

on("story", "click", ({ target, detail }) => {
  if (target === byId("story") || target === byId("close")) leave();
  else if (target.dataset.action && detail < 2) act(target);
});
// Escape closes the dialog by itself.
on("story", "close", () => told && !byId("story").open && leave());
onRedraw(present);
