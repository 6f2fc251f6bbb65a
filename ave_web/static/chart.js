// Line charts over the pool's time. They share one cursor, so that a moment can be read across all of them.

import { h, patch } from "./dom.js";
import { clock, day, number, whole } from "./format.js";

const HEIGHT = 150;
const [LEFT, RIGHT, TOP, BOTTOM] = [42, 10, 10, 22];
const TIME_STEPS = [1, 5, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200, 86400];
const DAY_STEPS = [2, 7, 14, 28, 91, 364, 3640].map((days) => days * 86400);

let columns = { time_s: [] };
let cursorTime = null;

/**
 * Draws into a `div.chart`. A spec has `title` and `lines` ({key, label, tone, dashed, area, steps}), and may have
 * `band` (two keys), `rule` ({value, label}), `format`, `least` (the lowest top of the axis) and `nothing` (its text).
 */
export function draw(element, spec, data = columns) {
  columns = data;
  element.spec = spec;
  const width = element.clientWidth;
  const times = columns.time_s;
  const drawn = spec.lines.some((line) => columns[line.key]?.some((value) => value != null));
  if (times.length < 2 || !drawn || times.at(-1) === times[0] || spec.off) {
    element.x = null;
    const waiting = times.length < 2 ? "The chart starts once two windows have closed." : "Nothing to show yet.";
    return patch(element, h("p.empty", spec.off || (times.length > 1 && spec.nothing) || waiting));
  }
  const format = spec.format ?? number;
  const [top, step] = axis(spec);
  const x = (element.x = (time) => LEFT + ((time - times[0]) / (times.at(-1) - times[0])) * (width - LEFT - RIGHT));
  const y = (value) => HEIGHT - BOTTOM - (Math.min(value, top) / top) * (HEIGHT - TOP - BOTTOM);
  element.y = y;
  const levels = Array.from({ length: Math.round(top / step) + 1 }, (_, index) => index * step);
  const label = `${spec.title}. The arrow keys read earlier values.`;
  const plot = h(
    "svg",
    { width, height: HEIGHT, role: "img", tabindex: 0, "aria-label": label },
    levels.map((level) => [
      h("line.gridline", { x1: LEFT, x2: width - RIGHT, y1: y(level), y2: y(level) }),
      h("text", { x: LEFT - 6, y: y(level) + 4, "text-anchor": "end" }, format(level)),
    ]),
    timeTicks(times, width).map(([time, text]) =>
      h("text", { x: x(time), y: HEIGHT - 5, "text-anchor": "middle" }, text),
    ),
    spec.band && band(spec, x, y),
    spec.rule && h("line.rule", { x1: LEFT, x2: width - RIGHT, y1: y(spec.rule.value), y2: y(spec.rule.value) }),
    spec.lines.toReversed().map((line) => curve(line, x, y)),
    h("g.cursor"),
  );
  patch(element, h("div.legend"), plot);
  mark(element);
}

function axis(spec) {
  const values = spec.lines.flatMap((line) => columns[line.key]);
  // An interval starts out very wide. Its latest end sets the scale, and its start runs off the top.
  const most = Math.max(...values, spec.band ? columns[spec.band[1]].at(-1) * 1.3 : 0, spec.least ?? 0) || 1;
  const power = 10 ** Math.floor(Math.log10(most / 4));
  const steps = [1, 2, 5, 10].map((factor) => factor * power);
  const step = Math.max(
    steps.find((each) => most / each <= 4.001),
    spec.format === whole ? 1 : 0,
  );
  return [Math.ceil(most / step - 1e-9) * step, step];
}

function timeTicks(times, width) {
  const [first, span] = [times[0], times.at(-1) - times[0]];
  const step = [...TIME_STEPS, ...DAY_STEPS].find((each) => span / each <= (width - LEFT) / 64) ?? span;
  const margin = (span * 12) / width;
  const ticks = [];
  for (let time = Math.ceil(first / step) * step; time <= first + span - margin; time += step) {
    ticks.push([time, time % 86400 === 0 ? day(time) : clock(time, step < 60 ? 8 : 5)]);
  }
  return ticks;
}

/** The stretches of a column that have values, as lists of indexes. */
function runs(key) {
  const found = [];
  columns[key].forEach((value, index) => {
    if (value == null) return;
    if (columns[key][index - 1] == null) found.push([]);
    found.at(-1).push(index);
  });
  return found;
}

function points(run, key, x, y) {
  return run.map((index) => [x(columns.time_s[index]).toFixed(1), y(columns[key][index]).toFixed(1)]);
}

function curve(line, x, y) {
  return runs(line.key).map((run) => {
    const [start, ...rest] = points(run, line.key, x, y);
    const d = `M${start}h0${rest.map(([px, py]) => (line.steps ? `H${px}V${py}` : `L${px},${py}`)).join("")}`;
    return [
      line.area && h(`path.area.${line.tone}`, { d: `${d}V${y(0)}H${start[0]}Z` }),
      h(`path.line.${line.tone}${line.dashed ? ".dashed" : ""}`, { d }),
    ];
  });
}

function band({ band: [low, high], lines }, x, y) {
  return runs(high).map((run) => {
    const outline = [...points(run, high, x, y), ...points(run, low, x, y).reverse()];
    return h(`path.area.${lines[0].tone}`, { d: `M${outline.join("L")}Z` });
  });
}

function nearest(time) {
  const times = columns.time_s;
  return times.reduce((best, each, index) => (Math.abs(each - time) < Math.abs(times[best] - time) ? index : best), 0);
}

/** Shows the values at the cursor, or else the latest. */
function mark(element) {
  if (!element.x) return;
  const { spec, x, y } = element;
  const format = spec.format ?? number;
  const index = cursorTime == null ? columns.time_s.length - 1 : nearest(cursorTime);
  const [time, value] = [columns.time_s[index], (key) => columns[key][index]];
  const key = (line) => h(`i.${line.tone}${line.dashed ? ".dashed" : ""}`);
  patch(
    element.querySelector(".legend"),
    spec.lines.map((line) => h("span", key(line), line.label, " ", h("b", format(value(line.key))))),
    spec.band && value(spec.band[0]) != null && h("span", spec.band.map((each) => format(value(each))).join(" to ")),
    spec.rule && h("span", h("i.grey.dotted"), spec.rule.label),
  );
  const onRight = x(time) > element.clientWidth / 2;
  const place = { x: x(time) + (onRight ? -6 : 6), y: TOP + 12, "text-anchor": onRight ? "end" : "start" };
  patch(
    element.querySelector(".cursor"),
    cursorTime != null && [
      h("line", { x1: x(time), x2: x(time), y1: TOP, y2: HEIGHT - BOTTOM }),
      h("text.halo", place, `${day(time)} ${clock(time)} · offset ${whole(value("offset"))}`),
    ],
    spec.lines
      .filter((line) => value(line.key) != null)
      .map((line) => h(`circle.${line.tone}`, { cx: x(time), cy: y(value(line.key)), r: 3 })),
  );
}

function moveCursor(time) {
  if (time === cursorTime) return;
  cursorTime = time;
  document.querySelectorAll(".chart").forEach(mark);
}

function onPointer(event) {
  const plot = event.target.closest?.(".chart > svg");
  if (!plot) return moveCursor(null);
  const [box, times] = [plot.getBoundingClientRect(), columns.time_s];
  const share = (event.clientX - box.left - LEFT) / (box.width - LEFT - RIGHT);
  moveCursor(times[nearest(times[0] + share * (times.at(-1) - times[0]))]);
}

function onKey(event) {
  const times = columns.time_s;
  const move = { ArrowLeft: -1, ArrowRight: 1, Home: -Infinity, End: Infinity }[event.key];
  if (!move || event.altKey || !event.target.matches(".chart > svg")) return;
  event.preventDefault();
  const index = (cursorTime == null ? times.length - 1 : nearest(cursorTime)) + move * (event.shiftKey ? 10 : 1);
  event.target.previousSibling.setAttribute("aria-live", "polite");
  moveCursor(times[Math.min(Math.max(index, 0), times.length - 1)]);
}

document.addEventListener("pointermove", onPointer);
document.addEventListener("pointerdown", onPointer);
document.addEventListener("keydown", onKey);
document.addEventListener("focusout", (event) => {
  if (!event.target.matches(".chart > svg")) return;
  event.target.previousSibling.removeAttribute("aria-live");
  moveCursor(null);
});
