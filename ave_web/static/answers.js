// Sends a person's answer, and follows it until the pool has applied or refused it.

import { get, post } from "./api.js";
import { h } from "./dom.js";
import { redraw, refreshNow, session } from "./session.js";

const FOLLOW_MS = 6000;
const UNCONFIRMED = "Sent, but not applied yet. If it was refused, an operator's Refused view says why.";

/** By the key of what was answered: `{busy, text}`, while it is on its way or after it was refused. */
export const sent = new Map();

/** A personal token says who answers. With a shared one, the page asks. */
export function nameField() {
  if (session.server.name) return h("span.note", "Answering as ", h("bdi", session.server.name));
  const field = {
    name: "by",
    maxlength: 512,
    placeholder: session.server.role,
    value: localStorage.getItem("ave-name"),
  };
  return h("label.who", "Your name ", h("input", { ...field, autocomplete: "name" }));
}

export const reasonField = () =>
  h("input", {
    name: "reason",
    maxlength: 2000,
    placeholder: "Why (optional)",
    "aria-label": "Why",
    autocomplete: "off",
  });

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

/**
 * Kafka takes an event before the pool decides on it, so the result comes later, among the outputs. This gives what
 * went wrong, if anything. A person's token reads no dead letters, and to it a refusal is silence.
 */
async function lateTrouble({ pool, candidate_id: id }, from) {
  const isAbout = (output) => [output.candidate_id, output.subject].includes(id);
  // The text of a refused decision is withheld, and its reason need not name the candidate.
  const refuses = ({ type, raw, raw_encoding: encoding }) =>
    type === "DeadLetter" && (encoding === "withheld" || raw.includes(JSON.stringify(id)));
  for (const deadline = performance.now() + FOLLOW_MS; performance.now() < deadline;) {
    const page = await get("outputs", { pool, from, wait_s: 2 }).catch(() => null);
    if (!page) break;
    if (page.outputs.some(isAbout)) return null;
    const letter = page.outputs.findLast(refuses);
    if (letter) return `Not taken: ${letter.reason}`;
    from = page.next;
  }
  return UNCONFIRMED;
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
  const trouble = await post(full).then(
    (receipt) => (receipt.offsets ? null : lateTrouble(full, offset)),
    (error) => `Not taken: ${error.message}`,
  );
  tell(trouble && { text: trouble });
  refreshNow();
  return !trouble;
}

document.addEventListener("input", ({ target }) => {
  if (target.name === "by") localStorage.setItem("ave-name", target.value.trim());
});
