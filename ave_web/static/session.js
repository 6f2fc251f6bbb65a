// What the parts of the page share: who is looking, at which pool, and the server's latest answers.

export const session = {
  /** The answer of `/v1/pools`. */
  server: null,
  pool: null,
  /** The answers that the present view needs, by route. Null while they are on their way. */
  data: null,
};

const changes = new EventTarget();

/** Draws the page again from the answers in hand. */
export const redraw = () => changes.dispatchEvent(new Event("redraw"));
export const onRedraw = (listener) => changes.addEventListener("redraw", () => listener());

/** Asks the server again now. */
export const refreshNow = () => changes.dispatchEvent(new Event("refresh"));
export const onRefresh = (listener) => changes.addEventListener("refresh", () => listener());
