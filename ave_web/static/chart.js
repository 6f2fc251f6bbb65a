// Line charts over the pool's time. They share one cursor, so that a moment can be read across all of them.

import { go, linkTo } from "./address.js";
import { h, patch } from "./dom.js";
import { clock, day, number, whole } from "./format.js";

const HEIGHT = 150;
const [LEFT, RIGHT, TOP, BOTTOM] = [42, 10, 10, 22];
const TIME_STEPS = [1, 5, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200, 86400];
const DAY_STEPS = [2, 7, 14, 28, 91, 364, 3640].map((days) => days * 86400);
const LEAST_DRAG = 8;
const LEAST_ZOOM_S = 10;

let cursorTime = null;
/** While a stretch is being chosen: the chart, and the pixel at which it began. */
let drag = null;

/**
 * Draws into a `div.chart`. A spec has `title`, `columns` (with `time_s`, and `gap` true at a point that follows an
 * idle stretch) and `lines` ({key, label, tone, dashed, area, steps}). It may have `band` (two keys), `rule`
 * ({value, label}), `format`, `least` (the lowest top of the axis), `nothing` (its text) and `off` (text instead).
 */
export function draw(element, spec) {
  const { columns } = (element.spec = spec);
  const width = element.clientWidth;
  const times = columns.time_s;
  const drawn = spec.lines.some((line) => columns[line.key]?.some((value) => value != null));
  if (times.length < 2 || !drawn || times.at(-1) === times[0] || spec.off) {
    element.x = null;
    const waiting = times.length < 2 ? "This period has too little to chart." : "Nothing to show yet.";
    return patch(element, h("p.empty", spec.off || (!drawn && spec.nothing) || waiting));
  }
  const format = spec.format ?? number;
  const [top, step] = axis(spec);
  const scale = (width - LEFT - RIGHT) / (times.at(-1) - times[0]);
  const x = (element.x = (time) => LEFT + (time - times[0]) * scale);
  const y = (element.y = (value) => HEIGHT - BOTTOM - (Math.min(value, top) / top) * (HEIGHT - TOP - BOTTOM));
  element.timeAt = (pixel) => Math.min(Math.max(times[0] + (pixel - LEFT) / scale, times[0]), times.at(-1));
  const levels = Array.from({ length: Math.round(top / step) + 1 }, (_, index) => index * step);
  const label = `${spec.title}. The arrow keys read earlier values, and plus zooms in.`;
  const plot = h(
    "svg",
    { width, height: HEIGHT, role: "img", tabindex: 0, "aria-label": label },
    h("g.cursor", { "data-own": "cursor" }),
    levels.map((level) => [
      h("line.gridline", { x1: LEFT, x2: width - RIGHT, y1: y(level), y2: y(level) }),
      h("text", { x: LEFT - 6, y: y(level) + 4, "text-anchor": "end" }, format(level)),
    ]),
    timeTicks(times, width).map(([time, text]) =>
      h("text", { x: x(time), y: HEIGHT - 5, "text-anchor": "middle" }, text),
    ),
    spec.band && band(spec, x, y),
    spec.rule && h("line.rule", { x1: LEFT, x2: width - RIGHT, y1: y(spec.rule.value), y2: y(spec.rule.value) }),
    spec.lines.toReversed().map((line) => curve(columns, line, x, y)),
    h("g.marks"),
  );
  patch(element, h("div.legend", { "data-own": "legend" }), plot);
  mark(element);
}

function axis({ columns, lines, band, rule, least = 0, format }) {
  const values = lines.flatMap((line) => columns[line.key]);
  // An interval starts out very wide. Its latest end sets the scale, and its start runs off the top.
  const bandTop = band ? Math.min(columns[band[1]].at(-1) * 1.3, 1) : 0;
  const most = Math.max(...values, bandTop, rule?.value ?? 0, least) || 1;
  const power = 10 ** Math.floor(Math.log10(most / 4));
  const steps = [1, 2, 2.5, 5, 10].filter((factor) => factor !== 2.5 || most === 1).map((factor) => factor * power);
  const step = Math.max(
    steps.find((each) => most / each <= 4.001),
    format === whole ? 1 : 0,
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

/** The stretches of a column that have values and no gap, as lists of indexes. */
function runs(columns, key) {
  const found = [];
  columns[key].forEach((value, index) => {
    if (value == null) return;
    if (columns[key][index - 1] == null || columns.gap?.[index]) found.push([]);
    found.at(-1).push(index);
  });
  return found;
}

function points(columns, run, key, x, y) {
  return run.map((index) => [x(columns.time_s[index]).toFixed(1), y(columns[key][index]).toFixed(1)]);
}

function curve(columns, line, x, y) {
  return runs(columns, line.key).map((run) => {
    const [start, ...rest] = points(columns, run, line.key, x, y);
    const d = `M${start}h0${rest.map(([px, py]) => (line.steps ? `H${px}V${py}` : `L${px},${py}`)).join("")}`;
    const look = rest.length === 0 ? ".alone" : line.dashed ? ".dashed" : "";
    return [
      line.area && h(`path.area.${line.tone}`, { d: `${d}V${y(0)}H${start[0]}Z` }),
      h(`path.line.${line.tone}${look}`, { d }),
    ];
  });
}

function band({ columns, band: [low, high], lines }, x, y) {
  return runs(columns, high).map((run) => {
    const outline = [...points(columns, run, high, x, y), ...points(columns, run, low, x, y).reverse()];
    return h(`path.area.${lines[0].tone}`, { d: `M${outline.join("L")}Z` });
  });
}

function nearest(times, time) {
  return times.reduce((best, each, index) => (Math.abs(each - time) < Math.abs(times[best] - time) ? index : best), 0);
}

const indexAtCursor = (times) => (cursorTime == null ? times.length - 1 : nearest(times, cursorTime));

/** Shows the values at the cursor, or else the latest. */
function mark(element) {
  if (!element.x) return;
  const { spec, x, y } = element;
  const format = spec.format ?? number;
  const index = indexAtCursor(spec.columns.time_s);
  const value = (key) => spec.columns[key]?.[index];
  const time = value("time_s");
  const shown = (key) => value(key) ?? (cursorTime == null ? spec.columns[key].findLast((each) => each != null) : null);
  const bounds =
    spec.band &&
    value(spec.band[0]) != null &&
    ` (${spec.band
      .map(value)
      .map((v) => format(v))
      .join(" to ")})`;
  const key = (line) => h(`i.${line.tone}${line.dashed ? ".dashed" : ""}`);
  patch(
    element.querySelector(".legend"),
    spec.lines.map((line, n) => h("span", key(line), line.label, " ", h("b", format(shown(line.key))), !n && bounds)),
    spec.rule && h("span", h("i.grey.dotted"), spec.rule.label),
  );
  const onRight = x(time) > element.clientWidth / 2;
  const place = { x: x(time) + (onRight ? -6 : 6), y: TOP + 12, "text-anchor": onRight ? "end" : "start" };
  const offset = value("offset") != null && ` · offset ${whole(value("offset"))}`;
  patch(
    element.querySelector(".marks"),
    cursorTime != null && [
      h("line", { x1: x(time), x2: x(time), y1: TOP, y2: HEIGHT - BOTTOM }),
      h("text.halo", place, `${day(time)} ${clock(time)}`, offset),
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

function zoom(start, end) {
  const spare = Math.max(LEAST_ZOOM_S - (end - start), 0) / 2;
  go(linkTo({ from: Math.floor(start - spare), to: Math.ceil(end + spare) }));
}

const chartOf = (target) => target?.closest?.(".chart > svg")?.parentNode;
const pixelIn = (chart, event) => event.clientX - chart.getBoundingClientRect().left;

function onPointer(event) {
  const chart = drag?.chart ?? chartOf(event.target);
  if (!chart?.x) return moveCursor(null);
  const [pixel, times] = [pixelIn(chart, event), chart.spec.columns.time_s];
  if (event.type === "pointerdown" && event.button === 0) drag = { chart, pixel };
  else if (drag) {
    const box = { x: Math.min(pixel, drag.pixel), width: Math.abs(pixel - drag.pixel) };
    patch(chart.querySelector(".cursor"), h("rect.chosen", { ...box, y: TOP, height: HEIGHT - TOP - BOTTOM }));
  }
  moveCursor(times[nearest(times, chart.timeAt(pixel))]);
}

function onRelease(event) {
  if (!drag) return;
  const { chart, pixel } = drag;
  drag = null;
  chart.querySelector(".cursor")?.replaceChildren();
  const ends = [pixel, pixelIn(chart, event)].sort((a, b) => a - b);
  if (event.type === "pointerup" && ends[1] - ends[0] >= LEAST_DRAG) zoom(...ends.map(chart.timeAt));
}

function onKey(event) {
  const chart = chartOf(event.target);
  if (!chart || event.altKey || event.ctrlKey || event.metaKey) return;
  const times = chart.spec.columns.time_s;
  if (event.key === "+" || event.key === "=") {
    const [time, reach] = [times[indexAtCursor(times)], (times.at(-1) - times[0]) / 8];
    return zoom(Math.max(time - reach, times[0]), Math.min(time + reach, times.at(-1)));
  }
  const move = { ArrowLeft: -1, ArrowRight: 1, Home: -Infinity, End: Infinity }[event.key];
  if (!move) return;
  event.preventDefault();
  const index = indexAtCursor(times) + move * (event.shiftKey ? 10 : 1);
  chart.querySelector(".legend").setAttribute("aria-live", "polite");
  moveCursor(times[Math.min(Math.max(index, 0), times.length - 1)]);
}

document.addEventListener("pointermove", onPointer);
document.addEventListener("pointerdown", onPointer);
document.addEventListener("pointerup", onRelease);
document.addEventListener("pointercancel", onRelease);
document.addEventListener("keydown", onKey);
document.addEventListener("focusout", (event) => {
  const chart = chartOf(event.target);
  if (!chart) return;
  chart.querySelector(".legend").removeAttribute("aria-live");
  // A tap on another chart has already placed the cursor.
  if (!chartOf(event.relatedTarget)) moveCursor(null);
});
