// The page's views: what each one asks of the server, and how it is laid out.

import { address } from "./address.js";
import { get } from "./api.js";
import { bill } from "./bill.js";
import { h } from "./dom.js";
import { inbox } from "./inbox.js";
import { deferred, escaped, held, infeasible, refusals } from "./lists.js";
import { overview } from "./overview.js";
import { grid } from "./parts.js";
import { periodLine } from "./period.js";
import { deadLetters } from "./search.js";
import { chartCards, missCharts } from "./trends.js";
import { correlation, escapesByRisk, gaps, reliability, shares } from "./verifiers.js";
import { archive, bestWorkers, cohorts } from "./workers.js";

const INBOX_SHOWN = 100;
const CHARTED = ["state", "report", "series"];

const heading = ({ report, series }) =>
  h("p.note", periodLine(report), series?.complete === false && " · reading older history…");

/** `needs` names routes. A view that is `dated` covers the chosen period. */
export const VIEWS = {
  overview: {
    title: "Overview",
    needs: CHARTED,
    dated: true,
    render: (data) => [
      overview(data),
      grid(chartCards(data, "escapes", "alone"), escaped(data.attention), escapesByRisk(data.state)),
    ],
  },
  inbox: { title: "Inbox", needs: ["inbox"], render: (data) => inbox(data.inbox) },
  decisions: { title: "Decisions", needs: [], render: () => null },
  bill: { title: "Bill", needs: ["report"], dated: true, render: (data) => [heading(data), bill(data.report)] },
  load: {
    title: "Load",
    needs: CHARTED,
    dated: true,
    render: (data) => [
      heading(data),
      grid(
        chartCards(data, "work", "lost"),
        infeasible(data.attention),
        deferred(data.attention),
        chartCards(data, "utilization", "prices", "debt", "temperature"),
      ),
    ],
  },
  verifiers: {
    title: "Verifiers",
    needs: CHARTED,
    dated: true,
    render: (data) => [
      heading(data),
      grid(
        reliability(data.state, data.report),
        missCharts(data),
        correlation(data.state),
        shares("verifier", data.state),
        chartCards(data, "votes", "probes"),
        gaps(data.state),
      ),
    ],
  },
  workers: {
    title: "Workers",
    needs: CHARTED,
    dated: true,
    render: (data) => [
      heading(data),
      grid(
        bestWorkers(data.state, data.report),
        chartCards(data, "concentration"),
        shares("worker", data.state),
        archive(data.state),
      ),
    ],
  },
  cohorts: { title: "Cohorts", needs: ["state"], render: (data) => grid(cohorts(data.state)) },
  refused: {
    title: "Refused",
    needs: ["state"],
    render: ({ attention, state }) => grid(refusals(attention), held(attention), deadLetters(state)),
  },
};

export function viewFor(server) {
  if (!server.sees_evidence) return "inbox";
  return Object.hasOwn(VIEWS, address("view")) ? address("view") : "overview";
}

/** The view's answers. Those that the pool's progress cannot have changed are kept. */
export async function load(view, { server, pool, data: before }, period, signal) {
  const attention = server.sees_evidence ? await get("attention", { pool }, signal) : null;
  const stretch = attention && period(attention.now_s);
  const version = JSON.stringify([attention?.journal, attention?.offset, stretch]);
  const parameters = { inbox: { limit: INBOX_SHOWN }, report: stretch, series: { ...stretch, latest: true } };
  const answer = async (route) => {
    const stands = before?.version === version && route !== "inbox" && before[route].complete !== false;
    return [route, stands ? before[route] : await get(route, { pool, ...parameters[route] }, signal)];
  };
  return { attention, version, ...Object.fromEntries(await Promise.all(VIEWS[view].needs.map(answer))) };
}
