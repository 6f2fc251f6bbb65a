// Numbers and times as text. Times are UTC, as in the journal and in `ave explain`.

const NONE = "–";
const WHOLE = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const SHORT = new Intl.NumberFormat("en", { maximumSignificantDigits: 3, notation: "compact" });
const MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split(" ");

export const whole = (value) => (value == null ? NONE : WHOLE.format(value));
export const fixed = (value, digits = 2) => (value == null ? NONE : value.toFixed(digits).replace(/^-(?=[0.]*$)/, ""));
export const count = (value, one, many = `${one}s`) => `${whole(value)} ${value === 1 ? one : many}`;
export const words = (name) => name.replaceAll("_", " ");

export function number(value) {
  if (value == null) return NONE;
  return value && Math.abs(value) < 1e-4 ? value.toExponential(1) : SHORT.format(value);
}

/** A chance that is neither nil nor certain is never rounded to either. */
export function percent(value) {
  if (value == null) return NONE;
  if (value > 0 && value < 0.0005) return "<0.1%";
  if (value < 1 && value > 0.9995) return ">99.9%";
  const digits = value < 0.0995 || (value > 0.99 && value < 1) ? 1 : 0;
  return `${value >= 10 ? number(value * 100) : Number((value * 100).toFixed(digits))}%`;
}

function parts(seconds) {
  const date = new Date(seconds * 1000);
  return seconds == null || Number.isNaN(date.getTime()) ? null : [date, date.toISOString().split("T")[1]];
}

export const clock = (seconds, length = 8) => parts(seconds)?.[1].slice(0, length) ?? NONE;

export function day(seconds) {
  const date = parts(seconds)?.[0];
  return date ? `${date.getUTCDate()} ${MONTHS[date.getUTCMonth()]}` : NONE;
}

export function moment(seconds) {
  const date = parts(seconds)?.[0];
  return date ? `${day(seconds)} ${date.getUTCFullYear()}, ${clock(seconds)} UTC` : "no time yet";
}

export const brief = (seconds) => (seconds == null ? NONE : `${day(seconds)} ${clock(seconds, 5)}`);

export function duration(seconds) {
  if (seconds == null) return NONE;
  if (seconds < 60) return `${Math.floor(Math.max(seconds, 0))} s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min`;
  return seconds < 172_800 ? `${Math.floor(seconds / 3600)} h` : `${Math.floor(seconds / 86_400)} days`;
}

/** A cost, in the units that the fleet states its costs in. */
export const amount = (value) => (value == null ? NONE : Math.abs(value) >= 100 ? whole(value) : number(value));

/** Any JSON value on one line. */
export function plain(value) {
  if (value == null) return NONE;
  if (typeof value === "boolean") return value ? "yes" : "no";
  if (typeof value === "number") return Number.isInteger(value) ? String(value) : number(value);
  if (Array.isArray(value)) return value.map(plain).join(", ") || "none";
  if (typeof value !== "object") return value;
  return (
    Object.entries(value)
      .map(([key, item]) => `${key} ${plain(item)}`)
      .join(", ") || "none"
  );
}
