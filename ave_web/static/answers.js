// Sends a person's answer, and follows it until the pool has applied or refused it.

import { get, post } from "./api.js";
import { h } from "./dom.js";
import { redraw, refreshNow, session } from "./session.js";

const FOLLOW_ROUNDS = 3;
const FOLLOW_S = 10;

/** By the key of what was answered: `{busy, text}`, while it is on its way or after it was refused. */
export const sent = new Map();

/** A personal token says who answers. With a shared one, the page asks. */
export function nameField() {
  if (session.server.name) return h("span.note", "Answering as ", h("bdi", session.server.name));
  const field = { name: "by", maxlength: 512, placeholder: session.server.role, value: localStorage.getItem("ave-name") };
  return h("label.who", "Your name ", h("input", { ...field, autocomplete: "name" }));
}

export const reasonField = () =>
  h("input", { name: "reason", maxlength: 2000, placeholder: "Why (optional)", "aria-label": "Why", autocomplete: "off" });

export function progress(key) {
  const { busy, text } = sent.get(key) ?? {};
  return text && h(busy ? "p.note" : "p.refused", { role: busy ? "status" : "alert" }, text);
}

function signed(event, reason) {
  const by = session.server.name ? undefined : localStorage.getItem("ave-name") || session.server.role;
  const who = { by, reason: reason.trim() || undefined };
  // A verdict has no fields for who and why.
  return { ...event, pool: session.pool, ...(event.type === "VerificationResult" ? { meta: who } : who) };
}

/** Kafka takes an event before the pool decides on it, so a refusal comes later, among the outputs. */
async function lateRefusal({ pool, candidate_id: id }, start) {
  const about = (output) => [output.candidate_id, output.subject].includes(id);
  for (let [round, from] = [0, start]; round < FOLLOW_ROUNDS; round++) {
    const page = await get("outputs", { pool, from, wait_s: FOLLOW_S }).catch(() => ({ outputs: [], next: from }));
    const letter = page.outputs.find((output) => output.type === "DeadLetter" && output.reason.includes(id));
    if (letter || page.outputs.some(about)) return letter?.reason;
    from = page.next;
  }
}

/** `offset` is the pool's when the page showed what is being answered. Says whether the answer was taken. */
export async function answer(key, event, reason, offset) {
  if (sent.get(key)?.busy) return false;
  const tell = (news) => {
    if (news) sent.set(key, news);
    else sent.delete(key);
    redraw();
  };
  tell({ busy: true, text: "Sending…" });
  const full = signed(event, reason);
  try {
    const receipt = await post(full);
    const refusal = receipt.offsets ? null : await lateRefusal(full, offset);
    if (refusal) throw new Error(refusal);
  } catch (error) {
    tell({ text: `Not taken: ${error.message}` });
    return false;
  }
  sent.delete(key);
  refreshNow();
  return true;
}

document.addEventListener("input", ({ target }) => {
  if (target.name === "by") localStorage.setItem("ave-name", target.value.trim());
});
