// The list of decisions, and the dead letters: the newest first, kept current, and read further back on request.

import { get } from "./api.js";
import { h } from "./dom.js";
import { count, fixed, moment, percent, plain, whole } from "./format.js";
import { badge, empty, name, names, note } from "./parts.js";

const TONES = { accept: "good", reject: "bad", escalate: "warn", deferred: "warn", infeasible: "bad", expired: "warn" };

/** One search. It holds every match from offset `next`, or from the start if that is null, up to `end`. */
export class Feed {
  constructor(pool, kind, q, pageSize) {
    Object.assign(this, { query: { pool, kind, q }, pageSize, wanted: pageSize, rows: [], end: null, next: null });
  }

  /** Adds what is new. */
  async advance() {
    const page = await get("decisions", { ...this.query, from: this.end, limit: this.pageSize });
    const joins = this.end != null && page.next == null;
    if (!joins) [this.rows, this.next] = [[], page.next];
    this.end = page.end;
    this.rows = [...page.decisions, ...this.rows];
    const cut = this.rows.findIndex((row, index) => index >= this.wanted && row.offset < this.rows[index - 1].offset);
    if (cut > 0) [this.rows, this.next] = [this.rows.slice(0, cut), this.rows[cut].offset + 1];
  }

  get short() {
    return this.next != null && this.rows.length < this.wanted;
  }

  /** Searches one stretch further back. */
  async deepen() {
    const page = await get("decisions", { ...this.query, before: this.next, limit: this.pageSize });
    [this.rows, this.next] = [[...this.rows, ...page.decisions], page.next];
  }
}

/** The word for what was decided, its tone, and a line about it. */
export function gist(output) {
  switch (output.type) {
    case "RouteDecision": {
      const workers = output.assignments.map((each) => each.worker_id);
      return [output.status, TONES[output.status], workers.length ? ["to ", names(workers)] : output.reasons[0]];
    }
    case "VerificationPlan": {
      const asked = output.verifier_ids.length ? names(output.verifier_ids) : "nobody to ask";
      return ["check", "info", [`stage ${output.stage}: `, asked]];
    }
    case "Recommendation": {
      const votes = `${fixed(output.effective_votes, 1)} effective of ${count(output.nominal_votes, "vote")}`;
      const evidence = `P(defect) ${percent(output.p_defect)}, ${votes}${output.audit ? ", audit drawn" : ""}`;
      return [output.action, TONES[output.action], output.basis === "evidence" ? evidence : output.reasons[0]];
    }
    case "DeadLetter":
      return ["refused", "bad", output.reason];
    case "EvidenceStateDelta": {
      const defect = output.kind === "outcome" && /^(audit|incident) found a defect/.test(output.reasons[0]);
      return [defect ? "defect" : output.kind, defect ? "bad" : "plain", output.reasons?.[0]];
    }
    default:
      return ["input", "plain", `${output.type}: ${plain(output.meta)}`];
  }
}

function decision(output) {
  if (output.type === "DeadLetter") return h("li.letters", h("ol", letter(output)));
  const id = output.candidate_id ?? output.work_unit_id ?? output.subject;
  const [word, tone, line] = gist(output);
  const offset = h("span.note.offset", { title: `received ${moment(output.received_s)}` }, whole(output.offset));
  return h(
    "li",
    { "data-key": output.id },
    h(
      "button",
      { type: "button", "data-explain": id },
      badge(word, tone),
      name(id),
      offset,
      h("span.note.line", {}, line),
    ),
  );
}

function ending(feed, which, nothing) {
  if (feed.end == null) return empty("Searching…");
  if (feed.short) return empty(`Searched back to offset ${whole(feed.next)}…`);
  if (feed.next != null) return h("button.link", { type: "button", "data-older": which }, "Show older");
  return !feed.rows.length && empty(nothing);
}

export function decisions(feed) {
  return [h("ol", feed.rows.map(decision)), ending(feed, "decisions", "No decision matches.")];
}

export function letters(feed) {
  return [h("ol.letters", feed.rows.map(letter)), ending(feed, "letters", "No dead letter matches.")];
}

function letter(row) {
  return h(
    "li",
    h("p", h("bdi", row.reason)),
    note(`offset ${whole(row.offset)} · ${moment(row.received_s)}`, row.source && [" · ", h("bdi", row.source)]),
    row.raw_encoding === "withheld"
      ? note("Its text is withheld, since it could give away a seed or a probe. The journal keeps it.")
      : h("pre", row.raw, row.raw_truncated && "…"),
  );
}
